// The CPU's maps and reductions over random layouts and programs, against plain loops.
//
// Values are small whole numbers, so every result is exact.
#include "unit/cpu_steps.h"

static wf_context contexts[4];
static int context_count;

typedef struct space {
  int ndim;
  int64_t shape[4], size;
} space;

// Lengths on both sides of every vector, tile, block and chunk size.
static space random_space(void) {
  static const int64_t lengths[] = {1, 2, 3, 6, 16, 17, 33, 64, 129, 300, 1024, 4099, 70001};
  for (;;) {
    space s = {.ndim = random_below(5), .size = 1};
    for (int axis = 0; axis < s.ndim; axis++) {
      s.shape[axis] = lengths[random_below(WF_COUNT_OF(lengths))];
      s.size = wf_min64(s.size * s.shape[axis], INT32_MAX);
    }
    if (s.size <= (random_below(4) ? 20000 : 600000)) return s;
  }
}

// Its memory ends where its elements do, so that AddressSanitizer sees any access beyond them.
typedef struct array {
  wf_dtype dtype;
  int64_t strides[4], origin, span;
  void *memory;
} array;

static int64_t get(const array *a, int64_t at) {
  switch (a->dtype) {
  case WF_INT8: return ((int8_t *)a->memory)[at];
  case WF_INT16: return ((int16_t *)a->memory)[at];
  case WF_INT32: return ((int32_t *)a->memory)[at];
  case WF_UINT32: return ((uint32_t *)a->memory)[at];
  case WF_FLOAT32: return (int64_t)((float *)a->memory)[at];
  case WF_FLOAT64: return (int64_t)((double *)a->memory)[at];
  default: return ((int64_t *)a->memory)[at];
  }
}

static void set(const array *a, int64_t at, int64_t value) {
  switch (a->dtype) {
  case WF_INT8: ((int8_t *)a->memory)[at] = (int8_t)value; break;
  case WF_INT16: ((int16_t *)a->memory)[at] = (int16_t)value; break;
  case WF_INT32: ((int32_t *)a->memory)[at] = (int32_t)value; break;
  case WF_FLOAT32: ((float *)a->memory)[at] = (float)value; break;
  case WF_FLOAT64: ((double *)a->memory)[at] = (double)value; break;
  default: ((int64_t *)a->memory)[at] = value;
  }
}

// Row-major, or else with axes permuted, reversed, spread out and perhaps broadcast.
static array random_array(const space *s, wf_dtype dtype, bool may_broadcast) {
  array a = {.dtype = dtype, .span = 1};
  int order[] = {0, 1, 2, 3};
  bool plain = random_below(3) == 0;
  for (int i = 1; i < s->ndim && !plain; i++) {
    int other = random_below(2) ? i : random_below(i);
    order[i] = order[other];
    order[other] = i;
  }
  for (int i = s->ndim - 1; i >= 0; i--) {
    int axis = order[i], twist = plain ? -1 : random_below(8);
    if (may_broadcast && (twist == 0 || twist == 1)) continue;
    int64_t stride = a.span + (twist == 2), reach = stride * (s->shape[axis] - 1);
    a.strides[axis] = twist == 3 ? -stride : stride;
    a.origin += twist == 3 ? reach : 0;
    a.span += reach;
  }
  a.memory = malloc((size_t)a.span * wf_dtype_size(dtype));
  assert_non_null(a.memory);
  for (int64_t at = 0; at < a.span; at++) set(&a, at, (int64_t)(random_bits() & 63) - 32);
  return a;
}

static array copy_of(array a) {
  size_t bytes = (size_t)a.span * wf_dtype_size(a.dtype);
  void *memory = malloc(bytes);
  assert_non_null(memory);
  a.memory = memcpy(memory, a.memory, bytes);
  return a;
}

static int64_t offset_of(const space *s, const array *a, int64_t position) {
  int64_t offset = a->origin;
  for (int axis = s->ndim - 1; axis >= 0; position /= s->shape[axis--]) {
    offset += position % s->shape[axis] * a->strides[axis];
  }
  return offset;
}

