// The five kinds of vector, as one list whose items are arrays, numbers or objects.
#include "values.h"

typedef enum kind { ARRAYS, VECTORS, NUMBERS, TEXTS, STREAMS } kind;

static const char *const kind_names[] = {"mlx_vector_array", "mlx_vector_vector_array",
                                         "mlx_vector_int", "mlx_vector_string",
                                         "mlx_vector_stream"};

typedef union item {
  wf_array array;
  int64_t number;
  void *object;
} item;

typedef struct list {
  mlxc_object base;
  kind kind;
  item *items;
  size_t count, capacity;
} list;

static void shorten(list *vector, size_t count) {
  while (vector->count > count) {
    item last = vector->items[--vector->count];
    if (vector->kind == ARRAYS) wf_release(last.array);
    if (vector->kind != ARRAYS && vector->kind != NUMBERS) mlxc_release(last.object);
  }
}

static void destroy_list(void *object) {
  list *vector = object;
  shorten(vector, 0);
  free(vector->items);
}

static list *new_list(kind of) {
  list *vector = mlxc_new(sizeof *vector, destroy_list);
  if (vector) vector->kind = of;
  return vector;
}

static list *open_list(void *ctx, kind of) { return mlxc_open(ctx, kind_names[of]); }

// Does nothing after a refusal, which is also when `vector` may be NULL.
static void push(list *vector, item added) {
  if (mlxc_refused()) return;
  if (vector->count == vector->capacity) {
    size_t capacity = 2 * vector->capacity + 4;
    item *items = realloc(vector->items, capacity * sizeof *items);
    if (!items) {
      mlxc_refuse_memory();
      return;
    }
    vector->items = items;
    vector->capacity = capacity;
  }
  if (vector->kind == ARRAYS) wf_retain(added.array);
  if (vector->kind != ARRAYS && vector->kind != NUMBERS) mlxc_retain(added.object);
  vector->items[vector->count++] = added;
}

// A vector within a vector is copied on its way in and out, so copies may share it.
static list *copy_of(const list *vector) {
  list *copy = vector ? new_list(vector->kind) : NULL;
  for (size_t i = 0; copy && i < vector->count; i++) push(copy, vector->items[i]);
  return copy;
}

static item item_from(const void *data, size_t index, kind of) {
  switch (of) {
  case ARRAYS: return (item){.array = IN(((const mlx_array *)data)[index])};
  case VECTORS:
    return (item){.object =
                      copy_of(open_list(((const mlx_vector_array *)data)[index].ctx, ARRAYS))};
  case NUMBERS: return (item){.number = ((const int *)data)[index]};
  case STREAMS: return (item){.object = OPEN(mlx_stream, ((const mlx_stream *)data)[index])};
  default: {
    const char *text = ((const char *const *)data)[index];
    return (item){.object = STRING(text)};
  }
  }
}

// Adds all of a caller's items, or none.
static list *extend(list *vector, const void *data, size_t size) {
  if (!vector || (size && !GIVEN(data))) return NULL;
  size_t count = vector->count;
  for (size_t i = 0; i < size && !mlxc_refused(); i++)
    push(vector, item_from(data, i, vector->kind));
  if (mlxc_refused()) shorten(vector, count);
  return vector;
}

static list *list_of(kind of, const void *data, size_t size) {
  return extend(new_list(of), data, size);
}

static wf_status append(void *ctx, kind of, const void *data, size_t size) {
  extend(open_list(ctx, of), data, size);
  return mlxc_refused();
}

// Zeros after a refusal.
static item item_at(void *ctx, kind of, size_t index) {
  const list *vector = open_list(ctx, of);
  if (vector && index < vector->count) return vector->items[index];
  if (vector) mlxc_refuse("there is no item %zu among %zu", index, vector->count);
  return (item){0};
}

static size_t end_with_size(const list *vector) {
  mlxc_end(WF_OK);
  return vector ? vector->count : 0;
}

#define SIZE(vector, of) end_with_size((mlxc_begin(THIS_CALL), open_list((vector).ctx, of)))

