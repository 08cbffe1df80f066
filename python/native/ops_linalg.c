// The bodies of core/linalg.py.
#include "binding.h"

// A tuple of the `count` results that `call` puts in `found`.
#define SEVERAL(count, call)           \
  ({                                   \
    wf_array found[count];             \
    call;                              \
    new_tuple((arrays){found, count}); \
  })

#define UPPER .upper = FLAG(upper)
#define TRIANGLE .upper = CHOICE(UPLO, "L", "U")

OP(norm_of_order, (a, order, nuclear, axis, keepdims),
   wf_linalg_norm(ARRAY(a), .order = MAYBE_REAL(order), .nuclear = FLAG(nuclear),
                  .axes = INTS(axis), .keepdims = FLAG(keepdims)))
OP(cross, (a, b, axis), wf_linalg_cross(ARRAY(a), ARRAY(b), .axis = MAYBE_INT(axis)))
OP(solve, (a, b), wf_linalg_solve(ARRAY(a), ARRAY(b)))
OP(solve_triangular, (a, b, upper), wf_linalg_solve_triangular(ARRAY(a), ARRAY(b), UPPER))
OP(inv, (a), wf_linalg_inv(ARRAY(a)))
OP(tri_inv, (a, upper), wf_linalg_tri_inv(ARRAY(a), UPPER))
OP(pinv, (a), wf_linalg_pinv(ARRAY(a)))
OP(det, (a), wf_linalg_det(ARRAY(a)))
OP(cholesky, (a, upper), wf_linalg_cholesky(ARRAY(a), UPPER))
OP(cholesky_inv, (a, upper), wf_linalg_cholesky_inv(ARRAY(a), UPPER))
OP(eigvals, (a), wf_linalg_eigvals(ARRAY(a)))
OP(eigvalsh, (a, UPLO), wf_linalg_eigvalsh(ARRAY(a), TRIANGLE))
FUNCTION(slogdet, (a), SEVERAL(2, wf_linalg_slogdet(ARRAY(a), found, found + 1)))
FUNCTION(lu, (a), SEVERAL(3, wf_linalg_lu(ARRAY(a), found, found + 1, found + 2)))
FUNCTION(lu_factor, (a), SEVERAL(2, wf_linalg_lu_factor(ARRAY(a), found, found + 1)))
FUNCTION(qr, (a), SEVERAL(2, wf_linalg_qr(ARRAY(a), found, found + 1)))
FUNCTION(eig, (a), SEVERAL(2, wf_linalg_eig(ARRAY(a), found, found + 1)))
FUNCTION(eigh, (a, UPLO), SEVERAL(2, wf_linalg_eigh(ARRAY(a), found, found + 1, TRIANGLE)))
FUNCTION(svd, (a, compute_uv),
         FLAG(compute_uv) ? SEVERAL(3, wf_linalg_svd(ARRAY(a), found, found + 1, found + 2))
                          : new_array(wf_linalg_svdvals(ARRAY(a))))
