// The random_bits primitive, keys, and each thread's implicit state.
#include "ops/random.h"

#include <inttypes.h>
#include <sys/random.h>
#include <time.h>

#include "base/util.h"
#include "core/threefry.h"

// Counters are 32 bits wide, so more words than this would repeat.
static const int64_t max_words = (int64_t)1 << 32;

// The attribute is the number of words for each key.
static wf_status infer(const wf_call *call, wf_type *result) {
  *result = wf_type_of(call->inputs[0]);
  result->shape[result->ndim - 1] = *(const int64_t *)call->attributes;
  return WF_OK;
}

static bool check(const wf_call *call) {
  if (!wf_call_has(call, 1, sizeof(int64_t))) return false;
  wf_array keys = call->inputs[0];
  return keys->dtype == WF_UINT32 && keys->ndim > 0 && keys->shape[keys->ndim - 1] == 2 &&
         *(const int64_t *)call->attributes <= max_words;
}

const wf_primitive wf_random_bits_primitive = {.name = "random_bits",
                                               .role = WF_ROLE_KERNEL,
                                               .kernel = WF_KERNEL_RANDOM_BITS,
                                               .check = check,
                                               .infer = infer,
                                               .dense = true,
                                               .batches = true};

wf_array wf_random_words(const char *op, wf_array key, wf_ints shape) {
  wf_type type;
  int64_t count;
  if (wf_make_type(op, WF_UINT32, shape, &type) || wf_checked_size(op, &type, &count)) {
    return wf_last_error_array();
  }
  if (count > max_words) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] one key gives 2^32 words, not %" PRId64, op, count);
  }
  key = wf_contiguous(key);
  return wf_reshape(wf_apply(&wf_random_bits_primitive, &count, sizeof count, &key, 1), shape);
}

// Plain words, split on the host, so that drawing keys builds no chain of lazy arrays.
static _Thread_local struct {
  uint32_t key[2];
  bool is_seeded;
  wf_key_source source;
} state;

wf_key_source wf_swap_key_source(wf_key_source source) {
  wf_key_source earlier = state.source;
  state.source = source;
  return earlier;
}

static void set_seed(uint64_t seed) {
  state.key[0] = (uint32_t)(seed >> 32);
  state.key[1] = (uint32_t)seed;
  state.is_seeded = true;
}

void wf_random_seed(uint64_t seed) {
  set_seed(seed);
  state.source = (wf_key_source){0};
}

static uint64_t fresh_seed(void) {
  uint64_t seed;
  if (getentropy(&seed, sizeof seed) == 0) return seed;
  struct timespec now = {0};
  clock_gettime(CLOCK_REALTIME, &now);
  return ((uint64_t)now.tv_sec << 32 | (uint64_t)now.tv_nsec) ^ (uintptr_t)&state;
}

static wf_array make_key(uint32_t high, uint32_t low) {
  return wf_from_data((uint32_t[]){high, low}, 2, WF_UINT32, WF_SHAPE(2));
}

// Splits the state in two, keeps the first key and gives the second.
static wf_array next_key(void) {
  if (state.source.next) return state.source.next(state.source.context);
  if (!state.is_seeded) set_seed(fresh_seed());
  uint32_t even[] = {0, 2}, odd[] = {1, 3};
  wf_threefry(state.key, even);
  wf_threefry(state.key, odd);
  state.key[0] = even[0];
  state.key[1] = odd[0];
  return make_key(even[1], odd[1]);
}

wf_array wf_key_or_next(const char *op, wf_array key) {
  if (!key) return next_key();
  WF_PROPAGATE(key);
  if (key->dtype == WF_UINT32 && key->ndim == 1 && key->size == 2) return key;
  return wf_error_array(key->dtype == WF_UINT32 ? WF_VALUE_ERROR : WF_TYPE_ERROR,
                        "[%s] a key is uint32 (2), not %s %s", op, wf_dtype_name(key->dtype),
                        WF_INTS_TEXT(wf_shape(key)));
}

wf_array wf_random_state(void) {
  if (!state.is_seeded) set_seed(fresh_seed());
  return make_key(state.key[0], state.key[1]);
}

wf_status wf_random_set_state(wf_array key) {
  WF_SCOPE;
  uint32_t words[2];
  wf_status status = wf_check(key);
  if (!status) status = wf_read(wf_key_or_next("random_set_state", key), words, 2, WF_UINT32);
  if (!status) wf_random_seed((uint64_t)words[0] << 32 | words[1]);
  return status;
}

wf_array wf_random_key(uint64_t seed) { return make_key((uint32_t)(seed >> 32), (uint32_t)seed); }

wf_array wf_random_split(wf_array key, int64_t count) {
  WF_PROPAGATE(key);
  WF_SCOPE;
  key = wf_key_or_next("random_split", key);
  return wf_escape(wf_random_words("random_split", key, WF_SHAPE(count, 2)));
}

// Cuts each word into narrower ones, lowest bits first.
static wf_array narrow_bits(wf_array key, const wf_type *type) {
  int64_t count, per_word = 4 / (int64_t)wf_dtype_size(type->dtype);
  if (wf_checked_size("random_bits", type, &count)) return wf_last_error_array();
  wf_array words = wf_random_words("random_bits", key, WF_SHAPE(wf_ceil_div(count, per_word), 1));
  wf_array shifts = wf_arange(0, 32, 32.0 / (double)per_word, WF_UINT32);
  wf_array pieces = wf_flatten(wf_astype(wf_right_shift(words, shifts), type->dtype));
  return wf_reshape(wf_narrow(pieces, 0, 0, count), wf_type_shape(type));
}

wf_array(wf_random_bits)(wf_ints shape, const wf_random_options *options) {
  wf_random_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_dtype dtype = given.dtype ? given.dtype : WF_UINT32;
  if (dtype != WF_UINT8 && dtype != WF_UINT16 && dtype != WF_UINT32) {
    return wf_refuse_dtype("random_bits", "uint8, uint16 or uint32", dtype);
  }
  wf_type type;
  if (wf_make_type("random_bits", dtype, shape, &type)) return wf_last_error_array();
  WF_SCOPE;
  wf_array key = wf_key_or_next("random_bits", given.key);
  return wf_escape(dtype == WF_UINT32 ? wf_random_words("random_bits", key, shape)
                                      : narrow_bits(key, &type));
}
