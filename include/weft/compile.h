// Compiled functions, which are traced once and then replayed; their files; pictures of graphs.
#ifndef WEFT_COMPILE_H
#define WEFT_COMPILE_H

#include <stdio.h>
#include <weft/dict.h>
#include <weft/grad.h>

// A function with its traces. Any number of threads may use one at once.
typedef struct wf_compiled wf_compiled;

typedef struct wf_compile_options {
  size_t size;
  size_t capacity;  // how many signatures are cached; the least recently used goes; default: 64
  void (*release)(void *context);  // called when the result is freed, or if wf_compile fails
} wf_compile_options;

// Compiles `function`; NULL on failure. It is traced at the first call with each signature: the
// number, dtypes and shapes of its inputs, and the number of its outputs. Later calls build the
// same graph without running it. Every eval is fused anyway, so results keep their bits.
//
// - A traced function cannot evaluate what depends on an input or on an implicit random key.
// - Its side effects happen only while it is traced. The arrays and numbers that it captures are
//   constants, until the signature leaves the cache.
// - Implicit random keys are drawn anew at each call, as the function itself would draw them.
// - Inside a transform, the function itself is called, since what it captures may be traced there.
WF_API wf_compiled *wf_compile(wf_function function, void *context,
                               const wf_compile_options *options);

// NULL is allowed. Results of earlier calls stay valid.
WF_API void wf_compiled_free(wf_compiled *compiled);

typedef struct wf_compiled_call_options {
  size_t size;
  const char *const *names;  // one per input, or NULL for none; default: any names match
} wf_compiled_call_options;

// Sets `outputs` to the function's results, built on this thread's default stream. A C number among
// the inputs counts as an array of its dtype. On failure, every output is the error array.
WF_API wf_status wf_compiled_call(wf_compiled *compiled, const wf_array *inputs, size_t input_count,
                                  wf_array *outputs, size_t output_count,
                                  const wf_compiled_call_options *options);

// Empties the cache, so that later calls trace again. Signatures that were added or loaded stay.
WF_API void wf_compiled_clear(wf_compiled *compiled);

typedef struct wf_signature_options {
  size_t size;
  const char *const *names;  // one per input, or NULL for none
  bool shapeless;            // once saved, it serves other lengths too
  wf_ints fixed_lengths;     // with `shapeless`, lengths of the examples that must not vary
} wf_signature_options;

// Traces the function on the dtypes and shapes of `examples`, and keeps that trace for saving.
//
// With `shapeless`, each distinct length above 1 is a variable, unless the function fails when it
// changes. The function is traced at many lengths from 1 to 2^31 - 1, to find the range over which
// its graph keeps one form; a loaded function refuses lengths outside it. If there is no such
// range, this fails and names the op. A branch of the C code that only a few lengths take may go
// unseen, so a shapeless function must have none.
WF_API wf_status wf_compiled_add_signature(wf_compiled *compiled, const wf_array *examples,
                                           size_t input_count, size_t output_count,
                                           const wf_signature_options *options);

// A signature that was added or loaded. Its text lives as long as the function.
typedef struct wf_signature {
  size_t size;
  size_t input_count, output_count;
  const char *const *names;  // one per input; "" for none
  const char *text;          // such as "x: float32 (a,784), int32 (a) for 2 <= a <= 4096"
} wf_signature;

// How many signatures were added or loaded. A shapeless one brings others for lengths of 1.
WF_API size_t wf_compiled_signature_count(wf_compiled *compiled);

// Fills `signature`, whose `size` the caller has set.
WF_API wf_status wf_compiled_get_signature(wf_compiled *compiled, size_t index,
                                           wf_signature *signature);

// Sets `index` to that of the signature which takes `inputs`, or fails and lists those there are.
WF_API wf_status wf_compiled_find_signature(wf_compiled *compiled, const wf_array *inputs,
                                            size_t input_count, size_t *index,
                                            const wf_compiled_call_options *options);

// Writes the signatures that were added or loaded, the arrays that they capture, and the text
// metadata of `metadata`, which may be NULL. The file is written aside and renamed. Custom rules
// are C code and are left out: in the loaded function, a derivative through a custom call fails.
WF_API wf_status wf_compiled_save(wf_compiled *compiled, const char *path, const wf_dict *metadata);

// A function from a file of this release or an earlier one; NULL on failure. It takes only the
// signatures that were saved, runs on any device, and works inside every transform. The file is
// checked in full, and is mapped as io.h says.
WF_API wf_compiled *wf_compiled_load(const char *path);

// The metadata of a loaded function, which lives as long as it does; NULL for any other.
WF_API const wf_dict *wf_compiled_metadata(const wf_compiled *compiled);

typedef struct wf_graph_options {
  size_t size;
  const wf_dict *names;  // labels for the arrays of the graph that it holds
  bool listing;          // one line for each node, rather than Graphviz's DOT language
} wf_graph_options;

// The graph behind `arrays` as text, which the caller passes to free; NULL on failure. Nothing is
// evaluated, and an array that has been is a leaf.
WF_API char *wf_format_graph(const wf_array *arrays, size_t count, const wf_graph_options *options);

// Writes the same text to `file`.
WF_API wf_status wf_write_graph(FILE *file, const wf_array *arrays, size_t count,
                                const wf_graph_options *options);

#ifdef WF_SUGAR
#define wf_compile(...) WF_CALL_2(wf_compile, wf_compile_options, __VA_ARGS__, )
#define wf_compiled_call(...) WF_COMPILED_CALL(__VA_ARGS__, )
#define WF_COMPILED_CALL(compiled, inputs, input_count, outputs, output_count, ...) \
  (wf_compiled_call)(compiled, inputs, input_count, outputs, output_count,          \
                     WF_OPTIONS(wf_compiled_call_options, __VA_ARGS__))
#define wf_compiled_add_signature(...) \
  WF_CALL_4(wf_compiled_add_signature, wf_signature_options, __VA_ARGS__, )
#define wf_compiled_find_signature(...) \
  WF_CALL_4(wf_compiled_find_signature, wf_compiled_call_options, __VA_ARGS__, )
#define wf_format_graph(...) WF_CALL_2(wf_format_graph, wf_graph_options, __VA_ARGS__, )
#define wf_write_graph(...) WF_CALL_3(wf_write_graph, wf_graph_options, __VA_ARGS__, )
#endif

#endif
