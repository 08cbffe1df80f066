// `weft info`: what Weft finds on this machine.
#include <stdlib.h>
#include <string.h>
#include <weft/device.h>
#include <weft/system.h>

#include "command.h"
#include "output.h"

static const char *const kinds[] = {[WF_CPU] = "cpu", [WF_CUDA] = "cuda", [WF_VULKAN] = "vulkan"};

static void print_line(const char *text) {
  print_escaped(stdout, text);
  putchar('\n');
}

static void print_device(wf_device device, bool is_default, bool json) {
  char name[32];
  snprintf(name, sizeof name, device.index ? "%s:%d" : "%s", kinds[device.kind], device.index);
  const char *description = wf_device_description(device);
  if (!json) {
    printf("%c %-16s", is_default ? '*' : ' ', name);
    print_line(description ? description : wf_last_error());
    return;
  }
  printf("%s{\"name\":\"%s\",\"default\":%s,\"description\":", device.kind == WF_CPU ? "" : ",",
         name, is_default ? "true" : "false");
  print_json_string(description);
  printf(",\"error\":");
  print_json_string(description ? NULL : wf_last_error());
  putchar('}');
}

static void print_devices(wf_device chosen, bool json) {
  for (wf_device_kind kind = WF_CPU; kind < COUNT_OF(kinds); kind++) {
    for (int index = 0; index < wf_device_count(kind); index++) {
      print_device((wf_device){kind, index}, kind == chosen.kind && index == chosen.index, json);
    }
  }
}

static void print_libraries(bool json) {
  const wf_library_info *library;
  for (size_t i = 0; (library = wf_optional_library(i)); i++) {
    const char *error = wf_find_library(library->name) ? wf_last_error() : NULL;
    if (json) {
      printf("%s{\"name\":\"%s\",\"purpose\":\"%s\",\"found\":%s,\"error\":", i ? "," : "",
             library->name, library->purpose, error ? "false" : "true");
      print_json_string(error);
      putchar('}');
      continue;
    }
    printf("  %-16s%-9s%s\n", library->name, error ? "missing" : "found", library->purpose);
    if (!error) continue;
    printf("%18s", "");
    print_line(error);
  }
}

int run_info(const invocation *call) {
  wf_cpu_info cpu = {.size = sizeof cpu};
  if (wf_get_cpu_info(&cpu)) return report_failure();
  // When WEFT_DEVICE names a device that is absent, the rest says why.
  wf_device chosen = wf_default_stream().device;
  int status = chosen.kind ? EXIT_SUCCESS : report_failure();
  bool json = flag_value(call, "json");
  printf(json ? "{\"version\":\"%s\",\"instruction_set\":\"%s\",\"threads\":%d,\"devices\":["
              : "Weft %s\nInstruction set: %s\nThreads: %d\n\nDevices (* is the default):\n",
         wf_version(), cpu.instruction_set, cpu.threads);
  print_devices(chosen, json);
  printf(json ? "],\"libraries\":[" : "\nOptional libraries:\n");
  print_libraries(json);
  if (json) puts("]}");
  return status;
}
