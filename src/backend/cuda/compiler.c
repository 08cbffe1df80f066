// The CUDA side of the kernel cache: NVRTC makes the binaries and the driver loads them.
#include "backend/cuda/compiler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/driver.h"
#include "base/util.h"
#include "core/kernels/custom.h"
#include "core/once.h"

typedef struct nvrtc_functions {
  WF_NVRTC_FUNCTIONS(WF_FUNCTION_MEMBER)
} nvrtc_functions;

static nvrtc_functions nvrtc;
static int nvrtc_major, nvrtc_minor;

// Fusing must change no bit, so no multiply and add are contracted. NVRTC's defaults keep
// subnormals, and divide and take roots exactly.
#define EXACT_MATH "--fmad=false"

// A source starts with this and its kernel's name, so that profilers can tell kernels apart.
#define RENAME "#define " WF_GPU_ENTRY " "
enum { MAX_NAME = 64 };

static wf_status load_nvrtc(void) {
#define SYMBOL(member, symbol, parameters) {#symbol, offsetof(nvrtc_functions, member)},
  static const wf_symbol symbols[] = {WF_NVRTC_FUNCTIONS(SYMBOL)};
#undef SYMBOL
  const wf_library library = {
      .title = "NVRTC",
      .remedy = "install the CUDA toolkit or its cuda-nvrtc package, or set CUDA_HOME",
      .symbols = symbols,
      .symbol_count = WF_COUNT_OF(symbols)};
  if (wf_cuda_load_toolkit(library, "nvrtc", &nvrtc) != WF_OK) {
    return wf_fail(WF_DEVICE_ERROR, "[cuda] %s", wf_last_error());
  }
  nvrtc.version(&nvrtc_major, &nvrtc_minor);
  // NVRTC opens this by name, which outside the loader's path works only if it is already loaded.
  // If it is nowhere, compiling says so.
  char builtins[64];
  snprintf(builtins, sizeof builtins, "libnvrtc-builtins.so.%d.%d", nvrtc_major, nvrtc_minor);
  wf_cuda_load_toolkit_file(builtins);
  return WF_OK;
}

wf_status wf_cuda_find_compiler(void) {
  static wf_once once = WF_ONCE_INIT;
  return wf_run_once(&once, load_nvrtc);
}

static wf_status out_of_memory(void) {
  return wf_fail(WF_MEMORY_ERROR, "[cuda] out of memory while compiling a kernel");
}

// Appends one of a program's products, given the functions for its size and its bytes.
static bool fetch(wf_nvrtc_program program, unsigned (*get_size)(wf_nvrtc_program, size_t *),
                  unsigned (*get)(wf_nvrtc_program, char *), wf_text *text) {
  size_t size = 0;
  char *bytes = get_size(program, &size) == 0 && size > 0 ? malloc(size) : NULL;
  bool fetched = bytes && get(program, bytes) == 0;
  if (fetched) wf_text_append(text, bytes, size);
  free(bytes);
  return fetched && !text->failed;
}

static wf_status explain_failure(wf_nvrtc_program program, unsigned result, bool is_users) {
  if (result == WF_NVRTC_ERROR_OUT_OF_MEMORY) return out_of_memory();
  wf_text log = {0};
  bool has_log = program && fetch(program, nvrtc.log_size, nvrtc.log, &log);
  wf_status status =
      is_users && has_log
          ? wf_custom_compile_error(log.data)
          : wf_fail(WF_DEVICE_ERROR, "[cuda] NVRTC cannot compile a kernel (error %u): %s", result,
                    has_log ? log.data : "no log");
  wf_text_free(&log);
  return status;
}

