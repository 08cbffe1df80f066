// The patches of a convolution's input: how they are laid out, found and fetched.
#include "backend/cpu/dense/real/conv.h"

enum {
  // A box's results fit the L1 cache, unless that leaves too few pixels to repay fetching weights.
  BOX_RESULTS = 8192,
  AMPLE_PIXELS = 256,
  FEWEST_PIXELS = 48,
  WIDEST_SPAN = 256
};

wf_conv_sizes wf_conv_sizes_of(const wf_conv_attributes *attributes, const wf_operand *x,
                               const wf_operand *y) {
  wf_conv_sizes conv = {
      .dtype = x->dtype, .x_channels = x->shape[x->ndim - 1], .y_channels = y->shape[y->ndim - 1]};
  wf_axes_of(&attributes->window, x->shape[0], conv.axes);
  int64_t groups = attributes->groups;
  conv.depthwise = groups > 1 && conv.x_channels == groups && conv.y_channels == groups;
  conv.groups = conv.depthwise ? 1 : groups;
  conv.inputs = conv.x_channels / groups;
  conv.outputs = conv.y_channels / conv.groups;
  conv.taps = conv.axes[WF_DEPTH].size * conv.axes[WF_HEIGHT].size * conv.axes[WF_WIDTH].size;
  conv.depth = conv.taps * conv.inputs;
  conv.work = (double)wf_pixel_count(conv.axes, WF_OUTPUT_SIDE) *
              (double)(conv.groups * padded(conv.outputs)) * (double)(conv.depth + 16);
  conv.multiply = conv.depthwise ? wf_multiply_lanewise : wf_multiply;
  return conv;
}

wf_conv_shares wf_share_conv(const wf_conv_sizes *conv, wf_side side, int64_t channels) {
  int64_t wanted = wf_ceil_div(wf_tasks_for(conv->work), conv->groups);
  int64_t most = wf_max64(BOX_RESULTS / channels, AMPLE_PIXELS);
  int64_t share = wf_ceil_div(wf_pixel_count(conv->axes, side), wanted);
  // Where a row is cut decides the order of a wide pixel's sums, so threads never cut one.
  share = wf_max64(share, side == WF_OUTPUT_SIDE ? conv->axes[WF_WIDTH].output : 1);
  wf_conv_shares shares = {
      .boxes = wf_cut_into_boxes(conv->axes, side, wf_min64(wf_max64(share, FEWEST_PIXELS), most))};
  int64_t span =
      wf_min64(wf_ceil_div(channels, wf_ceil_div(wanted, shares.boxes.count)), WIDEST_SPAN);
  shares.span = wf_min64(wf_even_part(channels, span, PANEL_WIDTH), channels);
  shares.spans = wf_ceil_div(channels, shares.span);
  shares.tasks = shares.boxes.count * conv->groups * shares.spans;
  return shares;
}

// How many places of an axis the copy holds for `count` outputs.
static int64_t places_for(const wf_axis *axis, bool compacted, int64_t count) {
  if (compacted) return count * axis->size;
  return (count - 1) * axis->stride + (axis->size - 1) * axis->dilation + 1;
}

// The time that a pixel takes, in vector multiply-adds. One vector wide, loads are the limit.
static double pixel_time(const wf_conv_sizes *conv, int64_t widening) {
  enum { TILE_OVERHEAD = 8 };
  const wf_axis *width = &conv->axes[WF_WIDTH];
  int64_t depth = conv->depth / width->size * (width->size + (widening - 1) * width->stride);
  int64_t vectors = padded(widening * conv->outputs) / REAL_LANES;
  return (double)(depth + TILE_OVERHEAD) * (vectors == 1 ? 1.75 : (double)vectors);
}

static int64_t choose_widening(const wf_conv_sizes *conv, int64_t pixels) {
  const wf_axis *width = &conv->axes[WF_WIDTH];
  if (conv->y_channels != conv->outputs || conv->depthwise) return 1;
  if (width->dilation != 1 || width->stride > width->size) return 1;
  int64_t best = 1;
  double plain = pixel_time(conv, 1), least_time = 0.9 * plain * (double)pixels;
  for (int64_t widening = 2; widening * conv->outputs <= PANEL_WIDTH; widening++) {
    int64_t wide_pixels = pixels / widening, left_over = pixels % widening;
    double time = (double)wide_pixels * pixel_time(conv, widening) + (double)left_over * plain;
    if (time < least_time) least_time = time, best = widening;
  }
  return best;
}

