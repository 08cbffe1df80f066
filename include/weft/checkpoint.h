// Checkpoints: all that a training run needs to go on as if it had never stopped.
//
// A checkpoint is one safetensors file, which replaces the one before it whole or not at all.
// docs/checkpoints.md has its layout. Settings, such as rates, schedules and freezing, belong to
// the program and are not stored. For recomputing in a gradient, see wf_checkpoint in transform.h.
#ifndef WEFT_CHECKPOINT_H
#define WEFT_CHECKPOINT_H

#include <weft/batches.h>
#include <weft/optimizer.h>

// The parts beside the parameters. Any may be NULL.
typedef struct wf_checkpoint_options {
  size_t size;
  wf_optimizer *optimizer;  // its state, and with it the calling thread's random state
  wf_batches *batches;      // their position and seed
  wf_dict *extra;           // the caller's own arrays and text metadata; loading replaces them all

  // Saving leaves out frozen parameters. Loading allows a file to lack some, as wf_params_load
  // does.
  bool partial;
} wf_checkpoint_options;

// Evaluates the parts and writes them to `path`.
WF_API wf_status wf_save_checkpoint(const char *path, const wf_params *params,
                                    const wf_checkpoint_options *options);

// Restores the parameters and each part that is given, which the file must have; on failure, none.
// The optimizer must be of the kind that was saved, with the same kinds of groups, and the batches
// must have the same size and count of examples.
WF_API wf_status wf_load_checkpoint(const char *path, wf_params *params,
                                    const wf_checkpoint_options *options);

#ifdef WF_SUGAR
#define wf_save_checkpoint(...) WF_CALL_2(wf_save_checkpoint, wf_checkpoint_options, __VA_ARGS__, )
#define wf_load_checkpoint(...) WF_CALL_2(wf_load_checkpoint, wf_checkpoint_options, __VA_ARGS__, )
#endif

#endif
