// The ops of a random program, each applied to an array and to its reference.
#include <math.h>

#include "program.h"

// A product of two operands fits float16, and a sum of 2^16 of them is exact in float32.
enum { OPERAND_BOUND = 200, MODULUS = 23, INPUT_BOUND = 4 };

static bool one_in(int64_t n) { return random_below(n) == 0; }

static int64_t data_below(program *p, int64_t limit) {
  uint64_t structure = random_state();
  set_random_state(p->data_state);
  int64_t drawn = random_below(limit);
  p->data_state = random_state();
  set_random_state(structure);
  return drawn;
}

static value made(program *p, const char *op, value a, value b, wf_array array, tensor host,
                  double bound) {
  value v = {array, rounded(host), host.dtype == WF_BOOL ? 1 : bound, ++p->name_count};
  note("  v%d = %s(v%d, v%d) %s %s", v.name, op, a.name, b.name, wf_dtype_name(host.dtype),
       WF_INTS_TEXT(ints_of(&host.shape)));
  return v;
}

static const value NONE = {0};

static value moved(program *p, const char *op, value a, wf_array array, tensor host) {
  return made(p, op, a, NONE, array, host, a.bound);
}

// The bound of a result that may have wrapped below zero.
static double or_wrapped(double bound, wf_dtype dtype) {
  return is_signed(dtype) ? bound : (double)highest_of(dtype);
}

value new_input(program *p, dims shape, wf_dtype dtype) {
  tensor t = zeros(dtype, shape);
  int least = is_signed(dtype) ? -INPUT_BOUND : 0;
  for (int64_t i = 0; i < t.size; i++)
    t.at[i] = fit(number((double)(least + data_below(p, INPUT_BOUND - least + 1))), dtype);
  layout how = one_in(6) ? TRANSPOSED : one_in(8) ? SLICED : ROW_MAJOR;
  return made(p, "input", NONE, NONE, laid_out(t, how, 0, false), t, INPUT_BOUND);
}

static value new_scalar(program *p, wf_dtype dtype) {
  tensor t = constant((double)data_below(p, INPUT_BOUND + 1), dtype);
  return made(p, "scalar", NONE, NONE, wf_scalar(t.at->real, dtype), t, INPUT_BOUND);
}

// `a`, or its remainder if it could be too large for an operand.
static value tamed(program *p, value a) {
  if (a.bound <= OPERAND_BOUND) return a;
  tensor out = zeros(a.host.dtype, a.host.shape);
  for (int64_t i = 0; i < out.size; i++)
    out.at[i] = number(fmod(fmod(a.host.at[i].real, MODULUS) + MODULUS, MODULUS));
  return made(p, "remainder", a, NONE, wf_remainder(a.array, MODULUS), out, MODULUS);
}

static value cast_to(program *p, value a, wf_dtype dtype) {
  if (a.host.dtype == dtype) return a;
  return made(p, "astype", a, NONE, wf_astype(a.array, dtype), ref_astype(a.host, dtype),
              or_wrapped(a.bound, dtype));
}

static value cast(program *p, value a) {
  static const wf_dtype dtypes[] = {WF_FLOAT32, WF_FLOAT32, WF_INT32, WF_FLOAT16, WF_BFLOAT16,
                                    WF_INT64,   WF_INT16,   WF_INT8,  WF_UINT8};
  return cast_to(p, a, dtypes[random_below(COUNT(dtypes))]);
}

// Views.

static int any_axis(value a) { return (int)random_below(a.host.shape.count); }

// A part that spans `length` along `axis`, with a random step, at a place that the data chooses.
static slice random_part(program *p, dims shape, int axis, int64_t length) {
  int64_t whole = shape.at[axis], step = length > 1 && 2 * length - 1 <= whole && one_in(3) ? 2 : 1;
  int64_t span = length ? (length - 1) * step + 1 : 0;
  slice part = narrowed(shape, axis, data_below(p, whole - span + 1), length);
  part.step.at[axis] = step;
  if (length > 0 && one_in(4)) {
    part.start.at[axis] += span - 1;
    part.step.at[axis] = -step;
  }
  return part;
}

