// The order of commands, as a transitively closed matrix of bits.
#include "backend/cuda/order.h"

#include "base/util.h"

static bool contains(const wf_command_set *set, int command) {
  return set->bits[command / 64] >> (command % 64) & 1;
}

static void merge(wf_command_set *set, const wf_command_set *other) {
  for (size_t i = 0; i < WF_COUNT_OF(set->bits); i++) set->bits[i] |= other->bits[i];
}

static bool writes_into(const wf_command *writer, const wf_command *other) {
  for (int i = 0; i < writer->access_count; i++) {
    const wf_access *write = &writer->accesses[i];
    if (!write->written) continue;
    int64_t start = (int64_t)writer->words[write->slot];
    for (int j = 0; j < other->access_count; j++) {
      const wf_access *touch = &other->accesses[j];
      int64_t distance = (int64_t)other->words[touch->slot] - start;
      if (distance + touch->low < write->high && write->low < distance + touch->high) return true;
    }
  }
  return false;
}

bool wf_order_tighten(wf_order *order, const wf_command *commands, int count) {
  bool tightened = false;
  for (int i = 0; i < count; i++) {
    const wf_command *command = &commands[i];
    wf_command_set *earlier = &order->earlier[i];
    for (int j = i - 1; j >= 0; j--) {
      const wf_command *other = &commands[j];
      if (!contains(earlier, j)) {
        if (!command->moved && !other->moved) continue;
        if (!writes_into(command, other) && !writes_into(other, command)) continue;
        earlier->bits[j / 64] |= UINT64_C(1) << (j % 64);
        tightened = true;
      }
      if (tightened) merge(earlier, &order->earlier[j]);
    }
  }
  return tightened;
}

int wf_order_parents(const wf_order *order, int command, int parents[WF_ORDER_MAX_COMMANDS]) {
  wf_command_set implied = {0};
  int count = 0;
  for (int j = command - 1; j >= 0; j--) {
    if (!contains(&order->earlier[command], j) || contains(&implied, j)) continue;
    parents[count++] = j;
    merge(&implied, &order->earlier[j]);
  }
  return count;
}
