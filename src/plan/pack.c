// Packs a plan's temporaries into one arena, so that those that live at once do not meet.
//
// Large ones are placed by falling size, which leaves few holes but takes quadratic time. The rest
// lie above them, and are placed in the order of the steps.
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "plan/draft.h"

enum { ARENA_ALIGNMENT = 256, LARGE_BYTES = 1 << 18, MOST_LARGE_SLOTS = 1024 };

static int64_t arena_size(const wf_slot *slot) {
  return wf_round_up(wf_max64(slot->bytes, 1), ARENA_ALIGNMENT);
}

// An arena too large for any machine stays so, and is refused when it is allocated.
static int64_t end_of(int64_t start, int64_t bytes) {
  return wf_min64(start + bytes, (INT64_C(1) << 62) - ARENA_ALIGNMENT);
}

static bool lives_within(const wf_slot *slot, int first_step, int last_step) {
  return slot->first_step <= last_step && first_step <= slot->last_step;
}

static int compare_sizes(const void *left, const void *right) {
  const wf_slot *a = *(wf_slot *const *)left, *b = *(wf_slot *const *)right;
  if (a->bytes != b->bytes) return a->bytes > b->bytes ? -1 : 1;
  if (a->first_step != b->first_step) return a->first_step < b->first_step ? -1 : 1;
  return a->node < b->node ? -1 : a->node > b->node;
}

// Gives each slot the lowest offset that those before it leave, and ends with them by offset.
static void pack_by_size(wf_plan *plan, wf_slot **slots, size_t count) {
  for (size_t placed = 0; placed < count; placed++) {
    wf_slot *slot = slots[placed];
    int64_t start = 0, bytes = arena_size(slot);
    size_t at = 0;
    for (; at < placed && slots[at]->arena_offset < start + bytes; at++) {
      if (!lives_within(slots[at], slot->first_step, slot->last_step)) continue;
      start = wf_max64(start, end_of(slots[at]->arena_offset, arena_size(slots[at])));
    }
    for (at = placed; at > 0 && slots[at - 1]->arena_offset > start; at--)
      slots[at] = slots[at - 1];
    slots[at] = slot;
    slot->arena_offset = start;
    plan->arena_bytes = wf_max64(plan->arena_bytes, end_of(start, bytes));
  }
}

// The arena's unused stretches, by offset and never touching.
typedef struct gap {
  int64_t start, end;
} gap;
typedef WF_VECTOR(gap) gap_list;

static void remove_gap(gap_list *gaps, size_t index) {
  gaps->count--;
  memmove(&gaps->items[index], &gaps->items[index + 1], (gaps->count - index) * sizeof(gap));
}

// Takes the smallest gap that fits, or else grows the arena.
static int64_t claim(gap_list *gaps, int64_t *arena_bytes, int64_t bytes) {
  gap *best = NULL, *last = gaps->count ? &gaps->items[gaps->count - 1] : NULL;
  for (size_t i = 0; i < gaps->count; i++) {
    gap *candidate = &gaps->items[i];
    int64_t room = candidate->end - candidate->start;
    if (room >= bytes && (!best || room < best->end - best->start)) best = candidate;
  }
  if (!best && last && last->end == *arena_bytes) best = last;
  int64_t start = best ? best->start : *arena_bytes;
  if (best && (best->start += bytes) >= best->end) remove_gap(gaps, (size_t)(best - gaps->items));
  *arena_bytes = wf_max64(*arena_bytes, end_of(start, bytes));
  return start;
}

static bool vacate(gap_list *gaps, gap freed) {
  size_t index = 0;
  while (index < gaps->count && gaps->items[index].end < freed.start) index++;
  while (index < gaps->count && gaps->items[index].start <= freed.end) {
    freed = (gap){wf_min64(freed.start, gaps->items[index].start),
                  wf_max64(freed.end, gaps->items[index].end)};
    remove_gap(gaps, index);
  }
  if (!WF_RESERVE(gaps, gaps->count + 1)) return false;
  memmove(&gaps->items[index + 1], &gaps->items[index], (gaps->count++ - index) * sizeof(gap));
  gaps->items[index] = freed;
  return true;
}

