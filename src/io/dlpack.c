// DLPack tensors to and from arrays.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <weft/dlpack.h>

#include "core/buffer.h"
#include "core/error.h"
#include "core/shape.h"

static uint8_t code_of(wf_dtype dtype) {
  if (dtype == WF_BOOL) return WF_DL_BOOL;
  if (dtype == WF_BFLOAT16) return WF_DL_BFLOAT;
  if (dtype == WF_COMPLEX64) return WF_DL_COMPLEX;
  if (wf_dtype_is_float(dtype)) return WF_DL_FLOAT;
  return wf_dtype_is_signed_integer(dtype) ? WF_DL_INT : WF_DL_UINT;
}

// What a consumer's tensor points into.
typedef struct loan {
  wf_dlpack versioned;
  wf_dlpack_legacy legacy;
  wf_array array;  // retained, unless there is a copy
  void *copy;
  int64_t shape[WF_MAX_NDIM], strides[WF_MAX_NDIM];
} loan;

static void end_loan(loan *lent) {
  wf_release(lent->array);
  free(lent->copy);
  free(lent);
}

static void delete_versioned(wf_dlpack *self) { end_loan(self->manager_ctx); }
static void delete_legacy(wf_dlpack_legacy *self) { end_loan(self->manager_ctx); }

static const void *borrow_elements(loan *lent, wf_array a) {
  wf_ints strides = {0};
  const void *data = wf_strided_data(a, &strides);
  if (!data) return NULL;
  for (int axis = 0; axis < a->ndim; axis++) lent->strides[axis] = strides.items[axis];
  lent->array = wf_retain(a);
  return data;
}

static const void *copy_elements(loan *lent, wf_array a) {
  lent->copy = malloc((size_t)wf_nbytes(a) + 1);
  wf_dense_strides(a->ndim, a->shape, lent->strides);
  wf_status status =
      lent->copy ? wf_read(a, lent->copy, (size_t)a->size, a->dtype) : wf_out_of_memory();
  return status ? NULL : lent->copy;
}

static loan *lend(wf_array a, const wf_dlpack_options *given) {
  if (wf_check(a)) return NULL;
  wf_dlpack_options options;
  wf_copy_options(&options, sizeof options, given);
  loan *lent = calloc(1, sizeof *lent);
  if (!lent) {
    wf_out_of_memory();
    return NULL;
  }
  const void *data = options.copy ? copy_elements(lent, a) : borrow_elements(lent, a);
  if (!data) {
    end_loan(lent);
    return NULL;
  }
  for (int axis = 0; axis < a->ndim; axis++) lent->shape[axis] = a->shape[axis];
  wf_dl_tensor tensor = {.data = a->size ? (void *)data : NULL,
                         .device = {WF_DL_CPU, 0},
                         .ndim = a->ndim,
                         .dtype = {code_of(a->dtype), (uint8_t)(8 * wf_dtype_size(a->dtype)), 1},
                         .shape = lent->shape,
                         .strides = lent->strides};
  uint64_t flags = options.copy ? WF_DL_IS_COPIED : WF_DL_READ_ONLY;
  lent->versioned = (wf_dlpack){{1, 0}, lent, delete_versioned, flags, tensor};
  lent->legacy = (wf_dlpack_legacy){tensor, lent, delete_legacy};
  return lent;
}

wf_dlpack *(wf_to_dlpack)(wf_array a, const wf_dlpack_options *options) {
  loan *lent = lend(a, options);
  return lent ? &lent->versioned : NULL;
}

wf_dlpack_legacy *(wf_to_dlpack_legacy)(wf_array a, const wf_dlpack_options *options) {
  loan *lent = lend(a, options);
  return lent ? &lent->legacy : NULL;
}

