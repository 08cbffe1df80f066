// Reading texts a window at a time, and reporting progress and texts that were cut.
#include "texts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "../output.h"
#include "model.h"
#include "progress.h"

enum { WINDOW_BYTES = 1 << 23, CUTS_TO_NAME = 5 };

const flag text_model_flags[] = {
    MODEL_FLAG(),
    REVISION_FLAG,
    REFRESH_FLAG,
    {"dtype", "DTYPE", "of the activations; default: float32, or a decoder's own", DTYPES},
    DEVICE_FLAG,
    VERBOSE_FLAG,
    {0}};

const flag text_flags[] = {
    {"file", "FILE", "a text on each line, or - for the standard input", .kind = PATH_NAME,
     .letter = 'f'},
    {"max-tokens", "N", "cut longer texts, with a warning; default: the model's length", COUNT(1)},
    {"parse-special", .help = "let texts spell special tokens"},
    {"batch-tokens", "N", "about how many tokens to read at once", COUNT(1)},
    JSON_FLAG,
    {0}};

static const char *name_of_file(const texts *all) {
  return strcmp(all->lines.path, "-") ? all->lines.path : "the standard input";
}

// NULL at the end.
static wf_status next_text(texts *all, int64_t index, char **text) {
  *text = NULL;
  if (!all->lines.file) {
    if ((size_t)index == all->call->repeated_count) return WF_OK;
    *text = read_text_argument(all->call->repeated[index], AS_LINE_FEEDS);
    if (!*text) return wf_last_status();
    if (is_utf8(*text)) return WF_OK;
    return wf_fail(WF_VALUE_ERROR, "text %" PRId64 " is not UTF-8", index + 1);
  }
  if (next_line(&all->lines, text)) return wf_last_status();
  if (!*text && !index) return wf_fail(WF_IO_ERROR, "%s: it is empty", name_of_file(all));
  if (!*text || is_utf8(*text)) return WF_OK;
  return wf_fail(WF_IO_ERROR, "%s: line %" PRId64 " is not UTF-8; save the file as UTF-8 text",
                 name_of_file(all), index + 1);
}

static wf_status count_lines(texts *all) {
  struct stat info;
  FILE *file = all->lines.file;
  if (fstat(fileno(file), &info) != 0 || !(S_ISREG(info.st_mode) || S_ISDIR(info.st_mode))) {
    return WF_OK;
  }
  off_t start = ftello(file);
  for (;; all->total++) {
    char *text;
    wf_status status = next_text(all, all->total, &text);
    bool is_end = !text;
    free(text);
    if (status) return status;
    if (is_end) break;
  }
  if (fseeko(file, start, SEEK_SET) == 0) return WF_OK;
  return wf_fail(WF_IO_ERROR, "%s: it cannot be read again", name_of_file(all));
}

int open_texts(texts *all, const invocation *call) {
  const char *path = flag_value(call, "file");
  all->call = call;
  all->total = (int64_t)call->repeated_count;
  if (path && all->total) return misuse(call->command, "give texts or --file, not both", NULL);
  if (!path && !all->total) return misuse(call->command, "expected a text, or", "--file FILE");
  return path && (open_lines(&all->lines, path) || count_lines(all)) ? report_failure() : -1;
}

static void empty_window(texts *all) {
  all->first += (int64_t)all->count;
  while (all->count) free(all->window[--all->count]);
}

void close_texts(texts *all) {
  empty_window(all);
  close_lines(&all->lines);
  free(all->cut);
}

wf_status next_window(texts *all) {
  empty_window(all);
  bool has_ended = all->first && all->lines.ending == EOF;
  for (size_t bytes = 0; !has_ended && all->count < WINDOW_TEXTS && bytes < WINDOW_BYTES;) {
    char *text;
    wf_status status = next_text(all, all->first + (int64_t)all->count, &text);
    if (text) all->window[all->count++] = text;
    if (status || !text) return status;
    bytes += strlen(text);
    if (all->lines.file && !text[strspn(text, " \t")] && !all->blank_count++) {
      all->first_blank = all->first + (int64_t)all->count - 1;
    }
  }
  return WF_OK;
}

wf_status load_options_of(const invocation *call, wf_hub_options *hub,
                          wf_embedder_load_options *options) {
  *hub = hub_options_of(call);
  *options = (wf_embedder_load_options){sizeof *options, dtype_of(call), .hub = hub};
  return choose_device(call);
}

bool show_texts(int64_t done, int64_t total, void *all) {
  const texts *shown = all;
  (void)total;
  return show_count(shown->call->command->name, shown->first + done, shown->total, "texts");
}

wf_status note_cuts(texts *all) {
  int64_t *larger = realloc(all->cut, (all->cut_count + WINDOW_TEXTS) * sizeof *larger);
  if (!larger) return fail_for_memory();
  all->cut = larger;
  for (size_t i = 0; i < all->count; i++) {
    if (all->lost_tokens[i]) all->cut[all->cut_count++] = all->first + (int64_t)i;
  }
  return WF_OK;
}

void warn_of_texts(const texts *all, int64_t own) {
  end_progress();
  if (all->blank_count) {
    fprintf(stderr,
            "weft: warning: blank lines count as texts; found %" PRId64 ", first line %" PRId64
            "\n",
            all->blank_count, all->first_blank + 1);
  }
  if (!all->cut_count) return;
  bool is_one = all->cut_count == 1;
  fprintf(stderr, "weft: warning: %zu %s truncated to %" PRId64 " tokens: %s%s", all->cut_count,
          is_one ? "text was" : "texts were", flag_integer(all->call, "max-tokens", own),
          all->lines.file ? "line" : "text", is_one ? "" : "s");
  for (size_t i = 0; i < all->cut_count && i < CUTS_TO_NAME; i++) {
    fprintf(stderr, "%s %" PRId64, i ? "," : "", all->cut[i] + 1);
  }
  fputs(all->cut_count > CUTS_TO_NAME ? ", ...\n" : "\n", stderr);
}

void print_cuts_json(const texts *all) {
  printf(",\"truncated\":[");
  for (size_t i = 0; i < all->cut_count; i++) printf("%s%" PRId64, i ? "," : "", all->cut[i]);
  puts("]}");
}

int finish_texts(wf_status status) {
  end_progress();
  if (was_interrupted()) return EXIT_INTERRUPTED;
  if (ferror(stdout)) return EXIT_FAILURE;  // which main reports
  return status ? report_failure() : EXIT_SUCCESS;
}
