// Small arithmetic helpers that every layer uses.
#pragma once

#include <stdint.h>

#define WF_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline int64_t wf_min64(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t wf_max64(int64_t a, int64_t b) { return a > b ? a : b; }

// For a >= 0 and b > 0.
static inline int64_t wf_ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0); }
static inline int64_t wf_round_up(int64_t a, int64_t b) { return wf_ceil_div(a, b) * b; }
