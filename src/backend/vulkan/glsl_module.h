// What libweft-glsl.so exports. It holds glslang, which is large and C++, apart from libweft.
#pragma once

#include <weft/common.h>

typedef void wf_glsl_writer(void *output, const void *bytes, size_t length);

// Must come first, once. Gives the compiler's version and settings, or NULL if it cannot start.
WF_API const char *wf_glsl_start(void);

// Whether this glslang knows GL_KHR_cooperative_matrix.
WF_API bool wf_glsl_has_khr_matrices(void);

// Compiles a compute shader for Vulkan 1.2. Writes its SPIR-V, or else the compiler's messages and
// returns false. Several threads may call it at once.
WF_API bool wf_glsl_compile(const char *source, wf_glsl_writer *write, void *output);
