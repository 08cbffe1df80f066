// Lowers a plain matmul within a step, as a step of its own whose operands lie in the workspace.
#include "backend/gpu/kernels.h"
#include "base/util.h"

enum { LEFT, RIGHT, RESULT, OPERAND_COUNT };

// A step with all that it points to.
typedef struct whole_step {
  wf_step step;
  wf_operand operands[OPERAND_COUNT];
  int64_t shapes[OPERAND_COUNT][3], strides[OPERAND_COUNT][3];
} whole_step;

static int64_t rows_of(const wf_gpu_inner_matmul *matmul, int operand) {
  return operand == RIGHT ? matmul->depth : matmul->rows;
}

static int64_t columns_of(const wf_gpu_inner_matmul *matmul, int operand) {
  return operand == LEFT ? matmul->depth : matmul->columns;
}

void wf_gpu_place_inner_matmul(wf_gpu_inner_matmul *matmul) {
  for (int i = 0; i < OPERAND_COUNT; i++) {
    int64_t count = matmul->batch_count * rows_of(matmul, i) * columns_of(matmul, i);
    size_t bytes = (size_t)wf_round_up(count * (int64_t)sizeof(float), 256);
    matmul->offsets[i + 1] = matmul->offsets[i] + bytes;
  }
}

const wf_step *wf_gpu_inner_step(const wf_gpu_inner_matmul *matmul, wf_arena *arena) {
  whole_step *made = WF_ARENA_NEW(arena, whole_step, 1);
  if (!made) return NULL;
  for (int i = 0; i < OPERAND_COUNT; i++) {
    int64_t *shape = made->shapes[i], *strides = made->strides[i];
    bool is_transposed = i != RESULT && matmul->is_transposed[i];
    shape[0] = matmul->batch_count, shape[1] = rows_of(matmul, i), shape[2] = columns_of(matmul, i);
    strides[0] = shape[1] * shape[2];
    strides[1] = is_transposed ? 1 : shape[2];
    strides[2] = is_transposed ? shape[1] : 1;
    made->operands[i] = (wf_operand){WF_FLOAT32, 3, shape, strides, i, 16};
  }
  made->step = (wf_step){.kernel = WF_KERNEL_MATMUL,
                         .name = "matmul",
                         .input_count = 2,
                         .inputs = made->operands,
                         .output = made->operands[RESULT]};
  return &made->step;
}

// The slots are the arena's own copies.
static void move_to_workspace(const wf_gpu_inner_matmul *matmul, const wf_gpu_launch *launch) {
  wf_gpu_slot *slots = (wf_gpu_slot *)launch->slots;
  for (wf_gpu_slot *slot = slots; slot < slots + launch->slot_count; slot++) {
    if (slot->kind == WF_SLOT_WORKSPACE) slot->value += (int64_t)matmul->offsets[OPERAND_COUNT];
    if (slot->kind != WF_SLOT_ADDRESS) continue;
    *slot = (wf_gpu_slot){WF_SLOT_WORKSPACE, slot->written, (int64_t)matmul->offsets[slot->value]};
  }
}

wf_status wf_gpu_add_inner_matmul(wf_gpu_job *job, const wf_gpu_inner_matmul *matmul) {
  const wf_step *step = wf_gpu_inner_step(matmul, job->arena);
  if (!step)
    return wf_fail(WF_MEMORY_ERROR, "[%s] out of memory while writing a kernel", job->step->name);
  wf_gpu_lowering inner, *outer = job->lowering;
  wf_status status = wf_gpu_lower(job->target, step, job->arena, &inner);
  if (status != WF_OK) return status;
  outer->matmul = *matmul;
  outer->matmul.first_launch = outer->launch_count;
  outer->matmul.launch_count = inner.launch_count;
  outer->workspace_bytes = matmul->offsets[OPERAND_COUNT] + inner.workspace_bytes;
  for (int i = 0; i < inner.launch_count; i++) {
    move_to_workspace(matmul, &inner.launches[i]);
    outer->launches[outer->launch_count++] = inner.launches[i];
  }
  return WF_OK;
}
