// Making closures, and calling the user's functions in them.
#include "closure.h"

typedef mlx_vector_array vector;

static void destroy_closure(void *object) {
  mlxc_closure *closure = object;
  if (closure->release) closure->release(closure->payload);
  for (size_t i = 0; i < sizeof closure->parts / sizeof *closure->parts; i++)
    mlxc_release(closure->parts[i]);
}

mlxc_closure *mlxc_derive(mlx_closure fun, wf_array (*run)(mlxc_closure *, mlxc_arrays),
                          size_t count) {
  mlxc_closure *closure = mlxc_new(sizeof *closure + count * sizeof(int64_t), destroy_closure);
  if (!closure) return NULL;
  closure->run = run;
  closure->parts[0] = mlxc_retain(OPEN(mlx_closure, fun));
  closure->count = count;
  return closure;
}

static mlxc_closure *wrap(wf_array (*run)(mlxc_closure *, mlxc_arrays), void (*fun)(void),
                          bool has_payload, void *payload, void (*release)(void *)) {
  GIVEN(fun);
  mlxc_closure *closure = mlxc_adopt(sizeof *closure, destroy_closure, release, payload);
  if (!closure) return NULL;
  closure->run = run;
  closure->function = fun;
  closure->has_payload = has_payload;
  closure->payload = payload;
  closure->release = release;
  return closure;
}

#define PLAIN(run) wrap(run, (void (*)(void))fun, false, NULL, NULL)
#define WITH_PAYLOAD(run) wrap(run, (void (*)(void))fun, true, payload, dtor)

// Calls the user's function, unless the call has been refused, and refuses it if that fails. The
// parameters' types are in parentheses, and the arguments follow.
#define TYPES(...) __VA_ARGS__
#define INVOKE(closure, types, ...)                                                                \
  check(mlxc_refused() ? 0                                                                         \
        : (closure)->has_payload                                                                   \
            ? ((int (*)(TYPES types, void *))(closure)->function)(__VA_ARGS__, (closure)->payload) \
            : ((int (*)(TYPES types))(closure)->function)(__VA_ARGS__))

static bool check(int status) {
  if (status) mlxc_refuse("[closure] the function returned the non-zero value %d", status);
  return !mlxc_refused();
}

typedef struct slot {
  mlxc_object base;
  void *ctx;
} slot;

static void destroy_slot(void *object) { mlxc_free(((slot *)object)->ctx); }

// An empty handle that is freed when the call ends; NULL after a refusal.
static void *new_handle(void) {
  slot *made = mlxc_new(sizeof *made, destroy_slot);
  return made ? &made->ctx : NULL;
}

static vector lend(mlxc_arrays arrays) {
  vector *handle = new_handle();
  return mlxc_give_arrays(handle, arrays) ? (vector){0} : *handle;
}

static mlxc_arrays results_in(const vector *handle) {
  if (!mlxc_refused() && !handle->ctx) mlxc_refuse("[closure] the function did not set its result");
  return mlxc_refused() ? (mlxc_arrays){0} : mlxc_arrays_in(*handle);
}

static wf_array pack(mlxc_arrays arrays) { return wf_tuple(arrays.items, arrays.count); }

mlxc_arrays mlxc_unpack(wf_array tuple) {
  mlxc_arrays arrays;
  arrays.items = (wf_array *)wf_tuple_items(tuple, &arrays.count);
  if (!arrays.items) mlxc_refuse_latest();
  return arrays;
}

static wf_array run_function(mlxc_closure *closure, mlxc_arrays inputs) {
  vector given = lend(inputs), *outputs = new_handle();
  INVOKE(closure, (vector *, vector), outputs, given);
  return pack(results_in(outputs));
}

static wf_array run_unary(mlxc_closure *closure, mlxc_arrays inputs) {
  if (inputs.count != 1)
    return mlxc_refusal(
        mlxc_refuse("[closure] a unary function cannot take %zu inputs", inputs.count));
  mlx_array input = {0}, output = {0};
  mlxc_give(&input, inputs.items[0]);
  INVOKE(closure, (mlx_array *, mlx_array), &output, input);
  wf_array tuple = wf_tuple(WF_ARRAYS(IN(output)));
  mlx_array_free(input);
  mlx_array_free(output);
  return tuple;
}

static wf_array leave_with(wf_array tuple) {
  tuple = wf_escape(tuple);
  return mlxc_leave((int)wf_check(tuple)) ? wf_last_error_array() : tuple;
}

