// Handles to arrays: making them, asking about them, and reading their elements.
#include <inttypes.h>
#include <limits.h>

#include "values.h"

// The interface lends a shape as a list of `int`. MLX's belongs to the array, which later ops keep
// alive, so clients still read it after assigning to the handle. The box keeps the latest few.
enum { KEPT_SHAPES = 16 };

typedef struct lent_shape {
  struct lent_shape *older;
  size_t rank;
  int lengths[];
} lent_shape;

typedef struct array_box {
  wf_array array;  // retained
  _Atomic(lent_shape *) shapes;
} array_box;

static const char empty_handle[] = "expected a non-empty mlx_array";

wf_array mlxc_array_in(mlx_array handle) {
  return handle.ctx ? ((array_box *)handle.ctx)->array : mlxc_refusal(mlxc_refuse(empty_handle));
}

bool mlxc_can_give(wf_array a) {
  if (wf_check(a)) mlxc_refuse_latest();
  wf_ints shape = wf_shape(a);
  for (size_t axis = 0; axis < shape.count; axis++) {
    if (shape.items[axis] > INT_MAX)
      mlxc_refuse("shape %s has a length that does not fit in an int", WF_INTS_TEXT(shape));
  }
  return !mlxc_refused();
}

wf_status mlxc_give(mlx_array *res, wf_array a) {
  if (!GIVEN(res) || !mlxc_can_give(a)) return mlxc_refused();
  array_box *box = res->ctx;
  if (!box) {
    if (!(box = malloc(sizeof *box))) return mlxc_refuse_memory();
    *box = (array_box){0};
    res->ctx = box;
  }
  wf_array old = box->array;
  box->array = wf_retain(a);
  wf_release(old);
  return WF_OK;
}

wf_status mlxc_give_pair(mlx_array *first, mlx_array *second, const wf_array pair[2]) {
  if (!GIVEN(second) || !mlxc_can_give(pair[1])) return mlxc_refused();
  wf_status status = mlxc_give(first, pair[0]);
  return status ? status : mlxc_give(second, pair[1]);
}

wf_array mlx_array_to_weft(mlx_array arr) {
  if (!arr.ctx) return wf_error_array(WF_VALUE_ERROR, "[array_to_weft] %s", empty_handle);
  return wf_autorelease(wf_retain(IN(arr)));
}

int mlx_array_from_weft(mlx_array *res, wf_array a) {
  // A C number would take the dtype of its neighbour, which no array of MLX's does.
  return CALL(mlxc_give(res, wf_astype(a, wf_dtype_of(a))));
}

mlx_array mlx_array_new(void) { return (mlx_array){0}; }

static void free_shapes(lent_shape *shape) {
  for (lent_shape *older; shape; shape = older) {
    older = shape->older;
    free(shape);
  }
}

int mlx_array_free(mlx_array arr) {
  array_box *box = arr.ctx;
  if (!box) return 0;
  wf_release(box->array);
  free_shapes(box->shapes);
  free(box);
  return 0;
}

static wf_ints shape_of(const int *shape, int rank, size_t *count) {
  if (rank < 0) mlxc_refuse("an array cannot have %d axes", rank);
  wf_ints lengths = mlxc_ints(shape, rank < 0 ? 0 : (size_t)rank);
  *count = 1;  // may wrap, but only for a shape that Weft refuses
  for (size_t axis = 0; axis < lengths.count; axis++) *count *= (size_t)lengths.items[axis];
  return lengths;
}

static wf_array copy_of(const void *data, const int *shape, int rank, mlx_dtype dtype) {
  size_t count;
  wf_ints lengths = shape_of(shape, rank, &count);
  return mlxc_refused() ? NULL : wf_from_data(data, count, DTYPE(dtype), lengths);
}

static wf_array wrap(void *data, const int *shape, int rank, mlx_dtype dtype, void *payload,
                     void (*release)(void *)) {
  size_t count, alignment = wf_dtype_size(DTYPE(dtype));
  wf_ints lengths = shape_of(shape, rank, &count);
  if (!mlxc_refused() && (uintptr_t)data % alignment == 0) {
    return wf_wrap_data(data, count, DTYPE(dtype), lengths, release, payload);
  }
  wf_array copy = copy_of(data, shape, rank, dtype);
  if (release) release(payload);
  return copy;
}

