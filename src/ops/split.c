// Cutting an array into several along an axis.
#include <inttypes.h>

#include "core/outputs.h"
#include "ops/ops.h"

static wf_status check_arguments(const char *op, wf_array a, const wf_array *parts, size_t count,
                                 int *axis) {
  if (wf_failed(a)) return wf_check(a);
  if (count && !parts) return wf_fail(WF_VALUE_ERROR, "[%s] the list of parts is NULL", op);
  return wf_resolve_axis(op, *axis, a->ndim, axis);
}

static wf_status split_evenly(wf_array a, int axis, wf_array *parts, size_t count) {
  if (count == 0 || (size_t)a->shape[axis] % count) {
    return wf_fail(WF_VALUE_ERROR, "[split] axis %d of shape %s does not make %zu equal parts",
                   axis, WF_INTS_TEXT(wf_shape(a)), count);
  }
  int64_t length = a->shape[axis] / (int64_t)count;
  for (size_t i = 0; i < count; i++) parts[i] = wf_narrow(a, axis, (int64_t)i * length, length);
  return WF_OK;
}

static wf_status split_at(wf_array a, int axis, wf_ints cuts, wf_array *parts, size_t count) {
  if (count != cuts.count + 1) {
    return wf_fail(WF_VALUE_ERROR, "[split] cuts at %s make %zu parts, not %zu", WF_INTS_TEXT(cuts),
                   cuts.count + 1, count);
  }
  for (size_t i = 0; i < count; i++) {
    int64_t start = i ? cuts.items[i - 1] : 0, stop = i < cuts.count ? cuts.items[i] : INT64_MAX;
    parts[i] = wf_slice(a, .start = WF_INTS(start), .stop = WF_INTS(stop), .axes = WF_AXES(axis));
  }
  return WF_OK;
}

wf_status(wf_split)(wf_array a, wf_array *parts, size_t count, const wf_split_options *options) {
  wf_split_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_scope scope = wf_scope_open();
  wf_status status = check_arguments("split", a, parts, count, &given.axis);
  if (!status) {
    status = given.at.items ? split_at(a, given.axis, given.at, parts, count)
                            : split_evenly(a, given.axis, parts, count);
  }
  return wf_close_with(&scope, status, parts, count);
}

wf_status wf_unstack(wf_array a, wf_array *parts, size_t count, int axis) {
  wf_scope scope = wf_scope_open();
  wf_status status = check_arguments("unstack", a, parts, count, &axis);
  if (!status && count != (size_t)a->shape[axis]) {
    status = wf_fail(WF_VALUE_ERROR, "[unstack] axis %d of shape %s has %" PRId64 " parts, not %zu",
                     axis, WF_INTS_TEXT(wf_shape(a)), a->shape[axis], count);
  }
  for (size_t i = 0; !status && i < count; i++)
    parts[i] = wf_squeeze(wf_narrow(a, axis, (int64_t)i, 1), .axes = WF_AXES(axis));
  return wf_close_with(&scope, status, parts, count);
}