// Chooses the copy's layout, and gives the steps from one output to the next and between taps.
static void lay_out(wf_patches *patches, const wf_conv_sizes *conv, const wf_boxes *boxes,
                    int64_t *output_steps, int64_t *tap_steps) {
  patches->size = patches->channels;
  patches->is_contiguous = patches->channels == conv->x_channels;
  for (int a = WF_WIDTH; a >= 0; a--) {
    const wf_axis *axis = &conv->axes[a];
    int64_t extent = boxes->extent[a], pitch = patches->pitches[a] = patches->size;
    bool compacted = places_for(axis, true, extent) < places_for(axis, false, extent);
    int64_t places = places_for(axis, compacted, extent);
    patches->compacted[a] = compacted;
    patches->size *= places;
    output_steps[a] = extent == 1 ? 0 : pitch * (compacted ? axis->size : axis->stride);
    tap_steps[a] = pitch * (compacted || axis->size == 1 ? 1 : axis->dilation);

    // The copy is a run of the input if it has no padding, and is whole inside its outermost axis.
    bool inside = axis->pad <= 0 && wf_place(axis, axis->output - 1, axis->size - 1) < axis->input;
    bool whole = true;
    for (int inner = a + 1; inner < WF_PIXEL_AXES; inner++) {
      whole &= patches->pitches[inner - 1] == patches->pitches[inner] * conv->axes[inner].input;
    }
    patches->is_contiguous &= inside && !compacted && (whole || places == 1);
  }
}

static void list_columns(wf_patches *patches, const wf_conv_sizes *conv, const int64_t *tap_steps) {
  const wf_axis *axes = conv->axes;
  int64_t counts[] = {axes[WF_DEPTH].size, axes[WF_HEIGHT].size, axes[WF_WIDTH].size, conv->inputs};
  int64_t steps[] = {tap_steps[WF_DEPTH], tap_steps[WF_HEIGHT], tap_steps[WF_WIDTH], 1};
  wf_list_grid(patches->columns, counts, steps);
  counts[2] = (patches->widening - 1) * axes[WF_WIDTH].stride;
  int64_t *added = patches->columns + conv->depth, count = wf_list_grid(added, counts, steps);
  for (int64_t i = 0; i < count; i++) added[i] += axes[WF_WIDTH].size * tap_steps[WF_WIDTH];
}

// The offsets of a box's first `count` pixels in each row, taking every `stride`th.
static int64_t *list_pixels(wf_arena *arena, const wf_boxes *boxes, const int64_t *steps,
                            int64_t count, int64_t stride) {
  const int64_t *extent = boxes->extent;
  int64_t *table = WF_ARENA_NEW(arena, int64_t, boxes->pixels / extent[WF_WIDTH] * count);
  if (!table) return NULL;
  wf_list_grid(table, (int64_t[]){extent[0], extent[1], extent[2], count},
               (int64_t[]){steps[0], steps[1], steps[2], steps[3] * stride});
  return table;
}

bool wf_plan_patches(wf_patches *patches, const wf_conv_sizes *conv, const wf_boxes *boxes,
                     int64_t span, wf_arena *arena) {
  const wf_axis *width = &conv->axes[WF_WIDTH];
  int64_t steps[WF_PIXEL_AXES], tap_steps[WF_PIXEL_AXES], result_steps[WF_PIXEL_AXES];
  patches->channels = conv->depthwise ? span : conv->inputs;
  lay_out(patches, conv, boxes, steps, tap_steps);
  patches->pixel_step = steps[WF_WIDTH];
  for (int64_t a = WF_WIDTH, step = span; a >= 0; step *= boxes->extent[a--])
    result_steps[a] = step;

  int64_t widening = patches->widening = choose_widening(conv, boxes->extent[WF_WIDTH]);
  patches->wide_depth = conv->depth / width->size * (width->size + (widening - 1) * width->stride);
  patches->columns = WF_ARENA_NEW(arena, int64_t, patches->wide_depth);
  if (!patches->columns) return false;
  list_columns(patches, conv, tap_steps);

  int64_t wide_pixels = boxes->extent[WF_WIDTH] / widening;
  patches->wide_pixels = list_pixels(arena, boxes, steps, wide_pixels, widening);
  patches->wide_results = list_pixels(arena, boxes, result_steps, wide_pixels, widening);
  patches->row_starts = list_pixels(arena, boxes, steps, 1, 1);
  patches->row_results = list_pixels(arena, boxes, result_steps, 1, 1);
  return patches->wide_pixels && patches->wide_results && patches->row_starts &&
         patches->row_results;
}