static dims stops_of(const slice *part) {
  dims stops = part->start;
  for (int i = 0; i < stops.count; i++) {
    stops.at[i] += part->shape.at[i] * part->step.at[i];
    if (stops.at[i] < 0) stops.at[i] = INT64_MIN;
  }
  return stops;
}

static value part_of(program *p, value a, int axis, int64_t length) {
  slice part = random_part(p, a.host.shape, axis, length);
  dims stops = stops_of(&part);
  wf_array view = wf_slice(a.array, .start = ints_of(&part.start), .stop = ints_of(&stops),
                           .step = ints_of(&part.step));
  return moved(p, part.step.at[axis] < 0 ? "reversed slice" : "slice", a, view,
               ref_slice(a.host, &part));
}

static int64_t shorter(int64_t length) {
  return length == 0 || one_in(40) ? 0 : 1 + random_below(length);
}

static value sliced(program *p, value a) {
  int axis = any_axis(a);
  return part_of(p, a, axis, shorter(a.host.shape.at[axis]));
}

static value swapped(program *p, value a, int first, int second) {
  return moved(p, "swapaxes", a, wf_swapaxes(a.array, first, second),
               ref_swapaxes(a.host, first, second));
}

static value transposed(program *p, value a) {
  int first = any_axis(a);
  return swapped(p, a, first, (first + 1) % a.host.shape.count);
}

static value reshaped_to(program *p, value a, dims shape) {
  return moved(p, "reshape", a, wf_reshape(a.array, ints_of(&shape)), ref_reshape(a.host, shape));
}

// Deals the prime factors of the size out to new axes.
static value reshaped(program *p, value a) {
  dims shape = DIMS(1, 1, 1);
  shape.count = 1 + (int)random_below(3);
  if (a.host.size == 0) shape.at[0] = 0;
  for (int64_t left = a.host.size, factor = 2; left > 1; factor++)
    for (; left % factor == 0; left /= factor) shape.at[random_below(shape.count)] *= factor;
  return reshaped_to(p, a, shape);
}

static value broadcast(program *p, value a) {
  dims shape = a.host.shape;
  int64_t length = p->lengths[random_below(COUNT(p->lengths))];
  if (shape.count >= 4 || a.host.size * length > p->size_limit) return a;
  int axis = (int)random_below(shape.count + 1);
  for (int i = shape.count++; i > axis; i--) shape.at[i] = shape.at[i - 1];
  shape.at[axis] = 1;
  a = reshaped_to(p, a, shape);
  shape.at[axis] = length;
  return moved(p, "broadcast_to", a, wf_broadcast_to(a.array, ints_of(&shape)),
               ref_broadcast(a.host, shape));
}

static value contiguous(program *p, value a) {
  return moved(p, "contiguous", a, wf_contiguous(a.array), a.host);
}

// A view with a's own shape, whose elements are mostly in other places.
static value mirrored(program *p, value a) {
  if (a.host.shape.count == 0) return a;
  int first = any_axis(a), second = any_axis(a);
  if (first == second) return part_of(p, a, first, a.host.shape.at[first]);
  value b = swapped(p, a, first, second);
  return same_dims(a.host.shape, b.host.shape) ? b : reshaped_to(p, b, a.host.shape);
}

// Maps.

static bool broadcasts_to(dims shape, dims whole) {
  for (int i = 1; i <= shape.count; i++) {
    int64_t length = shape.at[shape.count - i];
    if (i > whole.count || (length != 1 && length != whole.at[whole.count - i])) return false;
  }
  return true;
}

