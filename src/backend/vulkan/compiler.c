// Finds the module that holds glslang, and gives the kernel cache its two steps.
#include "backend/vulkan/compiler.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/vulkan/glsl_module.h"
#include "backend/vulkan/pipeline.h"
#include "base/library.h"
#include "base/util.h"
#include "core/error.h"

#define MODULE "libweft-glsl.so"

typedef struct glsl_module {
  __typeof__(wf_glsl_start) *start;
  __typeof__(wf_glsl_compile) *compile;
  __typeof__(wf_glsl_has_khr_matrices) *has_khr_matrices;
  const char *identity;
} glsl_module;

static glsl_module glsl;

// Writes the path of `name` in the folder that holds `file`, once links are followed.
static bool find_beside(const char *file, const char *name, char path[PATH_MAX]) {
  if (!strchr(file, '/') || !realpath(file, path)) return false;
  char *leaf = strrchr(path, '/') + 1;
  int room = (int)(path + PATH_MAX - leaf);
  return snprintf(leaf, (size_t)room, "%s", name) < room;
}

wf_status wf_vulkan_find_compiler(void) {
  char by_library[PATH_MAX], by_program[PATH_MAX];
  const char *files[4] = {0}, **next = files;
  Dl_info self;
  if (dladdr(&glsl, &self) && find_beside(self.dli_fname, MODULE, by_library)) *next++ = by_library;
  if (find_beside("/proc/self/exe", "../lib/" MODULE, by_program)) *next++ = by_program;
  *next = MODULE;

  static const wf_symbol symbols[] = {
      {"wf_glsl_start", offsetof(glsl_module, start)},
      {"wf_glsl_compile", offsetof(glsl_module, compile)},
      {"wf_glsl_has_khr_matrices", offsetof(glsl_module, has_khr_matrices)}};
  const wf_library library = {
      .title = "the GLSL compiler",
      .remedy = "put " MODULE " beside libweft, or in ../lib of a statically linked program",
      .files = files,
      .symbols = symbols,
      .symbol_count = WF_COUNT_OF(symbols)};
  if (wf_library_load(&library, &glsl) != WF_OK) {
    return wf_fail(WF_DEVICE_ERROR, "[vulkan] %s", wf_last_error());
  }
  glsl.identity = glsl.start();
  return glsl.identity ? WF_OK : wf_fail(WF_DEVICE_ERROR, "[vulkan] glslang failed to start");
}

bool wf_vulkan_compiles_khr_matrices(void) { return glsl.has_khr_matrices(); }

static void append(void *text, const void *bytes, size_t length) {
  wf_text_append(text, bytes, length);
}

static wf_status compile(void *context, const char *source, wf_text *binary) {
  (void)context;
  if (glsl.compile(source, append, binary)) return WF_OK;
  if (binary->failed) return wf_out_of_memory();
  return wf_fail(WF_DEVICE_ERROR, "[vulkan] cannot compile a kernel: %s",
                 binary->length ? binary->data : "glslang gave no reason");
}

static wf_status load(void *context, const char *source, const wf_text *binary, void **handle) {
  const wf_vulkan_device *device = context;
  const VkShaderModuleCreateInfo code = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                         .codeSize = binary->length,
                                         .pCode = (const void *)binary->data};
  VkShaderModule module;
  VkResult result = wf_vk.CreateShaderModule(device->handle, &code, NULL, &module);
  if (result != VK_SUCCESS) return wf_vulkan_check(result, "load a kernel");
  bool pins = device->adapter->pins_subgroups;
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfoEXT size = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO_EXT,
      .requiredSubgroupSize = (uint32_t)device->adapter->target.subgroup_size};
  const VkComputePipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .pNext = pins ? &size : NULL,
                .flags = pins ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT : 0,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module,
                .pName = "main"},
      .layout = device->kernel_layout};
  VkPipeline pipeline = VK_NULL_HANDLE;
  result = wf_vulkan_create_pipeline(device, glsl.identity, source, &info, &pipeline);
  wf_vk.DestroyShaderModule(device->handle, module, NULL);
  *handle = pipeline;
  return wf_vulkan_check(result, "load a kernel");
}

wf_kernel_cache wf_vulkan_kernel_cache(wf_vulkan_device *device) {
  return (wf_kernel_cache){.identity = glsl.identity,
                           .compile = compile,
                           .load = load,
                           .context = device,
                           .loads_in_parallel = true};
}