static wf_array complex_of(float real, float imag) {
  return wf_from_data((float[]){real, imag}, 1, WF_COMPLEX64, WF_SHAPE());
}

static mlx_array end_with_array(wf_array a) {
  mlx_array handle = {0};
  mlxc_end((int)mlxc_give(&handle, a));
  return handle;
}

#define NEW(array) end_with_array((mlxc_begin(THIS_CALL), array))

mlx_array mlx_array_new_bool(bool val) { return NEW(wf_scalar(val, WF_BOOL)); }

mlx_array mlx_array_new_int(int val) { return NEW(wf_scalar(val, WF_INT32)); }

mlx_array mlx_array_new_float(float val) { return NEW(wf_scalar(val, WF_FLOAT32)); }

mlx_array mlx_array_new_float32(float val) { return NEW(wf_scalar(val, WF_FLOAT32)); }

mlx_array mlx_array_new_double(double val) { return NEW(wf_scalar(val, WF_FLOAT64)); }

mlx_array mlx_array_new_float64(double val) { return NEW(wf_scalar(val, WF_FLOAT64)); }

mlx_array mlx_array_new_complex(float real_val, float imag_val) {
  return NEW(complex_of(real_val, imag_val));
}

mlx_array mlx_array_new_data(const void *data, const int *shape, int dim, mlx_dtype dtype) {
  return NEW(copy_of(data, shape, dim, dtype));
}

mlx_array mlx_array_new_data_managed(void *data, const int *shape, int dim, mlx_dtype dtype,
                                     void (*dtor)(void *)) {
  return NEW(wrap(data, shape, dim, dtype, data, dtor));
}

mlx_array mlx_array_new_data_managed_payload(void *data, const int *shape, int dim, mlx_dtype dtype,
                                             void *payload, void (*dtor)(void *)) {
  return NEW(wrap(data, shape, dim, dtype, payload, dtor));
}

int mlx_array_set(mlx_array *arr, mlx_array src) { return CALL(mlxc_give(arr, IN(src))); }

int mlx_array_set_bool(mlx_array *arr, bool val) {
  return CALL(mlxc_give(arr, wf_scalar(val, WF_BOOL)));
}

int mlx_array_set_int(mlx_array *arr, int val) {
  return CALL(mlxc_give(arr, wf_scalar(val, WF_INT32)));
}

int mlx_array_set_float(mlx_array *arr, float val) {
  return CALL(mlxc_give(arr, wf_scalar(val, WF_FLOAT32)));
}

int mlx_array_set_float32(mlx_array *arr, float val) {
  return CALL(mlxc_give(arr, wf_scalar(val, WF_FLOAT32)));
}

int mlx_array_set_double(mlx_array *arr, double val) {
  return CALL(mlxc_give(arr, wf_scalar(val, WF_FLOAT64)));
}

int mlx_array_set_float64(mlx_array *arr, double val) {
  return CALL(mlxc_give(arr, wf_scalar(val, WF_FLOAT64)));
}

int mlx_array_set_complex(mlx_array *arr, float real_val, float imag_val) {
  return CALL(mlxc_give(arr, complex_of(real_val, imag_val)));
}

int mlx_array_set_data(mlx_array *arr, const void *data, const int *shape, int dim,
                       mlx_dtype dtype) {
  return CALL(mlxc_give(arr, copy_of(data, shape, dim, dtype)));
}

// The array, for a function that needs no call; NULL after reporting an empty handle.
#define PEEK(handle) ((handle).ctx ? IN(handle) : (CALL(mlxc_refuse(empty_handle)), NULL))

size_t mlx_dtype_size(mlx_dtype dtype) {
  wf_dtype known = WF_NO_DTYPE;
  CALL((known = DTYPE(dtype), WF_OK));
  return wf_dtype_size(known);
}

mlx_dtype mlx_array_dtype(mlx_array arr) {
  wf_array a = PEEK(arr);
  return a ? (mlx_dtype)(wf_dtype_of(a) - WF_BOOL) : MLX_BOOL;
}

size_t mlx_array_itemsize(mlx_array arr) { return wf_dtype_size(wf_dtype_of(PEEK(arr))); }

size_t mlx_array_size(mlx_array arr) { return (size_t)wf_size(PEEK(arr)); }

size_t mlx_array_nbytes(mlx_array arr) { return (size_t)wf_nbytes(PEEK(arr)); }

size_t mlx_array_ndim(mlx_array arr) { return (size_t)wf_ndim(PEEK(arr)); }

