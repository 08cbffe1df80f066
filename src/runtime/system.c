// The table of libraries that are loaded at run time, and what the CPU back end has chosen.
#include <string.h>
#include <weft/system.h>

#include "backend/cpu/backend.h"
#include "backend/cpu/linalg/lapack.h"
#include "backend/cuda/blas.h"
#include "backend/cuda/compiler.h"
#include "backend/cuda/dnn_library.h"
#include "backend/cuda/driver.h"
#include "backend/cuda/solver.h"
#include "base/audio_libraries.h"
#include "base/jpeg.h"
#include "base/png.h"
#include "base/pool.h"
#include "base/result.h"
#include "base/util.h"
#include "base/zlib.h"
#include "core/lock.h"
#include "runtime/devices.h"

wf_status wf_get_cpu_info(wf_cpu_info *info) {
  if (!info) return wf_fail(WF_VALUE_ERROR, "[get_cpu_info] the destination is NULL");
  wf_context *cpu;
  if (wf_open_device((wf_device){WF_CPU, 0}, &cpu)) return wf_last_status();
  wf_cpu_info found = {info->size, wf_cpu_instruction_set(cpu), wf_thread_count()};
  wf_copy_result(info, &found, sizeof found);
  return WF_OK;
}

static wf_status find_zlib(void) { return wf_zlib_load(&(wf_zlib){0}); }
static wf_status find_jpeg(void) { return wf_jpeg_load(&(wf_jpeg){0}); }
static wf_status find_png(void) { return wf_png_load(&(wf_png){0}); }
static wf_status find_sndfile(void) { return wf_sndfile_load(&(wf_sndfile){0}); }
static wf_status find_soxr(void) { return wf_soxr_load(&(wf_soxr){0}); }
static wf_status find_cuda(void) { return wf_cuda_start(&(int){0}); }
static wf_status find_vulkan(void) { return wf_vulkan_backend.count_devices(&(int){0}); }

static wf_status find_lapack(void) {
  const wf_lapack *routines;
  wf_lock_graph();
  wf_status status = wf_load_lapack("linalg", WF_FLOAT32, &routines);
  wf_unlock_graph();
  return status;
}

static const struct {
  wf_library_info info;
  wf_status (*find)(void);
  bool is_in_toolkit;  // whose version the driver decides, so that is asked first
} libraries[] = {
    {{"zlib", "gzip and compressed npz files"}, .find = find_zlib},
    {{"LAPACK", "matrix factorisations on the CPU"}, .find = find_lapack},
    {{"NVIDIA driver", "CUDA devices"}, .find = find_cuda},
    {{"NVRTC", "compiling kernels for CUDA"}, .find = wf_cuda_find_compiler, .is_in_toolkit = true},
    {{"cuBLASLt", "fast large matrix products on CUDA"},
     .find = wf_blas_find_library,
     .is_in_toolkit = true},
    {{"cuDNN", "fast large convolutions and attention on CUDA"},
     .find = wf_dnn_find_library,
     .is_in_toolkit = true},
    {{"cuSOLVER", "matrix factorisations on CUDA"},
     .find = wf_solver_find_library,
     .is_in_toolkit = true},
    {{"Vulkan", "Vulkan devices"}, .find = find_vulkan},
    {{"libjpeg", "JPEG images"}, .find = find_jpeg},
    {{"libpng", "PNG images"}, .find = find_png},
    {{"libsndfile", "reading audio files"}, .find = find_sndfile},
    {{"soxr", "changing the sample rate of audio"}, .find = find_soxr},
};

const wf_library_info *wf_optional_library(size_t index) {
  return index < WF_COUNT_OF(libraries) ? &libraries[index].info : NULL;
}

wf_status wf_find_library(const char *name) {
  for (size_t i = 0; name && i < WF_COUNT_OF(libraries); i++) {
    if (strcmp(name, libraries[i].info.name) != 0) continue;
    if (libraries[i].is_in_toolkit) find_cuda();
    return libraries[i].find();
  }
  return wf_fail(WF_VALUE_ERROR, "[find_library] no optional library is called \"%s\"",
                 name ? name : "");
}
