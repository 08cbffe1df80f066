// Cosines between vectors, and picking the best of some scores.
#include <inttypes.h>

#include "base/util.h"
#include "embed/modules.h"

static wf_array widened(wf_array x) {
  return wf_astype(x, wf_promote_types(wf_dtype_of(x), WF_FLOAT32));
}

// The products are divided by the corpus's lengths, which spares a copy of it.
wf_array wf_cosine_similarity(wf_array queries, wf_array corpus) {
  if (wf_check(queries) || wf_check(corpus)) return wf_last_error_array();
  if (wf_ndim(corpus) != 2 || wf_ndim(queries) < 1 || wf_ndim(queries) > 2 ||
      wf_dim(queries, -1) != wf_dim(corpus, 1)) {
    return wf_error_array(
        WF_VALUE_ERROR, "[cosine_similarity] queries %s and a corpus %s are not rows of one width",
        WF_INTS_TEXT(wf_shape(queries)), WF_INTS_TEXT(wf_shape(corpus)));
  }
  WF_SCOPE;
  corpus = widened(corpus);
  wf_array lengths = wf_sqrt(wf_sum(wf_square(corpus), .axes = WF_AXES(1)));
  wf_array products = wf_matmul(wf_unit_vectors(widened(queries)), wf_transpose(corpus));
  return wf_escape(wf_div(products, wf_maximum(lengths, 1e-12)));
}

wf_matches wf_best_matches(wf_array scores, int64_t count) {
  if (!wf_failed(scores) && (count < 0 || wf_ndim(scores) == 0)) {
    scores = wf_error_array(WF_VALUE_ERROR, "[best_matches] cannot take %" PRId64 " of scores %s",
                            count, WF_INTS_TEXT(wf_shape(scores)));
  }
  if (wf_check(scores)) return (wf_matches){wf_last_error_array(), wf_last_error_array()};
  wf_array order = wf_argsort(wf_neg(widened(scores)));
  wf_array indices = wf_narrow(order, -1, 0, wf_min64(count, wf_dim(scores, -1)));
  return (wf_matches){indices, wf_take_along_axis(scores, indices, -1)};
}

wf_matches wf_cosine_search(wf_array queries, wf_array corpus, int64_t count) {
  return wf_best_matches(wf_cosine_similarity(queries, corpus), count);
}
