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
  if (!*folder || strlen(folder) >= PATH_MAX) {
    return wf_fail(WF_VALUE_ERROR, "--adapter-path is empty or too long");
  }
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
  if (is_verbose) {
    fprintf(stderr, "%s: %" PRId64 " examples, %" PRId64 " tokens\n", part, info->count,
            info->tokens);
  }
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

static wf_status read_part(const run *job, const char *part, const char *template,
                           wf_lm_examples **examples) {
  const invocation *call = job->call;
  char path[PATH_MAX];
  if (!find_part(call, part, path)) return WF_OK;
  *examples = wf_lm_examples_new(job->lm, .max_tokens = flag_integer(call, "max-seq-length", 0),
                                 .mask_prompt = flag_value(call, "mask-prompt"),
                                 .parse_special = flag_value(call, "parse-special"),
                                 .text_key = flag_value(call, "text-feature"),
                                 .messages_key = flag_value(call, "chat-feature"),
                                 .prompt_key = flag_value(call, "prompt-feature"),
                                 .completion_key = flag_value(call, "completion-feature"),
                                 .chat_template = template);
  wf_lm_examples_info info = {.size = sizeof info};
  if (wf_lm_examples_read(*examples, path) || wf_lm_examples_get_info(*examples, &info)) {
    return wf_last_status();
  }
  if (!job->is_silent) describe_part(part, &info);
  if (info.count) return WF_OK;
  wf_lm_examples_free(*examples);
  *examples = NULL;
  return strcmp(part, "valid") == 0 ? WF_OK
                                    : wf_fail(WF_VALUE_ERROR, "%s has no example to use", path);
}

static wf_status read_data(run *job) {
  const char *file = flag_value(job->call, "chat-template");
  char *template = file ? read_text_file(file, AS_LINE_FEEDS) : NULL;
  bool trains = flag_value(job->call, "train");
  bool validates = trains && flag_integer(job->call, "val-batches", 1);
  bool failed = (file && !template) ||
                (trains && read_part(job, "train", template, &job->training)) ||
                (validates && read_part(job, "valid", template, &job->validation)) ||
                (flag_value(job->call, "test") && read_part(job, "test", template, &job->test));
  free(template);
  return failed ? wf_last_status() : WF_OK;
}

static wf_tuner *tuner_of(const run *job) {
  const invocation *call = job->call;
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
      keys ? job->lm : NULL, job->training, job->optimizer, .method = method, .layers = layers,
      .keys = keys, .key_count = count, .rank = flag_integer(call, "rank", 0),
      .scale = flag_real(call, "scale", 0), .dropout = flag_real(call, "dropout", 0),
      .batch_size = flag_integer(call, "batch-size", 0),
      .seed = (uint64_t)flag_integer(call, "seed", 0),
      .recompute = flag_value(call, "grad-checkpoint"),
      .start_from = flag_value(call, "resume-adapter-file"), .group = job->group);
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
static wf_status measure(const run *job, bool is_test) {
  int64_t most = is_test ? flag_integer(job->call, "test-batches", 500)
                         : flag_integer(job->call, "val-batches", 25);
  double loss = 0;
  wf_status status = wf_lm_loss(job->lm, is_test ? job->test : job->validation, &loss,
                                .batch_size = flag_integer(job->call, "batch-size", 0),
                                .max_batches = most < 0 ? 0 : most, .progress = show_batches,
                                .context = is_test ? "testing" : "validating", .group = job->group);
  end_progress();
  if (status || check_finite(loss)) return wf_last_status();
  if (was_interrupted() || job->is_silent) return WF_OK;
  if (is_test) {
    printf(job->is_json ? "{\"test_loss\":%.9g,\"test_perplexity\":%.9g}\n"
                        : "test loss %.3f, perplexity %.3f\n",
           loss, exp(fmin(loss, 700)));
  } else {
    printf(job->is_json ? "{\"iteration\":%" PRId64 ",\"val_loss\":%.9g}\n"
                        : "iteration %" PRId64 ": validation loss %.3f\n",
           job->now.steps, loss);
  }
  fflush(stdout);
  return WF_OK;
}

// Waits for the loss that is unread, and keeps `next`, which may be NULL, in its place.
static wf_status read_loss(run *job, wf_array next) {
  wf_array loss = job->unread ? wf_autorelease(job->unread) : NULL;
  job->unread = next ? wf_retain(next) : NULL;
  if (!loss) return WF_OK;
  double value;
  if (wf_read(loss, &value, 1, WF_FLOAT64)) return wf_last_status();
  job->loss_sum += value;
  return check_finite(job->loss_sum);
}

static void report(run *job) {
  double steps = (double)(job->now.steps - job->reported.steps);
  double tokens = (double)(job->now.tokens - job->reported.tokens);
  wf_array latest = wf_maximum(wf_sub(wf_optimizer_steps(job->optimizer), 1), 0);
  double rate = wf_item(wf_optimizer_rate_at(job->optimizer, latest));
  end_progress();
  if (job->is_json) {
    printf("{\"iteration\":%" PRId64
           ",\"train_loss\":%.9g,\"learning_rate\":%.7g,"
           "\"iterations_per_second\":%.6g,\"tokens_per_second\":%.6g,\"trained_tokens\":%" PRId64
           ",\"peak_memory\":%" PRId64 "}\n",
           job->now.steps, job->loss_sum / steps, rate, steps / job->seconds, tokens / job->seconds,
           job->now.tokens, peak_memory());
  } else {
    printf("iteration %" PRId64
           ": loss %.3f, learning rate %.3g, %.0f tokens/s, peak memory %.0f MB\n",
           job->now.steps, job->loss_sum / steps, rate, tokens / job->seconds,
           (double)peak_memory() / 1e6);
  }
  fflush(stdout);
  job->reported = job->now;
  job->loss_sum = job->seconds = 0;
}

