// The collective ops and their rules. Their primitives are not in the registry, since a file cannot
// hold a group.
//
// An array is either the same on all members or each one's own, and so is its cotangent. Reductions
// and gathering go from the second kind to the first, and wf_sum_gradients goes back.
#include <inttypes.h>

#include "distributed/groups.h"
#include "ops/map.h"

static const wf_collective_attributes *details(wf_array node) { return node->attributes; }
static const wf_process_group *group_of(wf_array node) { return details(node)->group; }

static wf_array apply(const wf_primitive *primitive, wf_array x, wf_collective_attributes what) {
  if (primitive->dense) x = wf_contiguous(x);
  return wf_apply(primitive, &what, sizeof what, &x, 1);
}

#define COLLECTIVE(op_name)                                                                    \
  .name = (op_name), .role = WF_ROLE_KERNEL, .kernel = WF_KERNEL_COLLECTIVE, .can_fail = true, \
  .keeps_turn = true

// A view of its first input, which is there for its rules.
#define MARKER(op_name)                                                                      \
  .name = (op_name), .role = WF_ROLE_VIEW, .keeps_turn = true, .infer = wf_infer_first_type, \
  .index_map = wf_same_places

#define CHECK_CALL(op, x, group) \
  WF_PROPAGATE(x);               \
  if (wf_check_group(op, group)) return wf_last_error_array()

// Sums.

static wf_array sum_gradients_vjp(wf_array node, wf_array cotangent, int input) {
  (void)input;
  return wf_all_sum(cotangent, group_of(node));
}

static const wf_primitive sum_gradients_primitive = {MARKER("sum_gradients"), .batches = true,
                                                     .vjp = sum_gradients_vjp};

wf_array wf_sum_gradients(wf_array x, const wf_process_group *group) {
  CHECK_CALL("sum_gradients", x, group);
  if (wf_is_trivial(group)) return wf_unchanged(x);
  return apply(&sum_gradients_primitive, x, (wf_collective_attributes){.group = group});
}

// Only a sum has inputs that can be differentiated.
static wf_array all_reduce_vjp(wf_array node, wf_array cotangent, int input) {
  (void)input;
  return wf_sum_gradients(cotangent, group_of(node));
}

static const wf_primitive all_reduce_primitive = {
    COLLECTIVE("all_reduce"), .updates_first_input = true, .batches = true,
    .infer = wf_infer_first_type, .vjp = all_reduce_vjp};

// NCCL has no 16-bit integers, and Open MPI's vector code saturates sums of small ones.
static wf_array combine(const wf_primitive *primitive, wf_array x, wf_collective_attributes what) {
  WF_PROPAGATE(x);
  WF_SCOPE;
  if (x->dtype == WF_BOOL && what.combination == WF_COMBINE_SUM) what.combination = WF_COMBINE_MAX;
  size_t bytes = wf_dtype_size(x->dtype);
  bool widens = wf_dtype_is_integer(x->dtype) &&
                (bytes == 2 || (bytes == 1 && what.combination == WF_COMBINE_SUM));
  if (!widens) return wf_escape(apply(primitive, x, what));
  return wf_escape(wf_astype(apply(primitive, wf_astype(x, WF_INT32), what), x->dtype));
}

static wf_array all_reduce(wf_array x, wf_combination combination, const wf_process_group *group) {
  return combine(&all_reduce_primitive, x,
                 (wf_collective_attributes){group, WF_ALL_REDUCE, combination, 0});
}

wf_array wf_all_sum(wf_array x, const wf_process_group *group) {
  CHECK_CALL("all_sum", x, group);
  return wf_is_trivial(group) ? wf_unchanged(x) : all_reduce(x, WF_COMBINE_SUM, group);
}

// Extremes. Neither library says what becomes of a NaN, so floats travel as integers that are in
// the same order, with NaN beyond them all.

// Members that tie share the gradient. Input 0 is the result, and input 1 this member's array.
static wf_array extreme_vjp(wf_array node, wf_array cotangent, int input) {
  if (input == 0) return NULL;
  wf_array won = wf_astype(wf_equal(node->inputs[1], node->inputs[0]), WF_INT32);
  wf_array winners = wf_maximum(wf_all_sum(won, group_of(node)), 1);
  wf_array share = wf_div(wf_astype(won, node->dtype), wf_astype(winners, node->dtype));
  return wf_mul(wf_sum_gradients(cotangent, group_of(node)), share);
}

