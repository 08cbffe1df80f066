// Turning the interface's arguments into Weft's, and Weft's results into handles. All of it works
// within a call (call.h), and what it gives lives until that ends.
#pragma once

#include "call.h"

// array.c

// The array in a handle. An empty one is refused by the first, and gives NULL from the second.
#define IN(handle) mlxc_array_in(handle)
#define MAYBE(handle) ((handle).ctx ? IN(handle) : NULL)
wf_array mlxc_array_in(mlx_array handle);

// Whether a handle can hold `a`; refuses an error array, and a length past `int`.
bool mlxc_can_give(wf_array a);

wf_status mlxc_give(mlx_array *res, wf_array a);
wf_status mlxc_give_pair(mlx_array *first, mlx_array *second, const wf_array pair[2]);

// In place of OP, where Weft may give a view but MLX's result is row-major. Clients read such a
// result without asking for its strides.
#define DENSE_OP(res, s, array) OP(res, s, wf_contiguous(array))

// vector.c

typedef struct mlxc_arrays {
  wf_array *items;
  size_t count;
} mlxc_arrays;

// The arrays in a vector, which are borrowed; and those as the two arguments that Weft takes.
mlxc_arrays mlxc_arrays_in(mlx_vector_array vector);
#define SPREAD(vector) mlxc_arrays_in(vector).items, mlxc_arrays_in(vector).count

// A copy, for a call that runs a user's function, which may assign to the vector.
mlxc_arrays mlxc_copy_arrays_in(mlx_vector_array vector);

// Room for arrays; none after a refusal.
mlxc_arrays mlxc_new_arrays(size_t count);

wf_status mlxc_give_arrays(mlx_vector_array *res, mlxc_arrays arrays);
wf_status mlxc_give_two_lists(mlx_vector_array *res_0, mlx_vector_array *res_1, mlxc_arrays first,
                              mlxc_arrays second);

// Vectors of any other kind, by way of C lists.
wf_ints mlxc_ints_in(mlx_vector_int vector);
wf_status mlxc_give_ints(mlx_vector_int *res, wf_ints numbers);
const char **mlxc_texts_in(mlx_vector_string vector, size_t *count);
wf_status mlxc_give_texts(mlx_vector_string *res, const char *const *texts, size_t count);
wf_status mlxc_give_streams(mlx_vector_stream *res, void *const *streams, size_t count);

// map.c

// What a map, or the contents of a GGUF file, is. A map of text uses only the metadata.
typedef struct mlxc_map {
  mlxc_object base;
  wf_dict *dict;
} mlxc_map;

// Takes over `dict`, which is NULL after a failure.
mlxc_map *mlxc_new_map(wf_dict *dict);

// The dictionary in a handle; NULL after refusing an empty one.
#define DICT(type, handle) mlxc_dict_of(OPEN(type, handle))
static inline wf_dict *mlxc_dict_of(mlxc_map *map) { return map ? map->dict : NULL; }

// Gives the array with a name, or MLXC_MISSING.
int mlxc_give_named(mlx_array *value, const wf_dict *dict, const char *key);

// A new map with the arrays of one dictionary and the text of another. Either may be NULL.
mlxc_map *mlxc_merge(const wf_dict *arrays, const wf_dict *texts);

// values.c

typedef struct mlxc_string {
  mlxc_object base;
  char text[];
} mlxc_string;

mlxc_string *mlxc_format(const char *format, ...) WF_PRINTF(1, 2);
#define STRING(text) (GIVEN(text) ? mlxc_format("%s", text) : NULL)

// A list that is set, even if it is empty; and one that is unset if it is empty.
#define INTS(list) mlxc_ints(list, list##_num)
#define INTS_IF_ANY(list) (list##_num ? INTS(list) : (wf_ints){0})
wf_ints mlxc_ints(const int *items, size_t count);

#define DTYPE(dtype) mlxc_dtype(dtype)
wf_dtype mlxc_dtype(mlx_dtype dtype);

#define MAYBE_DTYPE(optional) ((optional).has_value ? DTYPE((optional).value) : WF_NO_DTYPE)
#define MAYBE_FLOAT(optional) ((wf_optional_float){(optional).value, (optional).has_value})

// For an option that Weft would read as its default if it were 0.
#define POSITIVE(number) mlxc_positive(number, #number)
int mlxc_positive(int number, const char *name);

// The position of a word among those that follow.
#define CHOICE(word, ...) mlxc_choice(word, #word, (const char *const[]){__VA_ARGS__, NULL})
int mlxc_choice(const char *word, const char *name, const char *const *choices);

// The call's refusal as an error array.
wf_array mlxc_refusal(wf_status status);

// Shared with versioned/.

wf_array mlxc_attention(mlx_array queries, mlx_array keys, mlx_array values, float scale,
                        const char *mask_mode, mlx_array mask, mlx_array sinks);
