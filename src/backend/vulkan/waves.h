// Sorts a plan's commands into waves, inside which none conflict, so that one barrier between each
// two waves is enough. A command joins the first wave that it can, even ahead of earlier commands.
//
// Addresses change from run to run, so the waves are checked again whenever one moves. A command
// only ever goes to a later wave, so a loop soon settles.
#pragma once

#include "backend/gpu/command.h"

// No command shares a wave with one that is more than this far before it, which bounds the check.
enum { WF_WAVE_REACH = 48 };

// Raises the wave of each command that needs it now, and returns whether any did. The first time,
// `waves` are zeros and every command has moved. A command's wave never passes its own index.
bool wf_settle_waves(wf_command *commands, size_t count, uint32_t *waves);

// Lists the commands by wave, and within one as they are. `places` is scratch for `count` more.
void wf_sort_by_wave(const uint32_t *waves, size_t count, uint32_t *places, uint32_t *order);
