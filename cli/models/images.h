// Images from the command line, and their way into a language model's prompts.
#pragma once

#include "model.h"

// The image in a file, a pipe or, for "-", the standard input; within --max-image-pixels.
wf_array load_image(const invocation *call, const char *path);

// The images of a conversation, in order. Starts as {0}; the first image loads the vision tower.
typedef struct gallery {
  wf_vision *vision;
  wf_prompt *images;
  size_t count;
} gallery;

wf_status add_image(const invocation *call, gallery *images, const char *path);

// Adds those that --image names.
wf_status add_flagged_images(const invocation *call, gallery *images);

// Forgets all but the first `count`.
void keep_images(gallery *images, size_t count);
void free_gallery(gallery *images);

// Puts all the images into a prompt that so far has only tokens.
wf_status insert_images(const gallery *images, wf_prompt *prompt);
