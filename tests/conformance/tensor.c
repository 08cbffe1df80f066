// Host tensors: their shapes, their memory, and their bits as the library takes and gives them.
#include "tensor.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

dims dims_of(wf_ints ints) {
  dims list = {.count = (int)ints.count};
  for (int i = 0; i < list.count; i++) list.at[i] = ints.items[i];
  return list;
}

wf_ints ints_of(const dims *list) { return (wf_ints){list->at, (size_t)list->count}; }

int64_t size_of(dims shape) {
  int64_t size = 1;
  for (int i = 0; i < shape.count; i++) size *= shape.at[i];
  return size;
}

bool same_dims(dims a, dims b) {
  return a.count == b.count && memcmp(a.at, b.at, a.count * sizeof *a.at) == 0;
}

dims broadcast_shapes(dims a, dims b) {
  if (a.count < b.count) return broadcast_shapes(b, a);
  int64_t *tail = a.at + a.count - b.count;
  for (int i = 0; i < b.count; i++)
    if (tail[i] == 1) tail[i] = b.at[i];
  return a;
}

int axis_from(int64_t axis, int ndim) { return (int)(axis < 0 ? axis + ndim : axis); }

dims index_at(const dims *shape, int64_t place) {
  dims index = {.count = shape->count};
  for (int i = shape->count - 1; i >= 0; i--) {
    index.at[i] = place % shape->at[i];
    place /= shape->at[i];
  }
  return index;
}

bool next_index(dims *index, const dims *shape) {
  for (int i = shape->count - 1; i >= 0; i--) {
    if (++index->at[i] < shape->at[i]) return true;
    index->at[i] = 0;
  }
  return false;
}

typedef union block {
  union block *older;
  max_align_t alignment;
} block;

static block *newest;
static size_t block_count;

void *allocate(size_t count, size_t size) {
  block *memory = calloc(1, sizeof(block) + count * size);
  if (!memory) {
    fprintf(stderr, "conformance: no memory for a reference tensor\n");
    exit(EXIT_FAILURE);
  }
  memory->older = newest;
  newest = memory;
  block_count++;
  return memory + 1;
}

size_t memory_mark(void) { return block_count; }

void free_since(size_t mark) {
  for (; block_count > mark; block_count--) {
    block *older = newest->older;
    free(newest);
    newest = older;
  }
}

tensor zeros(wf_dtype dtype, dims shape) {
  int64_t size = size_of(shape);
  return (tensor){dtype, shape, size, allocate(size, sizeof(element))};
}

tensor constant(double value, wf_dtype dtype) {
  tensor t = zeros(dtype, DIMS());
  t.at[0] = fit(number(value), dtype);
  return t;
}

tensor rounded(tensor t) {
  tensor out = zeros(t.dtype, t.shape);
  for (int64_t i = 0; i < t.size; i++) out.at[i] = fit(t.at[i], t.dtype);
  return out;
}

element *element_at(const tensor *t, const dims *index) {
  const int64_t *tail = index->at + index->count - t->shape.count;
  int64_t place = 0;
  for (int i = 0; i < t->shape.count; i++)
    if (t->shape.at[i] != 1) place = place * t->shape.at[i] + tail[i];
  return &t->at[place];
}

// IEEE binary16, from its definition. `value` is one that the format holds.
static uint16_t encode_half(double value) {
  int sign = signbit(value) ? 0x8000 : 0;
  double magnitude = fabs(value);
  if (!isfinite(value)) return sign | (isnan(value) ? 0x7e00 : 0x7c00);
  if (magnitude < 0x1p-14) return sign | (int)(magnitude * 0x1p24);
  int exponent = ilogb(magnitude);
  return sign | (exponent + 15) << 10 | ((int)ldexp(magnitude, 10 - exponent) - 1024);
}

static double decode_half(uint16_t bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  double magnitude = exponent ? ldexp(1024 + fraction, exponent - 25) : fraction * 0x1p-24;
  if (exponent == 31) magnitude = fraction ? NAN : INFINITY;
  return bits & 0x8000 ? -magnitude : magnitude;
}

// One stored element, from the lowest byte of a little-endian machine.
typedef union stored {
  int64_t integer;
  uint16_t halves[2];
  float floats[2];
  double real;
} stored;

static stored encode(element e, wf_dtype dtype) {
  if (is_integral(dtype)) return (stored){.integer = e.integer};
  if (dtype == WF_FLOAT64) return (stored){.real = e.real};
  if (dtype == WF_FLOAT16) return (stored){.halves = {encode_half(e.real)}};
  stored bits = {.floats = {(float)e.real, (float)e.imag}};
  return dtype == WF_BFLOAT16 ? (stored){.halves = {bits.halves[1]}} : bits;
}

static element decode(stored bits, wf_dtype dtype) {
  // A bool's byte is kept as it is, so that one that is neither 0 nor 1 shows.
  if (is_integral(dtype))
    return fit((element){.integer = bits.integer}, dtype == WF_BOOL ? WF_UINT8 : dtype);
  if (dtype == WF_FLOAT64) return (element){.real = bits.real};
  if (dtype == WF_FLOAT16) return (element){.real = decode_half(bits.halves[0])};
  if (dtype == WF_BFLOAT16) bits = (stored){.halves = {0, bits.halves[0]}};
  return (element){.real = bits.floats[0], .imag = dtype == WF_COMPLEX64 ? bits.floats[1] : 0};
}

wf_array to_array(tensor t) {
  size_t mark = memory_mark(), width = width_of(t.dtype) / 8;
  char *bytes = allocate(t.size, width);
  for (int64_t i = 0; i < t.size; i++) {
    stored bits = encode(t.at[i], t.dtype);
    memcpy(bytes + i * width, &bits, width);
  }
  wf_array a = wf_from_data(bytes, t.size, t.dtype, ints_of(&t.shape));
  free_since(mark);
  return a;
}

bool from_array(wf_array a, tensor *t) {
  if (wf_check(a) != WF_OK) return false;
  *t = zeros(wf_dtype_of(a), dims_of(wf_shape(a)));
  size_t mark = memory_mark(), width = width_of(t->dtype) / 8;
  char *bytes = allocate(t->size, width);
  bool was_read = wf_read(a, bytes, t->size, t->dtype) == WF_OK;
  for (int64_t i = 0; was_read && i < t->size; i++) {
    stored bits = {0};
    memcpy(&bits, bytes + i * width, width);
    t->at[i] = decode(bits, t->dtype);
  }
  free_since(mark);
  return was_read;
}
