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

// Calls `draw` in each float dtype, and checks the share below each of `count` bounds.
static void expect_law(const char *what, wf_array (*draw)(wf_dtype dtype, wf_array key),
                       double (*share_below)(double x), double first, double step, int count) {
  static const wf_dtype dtypes[] = {WF_FLOAT32, WF_FLOAT16, WF_BFLOAT16, WF_FLOAT64};
  for (int i = 0; i < COUNT(dtypes); i++) {
    wf_array sample = draw(dtypes[i], wf_random_key(random_bits()));
    if (wf_dtype_of(sample) != dtypes[i]) fail("no %s sample", wf_dtype_name(dtypes[i]));
    for (int j = 0; j < count; j++)
      expect_share(what, sample, first + j * step, share_below(first + j * step));
    expect_share(what, wf_abs(sample), INFINITY, 1);
  }
}

static wf_array draw_gumbel(wf_dtype dtype, wf_array key) {
  return wf_random_gumbel(WF_SHAPE(DRAWS), .dtype = dtype, .key = key);
}

static wf_array draw_laplace(wf_dtype dtype, wf_array key) {
  return wf_random_laplace(WF_SHAPE(DRAWS), .dtype = dtype, .key = key, .loc = 1,
                           .scale = WF_FLOAT(2));
}

static double gumbel_share(double x) { return exp(-exp(-x)); }
static double laplace_share(double x) {
  return x < 1 ? exp((x - 1) / 2) / 2 : 1 - exp((1 - x) / 2) / 2;
}
static void gumbel_follows_its_law(void) {
  expect_law("gumbel", draw_gumbel, gumbel_share, -1, 1, 6);
}
static void laplace_follows_its_law(void) {
  expect_law("laplace", draw_laplace, laplace_share, -7, 2, 9);
}

// The x at which the standard normal's upper tail holds `share`, by bisection.
static double tail_quantile(long double share) {
  long double low = -40, high = 40;
  for (int i = 0; i < 64; i++) {
    long double middle = (low + high) / 2;
    *(erfcl(middle / sqrtl(2)) / 2 > share ? &low : &high) = middle;
  }
  return (double)low;
}

// Each result must be the quantile of the uniform number that the same key gives.
static void expect_quantiles(double low, double high, wf_dtype dtype, bool as_arrays) {
  wf_array key = wf_random_key(random_bits());
  wf_ints shape = WF_SHAPE(200);
  tensor want;
  if (!from_array(wf_random_uniform(0, 1, shape, .dtype = dtype, .key = key), &want)) {
    fail("%s", wf_last_error());
    return;
  }
  double side = high < 0 ? -1 : 1;
  long double first = erfcl(side * low / sqrtl(2)) / 2, last = erfcl(side * high / sqrtl(2)) / 2;
  for (int64_t i = 0; i < want.size; i++)
    want.at[i].real = side * tail_quantile(first + (last - first) * want.at[i].real);
  wf_array from = as_arrays ? to_array(constant(low, dtype)) : wf_weak_float(low);
  wf_array to = as_arrays ? to_array(constant(high, dtype)) : wf_weak_float(high);
  expect("a sample", wf_random_truncated_normal(from, to, shape, .dtype = dtype, .key = key), want,
         (tolerance){.measure = NORM});
}

static void truncated_normal_inverts_its_law(void) {
  static const double ranges[][2] = {{-2, 2},  {-1, 0.5}, {1.0625, 2},   {2.25, 6},
                                     {3, 3.5}, {-9, -8},  {6, INFINITY}, {-INFINITY, -30}};
  for (int i = 0; i < 2 * COUNT(ranges); i++) {
    expect_quantiles(ranges[i / 2][0], ranges[i / 2][1], WF_FLOAT32, i % 2);
    expect_quantiles(ranges[i / 2][0], ranges[i / 2][1], WF_FLOAT64, i % 2);
  }
  wf_array whole =
      wf_random_truncated_normal(-INFINITY, INFINITY, WF_SHAPE(DRAWS), .dtype = WF_FLOAT16,
                                 .key = wf_random_key(random_bits()));
  for (int z = -3; z <= 3; z++) expect_share("the whole line", whole, z, erfc(-z / sqrt(2)) / 2);
  expect("an empty range", wf_random_truncated_normal(5, 4, WF_SHAPE()), constant(5, WF_FLOAT32),
         EXACTLY);
  expect_failure(wf_random_truncated_normal(0, 1, WF_SHAPE(), .dtype = WF_INT32), WF_TYPE_ERROR);
}

// The lower bound is in the middle or in a tail, and the key is fixed.
static wf_array call_truncated(const wf_array *x, form *f) {
  return wf_random_truncated_normal(x[0], x[1], option_list(f, "shape"), .key = wf_random_key(0));
}

