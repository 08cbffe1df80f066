// Rows for the Fourier transforms, against their defining sums.
#include <complex.h>
#include <math.h>

#include "harness.h"
#include "reference.h"

enum { INVERSE = 1, REAL = 2 };

static double complex *roots_of_unity(int64_t n, int sign) {
  double complex *roots = allocate((size_t)n, sizeof *roots);
  for (int64_t k = 0; k < n; k++) roots[k] = cexp(sign * 2 * M_PI * I * (double)k / (double)n);
  return roots;
}

// Along the last axis. Inputs past the end of `x` are zeros.
static tensor sum_rows(tensor x, int kind, int64_t n, wf_fft_norm norm) {
  bool to_real = kind == (REAL | INVERSE), is_inverse = kind & INVERSE;
  dims shape = x.shape;
  int64_t present = shape.at[shape.count - 1], results = kind == REAL ? n / 2 + 1 : n;
  shape.at[shape.count - 1] = results;
  tensor out = zeros(to_real ? WF_FLOAT32 : WF_COMPLEX64, shape);
  double power = norm == WF_FFT_ORTHO ? 0.5 : (norm == WF_FFT_BACKWARD) == is_inverse;
  double complex *roots = roots_of_unity(n, is_inverse ? 1 : -1);
  double complex *terms = allocate((size_t)n, sizeof *terms);
  for (int64_t line = 0; line < out.size / results; line++) {
    for (int64_t j = 0; j < n; j++) {
      int64_t from = to_real && 2 * j > n ? n - j : j;
      element e = from < present ? x.at[line * present + from] : number(0);
      terms[j] = (e.real + I * (kind == REAL ? 0 : from == j ? e.imag : -e.imag)) / pow(n, power);
    }
    for (int64_t k = 0; k < results; k++) {
      double complex sum = 0;
      for (int64_t j = 0, turn = 0; j < n; j++, turn += turn + k < n ? k : k - n)
        sum += terms[j] * roots[turn];
      out.at[line * results + k] = (element){.real = creal(sum), .imag = to_real ? 0 : cimag(sum)};
    }
  }
  return out;
}

// `rank` is how many last axes are the default, or 0 for all.
static tensor transform(tensor x, form *f, int kind, int rank) {
  wf_ints axes = option_list(f, "axes"), lengths = option_list(f, "lengths");
  int count = axes.items ? (int)axes.count : lengths.items ? (int)lengths.count : rank;
  if (!count) count = x.shape.count;
  for (int step = 0; step < count; step++) {
    int i = kind == REAL ? count - 1 - step : step, here = i == count - 1 ? kind : kind & INVERSE;
    int axis = axis_from(axes.items ? axes.items[i] : i - count, x.shape.count);
    int64_t n = here == (REAL | INVERSE) ? 2 * (x.shape.at[axis] - 1) : x.shape.at[axis];
    int last = x.shape.count - 1;
    x = sum_rows(ref_swapaxes(x, axis, last), here, lengths.items ? lengths.items[i] : n,
                 (wf_fft_norm)option(f, "norm", 0));
    x = ref_swapaxes(x, axis, last);
  }
  return x;
}

static wf_fft_options options_of_fft(form *f) {
  wf_optional_int axis = {option(f, "axes", 0), option_list(f, "axes").items != NULL};
  return (wf_fft_options){sizeof(wf_fft_options), option(f, "lengths", 0), axis,
                          (wf_fft_norm)option(f, "norm", 0)};
}

static wf_fftn_options options_of_fftn(form *f) {
  return (wf_fftn_options){sizeof(wf_fftn_options), option_list(f, "lengths"),
                           option_list(f, "axes"), (wf_fft_norm)option(f, "norm", 0)};
}

#define TRANSFORM(name, family, kind, rank)                 \
  static wf_array call_##name(const wf_array *x, form *f) { \
    wf_##family##_options options = options_of_##family(f); \
    return (wf_##name)(x[0], &options);                     \
  }                                                         \
  static tensor name(const tensor *x, form *f) { return transform(x[0], f, kind, rank); }

