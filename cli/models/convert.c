// `weft convert` and `weft fuse`: a model in another dtype, quantised, or with its adapters merged.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "../output.h"
#include "model.h"
#include "progress.h"

static wf_status find_mode(const char *given, wf_quant_mode *mode) {
  char name[16] = {0};
  for (size_t i = 0; given[i] && i + 1 < sizeof name; i++) name[i] = (char)tolower(given[i]);
  return wf_quant_mode_from_name(name, mode);
}

static int conclude(wf_status status, const char *folder) {
  end_progress();
  if (status) return report_failure();
  fputs("wrote ", stderr);
  print_escaped(stderr, folder);
  fputc('\n', stderr);
  return EXIT_SUCCESS;
}

int run_convert(const invocation *call) {
  const char *folder = flag_value(call, "mlx-path") ?: "mlx_model";
  wf_hub_options hub = hub_options_of(call);
  wf_quant_mode mode;
  wf_status status = find_mode(flag_value(call, "q-mode") ?: "affine", &mode);
  if (!status) {
    status = wf_lm_convert(flag_value(call, "model"), folder, .dtype = dtype_of(call),
                           .quantize = flag_value(call, "quantize"), .mode = mode,
                           .bits = (int)flag_integer(call, "q-bits", 0),
                           .group_size = (int)flag_integer(call, "q-group-size", 0),
                           .dequantize = flag_value(call, "dequantize"), .hub = &hub);
  }
  return conclude(status, folder);
}

int run_fuse(const invocation *call) {
  const char *folder = flag_value(call, "save-path") ?: "fused_model";
  wf_hub_options hub = hub_options_of(call);
  wf_status status = wf_lm_convert(flag_value(call, "model"), folder, .dtype = dtype_of(call),
                                   .dequantize = flag_value(call, "dequantize"), .hub = &hub,
                                   .adapter_path = flag_value(call, "adapter-path") ?: "adapters");
  return conclude(status, folder);
}
