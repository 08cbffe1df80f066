// Evaluation, derivatives, checkpoints and vmap.
#include "closure.h"

int mlx_eval(mlx_vector_array outputs) { return CALL(wf_eval(SPREAD(outputs))); }

int mlx_async_eval(mlx_vector_array outputs) { return CALL(wf_async_eval(SPREAD(outputs))); }

typedef struct counted_task {
  mlxc_task task;
  size_t output_count;
} counted_task;

static void run_counted(const wf_array *inputs, wf_array *outputs, void *context) {
  counted_task *counted = context;
  wf_array tuple;
  mlxc_run_task(inputs, &tuple, &counted->task);
  mlxc_spread(tuple, outputs, counted->output_count);
}

static wf_status vjp(mlx_vector_array *res_0, mlx_vector_array *res_1, mlxc_closure *closure,
                     mlxc_arrays inputs, mlxc_arrays cotangents) {
  mlxc_arrays outputs = mlxc_new_arrays(cotangents.count),
              gradients = mlxc_new_arrays(inputs.count);
  if (!cotangents.count) mlxc_refuse("[vjp] there are no cotangents");
  if (mlxc_use_default_stream()) return mlxc_refused();
  counted_task task = {{closure, inputs.count}, outputs.count};
  wf_status status = wf_vjp(run_counted, &task, inputs.items, inputs.count, cotangents.items,
                            outputs.items, outputs.count, gradients.items);
  return status ? status : mlxc_give_two_lists(res_0, res_1, outputs, gradients);
}

int mlx_vjp(mlx_vector_array *res_0, mlx_vector_array *res_1, mlx_closure fun,
            mlx_vector_array primals, mlx_vector_array cotangents) {
  return CALL(vjp(res_0, res_1, OPEN(mlx_closure, fun), mlxc_copy_arrays_in(primals),
                  mlxc_copy_arrays_in(cotangents)));
}

static wf_status jvp(mlx_vector_array *res_0, mlx_vector_array *res_1, mlxc_closure *closure,
                     mlxc_arrays inputs, mlxc_arrays tangents) {
  if (inputs.count != tangents.count)
    mlxc_refuse("[jvp] %zu inputs have %zu tangents", inputs.count, tangents.count);
  if (mlxc_use_default_stream()) return mlxc_refused();
  wf_array outputs, pushed;
  wf_jvp(mlxc_run_task, &(mlxc_task){closure, inputs.count}, inputs.items, inputs.count,
         tangents.items, &outputs, 1, &pushed);
  return mlxc_give_two_lists(res_0, res_1, mlxc_unpack(outputs), mlxc_unpack(pushed));
}

int mlx_jvp(mlx_vector_array *res_0, mlx_vector_array *res_1, mlx_closure fun,
            mlx_vector_array primals, mlx_vector_array tangents) {
  return CALL(jvp(res_0, res_1, OPEN(mlx_closure, fun), mlxc_copy_arrays_in(primals),
                  mlxc_copy_arrays_in(tangents)));
}

// A call in which a transform sees only some of the inputs, and none of the outputs.
typedef struct partial_call {
  mlxc_closure *closure;
  mlxc_arrays inputs;  // a copy, in which stand-ins take the places of the chosen ones
  bool *is_chosen;
  mlxc_arrays chosen;
  wf_array stand_ins, outputs;  // retained tuples
} partial_call;

static partial_call new_partial_call(mlxc_closure *closure, mlxc_arrays inputs) {
  partial_call call = {closure,
                       mlxc_new_arrays(inputs.count),
                       mlxc_scratch(inputs.count, sizeof(bool)),
                       mlxc_new_arrays(inputs.count),
                       NULL,
                       NULL};
  for (size_t i = 0; i < call.inputs.count; i++) call.inputs.items[i] = inputs.items[i];
  return call;
}

static void list_chosen(partial_call *call) {
  call->chosen.count = 0;
  for (size_t i = 0; i < call->inputs.count; i++) {
    if (call->is_chosen[i]) call->chosen.items[call->chosen.count++] = call->inputs.items[i];
  }
}

static void run_partial_call(const wf_array *stand_ins, wf_array *unused, void *context) {
  (void)unused;
  partial_call *call = context;
  call->stand_ins = wf_retain(wf_tuple(stand_ins, call->chosen.count));
  for (size_t i = 0; i < call->inputs.count; i++) {
    if (call->is_chosen[i]) call->inputs.items[i] = *stand_ins++;
  }
  call->outputs = wf_retain(mlxc_apply(call->closure, call->inputs));
}

// Gives the call's outputs, once the transform has ended with `status`.
static mlxc_arrays finish(partial_call *call, wf_status status) {
  if (status) mlxc_refuse_latest();
  call->stand_ins = wf_autorelease(call->stand_ins);
  return mlxc_unpack(wf_autorelease(call->outputs));
}

static wf_array first_output(const wf_array *stand_ins, void *context) {
  run_partial_call(stand_ins, NULL, context);
  size_t count;
  const wf_array *outputs = wf_tuple_items(((partial_call *)context)->outputs, &count);
  if (outputs && !count) wf_fail(WF_VALUE_ERROR, "[grad] the function gave no outputs");
  return count ? outputs[0] : wf_last_error_array();
}

