// The sizes at which each family of models takes an image, and the tiles that it is split into.
//
// Sizes are found in doubles and cut to integers just where transformers does so, since one pixel
// more or less moves all the others.
#include <math.h>
#include <weft/weft.h>

#include "base/util.h"
#include "media/image_processor.h"

typedef struct extent {
  int64_t height, width;
} extent;

static extent extent_of(wf_array image) { return (extent){wf_dim(image, 0), wf_dim(image, 1)}; }

static wf_array resized(const wf_image_processor *processor, wf_array image, extent to) {
  return (wf_image_resize)(image, to.height, to.width, &processor->resampling);
}

static extent from_sides(extent like, int64_t shorter, int64_t longer) {
  shorter = wf_max64(shorter, 1);
  return like.width < like.height ? (extent){longer, shorter} : (extent){shorter, longer};
}

// `longest` may be 0, for no limit.
static extent by_shortest_edge(extent from, int64_t shortest, int64_t longest) {
  double shorter = (double)wf_min64(from.height, from.width);
  double longer = (double)wf_max64(from.height, from.width), side = (double)shortest;
  if (longest && longer / shorter * side > (double)longest)
    side = (double)longest * shorter / longer;
  if (rint(side) == shorter) return from;
  return from_sides(from, (int64_t)rint(side), (int64_t)(side * longer / shorter));
}

static extent by_sizes(extent from, const wf_image_sizes *size) {
  if (size->shortest_edge) return by_shortest_edge(from, size->shortest_edge, size->longest_edge);
  if (!size->max_height) return (extent){size->height, size->width};
  double scale = fmin((double)size->max_height / (double)from.height,
                      (double)size->max_width / (double)from.width);
  return (extent){wf_max64((int64_t)((double)from.height * scale), 1),
                  wf_max64((int64_t)((double)from.width * scale), 1)};
}

void wf_fit_plainly(const wf_image_processor *processor, wf_array image, wf_pixels *pixels) {
  const wf_image_sizes *crop = &processor->crop;
  if (processor->resizes) {
    image = resized(processor, image, by_sizes(extent_of(image), &processor->size));
  }
  pixels->whole = crop->height ? wf_image_center_crop(image, crop->height, crop->width) : image;
}

// From 384 pixels on, ConvNeXt squeezes the whole image into the square.
void wf_fit_convnext(const wf_image_processor *processor, wf_array image, wf_pixels *pixels) {
  int64_t side = processor->size.shortest_edge;
  if (!processor->resizes) {
    pixels->whole = image;
  } else if (side >= 384) {
    pixels->whole = resized(processor, image, (extent){side, side});
  } else {
    int64_t shortest = (int64_t)((double)side / processor->crop_share);
    image = resized(processor, image, by_shortest_edge(extent_of(image), shortest, 0));
    pixels->whole = wf_image_center_crop(image, side, side);
  }
}

static wf_array split(wf_array image, int64_t side) {
  return wf_unflatten(wf_image_patches(image, side), -1, WF_SHAPE(side, side, 3));
}

// The shorter side, when the longer one becomes `longer`.
static int64_t shorter_side(extent from, int64_t longer) {
  double aspect = (double)from.width / (double)from.height;
  return (int64_t)(from.width >= from.height ? (double)longer / aspect : (double)longer * aspect);
}

static extent by_longest_edge(extent from, int64_t longest) {
  enum { LIMIT = 4096 };
  extent to = from_sides(from, wf_round_up(shorter_side(from, longest), 2), longest);
  return longest > LIMIT ? from_sides(to, shorter_side(to, LIMIT), LIMIT) : to;
}

// Idefics3 stretches the image to whole tiles, and shrinks that into one more.
void wf_fit_idefics3(const wf_image_processor *processor, wf_array image, wf_pixels *pixels) {
  const wf_image_sizes *size = &processor->size;
  int64_t side = processor->tile_side;
  extent now = extent_of(image);
  if (processor->resizes) {
    now = size->longest_edge ? by_longest_edge(now, size->longest_edge) : by_sizes(now, size);
    image = resized(processor, image, now);
  }
  if (processor->splits) {
    int64_t longer = wf_round_up(wf_max64(now.height, now.width), side);
    int64_t shorter = wf_round_up(wf_max64(shorter_side(now, longer), 1), side);
    image = resized(processor, image, from_sides(now, shorter, longer));
    if (longer > side) pixels->tiles = split(image, side);
  }
  pixels->whole = resized(processor, image, (extent){side, side});
}

static int64_t nearest_multiple(int64_t length, int64_t step, int64_t least) {
  return wf_max64((int64_t)rint((double)length / (double)step) * step, least);
}

// The nearest size in whole tokens whose count lies within the limits.
static extent by_token_count(const wf_image_processor *processor, extent from) {
  int64_t step = processor->token_side;
  extent to = {nearest_multiple(from.height, step, step), nearest_multiple(from.width, step, step)};
  double height = (double)from.height, width = (double)from.width, side = (double)step;
  int64_t tokens = to.height / step * (to.width / step);
  if (tokens > processor->max_tokens) {
    double excess = sqrt(height * width / ((double)processor->max_tokens * side * side));
    return (extent){wf_max64((int64_t)(height / excess / side), 1) * step,
                    wf_max64((int64_t)(width / excess / side), 1) * step};
  }
  if (tokens >= processor->min_tokens) return to;
  double growth = sqrt((double)processor->min_tokens * side * side / (height * width));
  return (extent){(int64_t)ceil(height * growth / side) * step,
                  (int64_t)ceil(width * growth / side) * step};
}

// The rows and columns whose shape is nearest the image's. Of grids that are as near, the largest
// that the image half fills wins.
static extent best_grid(const wf_image_processor *processor, extent from) {
  double aspect = (double)from.width / (double)from.height, least = INFINITY;
  double area = (double)from.height * (double)from.width, side = (double)processor->tile_side;
  extent best = {1, 1};
  for (int64_t count = processor->min_tiles; count <= processor->max_tiles; count++) {
    for (int64_t columns = 1; columns <= count; columns++) {
      int64_t rows = count / columns;
      double distance = fabs(aspect - (double)columns / (double)rows);
      bool is_filled = area > side * side * (double)count / 2;
      if (count % columns || distance > least || (distance == least && !is_filled)) continue;
      best = (extent){rows, columns};
      least = distance;
    }
  }
  return best;
}

// LFM2-VL keeps an image's shape. A large one is split, and what fits its tokens is a thumbnail.
void wf_fit_lfm2(const wf_image_processor *processor, wf_array image, wf_pixels *pixels) {
  extent from = extent_of(image);
  int64_t step = processor->token_side, side = processor->tile_side;
  double area = (double)nearest_multiple(from.height, step, processor->patch_side) *
                (double)nearest_multiple(from.width, step, processor->patch_side);
  double room = (double)processor->max_tokens * (double)(step * step) * processor->area_tolerance;
  if (processor->splits && processor->max_tiles > 1 && area > room) {
    extent grid = best_grid(processor, from);
    wf_array large = resized(processor, image, (extent){grid.height * side, grid.width * side});
    if (grid.height * grid.width == 1) {
      pixels->whole = large;
      return;
    }
    pixels->tiles = split(large, side);
    if (!processor->has_thumbnail) return;
  }
  pixels->whole = resized(processor, image, by_token_count(processor, from));
}
