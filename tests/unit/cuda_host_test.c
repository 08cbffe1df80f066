// The parts of the CUDA back end that need no GPU: the order of commands, and BLAS layouts.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "backend/cuda/gemm_shape.h"
#include "backend/cuda/order.h"

static int draw(int bound) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (int)((state >> 33) % (uint64_t)bound);
}

static void accesses_cover_reversed_views_and_the_steps_workspace(void **state) {
  (void)state;
  const wf_operand input = {WF_FLOAT32, 2, (int64_t[]){3, 4}, (int64_t[]){-10, 2}, .address = 1};
  const wf_step step = {.kernel = WF_KERNEL_GATHER,
                        .input_count = 1,
                        .inputs = &input,
                        .output = {WF_UINT8, 1, (int64_t[]){5}, (int64_t[]){1}, .address = 0}};
  const wf_gpu_slot slots[] = {{WF_SLOT_ADDRESS, false, 1},
                               {WF_SLOT_SCALAR, false, 0},
                               {WF_SLOT_ADDRESS, true, 0},
                               {WF_SLOT_WORKSPACE, true, 16}};
  wf_arena arena = {0};
  wf_command command;
  assert_true(wf_command_init(&command, &(wf_gpu_launch){.slot_count = 4, .slots = slots}, &step,
                              (wf_workspace_part){512, 256}, &arena));
  const int64_t expected[][3] = {{0, -80, 28}, {2, 0, 5}, {3, -16, 240}};
  assert_int_equal(command.access_count, 3);
  for (int i = 0; i < 3; i++) {
    const wf_access *access = &command.accesses[i];
    assert_memory_equal(((int64_t[]){access->slot, access->low, access->high}), expected[i],
                        sizeof expected[i]);
  }

  char memory[1024];
  void *addresses[] = {memory, memory + 100};
  uint64_t scalar = 7;
  const wf_run run = {.addresses = addresses, .scalars = &scalar, .workspace = memory};
  wf_command_bind(&command, &run, 0);
  assert_int_equal(command.words[3], (uintptr_t)(memory + 528));
  wf_command_bind(&command, &run, 0);
  assert_true(!command.changed && !command.moved);
  scalar = 8;
  wf_command_bind(&command, &run, 0);
  assert_true(command.changed && !command.moved);
  addresses[1] = memory + 200;
  wf_command_bind(&command, &run, 0);
  assert_true(command.changed && command.moved);
  wf_arena_free(&arena);
}

static void accesses_cover_each_of_several_results(void **state) {
  (void)state;
  const wf_operand results[] = {{WF_FLOAT32, 1, (int64_t[]){5}, (int64_t[]){1}, .address = 1},
                                {WF_FLOAT32, 1, (int64_t[]){3}, (int64_t[]){1}, .address = 2}};
  const wf_step step = {.kernel = WF_KERNEL_ATTENTION,
                        .output = {WF_UINT8, 1, (int64_t[]){512}, (int64_t[]){1}, .address = 0},
                        .output_count = 2,
                        .outputs = results};
  const wf_gpu_slot slots[] = {{WF_SLOT_ADDRESS, true, 1}, {WF_SLOT_ADDRESS, true, 2}};
  wf_arena arena = {0};
  wf_command command;
  assert_true(wf_command_init(&command, &(wf_gpu_launch){.slot_count = 2, .slots = slots}, &step,
                              (wf_workspace_part){0}, &arena));
  assert_int_equal(command.accesses[0].high, 20);
  assert_int_equal(command.accesses[1].high, 12);
  wf_arena_free(&arena);
}

enum { COMMANDS = 100, ACCESSES = 3 };

static bool share_a_written_byte(const wf_command *a, const wf_command *b) {
  for (int i = 0; i < ACCESSES * ACCESSES; i++) {
    const wf_access *x = &a->accesses[i / ACCESSES], *y = &b->accesses[i % ACCESSES];
    for (int64_t byte = x->low; byte < x->high && (x->written || y->written); byte++) {
      int64_t offset = (int64_t)(a->words[x->slot] - b->words[y->slot]) + byte;
      if (offset >= y->low && offset < y->high) return true;
    }
  }
  return false;
}

// Warshall's algorithm.
static void close_paths(bool paths[COMMANDS][COMMANDS]) {
  for (int via = 0; via < COMMANDS; via++) {
    for (int i = via; i < COMMANDS; i++) {
      for (int j = 0; j < via && paths[i][via]; j++) paths[i][j] |= paths[via][j];
    }
  }
}

