// Ops whose result is a grid of blocks: repeat, tile and the Kronecker product.
#include <inttypes.h>

#include "ops/ops.h"

// Each axis of the result is a pair of axes: which block, and where in it. Those of length 1 are
// left out, to spare rank.
typedef struct blocking {
  size_t count;
  int64_t grid[2 * WF_MAX_NDIM], block[2 * WF_MAX_NDIM];  // each has ones on the other's axes
  int64_t both[2 * WF_MAX_NDIM];
  wf_type result;
} blocking;

static void add_axis(blocking *how, int64_t blocks, int64_t places) {
  if (blocks == 1 && places == 1) return;
  how->grid[how->count] = blocks;
  how->block[how->count] = places;
  how->both[how->count++] = blocks * places;
}

static int64_t length_from_end(wf_ints shape, size_t back) {
  return back <= shape.count ? shape.items[shape.count - back] : 1;
}

// The two shapes have at most WF_MAX_NDIM axes, and no negative length.
static wf_status lay_out(const char *op, wf_ints grid, wf_ints block, blocking *how) {
  *how = (blocking){0};
  for (size_t back = grid.count > block.count ? grid.count : block.count; back > 0; back--) {
    int64_t blocks = length_from_end(grid, back), places = length_from_end(block, back);
    if (__builtin_mul_overflow(blocks, places, &how->result.shape[how->result.ndim++])) {
      return wf_fail(WF_VALUE_ERROR, "[%s] the result is too large", op);
    }
    add_axis(how, blocks, 1);
    add_axis(how, 1, places);
  }
  if (how->count <= WF_MAX_NDIM) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] shapes %s and %s have more than %d lengths that are not 1",
                 op, WF_INTS_TEXT(grid), WF_INTS_TEXT(block), WF_MAX_NDIM);
}

// `a`, which is the grid or the block, repeated along the other's axes.
static wf_array fill_blocks(const char *op, wf_array a, const int64_t *shape, const blocking *how) {
  WF_SCOPE;
  wf_array spread = wf_reshape(a, (wf_ints){shape, how->count});
  wf_array full = wf_broadcast_for(op, spread, (wf_ints){how->both, how->count});
  return wf_escape(wf_reshape(full, wf_type_shape(&how->result)));
}

wf_array(wf_repeat)(wf_array a, int64_t repeats, const wf_repeat_options *options) {
  WF_PROPAGATE(a);
  wf_repeat_options given;
  wf_copy_options(&given, sizeof given, options);
  if (repeats < 0) {
    return wf_error_array(WF_VALUE_ERROR, "[repeat] cannot repeat %" PRId64 " times", repeats);
  }
  int axis = 0;
  if (given.axis.is_set && wf_resolve_axis("repeat", given.axis.value, a->ndim, &axis)) {
    return wf_last_error_array();
  }
  wf_ints grid = given.axis.is_set ? wf_shape(a) : (wf_ints){&a->size, 1};
  int64_t block[WF_MAX_NDIM];
  for (int i = 0; i < WF_MAX_NDIM; i++) block[i] = i == axis ? repeats : 1;
  blocking how;
  if (lay_out("repeat", grid, (wf_ints){block, grid.count}, &how)) return wf_last_error_array();
  return fill_blocks("repeat", a, how.grid, &how);
}

wf_array wf_tile(wf_array a, wf_ints repeats) {
  WF_PROPAGATE(a);
  wf_type grid;
  blocking how;
  if (wf_make_type("tile", a->dtype, repeats, &grid) ||
      lay_out("tile", repeats, wf_shape(a), &how)) {
    return wf_last_error_array();
  }
  return fill_blocks("tile", a, how.block, &how);
}

wf_array wf_kron(wf_array a, wf_array b) {
  WF_PROPAGATE(a, b);
  blocking how;
  if (lay_out("kron", wf_shape(a), wf_shape(b), &how)) return wf_last_error_array();
  WF_SCOPE;
  wf_array blocks = wf_mul(wf_reshape(a, (wf_ints){how.grid, how.count}),
                           wf_reshape(b, (wf_ints){how.block, how.count}));
  return wf_escape(wf_reshape(blocks, wf_type_shape(&how.result)));
}