TRANSFORM(fft, fft, 0, 1)
TRANSFORM(ifft, fft, INVERSE, 1)
TRANSFORM(rfft, fft, REAL, 1)
TRANSFORM(irfft, fft, REAL | INVERSE, 1)
TRANSFORM(fft2, fftn, 0, 2)
TRANSFORM(ifft2, fftn, INVERSE, 2)
TRANSFORM(rfft2, fftn, REAL, 2)
TRANSFORM(irfft2, fftn, REAL | INVERSE, 2)
TRANSFORM(fftn, fftn, 0, 0)
TRANSFORM(ifftn, fftn, INVERSE, 0)
TRANSFORM(rfftn, fftn, REAL, 0)
TRANSFORM(irfftn, fftn, REAL | INVERSE, 0)

static tensor rolled(tensor x, form *f, int sign) {
  wf_ints axes = option_list(f, "axes");
  tensor out = zeros(x.dtype, x.shape);
  FOR_EACH_INDEX(index, place, x.shape) {
    dims to = index;
    for (int i = 0; i < (axes.items ? (int)axes.count : x.shape.count); i++) {
      int axis = axes.items ? axis_from(axes.items[i], x.shape.count) : i;
      int64_t n = x.shape.at[axis];
      to.at[axis] = (index.at[axis] + n + sign * (n / 2)) % n;
    }
    *element_at(&out, &to) = x.at[place];
  }
  return out;
}

static wf_array call_fftshift(const wf_array *x, form *f) {
  return wf_fftshift(x[0], .axes = option_list(f, "axes"));
}

static wf_array call_ifftshift(const wf_array *x, form *f) {
  return wf_ifftshift(x[0], .axes = option_list(f, "axes"));
}

static tensor fftshift(const tensor *x, form *f) { return rolled(x[0], f, 1); }
static tensor ifftshift(const tensor *x, form *f) { return rolled(x[0], f, -1); }

static void frequencies_count_up_and_wrap(void) {
  for (int n = 1; n <= 9; n++) {
    tensor all = zeros(WF_FLOAT32, DIMS(n)), half = zeros(WF_FLOAT32, DIMS(n / 2 + 1));
    for (int k = 0; k < n; k++) all.at[k] = number((2 * k < n ? k : k - n) / (n * 0.1));
    for (int k = 0; k <= n / 2; k++) half.at[k] = number(k / (n * 0.1));
    expect("fftfreq", wf_fftfreq(n, 0.1), all, (tolerance){.measure = ULP});
    expect("rfftfreq", wf_rfftfreq(n, 0.1), half, (tolerance){.measure = ULP});
  }
  expect_failure(wf_fftfreq(0, 1), WF_VALUE_ERROR);
  expect_failure(wf_rfftfreq(4, 0), WF_VALUE_ERROR);
}

// Too long for the defining sum, so each row is a few spikes, and the inverse must restore it.
static void check_spikes(int64_t rows, int64_t n) {
  size_t mark = memory_mark();
  tensor signal = zeros(WF_FLOAT32, DIMS(rows, n)), spectrum = zeros(WF_COMPLEX64, DIMS(rows, n));
  tensor half = zeros(WF_COMPLEX64, DIMS(rows, n / 2 + 1));
  for (int64_t spike = 0; spike < 3 * rows; spike++) {
    int64_t i = spike / 3, j = random_below(n);
    signal.at[i * n + j].real += 1;
    for (int64_t k = 0; k < n; k++) {
      double angle = -2 * M_PI * (double)(j * k % n) / (double)n;
      spectrum.at[i * n + k].real += cos(angle);
      spectrum.at[i * n + k].imag += sin(angle);
      if (2 * k <= n) half.at[i * (n / 2 + 1) + k] = spectrum.at[i * n + k];
    }
  }
  tolerance usual = {.measure = NORM};
  expect("fft", wf_fft(to_array(signal)), spectrum, usual);
  expect("rfft", wf_rfft(to_array(signal)), half, usual);
  expect("irfft", wf_irfft(to_array(rounded(half)), .length = n), signal, usual);
  free_since(mark);
}

static void long_rows_stay_accurate(void) {
  check_spikes(1, 1 << 17);
  check_spikes(1, (int64_t)2 * 5 * 7 * 7 * 61);
  check_spikes(1, 70001);
  check_spikes(67, 4160);  // enough rows for each of 16 threads to take whole ones
}

