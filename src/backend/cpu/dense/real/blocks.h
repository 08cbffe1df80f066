// Sharing batched matrix products out among threads, in blocks.
//
// A task owns a block of one result and all of its depth, so threads never wait for each other.
// Only a small, deep product is cut along its depth too, into parts whose sums are then added. That
// cut ignores the number of threads, and so the bits do not depend on it.
#pragma once

#include "backend/cpu/dense/real/pack.h"
#include "backend/cpu/epilogue.h"

#define wf_blocks_describe WF_REAL_NAME(wf_blocks_describe)
#define wf_blocks_choose WF_REAL_NAME(wf_blocks_choose)
#define wf_blocks_deal WF_REAL_NAME(wf_blocks_deal)
#define wf_blocks_run WF_REAL_NAME(wf_blocks_run)

// A block that one thread works on.
typedef struct wf_matmul_block {
  const wf_launch *launch;
  int thread;
  wf_matrix a, b;
  int64_t row, column;  // in the output
  real *output;         // or a part's sums; NULL if the block goes through the epilogue
} wf_matmul_block;

// The state of a matmul kernel begins with this.
typedef struct wf_blocks {
  void (*multiply)(const void *state, const wf_matmul_block *own);
  const wf_epilogue *epilogue;

  const wf_operand *a_operand, *b_operand;
  wf_matrix a, b;  // with no elements yet
  int batch_ndim;
  int64_t batch_shape[WF_MAX_NDIM], a_strides[WF_MAX_NDIM], b_strides[WF_MAX_NDIM];
  int64_t products;

  int64_t parts, part_depth;
  int64_t rows, columns;  // of a block
  int64_t row_blocks, column_blocks, count, per_task, tasks;
  wf_scratch part_sums;
} wf_blocks;

// The blocks that suit a micro-kernel.
typedef struct wf_block_sizes {
  int64_t row_unit, most_rows;
  int64_t column_unit, most_columns;
  int speed;  // how many multiply-adds it does in the time of one in `real`
} wf_block_sizes;

// Reads the operands' shapes. There is one part so far.
void wf_blocks_describe(wf_blocks *self, const wf_step *step);

// Sets the parts, and the rows and columns with which the busiest thread ends soonest.
void wf_blocks_choose(wf_blocks *self, const wf_block_sizes *sizes);

// Deals the blocks out to tasks.
void wf_blocks_deal(wf_blocks *self, wf_prepared *prepared);

void wf_blocks_run(const void *state, const wf_launch *launch);

// How many tasks all the products are worth.
static inline int64_t wf_blocks_worth(const wf_blocks *self) {
  double rows = (double)self->products * (double)(self->a.rows + WF_PACK_WORK);
  return wf_tasks_for(rows * (double)(padded(self->b.columns) * self->b.rows));
}