static wf_status find_type(const wf_dl_tensor *tensor, wf_type *type) {
  int device = tensor->device.device_type;
  if (device != WF_DL_CPU && device != WF_DL_CUDA_HOST && device != WF_DL_ROCM_HOST) {
    return wf_fail(WF_UNSUPPORTED_ERROR,
                   "[from_dlpack] the tensor is on a device of type %d; move it to the CPU first",
                   device);
  }
  if (tensor->ndim < 0) return wf_fail(WF_VALUE_ERROR, "[from_dlpack] the rank is negative");
  for (wf_dtype dtype = WF_BOOL; wf_dtype_size(dtype) && tensor->dtype.lanes == 1; dtype++) {
    if (code_of(dtype) != tensor->dtype.code || 8 * wf_dtype_size(dtype) != tensor->dtype.bits) {
      continue;
    }
    return wf_make_type("from_dlpack", dtype, (wf_ints){tensor->shape, (size_t)tensor->ndim}, type);
  }
  return wf_fail(WF_TYPE_ERROR, "[from_dlpack] no dtype has code %d, %d bits and %d lanes",
                 tensor->dtype.code, tensor->dtype.bits, tensor->dtype.lanes);
}

// Where the elements of a tensor lie.
typedef struct extent {
  int64_t strides[WF_MAX_NDIM];
  int64_t before, bytes;  // how far below the first element they start, and how many they cover
} extent;

static wf_status find_extent(const wf_dl_tensor *tensor, const wf_type *type, extent *where) {
  int64_t width = (int64_t)wf_dtype_size(type->dtype);
  if (!tensor->data) return wf_fail(WF_VALUE_ERROR, "[from_dlpack] the data is NULL");
  wf_dense_strides(type->ndim, type->shape, where->strides);
  where->bytes = width;
  for (int axis = 0; axis < type->ndim; axis++) {
    if (type->shape[axis] == 1) continue;  // its stride may be anything
    if (tensor->strides) where->strides[axis] = tensor->strides[axis];
    int64_t stride = where->strides[axis], reach;
    if (__builtin_mul_overflow(stride, (stride < 0 ? -width : width) * (type->shape[axis] - 1),
                               &reach) ||
        reach > INT64_MAX / 2 - where->bytes) {
      return wf_fail(WF_VALUE_ERROR, "[from_dlpack] the strides reach impossibly far");
    }
    where->bytes += reach;
    if (stride < 0) where->before += reach;
  }
  return WF_OK;
}

// Calls `release(context)` once, whatever happens.
static wf_array adopt(const wf_dl_tensor *tensor, void (*release)(void *), void *context) {
  wf_type type = {0};
  int64_t size = 0;
  extent where = {0};
  if (find_type(tensor, &type) || wf_checked_size("from_dlpack", &type, &size) ||
      (size && find_extent(tensor, &type, &where))) {
    wf_array failure = wf_last_error_array();
    release(context);
    return failure;
  }
  if (!size) return wf_wrap_data(NULL, 0, type.dtype, wf_type_shape(&type), release, context);
  const char *start = (const char *)tensor->data + tensor->byte_offset - where.before;
  wf_buffer *buffer;
  if ((uintptr_t)start % wf_dtype_size(type.dtype) == 0) {
    buffer = wf_buffer_borrow(start, (size_t)where.bytes, release, context);
  } else {
    buffer = wf_buffer_new(wf_host_context(), (size_t)where.bytes);
    if (buffer) memcpy(buffer->host, start, buffer->bytes);
    release(context);
  }
  if (!buffer) return wf_last_error_array();
  return wf_from_strided_buffer(&type, buffer, where.before, where.strides);
}

static void return_versioned(void *context) {
  wf_dlpack *tensor = context;
  if (tensor->deleter) tensor->deleter(tensor);
}

static void return_legacy(void *context) {
  wf_dlpack_legacy *tensor = context;
  if (tensor->deleter) tensor->deleter(tensor);
}

wf_array wf_from_dlpack(wf_dlpack *tensor) {
  if (!tensor) return wf_error_array(WF_VALUE_ERROR, "[from_dlpack] the tensor is NULL");
  uint32_t major = tensor->version.major;
  if (major == 1) return adopt(&tensor->dl_tensor, return_versioned, tensor);
  return_versioned(tensor);
  return wf_error_array(WF_UNSUPPORTED_ERROR, "[from_dlpack] it has version %" PRIu32 ", not 1",
                        major);
}

wf_array wf_from_dlpack_legacy(wf_dlpack_legacy *tensor) {
  if (!tensor) return wf_error_array(WF_VALUE_ERROR, "[from_dlpack] the tensor is NULL");
  return adopt(&tensor->dl_tensor, return_legacy, tensor);
}