// Real, complex, and by convolution, with a row in each lane and with two passes.
static void nan_fills_only_its_own_row(void) {
  static const int64_t lengths[] = {12, 67, 512};
  for (int i = 0; i < COUNT(lengths); i++) {
    tensor x = zeros(WF_FLOAT32, DIMS(3, lengths[i])), flags = zeros(WF_BOOL, DIMS(3));
    x.at[lengths[i] + 5].real = NAN;
    flags.at[1] = number(1);
    wf_array results[] = {wf_fft(to_array(x)), wf_rfft(to_array(x)), wf_irfft(to_array(x))};
    for (int j = 0; j < COUNT(results); j++) {
      expect("any", wf_any(wf_isnan(results[j]), .axes = WF_AXES(1)), flags, EXACTLY);
      expect("all", wf_all(wf_isnan(results[j]), .axes = WF_AXES(1)), flags, EXACTLY);
    }
  }
}

#define FORMS_1D                                                                                  \
  FORMS("(19,12)", "(0,12)", "(2) lengths=1", "(2) lengths=2", "(2,7,3) axes=1 norm=1",           \
        "(3,9) lengths=12 norm=2", "(40,2) axes=-2 lengths=15", "(2,0) lengths=12",               \
        "(2,40) lengths=67", "(300) lengths=512 large", "(2,900) lengths=1386 large",             \
        "(35,400) lengths=600 large", "(9,100) lengths=118 large", "(2,4200) lengths=4200 large", \
        "(3,200) lengths=262 large", "() fails=value", "(3,0) fails=value",                       \
        "(4) axes=1 fails=value", "(4) lengths=-1 fails=value", "(4) norm=3 fails=value")
#define FORMS_2D                                                                 \
  FORMS("(2,5,4)", "(5,2,3) axes=(2,0) lengths=(4,5) norm=1", "(4) fails=value", \
        "(4,4) lengths=(4) fails=value")
#define FORMS_ND                                                                    \
  FORMS("(2,5,4)", "(2,3,6) lengths=(5,4) norm=2", "(4,4) axes=(0,-2) fails=value", \
        "(4) lengths=(4,4) fails=value", "(4,4) lengths=(0,4) fails=value")
#define SHIFT_FORMS FORMS("(5,6)", "()", "(3,0)", "(3,1,7) axes=(-1,1)", "(3) axes=(1) fails=value")

// Where infinities cancel depends on the order of the sums.
#define TRANSFORM_ROW(name, types, shapes)                                                 \
  {                                                                                        \
#name, .call = call_##name, .reference = (name), .dtypes = (types), .forms = (shapes), \
           .inputs = {{-2, 2, .is_tame = true } }, .measure = NORM, .gradient = SMOOTH     \
  }

enum { USUAL = ONLY(WF_FLOAT32) | COMPLEX };

static const row fourier[] = {
    TRANSFORM_ROW(fft, ALL_DTYPES, FORMS_1D),
    TRANSFORM_ROW(ifft, USUAL, FORMS_1D),
    TRANSFORM_ROW(rfft, ALL_DTYPES, FORMS_1D),
    TRANSFORM_ROW(irfft, USUAL, FORMS_1D),
    TRANSFORM_ROW(fft2, USUAL, FORMS_2D),
    TRANSFORM_ROW(ifft2, USUAL, FORMS_2D),
    TRANSFORM_ROW(rfft2, USUAL, FORMS_2D),
    TRANSFORM_ROW(irfft2, USUAL, FORMS_2D),
    TRANSFORM_ROW(fftn, USUAL, FORMS_ND),
    TRANSFORM_ROW(ifftn, USUAL, FORMS_ND),
    TRANSFORM_ROW(rfftn, USUAL, FORMS_ND),
    TRANSFORM_ROW(irfftn, USUAL, FORMS_ND),
    {"fft/long", .test = long_rows_stay_accurate, .is_large = true},
    {"fft/NaN", .test = nan_fills_only_its_own_row},
    {"fftshift", .call = call_fftshift, .reference = fftshift, .dtypes = ALL_DTYPES,
     .forms = SHIFT_FORMS, .gradient = SMOOTH},
    {"ifftshift", .call = call_ifftshift, .reference = ifftshift, .dtypes = ALL_DTYPES,
     .forms = SHIFT_FORMS, .gradient = SMOOTH},
    {"fftfreq", .covers = "rfftfreq", .test = frequencies_count_up_and_wrap},
};

REGISTER(fourier)
