// The micro-kernel for AMX. Tiles 0-3 hold a square of C, 4-5 one of A, and 6-7 one of B.
#include <pthread.h>
#ifdef __linux__
#include <sys/syscall.h>
#include <unistd.h>
#endif

#include "backend/cpu/dense/bfloat16/choice.h"
#include "backend/cpu/dense/bfloat16/squares.h"
#include "backend/cpu/dense/real/blocks.h"

enum { LINE_BYTES = sizeof(u32v) };

// gcc's intrinsics for tiles do not tell it that they touch memory.
WF_INLINE void order_memory(void) { __asm__ volatile("" ::: "memory"); }

WF_INLINE void multiply_square(const wf_strip *strip, const wf_square *b, float *upper) {
  float *lower = upper + WF_LANES * strip->c_stride;
  const int64_t c_bytes = strip->c_stride * REAL_BYTES;
  if (strip->accumulate) {
    _tile_loadd(0, upper, c_bytes);
    _tile_loadd(1, upper + WF_LANES, c_bytes);
    _tile_loadd(2, lower, c_bytes);
    _tile_loadd(3, lower + WF_LANES, c_bytes);
  } else {
    _tile_zero(0);
    _tile_zero(1);
    _tile_zero(2);
    _tile_zero(3);
  }
  // B is read once, and streaming it leaves A in the L1 cache.
  for (const wf_square *a = strip->a, *end = a + strip->squares; a < end; a++, b++) {
    _tile_loadd(4, a->lines, LINE_BYTES);
    _tile_stream_loadd(6, b->lines, LINE_BYTES);
    _tile_dpbf16ps(0, 4, 6);
    _tile_stream_loadd(7, b->lines + WF_LANES, LINE_BYTES);
    _tile_dpbf16ps(1, 4, 7);
    _tile_loadd(5, a->lines + WF_LANES, LINE_BYTES);
    _tile_dpbf16ps(2, 5, 6);
    _tile_dpbf16ps(3, 5, 7);
  }
  _tile_stored(0, upper, c_bytes);
  _tile_stored(1, upper + WF_LANES, c_bytes);
  _tile_stored(2, lower, c_bytes);
  _tile_stored(3, lower + WF_LANES, c_bytes);
}

static void multiply(const wf_strip *strip) {
  order_memory();
  for (int64_t panel = 0; panel < strip->panels; panel++) {
    multiply_square(strip, strip->b + panel * strip->panel_stride, strip->c + panel * SIDE);
  }
  order_memory();
}

// Other code may use the tiles on the same thread, so each block sets their shapes anew.
static void configure_tiles(void) {
  static const struct {
    uint8_t palette, reserved[15];
    uint16_t row_bytes[16];
    uint8_t rows[16];
  } shapes = {.palette = 1,
              .row_bytes = {64, 64, 64, 64, 64, 64, 64, 64},
              .rows = {16, 16, 16, 16, 16, 16, 16, 16}};
  _tile_loadconfig(&shapes);
}

// Tiles in use add 8 KB to each switch of tasks, and keep the core from its deeper sleep.
static void release_tiles(void) { _tile_release(); }

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  static const wf_multiplier amx = {multiply, configure_tiles, release_tiles, .speed = 8};
  return wf_prepare_squares(&amx, step, arena, prepared);
}

static bool is_permitted;

// The grant covers every thread, and children of fork. Linux refuses it if a thread's stack for
// signals is too small for the tiles, and refuses such stacks afterwards, so it is asked for late.
static void ask_permission(void) {
#ifdef __linux__
  enum { REQUEST_STATE_PERMISSION = 0x1023, TILE_DATA = 18 };
  is_permitted = syscall(SYS_arch_prctl, REQUEST_STATE_PERMISSION, TILE_DATA) == 0;
#endif
}

const wf_cpu_kernel *wf_amx_matmul_for(const wf_step *step) {
  static const wf_cpu_kernel kernel = {prepare, wf_blocks_run, true};
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!wf_suits_squares(step)) return NULL;
  pthread_once(&once, ask_permission);
  return is_permitted ? &kernel : NULL;
}