static tensor truncated(const tensor *x, form *f) {
  tensor out = unit_uniform(zeros(WF_UINT32, DIMS(2)), shape_of(f), WF_FLOAT32);
  FOR_EACH_INDEX(index, place, out.shape) {
    long double first = erfcl(element_at(&x[0], &index)->real / sqrtl(2)) / 2;
    long double last = erfcl(element_at(&x[1], &index)->real / sqrtl(2)) / 2;
    out.at[place].real = tail_quantile(first + (last - first) * out.at[place].real);
  }
  return out;
}

static wf_array call_shifted(const wf_array *x, form *f) {
  return wf_random_normal_broadcast(x[0], x[1], option_list(f, "shape"), .key = wf_random_key(0));
}

static tensor shifted(const tensor *x, form *f) {
  tensor normal = unit_uniform(zeros(WF_UINT32, DIMS(2)), shape_of(f), WF_FLOAT32);
  for (int64_t i = 0; i < normal.size; i++) normal.at[i].real = -tail_quantile(normal.at[i].real);
  return ref_add(ref_mul(normal, x[1]), x[0]);
}

// Along any direction d, the law is normal with variance d' C d. This C is singular.
static void multivariate_normal_follows_its_law(void) {
  static const double centre[] = {1, -2, 0}, spread[] = {4, 2, 0, 2, 2, 1, 0, 1, 1};
  static const double directions[][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {1, -1, 0}, {1, 1, 1}};
  wf_array mean = wf_from_data(centre, 3, WF_FLOAT64, WF_SHAPE(3));
  wf_array covariance = wf_from_data(spread, 9, WF_FLOAT64, WF_SHAPE(3, 3));
  wf_array sample = wf_random_multivariate_normal(mean, covariance, WF_SHAPE(DRAWS),
                                                  .key = wf_random_key(random_bits()));
  for (int k = 0; k < COUNT(directions); k++) {
    const double *d = directions[k];
    double middle = 0, variance = 0;
    for (int i = 0; i < 3; i++) middle += d[i] * centre[i];
    for (int i = 0; i < 9; i++) variance += d[i / 3] * spread[i] * d[i % 3];
    wf_array along =
        wf_matmul(sample, wf_astype(wf_from_data(d, 3, WF_FLOAT64, WF_SHAPE(3)), WF_FLOAT32));
    for (int z = -2; z <= 2; z++)
      expect_share("a projection", along, middle + z * sqrt(variance), erfc(-z / sqrt(2)) / 2);
  }
  expect_failure(wf_random_multivariate_normal(mean, mean, WF_SHAPE()), WF_VALUE_ERROR);
  expect_failure(wf_random_multivariate_normal(covariance, covariance, WF_SHAPE(2)),
                 WF_VALUE_ERROR);
}

// One distribution and a batch of them are drawn in different ways.
static void categorical_follows_its_law(void) {
  static const double chances[] = {0, 0.5, 0.05, 0, 0.45, 0};
  tensor one = zeros(WF_FLOAT32, DIMS(COUNT(chances)));
  for (int i = 0; i < COUNT(chances); i++) one.at[i] = number(log(chances[i]) + 300);
  wf_array logits = to_array(rounded(one)), key = wf_random_key(random_bits());
  wf_array batch = wf_broadcast_to(logits, WF_SHAPE(DRAWS, COUNT(chances)));
  wf_array samples[] = {
      wf_random_categorical(logits, .samples = WF_INT(DRAWS), .key = key),
      wf_random_categorical(batch, .key = key),
      wf_random_categorical(wf_transpose(batch), .axis = WF_INT(0), .key = key),
      wf_flatten(wf_random_categorical(wf_narrow(batch, 0, 0, 2), .shape = WF_SHAPE(DRAWS / 2, 2),
                                       .key = key))};
  for (int j = 0; j < COUNT(samples); j++) {
    if (wf_dtype_of(samples[j]) != WF_UINT32) fail("sample %d is not uint32", j);
    for (int i = 0; i < COUNT(chances); i++)
      expect_share("categorical", wf_not_equal(samples[j], i), 0.5, chances[i]);
  }
  expect_failure(wf_random_categorical(batch, .shape = WF_SHAPE(3)), WF_VALUE_ERROR);
  expect_failure(wf_random_categorical(logits, .shape = WF_SHAPE(3), .samples = WF_INT(3)),
                 WF_VALUE_ERROR);
  expect_failure(wf_random_categorical(logits, .samples = WF_INT(-1)), WF_VALUE_ERROR);
  expect_failure(wf_random_categorical(logits, .axis = WF_INT(1)), WF_VALUE_ERROR);
  expect_failure(wf_random_categorical(wf_narrow(logits, 0, 0, 0)), WF_VALUE_ERROR);
  expect_failure(wf_random_categorical(wf_astype(logits, WF_COMPLEX64)), WF_TYPE_ERROR);
}

