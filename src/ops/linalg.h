// What the files of linear algebra share. Apart from the checks, these take matrices that have been
// checked and widened, pass failures on, and leave their temporaries to the caller's scope.
#pragma once

#include "core/kernels/linalg.h"
#include "core/outputs.h"
#include "ops/ops.h"

// Fail unless `a` is a batch of matrices, or of square ones.
wf_status wf_check_matrices(const char *op, wf_array a);
wf_status wf_check_square(const char *op, wf_array a);

// Ends a function that opened `scope`: each of `results` is given as wf_matrix_result does, to its
// pointer if that is not NULL. The rest is as wf_close_with.
wf_status wf_give_matrices(wf_scope *scope, wf_status status, wf_array like, wf_array *results,
                           wf_array *const *pointers, size_t count);

// A result for an input of `dtype`: row-major, and rounded if that was a 16-bit float.
wf_array wf_matrix_result(wf_array result, wf_dtype dtype);

bool wf_wants_upper(const wf_triangle_options *options);

static inline wf_array wf_adjoint(wf_array a) { return wf_conjugate(wf_transposed(a)); }

// For each place in one of a's matrices, its column less its row.
wf_array wf_diagonal_offsets(wf_array a);

// `a`, with zeros outside one triangle.
wf_array wf_triangle(wf_array a, bool upper);

// An identity matrix for each of a's, with as many rows as they have.
wf_array wf_identity_for(wf_array a);

// The gradient for the lower triangle that stands for a Hermitian matrix, from that of the whole.
wf_array wf_fold_to_lower(wf_array gradient);

double wf_epsilon_of(wf_dtype dtype);

// The `infer` of every factorisation.
wf_status wf_infer_factors(wf_kernel_id kernel, const char *op, const wf_call *call,
                           wf_type *results);

// Applies a factorisation, and turns its matrices to the usual order on the way in and out.
void wf_factorise(const wf_primitive *primitive, wf_array a, bool full, wf_array *results,
                  int count);

// For a factorisation's rule: sets its results and their cotangents, in the usual order and with
// zeros for those that are NULL, and returns its input.
wf_array wf_unpack_factors(wf_array pack, const wf_array *cotangents, wf_array *results,
                           wf_array *slopes);

// X with A X = B, from one triangle of A. They have one dtype and one rank, and batches broadcast.
wf_array wf_substitute(wf_array a, wf_array b, wf_triangular_attributes how);

// Checks and prepares the operands of a system for that, calls `solve`, and gives its result.
wf_array wf_solve_system(const char *op, wf_array a, wf_array b, bool upper,
                         wf_array (*solve)(wf_array a, wf_array b, bool upper));

extern const wf_primitive wf_triangular_solve_primitive, wf_lu_primitive, wf_qr_primitive,
    wf_cholesky_primitive, wf_eigh_primitive, wf_eig_primitive, wf_svd_primitive;

// Views that give a result, whose own computation is hidden from transforms, a gradient in closed
// form. The result is input 0 and the matrix input 1.
extern const wf_primitive wf_solution_primitive, wf_determinant_primitive, wf_pinv_primitive;

// Their `infer`, for that many inputs and bytes of attributes.
wf_status wf_infer_closed_form(const char *op, const wf_call *call, int input_count,
                               size_t attribute_size, wf_type *result);