static wf_status compile(void *context, const char *source, wf_text *binary) {
  const wf_cuda_compiler *compiler = context;
  // Metal's functions and constants do not say that they are the device's.
  bool is_users = strstr(source, WF_CUDA_USERS_SOURCE) != NULL;
  const char *options[] = {compiler->target_option, EXACT_MATH,
                           is_users ? "-default-device" : "--std=c++17", "--disable-warnings",
                           "--no-cache"};
  // From version 13 at the latest, NVRTC has a disk cache of its own, which would repeat ours.
  int option_count = (int)WF_COUNT_OF(options) - (nvrtc_major < 13);
  wf_nvrtc_program program = NULL;
  unsigned result = nvrtc.create(&program, source, "weft.cu", 0, NULL, NULL);
  if (!result) result = nvrtc.compile(program, option_count, options);
  wf_status status = result ? explain_failure(program, result, is_users) : WF_OK;
  if (status == WF_OK) {
    bool fetched = compiler->emits_ptx ? fetch(program, nvrtc.ptx_size, nvrtc.ptx, binary)
                                       : fetch(program, nvrtc.cubin_size, nvrtc.cubin, binary);
    if (!fetched) status = out_of_memory();
  }
  if (program) nvrtc.destroy(&program);
  return status;
}

static wf_status load(void *context, const char *source, const wf_text *binary, void **handle) {
  (void)context;
  const char *first_line = source + strlen(RENAME);
  char name[MAX_NAME];
  snprintf(name, sizeof name, "%.*s", (int)strcspn(first_line, "\n"), first_line);
  wf_cu_module module = NULL;
  wf_cu_function function = NULL;
  unsigned result = wf_cu.module_load(&module, binary->data);
  if (!result) result = wf_cu.module_function(&function, module, name);
  if (result && module) wf_cu.module_unload(module);
  *handle = function;
  return wf_cuda_check(result, "load a kernel");
}

// The newest architecture that NVRTC knows and that the GPU can run, or 0.
static int nearest_architecture(int architecture) {
  int known[256], count = 0, best = 0;
  if (nvrtc.architecture_count(&count) != 0 || count > (int)WF_COUNT_OF(known)) return 0;
  if (nvrtc.architectures(known) != 0) return 0;
  for (int i = 0; i < count; i++) {
    if (known[i] <= architecture && known[i] > best) best = known[i];
  }
  return best;
}

wf_status wf_cuda_compiler_init(wf_cuda_compiler *compiler, int architecture) {
  wf_status status = wf_cuda_find_compiler();
  if (status != WF_OK) return status;
  int nearest = nearest_architecture(architecture);
  if (nearest == 0) {
    return wf_fail(WF_DEVICE_ERROR, "[cuda] NVRTC %d.%d is too new for a GPU of capability %d.%d",
                   nvrtc_major, nvrtc_minor, architecture / 10, architecture % 10);
  }
  *compiler = (wf_cuda_compiler){.cache = {.identity = compiler->identity,
                                           .compile = compile,
                                           .load = load,
                                           .context = compiler},
                                 .architecture = nearest,
                                 .emits_ptx = nearest != architecture};
  snprintf(compiler->target_option, sizeof compiler->target_option, "--gpu-architecture=%s_%d",
           compiler->emits_ptx ? "compute" : "sm", nearest);
  snprintf(compiler->identity, sizeof compiler->identity, "NVRTC %d.%d %s " EXACT_MATH, nvrtc_major,
           nvrtc_minor, compiler->target_option);
  return WF_OK;
}

wf_cached_kernel *wf_cuda_request_kernel(wf_cuda_compiler *compiler, const wf_gpu_launch *launch) {
  char name[MAX_NAME];
  snprintf(name, sizeof name, "weft_%s", launch->name);
  for (char *c = name; *c; c++) {
    if (!(*c >= 'a' && *c <= 'z') && !(*c >= '0' && *c <= '9')) *c = '_';
  }
  wf_text source = {0};
  wf_text_printf(&source, RENAME "%s\n", name);
  wf_text_append(&source, launch->source, launch->source_length);
  wf_cached_kernel *kernel = NULL;
  if (source.failed) {
    out_of_memory();
  } else {
    kernel = wf_kernel_cache_request(&compiler->cache, source.data);
  }
  wf_text_free(&source);
  return kernel;
}
