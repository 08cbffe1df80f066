// A user's program, built against an installed Weft. Its argument is the version to expect.
#include <stdio.h>
#include <string.h>
#include <weft/weft.h>

int main(int argc, char **argv) {
  WF_SCOPE;
  double product = wf_item(wf_mul(wf_scalar(6, WF_FLOAT32), 7));
  printf("Weft %s: 6 * 7 = %g\n", wf_version(), product);
  return argc == 2 && strcmp(argv[1], wf_version()) == 0 && product == 42 ? 0 : 1;
}
