// Times the loops of loops.h in both styles: the fastest of several runs, taken in turn.
#include <math.h>
#include <stdio.h>
#include <time.h>
#include <weft/weft.h>

#include "loops.h"

enum { RUNS = 5, STEPS = 30 };

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

// Plans are forgotten first, since a real decoder meets each length once.
static double microseconds_per_step(const loop *subject, int width) {
  wf_clear_caches();
  subject->start(width);
  double last = subject->step(), start = seconds();
  for (int i = 0; i < STEPS; i++) last = subject->step();
  double elapsed = seconds() - start;
  subject->stop();
  return isnan(last) ? NAN : 1e6 * elapsed / STEPS;
}

int main(void) {
  const loop *const loops[] = {training, decoding};
  setvbuf(stdout, NULL, _IOLBF, 0);
  printf("%-10s %6s %10s %10s %6s\n", "loop", "width", "native us", "mlx-c us", "ratio");
  for (int which = 0; which < 2; which++) {
    for (int width = 32; width <= 512; width *= 4) {
      double best[] = {NAN, NAN};
      for (int run = 0; run < 2 * RUNS; run++)
        best[run % 2] = fmin(best[run % 2], microseconds_per_step(&loops[which][run % 2], width));
      printf("%-10s %6d %10.1f %10.1f %6.2f\n", loops[which]->name, width, best[0], best[1],
             best[1] / best[0]);
    }
  }
  return 0;
}
