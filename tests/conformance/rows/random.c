// Rows for random numbers: their exact bits where those are specified, and otherwise their laws.
#include <math.h>

#include "harness.h"
#include "reference.h"

// Threefry-2x32 with 20 rounds, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
static void threefry(const uint32_t key[2], uint32_t words[2]) {
  static const int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  uint32_t schedule[] = {key[0], key[1], key[0] ^ key[1] ^ 0x1bd11bda};
  for (uint32_t round = 0; round <= 20; round++) {
    if (round % 4 == 0) {
      words[0] += schedule[round / 4 % 3];
      words[1] += schedule[(round / 4 + 1) % 3] + round / 4;
    }
    if (round == 20) break;
    int by = rotations[round % 8];
    words[0] += words[1];
    words[1] = (words[1] << by | words[1] >> (32 - by)) ^ words[0];
  }
}

static tensor draw_words(tensor key, dims shape) {
  tensor out = zeros(WF_UINT32, shape);
  int64_t half = (out.size + 1) / 2;
  for (int64_t i = 0; i < half; i++) {
    bool is_paired = i + half < out.size;
    uint32_t words[] = {(uint32_t)i, is_paired ? (uint32_t)(i + half) : 0};
    threefry((uint32_t[]){(uint32_t)key.at[0].integer, (uint32_t)key.at[1].integer}, words);
    out.at[i] = number(words[0]);
    if (is_paired) out.at[i + half] = number(words[1]);
  }
  return out;
}

static dims shape_of(form *f) { return dims_of(option_list(f, "shape")); }

static wf_array call_split(const wf_array *x, form *f) {
  return wf_random_split(x[0], option(f, "count", 0));
}

static tensor split(const tensor *x, form *f) {
  return draw_words(x[0], DIMS(option(f, "count", 0), 2));
}

static wf_array call_bits(const wf_array *x, form *f) {
  return wf_random_bits(option_list(f, "shape"), .dtype = f->dtype, .key = x[0]);
}

// Narrow dtypes cut the words up, lowest bits first.
static tensor bits(const tensor *x, form *f) {
  tensor out = zeros(f->dtype, shape_of(f));
  int width = width_of(f->dtype), per_word = 32 / width;
  tensor words = draw_words(x[0], DIMS((out.size + per_word - 1) / per_word));
  for (int64_t i = 0; i < out.size; i++)
    out.at[i].integer = words.at[i / per_word].integer >> (i % per_word * width);
  return out;
}

static tensor unit_uniform(tensor key, dims shape, wf_dtype dtype) {
  tensor out = ref_astype(draw_words(key, shape), WF_FLOAT32);
  for (int64_t i = 0; i < out.size; i++) out.at[i].real *= 0x1p-32;  // 2^32 - 1, as a float32
  return ref_minimum(ref_astype(out, dtype), constant(1 - ulp_at(0.5, dtype), dtype));
}

static wf_array call_uniform(const wf_array *x, form *f) {
  wf_array low = wf_scalar(0, f->dtype), high = wf_scalar(1, f->dtype);
  return wf_random_uniform(low, high, option_list(f, "shape"), .dtype = f->dtype, .key = x[0]);
}

static tensor uniform(const tensor *x, form *f) {
  return unit_uniform(x[0], shape_of(f), f->dtype);
}

static wf_array call_range(const wf_array *x, form *f) {
  return wf_random_uniform(x[1], x[2], option_list(f, "shape"), .key = x[0]);
}

static tensor range(const tensor *x, form *f) {
  return ref_add(ref_mul(ref_sub(x[2], x[1]), uniform(x, f)), x[1]);
}

static void seed_zero_gives_the_known_numbers(void) {
  tensor keys = zeros(WF_UINT32, DIMS(2, 2)), halves = zeros(WF_UINT32, DIMS(2));
  static const double known[] = {4146024105, 967050713, 2718843009, 1272950319};
  for (int i = 0; i < COUNT(known); i++) keys.at[i] = number(known[i]);
  compare("the reference", draw_words(halves, keys.shape), keys, EXACTLY);
  wf_array key = wf_random_key(0);
  expect("split", wf_random_split(key, 2), keys, EXACTLY);
  expect("uniform", wf_random_uniform(0, 1, WF_SHAPE(), .key = key),
         constant(0.41845712, WF_FLOAT32), EXACTLY);
  double normal = wf_item(wf_random_normal(WF_SHAPE(), .key = key));
  if (!(fabs(normal + 0.20584205) <= 1e-6)) fail("normal is %.9g", normal);
}

static void state_keeps_the_first_key_and_uses_the_second(void) {
  uint64_t seed = random_bits();
  tensor state = zeros(WF_UINT32, DIMS(2));
  state.at[0] = number((uint32_t)(seed >> 32));
  state.at[1] = number((uint32_t)seed);
  expect("the key", wf_random_key(seed), state, EXACTLY);
  wf_random_seed(seed);
  for (int i = 0; i < 4; i++) {
    tensor keys = draw_words(state, DIMS(4)), used = state;
    state.at = keys.at;
    used.at = keys.at + 2;
    expect("bits", wf_random_bits(WF_SHAPE(5)), draw_words(used, DIMS(5)), EXACTLY);
  }
}

