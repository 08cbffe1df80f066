// `weft lora`: reading the data, the loop of steps, validations and saves, and its reports.
#include "lora.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../output.h"
#include "input.h"
#include "model.h"
#include "progress.h"

typedef struct run {
  const invocation *call;
  const char *folder;  // of the adapters
  bool is_json;
  const wf_process_group *group;
  bool is_silent;  // as all ranks but the first are
  wf_lm *lm;
  wf_lm_examples *training, *validation, *test;
  wf_optimizer *optimizer;
  wf_tuner *tuner;
  wf_tuner_info now, reported;
  wf_array unread;           // retained: the latest loss, which a GPU may still be computing
  double loss_sum, seconds;  // since the last report
} run;

static bool is_folder(const char *path) {
  struct stat info;
  return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static bool has_file(const char *folder, const char *stem, const char *type, char path[PATH_MAX]) {
  int length = snprintf(path, PATH_MAX, "%s/%s.%s", folder, stem, type);
  return length < PATH_MAX && access(path, F_OK) == 0;
}

// Nothing is written before the first save, so this finds out early whether that can work.
static wf_status check_writable(const char *folder) {
  char room[PATH_MAX], *path = room;
  if (!*folder || strlen(folder) >= PATH_MAX)
    return wf_fail(WF_VALUE_ERROR, "--adapter-path is empty or too long");
  if (has_file(folder, "adapter_model", "safetensors", room)) {
    return wf_fail(WF_VALUE_ERROR, "%s holds PEFT's adapters; save in another folder", folder);
  }
  snprintf(room, sizeof room, "%s", folder);
  while (access(path, F_OK) != 0 && errno == ENOENT && strcmp(path, ".") != 0) path = dirname(path);
  if (is_folder(path) && access(path, W_OK) == 0) return WF_OK;
  return wf_fail(WF_IO_ERROR, "cannot save in %s: it must be a folder that can be written", folder);
}

// The file of one part of the data; false if there is none. A lone file is the part that is needed.
static bool find_part(const invocation *call, const char *part, char path[PATH_MAX]) {
  const char *data = flag_value(call, "data");
  if (is_folder(data)) return has_file(data, part, "jsonl", path);
  snprintf(path, PATH_MAX, "%s", data);
  return strcmp(part, flag_value(call, "train") ? "train" : "test") == 0 && access(path, F_OK) == 0;
}

static wf_status require_part(const invocation *call, const char *part) {
  if (!flag_value(call, part) || find_part(call, part, (char[PATH_MAX]){0})) return WF_OK;
  return wf_fail(WF_IO_ERROR,
                 "--%s needs --data to be a folder with %s.jsonl, which %s is not; data sets are "
                 "not downloaded",
                 part, part, flag_value(call, "data"));
}

static void describe_part(const char *part, const wf_lm_examples_info *info) {
  if (is_verbose)
    fprintf(stderr, "%s: %" PRId64 " examples, %" PRId64 " tokens\n", part, info->count,
            info->tokens);
  if (info->cut) {
    fprintf(stderr,
            "weft: %s: %" PRId64
            " examples were cut at --max-seq-length or at the model's context\n",
            part, info->cut);
  }
  if (info->left_out) {
    fprintf(stderr, "weft: %s: %" PRId64 " examples have no token to predict, and were left out\n",
            part, info->left_out);
  }
}

static wf_status read_part(const run *r, const char *part, const char *template,
                           wf_lm_examples **examples) {
  const invocation *call = r->call;
  char path[PATH_MAX];
  if (!find_part(call, part, path)) return WF_OK;
  *examples = wf_lm_examples_new(r->lm, .max_tokens = flag_integer(call, "max-seq-length", 0),
                                 .mask_prompt = flag_value(call, "mask-prompt"),
                                 .parse_special = flag_value(call, "parse-special"),
                                 .text_key = flag_value(call, "text-feature"),
                                 .messages_key = flag_value(call, "chat-feature"),
                                 .prompt_key = flag_value(call, "prompt-feature"),
                                 .completion_key = flag_value(call, "completion-feature"),
                                 .chat_template = template);
  wf_lm_examples_info info = {.size = sizeof info};
  if (wf_lm_examples_read(*examples, path) || wf_lm_examples_get_info(*examples, &info))
    return wf_last_status();
  if (!r->is_silent) describe_part(part, &info);
  if (info.count) return WF_OK;
  wf_lm_examples_free(*examples);
  *examples = NULL;
  return strcmp(part, "valid") == 0 ? WF_OK
                                    : wf_fail(WF_VALUE_ERROR, "%s has no example to use", path);
}

static wf_status read_data(run *r) {
  const char *file = flag_value(r->call, "chat-template");
  char *template = file ? read_text_file(file, AS_LINE_FEEDS) : NULL;
  bool trains = flag_value(r->call, "train");
  bool validates = trains && flag_integer(r->call, "val-batches", 1);
  bool failed = (file && !template) || (trains && read_part(r, "train", template, &r->training)) ||
                (validates && read_part(r, "valid", template, &r->validation)) ||
                (flag_value(r->call, "test") && read_part(r, "test", template, &r->test));
  free(template);
  return failed ? wf_last_status() : WF_OK;
}

static wf_tuner *tuner_of(const run *r) {
  const invocation *call = r->call;
  char *names = strdup(flag_value(call, "keys") ?: ""), *rest = NULL;
  const char **keys = names ? calloc(strlen(names) + 1, sizeof *keys) : NULL;
  size_t count = 0;
  while (keys && (keys[count] = strtok_r(count ? NULL : names, ", ", &rest))) count++;
  wf_tune_method method = flag_is(call, "fine-tune-type", "full")   ? WF_TUNE_FULL
                          : flag_is(call, "fine-tune-type", "dora") ? WF_TUNE_DORA
                                                                    : WF_TUNE_LORA;
  // As in mlx-lm, 0 layers are all of them.
  int64_t layers = flag_value(call, "num-layers") ? flag_integer(call, "num-layers", 0) ?: -1 : 0;
  if (!keys) fail_for_memory();
  wf_tuner *tuner = wf_tuner_new(
      keys ? r->lm : NULL, r->training, r->optimizer, .method = method, .layers = layers,
      .keys = keys, .key_count = count, .rank = flag_integer(call, "rank", 0),
      .scale = flag_real(call, "scale", 0), .dropout = flag_real(call, "dropout", 0),
      .batch_size = flag_integer(call, "batch-size", 0),
      .seed = (uint64_t)flag_integer(call, "seed", 0),
      .recompute = flag_value(call, "grad-checkpoint"),
      .start_from = flag_value(call, "resume-adapter-file"), .group = r->group);
  free(keys);
  free(names);
  return tuner;
}

static bool show_batches(int64_t done, int64_t total, void *activity) {
  return show_count(activity, done, total, "batches");
}

static wf_status check_finite(double loss) {
  if (isfinite(loss)) return WF_OK;
  return wf_fail(WF_VALUE_ERROR,
                 "the loss is not finite; lower the learning rate, or try --dtype float32");
}

// A measurement that Ctrl-C has cut short is not reported.
static wf_status measure(const run *r, bool is_test) {
  int64_t most = is_test ? flag_integer(r->call, "test-batches", 500)
                         : flag_integer(r->call, "val-batches", 25);
  double loss = 0;
  wf_status status = wf_lm_loss(r->lm, is_test ? r->test : r->validation, &loss,
                                .batch_size = flag_integer(r->call, "batch-size", 0),
                                .max_batches = most < 0 ? 0 : most, .progress = show_batches,
                                .context = is_test ? "testing" : "validating", .group = r->group);
  end_progress();
  if (status || check_finite(loss)) return wf_last_status();
  if (was_interrupted() || r->is_silent) return WF_OK;
  if (is_test) {
    printf(r->is_json ? "{\"test_loss\":%.9g,\"test_perplexity\":%.9g}\n"
                      : "test loss %.3f, perplexity %.3f\n",
           loss, exp(fmin(loss, 700)));
  } else {
    printf(r->is_json ? "{\"iteration\":%" PRId64 ",\"val_loss\":%.9g}\n"
                      : "iteration %" PRId64 ": validation loss %.3f\n",
           r->now.steps, loss);
  }
  fflush(stdout);
  return WF_OK;
}

// Waits for the loss that is unread, and keeps `next`, which may be NULL, in its place.
static wf_status read_loss(run *r, wf_array next) {
  wf_array loss = r->unread ? wf_autorelease(r->unread) : NULL;
  r->unread = next ? wf_retain(next) : NULL;
  if (!loss) return WF_OK;
  if (WF_EVAL(loss)) return wf_last_status();
  r->loss_sum += wf_item(loss);
  return check_finite(r->loss_sum);
}

static void report(run *r) {
  double steps = (double)(r->now.steps - r->reported.steps);
  double tokens = (double)(r->now.tokens - r->reported.tokens);
  wf_array latest = wf_maximum(wf_sub(wf_optimizer_steps(r->optimizer), 1), 0);
  double rate = wf_item(wf_optimizer_rate_at(r->optimizer, latest));
  end_progress();
  if (r->is_json) {
    printf("{\"iteration\":%" PRId64
           ",\"train_loss\":%.9g,\"learning_rate\":%.7g,"
           "\"iterations_per_second\":%.6g,\"tokens_per_second\":%.6g,\"trained_tokens\":%" PRId64
           ",\"peak_memory\":%" PRId64 "}\n",
           r->now.steps, r->loss_sum / steps, rate, steps / r->seconds, tokens / r->seconds,
           r->now.tokens, peak_memory());
  } else {
    printf("iteration %" PRId64
           ": loss %.3f, learning rate %.3g, %.0f tokens/s, peak memory %.0f MB\n",
           r->now.steps, r->loss_sum / steps, rate, tokens / r->seconds,
           (double)peak_memory() / 1e6);
  }
  fflush(stdout);
  r->reported = r->now;
  r->loss_sum = r->seconds = 0;
}

static wf_status save(const run *r, bool numbered) {
  end_progress();
  if (wf_tuner_save(r->tuner, r->folder, .numbered = numbered)) return wf_last_status();
  if (!is_verbose) return WF_OK;
  fprintf(stderr, "iteration %" PRId64 ": saved in ", r->now.steps);
  print_escaped(stderr, r->folder);
  fputc('\n', stderr);
  return WF_OK;
}

static bool is_due(const run *r, const char *period, int64_t usual) {
  return r->now.steps % flag_integer(r->call, period, usual) == 0;
}

// One step, and whatever is due after it. `*ends` says whether it was the last.
static wf_status iterate(run *r, int64_t iterations, bool *ends) {
  WF_SCOPE;
  double start = seconds_now();
  wf_array loss = wf_tuner_step(r->tuner);
  if (wf_check(loss) || wf_tuner_get_info(r->tuner, &r->now) || read_loss(r, loss))
    return wf_last_status();
  bool goes_on = show_count("training", r->now.steps, iterations, "iterations");
  *ends = !goes_on || r->now.steps >= iterations;
  bool reports = *ends || is_due(r, "steps-per-report", 10), saves = is_due(r, "save-every", 100);
  bool validates = r->validation && goes_on && (*ends || is_due(r, "steps-per-eval", 200));
  if ((reports || saves || validates) && read_loss(r, NULL)) return wf_last_status();
  r->seconds += seconds_now() - start;
  if (reports && !r->is_silent) report(r);
  if ((saves || *ends) && save(r, saves)) return wf_last_status();
  return validates ? measure(r, false) : WF_OK;
}

static wf_status train(run *r, int64_t iterations) {
  wf_lm_info model = {.size = sizeof model};
  r->now.size = sizeof r->now;
  if (!(r->tuner = tuner_of(r)) ||
      (flag_value(r->call, "resume") && wf_tuner_resume(r->tuner, r->folder)) ||
      wf_tuner_get_info(r->tuner, &r->now) || wf_lm_get_info(r->lm, &model)) {
    return wf_last_status();
  }
  r->reported = r->now;
  if (is_verbose) {
    fprintf(stderr, "tuning %.4gM parameters; the model has %.4gM\n",
            (double)r->now.parameter_count / 1e6, (double)model.parameter_count / 1e6);
    if (r->now.steps) fprintf(stderr, "going on after iteration %" PRId64 "\n", r->now.steps);
  }
  if (r->validation && !r->now.steps && measure(r, false)) return wf_last_status();
  for (bool ends = r->now.steps >= iterations || was_interrupted(); !ends;) {
    if (iterate(r, iterations, &ends)) return wf_last_status();
  }
  return WF_OK;
}

static wf_status join_processes(run *r) {
  if (!(r->group = wf_distributed_init())) return wf_last_status();
  r->is_silent = wf_process_group_rank(r->group) > 0;
  return WF_OK;
}

// Loading a model sets `is_verbose`, so this comes after that.
static void introduce(const run *r) {
  if (r->is_silent) is_verbose = false;
  if (!is_verbose || wf_process_group_size(r->group) == 1) return;
  fprintf(stderr, "%d processes share each batch, through %s\n", wf_process_group_size(r->group),
          wf_process_group_transport(r->group) == WF_TRANSPORT_NCCL ? "NCCL" : "MPI");
}

static wf_status perform(run *r) {
  const invocation *call = r->call;
  bool trains = flag_value(call, "train");
  int64_t iterations = flag_integer(call, "iters", 1000);
  if (require_part(call, "train") || require_part(call, "test") || choose_device(call) ||
      join_processes(r) || (trains && !r->is_silent && check_writable(r->folder)) ||
      (trains && !(r->optimizer = optimizer_of(call, iterations))) ||
      !(r->lm = load_adapted_model(call, "model", trains ? NULL : r->folder))) {
    return wf_last_status();
  }
  introduce(r);
  if (read_data(r)) return wf_last_status();
  catch_interrupts();
  if (trains && train(r, iterations)) return wf_last_status();
  return r->test && !was_interrupted() ? measure(r, true) : WF_OK;
}

static int run_with_all_flags(const invocation *call) {
  if (!flag_value(call, "model")) return misuse(call->command, "expected", "--model MODEL");
  if (!flag_value(call, "data")) return misuse(call->command, "expected", "--data PATH");
  if (!flag_value(call, "train") && !flag_value(call, "test")) {
    return misuse(call->command, "expected --train, --test or both", NULL);
  }
  run r = {call, flag_value(call, "adapter-path") ?: "adapters",
           .is_json = flag_value(call, "json")};
  wf_status status = perform(&r);
  end_progress();
  int exit_status = status ? report_failure() : was_interrupted() ? EXIT_INTERRUPTED : EXIT_SUCCESS;
  wf_release(r.unread);
  wf_tuner_free(r.tuner);
  wf_optimizer_free(r.optimizer);
  wf_lm_examples_free(r.training);
  wf_lm_examples_free(r.validation);
  wf_lm_examples_free(r.test);
  wf_lm_free(r.lm);
  return exit_status;
}

// The file's settings come first, so that those of the command line win.
static int run_with_words(const invocation *call, const word_list *list) {
  invocation all = {call->command,
                    .settings = calloc(list->count + call->setting_count, sizeof(setting))};
  if (!all.settings) return report_no_memory();
  int status = list->count ? parse_invocation(list->words, &all) : -1;
  memcpy(all.settings + all.setting_count, call->settings, call->setting_count * sizeof(setting));
  all.setting_count += call->setting_count;
  if (status < 0) status = run_with_all_flags(&all);
  free(all.settings);
  return status;
}

int run_lora(const invocation *call) {
  const char *config = flag_value(call, "config");
  if (!config) return run_with_all_flags(call);
  word_list list = {0};
  int status = read_lora_config(config, flag_value(call, "optimizer"), &list)
                   ? report_failure()
                   : run_with_words(call, &list);
  free_words(&list);
  return status;
}
