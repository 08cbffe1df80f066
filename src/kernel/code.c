// The table of every kernel's code, for each set of dtypes and template arguments that was met.
//
// It is keyed by the whole source, so a kernel that is made again finds its plans and its binaries.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/util.h"
#include "core/error.h"
#include "kernel/kernel.h"
#include "kernel/translate.h"

enum { BUCKET_COUNT = 1024 };

// The files of prelude/, embedded by the build.
extern const char wf_prelude_base_text[], wf_prelude_cpu_text[], wf_prelude_cuda_text[],
    wf_prelude_numbers_text[], wf_prelude_vectors_text[], wf_prelude_math_text[],
    wf_prelude_atomics_text[], wf_prelude_threads_text[], wf_prelude_simd_text[],
    wf_prelude_cpu_loop_text[], wf_prelude_cpu_fibers_text[], wf_prelude_cuda_warps_text[],
    wf_prelude_cuda_dialect_text[];

#define METAL(platform)                                                             \
  wf_prelude_base_text, platform, wf_prelude_numbers_text, wf_prelude_vectors_text, \
      wf_prelude_math_text, wf_prelude_atomics_text, wf_prelude_threads_text

static const char *const cpu_loop[] = {METAL(wf_prelude_cpu_text), wf_prelude_cpu_loop_text, NULL};
static const char *const cpu_fibers[] = {METAL(wf_prelude_cpu_text), wf_prelude_cpu_fibers_text,
                                         wf_prelude_simd_text, NULL};
static const char *const cuda_warps[] = {METAL(wf_prelude_cuda_text), wf_prelude_cuda_warps_text,
                                         wf_prelude_simd_text, NULL};
static const char *const cuda_dialect[] = {wf_prelude_base_text, wf_prelude_cuda_text,
                                           wf_prelude_numbers_text, wf_prelude_cuda_dialect_text,
                                           NULL};

// Entries are only ever added, at the head of a bucket, so the table needs no lock.
typedef struct entry {
  struct entry *next;
  wf_arena arena;  // holds the entry itself
  const char *key;
  size_t key_length;
  wf_custom_code code;
} entry;

static _Atomic(entry *) buckets[BUCKET_COUNT];

static entry *find(entry *first, const wf_text *key) {
  while (first &&
         (first->key_length != key->length || memcmp(first->key, key->data, key->length) != 0)) {
    first = first->next;
  }
  return first;
}

// This and what follows give NULL or false after recording the failure.
static void *copy(entry *made, const void *bytes, size_t size) {
  void *kept = wf_arena_copy(&made->arena, bytes, size);
  if (!kept) wf_out_of_memory();
  return kept;
}

static const char *keep(entry *made, const char *text) {
  return copy(made, text, strlen(text) + 1);
}

// The user's code goes in the prelude's namespace, whose names hide those of CUDA.
static const char *translate(entry *made, const char *source, wf_device_kind device) {
  wf_custom_code *code = &made->code;
  wf_text text = {0};
  wf_text_printf(&text, "namespace user {");
  wf_features found;
  wf_status status = wf_translate_kernel(code->name, source, code->language, device, &text, &found);
  wf_text_printf(&text, "}\nWEFT_ENTRY(%d)\n", code->word_count);
  code->synchronizes = found.synchronizes;
  code->uses_vectors = found.uses_vectors;
  if (!status && text.failed) status = wf_out_of_memory();
  const char *kept = status ? NULL : keep(made, text.data);
  wf_text_free(&text);
  return kept;
}

static bool add_sources(entry *made, const char *source) {
  wf_custom_code *code = &made->code;
  bool is_metal = code->language == WF_LANGUAGE_METAL;
  code->cuda =
      (wf_custom_source){is_metal ? cuda_warps : cuda_dialect, translate(made, source, WF_CUDA)};
  if (!is_metal || !code->cuda.text) return code->cuda.text != NULL;
  code->cpu = (wf_custom_source){code->synchronizes ? cpu_fibers : cpu_loop,
                                 translate(made, source, WF_CPU)};
  return code->cpu.text != NULL;
}

