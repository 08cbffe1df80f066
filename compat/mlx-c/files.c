// Loading and saving npy and safetensors, at a path or through a user's reader or writer.
#include "files.h"

const char *mlxc_path(const char *file, const char *extension) {
  if (!GIVEN(file) || mlxc_refused()) return NULL;
  size_t length = strlen(file), added = strlen(extension);
  if (length >= added && strcmp(file + length - added, extension) == 0) return file;
  const mlxc_string *path = mlxc_format("%s%s", file, extension);
  return path ? path->text : NULL;
}

static const wf_dict *load_from(mlx_io_reader handle, wf_file_format format) {
  wf_reader reader = mlxc_reader_in(handle);
  return mlxc_refused() ? NULL
                        : mlxc_dict_of(mlxc_new_map(wf_load_from(&reader, .format = format)));
}

static wf_status save_to(mlx_io_writer handle, mlxc_map *contents, wf_file_format format) {
  wf_writer writer = mlxc_writer_in(handle);
  return mlxc_refused() ? mlxc_refused() : wf_save_to(&writer, contents->dict, .format = format);
}

static wf_status save(const char *file, const char *extension, mlxc_map *contents,
                      wf_file_format format) {
  const char *path = mlxc_path(file, extension);
  return path ? wf_save(path, contents->dict, .format = format) : mlxc_refused();
}

static mlxc_map *alone(wf_array a) {
  mlxc_map *map = mlxc_new_map(wf_dict_new());
  if (map && wf_dict_set(map->dict, "arr_0", a)) mlxc_refuse_latest();
  return map;
}

int mlx_load(mlx_array *res, const char *file, mlx_stream s) {
  return OP(res, s, wf_load_npy(file));
}

int mlx_load_reader(mlx_array *res, mlx_io_reader in_stream, mlx_stream s) {
  return OP(res, s, wf_dict_at(load_from(in_stream, WF_FORMAT_NPY), 0));
}

int mlx_save(const char *file, mlx_array a) {
  return CALL(save(file, ".npy", alone(IN(a)), WF_FORMAT_NPY));
}

int mlx_save_writer(mlx_io_writer out_stream, mlx_array a) {
  return CALL(save_to(out_stream, alone(IN(a)), WF_FORMAT_NPY));
}

static wf_status give_maps(mlx_map_string_to_array *arrays, mlx_map_string_to_string *metadata,
                           const wf_dict *contents) {
  for (size_t i = 0; i < wf_dict_count(contents); i++) mlxc_can_give(wf_dict_at(contents, i));
  mlxc_map *texts = mlxc_merge(NULL, contents);
  if (GIVEN(metadata)) mlxc_assign(arrays, mlxc_merge(contents, NULL));
  return mlxc_assign(metadata, texts);
}

#define CONTENTS \
  mlxc_merge(DICT(mlx_map_string_to_array, param), DICT(mlx_map_string_to_string, metadata))

int mlx_load_safetensors(mlx_map_string_to_array *res_0, mlx_map_string_to_string *res_1,
                         const char *file, mlx_stream s) {
  return CALL_ON(s, give_maps(res_0, res_1, mlxc_dict_of(mlxc_new_map(wf_load_safetensors(file)))));
}

int mlx_load_safetensors_reader(mlx_map_string_to_array *res_0, mlx_map_string_to_string *res_1,
                                mlx_io_reader in_stream, mlx_stream s) {
  return CALL_ON(s, give_maps(res_0, res_1, load_from(in_stream, WF_FORMAT_SAFETENSORS)));
}

int mlx_save_safetensors(const char *file, mlx_map_string_to_array param,
                         mlx_map_string_to_string metadata) {
  return CALL(save(file, ".safetensors", CONTENTS, WF_FORMAT_SAFETENSORS));
}

int mlx_save_safetensors_writer(mlx_io_writer in_stream, mlx_map_string_to_array param,
                                mlx_map_string_to_string metadata) {
  return CALL(save_to(in_stream, CONTENTS, WF_FORMAT_SAFETENSORS));
}
