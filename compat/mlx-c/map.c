// Maps from names to arrays or to text, which are Weft's dictionaries.
#include "values.h"

#define ARRAYS(map) DICT(mlx_map_string_to_array, map)
#define TEXTS(map) DICT(mlx_map_string_to_string, map)

static void destroy_map(void *object) { wf_dict_free(((mlxc_map *)object)->dict); }

mlxc_map *mlxc_new_map(wf_dict *dict) {
  if (!dict) mlxc_refuse_latest();
  mlxc_map *map = dict ? mlxc_new(sizeof *map, destroy_map) : NULL;
  if (map) {
    map->dict = dict;
  } else {
    wf_dict_free(dict);
  }
  return map;
}

mlxc_map *mlxc_merge(const wf_dict *arrays, const wf_dict *texts) {
  mlxc_map *map = mlxc_new_map(wf_dict_new());
  wf_status status = mlxc_refused();
  for (size_t i = 0; !status && i < wf_dict_count(arrays); i++) {
    status = wf_dict_set(map->dict, wf_dict_name(arrays, i), wf_dict_at(arrays, i));
  }
  for (size_t i = 0; !status && i < wf_dict_metadata_count(texts); i++) {
    const char *key = wf_dict_metadata_key(texts, i);
    status = wf_dict_set_metadata(map->dict, key, wf_dict_get_metadata(texts, key));
  }
  if (status) mlxc_refuse_latest();
  return status ? NULL : map;
}

int mlxc_give_named(mlx_array *value, const wf_dict *dict, const char *key) {
  if (!GIVEN(key) || wf_dict_find(dict, key) < 0) return MLXC_MISSING;
  return mlxc_give(value, wf_dict_get(dict, key));
}

static int get_text(const char **value, const wf_dict *dict, const char *key) {
  const char *text = GIVEN(key) ? wf_dict_get_metadata(dict, key) : NULL;
  return text ? (int)PUT(value, text) : MLXC_MISSING;
}

mlx_map_string_to_array mlx_map_string_to_array_new(void) {
  return MAKE(mlx_map_string_to_array, mlxc_new_map(wf_dict_new()));
}

int mlx_map_string_to_array_set(mlx_map_string_to_array *map, mlx_map_string_to_array src) {
  return CALL(mlxc_assign(map, mlxc_merge(ARRAYS(src), NULL)));
}

int mlx_map_string_to_array_free(mlx_map_string_to_array map) { return mlxc_free(map.ctx); }

int mlx_map_string_to_array_insert(mlx_map_string_to_array map, const char *key, mlx_array value) {
  return CALL(wf_dict_set(ARRAYS(map), key, IN(value)));
}

int mlx_map_string_to_array_get(mlx_array *value, mlx_map_string_to_array map, const char *key) {
  return CALL(mlxc_give_named(value, ARRAYS(map), key));
}

mlx_map_string_to_string mlx_map_string_to_string_new(void) {
  return MAKE(mlx_map_string_to_string, mlxc_new_map(wf_dict_new()));
}

int mlx_map_string_to_string_set(mlx_map_string_to_string *map, mlx_map_string_to_string src) {
  return CALL(mlxc_assign(map, mlxc_merge(NULL, TEXTS(src))));
}

int mlx_map_string_to_string_free(mlx_map_string_to_string map) { return mlxc_free(map.ctx); }

int mlx_map_string_to_string_insert(mlx_map_string_to_string map, const char *key,
                                    const char *value) {
  return CALL(wf_dict_set_metadata(TEXTS(map), key, value));
}

int mlx_map_string_to_string_get(const char **value, mlx_map_string_to_string map,
                                 const char *key) {
  return CALL(get_text(value, TEXTS(map), key));
}

typedef struct iterator {
  mlxc_object base;
  size_t position;
} iterator;

static iterator *new_iterator(const wf_dict *dict) {
  return dict ? mlxc_new(sizeof(iterator), NULL) : NULL;
}

// Gives the key that `key_at` finds at the iterator, and moves on.
static int advance(const char **key, iterator *at, const wf_dict *dict,
                   const char *(*key_at)(const wf_dict *, size_t)) {
  const char *found = at ? key_at(dict, at->position) : NULL;
  if (!found) return MLXC_MISSING;
  if (!PUT(key, found)) at->position++;
  return mlxc_refused();
}

static int next_array(const char **key, mlx_array *value, mlx_map_string_to_array_iterator it) {
  const wf_dict *dict = ARRAYS((mlx_map_string_to_array){it.map_ctx});
  int status = advance(key, OPEN(mlx_map_string_to_array_iterator, it), dict, wf_dict_name);
  return status ? status : mlxc_give_named(value, dict, *key);
}

static int next_text(const char **key, const char **value, mlx_map_string_to_string_iterator it) {
  const wf_dict *dict = TEXTS((mlx_map_string_to_string){it.map_ctx});
  int status =
      advance(key, OPEN(mlx_map_string_to_string_iterator, it), dict, wf_dict_metadata_key);
  return status ? status : get_text(value, dict, *key);
}

mlx_map_string_to_array_iterator mlx_map_string_to_array_iterator_new(mlx_map_string_to_array map) {
  mlxc_begin(THIS_CALL);
  return (mlx_map_string_to_array_iterator){mlxc_end_with_object(new_iterator(ARRAYS(map))),
                                            map.ctx};
}

int mlx_map_string_to_array_iterator_next(const char **key, mlx_array *value,
                                          mlx_map_string_to_array_iterator it) {
  return CALL(next_array(key, value, it));
}

int mlx_map_string_to_array_iterator_free(mlx_map_string_to_array_iterator it) {
  return mlxc_free(it.ctx);
}

mlx_map_string_to_string_iterator mlx_map_string_to_string_iterator_new(
    mlx_map_string_to_string map) {
  mlxc_begin(THIS_CALL);
  return (mlx_map_string_to_string_iterator){mlxc_end_with_object(new_iterator(TEXTS(map))),
                                             map.ctx};
}

int mlx_map_string_to_string_iterator_next(const char **key, const char **value,
                                           mlx_map_string_to_string_iterator it) {
  return CALL(next_text(key, value, it));
}

int mlx_map_string_to_string_iterator_free(mlx_map_string_to_string_iterator it) {
  return mlxc_free(it.ctx);
}
