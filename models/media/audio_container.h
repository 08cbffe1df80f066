// What an audio file's own bytes tell, and libsndfile does not. `file` is a regular file.
#pragma once

#include "base/audio_libraries.h"

// Whether the file ends before its container says that it does. libsndfile reads such a WAV, AIFF
// or Ogg file as if it were whole.
bool wf_container_is_cut(int file, int64_t size);

// Whether it is MP3 or Ogg files that were put end to end, of which libsndfile reads the first.
bool wf_container_is_joined(int file, int64_t size);

// Whether an MP3 file states its length. Of another, libsndfile estimates it from the file's size
// and the first frame's, and stops there even if there is more.
bool wf_mpeg_states_length(int file);

// Reads such a file with its size overstated, so that no estimate is too small. The context points
// to the descriptor.
extern const wf_sndfile_io wf_overstated_io;

// Fails with what a file that libsndfile does not know seems to be, and what to do about it.
wf_status wf_container_explain(int file);