static wf_operand operand_of(const space *s, const array *a, int address, void **addresses) {
  addresses[address] = (char *)a->memory + a->origin * (int64_t)wf_dtype_size(a->dtype);
  return (wf_operand){a->dtype, s->ndim, s->shape, a->strides, address, 1};
}

static const wf_dtype integers[] = {WF_INT8, WF_INT16, WF_INT32, WF_INT64};

static int64_t wrap(uint64_t value, wf_dtype dtype) {
  int spare = 64 - 8 * (int)wf_dtype_size(dtype);
  return (int64_t)(value << spare) >> spare;
}

static int random_value(const wf_instruction *code, int count, wf_dtype dtype) {
  int found = count - 1 - random_below(random_below(2) ? count : (int)wf_min64(count, 3));
  while (dtype && code[found].dtype != dtype) found = (found + 1) % count;
  return found;
}

// A comparison is always followed by the `where` that uses it.
static void extend_program(wf_instruction *code, int count, int length) {
  while (count < length) {
    uint8_t a = (uint8_t)random_value(code, count, WF_NO_DTYPE), dtype = code[a].dtype;
    if (dtype == WF_BOOL) continue;
    uint8_t b = (uint8_t)random_value(code, count, dtype),
            c = (uint8_t)random_value(code, count, dtype);
    static const uint8_t ops[] = {WF_OP_SUB, WF_OP_MUL, WF_OP_MAXIMUM, WF_OP_CAST, WF_OP_LESS};
    uint8_t op = ops[random_below(count + 1 < length ? 5 : 4)];
    if (op == WF_OP_CAST) {
      code[count++] = (wf_instruction){op, integers[random_below(4)], {a}};
    } else if (op == WF_OP_LESS) {
      code[count] = (wf_instruction){op, WF_BOOL, {a, b}};
      code[count + 1] = (wf_instruction){WF_OP_WHERE, dtype, {(uint8_t)count, c, b}};
      count += 2;
    } else {
      code[count++] = (wf_instruction){op, dtype, {a, b}};
    }
  }
}

static int64_t interpret(const wf_instruction *instruction, const int64_t *values) {
  int64_t a = values[instruction->arguments[0]], b = values[instruction->arguments[1]];
  switch (instruction->op) {
  case WF_OP_SUB: return wrap((uint64_t)a - (uint64_t)b, instruction->dtype);
  case WF_OP_MUL: return wrap((uint64_t)a * (uint64_t)b, instruction->dtype);
  case WF_OP_MAXIMUM: return wf_max64(a, b);
  case WF_OP_LESS: return a < b;
  case WF_OP_WHERE: return a ? b : values[instruction->arguments[2]];
  default: return wrap((uint64_t)a, instruction->dtype);
  }
}

enum { MOST_ARRAYS = 3 };

typedef struct map_case {
  space space;
  wf_program program;
  wf_instruction code[WF_MAX_INSTRUCTIONS];
  uint8_t stored[MOST_ARRAYS];
  array loads[MOST_ARRAYS], stores[MOST_ARRAYS];
  bool in_place;  // the first store is the first load
} map_case;

static void draw_map(map_case *c) {
  c->space = random_space();
  int loads = 1 + random_below(MOST_ARRAYS),
      stores = random_below(2) ? 1 : 1 + random_below(MOST_ARRAYS);
  int length = loads + random_below(c->space.size < 2000 && random_below(2) ? 126 : 4);
  c->in_place = random_below(3) == 0;
  for (int i = 0; i < loads; i++) {
    c->loads[i] = random_array(&c->space, integers[random_below(4)], i > 0 || !c->in_place);
    c->code[i] = (wf_instruction){WF_OP_LOAD, c->loads[i].dtype, {(uint8_t)i}};
  }
  extend_program(c->code, loads, length);
  for (int i = 0; i < stores; i++) {
    bool shares = i == 0 && c->in_place;
    do {
      c->stored[i] = (uint8_t)random_value(c->code, length, shares ? c->loads->dtype : WF_NO_DTYPE);
    } while (c->code[c->stored[i]].dtype == WF_BOOL);
    c->stores[i] =
        shares ? copy_of(c->loads[0]) : random_array(&c->space, c->code[c->stored[i]].dtype, false);
  }
  c->program = (wf_program){c->space.ndim, c->space.shape,     length, loads, 0, stores,
                            c->code,       .stored = c->stored};
}

