// Result dtypes, against tables that were read from MLX 0.32.
#include "unit/testing.h"

// The dtypes in their order, after a mark for an op that refuses.
enum { NO, B, U8, U16, U32, U64, I8, I16, I32, I64, F16, F32, F64, BF16, C64, COUNT = C64 };

static wf_array sample(int dtype) { return wf_ones(WF_SHAPE(2, 2), (wf_dtype)dtype); }

static void has_dtype(wf_array a, int dtype) {
  assert_string_equal(wf_dtype_name(wf_dtype_of(a)), wf_dtype_name((wf_dtype)dtype));
}

TEST(pairs_of_arrays_promote_as_in_mlx) {
  static const int table[COUNT][COUNT] = {
      {B, U8, U16, U32, U64, I8, I16, I32, I64, F16, F32, F64, BF16, C64},
      {U8, U8, U16, U32, U64, I16, I16, I32, I64, F16, F32, F64, BF16, C64},
      {U16, U16, U16, U32, U64, I32, I32, I32, I64, F16, F32, F64, BF16, C64},
      {U32, U32, U32, U32, U64, I64, I64, I64, I64, F16, F32, F64, BF16, C64},
      {U64, U64, U64, U64, U64, F32, F32, F32, F32, F16, F32, F64, BF16, C64},
      {I8, I16, I32, I64, F32, I8, I16, I32, I64, F16, F32, F64, BF16, C64},
      {I16, I16, I32, I64, F32, I16, I16, I32, I64, F16, F32, F64, BF16, C64},
      {I32, I32, I32, I64, F32, I32, I32, I32, I64, F16, F32, F64, BF16, C64},
      {I64, I64, I64, I64, F32, I64, I64, I64, I64, F16, F32, F64, BF16, C64},
      {F16, F16, F16, F16, F16, F16, F16, F16, F16, F16, F32, F64, F32, C64},
      {F32, F32, F32, F32, F32, F32, F32, F32, F32, F32, F32, F64, F32, C64},
      {F64, F64, F64, F64, F64, F64, F64, F64, F64, F64, F64, F64, F64, C64},
      {BF16, BF16, BF16, BF16, BF16, BF16, BF16, BF16, BF16, F32, F32, F64, BF16, C64},
      {C64, C64, C64, C64, C64, C64, C64, C64, C64, C64, C64, C64, C64, C64},
  };
  for (int i = 0; i < COUNT; i++) {
    for (int j = 0; j < COUNT; j++) {
      WF_SCOPE;
      wf_array a = sample(B + i), b = sample(B + j);
      has_dtype(wf_add(a, b), table[i][j]);
      has_dtype(wf_where(a, a, b), table[i][j]);
      has_dtype(wf_concatenate(WF_ARRAYS(a, b), 0), table[i][j]);
      has_dtype(wf_greater(a, b), B);
    }
  }
}

// Applies `expression` to an `x` of each dtype in turn.
#define GIVES(expression, ...)                 \
  for (int i = 0; i < COUNT; i++) {            \
    WF_SCOPE;                                  \
    wf_array x = sample(B + i);                \
    const int expected[COUNT] = {__VA_ARGS__}; \
    has_dtype(expression, expected[i]);        \
  }

#define SAME B, U8, U16, U32, U64, I8, I16, I32, I64, F16, F32, F64, BF16, C64
#define INEXACT F32, F32, F32, F32, F32, F32, F32, F32, F32, F16, F32, F64, BF16, C64
#define WIDENED I32, U32, U32, U32, U64, I32, I32, I32, I64, F16, F32, F64, BF16, C64

TEST(numbers_count_only_for_their_category){
    GIVES(wf_add(x, (bool)true), SAME)
        GIVES(wf_add(x, 1), I32, U8, U16, U32, U64, I8, I16, I32, I64, F16, F32, F64, BF16, C64)
            GIVES(wf_add(0.5, x), INEXACT) GIVES(wf_clip(x, 0.0, 1), INEXACT)
                GIVES(wf_add(x, wf_weak_complex(0, 1)), C64, C64, C64, C64, C64, C64, C64, C64, C64,
                      C64, C64, C64, C64, C64)}

TEST(an_op_on_numbers_gives_an_array_that_is_not_weak) {
  wf_array half = sample(F16), number = wf_weak_float(0.5);
  has_dtype(wf_add(half, wf_mul(0.5, 2)), F32);
  has_dtype(wf_add(half, wf_astype(number, WF_FLOAT32)), F32);
  has_dtype(wf_add(half, wf_reshape(number, WF_SHAPE())), F32);
  has_dtype(wf_add(half, wf_sum(number)), F32);
}

TEST(a_number_keeps_its_precision_beside_a_wide_array) {
  assert_true(wf_item(wf_mul(wf_ones(WF_SHAPE(), WF_FLOAT64), 0.1)) == 0.1);
  assert_true(wf_item(wf_full(WF_SHAPE(1), 0.1, WF_FLOAT64)) == 0.1);
  assert_true(wf_item(wf_div(wf_full(WF_SHAPE(), 75, WF_INT8), 300)) == 0.25);
}

TEST(maps_give_the_dtypes_of_mlx){
    GIVES(wf_div(x, x), INEXACT) GIVES(wf_power(x, x), SAME) GIVES(wf_exp(x), INEXACT)
        GIVES(wf_erf(x), F32, F32, F32, F32, F32, F32, F32, F32, F32, F16, F32, F64, BF16, NO)
            GIVES(wf_abs(x), B, U8, U16, U32, U64, I8, I16, I32, I64, F16, F32, F64, BF16, F32)
                GIVES(wf_neg(x), NO, U8, U16, U32, U64, I8, I16, I32, I64, F16, F32, F64, BF16, C64)
                    GIVES(wf_floor(x), B, U8, U16, U32, U64, I8, I16, I32, I64, F16, F32, F64, BF16,
                          NO) GIVES(wf_left_shift(x, x), U8, U8, U16, U32, U64, I8, I16, I32, I64,
                                    NO, NO, NO, NO, NO)
                        GIVES(wf_bitwise_invert(x), B, U8, U16, U32, U64, I8, I16, I32, I64, NO, NO,
                              NO, NO, NO)}

TEST(reductions_and_products_give_the_dtypes_of_mlx) {
  GIVES(wf_sum(x), WIDENED)
  GIVES(wf_prod(x), WIDENED)
  GIVES(wf_mean(x), INEXACT)
  GIVES(wf_logsumexp(x), INEXACT)
  GIVES(wf_max(x), SAME)
  GIVES(wf_all(x), B, B, B, B, B, B, B, B, B, B, B, B, B, B)
  GIVES(wf_matmul(x, x), NO, NO, NO, NO, NO, NO, NO, NO, NO, F16, F32, F64, BF16, C64)
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(pairs_of_arrays_promote_as_in_mlx),
      cmocka_unit_test(numbers_count_only_for_their_category),
      cmocka_unit_test(an_op_on_numbers_gives_an_array_that_is_not_weak),
      cmocka_unit_test(a_number_keeps_its_precision_beside_a_wide_array),
      cmocka_unit_test(maps_give_the_dtypes_of_mlx),
      cmocka_unit_test(reductions_and_products_give_the_dtypes_of_mlx),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
