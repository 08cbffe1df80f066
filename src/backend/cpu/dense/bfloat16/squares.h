// The packed form of bfloat16 matrices, and the micro-kernels that multiply it.
//
// Each 32-bit lane holds a pair of elements that are neighbours in depth. A matrix is cut into
// panels, of SIDE rows of A or SIDE columns of B, and a panel along its depth into squares. Those
// at the edges end in zeros.
#pragma once

#include "backend/cpu/dense/real/pack.h"

enum { SIDE = 2 * WF_LANES };

// Of A, line i is row i. Of B, line p is pair p of the left half of the columns, and line
// WF_LANES + p is that of the right half. Either way, half of the lines are one of AMX's tiles.
typedef struct wf_square {
  u32v lines[SIDE];
} wf_square;

// Each panel follows the last, and has as many squares as cover the source's depth.
void wf_pack_row_panels(wf_square *target, const wf_matrix *a);
void wf_pack_column_panels(wf_square *target, const wf_matrix *b);

// C = A B, or C += A B, for one panel of A and some of B. C has room for whole squares.
typedef struct wf_strip {
  const wf_square *a, *b;
  int64_t rows;                  // that matter; those after them may be left with anything
  int64_t squares;               // of depth
  int64_t panels, panel_stride;  // of B; the stride counts squares
  float *c;
  int64_t c_stride;
  bool accumulate;
} wf_strip;

typedef struct wf_multiplier {
  void (*multiply)(const wf_strip *strip);
  void (*begin)(void), (*end)(void);  // if there are any, a thread calls them around its strips
  int speed;                          // as in wf_block_sizes
} wf_multiplier;

bool wf_suits_squares(const wf_step *step);
wf_status wf_prepare_squares(const wf_multiplier *multiplier, const wf_step *step, wf_arena *arena,
                             wf_prepared *prepared);
