// Comes after a factorisation. For LU, makes the pivots count from 0 and derives the order of the
// rows; for the others, turns each matrix's status into a fault.

typedef long long i64;

struct arguments {
  const int *statuses, *exchanges;
  unsigned *pivots, *order;
  fault *record;
  i64 count, rows, steps;  // `rows` is 0 unless it follows LU
  i64 fault_bit, fault_kind;
};

// A search for the greatest of some NaNs may end anywhere.
static __device__ int pivot_at(const arguments &a, i64 matrix, int step) {
  const int row = a.exchanges[matrix * a.steps + step];
  return row > step && row <= a.rows ? row - 1 : step;
}

extern "C" __global__ void wf_kernel(arguments a) {
  const i64 first = (i64)blockIdx.x * blockDim.x + threadIdx.x, step = (i64)gridDim.x * blockDim.x;
  for (i64 i = first; a.rows == 0 && i < a.count; i += step) {
    if (a.statuses[i] == 0 || atomicOr(&a.record->mask, (unsigned)a.fault_bit) != 0) continue;
    a.record->kind = (unsigned)a.fault_kind;
    a.record->index = i;
  }
  // Each row follows itself back through the exchanges.
  for (i64 i = first; i < a.count * a.rows; i += step) {
    const i64 matrix = i / a.rows;
    int row = (int)(i % a.rows);
    if (row < a.steps) a.pivots[matrix * a.steps + row] = pivot_at(a, matrix, row);
    for (int k = (int)a.steps - 1; k >= 0; k--) {
      const int other = pivot_at(a, matrix, k);
      row = row == k ? other : row == other ? k : row;
    }
    a.order[i] = row;
  }
}
