// DLPack: passing arrays to and from other frameworks without a copy.
//
// The structs have the layout of DLPack 1's under names of our own, so this header can stand beside
// dlpack.h, and pointers convert with a cast.
#ifndef WEFT_DLPACK_H
#define WEFT_DLPACK_H

#include <weft/array.h>

// Kinds of device whose memory the host can read.
enum { WF_DL_CPU = 1, WF_DL_CUDA_HOST = 3, WF_DL_ROCM_HOST = 11 };

// Kinds of element.
enum { WF_DL_INT, WF_DL_UINT, WF_DL_FLOAT, WF_DL_BFLOAT = 4, WF_DL_COMPLEX, WF_DL_BOOL };

// Flags.
enum { WF_DL_READ_ONLY = 1, WF_DL_IS_COPIED = 2 };

// DLTensor.
typedef struct wf_dl_tensor {
  void *data;
  struct {
    int32_t device_type, device_id;
  } device;
  int32_t ndim;
  struct {
    uint8_t code, bits;
    uint16_t lanes;
  } dtype;
  int64_t *shape;
  int64_t *strides;  // in elements; NULL means row-major
  uint64_t byte_offset;
} wf_dl_tensor;

// DLManagedTensorVersioned.
typedef struct wf_dlpack {
  struct {
    uint32_t major, minor;
  } version;
  void *manager_ctx;
  void (*deleter)(struct wf_dlpack *self);
  uint64_t flags;
  wf_dl_tensor dl_tensor;
} wf_dlpack;

// DLManagedTensor, from before DLPack had versions and flags.
typedef struct wf_dlpack_legacy {
  wf_dl_tensor dl_tensor;
  void *manager_ctx;
  void (*deleter)(struct wf_dlpack_legacy *self);
} wf_dlpack_legacy;

typedef struct wf_dlpack_options {
  size_t size;
  bool copy;  // give a row-major copy, which the consumer may write to
} wf_dlpack_options;

// Evaluates `a` and lends its elements in host memory, with their strides and marked read-only;
// NULL on failure. An array that a GPU computed is lent through its host copy. The consumer calls
// the deleter once, on any thread.
WF_API wf_dlpack *wf_to_dlpack(wf_array a, const wf_dlpack_options *options);

// The same. The struct cannot say that it is read-only, but without `copy` it is.
WF_API wf_dlpack_legacy *wf_to_dlpack_legacy(wf_array a, const wf_dlpack_options *options);

// An array over a tensor in host memory, with any strides; only one that is not aligned for its
// dtype is copied. Weft never writes to it, and it must stay unchanged until Weft calls the
// deleter, on any thread. That call also comes if this fails.
WF_API wf_array wf_from_dlpack(wf_dlpack *tensor);
WF_API wf_array wf_from_dlpack_legacy(wf_dlpack_legacy *tensor);

#ifdef WF_SUGAR
#define wf_to_dlpack(...) WF_CALL_1(wf_to_dlpack, wf_dlpack_options, __VA_ARGS__, )
#define wf_to_dlpack_legacy(...) WF_CALL_1(wf_to_dlpack_legacy, wf_dlpack_options, __VA_ARGS__, )
#endif

#endif
