// A job whose program starts and ends MPI itself.
#include <dlfcn.h>

#include "members.h"

enum { THREAD_SERIALIZED = 2 };

TEST(weft_uses_it_until_it_ends_and_then_fails) {
  void *mpi = dlopen("libmpi.so.40", RTLD_NOW | RTLD_GLOBAL);
  assert_non_null(mpi);
  int (*start)(int *, char ***, int, int *) = (__typeof__(start))dlsym(mpi, "MPI_Init_thread");
  int (*finish)(void) = (__typeof__(finish))dlsym(mpi, "MPI_Finalize");
  assert_int_equal(start(NULL, NULL, THREAD_SERIALIZED, &(int){0}), 0);
  join(NULL);
  assert_values(wf_all_sum(FLOATS(1), world), size);
  assert_int_equal(finish(), 0);

  assert_fails(WF_EVAL(wf_all_sum(FLOATS(1), world)), WF_DEVICE_ERROR, "has ended MPI");
  assert_null(wf_process_group_split(world, 0, 0));
  assert_fails(wf_last_status(), WF_DEVICE_ERROR, "has ended MPI");
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(weft_uses_it_until_it_ends_and_then_fails)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
