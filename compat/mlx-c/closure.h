// Closures of all six kinds: a user's function, or a transform of other closures.
#pragma once

#include "device.h"

typedef struct mlxc_closure mlxc_closure;

struct mlxc_closure {
  mlxc_object base;

  // Gives a tuple of the outputs. Only a plain mlx_closure has one.
  wf_array (*run)(mlxc_closure *closure, mlxc_arrays inputs);

  void (*function)(void);  // the user's, whose type follows from the kind and `has_payload`
  bool has_payload;
  void *payload;
  void (*release)(void *payload);

  mlxc_closure *parts[4];  // retained: the function of a transform, then its rules
  size_t count;
  int64_t numbers[];  // what else the transform was given
};

// closure.c

// A transform of the closure in `fun`, with room for `count` numbers.
mlxc_closure *mlxc_derive(mlx_closure fun, wf_array (*run)(mlxc_closure *, mlxc_arrays),
                          size_t count);

// Each of these gives a tuple or an error array, and needs no call around it.
wf_array mlxc_apply(mlxc_closure *closure, mlxc_arrays inputs);
wf_array mlxc_apply_kwargs(mlxc_closure *closure, mlxc_arrays inputs, const wf_dict *named);

// These call a user's rule, within a call.
mlxc_arrays mlxc_apply_vjp(mlxc_closure *rule, const mlxc_arrays lists[3]);
mlxc_arrays mlxc_apply_jvp(mlxc_closure *rule, const mlxc_arrays lists[2], const int *positions,
                           size_t count);
mlxc_arrays mlxc_apply_vmap(mlxc_closure *rule, mlxc_arrays inputs, const int *axes, size_t count,
                            wf_ints *out_axes);

// The items of a tuple; none after refusing an error array.
mlxc_arrays mlxc_unpack(wf_array tuple);

// A closure as a wf_function with one output, a tuple.
typedef struct mlxc_task {
  mlxc_closure *closure;
  size_t input_count;
} mlxc_task;

void mlxc_run_task(const wf_array *inputs, wf_array *outputs, void *task);

// Sets a wf_function's `count` outputs to the items of a tuple, or else to an error array.
void mlxc_spread(wf_array tuple, wf_array *outputs, size_t count);

// transforms.c

wf_status mlxc_value_and_grad(mlx_vector_array *values, mlx_vector_array *gradients,
                              mlxc_closure *closure, mlxc_arrays inputs);

// compile.c

// A thread's traces go by its number.
uint64_t mlxc_own_cache(void);
uint64_t mlxc_cache_in(mlx_compile_cache handle);

// Forgets those of the function `id`, or all if that is NULL.
wf_status mlxc_forget_traces(uint64_t cache, const uintptr_t *id);