wf_array mlxc_apply(mlxc_closure *closure, mlxc_arrays inputs) {
  mlxc_begin(THIS_CALL);
  return leave_with(closure->run(closure, inputs));
}

wf_array mlxc_apply_kwargs(mlxc_closure *closure, mlxc_arrays inputs, const wf_dict *named) {
  mlxc_begin(THIS_CALL);
  vector given = lend(inputs), *outputs = new_handle();
  mlx_map_string_to_array *map = new_handle();
  mlxc_assign(map, mlxc_merge(named, NULL));
  INVOKE(closure, (vector *, vector, mlx_map_string_to_array), outputs, given, *map);
  return leave_with(pack(results_in(outputs)));
}

mlxc_arrays mlxc_apply_vjp(mlxc_closure *rule, const mlxc_arrays lists[3]) {
  vector given[] = {lend(lists[0]), lend(lists[1]), lend(lists[2])}, *outputs = new_handle();
  INVOKE(rule, (vector *, vector, vector, vector), outputs, given[0], given[1], given[2]);
  return results_in(outputs);
}

mlxc_arrays mlxc_apply_jvp(mlxc_closure *rule, const mlxc_arrays lists[2], const int *positions,
                           size_t count) {
  vector given[] = {lend(lists[0]), lend(lists[1])}, *outputs = new_handle();
  INVOKE(rule, (vector *, vector, vector, const int *, size_t), outputs, given[0], given[1],
         positions, count);
  return results_in(outputs);
}

mlxc_arrays mlxc_apply_vmap(mlxc_closure *rule, mlxc_arrays inputs, const int *axes, size_t count,
                            wf_ints *out_axes) {
  vector given = lend(inputs), *outputs = new_handle();
  mlx_vector_int *placed = new_handle();
  bool succeeded = INVOKE(rule, (vector *, mlx_vector_int *, vector, const int *, size_t), outputs,
                          placed, given, axes, count);
  *out_axes = succeeded ? mlxc_ints_in(*placed) : (wf_ints){0};
  return results_in(outputs);
}

void mlxc_run_task(const wf_array *inputs, wf_array *outputs, void *task) {
  const mlxc_task *work = task;
  outputs[0] = mlxc_apply(work->closure, (mlxc_arrays){(wf_array *)inputs, work->input_count});
}

void mlxc_spread(wf_array tuple, wf_array *outputs, size_t count) {
  size_t found;
  const wf_array *items = wf_tuple_items(tuple, &found);
  if (items && found != count) {
    items = NULL;
    wf_fail(WF_VALUE_ERROR, "[closure] the function gave %zu arrays, not %zu", found, count);
  }
  for (size_t i = 0; i < count; i++) outputs[i] = items ? items[i] : wf_last_error_array();
}

static wf_status apply(vector *res, mlxc_closure *closure, mlxc_arrays inputs) {
  if (mlxc_refused()) return mlxc_refused();
  return mlxc_give_arrays(res, mlxc_unpack(mlxc_apply(closure, inputs)));
}

static wf_status apply_kwargs(vector *res, mlxc_closure *closure, mlxc_arrays inputs,
                              const wf_dict *named) {
  if (mlxc_refused()) return mlxc_refused();
  return mlxc_give_arrays(res, mlxc_unpack(mlxc_apply_kwargs(closure, inputs, named)));
}

static wf_status apply_value_and_grad(vector *values, vector *gradients, mlxc_closure *closure,
                                      mlxc_arrays inputs) {
  if (mlxc_refused()) return mlxc_refused();
  if (!closure->function) return mlxc_value_and_grad(values, gradients, closure, inputs);
  vector given = lend(inputs), *first = new_handle(), *second = new_handle();
  INVOKE(closure, (vector *, vector *, vector), first, second, given);
  return mlxc_give_two_lists(values, gradients, results_in(first), results_in(second));
}

static wf_status apply_vmap(vector *outputs, mlx_vector_int *out_axes, mlxc_closure *rule,
                            mlxc_arrays inputs, const int *axes, size_t count) {
  wf_ints placed;
  mlxc_arrays results = mlxc_apply_vmap(rule, inputs, axes, count, &placed);
  if (GIVEN(out_axes)) mlxc_give_arrays(outputs, results);
  return mlxc_give_ints(out_axes, placed);
}

