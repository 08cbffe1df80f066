// Reading filters in either of the layouts that folders have.
#include "vision/filters.h"

#include <stdio.h>

static bool has_channels_last(const wf_loader *loader, const char *module, int64_t side,
                              int64_t inputs) {
  if (!loader->file) return true;
  char name[WF_NAME_SIZE + 8];
  snprintf(name, sizeof name, "%s.weight", module);
  if (side == inputs || wf_dict_find(loader->file, name) < 0) return false;
  wf_ints shape = wf_shape(wf_dict_get(loader->file, name));
  return shape.count == 4 && shape.items[1] == side && shape.items[3] == inputs;
}

wf_array wf_read_filters(wf_loader *loader, const char *module, int64_t outputs, int64_t side,
                         int64_t inputs) {
  if (has_channels_last(loader, module, side, inputs)) {
    return wf_loader_read(loader, module, ".weight", WF_SHAPE(outputs, side, side, inputs));
  }
  wf_array stored =
      wf_loader_read(loader, module, ".weight", WF_SHAPE(outputs, inputs, side, side));
  return wf_moveaxis(stored, 1, 3);
}

void wf_expect_rgb(const wf_config *config) {
  if (wf_config_size(config, "num_channels", 3) != 3) wf_config_reject(config, "num_channels", "3");
}
