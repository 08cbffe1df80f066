// Which instruction sets were built, and which of them this processor runs.
#include "backend/cpu/instruction_set.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cpu/dense/bfloat16/choice.h"
#include "base/util.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

extern wf_cpu_kernel_table wf_cpu_kernels_avx512, wf_cpu_kernels_avx2, wf_cpu_kernels_neon,
    wf_cpu_kernels_baseline;

__attribute__((unused)) static bool always(void) { return true; }

#ifdef __x86_64__
static bool has_avx2(void) {
  unsigned eax, ebx, ecx, edx;
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

__attribute__((unused)) static bool has_avx512(void) {
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}

__attribute__((unused)) static bool has_bfloat16_dots(void) {
  return has_avx512() && __builtin_cpu_supports("avx512bf16");
}

// The processor must have tiles and their products, and the system must save both of their states.
__attribute__((unused)) static bool has_amx(void) {
  enum { FEATURES = 1 << 22 | 1 << 24, STATES = 1 << 17 | 1 << 18 };
  unsigned eax, ebx, ecx, edx;
  if (!has_avx512() || !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)) return false;
  if ((edx & FEATURES) != FEATURES) return false;
  __asm__ volatile("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));
  return (eax & STATES) == STATES;
}
#endif

// Those that were built, the best first.
static const wf_instruction_set instruction_sets[] = {
#ifdef WF_WITH_AVX512
    {"amx", wf_cpu_kernels_avx512, has_amx, wf_amx_matmul_for},
    {"avx512bf16", wf_cpu_kernels_avx512, has_bfloat16_dots, wf_dots_matmul_for},
    {"avx512", wf_cpu_kernels_avx512, has_avx512, NULL},
#endif
#ifdef WF_WITH_AVX2
    {"avx2", wf_cpu_kernels_avx2, has_avx2, NULL},
#endif
#ifdef WF_WITH_NEON
    {"neon", wf_cpu_kernels_neon, always, NULL},
#endif
#ifdef WF_WITH_BASELINE
    {"baseline", wf_cpu_kernels_baseline, always, NULL},
#endif
};

// Intel's dot products of bfloat16 are slower than its multiply-adds of float32.
static bool gains(const wf_instruction_set *set) {
#ifdef WF_WITH_AVX512
  return set->matmul_for != wf_dots_matmul_for || !__builtin_cpu_is("intel");
#else
  (void)set;
  return true;
#endif
}

wf_status wf_choose_instruction_set(const wf_instruction_set **chosen) {
  const char *wanted = getenv("WEFT_ISA");
  char choices[64] = "";
  for (size_t i = 0; i < WF_COUNT_OF(instruction_sets); i++) {
    *chosen = &instruction_sets[i];
    if (!(*chosen)->is_supported()) continue;
    if (wanted && *wanted ? strcmp(wanted, (*chosen)->name) == 0 : gains(*chosen)) return WF_OK;
    size_t used = strlen(choices);
    snprintf(choices + used, sizeof choices - used, "%s%s", used ? ", " : "", (*chosen)->name);
  }
  if (!*choices) {
    return wf_fail(WF_DEVICE_ERROR,
                   "[cpu] this processor has none of the instruction sets that Weft was built for");
  }
  return wf_fail(WF_DEVICE_ERROR, "[cpu] WEFT_ISA is \"%s\", but this processor runs only: %s",
                 wanted, choices);
}
