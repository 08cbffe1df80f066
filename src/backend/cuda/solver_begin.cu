// Comes before a call to cuSOLVER or cuBLAS. Copies the matrices that the call overwrites, checks
// what it would not, and lists each matrix's address for a batched routine. It counts in real
// numbers, of which a complex element has two.

typedef long long i64;

struct arguments {
  const char *from;
  char *to;
  const char *triangles;   // of a triangular solve
  const char **addresses;  // those of the copies, and then those of the triangles
  fault *record;
  i64 count, matrix_reals, real_bytes, element_reals;
  i64 side;  // of the triangles, or 0
  i64 checks_finite, checks_diagonal, fault_bit, fault_kind;
};

static __device__ void report(const arguments &a, i64 matrix) {
  if (atomicOr(&a.record->mask, (unsigned)a.fault_bit) != 0) return;
  a.record->kind = (unsigned)a.fault_kind;
  a.record->index = matrix;
}

template <typename real>
static __device__ void begin(const arguments &a) {
  const i64 first = (i64)blockIdx.x * blockDim.x + threadIdx.x, step = (i64)gridDim.x * blockDim.x;
  const real *from = (const real *)a.from, *triangles = (const real *)a.triangles;
  real *to = (real *)a.to;
  for (i64 i = first; i < a.count * a.matrix_reals; i += step) {
    real value = from[i];
    if (a.checks_finite && !isfinite(value)) {
      report(a, i / a.matrix_reals);
      value = 0;  // an iteration might never end
    }
    to[i] = value;
  }
  const i64 triangle_reals = a.side * a.side * a.element_reals;
  for (i64 i = first; i < a.count; i += step) {
    a.addresses[i] = (const char *)(to + i * a.matrix_reals);
    a.addresses[a.count + i] = (const char *)(triangles + i * triangle_reals);
  }
  for (i64 i = first; a.checks_diagonal && i < a.count * a.side; i += step) {
    const i64 matrix = i / a.side;
    const real *pivot =
        triangles + matrix * triangle_reals + i % a.side * (a.side + 1) * a.element_reals;
    if (pivot[0] == 0 && pivot[a.element_reals - 1] == 0) report(a, matrix);
  }
}

extern "C" __global__ void wf_kernel(arguments a) {
  if (a.real_bytes == 8) {
    begin<double>(a);
  } else {
    begin<float>(a);
  }
}
