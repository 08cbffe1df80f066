// Saving closures as Weft's compiled functions, and calling those that have been saved.
#include "closure.h"

// The positional arguments, which have no names, and then the others in the order of theirs.
typedef struct arguments {
  mlxc_arrays all;
  const char **names;
  size_t positional;
} arguments;

static int compare_names(const void *left, const void *right) {
  return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static arguments join(mlx_vector_array args, const wf_dict *named) {
  mlxc_arrays first = mlxc_copy_arrays_in(args);
  size_t count = first.count + wf_dict_count(named);
  arguments joined = {mlxc_new_arrays(count), mlxc_scratch(count, sizeof(char *)), first.count};
  if (mlxc_refused()) return (arguments){0};
  for (size_t i = first.count; i < count; i++)
    joined.names[i] = wf_dict_name(named, i - first.count);
  qsort(joined.names + first.count, count - first.count, sizeof(char *), compare_names);
  for (size_t i = 0; i < count; i++)
    joined.all.items[i] = i < first.count ? first.items[i] : wf_dict_get(named, joined.names[i]);
  return joined;
}

#define KEYWORDS(map) DICT(mlx_map_string_to_array, map)

// An exporter, or with no closure an imported function.
typedef struct saved_function {
  mlxc_object base;
  wf_compiled *compiled;
  mlxc_closure *closure;
  mlxc_string *path;
  bool shapeless;

  // Of the signature that is being added.
  arguments given;
  size_t output_count;
} saved_function;

static void destroy_function(void *object) {
  saved_function *function = object;
  wf_compiled_free(function->compiled);
  mlxc_release(function->closure);
  mlxc_release(function->path);
}

static wf_array apply(const saved_function *exporter, const wf_array *inputs) {
  const arguments *given = &exporter->given;
  mlxc_arrays positional = {(wf_array *)inputs, given->positional};
  if (exporter->closure->run) return mlxc_apply(exporter->closure, positional);
  wf_dict *named = wf_dict_new();
  wf_status status = named ? WF_OK : WF_MEMORY_ERROR;
  for (size_t i = given->positional; !status && i < given->all.count; i++)
    status = wf_dict_set(named, given->names[i], inputs[i]);
  wf_array outputs =
      status ? wf_last_error_array() : mlxc_apply_kwargs(exporter->closure, positional, named);
  wf_dict_free(named);
  return outputs;
}

static void count_outputs(const wf_array *inputs, wf_array *outputs, void *context) {
  saved_function *exporter = context;
  outputs[0] = apply(exporter, inputs);
  wf_tuple_items(outputs[0], &exporter->output_count);
}

static void trace(const wf_array *inputs, wf_array *outputs, void *context) {
  const saved_function *exporter = context;
  mlxc_spread(apply(exporter, inputs), outputs, exporter->output_count);
}

static saved_function *new_exporter(const char *file, mlxc_closure *closure, bool shapeless) {
  saved_function *exporter = mlxc_new(sizeof *exporter, destroy_function);
  if (!exporter) return NULL;
  exporter->closure = mlxc_retain(closure);
  exporter->path = mlxc_retain(STRING(file));
  exporter->shapeless = shapeless;
  exporter->compiled = wf_compile(trace, exporter);
  if (!exporter->compiled) mlxc_refuse_latest();
  return exporter;
}

// A file holds no tuples, so a first trace counts the outputs.
static wf_status add_signature(saved_function *exporter, arguments given) {
  if (mlxc_use_default_stream()) return mlxc_refused();
  exporter->given = given;
  wf_compiled *counter = wf_compile(count_outputs, exporter);
  wf_status status = counter
                         ? wf_compiled_add_signature(counter, given.all.items, given.all.count, 1)
                         : WF_MEMORY_ERROR;
  wf_compiled_free(counter);
  if (status) return status;
  // A shapeless function is tried at other lengths, and failing at some is no fault of its own.
  bool was_quiet = mlxc_set_quiet(exporter->shapeless);
  status = wf_compiled_add_signature(exporter->compiled, given.all.items, given.all.count,
                                     exporter->output_count, .names = given.names,
                                     .shapeless = exporter->shapeless);
  mlxc_set_quiet(was_quiet);
  return status ? status : wf_compiled_save(exporter->compiled, exporter->path->text, NULL);
}

int mlx_export_function(const char *file, mlx_closure fun, mlx_vector_array args, bool shapeless) {
  return CALL(
      add_signature(new_exporter(file, OPEN(mlx_closure, fun), shapeless), join(args, NULL)));
}

int mlx_export_function_kwargs(const char *file, mlx_closure_kwargs fun, mlx_vector_array args,
                               mlx_map_string_to_array kwargs, bool shapeless) {
  return CALL(add_signature(new_exporter(file, OPEN(mlx_closure_kwargs, fun), shapeless),
                            join(args, KEYWORDS(kwargs))));
}

mlx_function_exporter mlx_function_exporter_new(const char *file, mlx_closure fun, bool shapeless) {
  return MAKE(mlx_function_exporter, new_exporter(file, OPEN(mlx_closure, fun), shapeless));
}

int mlx_function_exporter_apply(mlx_function_exporter xfunc, mlx_vector_array args) {
  return CALL(add_signature(OPEN(mlx_function_exporter, xfunc), join(args, NULL)));
}

int mlx_function_exporter_apply_kwargs(mlx_function_exporter xfunc, mlx_vector_array args,
                                       mlx_map_string_to_array kwargs) {
  return CALL(add_signature(OPEN(mlx_function_exporter, xfunc), join(args, KEYWORDS(kwargs))));
}

int mlx_function_exporter_free(mlx_function_exporter xfunc) { return mlxc_free(xfunc.ctx); }

static saved_function *import(const char *file) {
  saved_function *function = mlxc_new(sizeof *function, destroy_function);
  if (function && !(function->compiled = wf_compiled_load(file))) mlxc_refuse_latest();
  return function;
}

static wf_status call_imported(mlx_vector_array *res, const saved_function *function,
                               arguments given) {
  if (mlxc_use_default_stream()) return mlxc_refused();
  size_t index;
  wf_signature signature = {.size = sizeof signature};
  if (wf_compiled_find_signature(function->compiled, given.all.items, given.all.count, &index,
                                 .names = given.names) ||
      wf_compiled_get_signature(function->compiled, index, &signature)) {
    return wf_last_status();
  }
  mlxc_arrays outputs = mlxc_new_arrays(signature.output_count);
  wf_status status = wf_compiled_call(function->compiled, given.all.items, given.all.count,
                                      outputs.items, outputs.count, .names = given.names);
  return status ? status : mlxc_give_arrays(res, outputs);
}

mlx_imported_function mlx_imported_function_new(const char *file) {
  return MAKE(mlx_imported_function, import(file));
}

int mlx_imported_function_apply(mlx_vector_array *res, mlx_imported_function xfunc,
                                mlx_vector_array args) {
  return CALL(call_imported(res, OPEN(mlx_imported_function, xfunc), join(args, NULL)));
}

int mlx_imported_function_apply_kwargs(mlx_vector_array *res, mlx_imported_function xfunc,
                                       mlx_vector_array args, mlx_map_string_to_array kwargs) {
  return CALL(call_imported(res, OPEN(mlx_imported_function, xfunc), join(args, KEYWORDS(kwargs))));
}

int mlx_imported_function_free(mlx_imported_function xfunc) { return mlxc_free(xfunc.ctx); }
