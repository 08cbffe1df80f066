// The plans of recent evals, by key. It is the upper of two levels: a graph with new shapes is
// planned again, which is cheap, and finds its kernels in the back end's cache, by structure.
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "core/profile.h"
#include "plan/draft.h"

enum { MAX_PLANS = 256, MAX_BYTES = 64 << 20, MAX_ENTRY_BYTES = MAX_BYTES / 4 };

typedef struct entry {
  struct entry *next;
  wf_plan *plan;
  uint64_t hash;
  size_t key_length;
  char key[];
} entry;

static entry *newest;  // most recently used first

static size_t entry_bytes(const wf_plan *plan, size_t key_length) {
  return plan->memory.total + key_length;
}

static void forget_from(entry **link) {
  while (*link) {
    entry *old = *link;
    *link = old->next;
    wf_plan_release(old->plan);
    free(old);
  }
}

void wf_forget_plans(void) { forget_from(&newest); }

// A plan that is too large to keep, or finds no memory, is simply made again next time.
static void remember(const wf_text *key, uint64_t hash, wf_plan *plan) {
  if (entry_bytes(plan, key->length) > MAX_ENTRY_BYTES) return;
  entry *added = malloc(sizeof *added + key->length);
  if (!added) return;
  *added = (entry){newest, plan, hash, key->length};
  memcpy(added->key, key->data, key->length);
  plan->references++;
  newest = added;

  entry **link = &newest;
  for (size_t count = 0, bytes = 0; *link && count < MAX_PLANS; link = &(*link)->next, count++) {
    bytes += entry_bytes((*link)->plan, (*link)->key_length);
    if (bytes > MAX_BYTES) break;
  }
  forget_from(link);
}

wf_status wf_find_plan(const wf_graph *graph, wf_plan **plan) {
  const wf_text *key = &graph->key;
  uint64_t hash = wf_hash(key->data, key->length);
  for (entry **link = &newest; *link; link = &(*link)->next) {
    entry *found = *link;
    if (found->hash != hash || found->key_length != key->length) continue;
    if (memcmp(found->key, key->data, key->length) != 0) continue;
    *link = found->next;
    found->next = newest;
    newest = found;
    *plan = found->plan;
    found->plan->references++;
    return WF_OK;
  }
  int64_t start = wf_profile_begin();
  wf_status status = wf_build_plan(graph, plan);
  if (start) wf_profile_end(start, WF_PROFILE_PLAN, graph->queue.context, "plan", 0);
  if (!status) remember(key, hash, *plan);
  return status;
}
