// The order of commands, as a transitively closed matrix of bits.
#include "backend/cuda/order.h"

#include "base/util.h"

static bool contains(const wf_command_set *set, int command) {
  return set->bits[command / 64] >> (command % 64) & 1;
}

static void merge(wf_command_set *set, const wf_command_set *other) {
  for (size_t i = 0; i < WF_COUNT_OF(set->bits); i++) set->bits[i] |= other->bits[i];
}

bool wf_order_tighten(wf_command_set *order, const wf_command *commands, int count) {
  bool tightened = false;
  for (int i = 0; i < count; i++) {
    const wf_command *command = &commands[i];
    wf_command_set *earlier = &order[i];
    for (int j = i - 1; j >= 0; j--) {
      // Most runs change nothing, and most commands already wait for all that are far before them.
      if (!tightened && earlier->bits[j / 64] == UINT64_MAX) j -= j % 64;
      const wf_command *other = &commands[j];
      if (!contains(earlier, j)) {
        if (!command->moved && !other->moved) continue;
        if (!wf_commands_conflict(command, other)) continue;
        earlier->bits[j / 64] |= UINT64_C(1) << (j % 64);
        tightened = true;
      }
      if (tightened) merge(earlier, &order[j]);
    }
  }
  return tightened;
}

int wf_order_parents(const wf_command_set *order, int command, int parents[WF_ORDER_MAX_COMMANDS]) {
  wf_command_set implied = {0};
  int count = 0;
  for (int j = command - 1; j >= 0; j--) {
    if (!contains(&order[command], j) || contains(&implied, j)) continue;
    parents[count++] = j;
    merge(&implied, &order[j]);
  }
  return count;
}
