// Plain host tensors for the references. Nothing here shares code with the library.
#pragma once

#include <weft/weft.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

// Holds any integer dtype's values, and their sums and differences.
__extension__ typedef __int128 wide;

// A value of any dtype. Floats use `real`, and complex64 `imag` too. Bool and integers use
// `integer` (uint64 as its bits), and `fit` gives them the nearest `real` as well.
typedef struct element {
  double real, imag;
  int64_t integer;
} element;

// A shape, an index into one, or any other short list.
typedef struct dims {
  int count;
  int64_t at[WF_MAX_NDIM];
} dims;

#define DIMS(...) dims_of(WF_INTS(__VA_ARGS__))

// Row-major. A reference may leave float elements unrounded.
typedef struct tensor {
  wf_dtype dtype;
  dims shape;
  int64_t size;
  element *at;
} tensor;

// Dtypes.

bool is_float(wf_dtype dtype);
bool is_signed(wf_dtype dtype);
bool is_integral(wf_dtype dtype);  // bool or an integer
int width_of(wf_dtype dtype);      // in bits
wide lowest_of(wf_dtype dtype);
wide highest_of(wf_dtype dtype);
double largest_float(wf_dtype dtype);
wf_dtype promoted(wf_dtype a, wf_dtype b);
wf_dtype floating(wf_dtype dtype);  // float32 in place of bool and integers

// The gap between the floats of `dtype` at `value`.
double ulp_at(double value, wf_dtype dtype);

// Elements.

element number(double value);
wide integer_of(element e, wf_dtype dtype);
element element_add(element a, element b);
element element_neg(element a);
element element_mul(element a, element b);
bool element_is_nan(element e);
bool element_less(element a, element b, wf_dtype dtype);  // complex numbers by real part first

// `e`, rounded or wrapped to `dtype`.
element fit(element e, wf_dtype dtype);

// `e`, converted as wf_astype does.
element convert(element e, wf_dtype from, wf_dtype to);

// While this is off, `fit` leaves floats as they are, so that a reference can be differentiated.
void set_rounding(bool enabled);

// Shapes.

dims dims_of(wf_ints ints);
wf_ints ints_of(const dims *list);
int64_t size_of(dims shape);
bool same_dims(dims a, dims b);
dims broadcast_shapes(dims a, dims b);
int axis_from(int64_t axis, int ndim);
dims index_at(const dims *shape, int64_t place);

// Steps a row-major index, and returns false once it has wrapped round.
bool next_index(dims *index, const dims *shape);

// Visits each `index` of `shape` in row-major order, counting them in `place`.
#define FOR_EACH_INDEX(index, place, shape)                     \
  for (int64_t place = 0, end_ = size_of(shape); place < end_;) \
    for (dims index = {.count = (shape).count}; place < end_; next_index(&index, &(shape)), place++)

// Tensors.

// Memory that lasts until `free_since` is given an earlier mark.
void *allocate(size_t count, size_t size);
size_t memory_mark(void);
void free_since(size_t mark);

tensor zeros(wf_dtype dtype, dims shape);
tensor constant(double value, wf_dtype dtype);
tensor rounded(tensor t);

// The element of `t` at `index`, by the rules of broadcasting.
element *element_at(const tensor *t, const dims *index);

// To the library and back. `from_array` evaluates, and returns false if that fails.
wf_array to_array(tensor t);
bool from_array(wf_array a, tensor *t);
