// Checking an Ogg file's pages.
#pragma once

#include "media/audio_container.h"

// Reads all of a file that starts with a page. It may set the file's patch.
wf_container_state wf_ogg_inspect(wf_audio_file *file);
