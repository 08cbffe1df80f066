// What the forward and the backward kernel of attention share.
//
// The queries of all the heads that use one key head are its rows: row r is query r / group of that
// group's head r % group. A panel of rows meets a tile of keys at a time, so grouped heads read the
// keys once. Scores are held transposed, a key to a row and a query to a lane. Softmax then needs
// no sum across lanes, and keys and values are the micro-kernel's left operand, which is read where
// it lies.
#pragma once

#include "backend/cpu/dense/real/exponential.h"
#include "backend/cpu/dense/real/pack.h"
#include "core/kernels/attention.h"

#define wf_attention_prepare WF_REAL_NAME(wf_attention_prepare)
#define wf_attention_head WF_REAL_NAME(wf_attention_head)
#define wf_attention_panel WF_REAL_NAME(wf_attention_panel)
#define wf_attention_row WF_REAL_NAME(wf_attention_row)
#define wf_attention_pack_rows WF_REAL_NAME(wf_attention_pack_rows)
#define wf_attention_tile WF_REAL_NAME(wf_attention_tile)
#define wf_attention_dots WF_REAL_NAME(wf_attention_dots)
#define wf_attention_mix WF_REAL_NAME(wf_attention_mix)
#define wf_attention_biases WF_REAL_NAME(wf_attention_biases)
#define wf_attention_mask WF_REAL_NAME(wf_attention_mask)
#define wf_attention_store WF_REAL_NAME(wf_attention_store)
#define wf_attention_store_panel WF_REAL_NAME(wf_attention_store_panel)

enum { TILE_KEYS = 4 * STRIP_ROWS };

// How the micro-kernel finds a tile of keys or of values.
typedef struct wf_tile_layout {
  int64_t width;
  const int64_t *key_offsets, *feature_offsets;
  wf_scratch widened;  // for 16-bit floats
} wf_tile_layout;

typedef struct wf_attention {
  const wf_step *step;
  wf_attention_attributes how;
  const wf_operand *inputs[WF_ATTENTION_INPUT_COUNT];  // NULL for those that it lacks
  wf_dtype dtype;
  int batch_rank;
  int64_t head_count;  // of key heads, in all examples
  int64_t key_heads, group, query_count, key_count, row_count;
  wf_tile_layout keys, values;
  const int64_t *panel_rows;  // multiples of PANEL_WIDTH
  wf_scratch staging;         // PANEL_WIDTH rows of biases, features or results
} wf_attention;

// One key head of one example, as one thread works on it.
typedef struct wf_head {
  const wf_attention *state;
  const wf_launch *launch;
  int thread;
  int64_t index, length;
  const void *starts[WF_ATTENTION_INPUT_COUNT];  // the head's first element in each input
} wf_head;

// Some rows, and the keys that they may see.
typedef struct wf_panel {
  int64_t first, rows;
  int64_t begin, end;                // no row sees a key outside these
  int64_t common_begin, common_end;  // every row sees the keys within these, unless they are masked
} wf_panel;

typedef struct wf_key_tile {
  const wf_tile_layout *layout;
  const real *elements;
  int64_t count;
} wf_key_tile;

static inline real *wf_head_scratch(const wf_head *head, wf_scratch scratch) {
  return wf_scratch_at(head->launch, scratch, head->thread);
}

// A row's place among the rows of a row-major result.
static inline int64_t wf_result_row(const wf_head *head, int64_t row) {
  const wf_attention *state = head->state;
  return (head->index * state->group + row % state->group) * state->query_count +
         row / state->group;
}

// Fills `state`, which starts as zeros, and reserves scratch for every thread.
wf_status wf_attention_prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared,
                               wf_attention *state);

wf_head wf_attention_head(const wf_attention *state, const wf_launch *launch, int64_t index,
                          int thread);

// Up to `most` rows from `first` on.
wf_panel wf_attention_panel(const wf_head *head, int64_t first, int64_t most);

// The first element of a row of an input that has the queries' heads.
const void *wf_attention_row(const wf_head *head, wf_attention_input input, int64_t row);

// Copies a panel's rows of such an input, times `scale`, into padded `rows`, and, unless that is
// NULL, into the lanes of `lanes`.
void wf_attention_pack_rows(const wf_head *head, const wf_panel *panel, wf_attention_input input,
                            real scale, real *rows, real *lanes);

wf_key_tile wf_attention_tile(const wf_head *head, wf_attention_input input, int64_t first,
                              int64_t count);

// dots[key][row] = the sum over features of tile[key][feature] * lanes[feature][row]
void wf_attention_dots(const wf_head *head, const wf_panel *panel, wf_key_tile tile,
                       const real *lanes, real *dots);

// sums[feature][row] += the sum over keys of tile[key][feature] * weights[key][row]
void wf_attention_mix(const wf_head *head, const wf_panel *panel, wf_key_tile tile,
                      const real *weights, real *sums);

// What the mask adds to one row's scores for `count` keys; -infinity for those that it cannot see.
void wf_attention_biases(const wf_head *head, int64_t row, int64_t first, int64_t count,
                         real *biases);

WF_INLINE realv add_bias(realv scores, realv biases) {
  return realv_select(biases == -INFINITY, biases, scores + biases);
}

static inline bool wf_sees_all(const wf_head *head, const wf_panel *panel, int64_t first,
                               int64_t count) {
  return !head->state->how.has_mask && first >= panel->common_begin &&
         first + count <= panel->common_end;
}

// Applies the mask and the limits to scores[key][row].
void wf_attention_mask(const wf_head *head, const wf_panel *panel, int64_t first, int64_t count,
                       real *scores);

// Rounds and stores one row of one of the step's results.
void wf_attention_store(const wf_head *head, int output, int64_t row, const real *values);

// The same for a panel's rows, from sums[feature][row].
void wf_attention_store_panel(const wf_head *head, const wf_panel *panel, int output,
                              const real *sums);