// A slot's start or end. Within a step, all starts come before all ends.
typedef struct event {
  int64_t time;
  wf_slot *slot;
} event;

static int compare_events(const void *left, const void *right) {
  const event *a = left, *b = right;
  if (a->time != b->time) return a->time < b->time ? -1 : 1;
  return a->slot->node < b->slot->node ? -1 : a->slot->node > b->slot->node;
}

static void pack_in_order(wf_draft *draft, wf_slot **slots, size_t count) {
  event *events = WF_SCRATCH(draft, event, 2 * count);
  if (draft->failed) return;
  for (size_t i = 0; i < count; i++) {
    events[2 * i] = (event){2 * (int64_t)slots[i]->first_step, slots[i]};
    events[2 * i + 1] = (event){2 * (int64_t)slots[i]->last_step + 1, slots[i]};
  }
  qsort(events, 2 * count, sizeof *events, compare_events);
  gap_list gaps = {0};
  for (size_t i = 0; i < 2 * count && !draft->failed; i++) {
    wf_slot *slot = events[i].slot;
    if (events[i].time % 2 == 0) {
      slot->arena_offset = claim(&gaps, &draft->plan->arena_bytes, arena_size(slot));
    } else if (!vacate(&gaps, (gap){slot->arena_offset, slot->arena_offset + arena_size(slot)})) {
      draft->failed = true;
    }
  }
  free(gaps.items);
}

// Packs the plan's slots, and `extra_count` others.
static void pack(wf_draft *draft, wf_slot *extras, int extra_count) {
  wf_plan *plan = draft->plan;
  wf_slot **slots = WF_SCRATCH(draft, wf_slot *, plan->slot_count + extra_count);
  if (draft->failed) return;
  size_t count = 0, large = 0;
  for (int i = 0; i < plan->slot_count + extra_count; i++) {
    wf_slot *slot = i < plan->slot_count ? &plan->slots[i] : &extras[i - plan->slot_count];
    if (slot->kind != WF_SLOT_ARENA || slot->first_step < 0) continue;
    slots[count++] = slot;
    large += slot->bytes >= LARGE_BYTES && large < MOST_LARGE_SLOTS;
  }
  if (large) qsort(slots, count, sizeof *slots, compare_sizes);
  plan->arena_bytes = 0;
  pack_by_size(plan, slots, large);
  pack_in_order(draft, slots + large, count - large);
}

void wf_pack(wf_draft *draft) {
  for (int i = 0; i < draft->plan->step_count; i++) draft->plan->steps[i].moment = i;
  pack(draft, NULL, 0);
}

void wf_pack_with_workspaces(wf_draft *draft, const size_t *own_bytes) {
  wf_plan *plan = draft->plan;
  int count = 0;
  for (int i = 0; i < plan->step_count; i++) count += own_bytes[i] != 0;
  wf_slot *workspaces = count ? WF_SCRATCH(draft, wf_slot, count) : NULL, *next = workspaces;
  if (!workspaces) return;
  for (int i = 0; i < plan->step_count; i++) {
    int moment = plan->steps[i].moment;
    if (!own_bytes[i]) continue;
    *next++ = (wf_slot){.kind = WF_SLOT_ARENA,
                        .node = -1,
                        .bytes = (int64_t)own_bytes[i],
                        .first_step = moment,
                        .last_step = moment};
  }
  pack(draft, workspaces, count);
  for (int i = plan->step_count - 1; i >= 0; i--) {
    if (own_bytes[i]) plan->steps[i].workspace_offset = (--next)->arena_offset - plan->arena_bytes;
  }
}
