// Loading and encoding the images that a command is given.
#include "images.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "../output.h"
#include "input.h"
#include "progress.h"

wf_array load_image(const invocation *call, const char *path) {
  int64_t max_pixels = flag_integer(call, "max-image-pixels", 0);
  struct stat info;
  bool is_stream = strcmp(path, "-") == 0 || (stat(path, &info) == 0 && S_ISFIFO(info.st_mode));
  if (!is_stream) return wf_image_load(path, .max_pixels = max_pixels);
  size_t size;
  char *bytes = read_binary_file(path, &size);
  if (!bytes) return wf_last_error_array();
  wf_array image = wf_image_decode(bytes, size, .max_pixels = max_pixels);
  free(bytes);
  return image;
}

wf_status add_image(const invocation *call, gallery *images, const char *path) {
  WF_SCOPE;
  wf_array image = load_image(call, path);
  if (wf_check(image)) return wf_last_status();
  if (!images->vision) {
    wf_hub_options hub = hub_options_of(call);
    hub.refresh = false;  // loading the decoder has done that
    images->vision = wf_vision_load(flag_value(call, "model"), .dtype = dtype_of(call), .hub = &hub,
                                    .no_splitting = flag_value(call, "no-image-splitting"));
    end_progress();
  }
  wf_prompt *longer = realloc(images->images, (images->count + 1) * sizeof *longer);
  if (!longer) return fail_for_memory();
  images->images = longer;
  images->images[images->count] = (wf_prompt){0};
  if (wf_vision_encode(images->vision, image, &images->images[images->count])) {
    return wf_last_status();
  }
  images->count++;
  return WF_OK;
}

wf_status add_flagged_images(const invocation *call, gallery *images) {
  const char *path;
  for (size_t i = 0; (path = flag_value_at(call, "image", i)); i++) {
    if (add_image(call, images, path)) return wf_last_status();
  }
  return WF_OK;
}

void keep_images(gallery *images, size_t count) {
  while (images->count > count) wf_prompt_free(&images->images[--images->count]);
}

void free_gallery(gallery *images) {
  keep_images(images, 0);
  free(images->images);
  wf_vision_free(images->vision);
}

wf_status insert_images(const gallery *images, wf_prompt *prompt) {
  return images->count ? wf_vision_insert(images->vision, &prompt->tokens, images->images,
                                          images->count, prompt)
                       : WF_OK;
}