// A value that broadcasts to a's shape.
static value partner(program *p, value a) {
  if (one_in(6)) return new_scalar(p, a.host.dtype);
  if (one_in(6)) return mirrored(p, a);
  for (int attempt = 0; attempt < 6; attempt++) {
    value b = p->held[random_below(p->held_count)];
    if (broadcasts_to(b.host.shape, a.host.shape)) return tamed(p, b);
  }
  dims shape = a.host.shape;
  if (shape.count && one_in(3)) shape.at[any_axis(a)] = 1;
  return new_input(p, shape, one_in(4) ? p->dtype : a.host.dtype);
}

static value combined(program *p, value a, value b) {
  wf_array x = a.array, y = b.array;
  double sum = a.bound + b.bound, greater = fmax(a.bound, b.bound);
  switch (random_below(9)) {
  case 0:
  case 1: return made(p, "mul", a, b, wf_mul(x, y), ref_mul(a.host, b.host), a.bound * b.bound);
  case 2: return made(p, "maximum", a, b, wf_maximum(x, y), ref_maximum(a.host, b.host), greater);
  case 3:
  case 4:
    sum = or_wrapped(sum, promoted(a.host.dtype, b.host.dtype));
    return made(p, "sub", a, b, wf_sub(x, y), ref_sub(a.host, b.host), sum);
  default: return made(p, "add", a, b, wf_add(x, y), ref_add(a.host, b.host), sum);
  }
}

static value binary(program *p, value a) {
  value b = partner(p, a);
  return one_in(2) ? combined(p, a, b) : combined(p, b, a);
}

static value relu(program *p, value a) {
  return a.host.dtype == WF_BOOL ? a : moved(p, "relu", a, wf_relu(a.array), ref_relu(a.host));
}

static value selected(program *p, value a) {
  value b = partner(p, a), c = partner(p, a);
  value test = made(p, "less", a, b, wf_less(a.array, b.array), ref_less(a.host, b.host), 1);
  if (one_in(5)) return test;
  return made(p, "where", test, c, wf_where(test.array, c.array, a.array),
              ref_where(test.host, c.host, a.host), fmax(a.bound, c.bound));
}

// Now and then, more maps than one fused group holds.
static value chained(program *p, value a) {
  int64_t length = a.host.size < 200 && one_in(12) ? 90 : 4;
  for (int64_t i = 0; i < length; i++) a = binary(p, tamed(p, a));
  return a;
}

// Kernels.

static value reduction(program *p, value a) {
  dims axes = {0};
  int64_t count = 1;
  for (int i = 0, chosen = any_axis(a); i < a.host.shape.count; i++) {
    if (i != chosen && !one_in(5)) continue;
    axes.at[axes.count++] = i;
    count *= a.host.shape.at[i];
  }
  bool keepdims = !one_in(3);
  wf_ints list = ints_of(&axes);
  if (count > 0 && axes.count == 1 && one_in(8))
    return made(p, "argmax", a, NONE,
                wf_argmax(a.array, .axis = WF_INT(axes.at[0]), .keepdims = keepdims),
                reduced(reduce_argmax, WF_UINT32, a.host, list, keepdims), (double)count);
  if (count > 0 && one_in(3))
    return moved(p, "max", a, wf_max(a.array, .axes = list, .keepdims = keepdims),
                 ref_max(a.host, list, keepdims));
  double bound = a.bound * (double)count;
  if (a.host.dtype == WF_FLOAT16 && bound > 60000) a = cast_to(p, a, WF_FLOAT32);
  return made(p, "sum", a, NONE, wf_sum(a.array, .axes = list, .keepdims = keepdims),
              ref_sum(a.host, list, keepdims), bound);
}

// A reduction that goes back into the array it came from, as in a softmax or a norm.
static value normalised(program *p, value a) {
  value b = tamed(p, reduction(p, a));
  return broadcasts_to(b.host.shape, a.host.shape) ? combined(p, a, b) : b;
}