static bool is_same_shape(const lent_shape *lent, wf_ints shape) {
  bool same = lent && lent->rank == shape.count;
  for (size_t axis = 0; same && axis < shape.count; axis++)
    same = lent->lengths[axis] == shape.items[axis];
  return same;
}

// NULL if memory has run out. Threads may ask at once, and then want the same shape.
static const int *lend_shape(array_box *box) {
  wf_ints shape = wf_shape(box->array);
  lent_shape *latest = box->shapes;
  if (is_same_shape(latest, shape)) return latest->lengths;
  lent_shape *added = malloc(sizeof *added + shape.count * sizeof(int));
  if (!added) return NULL;
  *added = (lent_shape){latest, shape.count};
  for (size_t axis = 0; axis < shape.count; axis++) added->lengths[axis] = (int)shape.items[axis];
  if (!atomic_compare_exchange_strong(&box->shapes, &latest, added)) {
    free(added);
    return latest->lengths;
  }
  lent_shape *last = added;
  for (int kept = 1; last->older && kept < KEPT_SHAPES; kept++) last = last->older;
  free_shapes(last->older);
  last->older = NULL;
  return added->lengths;
}

const int *mlx_array_shape(mlx_array arr) {
  if (!PEEK(arr)) return NULL;
  const int *lengths = lend_shape(arr.ctx);
  if (!lengths) CALL(mlxc_refuse_memory());
  return lengths;
}

int mlx_array_dim(mlx_array arr, int dim) {
  wf_array a = PEEK(arr);
  if (!a) return 0;
  int rank = wf_ndim(a);
  if (dim >= -rank && dim < rank) return (int)wf_dim(a, dim);
  CALL(mlxc_refuse("there is no axis %d in shape %s", dim, WF_INTS_TEXT(wf_shape(a))));
  return 0;
}

int mlx_array_eval(mlx_array arr) { return CALL(WF_EVAL(IN(arr))); }

int _mlx_array_wait(mlx_array arr) { return CALL(WF_EVAL(IN(arr))); }

int _mlx_array_is_available(bool *res, mlx_array arr) {
  return CALL(PUT(res, wf_is_ready(IN(arr))));
}

static wf_status give_text(mlx_string *str, wf_array a) {
  char *text = wf_to_string(a);
  if (!text) return wf_last_status();
  mlxc_string *string = mlxc_format("%s", text);
  free(text);
  return mlxc_assign(str, string);
}

int mlx_array_tostring(mlx_string *str, mlx_array arr) { return CALL(give_text(str, IN(arr))); }

static wf_status item(void *res, wf_array a, wf_dtype dtype) {
  if (wf_check(a) || !GIVEN(res)) return wf_last_status();
  if (wf_size(a) != 1) {
    return mlxc_refuse("[item] shape %s holds %" PRId64 " elements, not one",
                       WF_INTS_TEXT(wf_shape(a)), wf_size(a));
  }
  // Converting comes second, so that `a` itself is evaluated and not fused away.
  const void *element = wf_strided_data(a, NULL);
  if (!element) return wf_last_status();
  return wf_dtype_of(a) == dtype ? mlxc_put(res, element, wf_dtype_size(dtype))
                                 : wf_read(a, res, 1, dtype);
}

int mlx_array_item_bool(bool *res, mlx_array arr) { return CALL(item(res, IN(arr), WF_BOOL)); }

int mlx_array_item_uint8(uint8_t *res, mlx_array arr) { return CALL(item(res, IN(arr), WF_UINT8)); }

int mlx_array_item_uint16(uint16_t *res, mlx_array arr) {
  return CALL(item(res, IN(arr), WF_UINT16));
}

int mlx_array_item_uint32(uint32_t *res, mlx_array arr) {
  return CALL(item(res, IN(arr), WF_UINT32));
}

int mlx_array_item_uint64(uint64_t *res, mlx_array arr) {
  return CALL(item(res, IN(arr), WF_UINT64));
}

int mlx_array_item_int8(int8_t *res, mlx_array arr) { return CALL(item(res, IN(arr), WF_INT8)); }

int mlx_array_item_int16(int16_t *res, mlx_array arr) { return CALL(item(res, IN(arr), WF_INT16)); }

int mlx_array_item_int32(int32_t *res, mlx_array arr) { return CALL(item(res, IN(arr), WF_INT32)); }

