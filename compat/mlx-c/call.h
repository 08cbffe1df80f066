// One call of the interface: what it owns, how it fails, and the objects behind handles.
//
// A call has a scope, and owns the objects that are made during it, so nothing needs cleaning up.
// A helper that cannot convert an argument refuses it and gives something harmless. The first
// refusal is what the call fails with, and no result is stored after one.
#pragma once

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

#pragma GCC visibility push(default)
#include "mlx/c/mlx.h"
#include "mlx/c/weft.h"
#pragma GCC visibility pop

// The first member of whatever a handle holds, except for an array. A handle's `ctx` points to a
// box with one reference to it.
typedef struct mlxc_object {
  atomic_size_t references;
  void (*destroy)(void *object);   // lets go of its members; may be NULL
  struct mlxc_object *next_owned;  // by the call that made it
} mlxc_object;

typedef struct mlxc_call {
  const char *name;
  struct mlxc_call *outer;
  wf_scope scope;
  wf_stream earlier;  // the default stream to go back to, if its id is not 0
  wf_array refusal;   // retained
  mlxc_object *owned;
} mlxc_call;

// What work may give beside a wf_status: the interface's statuses 2 and 3.
enum { MLXC_MISSING = -2, MLXC_OTHER_KIND = -3 };

void mlxc_begin(mlxc_call *call);

static inline bool mlxc_same_place(wf_device a, wf_device b) {
  return a.kind == b.kind && a.index == b.index;
}

// Sends the rest of the call's ops to `stream`. Both give the call's refusal, if it has one.
wf_status mlxc_use_stream(wf_stream stream);
wf_status mlxc_begin_on(mlxc_call *call, mlx_stream stream);

// Ends the call and gives `status`, or else its refusal, which is then the thread's latest failure.
int mlxc_leave(int status);

// The same, but a failure goes to the handler, and the status is the interface's.
int mlxc_end(int status);

// The same, giving the `ctx` of a new handle, or NULL on failure.
void *mlxc_end_with_object(void *object);

#define THIS_CALL (&(mlxc_call){.name = __func__})

// The body of a function that returns a status; of one that has a stream; of an op with one result.
#define CALL(work) mlxc_end((mlxc_begin(THIS_CALL), (int)(work)))
#define CALL_ON(s, work) mlxc_end(mlxc_begin_on(THIS_CALL, s) ? WF_VALUE_ERROR : (int)(work))
#define OP(res, s, array) CALL_ON(s, mlxc_give(res, array))

// The body of a function that returns a new handle.
#define MAKE(type, object) ((type){mlxc_end_with_object((mlxc_begin(THIS_CALL), object))})

// Refuse the call: with a message, with the thread's latest failure, or for lack of memory. Each
// gives the refusal's kind.
wf_status mlxc_refuse(const char *format, ...) WF_PRINTF(1, 2);
wf_status mlxc_refuse_latest(void);
wf_status mlxc_refuse_memory(void);

// The kind of the call's refusal, or WF_OK.
wf_status mlxc_refused(void);

// Whether a pointer is there; refuses NULL.
#define GIVEN(pointer) mlxc_is_given(pointer, #pointer)
bool mlxc_is_given(const void *pointer, const char *name);

// Stores a plain value through a result's pointer.
#define PUT(res, value) mlxc_put(res, &(__typeof__(*(res))){value}, sizeof *(res))
wf_status mlxc_put(void *res, const void *value, size_t size);

// A zeroed object, or zeroed memory, that the call owns; NULL after refusing.
void *mlxc_new(size_t size, void (*destroy)(void *object));
void *mlxc_scratch(size_t count, size_t size);

// An object that is to own a user's `data`. If there is none, `release`, unless NULL, runs at once.
void *mlxc_adopt(size_t size, void (*destroy)(void *object), void (*release)(void *data),
                 void *data);

// Both take NULL.
void *mlxc_retain(void *object);
void mlxc_release(void *object);

// The object in a handle; NULL after refusing an empty one.
#define OPEN(type, handle) mlxc_open((handle).ctx, #type)
void *mlxc_open(void *ctx, const char *type);

// Makes the handle at `res` hold `object`, which is NULL after a refusal.
wf_status mlxc_assign(void *res, void *object);

int mlxc_free(void *ctx);

// error.c

// Sends the thread's latest failure to the handler, as one of the function `name`.
void mlxc_report(const char *name);

// Whether this thread's failures are kept from the handler. Gives the earlier setting.
bool mlxc_set_quiet(bool quiet);
