// Keeps the best texts of each window, and prints them as a table or as JSON.
#include "ranking.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "../output.h"
#include "progress.h"

typedef struct entry {
  float score;
  int64_t index;
  char *text;
} entry;

typedef struct ranking {
  entry *entries;
  size_t count;
} ranking;

static int best_first(const void *first, const void *second) {
  const entry *a = first, *b = second;
  if (a->score != b->score) return a->score > b->score ? -1 : 1;
  return a->index < b->index ? -1 : a->index > b->index;
}

static void keep_best(ranking *best, size_t most) {
  if (best->count) qsort(best->entries, best->count, sizeof(entry), best_first);
  while (best->count > most) free(best->entries[--best->count].text);
}

// It takes over the window's texts.
static wf_status add_window(ranking *best, texts *all, scorer score, const void *context) {
  WF_SCOPE;
  const float *scores = wf_data(score(all, context), WF_FLOAT32);
  if (!scores || note_cuts(all)) return wf_last_status();
  entry *larger = realloc(best->entries, (best->count + all->count) * sizeof *larger);
  if (!larger) return fail_for_memory();
  best->entries = larger;
  for (size_t i = 0; i < all->count; i++) {
    best->entries[best->count++] = (entry){scores[i], all->first + (int64_t)i, all->window[i]};
    all->window[i] = NULL;
  }
  return WF_OK;
}

static void print_table(const ranking *best) {
  for (const entry *ranked = best->entries; ranked < best->entries + best->count; ranked++) {
    printf("%.6f\t%" PRId64 "\t", ranked->score, ranked->index + 1);
    print_escaped(stdout, ranked->text);
    putchar('\n');
  }
}

static void print_json(const ranking *best, const texts *all) {
  printf("{\"results\":[");
  for (size_t i = 0; i < best->count; i++) {
    const entry *ranked = &best->entries[i];
    printf("%s{\"index\":%" PRId64 ",\"score\":%.9g,\"text\":", i ? "," : "", ranked->index,
           ranked->score);
    print_json_string(ranked->text);
    putchar('}');
  }
  putchar(']');
  print_cuts_json(all);
}

wf_status print_ranking(texts *all, int64_t most, scorer score, const void *context) {
  ranking best = {0};
  wf_status status;
  while (!(status = next_window(all)) && all->count) {
    if ((status = add_window(&best, all, score, context))) break;
    if (most && best.count > 2 * (size_t)most) keep_best(&best, (size_t)most);
  }
  end_progress();
  keep_best(&best, most ? (size_t)most : SIZE_MAX);
  if (!status && flag_value(all->call, "json")) {
    print_json(&best, all);
  } else if (!status) {
    print_table(&best);
  }
  keep_best(&best, 0);
  free(best.entries);
  return status;
}