static void commands_wait_for_exactly_the_conflicts_seen_so_far(void **state) {
  (void)state;
  static wf_command commands[COMMANDS];
  static wf_access accesses[COMMANDS][ACCESSES];
  static uint64_t words[COMMANDS][ACCESSES];
  static bool needed[COMMANDS][COMMANDS], given[COMMANDS][COMMANDS];
  static wf_command_set order[COMMANDS];
  for (int run = 0; run < 40; run++) {
    for (int i = 0; i < COMMANDS; i++) {
      commands[i] = (wf_command){.words = words[i],
                                 .access_count = ACCESSES,
                                 .accesses = accesses[i],
                                 .moved = run == 0 || draw(40) == 0};
      for (int j = 0; j < ACCESSES && commands[i].moved; j++) {
        if (run == 0) accesses[i][j] = (wf_access){j, j == 0, -draw(4), 1 + draw(8)};
        words[i][j] = 100 + (uint64_t)draw(800);
      }
    }
    bool is_new = false;
    for (int i = 0; i < COMMANDS; i++) {
      for (int j = 0; j < i; j++) {
        if (!needed[i][j] && share_a_written_byte(&commands[i], &commands[j]))
          needed[i][j] = is_new = true;
      }
    }
    close_paths(needed);

    assert_int_equal(wf_order_tighten(order, commands, COMMANDS), is_new);
    memset(given, 0, sizeof given);
    for (int i = 0, parents[WF_ORDER_MAX_COMMANDS]; i < COMMANDS; i++) {
      int count = wf_order_parents(order, i, parents);
      for (int j = 0; j < count; j++) {
        given[i][parents[j]] = true;
        for (int k = 0; k < count; k++) assert_false(needed[parents[k]][parents[j]]);
      }
    }
    close_paths(given);
    assert_memory_equal(given, needed, sizeof given);
  }
}

// A 4-d operand that is mostly dense in some order of its axes, with gaps, repeats and reversals.
static void draw_strides(const int64_t shape[4], int64_t strides[4]) {
  static const int orders[][4] = {{3, 2, 1, 0}, {2, 3, 1, 0}, {3, 1, 2, 0}, {1, 3, 2, 0}};
  const int *order = orders[draw(4)];
  for (int64_t i = 0, stride = 1; i < 4; i++) {
    int twist = draw(12);
    stride += twist == 0;
    strides[order[i]] = twist == 1 ? -stride : twist <= 3 ? 0 : stride;
    if (strides[order[i]]) stride *= shape[order[i]];
  }
}

static int64_t blas_place(const wf_gemm_shape *shape, int which, int64_t matrix, int64_t row,
                          int64_t column) {
  const wf_gemm_input *input = &shape->inputs[which];
  return wf_gemm_offset(shape, which, matrix / shape->batch) +
         matrix % shape->batch * input->batch_stride +
         (input->transposed ? column * input->leading + row : row * input->leading + column);
}

static void check_layout(const wf_gemm_shape *shape, const wf_operand *a, const wf_operand *b) {
  const int64_t *size = a->shape, n = b->shape[3], count = size[0] * size[1] * size[2] * n;
  assert_int_equal(shape->call_count * shape->batch * shape->m * shape->n, count);
  assert_true(shape->inputs[0].leading >= (shape->inputs[0].transposed ? shape->m : shape->k));
  assert_true(shape->inputs[1].leading >= (shape->inputs[1].transposed ? shape->k : shape->n));
  for (int64_t i = 0; i < count * shape->k; i++) {
    int64_t k = i % shape->k, column = i / shape->k % n, rows = i / shape->k / n;
    int64_t row = rows % size[2], inner = rows / size[2] % size[1],
            outer = rows / size[2] / size[1];
    const int64_t *x = a->strides, *y = b->strides;
    assert_int_equal(blas_place(shape, 0, rows / shape->m, rows % shape->m, k),
                     outer * x[0] + inner * x[1] + row * x[2] + k * x[3]);
    assert_int_equal(blas_place(shape, 1, rows / shape->m, k, column),
                     outer * y[0] + inner * y[1] + k * y[2] + column * y[3]);
  }
}

static void a_blas_layout_reaches_the_elements_that_the_strides_do(void **state) {
  (void)state;
  int expressed = 0;
  for (int trial = 0; trial < 20000; trial++) {
    int64_t left[] = {1 + draw(3), 1 + draw(3), 1 + draw(3), 1 + draw(3)};
    int64_t right[] = {left[0], left[1], left[3], 1 + draw(3)}, strides[2][4];
    draw_strides(left, strides[0]);
    draw_strides(right, strides[1]);
    const wf_operand inputs[] = {{.ndim = 4, .shape = left, .strides = strides[0]},
                                 {.ndim = 4, .shape = right, .strides = strides[1]}};
    wf_gemm_shape shape;
    if (!wf_gemm_shape_of(&(wf_step){.inputs = inputs}, &shape)) continue;
    check_layout(&shape, &inputs[0], &inputs[1]);
    expressed++;
  }
  assert_true(expressed > 2000);
}

static void a_batch_with_shared_weights_is_one_matrix(void **state) {
  (void)state;
  for (int64_t rows = 1; rows <= 2; rows++) {
    const wf_operand inputs[] = {
        {.ndim = 3, .shape = (int64_t[]){5, rows, 7}, .strides = (int64_t[]){rows * 7, 7, 1}},
        {.ndim = 3, .shape = (int64_t[]){5, 7, 3}, .strides = (int64_t[]){0, 1, 7}}};
    wf_gemm_shape shape;
    assert_true(wf_gemm_shape_of(&(wf_step){.inputs = inputs}, &shape));
    assert_int_equal(shape.m, 5 * rows);
    assert_true(shape.batch == 1 && shape.call_count == 1 && shape.inputs[1].transposed);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(accesses_cover_each_of_several_results),
      cmocka_unit_test(accesses_cover_reversed_views_and_the_steps_workspace),
      cmocka_unit_test(commands_wait_for_exactly_the_conflicts_seen_so_far),
      cmocka_unit_test(a_blas_layout_reaches_the_elements_that_the_strides_do),
      cmocka_unit_test(a_batch_with_shared_weights_is_one_matrix),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