static mlxc_arrays arrays_of(const list *arrays) {
  return arrays ? (mlxc_arrays){(wf_array *)arrays->items, arrays->count} : (mlxc_arrays){0};
}

mlxc_arrays mlxc_arrays_in(mlx_vector_array vector) {
  return arrays_of(open_list(vector.ctx, ARRAYS));
}

mlxc_arrays mlxc_copy_arrays_in(mlx_vector_array vector) {
  return arrays_of(copy_of(open_list(vector.ctx, ARRAYS)));
}

mlxc_arrays mlxc_new_arrays(size_t count) {
  wf_array *items = mlxc_scratch(count, sizeof(wf_array));
  return (mlxc_arrays){items, items ? count : 0};
}

static list *list_of_arrays(mlxc_arrays arrays) {
  list *vector = new_list(ARRAYS);
  for (size_t i = 0; i < arrays.count && mlxc_can_give(arrays.items[i]); i++)
    push(vector, (item){.array = arrays.items[i]});
  return vector;
}

wf_status mlxc_give_arrays(mlx_vector_array *res, mlxc_arrays arrays) {
  return mlxc_assign(res, list_of_arrays(arrays));
}

wf_status mlxc_give_two_lists(mlx_vector_array *res_0, mlx_vector_array *res_1, mlxc_arrays first,
                              mlxc_arrays second) {
  list *lists[] = {list_of_arrays(first), list_of_arrays(second)};
  if (GIVEN(res_1)) mlxc_assign(res_0, lists[0]);
  return mlxc_assign(res_1, lists[1]);
}

wf_ints mlxc_ints_in(mlx_vector_int vector) {
  list *numbers = open_list(vector.ctx, NUMBERS);
  return numbers ? (wf_ints){(const int64_t *)numbers->items, numbers->count} : (wf_ints){0};
}

wf_status mlxc_give_ints(mlx_vector_int *res, wf_ints numbers) {
  list *vector = new_list(NUMBERS);
  for (size_t i = 0; i < numbers.count; i++) push(vector, (item){.number = numbers.items[i]});
  return mlxc_assign(res, vector);
}

static char *text_of(item string) {
  return string.object ? ((mlxc_string *)string.object)->text : NULL;
}

const char **mlxc_texts_in(mlx_vector_string vector, size_t *count) {
  const list *strings = open_list(vector.ctx, TEXTS);
  const char **texts = strings ? mlxc_scratch(strings->count, sizeof *texts) : NULL;
  *count = texts ? strings->count : 0;
  for (size_t i = 0; i < *count; i++) texts[i] = text_of(strings->items[i]);
  return texts;
}

wf_status mlxc_give_texts(mlx_vector_string *res, const char *const *texts, size_t count) {
  return mlxc_assign(res, list_of(TEXTS, texts, count));
}

wf_status mlxc_give_streams(mlx_vector_stream *res, void *const *streams, size_t count) {
  list *vector = new_list(STREAMS);
  for (size_t i = 0; i < count; i++) push(vector, (item){.object = streams[i]});
  return mlxc_assign(res, vector);
}

int mlx_vector_array_get(mlx_array *res, mlx_vector_array vec, size_t idx) {
  return CALL(mlxc_give(res, item_at(vec.ctx, ARRAYS, idx).array));
}

int mlx_vector_vector_array_get(mlx_vector_array *res, mlx_vector_vector_array vec, size_t idx) {
  return CALL(mlxc_assign(res, copy_of(item_at(vec.ctx, VECTORS, idx).object)));
}

int mlx_vector_int_get(int *res, mlx_vector_int vec, size_t idx) {
  return CALL(PUT(res, (int)item_at(vec.ctx, NUMBERS, idx).number));
}

int mlx_vector_string_get(char **res, mlx_vector_string vec, size_t idx) {
  return CALL(PUT(res, text_of(item_at(vec.ctx, TEXTS, idx))));
}

int mlx_vector_stream_get(mlx_stream *res, mlx_vector_stream vec, size_t idx) {
  return CALL(mlxc_assign(res, item_at(vec.ctx, STREAMS, idx).object));
}

