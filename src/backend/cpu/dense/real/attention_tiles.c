// Finding, packing, masking and storing the tiles of attention.
#include "backend/cpu/dense/real/attention.h"

static int64_t width_of(const wf_operand *operand) { return operand->shape[operand->ndim - 1]; }

static bool lay_out_tiles(const wf_operand *operand, wf_arena *arena, wf_prepared *prepared,
                          wf_tile_layout *layout) {
  int64_t width = width_of(operand);
  const int64_t *strides = operand->strides + operand->ndim - 2;
  const int64_t widened[] = {padded(width), 1};
  if (operand->dtype != WF_REAL) {
    strides = widened;
    layout->widened = wf_reserve_for_threads(prepared, TILE_KEYS * padded(width) * REAL_BYTES);
  }
  layout->width = width;
  layout->key_offsets = wf_multiples(arena, TILE_KEYS, strides[0]);
  layout->feature_offsets = wf_multiples(arena, width, strides[1]);
  return layout->key_offsets && layout->feature_offsets;
}

wf_status wf_attention_prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared,
                               wf_attention *state) {
  const wf_operand *queries = &step->inputs[0], *keys = &step->inputs[1];
  const wf_operand *values = &step->inputs[2];
  state->step = step;
  state->how = *(const wf_attention_attributes *)step->attributes;
  for (int input = 0; input < WF_ATTENTION_INPUT_COUNT; input++) {
    int place = wf_attention_place(&state->how, input);
    if (place >= 0 && place < step->input_count) state->inputs[input] = &step->inputs[place];
  }
  int rank = state->batch_rank = queries->ndim - 3;
  state->dtype = queries->dtype;
  state->head_count = state->key_heads = keys->shape[rank];
  for (int axis = 0; axis < rank; axis++) state->head_count *= keys->shape[axis];
  state->group = queries->shape[rank] / state->key_heads;
  state->query_count = queries->shape[rank + 1];
  state->key_count = keys->shape[rank + 1];
  state->row_count = state->group * state->query_count;
  int64_t longest = padded(wf_max64(TILE_KEYS, wf_max64(width_of(keys), width_of(values))));
  state->panel_rows = wf_multiples(arena, longest, PANEL_WIDTH);
  state->staging = wf_reserve_for_threads(prepared, 2 * PANEL_WIDTH * longest * REAL_BYTES);
  bool succeeded = state->panel_rows && lay_out_tiles(keys, arena, prepared, &state->keys) &&
                   lay_out_tiles(values, arena, prepared, &state->values);
  return succeeded ? WF_OK : wf_cpu_out_of_memory();
}

static const void *advanced(const void *start, const wf_operand *operand, int64_t offset) {
  return (const char *)start + offset * (int64_t)wf_dtype_size(operand->dtype);
}

wf_head wf_attention_head(const wf_attention *state, const wf_launch *launch, int64_t index,
                          int thread) {
  wf_head head = {state, launch, thread, index, .length = state->key_count};
  for (int input = 0; input < WF_ATTENTION_INPUT_COUNT; input++) {
    const wf_operand *operand = state->inputs[input];
    if (!operand) continue;
    int64_t offset = 0, example = index / state->key_heads;
    for (int axis = state->batch_rank - 1; axis >= 0; axis--) {
      offset += example % operand->shape[axis] * operand->strides[axis];
      example /= operand->shape[axis];
    }
    if (input != WF_ATTENTION_LENGTHS) {
      int64_t heads_each = operand->shape[state->batch_rank] / state->key_heads;
      offset += index % state->key_heads * heads_each * operand->strides[state->batch_rank];
    }
    head.starts[input] = advanced(wf_address_of(launch, operand), operand, offset);
  }
  const int64_t *length = head.starts[WF_ATTENTION_LENGTHS];
  if (length) head.length = wf_max64(0, wf_min64(*length, state->key_count));
  return head;
}

// The keys from `begin` up to `end` are those within a row's limits.
typedef struct span {
  int64_t begin, end;
} span;

static span span_of(const wf_head *head, int64_t row) {
  const wf_attention *state = head->state;
  int64_t position = row / state->group + head->length - state->query_count;
  return (span){wf_max64(position - state->how.behind, 0),
                wf_min64(position + state->how.ahead + 1, head->length)};
}

