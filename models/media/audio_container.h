// What an audio file's own bytes tell, and libsndfile does not. `file` is a regular file.
#pragma once

#include "base/audio_libraries.h"

// libsndfile reads a part of each of these as if it were the whole.
typedef enum wf_container_state {
  WF_CONTAINER_WHOLE,    // as far as is known
  WF_CONTAINER_CUT,      // a WAV, AIFF or Ogg file that ends before it says that it does
  WF_CONTAINER_DAMAGED,  // an Ogg file with a page that is spoiled or missing
  WF_CONTAINER_JOINED    // MP3 or Ogg files that were put end to end
} wf_container_state;

wf_container_state wf_container_inspect(int file, int64_t size);

// Whether an MP3 file states its length. Of another, libsndfile estimates it from the file's size
// and the first frame's, and stops there even if there is more.
bool wf_mpeg_states_length(int file);

// Reads such a file with its size overstated, so that no estimate is too small. The context points
// to the descriptor.
extern const wf_sndfile_io wf_overstated_io;

// Fails with what a file that libsndfile does not know seems to be, and what to do about it.
wf_status wf_container_explain(int file);
