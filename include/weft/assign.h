// Updates that keep the shape and dtype of their destination, for any two dtypes.
//
// Arrays are immutable, so each returns the destination's next value; wf_update (eval.h) stores
// that. `source` and `alpha`, which may be numbers, must broadcast to the destination's shape. Both
// are first cast to its dtype as in wf_full, and all arithmetic is done in that dtype.
#ifndef WEFT_ASSIGN_H
#define WEFT_ASSIGN_H

#include <weft/array.h>

// source, and alpha * source. The destination is not evaluated.
WF_API wf_array wf_assign(wf_array destination, wf_array source);
WF_API wf_array wf_scaled_cast(wf_array destination, wf_array alpha, wf_array source);

// destination + alpha * source. Where nothing else holds the destination, its memory is reused.
WF_API wf_array wf_scaled_add(wf_array destination, wf_array alpha, wf_array source);

#ifdef WF_SUGAR
#define wf_assign(destination, source) (wf_assign)(destination, WF_OPERAND(source))
#define wf_scaled_cast(destination, alpha, source) \
  (wf_scaled_cast)(destination, WF_OPERAND(alpha), WF_OPERAND(source))
#define wf_scaled_add(destination, alpha, source) \
  (wf_scaled_add)(destination, WF_OPERAND(alpha), WF_OPERAND(source))
#endif

#endif