wf_panel wf_attention_panel(const wf_head *head, int64_t first, int64_t most) {
  int64_t rows = wf_min64(most, head->state->row_count - first);
  span earliest = span_of(head, first), latest = span_of(head, first + rows - 1);
  return (wf_panel){first, rows, earliest.begin, latest.end, latest.begin, earliest.end};
}

const void *wf_attention_row(const wf_head *head, wf_attention_input input, int64_t row) {
  const wf_attention *state = head->state;
  const int64_t *strides = state->inputs[input]->strides + state->batch_rank;
  return advanced(head->starts[input], state->inputs[input],
                  row % state->group * strides[0] + row / state->group * strides[1]);
}

static void widen_run(real *target, const wf_operand *operand, const void *start, int64_t count) {
  int64_t stride = operand->strides[operand->ndim - 1];
  wf_pack(target, 0, &(wf_matrix){start, operand->dtype, 1, count, 0, stride});
}

void wf_attention_pack_rows(const wf_head *head, const wf_panel *panel, wf_attention_input input,
                            real scale, real *rows, real *lanes) {
  const wf_operand *operand = head->state->inputs[input];
  int64_t width = width_of(operand), stride = padded(width);
  for (int64_t i = 0; i < panel->rows; i++) {
    widen_run(rows + i * stride, operand, wf_attention_row(head, input, panel->first + i), width);
  }
  shift_and_scale(rows, panel->rows * stride, 0, scale);
  if (lanes)
    wf_pack(lanes, PANEL_WIDTH, &(wf_matrix){rows, WF_REAL, width, panel->rows, 1, stride});
}

wf_key_tile wf_attention_tile(const wf_head *head, wf_attention_input input, int64_t first,
                              int64_t count) {
  const wf_attention *state = head->state;
  const wf_tile_layout *layout = input == WF_ATTENTION_KEYS ? &state->keys : &state->values;
  const int64_t *strides = state->inputs[input]->strides + state->batch_rank + 1;
  const void *start = element_at(state->dtype, head->starts[input], first * strides[0]);
  if (state->dtype == WF_REAL) return (wf_key_tile){layout, start, count};
  real *widened = wf_head_scratch(head, layout->widened);
  wf_pack(widened, padded(layout->width),
          &(wf_matrix){start, state->dtype, count, layout->width, strides[0], strides[1]});
  return (wf_key_tile){layout, widened, count};
}

// Both products fill whole vectors, so that no lane is left with what the workspace held.
void wf_attention_dots(const wf_head *head, const wf_panel *panel, wf_key_tile tile,
                       const real *lanes, real *dots) {
  wf_multiply(&(wf_product){tile.count, tile.layout->width, padded(panel->rows), tile.elements,
                            tile.layout->key_offsets, tile.layout->feature_offsets, lanes,
                            PANEL_WIDTH, dots, head->state->panel_rows, .accumulate = false});
}

void wf_attention_mix(const wf_head *head, const wf_panel *panel, wf_key_tile tile,
                      const real *weights, real *sums) {
  wf_multiply(&(wf_product){tile.layout->width, tile.count, padded(panel->rows), tile.elements,
                            tile.layout->feature_offsets, tile.layout->key_offsets, weights,
                            PANEL_WIDTH, sums, head->state->panel_rows, .accumulate = true});
}

static void widen_flags(real *biases, const uint8_t *flags, int64_t stride, int64_t count) {
  int64_t j = 0;
#ifndef WF_REAL_IS_DOUBLE
  for (; stride == 1 && j + WF_LANES <= count; j += WF_LANES) {
    i32v is_hidden = u32v_from_u8(u8v_load(flags + j)) == 0;
    i32v_store(biases + j, is_hidden & (i32v)f32v_splat(-INFINITY));
  }
#endif
  for (; j < count; j++) biases[j] = flags[j * stride] ? 0 : -INFINITY;
}

