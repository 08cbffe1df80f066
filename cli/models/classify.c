// `weft classify`: the likeliest classes of each image.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../output.h"
#include "images.h"
#include "progress.h"

static void print_text(const char *path, const wf_class *best, size_t count) {
  if (path) print_escaped(stdout, path), putchar('\n');
  for (size_t i = 0; i < count; i++) {
    printf("%6.2f%%  ", 100 * best[i].probability);
    print_escaped(stdout, best[i].label);
    putchar('\n');
  }
}

// With no classes, the image has failed.
static void print_json(const char *path, const wf_class *best, size_t count) {
  printf("{\"file\":");
  print_json_string(path);
  printf(",\"classes\":[");
  for (size_t i = 0; i < count; i++) {
    printf("%s{\"id\":%" PRId64 ",\"label\":", i ? "," : "", best[i].id);
    print_json_string(best[i].label);
    double probability = best[i].probability;
    printf(isfinite(probability) ? ",\"probability\":%.9g}" : ",\"probability\":null}",
           probability);
  }
  printf("],\"error\":");
  print_json_string(count ? NULL : wf_last_error());
  putchar('}');
}

// A file that fails is reported, and the rest are still done.
static int classify_all(const invocation *call, const wf_image_model *model, wf_class *best,
                        size_t count) {
  bool json = flag_value(call, "json"), is_list = call->repeated_count > 1;
  int status = EXIT_SUCCESS;
  if (json) printf("{\"images\":[");
  for (size_t i = 0; i < call->repeated_count && !ferror(stdout); i++) {
    WF_SCOPE;
    const char *path = call->repeated[i];
    bool failed = wf_classify(model, load_image(call, path), best, count);
    end_progress();
    if (failed) status = report_failure();
    if (i && (json || !failed)) putchar(json ? ',' : '\n');
    if (json) print_json(path, best, failed ? 0 : count);
    if (!json && !failed) print_text(is_list ? path : NULL, best, count);
    fflush(stdout);
    // A bar would wipe the unfinished line of JSON from a terminal.
    if (json && isatty(STDOUT_FILENO)) continue;
    show_count("classifying", (int64_t)i + 1, (int64_t)call->repeated_count, "images");
  }
  end_progress();
  if (json) puts("]}");
  return status;
}

static int run_classify(const invocation *call) {
  if (!call->repeated_count) return misuse(call->command, "expected", "FILE");
  if (choose_device(call)) return report_failure();
  wf_hub_options hub = hub_options_of(call);
  wf_image_model *model =
      wf_image_model_load(flag_value(call, "model"), .dtype = dtype_of(call), .hub = &hub);
  end_progress();
  wf_image_model_info info = {.size = sizeof info};
  if (wf_image_model_get_info(model, &info)) return report_failure();
  int64_t count = flag_integer(call, "top", 5);
  if (count > info.class_count) count = info.class_count;
  wf_class *best = calloc((size_t)count + 1, sizeof *best);
  if (!count) wf_fail(WF_VALUE_ERROR, "this model has no classifier; choose a fine-tuned one");
  int status = !count  ? report_failure()
               : !best ? report_no_memory()
                       : classify_all(call, model, best, (size_t)count);
  free(best);
  wf_image_model_free(model);
  return status;
}

static const flag classify_flags[] = {
    FOLDER_MODEL_FLAG,
    REVISION_FLAG,
    REFRESH_FLAG,
    ACTIVATION_DTYPE_FLAG,
    DEVICE_FLAG,
    {"top", "N", "how many classes to give; default: 5", COUNT(1), .letter = 'k', .alias = "top-k"},
    MAX_PIXELS_FLAG,
    JSON_FLAG,
    VERBOSE_FLAG,
    {0}};

const command classify_command = {
    .name = "classify",
    .operands = {{.value = "FILE", .kind = PATH_NAME, .repeats = true}},
    .summary = "Say what images show",
    .details =
        "Each FILE is a JPEG or PNG image, or - for the standard input. MODEL is a ViT, a ResNet "
        "or a SigLIP with a classifier, such as google/vit-base-patch16-224. A file that cannot be "
        "read is reported, and the others are still classified.",
    .sections = {{"Flags", classify_flags}},
    .run = run_classify};