int64_t wf_wide_column(const wf_patches *patches, const wf_conv_sizes *conv, int64_t neighbour,
                       int64_t tap) {
  const wf_axis *width = &conv->axes[WF_WIDTH];
  int64_t row = tap / width->size, place = tap % width->size + neighbour * width->stride;
  if (place < width->size) return (row * width->size + place) * conv->inputs;
  int64_t added = (patches->widening - 1) * width->stride;
  return conv->depth + (row * added + place - width->size) * conv->inputs;
}

typedef struct fetch {
  const wf_patches *patches;
  const wf_conv_sizes *conv;
  const wf_box *box;
  int64_t channels;  // fewer than the copy has room for in a depthwise convolution's last span
  int64_t places[WF_PIXEL_AXES];
} fetch;

// The input place that the copy holds at `place`, or -1 for padding.
static int64_t source_place(const fetch *from, int a, int64_t place) {
  const wf_axis *axis = &from->conv->axes[a];
  int64_t first = from->box->along[a].first;
  int64_t source = from->patches->compacted[a]
                       ? wf_place(axis, first + place / axis->size, place % axis->size)
                       : wf_place(axis, first, 0) + place;
  return source >= 0 && source < axis->input ? source : -1;
}

static void clear(real *target, int64_t count) {
  if (count > 0) memset(target, 0, (size_t)count * sizeof(real));
}

static void copy_pixels(const fetch *from, real *target, const void *row, int64_t first,
                        int64_t count) {
  const wf_conv_sizes *conv = from->conv;
  const void *pixel = element_at(conv->dtype, row, first * conv->x_channels);
  wf_matrix pixels = {pixel, conv->dtype, count, from->channels, conv->x_channels, 1};
  if (from->channels == conv->x_channels) pixels.rows = 1, pixels.columns *= count;
  wf_pack(target, from->patches->channels, &pixels);
}

static void copy_row(const fetch *from, real *target, const void *row) {
  const wf_axis *width = &from->conv->axes[WF_WIDTH];
  int64_t pitch = from->patches->channels, places = from->places[WF_WIDTH];
  if (from->patches->compacted[WF_WIDTH]) {
    for (int64_t place = 0; place < places; place++, target += pitch) {
      int64_t source = source_place(from, WF_WIDTH, place);
      source < 0 ? clear(target, pitch) : copy_pixels(from, target, row, source, 1);
    }
    return;
  }
  int64_t origin = wf_place(width, from->box->along[WF_WIDTH].first, 0);
  wf_range inside = wf_steps_within(origin, 1, places, (wf_range){0, width->input});
  int64_t end = inside.first + inside.count;
  clear(target, inside.first * pitch);
  if (inside.count > 0) {
    copy_pixels(from, target + inside.first * pitch, row, origin + inside.first, inside.count);
  }
  clear(target + end * pitch, (places - end) * pitch);
}

// Copies in rising order, so that the zeros after each row's last vector do no harm. `index` counts
// the input's places along the axes before `a`.
static void copy_axis(const fetch *from, int a, real *target, const void *x, int64_t index) {
  const wf_conv_sizes *conv = from->conv;
  index *= conv->axes[a].input;
  if (a == WF_WIDTH) {
    copy_row(from, target, element_at(conv->dtype, x, index * conv->x_channels));
    return;
  }
  int64_t pitch = from->patches->pitches[a];
  for (int64_t place = 0; place < from->places[a]; place++, target += pitch) {
    int64_t source = source_place(from, a, place);
    source < 0 ? clear(target, pitch) : copy_axis(from, a + 1, target, x, index + source);
  }
}

const real *wf_fetch_patches(const wf_patches *patches, const wf_conv_sizes *conv,
                             const wf_box *box, const void *x, int64_t channel, real *copy,
                             int64_t *size) {
  fetch from = {patches, conv, box, wf_min64(patches->channels, conv->x_channels - channel), {0}};
  int64_t first = 0;
  *size = patches->channels;
  for (int a = 0; a < WF_PIXEL_AXES; a++) {
    const wf_axis *axis = &conv->axes[a];
    from.places[a] = places_for(axis, patches->compacted[a], box->along[a].count);
    *size += (from.places[a] - 1) * patches->pitches[a];
    if (patches->is_contiguous)
      first = first * axis->input + wf_place(axis, box->along[a].first, 0);
  }
  if (!patches->is_contiguous) {
    copy_axis(&from, WF_BATCH, copy, element_at(conv->dtype, x, channel), 0);
    return copy;
  }
  const void *run = element_at(conv->dtype, x, first * conv->x_channels);
  bool overshoots = conv->depthwise && patches->channels % REAL_LANES != 0;
  if (conv->dtype == WF_REAL && !overshoots) return run;
  wf_pack(copy, 0, &(wf_matrix){run, conv->dtype, 1, *size, 0, 1});
  return copy;
}
