// mlx-c's groups and collectives, as each of two processes sees them.
#include "support.h"

MLX_TEST(two_members_exchange_arrays) {
  mlx_distributed_group group = mlx_distributed_group_new(), all = group, turned = group;
  assert_true(mlx_distributed_is_available("mpi"));
  OK(mlx_distributed_init(&group, true, "mpi"));
  assert_int_equal(mlx_distributed_group_size(group), 2);
  int rank = mlx_distributed_group_rank(group);
  mlx_array x = rank ? ROW(5, 1) : ROW(2, 3);
  HOLDS(RUN(mlx_distributed_all_sum, x, all), 7, 4);
  HOLDS(RUN(mlx_distributed_all_max, x, group), 5, 3);
  HOLDS(RUN(mlx_distributed_all_min, x, group), 2, 1);
  HOLDS(RUN(mlx_distributed_all_gather, x, group), 2, 3, 5, 1);
  HOLDS(RUN(mlx_distributed_sum_scatter, x, group), rank ? 4 : 7);
  if (rank) {
    HOLDS(RUN(mlx_distributed_recv, LIST(2), MLX_FLOAT32, 0, group), 2, 3);
    HOLDS(RUN(mlx_distributed_send, x, 0, group), 5, 1);
  } else {
    HOLDS(RUN(mlx_distributed_send, x, 1, group), 2, 3);
    HOLDS(RUN(mlx_distributed_recv_like, x, 1, group), 5, 1);
  }
  OK(mlx_distributed_group_split(&turned, group, 0, 1 - rank));
  HOLDS(RUN(mlx_distributed_all_gather, x, turned), 5, 1, 2, 3);
  OK(mlx_distributed_init(&group, false, "ring"));
  assert_int_equal(mlx_distributed_group_size(group), 1);
  OK(mlx_distributed_group_free(group) || mlx_distributed_group_free(turned));
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(two_members_exchange_arrays)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