// The order of the key's words.
static tensor order_of(tensor key, int64_t count) {
  tensor words = draw_words(key, DIMS(count)), order = zeros(WF_UINT32, DIMS(count));
  for (int64_t i = 0; i < count; i++) {
    int64_t rank = 0;
    for (int64_t j = 0; j < count; j++) rank += words.at[j].integer < words.at[i].integer + (j < i);
    order.at[rank] = number((double)i);
  }
  return order;
}

static wf_array call_permutation(const wf_array *x, form *f) {
  return wf_random_permutation(option(f, "count", 0), .key = x[0]);
}

static tensor permutation(const tensor *x, form *f) {
  return order_of(x[0], option(f, "count", 0));
}

static wf_array call_shuffle(const wf_array *x, form *f) {
  return wf_random_shuffle(x[0], (int)option(f, "axis", 0), .key = x[1]);
}

static tensor shuffle(const tensor *x, form *f) {
  int axis = axis_from(option(f, "axis", 0), x->shape.count);
  return ref_take(x[0], order_of(x[1], x->shape.at[axis]), axis);
}

static void a_restored_state_repeats_its_numbers(void) {
  wf_random_seed(random_bits());
  wf_random_bits(WF_SHAPE(1));
  wf_array state = wf_random_state();
  tensor first;
  if (!read_result("bits", wf_random_bits(WF_SHAPE(5)), WF_UINT32, DIMS(5), &first)) return;
  if (wf_random_set_state(state)) fail("%s", wf_last_error());
  if (wf_random_set_state(wf_zeros(WF_SHAPE(3), WF_UINT32)) != WF_VALUE_ERROR ||
      wf_random_set_state(wf_zeros(WF_SHAPE(2), WF_INT32)) != WF_TYPE_ERROR ||
      !wf_random_set_state(NULL))
    fail("a bad key was taken");
  expect("bits", wf_random_bits(WF_SHAPE(5)), first, EXACTLY);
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
    {"random_normal_broadcast", .call = call_shifted, .reference = shifted,
     .dtypes = ONLY(WF_FLOAT32), .refuses = COMPLEX,
     .forms = FORMS("(9) (5,1) shape=(5,9)", "number () shape=(40)", "(0) () shape=(0)",
                    "(3) () shape=(4) fails=value"),
     .inputs = {{-2, 2, .is_tame = true}}, .measure = NORM, .gradient = SMOOTH},
    {"random_truncated_normal", .call = call_truncated, .reference = truncated,
     .dtypes = ONLY(WF_FLOAT32), .refuses = COMPLEX,
     .forms = FORMS("(9) (4,1) shape=(4,9)", "(0) () shape=(0)", "(3) () shape=(4) fails=value"),
     .inputs = {{-1, 5, .is_tame = true}, {5, 6, .is_tame = true}}, .measure = NORM,
     .gradient = SMOOTH},
    {"random_permutation", .call = call_permutation, .reference = permutation,
     .dtypes = ONLY(WF_UINT32), .inputs = {KEY},
     .forms = FORMS("(2) count=67", "(2) count=0", "(2) count=1", "(2) count=-1 fails=value")},
    {"random_shuffle", .call = call_shuffle, .reference = shuffle, .dtypes = ALL_DTYPES,
     .forms = FORMS("(7,5) (2)", "(2,9,3) (2) axis=-2", "(0,2) (2)", "() (2) fails=value"),
     .inputs = {{0}, KEY}, .gradient = SMOOTH},
    {"random_state", .covers = "random_set_state", .test = a_restored_state_repeats_its_numbers},
    {"random_truncated_normal/law", .test = truncated_normal_inverts_its_law},
    {"random_multivariate_normal/law", .test = multivariate_normal_follows_its_law,
     .can_run = has_lapack},
    {"random_gumbel/law", .test = gumbel_follows_its_law},
    {"random_laplace/law", .test = laplace_follows_its_law},
    {"random_categorical/law", .test = categorical_follows_its_law},
    {"random_key/seed 0", .test = seed_zero_gives_the_known_numbers},
    {"random_seed", .test = state_keeps_the_first_key_and_uses_the_second},
    {"random_uniform/law", .test = uniform_follows_its_law},
    {"random_normal/law", .test = normal_follows_its_law},
    {"random_randint/law", .test = randint_follows_its_law},
    {"random_bernoulli/law", .test = bernoulli_follows_its_law},
};

REGISTER(random_numbers)