wf_status mlxc_value_and_grad(mlx_vector_array *values, mlx_vector_array *gradients,
                              mlxc_closure *closure, mlxc_arrays inputs) {
  partial_call call = new_partial_call(closure->parts[0], inputs);
  if (mlxc_use_default_stream()) return mlxc_refused();
  for (size_t i = 0; i < closure->count; i++) {
    int number = (int)closure->numbers[i];
    size_t position = number < 0 ? inputs.count + (size_t)number : (size_t)number;
    if (position >= inputs.count)
      return mlxc_refuse("[grad] there is no argument %d among %zu", number, inputs.count);
    if (call.is_chosen[position]) return mlxc_refuse("[grad] argument %d is listed twice", number);
    call.is_chosen[position] = true;
  }
  list_chosen(&call);
  mlxc_arrays found = mlxc_new_arrays(call.chosen.count);
  if (mlxc_refused()) return mlxc_refused();
  wf_array value =
      wf_value_and_grad(first_output, &call, call.chosen.items, found.count, found.items);
  return mlxc_give_two_lists(values, gradients, finish(&call, wf_check(value)), found);
}

static mlxc_closure *new_value_and_grad(mlx_closure fun, wf_ints positions) {
  if (!positions.count) mlxc_refuse("[grad] at least one argument must be listed");
  mlxc_closure *closure = mlxc_derive(fun, NULL, positions.count);
  if (closure) memcpy(closure->numbers, positions.items, positions.count * sizeof(int64_t));
  return closure;
}

int mlx_value_and_grad(mlx_closure_value_and_grad *res, mlx_closure fun, const int *argnums,
                       size_t argnums_num) {
  return CALL(mlxc_assign(res, new_value_and_grad(fun, INTS(argnums))));
}

static wf_array run_checkpoint(mlxc_closure *closure, mlxc_arrays inputs) {
  wf_array outputs;
  wf_checkpoint(mlxc_run_task, &(mlxc_task){closure->parts[0], inputs.count}, inputs.items,
                inputs.count, &outputs, 1);
  return outputs;
}

int mlx_checkpoint(mlx_closure *res, mlx_closure fun) {
  return CALL(mlxc_assign(res, mlxc_derive(fun, run_checkpoint, 0)));
}

// Chooses the inputs that are mapped, and gives their axes.
static wf_ints choose_mapped(partial_call *call, wf_ints in_axes) {
  if (in_axes.count != call->inputs.count)
    mlxc_refuse("[vmap] %zu inputs have %zu axes", call->inputs.count, in_axes.count);
  int64_t *axes = mlxc_scratch(in_axes.count, sizeof *axes);
  if (mlxc_use_default_stream()) return (wf_ints){0};
  for (size_t i = 0, count = 0; i < in_axes.count; i++) {
    call->is_chosen[i] = in_axes.items[i] != -1;
    if (call->is_chosen[i]) axes[count++] = in_axes.items[i];
  }
  list_chosen(call);
  return (wf_ints){axes, call->chosen.count};
}

static wf_status vmap_trace(mlx_vector_array *res_0, mlx_vector_array *res_1, partial_call call,
                            wf_ints in_axes) {
  wf_ints axes = choose_mapped(&call, in_axes);
  if (mlxc_refused()) return mlxc_refused();
  wf_status status = wf_vmap(run_partial_call, &call, call.chosen.items, call.chosen.count, NULL, 0,
                             .in_axes = axes);
  mlxc_arrays outputs = finish(&call, status);
  return mlxc_give_two_lists(res_0, res_1, mlxc_unpack(call.stand_ins), outputs);
}

int mlx_detail_vmap_trace(mlx_vector_array *res_0, mlx_vector_array *res_1, mlx_closure fun,
                          mlx_vector_array inputs, const int *in_axes, size_t in_axes_num) {
  return CALL(vmap_trace(res_0, res_1,
                         new_partial_call(OPEN(mlx_closure, fun), mlxc_copy_arrays_in(inputs)),
                         INTS(in_axes)));
}

typedef struct traced_graph {
  mlxc_arrays stand_ins, outputs;
} traced_graph;

static void rebuild(const wf_array *inputs, wf_array *outputs, void *context) {
  const traced_graph *graph = context;
  wf_rebuild(graph->stand_ins.items, inputs, graph->stand_ins.count, graph->outputs.items, outputs,
             graph->outputs.count);
}

static wf_status vmap_replace(mlx_vector_array *res, partial_call call, traced_graph graph,
                              wf_ints in_axes, wf_ints out_axes) {
  wf_ints axes = choose_mapped(&call, in_axes);
  if (axes.count != graph.stand_ins.count)
    mlxc_refuse("[vmap] %zu inputs are mapped, but %zu were traced", axes.count,
                graph.stand_ins.count);
  if (out_axes.count != graph.outputs.count)
    mlxc_refuse("[vmap] %zu outputs have %zu axes", graph.outputs.count, out_axes.count);
  mlxc_arrays results = mlxc_new_arrays(out_axes.count);
  int64_t *placed = mlxc_scratch(out_axes.count, sizeof *placed);
  if (mlxc_refused()) return mlxc_refused();
  for (size_t i = 0; i < out_axes.count; i++)
    placed[i] = out_axes.items[i] == -1 ? WF_UNMAPPED : out_axes.items[i];
  wf_status status = wf_vmap(rebuild, &graph, call.chosen.items, axes.count, results.items,
                             results.count, .in_axes = axes, .out_axes = {placed, results.count});
  return status ? status : mlxc_give_arrays(res, results);
}

int mlx_detail_vmap_replace(mlx_vector_array *res, mlx_vector_array inputs,
                            mlx_vector_array s_inputs, mlx_vector_array s_outputs,
                            const int *in_axes, size_t in_axes_num, const int *out_axes,
                            size_t out_axes_num) {
  return CALL(vmap_replace(res, new_partial_call(NULL, mlxc_arrays_in(inputs)),
                           (traced_graph){mlxc_arrays_in(s_inputs), mlxc_arrays_in(s_outputs)},
                           INTS(in_axes), INTS(out_axes)));
}
