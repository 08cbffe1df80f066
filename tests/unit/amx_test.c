// Products of bfloat16 with and without the system's permission to use AMX. Its tiles read
// subnormals as zero, which shows whether they ran.
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unit/testing.h"

enum { AS_FLOAT32, BY_TILES, NO_AMX, WRONG };

static int multiply(void) {
  WF_SCOPE;
  wf_cpu_info cpu = {.size = sizeof cpu};
  if (wf_get_cpu_info(&cpu) != WF_OK) return NO_AMX;
  wf_array large = wf_full(WF_SHAPE(32, 32), 0x1p100, WF_BFLOAT16);
  wf_array normal = wf_matmul(wf_full(WF_SHAPE(32, 32), 0x1p-100, WF_BFLOAT16), large);
  wf_array subnormal = wf_matmul(wf_full(WF_SHAPE(32, 32), 0x1p-130, WF_BFLOAT16), large);
  if (wf_item(wf_min(normal)) != 32) return WRONG;
  double sum = wf_item(wf_max(subnormal));
  return sum == 0x1p-25 ? AS_FLOAT32 : sum == 0 ? BY_TILES : WRONG;
}

// The permission is a whole process's, so each case has its own.
static void expect_in_child(int expected, const stack_t *signal_stack) {
  pid_t child = fork();
  if (child == 0) {
    setenv("WEFT_DEVICE", "cpu", 1);
    setenv("WEFT_ISA", "amx", 1);
    if (signal_stack) sigaltstack(signal_stack, NULL);
    _exit(multiply());
  }
  int status = 0;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_true(WIFEXITED(status));
  if (WEXITSTATUS(status) == NO_AMX) skip();
  assert_int_equal(WEXITSTATUS(status), expected);
}

TEST(multiplies_by_tiles) { expect_in_child(BY_TILES, NULL); }

TEST(multiplies_in_float32_if_a_small_signal_stack_rules_tiles_out) {
  static char memory[8192];
  expect_in_child(AS_FLOAT32, &(stack_t){.ss_sp = memory, .ss_size = sizeof memory});
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(multiplies_by_tiles),
      cmocka_unit_test(multiplies_in_float32_if_a_small_signal_stack_rules_tiles_out)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
