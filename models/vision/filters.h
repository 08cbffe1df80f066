// The weights of convolutions over images.
#pragma once

#include "common/loader.h"

// A module's filters as (outputs, side, side, inputs), which the current scope owns. MLX stores
// them so, and PyTorch as (outputs, inputs, side, side).
wf_array wf_read_filters(wf_loader *loader, const char *module, int64_t outputs, int64_t side,
                         int64_t inputs);

// Notes a problem unless the settings' images have three channels.
void wf_expect_rgb(const wf_config *config);