static const wf_primitive extreme_primitive = {MARKER("all_extreme"), .batches = true,
                                               .vjp = extreme_vjp};

// Reverses the order of the negative ones, and so is its own inverse.
static wf_array mirror(wf_array bits, wf_array largest) {
  return wf_where(wf_less(bits, 0), wf_bitwise_xor(bits, largest), bits);
}

static wf_array float_extreme(wf_array x, wf_combination which, const wf_process_group *group) {
  bool is_double = x->dtype == WF_FLOAT64;
  wf_dtype real = is_double ? WF_FLOAT64 : WF_FLOAT32, whole = is_double ? WF_INT64 : WF_INT32;
  int64_t limit = is_double ? INT64_MAX : INT32_MAX;
  wf_array largest = wf_integer_constant(limit, whole);
  wf_array beyond = wf_integer_constant(which == WF_COMBINE_MAX ? limit : -limit - 1, whole);
  wf_array value = wf_astype(wf_stop_gradient(x), real);
  wf_array keys = wf_where(wf_isnan(value), beyond, mirror(wf_bitcast(value, whole), largest));
  value = wf_bitcast(mirror(all_reduce(keys, which, group), largest), real);
  const wf_collective_attributes what = {.group = group};
  return wf_apply(&extreme_primitive, &what, sizeof what,
                  (wf_array[]){wf_astype(value, x->dtype), x}, 2);
}

static wf_array extreme(wf_array x, wf_combination which, const wf_process_group *group) {
  if (wf_is_trivial(group)) return wf_unchanged(x);
  WF_SCOPE;
  if (wf_dtype_is_float(x->dtype)) return wf_escape(float_extreme(x, which, group));
  if (x->dtype != WF_COMPLEX64) return wf_escape(all_reduce(x, which, group));
  wf_array all = wf_all_gather(wf_expand_dims(x, WF_AXES(0)), group);
  return wf_escape(which == WF_COMBINE_MAX ? wf_max(all, .axes = WF_AXES(0))
                                           : wf_min(all, .axes = WF_AXES(0)));
}

wf_array wf_all_max(wf_array x, const wf_process_group *group) {
  CHECK_CALL("all_max", x, group);
  return extreme(x, WF_COMBINE_MAX, group);
}

wf_array wf_all_min(wf_array x, const wf_process_group *group) {
  CHECK_CALL("all_min", x, group);
  return extreme(x, WF_COMBINE_MIN, group);
}

// Gathering and scattering, which work on the first axis.

static wf_status infer_first_axis(const wf_call *call, wf_type *result) {
  const wf_collective_attributes *what = call->attributes;
  *result = wf_type_of(call->inputs[0]);
  int64_t *length = result->shape, members = what->group->size;
  if (what->collective == WF_ALL_GATHER) {
    if (!__builtin_mul_overflow(*length, members, length)) return WF_OK;
    return wf_fail(WF_VALUE_ERROR, "[all_gather] the result is too large");
  }
  if (*length % members == 0) {
    *length /= members;
    return WF_OK;
  }
  return wf_fail(WF_VALUE_ERROR, "[sum_scatter] shape %s does not divide among %" PRId64 " ranks",
                 WF_INTS_TEXT(wf_shape(call->inputs[0])), members);
}

static wf_array first_axis_vmap(const wf_batch *batch) {
  wf_array x = wf_swapaxes(batch->inputs[0], 0, 1);
  return wf_swapaxes(apply(batch->node->primitive, x, *details(batch->node)), 0, 1);
}

static wf_array all_gather_vjp(wf_array node, wf_array cotangent, int input) {
  int64_t length = node->inputs[input]->shape[0];
  const wf_process_group *group = group_of(node);
  return wf_narrow(wf_sum_gradients(cotangent, group), 0, group->rank * length, length);
}

static wf_array sum_scatter_vjp(wf_array node, wf_array cotangent, int input) {
  (void)input;
  return wf_sum_gradients(wf_all_gather(cotangent, group_of(node)), group_of(node));
}

static const wf_primitive all_gather_primitive = {COLLECTIVE("all_gather"), .dense = true,
                                                  .infer = infer_first_axis, .vjp = all_gather_vjp,
                                                  .vmap = first_axis_vmap};