mlx_vector_array mlx_vector_array_new(void) { return MAKE(mlx_vector_array, new_list(ARRAYS)); }

mlx_vector_array mlx_vector_array_new_data(const mlx_array *data, size_t size) {
  return MAKE(mlx_vector_array, list_of(ARRAYS, data, size));
}

mlx_vector_array mlx_vector_array_new_value(mlx_array val) {
  return MAKE(mlx_vector_array, list_of(ARRAYS, &val, 1));
}

int mlx_vector_array_set(mlx_vector_array *vec, mlx_vector_array src) {
  return CALL(mlxc_assign(vec, copy_of(open_list(src.ctx, ARRAYS))));
}

int mlx_vector_array_set_data(mlx_vector_array *vec, const mlx_array *data, size_t size) {
  return CALL(mlxc_assign(vec, list_of(ARRAYS, data, size)));
}

int mlx_vector_array_set_value(mlx_vector_array *vec, mlx_array val) {
  return CALL(mlxc_assign(vec, list_of(ARRAYS, &val, 1)));
}

int mlx_vector_array_append_data(mlx_vector_array vec, const mlx_array *data, size_t size) {
  return CALL(append(vec.ctx, ARRAYS, data, size));
}

int mlx_vector_array_append_value(mlx_vector_array vec, mlx_array val) {
  return CALL(append(vec.ctx, ARRAYS, &val, 1));
}

size_t mlx_vector_array_size(mlx_vector_array vec) { return SIZE(vec, ARRAYS); }

int mlx_vector_array_free(mlx_vector_array vec) { return mlxc_free(vec.ctx); }

mlx_vector_vector_array mlx_vector_vector_array_new(void) {
  return MAKE(mlx_vector_vector_array, new_list(VECTORS));
}

mlx_vector_vector_array mlx_vector_vector_array_new_data(const mlx_vector_array *data,
                                                         size_t size) {
  return MAKE(mlx_vector_vector_array, list_of(VECTORS, data, size));
}

mlx_vector_vector_array mlx_vector_vector_array_new_value(mlx_vector_array val) {
  return MAKE(mlx_vector_vector_array, list_of(VECTORS, &val, 1));
}

int mlx_vector_vector_array_set(mlx_vector_vector_array *vec, mlx_vector_vector_array src) {
  return CALL(mlxc_assign(vec, copy_of(open_list(src.ctx, VECTORS))));
}

int mlx_vector_vector_array_set_data(mlx_vector_vector_array *vec, const mlx_vector_array *data,
                                     size_t size) {
  return CALL(mlxc_assign(vec, list_of(VECTORS, data, size)));
}

int mlx_vector_vector_array_set_value(mlx_vector_vector_array *vec, mlx_vector_array val) {
  return CALL(mlxc_assign(vec, list_of(VECTORS, &val, 1)));
}

int mlx_vector_vector_array_append_data(mlx_vector_vector_array vec, const mlx_vector_array *data,
                                        size_t size) {
  return CALL(append(vec.ctx, VECTORS, data, size));
}

int mlx_vector_vector_array_append_value(mlx_vector_vector_array vec, mlx_vector_array val) {
  return CALL(append(vec.ctx, VECTORS, &val, 1));
}

size_t mlx_vector_vector_array_size(mlx_vector_vector_array vec) { return SIZE(vec, VECTORS); }

int mlx_vector_vector_array_free(mlx_vector_vector_array vec) { return mlxc_free(vec.ctx); }

mlx_vector_int mlx_vector_int_new(void) { return MAKE(mlx_vector_int, new_list(NUMBERS)); }

mlx_vector_int mlx_vector_int_new_data(int *data, size_t size) {
  return MAKE(mlx_vector_int, list_of(NUMBERS, data, size));
}

mlx_vector_int mlx_vector_int_new_value(int val) {
  return MAKE(mlx_vector_int, list_of(NUMBERS, &val, 1));
}

int mlx_vector_int_set(mlx_vector_int *vec, mlx_vector_int src) {
  return CALL(mlxc_assign(vec, copy_of(open_list(src.ctx, NUMBERS))));
}

