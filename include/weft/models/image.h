// Images: reading JPEG and PNG files, and preparing them for a model.
//
// An image is a uint8 array (height, width, channels), whose channels are grey, RGB or RGBA. Its
// pixels are those that Pillow gives, bit for bit, except that Pillow clips 16-bit grey.
#ifndef WEFT_MODELS_IMAGE_H
#define WEFT_MODELS_IMAGE_H

#include <weft/array.h>
#include <weft/models/hub.h>

// The most pixels that a file may have by default, and that resizing makes. It is Pillow's limit.
#define WF_MAX_IMAGE_PIXELS 178956970

typedef struct wf_image_load_options {
  size_t size;
  int channels;             // 1, 3 or 4; default: 3, or 4 if the file has transparency
  bool ignore_orientation;  // do not turn the image as its EXIF data say
  int64_t max_pixels;       // a file with more is refused before it is decoded
} wf_image_load_options;

// The image in a JPEG or PNG file, whatever its name. Samples of 16 bits keep their high byte. A
// file that is cut short or damaged is an I/O error, and one past the limit a value error.
WF_API wf_array wf_image_load(const char *path, const wf_image_load_options *options);

// The same for a file's bytes.
WF_API wf_array wf_image_decode(const void *bytes, size_t size,
                                const wf_image_load_options *options);

typedef struct wf_image_convert_options {
  size_t size;
  bool over_white;  // what is transparent shows white; by default, alpha is just dropped
} wf_image_convert_options;

// The image with 1, 3 or 4 channels. This and wf_image_resize evaluate it, and work on the host.
WF_API wf_array wf_image_convert(wf_array image, int channels,
                                 const wf_image_convert_options *options);

typedef enum wf_image_filter {
  WF_FILTER_BICUBIC = 0,
  WF_FILTER_BILINEAR,
  WF_FILTER_LANCZOS,
  WF_FILTER_NEAREST,
  WF_FILTER_BOX,
  WF_FILTER_HAMMING
} wf_image_filter;

typedef struct wf_image_resize_options {
  size_t size;
  wf_image_filter filter;
  bool like_torchvision;  // round as that does for uint8, which moves some values by a level or two
} wf_image_resize_options;

// The image at another size. When it shrinks, the filter widens to match, so nothing is aliased.
WF_API wf_array wf_image_resize(wf_array image, int64_t height, int64_t width,
                                const wf_image_resize_options *options);

// The middle of `x` (..., height, width, channels), with zeros around it where it is too small.
WF_API wf_array wf_image_center_crop(wf_array x, int64_t height, int64_t width);

// `x` (..., height, width, channels) cut into squares with that side, which must divide both:
// (..., height / side, width / side, side * side * channels), each square in row-major order.
WF_API wf_array wf_image_patches(wf_array x, int64_t side);

// How a model wants its images, as its preprocessor_config.json says. Threads may share one.
typedef struct wf_image_processor wf_image_processor;

typedef struct wf_image_processor_load_options {
  size_t size;
  bool no_splitting;  // cut no image into tiles, which is faster and shows the model less
  const wf_hub_options *hub;
} wf_image_processor_load_options;

// NULL on failure. A kind of processor that Weft lacks is refused by name.
WF_API wf_image_processor *wf_image_processor_load(const char *model,
                                                   const wf_image_processor_load_options *options);
WF_API void wf_image_processor_free(wf_image_processor *processor);

// An image as a model takes it: float32 RGB. The current scope owns the arrays.
typedef struct wf_pixels {
  size_t size;
  wf_array whole;  // (height, width, 3); NULL if the model wants only the tiles
  wf_array tiles;  // (rows, columns, height, width, 3); NULL if the image was not split
} wf_pixels;

// Resizes, crops, splits, normalises and pads an image as transformers does, and fills `pixels`,
// whose `size` the caller has set.
WF_API wf_status wf_image_process(const wf_image_processor *processor, wf_array image,
                                  wf_pixels *pixels);

#ifdef WF_SUGAR
#define wf_image_load(...) WF_CALL_1(wf_image_load, wf_image_load_options, __VA_ARGS__, )
#define wf_image_decode(...) WF_CALL_2(wf_image_decode, wf_image_load_options, __VA_ARGS__, )
#define wf_image_convert(...) WF_CALL_2(wf_image_convert, wf_image_convert_options, __VA_ARGS__, )
#define wf_image_resize(...) WF_CALL_3(wf_image_resize, wf_image_resize_options, __VA_ARGS__, )
#define wf_image_processor_load(...) \
  WF_CALL_1(wf_image_processor_load, wf_image_processor_load_options, __VA_ARGS__, )
#endif

#endif
