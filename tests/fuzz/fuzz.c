// The lists of targets and seeds, and an input in the forms that parsers take.
#include "fuzz/fuzz.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/mman.h>
#include <unistd.h>

fuzz_target_list fuzz_targets;
fuzz_seed_list fuzz_seeds;
size_t accepted_count;

void register_target(fuzz_target target) { REQUIRE(WF_PUSH(&fuzz_targets, target)); }

void give_up(const char *file, int line, const char *condition) {
  fprintf(stderr, "%s:%d: %s does not hold; the last error is: %s\n", file, line, condition,
          wf_last_error());
  abort();
}

bool is_accepted(bool succeeded) {
  accepted_count += succeeded;
  REQUIRE(succeeded || (wf_last_status() && *wf_last_error()));
  return succeeded;
}

const char *input_path(const void *data, size_t size) {
  static int file;
  static char path[32];
  if (!*path) {
    file = memfd_create("input", MFD_CLOEXEC);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
  }
  REQUIRE(pwrite(file, data, size, 0) == (ssize_t)size && ftruncate(file, (off_t)size) == 0);
  return path;
}

char *input_text(const uint8_t *data, size_t size) {
  char *text = strndup((const char *)data, size);
  REQUIRE(text);
  return text;
}

static int64_t append(void *context, const void *bytes, size_t count) {
  wf_text *text = context;
  if (text->length + count > 1 << 20) return -1;
  wf_text_append(text, bytes, count);
  return (int64_t)count;
}

bool save_to_text(const wf_dict *dict, wf_save_options options, wf_text *text) {
  wf_writer writer = {.size = sizeof writer, .write = append, .context = text};
  options.size = sizeof options;
  return (wf_save_to)(&writer, dict, &options) == WF_OK;
}

static void keep_seed(wf_text seed) { REQUIRE(!seed.failed && WF_PUSH(&fuzz_seeds, seed)); }

void add_seed(const void *data, size_t size) {
  wf_text seed = {0};
  wf_text_append(&seed, data, size);
  keep_seed(seed);
}

void add_text_seed(const char *text) { add_seed(text, strlen(text)); }

void add_json_seed(const char *text) {
  add_text_seed(text);
  char *quote = fuzz_seeds.items[fuzz_seeds.count - 1].data;
  while ((quote = strchr(quote, '`'))) *quote = '"';
}

void add_dict_seed(const wf_dict *dict, wf_save_options options) {
  wf_text seed = {0};
  REQUIRE(save_to_text(dict, options, &seed));
  keep_seed(seed);
}

void add_file_seeds(const char *pattern) {
  glob_t found;
  int here = open(".", O_RDONLY | O_CLOEXEC);
  REQUIRE(chdir(WEFT_TEST_DATA "/..") == 0 && glob(pattern, 0, NULL, &found) == 0);
  for (size_t i = 0; i < found.gl_pathc; i++) {
    wf_source *source = wf_source_open(found.gl_pathv[i]);
    REQUIRE(source);
    add_seed(source->bytes.data, source->bytes.size);
    wf_source_release(source);
  }
  globfree(&found);
  REQUIRE(fchdir(here) == 0 && close(here) == 0);
}

void add_line_seeds(const char *path, const char *before, const char *after) {
  add_file_seeds(path);
  wf_text file = fuzz_seeds.items[--fuzz_seeds.count];
  for (char *rest, *line = strtok_r(file.data, "\n", &rest); line;
       line = strtok_r(NULL, "\n", &rest)) {
    wf_text seed = {0};
    wf_text_printf(&seed, "%s%s%s", before, line, after);
    keep_seed(seed);
  }
  wf_text_free(&file);
}
