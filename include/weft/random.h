// Random numbers from Threefry-2x32, with the same bits on every device and as MLX.
//
// A key is a uint32 array of shape (2), and always gives the same numbers. An op that is given no
// key draws a new one from the calling thread's state, which starts from the system's entropy.
#ifndef WEFT_RANDOM_H
#define WEFT_RANDOM_H

#include <weft/array.h>

// Sets this thread's state, so that the ops that follow repeat from run to run.
WF_API void wf_random_seed(uint64_t seed);

// This thread's state, as a key: to be saved with a checkpoint, say. Asking does not advance it.
WF_API wf_array wf_random_state(void);

// Restores what wf_random_state gave, or starts from any other key, which it evaluates.
WF_API wf_status wf_random_set_state(wf_array key);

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
  wf_optional_float scale;  // for a normal, the standard deviation; default: 1
} wf_normal_options;

// Normally distributed numbers. The parts of a complex one have half the variance each.
WF_API wf_array wf_random_normal(wf_ints shape, const wf_normal_options *options);

// The same, for a mean and a standard deviation that are arrays and broadcast to `shape`.
WF_API wf_array wf_random_normal_broadcast(wf_array loc, wf_array scale, wf_ints shape,
                                           const wf_random_options *options);

// Real floats (default: float32) from the standard normal distribution, kept to [low, high], or
// `low` if that range is empty. The bounds broadcast to `shape`, and may be infinite or far out in
// a tail.
WF_API wf_array wf_random_truncated_normal(wf_array low, wf_array high, wf_ints shape,
                                           const wf_random_options *options);

// Real floats (default: float32) with the density exp(-|x - loc| / scale) / (2 scale).
WF_API wf_array wf_random_laplace(wf_ints shape, const wf_normal_options *options);

// Real floats (default: float32) with the distribution function exp(-exp(-x)).
WF_API wf_array wf_random_gumbel(wf_ints shape, const wf_random_options *options);

// Normal vectors of real floats (default: float32), for a mean (..., N) and a positive
// semi-definite covariance (..., N, N). The result's leading axes are theirs, broadcast with
// `shape`. The covariance goes through wf_linalg_eigh, so it needs LAPACK, only its lower triangle
// is read, and its gradient needs distinct positive eigenvalues. Negative ones count as 0.
WF_API wf_array wf_random_multivariate_normal(wf_array mean, wf_array covariance, wf_ints shape,
                                              const wf_random_options *options);

typedef struct wf_bernoulli_options {
  size_t size;
  wf_ints shape;  // which `p` broadcasts to; default: p's
  wf_array key;
} wf_bernoulli_options;

// Bools that are true with the probability `p`, a real float.
WF_API wf_array wf_random_bernoulli(wf_array p, const wf_bernoulli_options *options);

typedef struct wf_categorical_options {
  size_t size;
  wf_optional_int axis;     // of the classes; default: -1
  wf_ints shape;            // which the other axes of the logits broadcast to; default: those axes
  wf_optional_int samples;  // in place of `shape`: so many draws each, along a new last axis
  wf_array key;
} wf_categorical_options;

// uint32 classes, each with the probability that a softmax of the real `logits` gives it. One whose
// logit is minus infinity is never drawn, unless all are. An empty axis is a value error.
WF_API wf_array wf_random_categorical(wf_array logits, const wf_categorical_options *options);

typedef struct wf_permutation_options {
  size_t size;
  wf_array key;
} wf_permutation_options;

// 0, 1, ... count - 1 in a random order, as uint32.
WF_API wf_array wf_random_permutation(int64_t count, const wf_permutation_options *options);

// The slices of `a` along `axis`, in the order that wf_random_permutation gives for the same key.
WF_API wf_array wf_random_shuffle(wf_array a, int axis, const wf_permutation_options *options);

#ifdef WF_SUGAR
#define wf_random_multivariate_normal(...) \
  WF_CALL_3(wf_random_multivariate_normal, wf_random_options, __VA_ARGS__, )
#define wf_random_laplace(...) WF_CALL_1(wf_random_laplace, wf_normal_options, __VA_ARGS__, )
#define wf_random_gumbel(...) WF_CALL_1(wf_random_gumbel, wf_random_options, __VA_ARGS__, )
#define wf_random_categorical(...) \
  WF_CALL_1(wf_random_categorical, wf_categorical_options, __VA_ARGS__, )
#define wf_random_permutation(...) \
  WF_CALL_1(wf_random_permutation, wf_permutation_options, __VA_ARGS__, )
#define wf_random_shuffle(...) WF_CALL_2(wf_random_shuffle, wf_permutation_options, __VA_ARGS__, )
#define wf_random_normal_broadcast(...) WF_RANDOM_RANGE(wf_random_normal_broadcast, __VA_ARGS__, )
#define wf_random_truncated_normal(...) WF_RANDOM_RANGE(wf_random_truncated_normal, __VA_ARGS__, )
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
