// What an audio file's own bytes tell, and libsndfile does not.
#pragma once

#include "media/audio_file.h"

// Leaves out the tags before a container's name, such as RIFF. MP3's decoder skips them itself.
void wf_container_skip_tags(wf_audio_file *file);

// libsndfile reads a part of each of these as if it were the whole.
typedef enum wf_container_state {
  WF_CONTAINER_WHOLE,    // as far as is known
  WF_CONTAINER_CUT,      // a WAV, AIFF or Ogg file that ends before it says that it does
  WF_CONTAINER_DAMAGED,  // an Ogg file with a page that is spoiled or missing
  WF_CONTAINER_JOINED    // MP3 or Ogg files that were put end to end
} wf_container_state;

wf_container_state wf_container_inspect(wf_audio_file *file);

// Whether an MP3 file states its length. Of another, libsndfile estimates it from the file's size
// and the first frame's, and stops there even if there is more.
bool wf_mpeg_states_length(wf_audio_file *file);

// The kind of a file that libsndfile cannot decode, such as "an AVI"; or NULL. It calls some of
// these damaged, and not unknown.
const char *wf_container_foreign_kind(wf_audio_file *file);

// Fails with what a file that libsndfile does not know seems to be, and what to do about it.
wf_status wf_container_explain(wf_audio_file *file);
