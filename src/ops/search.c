// The search primitive, which bisects sorted rows.
#include "ops/order.h"

static wf_status infer(const wf_call *call, wf_type *result) {
  if (call->input_count != 2 || call->attribute_size != sizeof(wf_search_attributes)) {
    return wf_fail(WF_VALUE_ERROR, "[searchsorted] takes two inputs and its attributes");
  }
  wf_array sorted = call->inputs[0], values = call->inputs[1];
  bool fits = wf_is_wide_real(sorted->dtype) && sorted->dtype == values->dtype &&
              sorted->ndim > 0 && sorted->ndim == values->ndim;
  for (int i = 0; fits && i < sorted->ndim - 1; i++) fits = sorted->shape[i] == values->shape[i];
  if (!fits || wf_dim(sorted, -1) > UINT32_MAX) {
    return wf_fail(WF_VALUE_ERROR, "[searchsorted] cannot find uint32 places in %s %s for %s %s",
                   wf_dtype_name(sorted->dtype), WF_INTS_TEXT(wf_shape(sorted)),
                   wf_dtype_name(values->dtype), WF_INTS_TEXT(wf_shape(values)));
  }
  *result = wf_type_of(values);
  result->dtype = WF_UINT32;
  return WF_OK;
}

const wf_primitive wf_search_primitive = {.name = "searchsorted",
                                          .role = WF_ROLE_KERNEL,
                                          .kernel = WF_KERNEL_SEARCH,
                                          .dense = true,
                                          .batches = true,
                                          .infer = infer};

static wf_array operand(wf_array a, wf_dtype dtype) {
  a = wf_flatten(wf_convert("searchsorted", a, dtype));
  return wf_contiguous(dtype == WF_COMPLEX64 ? wf_order_keys(a)
                                             : wf_astype(a, wf_wide_dtype(dtype)));
}

wf_array(wf_searchsorted)(wf_array sorted, wf_array values,
                          const wf_searchsorted_options *options) {
  WF_PROPAGATE(sorted, values);
  wf_searchsorted_options given;
  wf_copy_options(&given, sizeof given, options);
  if (sorted->ndim != 1) {
    return wf_error_array(WF_VALUE_ERROR, "[searchsorted] searches a 1-d array, not shape %s",
                          WF_INTS_TEXT(wf_shape(sorted)));
  }
  WF_SCOPE;
  wf_dtype dtype = wf_common_dtype(WF_ARRAYS(sorted, values));
  const wf_array inputs[] = {operand(sorted, dtype), operand(values, dtype)};
  wf_search_attributes how = {given.right};
  wf_array places = wf_apply(&wf_search_primitive, &how, sizeof how, inputs, 2);
  return wf_escape(wf_reshape(places, wf_shape(values)));
}
