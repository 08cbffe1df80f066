// Closures with derivative and vmap rules of their own.
#include "closure.h"

enum { FUNCTION, VJP_RULE, JVP_RULE, VMAP_RULE };

// One call of such a closure. It lives for as long as a rule may run.
typedef struct custom_call {
  mlxc_object base;
  mlxc_closure *closure;  // retained
  size_t input_count, output_count;
  wf_array outputs;  // a tuple, borrowed while the call is being made
} custom_call;

static void destroy_call(void *object) { mlxc_release(((custom_call *)object)->closure); }

static void give_outputs(const wf_array *inputs, wf_array *outputs, void *context) {
  (void)inputs;
  const custom_call *call = context;
  mlxc_spread(call->outputs, outputs, call->output_count);
}

static mlxc_arrays list(const wf_array *items, size_t count) {
  return (mlxc_arrays){(wf_array *)items, count};
}

// Ends the call that a rule has begun, and hands its results to Weft.
static void leave_rule(mlxc_arrays found, wf_array *results, size_t count) {
  wf_array tuple = wf_escape(wf_tuple(found.items, found.count));
  mlxc_spread(mlxc_leave(WF_OK) ? wf_last_error_array() : tuple, results, count);
}

static void vjp_rule(const wf_array *inputs, const wf_array *outputs, const wf_array *cotangents,
                     wf_array *gradients, void *context) {
  const custom_call *call = context;
  mlxc_begin(THIS_CALL);
  mlxc_arrays lists[] = {list(inputs, call->input_count), list(cotangents, call->output_count),
                         list(outputs, call->output_count)};
  leave_rule(mlxc_apply_vjp(call->closure->parts[VJP_RULE], lists), gradients, call->input_count);
}

static void jvp_rule(const wf_array *inputs, const wf_array *outputs, const wf_array *tangents,
                     wf_array *output_tangents, void *context) {
  (void)outputs;
  const custom_call *call = context;
  mlxc_begin(THIS_CALL);
  size_t count = call->input_count;
  int *positions = mlxc_scratch(count, sizeof *positions);
  for (size_t i = 0; positions && i < count; i++) positions[i] = (int)i;
  mlxc_arrays lists[] = {list(inputs, count), list(tangents, count)};
  leave_rule(mlxc_apply_jvp(call->closure->parts[JVP_RULE], lists, positions, count),
             output_tangents, call->output_count);
}

static wf_array examples_first(wf_array a, int axis, int64_t length) {
  if (axis != -1) return wf_moveaxis(a, axis, 0);
  return wf_repeat(wf_expand_dims(a, WF_AXES(0)), length, .axis = WF_INT(0));
}

static void vmap_rule(const wf_array *inputs, const bool *mapped, wf_array *outputs,
                      void *context) {
  const custom_call *call = context;
  mlxc_begin(THIS_CALL);
  int *axes = mlxc_scratch(call->input_count, sizeof *axes);
  int64_t length = 0;
  for (size_t i = 0; axes && i < call->input_count; i++) {
    axes[i] = mapped[i] ? 0 : -1;
    if (mapped[i]) length = wf_dim(inputs[i], 0);
  }
  wf_ints out_axes;
  mlxc_arrays found =
      mlxc_apply_vmap(call->closure->parts[VMAP_RULE], list(inputs, call->input_count), axes,
                      call->input_count, &out_axes);
  if (found.count != out_axes.count)
    mlxc_refuse("[custom_function] the vmap rule gave %zu arrays and %zu axes", found.count,
                out_axes.count);
  mlxc_arrays moved = mlxc_new_arrays(mlxc_refused() ? 0 : found.count);
  for (size_t i = 0; i < moved.count; i++)
    moved.items[i] = examples_first(found.items[i], (int)out_axes.items[i], length);
  leave_rule(moved, outputs, call->output_count);
}

// The function runs first, since Weft needs to be told how many outputs it has.
static wf_array run_custom(mlxc_closure *closure, mlxc_arrays inputs) {
  wf_array tuple = mlxc_apply(closure->parts[FUNCTION], inputs);
  mlxc_arrays outputs = mlxc_new_arrays(mlxc_unpack(tuple).count);
  custom_call *call = mlxc_new(sizeof *call, destroy_call);
  if (!call || !outputs.count) return tuple;
  *call = (custom_call){call->base, mlxc_retain(closure), inputs.count, outputs.count, tuple};
  wf_custom_function custom = {.size = sizeof custom,
                               .function = give_outputs,
                               .vjp = closure->parts[VJP_RULE] ? vjp_rule : NULL,
                               .jvp = closure->parts[JVP_RULE] ? jvp_rule : NULL,
                               .vmap = closure->parts[VMAP_RULE] ? vmap_rule : NULL,
                               .context = mlxc_retain(call),
                               .release = mlxc_release};
  wf_custom_call(&custom, inputs.items, inputs.count, outputs.items, outputs.count);
  return wf_tuple(outputs.items, outputs.count);
}

static mlxc_closure *new_custom(mlx_closure fun, void *vjp, void *jvp, void *vmap) {
  mlxc_closure *closure = mlxc_derive(fun, run_custom, 0);
  if (!closure) return NULL;
  closure->parts[VJP_RULE] = mlxc_retain(vjp);
  closure->parts[JVP_RULE] = mlxc_retain(jvp);
  closure->parts[VMAP_RULE] = mlxc_retain(vmap);
  return closure;
}

#define RULE(handle) ((handle).ctx ? OPEN(mlx_closure, handle) : NULL)

int mlx_custom_function(mlx_closure *res, mlx_closure fun, mlx_closure_custom fun_vjp,
                        mlx_closure_custom_jvp fun_jvp, mlx_closure_custom_vmap fun_vmap) {
  return CALL(mlxc_assign(res, new_custom(fun, RULE(fun_vjp), RULE(fun_jvp), RULE(fun_vmap))));
}

int mlx_custom_vjp(mlx_closure *res, mlx_closure fun, mlx_closure_custom fun_vjp) {
  return CALL(mlxc_assign(res, new_custom(fun, OPEN(mlx_closure_custom, fun_vjp), NULL, NULL)));
}