static const wf_primitive sum_scatter_primitive = {COLLECTIVE("sum_scatter"), .dense = true,
                                                   .infer = infer_first_axis,
                                                   .vjp = sum_scatter_vjp, .vmap = first_axis_vmap};

wf_array wf_all_gather(wf_array x, const wf_process_group *group) {
  CHECK_CALL("all_gather", x, group);
  WF_SCOPE;
  x = x->ndim ? wf_unchanged(x) : wf_reshape(x, WF_SHAPE(1));
  if (wf_is_trivial(group)) return wf_escape(x);
  return wf_escape(
      apply(&all_gather_primitive, x, (wf_collective_attributes){group, WF_ALL_GATHER, 0, 0}));
}

wf_array wf_sum_scatter(wf_array x, const wf_process_group *group) {
  CHECK_CALL("sum_scatter", x, group);
  if (!x->ndim) return wf_error_array(WF_VALUE_ERROR, "[sum_scatter] a scalar has no first axis");
  if (wf_is_trivial(group)) return wf_unchanged(x);
  return combine(&sum_scatter_primitive, x,
                 (wf_collective_attributes){group, WF_REDUCE_SCATTER, WF_COMBINE_SUM, 0});
}

// From one member to another.

static wf_status check_peer(const char *op, int peer, const wf_process_group *group) {
  if (wf_check_group(op, group)) return wf_last_status();
  if (peer < 0 || peer >= group->size)
    return wf_fail(WF_VALUE_ERROR, "[%s] a group of %d has no rank %d", op, group->size, peer);
  if (peer != group->rank) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] rank %d is this process itself", op, peer);
}

static const wf_primitive send_primitive = {COLLECTIVE("send"), .updates_first_input = true,
                                            .batches = true, .infer = wf_infer_first_type,
                                            .vjp = wf_pass_cotangent};

wf_array wf_send(wf_array x, int destination, const wf_process_group *group) {
  WF_PROPAGATE(x);
  if (check_peer("send", destination, group)) return wf_last_error_array();
  return apply(&send_primitive, x, (wf_collective_attributes){group, WF_SEND, 0, destination});
}

typedef struct recv_attributes {
  wf_collective_attributes what;
  int64_t dtype;
  wf_shape_attributes shape;  // of which only the axes in use are stored
} recv_attributes;

static wf_status infer_recv(const wf_call *call, wf_type *result) {
  const recv_attributes *given = call->attributes;
  wf_ints shape = {given->shape.shape, (size_t)given->shape.ndim};
  return wf_make_type("recv", (wf_dtype)given->dtype, shape, result);
}

static const wf_primitive recv_primitive = {COLLECTIVE("recv"), .infer = infer_recv};

wf_array wf_recv(wf_ints shape, wf_dtype dtype, int source, const wf_process_group *group) {
  wf_type type;
  if (check_peer("recv", source, group) || wf_make_type("recv", dtype, shape, &type))
    return wf_last_error_array();
  recv_attributes given = {{group, WF_RECV, 0, source}, dtype, {.ndim = type.ndim}};
  for (int axis = 0; axis < type.ndim; axis++) given.shape.shape[axis] = type.shape[axis];
  size_t size = sizeof given - (size_t)(WF_MAX_NDIM - type.ndim) * sizeof(int64_t);
  return wf_apply(&recv_primitive, &given, size, NULL, 0);
}

// Input 0 is what is received, and input 1 the array that it is like.
static wf_array recv_like_vmap(const wf_batch *batch) {
  return wf_recv_like(batch->inputs[1], (int)details(batch->node)->peer, group_of(batch->node));
}

static wf_array no_gradient(wf_array node, wf_array cotangent, int input) {
  (void)node, (void)cotangent, (void)input;
  return NULL;
}

static const wf_primitive recv_like_primitive = {MARKER("recv_like"), .vjp = no_gradient,
                                                 .vmap = recv_like_vmap};

wf_array wf_recv_like(wf_array like, int source, const wf_process_group *group) {
  WF_PROPAGATE(like);
  WF_SCOPE;
  wf_array inputs[] = {wf_recv(wf_shape(like), like->dtype, source, group), like};
  const wf_collective_attributes what = {group, WF_RECV, 0, source};
  return wf_escape(wf_apply(&recv_like_primitive, &what, sizeof what, inputs, 2));
}
