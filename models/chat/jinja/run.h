// One rendering of a template: its memory, its limits and its way out on failure.
//
// Everything that a run allocates lives in one arena, so a failure jumps straight out of the run.
// No function in this folder returns an error or frees anything.
#pragma once

#include <setjmp.h>
#include <weft/error.h>

#include "base/arena.h"

// A template is untrusted. docs/chat-templates.md states these limits.
enum {
  JINJA_MAX_SOURCE = 1 << 20,
  JINJA_MAX_NESTING = 100,  // of brackets and blocks in the source
  JINJA_MAX_DEPTH = 500,    // of expressions, blocks, calls and values while it runs
  JINJA_MAX_STEPS = 20000000,
  JINJA_MAX_MEMORY = 256 << 20,
  JINJA_MAX_STRING = 16 << 20,  // the output is a string too
  JINJA_MAX_RANGE = 100000,
};

typedef struct jinja_run {
  wf_arena arena;
  jmp_buf exit;
  int64_t steps;
  int depth;
  int line;     // of the template, for messages; 0 outside it
  int64_t now;  // seconds since 1970
} jinja_run;

// Calls `work` in a new run and in the C locale, and frees the run.
wf_status jinja_start(void (*work)(jinja_run *run, void *context), void *context);

// Ends the run with a value error.
_Noreturn void jinja_fail(jinja_run *run, const char *format, ...) WF_PRINTF(2, 3);

// Ends the run with the thread's latest failure.
_Noreturn void jinja_abandon(jinja_run *run);

// Zeroed memory.
void *jinja_allocate(jinja_run *run, size_t count, size_t size);
#define JINJA_NEW(run, type) ((type *)jinja_allocate(run, 1, sizeof(type)))

// Counts work. Whatever takes time in proportion to a string or a list must be counted.
static inline void jinja_spend(jinja_run *run, size_t steps) {
  run->steps += (int64_t)steps;
  if (run->steps > JINJA_MAX_STEPS) jinja_fail(run, "it takes over %d steps", JINJA_MAX_STEPS);
}

static inline void jinja_spend_bytes(jinja_run *run, size_t bytes) {
  jinja_spend(run, 1 + bytes / 16);
}

// These two enclose every recursion.
static inline void jinja_enter(jinja_run *run) {
  jinja_spend(run, 1);
  if (++run->depth > JINJA_MAX_DEPTH) {
    jinja_fail(run, "calls or values nest over %d deep", JINJA_MAX_DEPTH);
  }
}

static inline void jinja_leave(jinja_run *run) { run->depth--; }
