// Starting and ending a run, and allocating within its limit.
#include "chat/jinja/run.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "common/failure.h"

static wf_status attempt(jinja_run *run, void (*work)(jinja_run *, void *), void *context) {
  if (setjmp(run->exit)) return wf_last_status();
  work(run, context);
  return WF_OK;
}

wf_status jinja_start(void (*work)(jinja_run *run, void *context), void *context) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!plain) return wf_out_of_memory("chat");
  locale_t previous = uselocale(plain);
  jinja_run run = {.now = time(NULL)};
  wf_status status = attempt(&run, work, context);
  wf_arena_free(&run.arena);
  uselocale(previous);
  freelocale(plain);
  return status;
}

void jinja_abandon(jinja_run *run) { longjmp(run->exit, 1); }

void jinja_fail(jinja_run *run, const char *format, ...) {
  char cause[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  if (run->line) {
    wf_fail(WF_VALUE_ERROR, "[chat] line %d of the template: %s", run->line, cause);
  } else {
    wf_fail(WF_VALUE_ERROR, "[chat] %s", cause);
  }
  jinja_abandon(run);
}

void *jinja_allocate(jinja_run *run, size_t count, size_t size) {
  if (count > JINJA_MAX_MEMORY || run->arena.total + count * size > JINJA_MAX_MEMORY) {
    jinja_fail(run, "it needs over %d MiB of memory", JINJA_MAX_MEMORY >> 20);
  }
  void *memory = wf_arena_alloc(&run->arena, count * size);
  if (memory) return memory;
  wf_out_of_memory("chat");
  jinja_abandon(run);
}