static bool add_arguments(entry *made, const wf_instance *instance) {
  wf_template *arguments = copy(made, instance->arguments, sizeof instance->arguments);
  if (!arguments) return false;
  made->code.arguments = (wf_templates){arguments, instance->argument_count};
  for (size_t i = 0; i < instance->argument_count; i++) {
    if (!(arguments[i].name = keep(made, arguments[i].name))) return false;
  }
  return true;
}

static void free_entry(entry *made) {
  wf_arena arena = made->arena;
  wf_arena_free(&arena);
}

// The key ends in the source, which starts at `source_start`.
static entry *new_entry(const wf_custom_code *code, const wf_instance *instance, const wf_text *key,
                        size_t source_start) {
  wf_arena arena = {0};
  entry *made = WF_ARENA_NEW(&arena, entry, 1);
  if (!made) return wf_out_of_memory(), NULL;
  *made = (entry){.arena = arena, .key_length = key->length, .code = *code};
  made->key = copy(made, key->data, key->length);
  made->code.name = keep(made, code->name);
  if (made->key && made->code.name &&
      (code->callback ? add_arguments(made, instance)
                      : add_sources(made, key->data + source_start))) {
    return made;
  }
  free_entry(made);
  return NULL;
}

static const wf_custom_code *intern(const wf_custom_code *code, const wf_instance *instance,
                                    const wf_text *key, size_t source_start) {
  _Atomic(entry *) *bucket = &buckets[wf_hash(key->data, key->length) % BUCKET_COUNT];
  entry *first = *bucket, *made = NULL, *found;
  while (!(found = find(first, key))) {
    if (!made && !(made = new_entry(code, instance, key, source_start))) return NULL;
    made->next = first;
    if (atomic_compare_exchange_strong(bucket, &first, made)) return &made->code;
  }
  if (made) free_entry(made);
  return &found->code;
}

static wf_custom_code outline(const wf_kernel *kernel, const wf_instance *instance) {
  const wf_kernel_options *options = &kernel->options;
  wf_custom_code code = {.name = kernel->name,
                         .language = kernel->callback ? WF_LANGUAGE_METAL : options->language,
                         .callback = kernel->callback,
                         .input_count = (int)options->inputs.count,
                         .output_count = (int)options->outputs.count,
                         .described = kernel->described,
                         .shared_bytes = options->shared_memory,
                         .strided = options->strided};
  code.word_count = WF_CUSTOM_FIRST_ADDRESS + code.input_count + code.output_count;
  for (int i = 0; i < code.input_count; i++) {
    int rank = code.described >> i & 1 ? instance->ranks[i] : 0;
    code.word_count += rank + (int)wf_ceil_div(rank, 2);
  }
  return code;
}

const wf_custom_code *wf_code_of(const wf_kernel *kernel, const wf_instance *instance,
                                 bool verbose) {
  wf_custom_code code = outline(kernel, instance);
  if (code.word_count > WF_CUSTOM_MAX_WORDS) {
    wf_fail(WF_VALUE_ERROR,
            "[%s] its inputs' shapes and strides take more than the %d bytes of a launch",
            kernel->name, WF_CUSTOM_MAX_WORDS * 8);
    return NULL;
  }
  wf_text key = {0};
  wf_text_append(&key, kernel->name, strlen(kernel->name) + 1);
  wf_text_printf(&key, "%d %" PRIxPTR " %d %d %" PRIx64 " %d %d %d", code.language,
                 (uintptr_t)code.callback, code.input_count, code.output_count, code.described,
                 code.word_count, code.shared_bytes, code.strided);
  for (size_t i = 0; code.callback && i < instance->argument_count; i++) {
    const wf_template *argument = &instance->arguments[i];
    wf_text_printf(&key, " %s %d %" PRId64, argument->name, argument->kind, argument->value);
  }
  size_t source_start = key.length;
  if (!code.callback) wf_compose_kernel(kernel, instance, &key);
  if (verbose && !key.failed) fputs(key.data + source_start, stdout);
  if (key.failed) wf_out_of_memory();
  const wf_custom_code *found = key.failed ? NULL : intern(&code, instance, &key, source_start);
  wf_text_free(&key);
  return found;
}
