// A job whose program starts and ends MPI itself.
#include <dlfcn.h>

#include "members.h"

enum { THREAD_FUNNELED = 1, THREAD_SERIALIZED = 2 };

static int (*finish)(void);

static void start_mpi(int level) {
  void *mpi = dlopen("libmpi.so.40", RTLD_NOW | RTLD_GLOBAL);
  assert_non_null(mpi);
  int (*start)(int *, char ***, int, int *) = (__typeof__(start))dlsym(mpi, "MPI_Init_thread");
  finish = (__typeof__(finish))dlsym(mpi, "MPI_Finalize");
  assert_int_equal(start(NULL, NULL, level, &(int){0}), 0);
}

TEST(one_that_only_its_own_thread_may_call_is_refused) {
  start_mpi(THREAD_FUNNELED);
  assert_null(wf_distributed_init());
  assert_fails(wf_last_status(), WF_DEVICE_ERROR, "MPI_THREAD_SERIALIZED");
  assert_int_equal(finish(), 0);
}

TEST(weft_uses_it_until_it_ends_and_then_fails) {
  start_mpi(THREAD_SERIALIZED);
  join(NULL);
  assert_values(wf_all_sum(FLOATS(1), world), size);
  assert_int_equal(finish(), 0);

  assert_fails(WF_EVAL(wf_all_sum(FLOATS(1), world)), WF_DEVICE_ERROR, "has ended MPI");
  assert_null(wf_process_group_split(world, 0, 0));
  assert_fails(wf_last_status(), WF_DEVICE_ERROR, "has ended MPI");
}

// A process can start MPI only once, so an argument chooses the other test.
int main(int count, char **arguments) {
  (void)arguments;
  struct CMUnitTest tests[] = {cmocka_unit_test(weft_uses_it_until_it_ends_and_then_fails)};
  if (count > 1)
    tests[0] =
        (struct CMUnitTest)cmocka_unit_test(one_that_only_its_own_thread_may_call_is_refused);
  return cmocka_run_group_tests(tests, NULL, NULL);
}
