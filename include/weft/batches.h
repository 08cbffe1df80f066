// A data set, handed out a batch at a time: from arrays, or from a function that works ahead.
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
  int prefetch;    // how many batches a loader makes ahead, up to 1024; default: 2
} wf_batches_options;

// Batches of `batch_size` examples from `count` arrays, whose first axes have one length and run
// over the examples. The arrays are evaluated and retained; they move to a device once and stay
// there. NULL on failure. Free the result with wf_batches_free, which takes NULL too.
WF_API wf_batches *wf_batches_new(const wf_array *arrays, size_t count, int64_t batch_size,
                                  const wf_batches_options *options);
WF_API void wf_batches_free(wf_batches *batches);

// Sets the arrays of one batch, for the `count` examples with these numbers. It runs on a thread of
// its own, in a scope of its own, with the CPU as its device. That thread's random state is set
// from the seed and the batch's position, so random changes to the data repeat after a checkpoint.
typedef wf_status (*wf_batch_loader)(const int64_t *examples, size_t count, wf_array *batch,
                                     void *context);

// Batches of `array_count` arrays from a data set of `examples`, which `loader` reads and prepares
// while earlier steps run. wf_batches_free waits for a call in progress. NULL on failure.
WF_API wf_batches *wf_batches_from_loader(wf_batch_loader loader, void *context, int64_t examples,
                                          size_t array_count, int64_t batch_size,
                                          const wf_batches_options *options);

// How many batches make one pass over the data.
WF_API int64_t wf_batches_per_epoch(const wf_batches *batches);

// Sets batch[i] to the next examples of the i-th array; after an epoch's last batch, the next epoch
// begins. On failure each is the error array, so a check of the step that takes them is enough.
// The position then stays, and the next call tries the same batch again.
WF_API wf_status wf_batches_next(wf_batches *batches, wf_array *batch);

// How many batches have been handed out, in all epochs. Seeking goes on from any such count.
WF_API int64_t wf_batches_position(const wf_batches *batches);
WF_API wf_status wf_batches_seek(wf_batches *batches, int64_t position);

#ifdef WF_SUGAR
#define wf_batches_new(...) WF_CALL_3(wf_batches_new, wf_batches_options, __VA_ARGS__, )
#define wf_batches_from_loader(...) WF_BATCHES_FROM_LOADER(__VA_ARGS__, )
#define WF_BATCHES_FROM_LOADER(loader, context, examples, array_count, batch_size, ...) \
  (wf_batches_from_loader)(loader, context, examples, array_count, batch_size,          \
                           WF_OPTIONS(wf_batches_options, __VA_ARGS__))
#endif

#endif
