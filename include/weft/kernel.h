// Custom kernels: ops that you write in Metal Shading Language, in CUDA or as a C function.
//
// A launch gives lazy arrays, as any op does. Metal runs on the CPU and on CUDA; elsewhere it falls
// back to the CPU. Source is compiled when it is first evaluated, for each set of dtypes and
// template arguments, and is then cached on disk. The CPU needs a C++ compiler for that.
//
// A kernel has no gradient until wf_custom_call gives it one, and wf_compiled_save refuses a
// function that has a kernel in it. docs/kernels.md says which part of Metal is covered.
#ifndef WEFT_KERNEL_H
#define WEFT_KERNEL_H

#include <weft/device.h>
#include <weft/dtype.h>

#define WF_MAX_KERNEL_INPUTS 64
#define WF_MAX_KERNEL_OUTPUTS 16
#define WF_MAX_TEMPLATE_ARGUMENTS 32
#define WF_MAX_THREADGROUP_SIZE 1024

// Any thread may use a kernel or a prepared launch. Arrays that they gave outlive them.
typedef struct wf_kernel wf_kernel;
typedef struct wf_kernel_launch wf_kernel_launch;

typedef enum wf_kernel_language { WF_LANGUAGE_METAL = 0, WF_LANGUAGE_CUDA } wf_kernel_language;

// An input or an output. Each launch checks the contracts that are set.
typedef struct wf_kernel_buffer {
  const char *name;
  wf_dtype dtype;         // it has exactly this dtype
  bool any_float;         // it has a real float dtype
  const char *same_as;    // it has the dtype of this template argument
  const char *updates;    // an output starts as this input, whose memory it takes if it can
  wf_optional_int index;  // in a library, its [[buffer(index)]]; by default the one with its name
} wf_kernel_buffer;

typedef struct wf_kernel_buffers {
  const wf_kernel_buffer *items;
  size_t count;
} wf_kernel_buffers;

typedef enum wf_template_kind {
  WF_TEMPLATE_INT = 1,
  WF_TEMPLATE_BOOL,
  WF_TEMPLATE_DTYPE
} wf_template_kind;

// A template argument or, with its value ignored, the declaration of a parameter.
typedef struct wf_template {
  const char *name;
  wf_template_kind kind;
  int64_t value;  // an int32, 0 or 1, or a wf_dtype
} wf_template;

typedef struct wf_templates {
  const wf_template *items;
  size_t count;
} wf_templates;

typedef struct wf_kernel_options {
  size_t size;
  wf_kernel_buffers inputs, outputs;
  // If set, a launch gives exactly these arguments. If not, it may give any.
  wf_templates parameters;
  // Inputs keep their strides, and are not made row-major. Outputs are always row-major.
  bool strided;

  // For a body or a library: what the compiler's messages call the source, and its first line.
  const char *file;
  int line;

  // For a body.
  wf_kernel_language language;
  const char *header;   // source that comes before the function
  bool atomic_outputs;  // in Metal, outputs point to atomic<T>
  int shared_memory;    // in CUDA, the bytes of dynamic shared memory, at most 48 KiB

  // For a callback. `release` is called once, on any thread, when the callback can run no more.
  void *context;
  void (*release)(void *context);
} wf_kernel_options;

// Each of these copies what it is given, and gives NULL on failure. A kernel has an output.

// A kernel from the body of a function. The body sees a pointer for each buffer, except that in
// Metal an input with no axes is a reference. It may also use an input's NAME_shape, NAME_strides
// and NAME_ndim, its template arguments, and Metal's attributes, such as thread_position_in_grid.
WF_API wf_kernel *wf_kernel_new(const char *name, const char *body,
                                const wf_kernel_options *options);

// The kernel function called `name` in the text of a whole Metal file. By default its const and
// constant buffers are the inputs and its others the outputs, each in the order of their indices
// and with the dtype that the function declares. An input and an output that are bound to one
// buffer are an update. The function's template parameters are the kernel's.
WF_API wf_kernel *wf_kernel_from_library(const char *name, const char *source,
                                         const wf_kernel_options *options);

// An array in the host's memory. Strides are in elements. An input must not be written.
typedef struct wf_kernel_array {
  void *data;
  wf_dtype dtype;
  int64_t element_count;
  wf_ints shape, strides;
} wf_kernel_array;

typedef struct wf_kernel_work {
  size_t size;
  const wf_kernel_array *inputs, *outputs;
  size_t input_count, output_count;
  wf_templates arguments;  // in the order of the declared parameters, if there are any
  void *context;
} wf_kernel_work;

// Fills the outputs. It runs during an eval, on any thread, and must not evaluate arrays itself.
typedef void (*wf_kernel_callback)(const wf_kernel_work *work);

// A kernel that is a C function. It runs on the CPU, once for each launch, and needs no compiler.
WF_API wf_kernel *wf_kernel_from_callback(const char *name, wf_kernel_callback callback,
                                          const wf_kernel_options *options);

// NULL is allowed.
WF_API void wf_kernel_free(wf_kernel *kernel);

