// Runs a program over any range of its elements. Maps, reductions and epilogues all use this.
//
// Elements are numbered in row-major order, and a tile is WF_TILE consecutive ones, so it is full
// however short the rows are. Each array is a port with a layout of its own: where a tile is
// contiguous in it the stages use its memory, and elsewhere a packed copy.
#pragma once

#include "backend/cpu/pipeline/compile.h"
#include "backend/cpu/pipeline/cursor.h"

#define wf_pipeline_prepare WF_ISA_NAME(wf_pipeline_prepare)
#define wf_frame_open WF_ISA_NAME(wf_frame_open)
#define wf_frame_move WF_ISA_NAME(wf_frame_move)
#define wf_frame_supply WF_ISA_NAME(wf_frame_supply)
#define wf_frame_fetch_ahead WF_ISA_NAME(wf_frame_fetch_ahead)
#define wf_frame_run WF_ISA_NAME(wf_frame_run)

// Which axes of a program are walked, in what order, and how far.
typedef struct wf_walk {
  int ndim;
  int axes[WF_MAX_NDIM];
  int64_t shape[WF_MAX_NDIM];
} wf_walk;

typedef struct wf_port {
  wf_layout layout;
  const wf_layout *walked;  // the same, with a pattern if it needs one
  int address;              // in wf_run.addresses, or -1 if the caller supplies the memory
  int period;  // after how many elements a load repeats, if that is at most a tile; else 0
  int span;    // how many tiles it packs or unpacks at once
  int buffer_bytes;
  bool prefetches;
} wf_port;

typedef struct wf_pipeline {
  wf_stages stages;
  const wf_port *ports;  // in the order of compile.h
  int input_count, port_count;
  uint32_t fault_bit;
  int streamed_port;  // the first store that may bypass the cache, or -1
  size_t frame_bytes;
} wf_pipeline;

// `walk` may be NULL for the whole program in its own order. The caller supplies the memory of
// WF_OP_RESULT, as `result_dtype`, and of the last instruction if the program has no stores.
wf_status wf_pipeline_prepare(const wf_program *program, const wf_walk *walk, wf_dtype result_dtype,
                              uint32_t fault_bit, wf_arena *arena, wf_pipeline *pipeline);

// A range with fewer elements than this is never stored past the cache.
enum { WF_LEAST_STREAMED_RANGE = 1024 };

// One thread's state for running a pipeline.
typedef struct wf_frame wf_frame;

// A frame on the stack, which lasts until the calling function returns.
#define WF_FRAME(pipeline, launch) \
  wf_frame_open(pipeline, launch, __builtin_alloca((pipeline)->frame_bytes))
wf_frame *wf_frame_open(const wf_pipeline *pipeline, const wf_launch *launch, void *memory);

// Gives a port another first element.
void wf_frame_move(wf_frame *frame, int port, const void *base);

// Gives a port memory whose first element is the first of each range that is run. `layout` may be
// NULL for contiguous elements.
void wf_frame_supply(wf_frame *frame, int port, const void *base, const wf_layout *layout);

// For a caller whose ranges do not follow on: the elements to fetch meanwhile are this much later.
void wf_frame_fetch_ahead(wf_frame *frame, int64_t elements);

// Computes `count` elements, from element `start`.
void wf_frame_run(wf_frame *frame, int64_t start, int64_t count);