enum { DRAWS = 40000 };

// Fails if the share of `sample` below `bound` is more than six standard deviations from `share`.
static void expect_share(const char *what, wf_array sample, double bound, double share) {
  tensor t;
  if (!read_result(what, sample, wf_dtype_of(sample), DIMS(DRAWS), &t)) return;
  double found = 0;
  for (int64_t i = 0; i < t.size; i++) found += t.at[i].real < bound;
  if (fabs(found / DRAWS - share) > 6 * sqrt(share * (1 - share) / DRAWS))
    fail("%s %s: a share of %g is below %g, not %g", wf_dtype_name(t.dtype), what, found / DRAWS,
         bound, share);
}

static void normal_follows_its_law(void) {
  static const wf_dtype dtypes[] = {WF_FLOAT32, WF_FLOAT16, WF_BFLOAT16, WF_FLOAT64, WF_COMPLEX64};
  for (int i = 0; i < COUNT(dtypes); i++) {
    wf_array sample = wf_random_normal(WF_SHAPE(DRAWS), .dtype = dtypes[i], .loc = 0.5,
                                       .scale = WF_FLOAT(2), .key = wf_random_key(random_bits()));
    if (wf_dtype_of(sample) != dtypes[i]) fail("no %s sample", wf_dtype_name(dtypes[i]));
    double deviation = dtypes[i] == WF_COMPLEX64 ? sqrt(2) : 2;
    for (int z = -3; z <= 3; z++)
      expect_share("normal", sample, 0.5 + z * deviation, erfc(-z / sqrt(2)) / 2);
    expect_share("normal", sample, INFINITY, 1);
  }
}

static void uniform_follows_its_law(void) {
  wf_array sample = wf_random_uniform(-1, 3, WF_SHAPE(DRAWS), .dtype = WF_FLOAT64,
                                      .key = wf_random_key(random_bits()));
  for (int bound = -1; bound <= 3; bound++)
    expect_share("uniform", sample, bound, (bound + 1) / 4.0);
}

static void randint_follows_its_law(void) {
  for (wf_dtype dtype = WF_BOOL; dtype <= WF_INT64; dtype++) {
    int low = is_signed(dtype) ? -3 : 0, high = dtype == WF_BOOL ? 2 : 4;
    wf_array key = wf_random_key(random_bits());
    wf_array sample = wf_random_randint(low, high, WF_SHAPE(DRAWS), .dtype = dtype, .key = key);
    if (wf_dtype_of(sample) != dtype) fail("no %s sample", wf_dtype_name(dtype));
    for (int bound = low; bound <= high; bound++)
      expect_share("randint", sample, bound, (double)(bound - low) / (high - low));
  }
  expect("an empty range", wf_random_randint(5, 2, WF_SHAPE()), constant(5, WF_INT32), EXACTLY);
}

static void bernoulli_follows_its_law(void) {
  static const double chances[] = {0, 0.01, 0.3, 1};
  for (int i = 0; i < COUNT(chances); i++) {
    wf_array key = wf_random_key(random_bits());
    wf_array sample = wf_random_bernoulli(chances[i], .shape = WF_SHAPE(DRAWS), .key = key);
    if (wf_dtype_of(sample) != WF_BOOL) fail("the sample is not bool");
    expect_share("bernoulli", sample, 0.5, 1 - chances[i]);
  }
}

#define KEY \
  { 0, 4e9, WF_UINT32 }
#define DRAW_FORMS                                                              \
  FORMS("(2) shape=(7,67)", "(2) shape=()", "(2) shape=(2)", "(2) shape=(3,0)", \
        "(3) shape=(2) fails=value", "(2) shape=(100003) large")

static const row random_numbers[] = {
    {"random_split", .call = call_split, .reference = split, .dtypes = ONLY(WF_UINT32),
     .forms = FORMS("(2) count=2", "(2) count=1", "(2) count=37"), .inputs = {KEY}},
    {"random_bits", .call = call_bits, .reference = bits, .dtypes = UNSIGNED & ~ONLY(WF_UINT64),
     .refuses = FLOATS | SIGNED, .forms = DRAW_FORMS, .inputs = {KEY}},
    {"random_uniform", .call = call_uniform, .reference = uniform,
     .dtypes = ONLY(WF_FLOAT32) | HALVES, .refuses = INTEGRAL, .forms = DRAW_FORMS,
     .inputs = {KEY}},
    {"random_uniform/range", .call = call_range, .reference = range, .dtypes = ONLY(WF_FLOAT32),
     .forms = FORMS("(2) (67) (7,1) shape=(7,67)", "(2) number number shape=(19)"),
     .inputs = {KEY, {-3, -1, .is_tame = true}, {1, 5, .is_tame = true}}},
    {"random_key/seed 0", .test = seed_zero_gives_the_known_numbers},
    {"random_seed", .test = state_keeps_the_first_key_and_uses_the_second},
    {"random_uniform/law", .test = uniform_follows_its_law},
    {"random_normal/law", .test = normal_follows_its_law},
    {"random_randint/law", .test = randint_follows_its_law},
    {"random_bernoulli/law", .test = bernoulli_follows_its_law},
};

REGISTER(random_numbers)