// What is left out is taken from the input that the output updates, from its contract, or else
// from the first input.
typedef struct wf_kernel_output {
  wf_ints shape;
  wf_dtype dtype;
} wf_kernel_output;

typedef struct wf_kernel_outputs {
  const wf_kernel_output *items;
  size_t count;
} wf_kernel_outputs;

typedef struct wf_launch_options {
  size_t size;
  wf_kernel_outputs outputs;  // one for each output, or unset
  // One to three counts of threads; by default one thread for each element of the first output.
  // In Metal the groups at the edges are smaller. In CUDA the grid is rounded up to whole blocks.
  wf_ints grid;
  wf_ints threadgroup;  // by default 256
  // One that an input is the `same_as` may be left out, and is then that input's dtype.
  wf_templates arguments;
  wf_optional_float init_value;  // fills each output first, unless it is an update
  bool verbose;                  // prints the source around a body to standard output
  wf_stream stream;              // by default the thread's
} wf_launch_options;

// Launches a kernel. On failure each output is the error array. Source that does not compile fails
// the eval, with a value error that has the compiler's message.
WF_API wf_status wf_kernel_call(const wf_kernel *kernel, const wf_array *inputs, size_t input_count,
                                wf_array *outputs, size_t output_count,
                                const wf_launch_options *options);

// The same, for a kernel with one output.
WF_API wf_array wf_kernel_apply(const wf_kernel *kernel, const wf_array *inputs, size_t input_count,
                                const wf_launch_options *options);

// Checks a launch once, for inputs with the dtypes and shapes of these, which it does not keep.
// The kernel may be freed before it. NULL on failure.
WF_API wf_kernel_launch *wf_kernel_prepare(const wf_kernel *kernel, const wf_array *inputs,
                                           size_t input_count, const wf_launch_options *options);

// Launches it, on inputs that have those dtypes and shapes.
WF_API wf_status wf_kernel_launch_call(const wf_kernel_launch *launch, const wf_array *inputs,
                                       size_t input_count, wf_array *outputs, size_t output_count);

// NULL is allowed.
WF_API void wf_kernel_launch_free(wf_kernel_launch *launch);

typedef struct wf_kernel_check_options {
  size_t size;
  wf_device_kind device;  // WF_CUDA needs NVRTC but no GPU; by default the CPU, except for CUDA
  wf_templates arguments;
  const char *const *scalars;  // for a body, the names of the inputs that have no axes
  size_t scalar_count;
  const char *file;  // for a library, what messages call it
} wf_kernel_check_options;

// Compiles a kernel now, and runs nothing. Where no contract or argument gives a buffer's dtype, it
// is float32.
WF_API wf_status wf_kernel_check(const wf_kernel *kernel, const wf_kernel_check_options *options);

// Compiles each kernel function of a Metal file. A template takes the arguments that it has names
// for, and float32 for other types; it is an error if it lacks an integer or a bool.
WF_API wf_status wf_kernel_check_library(const char *source,
                                         const wf_kernel_check_options *options);

#ifndef __cplusplus
// Lists that live until the end of the enclosing block: WF_BUFFERS({.name = "x"}, {.name = "y"}).
#define WF_BUFFERS(...) WF_LIST_OF(wf_kernel_buffers, wf_kernel_buffer, __VA_ARGS__)
#define WF_OUTPUTS(...) WF_LIST_OF(wf_kernel_outputs, wf_kernel_output, __VA_ARGS__)
#define WF_TEMPLATES(...) WF_LIST_OF(wf_templates, wf_template, __VA_ARGS__)
#define WF_LIST_OF(list, item, ...) \
  ((list){(const item[]){__VA_ARGS__}, sizeof((const item[]){__VA_ARGS__}) / sizeof(item)})
#endif

#ifdef WF_SUGAR
#define wf_kernel_new(...) WF_CALL_2(wf_kernel_new, wf_kernel_options, __VA_ARGS__, )
#define wf_kernel_from_library(...) \
  WF_CALL_2(wf_kernel_from_library, wf_kernel_options, __VA_ARGS__, )
#define wf_kernel_from_callback(...) \
  WF_CALL_2(wf_kernel_from_callback, wf_kernel_options, __VA_ARGS__, )
#define wf_kernel_apply(...) WF_CALL_3(wf_kernel_apply, wf_launch_options, __VA_ARGS__, )
#define wf_kernel_prepare(...) WF_CALL_3(wf_kernel_prepare, wf_launch_options, __VA_ARGS__, )
#define wf_kernel_check(...) WF_CALL_1(wf_kernel_check, wf_kernel_check_options, __VA_ARGS__, )
#define wf_kernel_check_library(...) \
  WF_CALL_1(wf_kernel_check_library, wf_kernel_check_options, __VA_ARGS__, )
#define wf_kernel_call(...) WF_KERNEL_CALL(__VA_ARGS__, )
#define WF_KERNEL_CALL(kernel, inputs, input_count, outputs, output_count, ...) \
  (wf_kernel_call)(kernel, inputs, input_count, outputs, output_count,          \
                   WF_OPTIONS(wf_launch_options, __VA_ARGS__))
#endif

#endif
