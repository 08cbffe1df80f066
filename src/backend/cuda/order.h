// Which commands of a graph must wait for which, so that the rest may run side by side.
//
// Two commands keep their order if one writes bytes that the other touches. Addresses change from
// run to run, so the order is checked again whenever one moves, and it only ever tightens.
#pragma once

#include "backend/gpu/command.h"

enum { WF_ORDER_MAX_COMMANDS = 1024 };

typedef struct wf_command_set {
  uint64_t bits[WF_ORDER_MAX_COMMANDS / 64];
} wf_command_set;

// An order has a set for each command, of all that it waits for, directly or not. It starts as
// zeros.

// Adds what the commands that have moved now need. Returns whether that was anything.
bool wf_order_tighten(wf_command_set *order, const wf_command *commands, int count);

// Lists the fewest commands that `command` must be told to wait for, and returns how many.
int wf_order_parents(const wf_command_set *order, int command, int parents[WF_ORDER_MAX_COMMANDS]);
