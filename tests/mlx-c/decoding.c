// Greedy decoding by a small transformer with random weights and a KV cache.
#include <math.h>
#include <weft/weft.h>

#include "handles.h"
#include "loops.h"

enum { HEADS = 4, VOCABULARY = 512 };
enum { QUERY, KEY, VALUE, OUTPUT, GATE, UP, DOWN, KEYS, VALUES, PER_LAYER };
enum { EMBEDDING = LAYERS * PER_LAYER, UNEMBEDDING, TOKEN, ARRAYS };

static wf_array native[ARRAYS];
static mlx_array theirs[ARRAYS];
static int width, head_width, position;

static wf_array initial(int index) {
  if (index == TOKEN) return wf_zeros(WF_SHAPE(1), WF_UINT32);
  if (index < EMBEDDING && index % PER_LAYER >= KEYS)
    return wf_zeros(WF_SHAPE(1, HEADS, CAPACITY, head_width), WF_FLOAT32);
  wf_ints shape =
      WF_SHAPE(index == EMBEDDING ? VOCABULARY : width, index == UNEMBEDDING ? VOCABULARY : width);
  return wf_random_normal(shape, .scale = WF_FLOAT(1 / sqrt(width)));
}

static void start_native(int model_width) {
  WF_SCOPE;
  wf_random_seed(1);
  width = model_width;
  head_width = width / HEADS;
  position = 0;
  for (int i = 0; i < ARRAYS; i++) WF_EVAL(native[i] = wf_retain(initial(i)));
}

static wf_array replace(wf_array *state, wf_array next) {
  wf_release(*state);
  return *state = wf_retain(next);
}

static wf_array native_heads(wf_array x, wf_array weight) {
  return wf_reshape(wf_matmul(x, weight), WF_SHAPE(1, HEADS, 1, head_width));
}

static wf_array native_append(wf_array *cache, wf_array row) {
  return wf_narrow(replace(cache, wf_narrow_update(*cache, row, 2, position)), 2, 0, position + 1);
}

static wf_array native_layer(wf_array x, wf_array *w) {
  wf_array h = wf_rms_norm(x);
  wf_array queries = wf_rope(native_heads(h, w[QUERY]), .offset = position);
  wf_array keys = native_append(&w[KEYS], wf_rope(native_heads(h, w[KEY]), .offset = position));
  wf_array values = native_append(&w[VALUES], native_heads(h, w[VALUE]));
  h = wf_scaled_dot_product_attention(queries, keys, values, .scale = WF_FLOAT(0.25));
  x = wf_add(x, wf_matmul(wf_reshape(h, WF_SHAPE(1, width)), w[OUTPUT]));
  h = wf_rms_norm(x);
  wf_array gate = wf_matmul(h, w[GATE]), activated = wf_mul(gate, wf_sigmoid(gate));
  return wf_add(x, wf_matmul(wf_mul(activated, wf_matmul(h, w[UP])), w[DOWN]));
}

static void build_step(void) {
  WF_SCOPE;
  wf_array x = wf_take(native[EMBEDDING], native[TOKEN], .axis = WF_INT(0));
  for (int i = 0; i < LAYERS; i++) x = native_layer(x, &native[i * PER_LAYER]);
  replace(&native[TOKEN], wf_argmax(wf_matmul(x, native[UNEMBEDDING]), .axis = WF_INT(-1)));
  position++;
}

static double step_native(void) {
  build_step();
  return wf_item(native[TOKEN]);
}

static void stop_native(void) {
  for (int i = 0; i < ARRAYS; i++) wf_release(native[i]);
}

static void start_theirs(int model_width) {
  start_native(model_width);
  for (int i = 0; i < ARRAYS; i++) mlx_array_from_weft(&theirs[i], native[i]);
  stop_native();
  stream = mlx_default_gpu_stream_new();
}

static mlx_array their_heads(mlx_array x, mlx_array weight) {
  x = OP(mlx_matmul, x, weight);
  return OP(mlx_reshape, x, INTS(1, HEADS, 1, head_width));
}

static mlx_array their_rope(mlx_array x) {
  return OP(mlx_fast_rope, x, head_width, false, (mlx_optional_float){10000, true}, 1, position,
            mlx_array_empty);
}

static mlx_array their_append(mlx_array *cache, mlx_array row) {
  const int stop[] = {1, HEADS, position + 1, head_width};
  mlx_array_set(
      cache, OP(mlx_slice_update, *cache, row, INTS(0, 0, position, 0), stop, 4, INTS(1, 1, 1, 1)));
  return OP(mlx_slice, *cache, INTS(0, 0, 0, 0), stop, 4, INTS(1, 1, 1, 1));
}

static mlx_array their_layer(mlx_array x, mlx_array *w) {
  mlx_array none = mlx_array_empty, h = OP(mlx_fast_rms_norm, x, none, 1e-5F);
  mlx_array queries = their_rope(their_heads(h, w[QUERY]));
  mlx_array keys = their_append(&w[KEYS], their_rope(their_heads(h, w[KEY])));
  mlx_array values = their_append(&w[VALUES], their_heads(h, w[VALUE]));
#if WEFT_MLXC_ABI == WEFT_MLXC_ABI_FBA4470
  h = OP(mlx_fast_scaled_dot_product_attention, queries, keys, values, 0.25F, "", none, none);
#else
  h = OP(mlx_fast_scaled_dot_product_attention, queries, keys, values, 0.25F, "", none, none,
         false);
#endif
  h = OP(mlx_reshape, h, INTS(1, width));
  h = OP(mlx_matmul, h, w[OUTPUT]);
  x = OP(mlx_add, x, h);
  h = OP(mlx_fast_rms_norm, x, none, 1e-5F);
  mlx_array gate = OP(mlx_matmul, h, w[GATE]), activated = OP(mlx_sigmoid, gate);
  activated = OP(mlx_multiply, gate, activated);
  h = OP(mlx_matmul, h, w[UP]);
  h = OP(mlx_multiply, activated, h);
  h = OP(mlx_matmul, h, w[DOWN]);
  return OP(mlx_add, x, h);
}

static double step_theirs(void) {
  mlx_array x = OP(mlx_take_axis, theirs[EMBEDDING], theirs[TOKEN], 0);
  for (int i = 0; i < LAYERS; i++) x = their_layer(x, &theirs[i * PER_LAYER]);
  x = OP(mlx_matmul, x, theirs[UNEMBEDDING]);
  mlx_array_set(&theirs[TOKEN], OP(mlx_argmax_axis, x, -1, false));
  position++;
  uint32_t token;
  mlx_array_item_uint32(&token, theirs[TOKEN]);
  end_step();
  return token;
}

static void stop_theirs(void) {
  for (int i = 0; i < ARRAYS; i++) {
    keep(theirs[i]);
    theirs[i] = mlx_array_new();
  }
  end_step();
  mlx_stream_free(stream);
}

const loop decoding[] = {{"decoding", start_native, step_native, stop_native},
                         {"decoding", start_theirs, step_theirs, stop_theirs}};