int mlx_vector_int_set_data(mlx_vector_int *vec, int *data, size_t size) {
  return CALL(mlxc_assign(vec, list_of(NUMBERS, data, size)));
}

int mlx_vector_int_set_value(mlx_vector_int *vec, int val) {
  return CALL(mlxc_assign(vec, list_of(NUMBERS, &val, 1)));
}

int mlx_vector_int_append_data(mlx_vector_int vec, int *data, size_t size) {
  return CALL(append(vec.ctx, NUMBERS, data, size));
}

int mlx_vector_int_append_value(mlx_vector_int vec, int val) {
  return CALL(append(vec.ctx, NUMBERS, &val, 1));
}

size_t mlx_vector_int_size(mlx_vector_int vec) { return SIZE(vec, NUMBERS); }

int mlx_vector_int_free(mlx_vector_int vec) { return mlxc_free(vec.ctx); }

mlx_vector_string mlx_vector_string_new(void) { return MAKE(mlx_vector_string, new_list(TEXTS)); }

mlx_vector_string mlx_vector_string_new_data(const char **data, size_t size) {
  return MAKE(mlx_vector_string, list_of(TEXTS, data, size));
}

mlx_vector_string mlx_vector_string_new_value(const char *val) {
  return MAKE(mlx_vector_string, list_of(TEXTS, &val, 1));
}

int mlx_vector_string_set(mlx_vector_string *vec, mlx_vector_string src) {
  return CALL(mlxc_assign(vec, copy_of(open_list(src.ctx, TEXTS))));
}

int mlx_vector_string_set_data(mlx_vector_string *vec, const char **data, size_t size) {
  return CALL(mlxc_assign(vec, list_of(TEXTS, data, size)));
}

int mlx_vector_string_set_value(mlx_vector_string *vec, const char *val) {
  return CALL(mlxc_assign(vec, list_of(TEXTS, &val, 1)));
}

int mlx_vector_string_append_data(mlx_vector_string vec, const char **data, size_t size) {
  return CALL(append(vec.ctx, TEXTS, data, size));
}

int mlx_vector_string_append_value(mlx_vector_string vec, const char *val) {
  return CALL(append(vec.ctx, TEXTS, &val, 1));
}

size_t mlx_vector_string_size(mlx_vector_string vec) { return SIZE(vec, TEXTS); }

int mlx_vector_string_free(mlx_vector_string vec) { return mlxc_free(vec.ctx); }

mlx_vector_stream mlx_vector_stream_new(void) { return MAKE(mlx_vector_stream, new_list(STREAMS)); }

mlx_vector_stream mlx_vector_stream_new_data(const mlx_stream *data, size_t size) {
  return MAKE(mlx_vector_stream, list_of(STREAMS, data, size));
}

mlx_vector_stream mlx_vector_stream_new_value(mlx_stream val) {
  return MAKE(mlx_vector_stream, list_of(STREAMS, &val, 1));
}

int mlx_vector_stream_set(mlx_vector_stream *vec, mlx_vector_stream src) {
  return CALL(mlxc_assign(vec, copy_of(open_list(src.ctx, STREAMS))));
}

int mlx_vector_stream_set_data(mlx_vector_stream *vec, const mlx_stream *data, size_t size) {
  return CALL(mlxc_assign(vec, list_of(STREAMS, data, size)));
}

int mlx_vector_stream_set_value(mlx_vector_stream *vec, mlx_stream val) {
  return CALL(mlxc_assign(vec, list_of(STREAMS, &val, 1)));
}

int mlx_vector_stream_append_data(mlx_vector_stream vec, const mlx_stream *data, size_t size) {
  return CALL(append(vec.ctx, STREAMS, data, size));
}

int mlx_vector_stream_append_value(mlx_vector_stream vec, mlx_stream val) {
  return CALL(append(vec.ctx, STREAMS, &val, 1));
}

size_t mlx_vector_stream_size(mlx_vector_stream vec) { return SIZE(vec, STREAMS); }

int mlx_vector_stream_free(mlx_vector_stream vec) { return mlxc_free(vec.ctx); }