static void map_by_loop(const map_case *c, const array *results) {
  int64_t values[WF_MAX_INSTRUCTIONS] = {0};
  for (int64_t position = 0; position < c->space.size; position++) {
    for (int i = 0; i < c->program.instruction_count; i++) {
      values[i] = i < c->program.load_count
                      ? get(&c->loads[i], offset_of(&c->space, &c->loads[i], position))
                      : interpret(&c->code[i], values);
    }
    for (int i = 0; i < c->program.store_count; i++) {
      set(&results[i], offset_of(&c->space, &results[i], position), values[c->stored[i]]);
    }
  }
}

// The gaps between a store's elements are compared too.
static void check_map(wf_context *context, const map_case *c, const array *expected) {
  array got[MOST_ARRAYS] = {0};
  wf_operand loads[MOST_ARRAYS], stores[MOST_ARRAYS];
  void *addresses[2 * MOST_ARRAYS];
  wf_program program = c->program;
  for (int i = 0; i < program.store_count; i++) {
    got[i] = copy_of(c->stores[i]);
    stores[i] = operand_of(&c->space, &got[i], MOST_ARRAYS + i, addresses);
  }
  for (int i = 0; i < program.load_count; i++) {
    loads[i] = operand_of(&c->space, i == 0 && c->in_place ? got : &c->loads[i], i, addresses);
  }
  program.loads = loads;
  program.stores = stores;
  run_steps(context, &(wf_step){.kernel = WF_KERNEL_MAP, .program = &program}, 1, addresses);
  for (int i = 0; i < program.store_count; i++) {
    size_t bytes = (size_t)got[i].span * wf_dtype_size(got[i].dtype);
    assert_memory_equal(got[i].memory, expected[i].memory, bytes);
    free(got[i].memory);
  }
}

TEST(maps_agree_with_a_loop) {
  for (int trial = 0; trial < 600; trial++) {
    map_case c = {0};
    array expected[MOST_ARRAYS] = {0};
    draw_map(&c);
    for (int i = 0; i < c.program.store_count; i++) expected[i] = copy_of(c.stores[i]);
    map_by_loop(&c, expected);
    for (int i = 0; i < context_count; i++) check_map(&contexts[i], &c, expected);
    for (int i = 0; i < MOST_ARRAYS; i++) {
      free(c.loads[i].memory);
      free(c.stores[i].memory);
      free(expected[i].memory);
    }
  }
}

// Reduces the input, or its negation so that it goes through the pipeline. The caller frees the
// result.
static array reduce(wf_context *context, const space *s, const array *input, bool negates,
                    wf_reduce_attributes attributes) {
  space kept = {1, {1}, 1};
  for (int axis = 0; axis < s->ndim; axis++) {
    if (!(attributes.axes >> axis & 1)) kept.shape[0] *= s->shape[axis];
  }
  array output = {
      attributes.op >= WF_REDUCE_ARGMAX ? WF_UINT32 : input->dtype, {1}, 0, kept.shape[0], NULL};
  output.memory = malloc((size_t)output.span * wf_dtype_size(output.dtype));
  void *addresses[2];
  wf_operand load = operand_of(s, input, 0, addresses);
  wf_instruction code[] = {{WF_OP_LOAD, input->dtype, {0}}, {WF_OP_NEG, input->dtype, {0}}};
  wf_program program = {s->ndim, s->shape, 1 + negates, 1, .instructions = code, .loads = &load};
  wf_step step = {WF_KERNEL_REDUCE, "reduce", &attributes,
                  .output = operand_of(&kept, &output, 1, addresses), .program = &program};
  run_steps(context, &step, 1, addresses);
  return output;
}