int mlx_closure_apply(mlx_vector_array *res, mlx_closure cls, mlx_vector_array input) {
  return CALL(apply(res, OPEN(mlx_closure, cls), mlxc_copy_arrays_in(input)));
}

int mlx_closure_kwargs_apply(mlx_vector_array *res, mlx_closure_kwargs cls,
                             mlx_vector_array input_0, mlx_map_string_to_array input_1) {
  return CALL(apply_kwargs(res, OPEN(mlx_closure_kwargs, cls), mlxc_arrays_in(input_0),
                           DICT(mlx_map_string_to_array, input_1)));
}

int mlx_closure_value_and_grad_apply(mlx_vector_array *res_0, mlx_vector_array *res_1,
                                     mlx_closure_value_and_grad cls, mlx_vector_array input) {
  return CALL(apply_value_and_grad(res_0, res_1, OPEN(mlx_closure_value_and_grad, cls),
                                   mlxc_copy_arrays_in(input)));
}

int mlx_closure_custom_apply(mlx_vector_array *res, mlx_closure_custom cls,
                             mlx_vector_array input_0, mlx_vector_array input_1,
                             mlx_vector_array input_2) {
  return CALL(mlxc_give_arrays(
      res, mlxc_apply_vjp(OPEN(mlx_closure_custom, cls),
                          (mlxc_arrays[]){mlxc_arrays_in(input_0), mlxc_arrays_in(input_1),
                                          mlxc_arrays_in(input_2)})));
}

int mlx_closure_custom_jvp_apply(mlx_vector_array *res, mlx_closure_custom_jvp cls,
                                 mlx_vector_array input_0, mlx_vector_array input_1,
                                 const int *input_2, size_t input_2_num) {
  return CALL(mlxc_give_arrays(
      res, mlxc_apply_jvp(OPEN(mlx_closure_custom_jvp, cls),
                          (mlxc_arrays[]){mlxc_arrays_in(input_0), mlxc_arrays_in(input_1)},
                          input_2, input_2_num)));
}

int mlx_closure_custom_vmap_apply(mlx_vector_array *res_0, mlx_vector_int *res_1,
                                  mlx_closure_custom_vmap cls, mlx_vector_array input_0,
                                  const int *input_1, size_t input_1_num) {
  return CALL(apply_vmap(res_0, res_1, OPEN(mlx_closure_custom_vmap, cls), mlxc_arrays_in(input_0),
                         input_1, input_1_num));
}

mlx_closure mlx_closure_new_unary(int (*fun)(mlx_array *, mlx_array)) {
  return MAKE(mlx_closure, PLAIN(run_unary));
}

mlx_closure mlx_closure_new(void) { return (mlx_closure){0}; }

mlx_closure mlx_closure_new_func(int (*fun)(mlx_vector_array *, mlx_vector_array)) {
  return MAKE(mlx_closure, PLAIN(run_function));
}

mlx_closure mlx_closure_new_func_payload(int (*fun)(mlx_vector_array *, mlx_vector_array, void *),
                                         void *payload, void (*dtor)(void *)) {
  return MAKE(mlx_closure, WITH_PAYLOAD(run_function));
}

int mlx_closure_set(mlx_closure *cls, mlx_closure src) {
  return CALL(mlxc_assign(cls, OPEN(mlx_closure, src)));
}

int mlx_closure_free(mlx_closure cls) { return mlxc_free(cls.ctx); }

mlx_closure_kwargs mlx_closure_kwargs_new(void) { return (mlx_closure_kwargs){0}; }

mlx_closure_kwargs mlx_closure_kwargs_new_func(int (*fun)(mlx_vector_array *, mlx_vector_array,
                                                          mlx_map_string_to_array)) {
  return MAKE(mlx_closure_kwargs, PLAIN(NULL));
}

mlx_closure_kwargs mlx_closure_kwargs_new_func_payload(int (*fun)(mlx_vector_array *,
                                                                  mlx_vector_array,
                                                                  mlx_map_string_to_array, void *),
                                                       void *payload, void (*dtor)(void *)) {
  return MAKE(mlx_closure_kwargs, WITH_PAYLOAD(NULL));
}

int mlx_closure_kwargs_set(mlx_closure_kwargs *cls, mlx_closure_kwargs src) {
  return CALL(mlxc_assign(cls, OPEN(mlx_closure_kwargs, src)));
}

int mlx_closure_kwargs_free(mlx_closure_kwargs cls) { return mlxc_free(cls.ctx); }

