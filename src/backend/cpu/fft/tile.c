// Mixed-radix butterflies over a tile, by decimation in time.
#include "backend/cpu/fft/tile.h"

#include <math.h>

// How much of a tile goes through its first stages together, in the first-level cache.
enum { BLOCK_LENGTH = (32 << 10) / sizeof(c32v) };

c32 wf_fft_root(int64_t k, int64_t length) {
  int64_t quarter = 4 * k / length;
  double angle = M_PI_2 * (double)(4 * k - quarter * length) / (double)length;
  c32 root = {(float)cos(angle), (float)-sin(angle)};
  for (quarter %= 4; quarter > 0; quarter--) root = (c32){root.im, -root.re};
  return root;
}

bool wf_plan_tile(int64_t length, wf_arena *arena, wf_tile_plan *plan) {
  c32 *roots = WF_ARENA_NEW(arena, c32, length);
  int64_t *places = WF_ARENA_NEW(arena, int64_t, length);
  if (!roots || !places) return false;
  *plan = (wf_tile_plan){.length = length, .roots = roots, .places = places};
  for (int64_t rest = length, radix; (radix = wf_fft_radix(rest)); rest /= radix) {
    plan->radices[plan->stage_count++] = (uint8_t)radix;
  }
  for (int64_t i = 0; i < length; i++) {
    roots[i] = wf_fft_root(i, length);
    int64_t digits = i;
    for (int stage = plan->stage_count - 1; stage >= 0; stage--) {
      places[i] = places[i] * plan->radices[stage] + digits % plan->radices[stage];
      digits /= plan->radices[stage];
    }
  }
  return true;
}

// a - i b and a + i b.
WF_INLINE void store_turned(c32v a, c32v b, c32v *minus, c32v *plus) {
  *minus = (c32v){a.re + b.im, a.im - b.re};
  *plus = (c32v){a.re - b.im, a.im + b.re};
}

WF_INLINE c32v add_multiple(c32v sum, c32v a, float factor) {
  f32v by = f32v_splat(factor);
  return (c32v){f32v_fma(a.re, by, sum.re), f32v_fma(a.im, by, sum.im)};
}

// The inputs of one butterfly are `span` apart, and input r is turned by roots[r * turn].
typedef struct butterfly {
  c32v *at;
  int64_t span, turn;
  const c32 *roots;
} butterfly;

WF_INLINE c32v input(butterfly inputs, int r) {
  c32v x = inputs.at[r * inputs.span];
  return inputs.turn ? c32v_mul(x, c32v_splat(inputs.roots[r * inputs.turn])) : x;
}

WF_INLINE void two_points(butterfly inputs) {
  c32v first = inputs.at[0], second = input(inputs, 1);
  inputs.at[0] = c32v_add(first, second);
  inputs.at[inputs.span] = c32v_sub(first, second);
}

WF_INLINE void four_points(butterfly inputs) {
  c32v x0 = inputs.at[0], x1 = input(inputs, 1), x2 = input(inputs, 2), x3 = input(inputs, 3);
  c32v even = c32v_add(x0, x2), odd = c32v_add(x1, x3);
  inputs.at[0] = c32v_add(even, odd);
  inputs.at[2 * inputs.span] = c32v_sub(even, odd);
  store_turned(c32v_sub(x0, x2), c32v_sub(x1, x3), &inputs.at[inputs.span],
               &inputs.at[3 * inputs.span]);
}

// Inputs r and radix - r meet conjugate roots, so their sum takes the cosine and their difference
// the sine. roots[unit] is the first root of the radix.
WF_INLINE void odd_points(butterfly inputs, int radix, int64_t unit) {
  c32v sums[WF_FFT_LARGEST_PRIME / 2], differences[WF_FFT_LARGEST_PRIME / 2];
  c32v first = inputs.at[0], total = first;
  for (int r = 0; r < radix / 2; r++) {
    c32v low = input(inputs, r + 1), high = input(inputs, radix - 1 - r);
    sums[r] = c32v_add(low, high);
    differences[r] = c32v_sub(high, low);
    total = c32v_add(total, sums[r]);
  }
  inputs.at[0] = total;
  for (int k = 1; k <= radix / 2; k++) {
    c32v cosines = first, sines = {0};
    for (int r = 0, power = k; r < radix / 2; r++) {
      cosines = add_multiple(cosines, sums[r], inputs.roots[power * unit].re);
      sines = add_multiple(sines, differences[r], inputs.roots[power * unit].im);
      power += power + k < radix ? k : k - radix;
    }
    store_turned(cosines, sines, &inputs.at[k * inputs.span],
                 &inputs.at[(radix - k) * inputs.span]);
  }
}

// Joins each `radix` neighbouring transforms of length `span`, among `count` elements.
WF_INLINE void join(const wf_tile_plan *plan, c32v *tile, int64_t count, int64_t span, int radix) {
  int64_t unit = plan->length / radix, step = unit / span;
  const c32 *roots = plan->roots;
  for (c32v *group = tile; group < tile + count; group += span * radix) {
    for (int64_t j = 0; j < span; j++) {
      butterfly inputs = {group + j, span, j * step, roots};
      if (radix == 2) {
        two_points(inputs);
      } else if (radix == 4) {
        four_points(inputs);
      } else {
        odd_points(inputs, radix, unit);
      }
    }
  }
}

static void run_stages(const wf_tile_plan *plan, c32v *tile, int64_t count, int stage,
                       int64_t span) {
  for (; span < count; span *= plan->radices[stage++]) {
    switch (plan->radices[stage]) {
    case 2: join(plan, tile, count, span, 2); break;
    case 3: join(plan, tile, count, span, 3); break;
    case 4: join(plan, tile, count, span, 4); break;
    case 5: join(plan, tile, count, span, 5); break;
    default: join(plan, tile, count, span, plan->radices[stage] | 1);  // known to be odd
    }
  }
}

void wf_transform_tile(const wf_tile_plan *plan, c32v *tile) {
  int stage = 0;
  int64_t block = 1;
  while (stage < plan->stage_count && block * plan->radices[stage] <= BLOCK_LENGTH) {
    block *= plan->radices[stage++];
  }
  for (int64_t at = 0; at < plan->length; at += block) run_stages(plan, tile + at, block, 0, 1);
  run_stages(plan, tile, plan->length, stage, block);
}
