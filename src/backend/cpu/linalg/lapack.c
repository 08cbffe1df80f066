// Finds LAPACK, and holds OpenBLAS to Weft's number of threads.
#include "backend/cpu/linalg/lapack.h"

#include <dlfcn.h>

#include "base/library.h"
#include "base/pool.h"
#include "base/util.h"

enum { SINGLE, DOUBLE, COMPLEX, PRECISIONS };

static const char openblas_file[] = "libopenblas.so.0";

#define SYMBOL(precision, member, name) \
  { #name "_", (precision) * sizeof(wf_lapack) + offsetof(wf_lapack, member) }
#define ROUTINE(member, complex_name)                                   \
  SYMBOL(SINGLE, member, s##member), SYMBOL(DOUBLE, member, d##member), \
      SYMBOL(COMPLEX, member, complex_name)

static const wf_symbol symbols[] = {
    ROUTINE(trsm, ctrsm),   ROUTINE(getrf, cgetrf), ROUTINE(potrf, cpotrf), ROUTINE(geqrf, cgeqrf),
    ROUTINE(orgqr, cungqr), ROUTINE(syevd, cheevd), ROUTINE(geev, cgeev),   ROUTINE(gesdd, cgesdd)};

// OpenBLAS counts the processors for itself, and knows nothing of WEFT_THREADS or a CPU quota.
static void limit_threads(void) {
  void *openblas = dlopen(openblas_file, RTLD_NOW | RTLD_NOLOAD);
  if (!openblas) return;
  int (*get)(void) = (int (*)(void))dlsym(openblas, "openblas_get_num_threads");
  void (*set)(int) = (void (*)(int))dlsym(openblas, "openblas_set_num_threads");
  if (get && set && get() > wf_thread_count()) set(wf_thread_count());
  dlclose(openblas);
}

static wf_status load(wf_lapack *routines) {
  const wf_library library = {
      .title = "LAPACK",
      .remedy = "install libopenblas0-pthread on Debian or Ubuntu, or any other LAPACK",
      .files = (const char *const[]){openblas_file, "liblapack.so.3", NULL},
      .symbols = symbols,
      .symbol_count = WF_COUNT_OF(symbols)};
  // A program that has loaded OpenBLAS itself keeps its own setting.
  void *earlier = dlopen(openblas_file, RTLD_NOW | RTLD_NOLOAD);
  wf_status status = wf_library_load(&library, routines);
  if (earlier) {
    dlclose(earlier);
  } else if (status == WF_OK) {
    limit_threads();
  }
  return status;
}

wf_status wf_load_lapack(const char *op, wf_dtype dtype, const wf_lapack **routines) {
  static wf_lapack loaded[PRECISIONS];
  static bool is_loaded;
  if (!is_loaded && load(loaded)) return wf_fail(WF_DEVICE_ERROR, "[%s] %s", op, wf_last_error());
  is_loaded = true;
  *routines = &loaded[dtype == WF_FLOAT32 ? SINGLE : dtype == WF_FLOAT64 ? DOUBLE : COMPLEX];
  return WF_OK;
}