static int64_t *reduce_by_loop(const space *s, const array *input, bool negates,
                               wf_reduce_attributes attributes) {
  array outputs = {0}, rows = {0};
  int64_t output_count = 1, row_count = 1;
  for (int axis = s->ndim - 1; axis >= 0; axis--) {
    bool reduced = attributes.axes >> axis & 1;
    (reduced ? &rows : &outputs)->strides[axis] = reduced ? row_count : output_count;
    *(reduced ? &row_count : &output_count) *= s->shape[axis];
  }
  int64_t *results = calloc(2 * (size_t)output_count, sizeof *results),
          *best = results + output_count;
  assert_non_null(results);
  bool greatest = attributes.op == WF_REDUCE_MAX || attributes.op == WF_REDUCE_ARGMAX;
  for (int64_t position = 0; position < s->size; position++) {
    int64_t value = get(input, offset_of(s, input, position)) * (negates ? -1 : 1);
    int64_t at = offset_of(s, &outputs, position), row = offset_of(s, &rows, position);
    if (attributes.op == WF_REDUCE_SUM) {
      results[at] += value;
    } else if (row == 0 || (greatest ? value > best[at] : value < best[at])) {
      best[at] = value;
      results[at] = attributes.op >= WF_REDUCE_ARGMAX ? row : value;
    }
  }
  return results;
}

TEST(reductions_agree_with_a_loop) {
  static const wf_dtype dtypes[] = {WF_FLOAT32, WF_FLOAT64, WF_INT32, WF_INT64};
  static const wf_reduce_op ops[] = {WF_REDUCE_SUM, WF_REDUCE_SUM,    WF_REDUCE_MAX,
                                     WF_REDUCE_MIN, WF_REDUCE_ARGMAX, WF_REDUCE_ARGMIN};
  for (int trial = 0; trial < 800; trial++) {
    space s = random_space();
    if (s.ndim == 0) continue;
    array input = random_array(&s, dtypes[random_below(4)], true);
    for (int i = 0; i < 4; i++) set(&input, random_below((int)input.span), i % 2 ? 40 : -40);
    wf_reduce_attributes attributes = {.op = ops[random_below(6)]};
    attributes.axes = attributes.op >= WF_REDUCE_ARGMAX ? 1U << random_below(s.ndim)
                                                        : (uint32_t)random_below(1 << s.ndim);
    bool negates = random_below(2);
    int64_t *expected = reduce_by_loop(&s, &input, negates, attributes);
    for (int i = 0; i < context_count; i++) {
      array got = reduce(&contexts[i], &s, &input, negates, attributes);
      for (int64_t at = 0; at < got.span; at++) assert_int_equal(get(&got, at), expected[at]);
      free(got.memory);
    }
    free(expected);
    free(input.memory);
  }
}

// Outputs this large bypass the cache, if they are aligned.
TEST(a_very_large_map_is_stored_at_any_alignment) {
  const space s = {2, {8193, 1025}, 0};
  const int64_t size = s.shape[0] * s.shape[1];
  array row = random_array(&(space){1, {1025}, 1025}, WF_INT16, false);
  array input = {WF_INT16, {0, row.strides[0]}, row.origin, .memory = row.memory};
  array output = {
      WF_INT32, {1025, 1}, .memory = aligned_alloc(64, (size_t)wf_round_up(4 * size + 4, 64))};
  wf_instruction code[] = {{WF_OP_LOAD, WF_INT16, {0}}, {WF_OP_CAST, WF_INT32, {0}}};
  for (int trial = 0; trial < 2 * context_count; trial++) {
    void *addresses[2];
    output.origin = trial % 2;
    wf_operand load = operand_of(&s, &input, 0, addresses),
               store = operand_of(&s, &output, 1, addresses);
    wf_program program = {2, s.shape, 2, 1, 0, 1, code, &load, NULL, &store, (uint8_t[]){1}};
    run_steps(&contexts[trial / 2], &(wf_step){.program = &program}, 1, addresses);
    for (int64_t at = size - 1; at >= 0; at -= 37) {
      assert_int_equal(get(&output, output.origin + at), get(&input, offset_of(&s, &input, at)));
    }
  }
  free(row.memory);
  free(output.memory);
}

