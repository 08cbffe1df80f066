// Linear layers whose weights are shared out among processes.
#include <inttypes.h>
#include <math.h>
#include <weft/weft.h>

#include "nn/layer.h"
#include "nn/params.h"

enum { ROWS, COLUMNS };

static wf_array own_share(wf_array whole, int axis, const wf_process_group *group) {
  int64_t length = wf_dim(whole, axis) / wf_process_group_size(group);
  return wf_narrow(whole, axis, wf_process_group_rank(group) * length, length);
}

// How a parameter would start in one process, and the axis along which it is shared out.
typedef struct sharded_start {
  wf_initializer initializer;
  void *context;
  int axis;
  const wf_process_group *group;
} sharded_start;

static wf_array start_as_share(wf_ints shape, wf_array key, void *context) {
  const sharded_start *start = context;
  int64_t whole[] = {shape.items[0], shape.items[shape.count - 1]};
  whole[start->axis] *= wf_process_group_size(start->group);
  wf_array value = start->initializer((wf_ints){whole, shape.count}, key, start->context);
  return wf_copy(own_share(value, start->axis, start->group));
}

// Creates a share that is absent, ahead of wf_nn_linear, which would draw it as a small whole.
static wf_status prepare(const wf_layer *layer, const char *part, wf_ints shape,
                         sharded_start start) {
  char name[WF_NAME_SIZE];
  if (wf_join_names(layer->name, part, name)) return wf_last_status();
  if (wf_params_has(layer->params, name)) return WF_OK;
  return wf_check(wf_param(layer->params, layer->name, part, shape, .initializer = start_as_share,
                           .context = &start));
}

// The layer without its bias, unless that is shared out too. `given` has this member's features.
static wf_array own_product(const wf_layer *layer, wf_nn_linear_options given, int axis,
                            const wf_process_group *group, double fan_in) {
  double bound = fan_in > 0 ? 1 / sqrt(fan_in) : 0;
  void *range = WF_INIT(.low = -bound, .high = WF_FLOAT(bound));
  sharded_start start = {given.initializer ? given.initializer : wf_init_uniform,
                         given.initializer ? given.context : range, axis, group};
  given.size = sizeof given;
  given.no_bias |= axis == COLUMNS;
  if (prepare(layer, "weight", WF_SHAPE(given.features, wf_dim(layer->x, -1)), start) ||
      (!given.no_bias && !given.initializer &&
       prepare(layer, "bias", WF_SHAPE(given.features), start))) {
    return wf_last_error_array();
  }
  return (wf_nn_linear)(layer->params, layer->name, layer->x, &given);
}

static wf_status check_call(const wf_layer *layer, const wf_process_group *group,
                            const wf_nn_linear_options *options, wf_nn_linear_options *given) {
  wf_copy_options(given, sizeof *given, options);
  if (wf_check_layer(layer, 1, "(..., inputs)") ||
      wf_check_count(layer, "features", given->features))
    return wf_last_status();
  return group ? WF_OK : wf_fail(WF_VALUE_ERROR, "[%s] the group is NULL", layer->op);
}

wf_array(wf_nn_all_to_sharded_linear)(wf_params *params, const char *name, wf_array x,
                                      const wf_process_group *group,
                                      const wf_nn_linear_options *options) {
  wf_nn_linear_options given;
  wf_layer layer = {"all_to_sharded_linear", params, name, x};
  if (check_call(&layer, group, options, &given)) return wf_last_error_array();
  int members = wf_process_group_size(group);
  if (given.features % members) {
    return wf_error_array(WF_VALUE_ERROR,
                          "[%s] the %" PRId64 " features of '%s' do not divide among %d ranks",
                          layer.op, given.features, name, members);
  }
  WF_SCOPE;
  given.features /= members;
  layer.x = wf_sum_gradients(x, group);
  if (wf_failed(layer.x)) return wf_escape(layer.x);
  return wf_escape(own_product(&layer, given, ROWS, group, (double)wf_dim(x, -1)));
}