mlx_closure_value_and_grad mlx_closure_value_and_grad_new(void) {
  return (mlx_closure_value_and_grad){0};
}

mlx_closure_value_and_grad mlx_closure_value_and_grad_new_func(int (*fun)(mlx_vector_array *,
                                                                          mlx_vector_array *,
                                                                          mlx_vector_array)) {
  return MAKE(mlx_closure_value_and_grad, PLAIN(NULL));
}

mlx_closure_value_and_grad mlx_closure_value_and_grad_new_func_payload(
    int (*fun)(mlx_vector_array *, mlx_vector_array *, mlx_vector_array, void *), void *payload,
    void (*dtor)(void *)) {
  return MAKE(mlx_closure_value_and_grad, WITH_PAYLOAD(NULL));
}

int mlx_closure_value_and_grad_set(mlx_closure_value_and_grad *cls,
                                   mlx_closure_value_and_grad src) {
  return CALL(mlxc_assign(cls, OPEN(mlx_closure_value_and_grad, src)));
}

int mlx_closure_value_and_grad_free(mlx_closure_value_and_grad cls) { return mlxc_free(cls.ctx); }

mlx_closure_custom mlx_closure_custom_new(void) { return (mlx_closure_custom){0}; }

mlx_closure_custom mlx_closure_custom_new_func(int (*fun)(mlx_vector_array *, mlx_vector_array,
                                                          mlx_vector_array, mlx_vector_array)) {
  return MAKE(mlx_closure_custom, PLAIN(NULL));
}

mlx_closure_custom mlx_closure_custom_new_func_payload(
    int (*fun)(mlx_vector_array *, mlx_vector_array, mlx_vector_array, mlx_vector_array, void *),
    void *payload, void (*dtor)(void *)) {
  return MAKE(mlx_closure_custom, WITH_PAYLOAD(NULL));
}

int mlx_closure_custom_set(mlx_closure_custom *cls, mlx_closure_custom src) {
  return CALL(mlxc_assign(cls, OPEN(mlx_closure_custom, src)));
}

int mlx_closure_custom_free(mlx_closure_custom cls) { return mlxc_free(cls.ctx); }

mlx_closure_custom_jvp mlx_closure_custom_jvp_new(void) { return (mlx_closure_custom_jvp){0}; }

mlx_closure_custom_jvp mlx_closure_custom_jvp_new_func(
    int (*fun)(mlx_vector_array *, mlx_vector_array, mlx_vector_array, const int *, size_t)) {
  return MAKE(mlx_closure_custom_jvp, PLAIN(NULL));
}

mlx_closure_custom_jvp mlx_closure_custom_jvp_new_func_payload(
    int (*fun)(mlx_vector_array *, mlx_vector_array, mlx_vector_array, const int *, size_t, void *),
    void *payload, void (*dtor)(void *)) {
  return MAKE(mlx_closure_custom_jvp, WITH_PAYLOAD(NULL));
}

int mlx_closure_custom_jvp_set(mlx_closure_custom_jvp *cls, mlx_closure_custom_jvp src) {
  return CALL(mlxc_assign(cls, OPEN(mlx_closure_custom_jvp, src)));
}

int mlx_closure_custom_jvp_free(mlx_closure_custom_jvp cls) { return mlxc_free(cls.ctx); }

mlx_closure_custom_vmap mlx_closure_custom_vmap_new(void) { return (mlx_closure_custom_vmap){0}; }

mlx_closure_custom_vmap mlx_closure_custom_vmap_new_func(
    int (*fun)(mlx_vector_array *, mlx_vector_int *, mlx_vector_array, const int *, size_t)) {
  return MAKE(mlx_closure_custom_vmap, PLAIN(NULL));
}

mlx_closure_custom_vmap mlx_closure_custom_vmap_new_func_payload(
    int (*fun)(mlx_vector_array *, mlx_vector_int *, mlx_vector_array, const int *, size_t, void *),
    void *payload, void (*dtor)(void *)) {
  return MAKE(mlx_closure_custom_vmap, WITH_PAYLOAD(NULL));
}

int mlx_closure_custom_vmap_set(mlx_closure_custom_vmap *cls, mlx_closure_custom_vmap src) {
  return CALL(mlxc_assign(cls, OPEN(mlx_closure_custom_vmap, src)));
}

int mlx_closure_custom_vmap_free(mlx_closure_custom_vmap cls) { return mlxc_free(cls.ctx); }
