// Searches a folder of text files by meaning, and prints the best passages with their file and
// line. The files are read once, however many queries there are.
//
//   search sentence-transformers/all-MiniLM-L6-v2 docs "How do I resume training?"
#include <err.h>
#include <fts.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/models.h>

// A passage ends at a blank line, unless it is as short as a heading, or else with the line that
// makes it long.
enum { SHORT_BYTES = 60, LONG_BYTES = 500, SHOWN = 3 };

typedef struct place {
  char *path;
  long line;
} place;

typedef struct passages {
  char **texts;
  place *places;
  size_t count;
} passages;

static void *allocated(void *memory) {
  if (!memory) errx(1, "out of memory");
  return memory;
}

static void start_passage(passages *all, const char *path, long line) {
  all->texts = allocated(reallocarray(all->texts, all->count + 1, sizeof *all->texts));
  all->places = allocated(reallocarray(all->places, all->count + 1, sizeof *all->places));
  all->texts[all->count] = allocated(strdup(""));
  all->places[all->count++] = (place){allocated(strdup(path)), line};
}

static void read_file(passages *all, const char *path) {
  FILE *file = fopen(path, "r");
  if (!file) return warn("skipping %s", path);
  char *line = NULL;
  size_t room = 0, filled = 0;
  ssize_t length;
  for (long number = 1; (length = getline(&line, &room, file)) > 0; number++) {
    if (memchr(line, 0, length) || mbstowcs(NULL, line, 0) == (size_t)-1) {
      warnx("skipping %s from line %ld, which is not UTF-8 text", path, number);
      break;
    }
    if (!line[strspn(line, " \t\r\n")]) {
      if (filled > SHORT_BYTES) filled = 0;
      continue;
    }
    if (!filled) start_passage(all, path, number);
    char **text = &all->texts[all->count - 1];
    *text = allocated(realloc(*text, filled + length + 1));
    memcpy(*text + filled, line, length + 1);
    filled = filled + length < LONG_BYTES ? filled + length : 0;
  }
  free(line);
  fclose(file);
}

static passages read_folder(char *folder) {
  passages all = {0};
  FTS *walk = fts_open((char *[]){folder, NULL}, FTS_LOGICAL, NULL);
  if (!walk) err(1, "%s", folder);
  for (FTSENT *entry; (entry = fts_read(walk));) {
    if (entry->fts_level > 0 && entry->fts_name[0] == '.') {
      fts_set(walk, entry, FTS_SKIP);
    } else if (entry->fts_info == FTS_F) {
      read_file(&all, entry->fts_path);
    } else if (entry->fts_errno) {
      warnx("skipping %s: %s", entry->fts_path, strerror(entry->fts_errno));
    }
  }
  fts_close(walk);
  return all;
}

static void free_passages(passages *all) {
  for (size_t i = 0; i < all->count; i++) {
    free(all->texts[i]);
    free(all->places[i].path);
  }
  free(all->texts);
  free(all->places);
}

int main(int argc, char **argv) {
  if (argc < 4) errx(2, "usage: search MODEL FOLDER QUERY...");
  setlocale(LC_CTYPE, "C.UTF-8");
  passages all = read_folder(argv[2]);
  if (!all.count) errx(1, "%s has no text", argv[2]);

  wf_embedder *embedder = wf_embedder_load(argv[1]);
  wf_array corpus = wf_embed(embedder, (const char *const *)all.texts, all.count, .truncate = true,
                             .prompt = wf_embedder_prompt(embedder, "document"));
  if (wf_failed(corpus)) errx(1, "%s", wf_error(corpus));
  for (int i = 3; i < argc; i++) {
    WF_SCOPE;
    const char *query = argv[i];
    wf_array asked = wf_embed(embedder, &query, 1, .prompt = wf_embedder_prompt(embedder, "query"));
    wf_matches best = wf_cosine_search(asked, corpus, SHOWN);
    const uint32_t *indices = wf_data(best.indices, WF_UINT32);
    const float *scores = wf_data(best.scores, WF_FLOAT32);
    if (!indices || !scores) errx(1, "%s", wf_last_error());
    printf("%s\n", query);
    for (int64_t rank = 0; rank < wf_size(best.indices); rank++) {
      const char *text = all.texts[indices[rank]];
      place at = all.places[indices[rank]];
      printf("  %.2f %s:%ld: %.*s\n", scores[rank], at.path, at.line, (int)strcspn(text, "\r\n"),
             text);
    }
  }
  wf_embedder_free(embedder);
  free_passages(&all);
}
