// Steps of two simulations in plain ops, which no one kernel can win.
#include "row.h"

// The grid without its border, moved by one place or none along each axis.
static wf_array inside(wf_array grid, int64_t down, int64_t right) {
  grid = wf_narrow(grid, 0, 1 + down, wf_dim(grid, 0) - 2);
  return wf_narrow(grid, 1, 1 + right, wf_dim(grid, 1) - 2);
}

// Heat spreads over a grid whose border keeps its temperature.
static wf_array diffuse(bench_state *state) {
  wf_array u = bench_input(state, "x"), middle = inside(u, 0, 0);
  wf_array around =
      wf_add(wf_add(inside(u, -1, 0), inside(u, 1, 0)), wf_add(inside(u, 0, -1), inside(u, 0, 1)));
  wf_array next = wf_add(middle, wf_mul(wf_sub(around, wf_mul(middle, 4)), 0.1));
  return wf_slice_update(u, next, .start = WF_INTS(1, 1), .stop = WF_INTS(-1, -1));
}
BENCH_ROW("stencil", diffuse)

// Every body pulls on every other. Positions and velocities are (bodies, 3).
static wf_array attract(bench_state *state) {
  wf_array positions = bench_input(state, "positions");
  wf_array apart = wf_sub(positions, wf_expand_dims(positions, WF_AXES(1)));
  wf_array nearness = wf_rsqrt(wf_add(wf_sum(wf_square(apart), .axes = WF_AXES(2)), 0.01));
  wf_array pull =
      wf_mul(wf_mul(wf_mul(nearness, nearness), nearness), bench_input(state, "masses"));
  wf_array acceleration =
      wf_sum(wf_mul(apart, wf_expand_dims(pull, WF_AXES(2))), .axes = WF_AXES(1));
  wf_array velocities = wf_add(bench_input(state, "velocities"), wf_mul(acceleration, 0.01));
  return bench_outputs(state, WF_ARRAYS(wf_add(positions, wf_mul(velocities, 0.01)), velocities));
}
BENCH_ROW("n-body", attract)
