// Random numbers from Threefry-2x32, with the same bits on every device and as MLX.
//
// A key is a uint32 array of shape (2), and always gives the same numbers. An op that is given no
// key draws a new one from the calling thread's state, which starts from the system's entropy.
#ifndef WEFT_RANDOM_H
#define WEFT_RANDOM_H

#include <weft/array.h>

// Sets this thread's state, so that the ops that follow repeat from run to run.
WF_API void wf_random_seed(uint64_t seed);

// The key for a seed: its high and low halves.
WF_API wf_array wf_random_key(uint64_t seed);

// `count` independent keys from one, as (count, 2).
WF_API wf_array wf_random_split(wf_array key, int64_t count);

typedef struct wf_random_options {
  size_t size;
  wf_dtype dtype;  // each op names its default
  wf_array key;
} wf_random_options;

// Random bits, as uint8, uint16 or uint32 (the default).
WF_API wf_array wf_random_bits(wf_ints shape, const wf_random_options *options);

// Real floats (default: float32), uniform in [low, high). The bounds broadcast to `shape`.
// A number in [0, 1) is scaled and shifted in that dtype, so rounding can reach `high`.
WF_API wf_array wf_random_uniform(wf_array low, wf_array high, wf_ints shape,
                                  const wf_random_options *options);

// Integers or bool (default: int32), uniform in [low, high), or `low` if that range is empty.
// The bounds broadcast to `shape`.
WF_API wf_array wf_random_randint(wf_array low, wf_array high, wf_ints shape,
                                  const wf_random_options *options);

typedef struct wf_normal_options {
  size_t size;
  wf_dtype dtype;  // a real float or complex64; default: float32
  wf_array key;
  double loc;               // the mean
  wf_optional_float scale;  // the standard deviation; default: 1
} wf_normal_options;

// Normally distributed numbers. The parts of a complex one have half the variance each.
WF_API wf_array wf_random_normal(wf_ints shape, const wf_normal_options *options);

typedef struct wf_bernoulli_options {
  size_t size;
  wf_ints shape;  // which `p` broadcasts to; default: p's
  wf_array key;
} wf_bernoulli_options;

// Bools that are true with the probability `p`, a real float.
WF_API wf_array wf_random_bernoulli(wf_array p, const wf_bernoulli_options *options);

#ifdef WF_SUGAR
#define wf_random_bits(...) WF_CALL_1(wf_random_bits, wf_random_options, __VA_ARGS__, )
#define wf_random_normal(...) WF_CALL_1(wf_random_normal, wf_normal_options, __VA_ARGS__, )
#define wf_random_uniform(...) WF_RANDOM_RANGE(wf_random_uniform, __VA_ARGS__, )
#define wf_random_randint(...) WF_RANDOM_RANGE(wf_random_randint, __VA_ARGS__, )
#define WF_RANDOM_RANGE(f, low, high, ...) \
  WF_CALL_3(f, wf_random_options, WF_OPERAND(low), WF_OPERAND(high), __VA_ARGS__)
#define wf_random_bernoulli(...) WF_RANDOM_BERNOULLI(__VA_ARGS__, )
#define WF_RANDOM_BERNOULLI(p, ...) \
  WF_CALL_1(wf_random_bernoulli, wf_bernoulli_options, WF_OPERAND(p), __VA_ARGS__)
#endif

#endif
