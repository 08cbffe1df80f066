// Times the loops of loops.h in both styles: each step counts with its fastest of several runs.
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <time.h>
#include <weft/weft.h>

#include "loops.h"

enum { RUNS = 7, STEPS = 20 };

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

// Plans are forgotten first, since a real decoder meets each length once.
static void run(const loop *subject, int width, double fastest[STEPS]) {
  wf_clear_caches();
  subject->start(width);
  subject->step();
  for (int i = 0; i < STEPS; i++) {
    double start = seconds();
    if (isnan(subject->step())) errx(1, "%s", wf_last_error());
    double elapsed = seconds() - start;
    if (!fastest[i] || elapsed < fastest[i]) fastest[i] = elapsed;
  }
  subject->stop();
}

static void compare(const loop styles[2], int width) {
  double fastest[2][STEPS] = {0}, mean[2] = {0};
  for (int i = 0; i < 2 * RUNS; i++) run(&styles[i % 2], width, fastest[i % 2]);
  for (int i = 0; i < 2 * STEPS; i++) mean[i % 2] += 1e6 * fastest[i % 2][i / 2] / STEPS;
  printf("%-10s %6d %10.1f %10.1f %6.2f\n", styles->name, width, mean[0], mean[1],
         mean[1] / mean[0]);
  fflush(stdout);
}

int main(void) {
  printf("%-10s %6s %10s %10s %6s\n", "loop", "width", "native us", "mlx-c us", "ratio");
  for (int width = 32; width <= 512; width *= 4) {
    compare(training, width);
    compare(decoding, width);
  }
  return 0;
}
