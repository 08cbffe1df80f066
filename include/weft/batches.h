// A data set in memory, handed out a batch at a time.
#ifndef WEFT_BATCHES_H
#define WEFT_BATCHES_H

#include <weft/error.h>

// One thread at a time may use it. Given NULL for one, a function fails.
typedef struct wf_batches wf_batches;

typedef struct wf_batches_options {
  size_t size;
  bool shuffle;    // each epoch has its own random order
  uint64_t seed;   // of those orders
  bool drop_last;  // leaves out a last batch that is short
} wf_batches_options;

// Batches of `batch_size` examples from `count` arrays, whose first axes have one length and run
// over the examples. The arrays are evaluated and retained; they move to a device once and stay
// there. NULL on failure. Free the result with wf_batches_free, which takes NULL too.
WF_API wf_batches *wf_batches_new(const wf_array *arrays, size_t count, int64_t batch_size,
                                  const wf_batches_options *options);
WF_API void wf_batches_free(wf_batches *batches);

// How many batches make one pass over the data.
WF_API int64_t wf_batches_per_epoch(const wf_batches *batches);

// Sets batch[i] to the next examples of the i-th array; after an epoch's last batch, the next epoch
// begins. On failure each is the error array, so a check of the step that takes them is enough.
WF_API wf_status wf_batches_next(wf_batches *batches, wf_array *batch);

#ifdef WF_SUGAR
#define wf_batches_new(...) WF_CALL_3(wf_batches_new, wf_batches_options, __VA_ARGS__, )
#endif

#endif