int mlx_array_item_int64(int64_t *res, mlx_array arr) { return CALL(item(res, IN(arr), WF_INT64)); }

int mlx_array_item_float16(float16_t *res, mlx_array arr) {
  return CALL(item(res, IN(arr), WF_FLOAT16));
}

int mlx_array_item_bfloat16(bfloat16_t *res, mlx_array arr) {
  return CALL(item(res, IN(arr), WF_BFLOAT16));
}

int mlx_array_item_float32(float *res, mlx_array arr) {
  return CALL(item(res, IN(arr), WF_FLOAT32));
}

int mlx_array_item_float64(double *res, mlx_array arr) {
  return CALL(item(res, IN(arr), WF_FLOAT64));
}

int mlx_array_item_complex64(mlx_complex64_t *res, mlx_array arr) {
  return CALL(item(res, IN(arr), WF_COMPLEX64));
}

static const void *end_with_data(wf_array a, wf_ints *strides) {
  const void *data = wf_strided_data(a, strides);
  return mlxc_end(data ? WF_OK : (int)wf_last_status()) ? NULL : data;
}

#define DATA(handle, strides) end_with_data((mlxc_begin(THIS_CALL), IN(handle)), strides)

const bool *mlx_array_data_bool(mlx_array arr) { return DATA(arr, NULL); }

const uint8_t *mlx_array_data_uint8(mlx_array arr) { return DATA(arr, NULL); }

const uint16_t *mlx_array_data_uint16(mlx_array arr) { return DATA(arr, NULL); }

const uint32_t *mlx_array_data_uint32(mlx_array arr) { return DATA(arr, NULL); }

const uint64_t *mlx_array_data_uint64(mlx_array arr) { return DATA(arr, NULL); }

const int8_t *mlx_array_data_int8(mlx_array arr) { return DATA(arr, NULL); }

const int16_t *mlx_array_data_int16(mlx_array arr) { return DATA(arr, NULL); }

const int32_t *mlx_array_data_int32(mlx_array arr) { return DATA(arr, NULL); }

const int64_t *mlx_array_data_int64(mlx_array arr) { return DATA(arr, NULL); }

const float16_t *mlx_array_data_float16(mlx_array arr) { return DATA(arr, NULL); }

const bfloat16_t *mlx_array_data_bfloat16(mlx_array arr) { return DATA(arr, NULL); }

const float *mlx_array_data_float32(mlx_array arr) { return DATA(arr, NULL); }

const double *mlx_array_data_float64(mlx_array arr) { return DATA(arr, NULL); }

const mlx_complex64_t *mlx_array_data_complex64(mlx_array arr) { return DATA(arr, NULL); }

const size_t *mlx_array_strides(mlx_array arr) {
  _Static_assert(sizeof(size_t) == sizeof(int64_t), "strides are lent as they are");
  wf_ints strides = {0};
  return DATA(arr, &strides) ? (const size_t *)strides.items : NULL;
}

typedef enum layout { ROW_MAJOR, COLUMN_MAJOR, ANY_ORDER } layout;

// Looks for the axis with each stride in turn. In any order, as in MLX, broadcast axes do not
// count.
static bool fills_block(wf_array a, layout wanted) {
  wf_ints shape = wf_shape(a), strides = {0};
  if (!wf_strided_data(a, &strides)) return !mlxc_refuse_latest();
  if (!wf_size(a)) return true;
  int64_t covered = 1, size = 1;
  for (size_t i = 0; i < shape.count; i++) {
    size_t axis = wanted == ROW_MAJOR ? shape.count - 1 - i : i;
    if (wanted != ANY_ORDER || strides.items[axis]) size *= shape.items[axis];
    for (size_t other = 0; other < shape.count; other++) {
      if ((wanted == ANY_ORDER || other == axis) && strides.items[other] == covered)
        covered *= shape.items[other];
    }
  }
  return covered == size;
}

int _mlx_array_is_contiguous(bool *res, mlx_array arr) {
  return CALL(PUT(res, fills_block(IN(arr), ANY_ORDER)));
}

int _mlx_array_is_row_contiguous(bool *res, mlx_array arr) {
  return CALL(PUT(res, fills_block(IN(arr), ROW_MAJOR)));
}

int _mlx_array_is_col_contiguous(bool *res, mlx_array arr) {
  return CALL(PUT(res, fills_block(IN(arr), COLUMN_MAJOR)));
}