TEST(long_sums_stay_accurate) {
  static const int64_t widths[] = {1, 6, 16, 300, 5000};
  static float tenths[5000];
  for (size_t i = 0; i < WF_COUNT_OF(tenths); i++) tenths[i] = 0.1F;
  for (size_t i = 0; i < WF_COUNT_OF(widths); i++) {
    space s = {2, {40000000 / widths[i], widths[i]}, 0};
    array input = {WF_FLOAT32, {0, 1}, .memory = tenths};
    for (int k = 0; k < context_count; k++) {
      array got =
          reduce(&contexts[k], &s, &input, false, (wf_reduce_attributes){WF_REDUCE_SUM, 1, 0});
      double mean = ((float *)got.memory)[widths[i] - 1] / (double)s.shape[0];
      assert_true(fabs(mean / 0.1F - 1) < 4e-6);
      free(got.memory);
    }
  }
}

TEST(a_bad_index_is_reported_and_stops_a_commit) {
  const space s = {1, {3}, 3};
  for (int trial = 0; trial < 2 * context_count; trial++) {
    bool bad = trial % 2;
    int64_t indices[] = {-5, bad ? INT64_MIN : -1, 4}, length = 5, old[] = {7, 8, 9};
    void *addresses[3];
    array arrays[] = {{WF_INT64, {1}, .memory = indices},
                      {WF_INT64, {0}, .memory = &length},
                      {WF_INT64, {1}, .memory = old}};
    wf_operand operands[3];
    for (int i = 0; i < 3; i++) operands[i] = operand_of(&s, &arrays[i], i, addresses);
    wf_instruction check[] = {{WF_OP_LOAD, WF_INT64, {0}},
                              {WF_OP_LOAD, WF_INT64, {1}},
                              {WF_OP_CHECK_INDEX, WF_INT64, {0, 1}}};
    wf_instruction commit[] = {check[0], check[1], {WF_OP_COMMIT, WF_INT64, {0, 1}}};
    wf_program first = {1, s.shape, 3, 2, 0, 1, check, operands, NULL, operands, (uint8_t[]){2}};
    wf_program second = first;
    second.instructions = commit;
    second.loads = (wf_operand[]){operands[0], operands[2]};
    second.stores = &operands[2];
    wf_step steps[] = {{.program = &first, .fault_bit = 4}, {.program = &second}};
    wf_fault fault = run_steps(&contexts[trial / 2], steps, 2, addresses);
    assert_int_equal(fault.mask, bad ? 4 : 0);
    assert_true(fault.index == (bad ? INT64_MIN : 0) && fault.length == (bad ? 5 : 0));
    assert_memory_equal(indices, ((int64_t[]){0, bad ? 0 : 4, 4}), sizeof indices);
    assert_memory_equal(old, (bad ? (int64_t[]){7, 8, 9} : indices), sizeof old);
  }
}

TEST(bad_settings_are_named) {
  int count;
  setenv("WEFT_ISA", "sse9", 1);
  assert_fails(wf_cpu_backend.count_devices(&count), WF_DEVICE_ERROR, "WEFT_ISA is \"sse9\"");
  unsetenv("WEFT_ISA");
  static const char *const counts[] = {"0", "-1", "2x", "99999999999999999999"};
  for (size_t i = 0; i < WF_COUNT_OF(counts); i++) {
    setenv("WEFT_THREADS", counts[i], 1);
    assert_fails(wf_cpu_backend.open(&(wf_context){0}), WF_DEVICE_ERROR, "WEFT_THREADS");
  }
  unsetenv("WEFT_THREADS");
}

int main(void) {
  setenv("WEFT_THREADS", "3", 1);
  context_count = open_instruction_sets(contexts);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(maps_agree_with_a_loop),
      cmocka_unit_test(reductions_agree_with_a_loop),
      cmocka_unit_test(a_very_large_map_is_stored_at_any_alignment),
      cmocka_unit_test(long_sums_stay_accurate),
      cmocka_unit_test(a_bad_index_is_reported_and_stops_a_commit),
      cmocka_unit_test(bad_settings_are_named),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