static value product(program *p, value a) {
  int64_t depth = a.host.shape.at[a.host.shape.count - 1];
  int64_t columns = one_in(2) ? depth : p->lengths[0];
  if (depth == 0 || depth > 300 || a.host.size / depth * columns > p->size_limit) return a;
  if (a.host.dtype != WF_BFLOAT16) a = cast_to(p, a, WF_FLOAT32);
  bool is_square = same_dims(a.host.shape, DIMS(depth, depth));
  value b =
      is_square && one_in(2) ? mirrored(p, a) : new_input(p, DIMS(depth, columns), a.host.dtype);
  return made(p, "matmul", a, b, wf_matmul(a.array, b.array), ref_matmul(a.host, b.host),
              a.bound * b.bound * (double)depth);
}

static value taken(program *p, value a) {
  int axis = any_axis(a);
  int64_t length = a.host.shape.at[axis];
  tensor indices = zeros(WF_INT32, DIMS(one_in(2) ? length : shorter(length)));
  for (int64_t i = 0; i < indices.size; i++)
    indices.at[i] = number((double)(data_below(p, 2 * length) - length));
  return moved(p, "take", a, wf_take(a.array, to_array(indices), .axis = WF_INT(axis)),
               ref_take(a.host, indices, axis));
}

static value joined(program *p, value a) {
  enum { MOST = 3 };
  if (a.host.size * MOST > p->size_limit) return sliced(p, a);
  int axis = any_axis(a), count = 2 + one_in(3);
  value part = a;
  wf_array arrays[MOST];
  tensor hosts[MOST];
  double bound = 0;
  for (int i = 0; i < count; i++) {
    part = one_in(3)   ? a
           : one_in(2) ? binary(p, a)
                       : part_of(p, a, axis, shorter(a.host.shape.at[axis]));
    part = tamed(p, part);
    arrays[i] = part.array;
    hosts[i] = part.host;
    bound = fmax(bound, part.bound);
  }
  return made(p, "concatenate", a, part, wf_concatenate(arrays, count, axis),
              ref_concatenate(hosts, count, axis), bound);
}

// The update often comes from a part of `a` that overlaps the one it replaces.
static value updated(program *p, value a) {
  int axis = any_axis(a);
  int64_t length = shorter(a.host.shape.at[axis]);
  slice part = random_part(p, a.host.shape, axis, length);
  value update = one_in(3) ? new_input(p, part.shape, a.host.dtype) : part_of(p, a, axis, length);
  if (!one_in(3)) update = tamed(p, one_in(4) ? partner(p, update) : binary(p, update));
  dims stops = stops_of(&part);
  wf_array result = wf_slice_update(a.array, update.array, .start = ints_of(&part.start),
                                    .stop = ints_of(&stops), .step = ints_of(&part.step));
  return made(p, "slice_update", a, update, result, ref_slice_update(a.host, update.host, &part),
              or_wrapped(fmax(a.bound, update.bound), a.host.dtype));
}

value random_op(program *p, value a) {
  static const struct {
    value (*apply)(program *p, value a);
    int weight;
    bool needs_axis;
  } ops[] = {
      {binary, 14, false},   {relu, 2, false},     {selected, 2, false},  {cast, 3, false},
      {chained, 2, false},   {reshaped, 3, false}, {broadcast, 3, false}, {contiguous, 1, false},
      {transposed, 4, true}, {sliced, 3, true},    {reduction, 3, true},  {normalised, 3, true},
      {product, 2, true},    {taken, 1, true},     {joined, 3, true},     {updated, 6, true}};
  a = tamed(p, a);
  for (;;) {
    int64_t i = random_below(COUNT(ops));
    if (random_below(ops[0].weight) < ops[i].weight && (a.host.shape.count || !ops[i].needs_axis))
      return ops[i].apply(p, a);
  }
}

value random_update(program *p, value a) {
  a = tamed(p, a);
  if (a.host.shape.count && one_in(3)) return updated(p, a);
  return cast_to(p, tamed(p, binary(p, a)), a.host.dtype);
}