static wf_status save(const run *job, bool numbered) {
  end_progress();
  if (wf_tuner_save(job->tuner, job->folder, .numbered = numbered)) return wf_last_status();
  if (!is_verbose) return WF_OK;
  fprintf(stderr, "iteration %" PRId64 ": saved in ", job->now.steps);
  print_escaped(stderr, job->folder);
  fputc('\n', stderr);
  return WF_OK;
}

static bool is_due(const run *job, const char *period, int64_t usual) {
  return job->now.steps % flag_integer(job->call, period, usual) == 0;
}

// One step, and whatever is due after it. `*ends` says whether it was the last.
static wf_status iterate(run *job, int64_t iterations, bool *ends) {
  WF_SCOPE;
  double start = seconds_now();
  wf_array loss = wf_tuner_step(job->tuner);
  if (wf_check(loss) || wf_tuner_get_info(job->tuner, &job->now) || read_loss(job, loss)) {
    return wf_last_status();
  }
  bool goes_on = show_count("training", job->now.steps, iterations, "iterations");
  *ends = !goes_on || job->now.steps >= iterations;
  bool reports = *ends || is_due(job, "steps-per-report", 10),
       saves = is_due(job, "save-every", 100);
  bool validates = job->validation && goes_on && (*ends || is_due(job, "steps-per-eval", 200));
  if ((reports || saves || validates) && read_loss(job, NULL)) return wf_last_status();
  job->seconds += seconds_now() - start;
  if (reports && !job->is_silent) report(job);
  if ((saves || *ends) && save(job, saves)) return wf_last_status();
  return validates ? measure(job, false) : WF_OK;
}

static wf_status train(run *job, int64_t iterations) {
  wf_lm_info model = {.size = sizeof model};
  job->now.size = sizeof job->now;
  if (!(job->tuner = tuner_of(job)) ||
      (flag_value(job->call, "resume") && wf_tuner_resume(job->tuner, job->folder)) ||
      wf_tuner_get_info(job->tuner, &job->now) || wf_lm_get_info(job->lm, &model)) {
    return wf_last_status();
  }
  job->reported = job->now;
  if (is_verbose) {
    fprintf(stderr, "tuning %.4gM parameters; the model has %.4gM\n",
            (double)job->now.parameter_count / 1e6, (double)model.parameter_count / 1e6);
    if (job->now.steps) fprintf(stderr, "going on after iteration %" PRId64 "\n", job->now.steps);
  }
  if (job->validation && !job->now.steps && measure(job, false)) return wf_last_status();
  for (bool ends = job->now.steps >= iterations || was_interrupted(); !ends;) {
    if (iterate(job, iterations, &ends)) return wf_last_status();
  }
  return WF_OK;
}

static wf_status join_processes(run *job) {
  if (!(job->group = wf_distributed_init())) return wf_last_status();
  job->is_silent = wf_process_group_rank(job->group) > 0;
  return WF_OK;
}

// Loading a model sets `is_verbose`, so this comes after that.
static void introduce(const run *job) {
  if (job->is_silent) is_verbose = false;
  if (!is_verbose || wf_process_group_size(job->group) == 1) return;
  fprintf(stderr, "%d processes share each batch, through %s\n", wf_process_group_size(job->group),
          wf_process_group_transport(job->group) == WF_TRANSPORT_NCCL ? "NCCL" : "MPI");
}

static wf_status perform(run *job) {
  const invocation *call = job->call;
  bool trains = flag_value(call, "train");
  int64_t iterations = flag_integer(call, "iters", 1000);
  if (require_part(call, "train") || require_part(call, "test") || choose_device(call) ||
      join_processes(job) || (trains && !job->is_silent && check_writable(job->folder)) ||
      (trains && !(job->optimizer = optimizer_of(call, iterations))) ||
      !(job->lm = load_adapted_model(call, "model", trains ? NULL : job->folder))) {
    return wf_last_status();
  }
  introduce(job);
  if (read_data(job)) return wf_last_status();
  catch_interrupts();
  if (trains && train(job, iterations)) return wf_last_status();
  return job->test && !was_interrupted() ? measure(job, true) : WF_OK;
}

static int run_with_all_flags(const invocation *call) {
  if (!flag_value(call, "model")) return misuse(call->command, "expected", "--model MODEL");
  if (!flag_value(call, "data")) return misuse(call->command, "expected", "--data PATH");
  if (!flag_value(call, "train") && !flag_value(call, "test")) {
    return misuse(call->command, "expected --train, --test or both", NULL);
  }
  run job = {call, flag_value(call, "adapter-path") ?: "adapters",
             .is_json = flag_value(call, "json")};
  wf_status status = perform(&job);
  end_progress();
  int exit_status = status ? report_failure() : was_interrupted() ? EXIT_INTERRUPTED : EXIT_SUCCESS;
  wf_release(job.unread);
  wf_tuner_free(job.tuner);
  wf_optimizer_free(job.optimizer);
  wf_lm_examples_free(job.training);
  wf_lm_examples_free(job.validation);
  wf_lm_examples_free(job.test);
  wf_lm_free(job.lm);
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