wf_array(wf_nn_sharded_to_all_linear)(wf_params *params, const char *name, wf_array x,
                                      const wf_process_group *group,
                                      const wf_nn_linear_options *options) {
  wf_nn_linear_options given;
  wf_layer layer = {"sharded_to_all_linear", params, name, x};
  if (check_call(&layer, group, options, &given)) return wf_last_error_array();
  WF_SCOPE;
  wf_start start = {(double)wf_dim(x, -1) * wf_process_group_size(group), given.initializer,
                    given.context};
  wf_array y = wf_all_sum(own_product(&layer, given, COLUMNS, group, start.fan_in), group);
  return wf_escape(given.no_bias ? y : wf_add_bias(&layer, y, start));
}

typedef wf_array (*reshaping)(const char *name, wf_array value, int axis,
                              const wf_process_group *group);

static wf_array shard(const char *name, wf_array value, int axis, const wf_process_group *group) {
  int members = wf_process_group_size(group);
  if (wf_dim(value, axis) % members == 0) return wf_copy(own_share(value, axis, group));
  return wf_error_array(WF_VALUE_ERROR,
                        "[params_shard] axis %d of '%s' %s does not divide among %d ranks", axis,
                        name, WF_INTS_TEXT(wf_shape(value)), members);
}

static wf_array unshard(const char *name, wf_array value, int axis, const wf_process_group *group) {
  (void)name;
  return wf_swapaxes(wf_all_gather(wf_swapaxes(value, 0, axis), group), 0, axis);
}

// Evaluating them now frees what they replace, and leaves no collective for one member to start.
static wf_status find_replacements(const wf_params *params, const char *pattern, int axis,
                                   const wf_process_group *group, reshaping reshape,
                                   wf_dict *found) {
  for (size_t i = 0; i < wf_params_count(params); i++) {
    WF_SCOPE;
    const char *name = wf_params_name(params, i);
    wf_array value = wf_params_at(params, i);
    if (!wf_name_matches(name, pattern) || (!wf_failed(value) && wf_ndim(value) <= axis)) continue;
    if (!wf_failed(value)) value = reshape(name, value, axis, group);
    if (WF_EVAL(value) || wf_dict_set(found, name, value)) return wf_last_status();
  }
  return WF_OK;
}

static wf_status replace(const char *op, wf_params *params, const char *pattern, int axis,
                         const wf_process_group *group, reshaping reshape) {
  if (!params || !pattern || !group) return wf_fail(WF_VALUE_ERROR, "[%s] an argument is NULL", op);
  if (axis < 0) return wf_fail(WF_VALUE_ERROR, "[%s] the axis %d is negative", op, axis);
  if (params->traced) return wf_fail(WF_VALUE_ERROR, "[%s] cannot be used inside a loss", op);
  WF_SCOPE;
  wf_dict *found = wf_dict_new();
  wf_status status =
      found ? find_replacements(params, pattern, axis, group, reshape, found) : wf_last_status();
  if (!status && !wf_dict_count(found)) {
    status = wf_fail(WF_VALUE_ERROR, "[%s] no parameter with an axis %d matches \"%s\"", op, axis,
                     pattern);
  }
  for (size_t i = 0; !status && i < wf_dict_count(found); i++)
    status = wf_dict_set(params->values, wf_dict_name(found, i), wf_dict_at(found, i));
  wf_dict_free(found);
  return status;
}

wf_status wf_params_shard(wf_params *params, const char *pattern, int axis,
                          const wf_process_group *group) {
  return replace("params_shard", params, pattern, axis, group, shard);
}

wf_status wf_params_unshard(wf_params *params, const char *pattern, int axis,
                            const wf_process_group *group) {
  return replace("params_unshard", params, pattern, axis, group, unshard);
}
