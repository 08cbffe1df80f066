// Each thread's stack of scopes, and the references that they own.
#include <pthread.h>
#include <stdlib.h>

#include "base/vector.h"
#include "core/error.h"
#include "core/node.h"

// An array that escapes has the depth of an outer scope, and stays when the inner one closes.
typedef struct entry {
  wf_array array;
  size_t depth;
} entry;

typedef struct scope_stack {
  WF_VECTOR(entry) entries;
  size_t depth;
} scope_stack;

static _Thread_local scope_stack stack;
static pthread_key_t thread_end;
static bool has_thread_end;

static void release_from(size_t start, size_t depth) {
  size_t kept = start;
  // A release can call back into the library, so the count is read anew each time.
  for (size_t i = start; i < stack.entries.count; i++) {
    entry owned = stack.entries.items[i];
    if (owned.depth < depth) {
      stack.entries.items[kept++] = owned;
    } else {
      wf_release(owned.array);
    }
  }
  if (kept < stack.entries.count) stack.entries.count = kept;
}

static void end_thread(void *unused) {
  (void)unused;
  release_from(0, 0);
  free(stack.entries.items);
  stack = (scope_stack){0};
}

static void create_thread_end(void) {
  has_thread_end = pthread_key_create(&thread_end, end_thread) == 0;
}

static wf_array own(wf_array a, size_t depth) {
  if (!a) return a;
  scope_stack *local = &stack;
  if (!local->entries.items) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_thread_end);
    if (has_thread_end) pthread_setspecific(thread_end, local);
  }
  if (WF_PUSH(&local->entries, (entry){a, depth})) return a;
  wf_release(a);
  wf_out_of_memory();
  return &wf_out_of_memory_node;
}

wf_array wf_autorelease(wf_array a) { return own(a, stack.depth); }

wf_array wf_escape(wf_array a) { return own(wf_retain(a), stack.depth ? stack.depth - 1 : 0); }

wf_scope wf_scope_open(void) { return (wf_scope){stack.entries.count, ++stack.depth}; }

void wf_scope_close(wf_scope *scope) {
  if (!scope || !scope->depth || scope->depth > stack.depth) return;
  stack.depth = scope->depth - 1;
  release_from(scope->start, scope->depth);
  scope->depth = 0;
}
