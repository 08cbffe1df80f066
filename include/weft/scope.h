// Who owns an array: scopes for temporaries, retain and release for what outlives them.
//
// Every array that a function returns belongs to the calling thread's innermost scope, and is
// released when that scope closes. With none open it belongs to the thread, until the thread ends.
// A graph keeps what it needs alive, so closing a scope never harms an array that is still held.
#ifndef WEFT_SCOPE_H
#define WEFT_SCOPE_H

#include <weft/common.h>

typedef struct wf_scope {
  size_t start, depth;
} wf_scope;

// Opens a scope on this thread. Never fails.
WF_API wf_scope wf_scope_open(void);

// Closes `scope` and any still open inside it. Closing it again does nothing.
WF_API void wf_scope_close(wf_scope *scope);

// Makes `a` live on in the scope around the innermost one, and returns it: the way to return an
// array from a function that opened a scope.
WF_API wf_array wf_escape(wf_array a);

// Takes a reference that no scope owns, and returns `a`. Give it up with wf_release, on any thread.
WF_API wf_array wf_retain(wf_array a);

// Gives up a reference from wf_retain. NULL is allowed.
WF_API void wf_release(wf_array a);

// Hands a reference from wf_retain to the innermost scope, and returns `a`.
WF_API wf_array wf_autorelease(wf_array a);

#if defined(__GNUC__) && !defined(__cplusplus)
// Opens a scope that closes however the enclosing block is left.
#define WF_SCOPE                                                                              \
  __attribute__((cleanup(wf_scope_close), unused)) wf_scope WF_JOIN(wf_scope_, __COUNTER__) = \
      wf_scope_open()
#endif

#endif
