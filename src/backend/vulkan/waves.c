// Finds the waves in one pass, in which a command that is raised counts as having moved.
#include "backend/vulkan/waves.h"

#include <string.h>

bool wf_settle_waves(wf_command *commands, size_t count, uint32_t *waves) {
  bool raised = false;
  uint32_t least = 0;
  size_t quiet_from = 0;  // from here on, no command that has moved so far is within reach
  for (size_t i = 0; i < count; i++) {
    size_t first = i > WF_WAVE_REACH ? i - WF_WAVE_REACH : 0;
    if (first > 0 && least <= waves[first - 1]) least = waves[first - 1] + 1;
    uint32_t wave = waves[i] < least ? least : waves[i];
    wf_command *command = &commands[i];
    for (size_t j = command->moved || i < quiet_from ? i : first; j-- > first;) {
      if (waves[j] < wave || !(command->moved || commands[j].moved)) continue;
      if (wf_commands_conflict(command, &commands[j])) wave = waves[j] + 1;
    }
    if (wave != waves[i]) command->moved = raised = true;
    if (command->moved) quiet_from = i + WF_WAVE_REACH + 1;
    waves[i] = wave;
  }
  return raised;
}

void wf_sort_by_wave(const uint32_t *waves, size_t count, uint32_t *places, uint32_t *order) {
  memset(places, 0, count * sizeof *places);
  for (size_t i = 0; i < count; i++) places[waves[i]]++;
  for (uint32_t wave = 0, total = 0; wave < count; wave++) {
    total += places[wave];
    places[wave] = total - places[wave];
  }
  for (size_t i = 0; i < count; i++) order[places[waves[i]]++] = (uint32_t)i;
}