void wf_attention_biases(const wf_head *head, int64_t row, int64_t first, int64_t count,
                         real *biases) {
  const wf_operand *mask = head->state->inputs[WF_ATTENTION_MASK];
  memset(biases, 0, (size_t)(padded(count) * REAL_BYTES));
  if (mask) {
    int64_t stride = mask->strides[mask->ndim - 1];
    const void *start =
        advanced(wf_attention_row(head, WF_ATTENTION_MASK, row), mask, first * stride);
    if (mask->dtype == WF_BOOL) {
      widen_flags(biases, start, stride, count);
    } else {
      widen_run(biases, mask, start, count);
    }
  }
  span seen = span_of(head, row);
  for (int64_t j = 0; j < wf_min64(seen.begin - first, count); j++) biases[j] = -INFINITY;
  for (int64_t j = wf_max64(seen.end - first, 0); j < count; j++) biases[j] = -INFINITY;
}

// Without a mask, the rows that see a key are a run, which a comparison of lanes finds.
static void apply_limits(const wf_head *head, const wf_panel *panel, int64_t first, int64_t count,
                         real *scores) {
  real begins[PANEL_WIDTH] = {0}, ends[PANEL_WIDTH] = {0};
  for (int64_t i = 0; i < panel->rows; i++) {
    span seen = span_of(head, panel->first + i);
    begins[i] = (real)(seen.begin - first);
    ends[i] = (real)(seen.end - first);
  }
  for (int64_t i = 0; i < panel->rows; i += REAL_LANES) {
    realv begin = realv_load(begins + i), end = realv_load(ends + i), key = {0};
    for (real *at = scores + i; at < scores + count * PANEL_WIDTH; at += PANEL_WIDTH, key += 1) {
      maskv is_seen = (key >= begin) & (key < end);
      realv_store(at, realv_select(is_seen, realv_load(at), realv_splat(-INFINITY)));
    }
  }
}

void wf_attention_mask(const wf_head *head, const wf_panel *panel, int64_t first, int64_t count,
                       real *scores) {
  if (wf_sees_all(head, panel, first, count)) return;
  if (!head->state->how.has_mask) {
    apply_limits(head, panel, first, count, scores);
    return;
  }
  real *rows = wf_head_scratch(head, head->state->staging), *lanes = rows + PANEL_WIDTH * TILE_KEYS;
  for (int64_t i = 0; i < panel->rows; i++) {
    wf_attention_biases(head, panel->first + i, first, count, rows + i * TILE_KEYS);
  }
  wf_pack(lanes, PANEL_WIDTH, &(wf_matrix){rows, WF_REAL, count, panel->rows, 1, TILE_KEYS});
  for (int64_t key = 0; key < count * PANEL_WIDTH; key += PANEL_WIDTH) {
    for (int64_t at = key; at < key + panel->rows; at += REAL_LANES) {
      realv_store(scores + at, add_bias(realv_load(scores + at), realv_load(lanes + at)));
    }
  }
}

void wf_attention_store(const wf_head *head, int output, int64_t row, const real *values) {
  const wf_operand *result = &head->state->step->outputs[output];
  int64_t width = width_of(result);
  if (result->dtype == WF_REAL) {
    real *target = (real *)wf_address_of(head->launch, result) + row * width;
    memcpy(target, values, (size_t)width * sizeof(real));
    return;
  }
  uint16_t *target = (uint16_t *)wf_address_of(head->launch, result) + row * width;
  for (int64_t j = 0; j < width; j += WF_LANES) {
    f32v wide = f32v_load(values + j);
    u16v bits = result->dtype == WF_BFLOAT16 ? f32v_to_bf16(wide) : f32v_to_f16(wide);
    u16v_store_partial(target + j, bits, wf_min64(WF_LANES, width - j));
  }
}

void wf_attention_store_panel(const wf_head *head, const wf_panel *panel, int output,
                              const real *sums) {
  int64_t width = width_of(&head->state->step->outputs[output]), stride = padded(width);
  real *rows = wf_head_scratch(head, head->state->staging);
  wf_pack(rows, stride, &(wf_matrix){sums, WF_REAL, panel->rows, width, 1, PANEL_WIDTH});
  for (int64_t i = 0; i < panel->rows; i++) {
    wf_attention_store(head, output, wf_result_row(head, panel->first + i), rows + i * stride);
  }
}
