// Turns GLSL into SPIR-V through glslang's C interface.
#include "backend/vulkan/glsl_module.h"

#include <glslang/Include/glslang_c_interface.h>
#include <glslang/Public/resource_limits_c.h>
#include <glslang/build_info.h>
#include <stdio.h>
#include <string.h>

const char *wf_glsl_start(void) {
  static char identity[64];
  snprintf(identity, sizeof identity, "glslang %d.%d.%d, Vulkan 1.2, SPIR-V 1.5",
           GLSLANG_VERSION_MAJOR, GLSLANG_VERSION_MINOR, GLSLANG_VERSION_PATCH);
  return glslang_initialize_process() ? identity : NULL;
}

bool wf_glsl_has_khr_matrices(void) { return GLSLANG_VERSION_MAJOR >= 13; }

static bool link_shader(glslang_shader_t *shader, glslang_messages_t rules, wf_glsl_writer *write,
                        void *output) {
  glslang_program_t *program = glslang_program_create();
  glslang_program_add_shader(program, shader);
  bool linked = glslang_program_link(program, (int)rules);
  if (linked) {
    glslang_spv_options_t options = {.disable_optimizer = true};  // every driver has its own
    glslang_program_SPIRV_generate_with_options(program, GLSLANG_STAGE_COMPUTE, &options);
    write(output, glslang_program_SPIRV_get_ptr(program),
          glslang_program_SPIRV_get_size(program) * sizeof(uint32_t));
  } else {
    const char *log = glslang_program_get_info_log(program);
    write(output, log, strlen(log));
  }
  glslang_program_delete(program);
  return linked;
}

bool wf_glsl_compile(const char *source, wf_glsl_writer *write, void *output) {
  const glslang_input_t input = {
      .language = GLSLANG_SOURCE_GLSL,
      .stage = GLSLANG_STAGE_COMPUTE,
      .client = GLSLANG_CLIENT_VULKAN,
      .client_version = GLSLANG_TARGET_VULKAN_1_2,
      .target_language = GLSLANG_TARGET_SPV,
      .target_language_version = GLSLANG_TARGET_SPV_1_5,
      .code = source,
      .default_version = 460,
      .default_profile = GLSLANG_NO_PROFILE,
      .messages = GLSLANG_MSG_SPV_RULES_BIT | GLSLANG_MSG_VULKAN_RULES_BIT,
      .resource = glslang_default_resource()};
  glslang_shader_t *shader = glslang_shader_create(&input);
  if (!shader) return false;
  bool parsed = glslang_shader_preprocess(shader, &input) && glslang_shader_parse(shader, &input);
  if (!parsed) {
    const char *log = glslang_shader_get_info_log(shader);
    write(output, log, strlen(log));
  }
  bool compiled = parsed && link_shader(shader, input.messages, write, output);
  glslang_shader_delete(shader);
  return compiled;
}
