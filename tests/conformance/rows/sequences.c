// Rows for ops along a sequence, against their defining loops: the convolution of vectors, the
// short-time Fourier transform and the gated delta rule.
#include <complex.h>
#include <math.h>

#include "harness.h"

static wf_array call_convolve(const wf_array *x, form *f) {
  return wf_convolve(x[0], x[1], (wf_convolve_mode)option(f, "mode", 0));
}

static tensor convolve(const tensor *x, form *f) {
  int64_t full = x[0].size + x[1].size - 1, shorter = x[x[1].size < x[0].size].size;
  int64_t mode = option(f, "mode", 0), skipped = mode * (shorter - 1) / 2;
  tensor out = zeros(x->dtype, DIMS(full - mode * (shorter - 1)));
  for (int64_t i = 0; i < x[0].size; i++) {
    for (int64_t j = 0; j < x[1].size; j++) {
      int64_t place = i + j - skipped;
      if (place >= 0 && place < out.size) out.at[place].real += x[0].at[i].real * x[1].at[j].real;
    }
  }
  return out;
}

// `pad` is 0 for a reflection, 1 for zeros, 2 for the edges, and 3 for no centring.
static wf_stft_options framing(wf_array window, form *f) {
  int64_t pad = option(f, "pad", 0);
  return (wf_stft_options){sizeof(wf_stft_options),
                           option(f, "hop", 1),
                           window,
                           pad == 3,
                           pad == 1,
                           pad == 2,
                           .two_sided = option(f, "both", 0),
                           .norm = (wf_fft_norm)option(f, "norm", 0)};
}

static wf_array call_stft(const wf_array *x, form *f) {
  wf_stft_options how = framing(wf_real(x[1]), f);
  return (wf_stft)(x[0], option(f, "n", 0), &how);
}

static double weight_at(tensor window, int64_t n, int64_t j) {
  j -= (n - window.size) / 2;
  return j >= 0 && j < window.size ? window.at[j].real : 0;
}

static double complex sample_at(const element *line, int64_t length, int64_t j, int64_t pad) {
  if (j < 0 || j >= length) {
    if (pad == 1) return 0;
    int64_t edge = j < 0 ? 0 : length - 1;
    j = pad == 2 ? edge : 2 * edge - j;
  }
  return line[j].real + I * line[j].imag;
}

static tensor stft(const tensor *x, form *f) {
  wf_stft_options how = framing(NULL, f);
  int64_t n = option(f, "n", 0), pad = option(f, "pad", 0), margin = how.no_centering ? 0 : n / 2;
  dims shape = x->shape;
  int64_t length = shape.at[shape.count - 1], bins = how.two_sided ? n : n / 2 + 1;
  int64_t frames = shape.at[shape.count - 1] = (length + 2 * margin - n) / how.hop + 1;
  shape.at[shape.count++] = bins;
  tensor out = zeros(WF_COMPLEX64, shape);
  for (int64_t i = 0; i < out.size; i++) {
    double complex sum = 0;
    for (int64_t j = 0; j < n; j++) {
      double complex sample = sample_at(x->at + i / bins / frames * length, length,
                                        i / bins % frames * how.hop + j - margin, pad);
      sum += (how.two_sided ? sample : creal(sample)) * weight_at(x[1], n, j) *
             cexp(-2 * M_PI * I * (double)(j * (i % bins)) / (double)n);
    }
    sum /= pow((double)n, how.norm / 2.0);
    out.at[i] = (element){creal(sum), cimag(sum), 0};
  }
  return out;
}

static wf_array call_round_trip(const wf_array *x, form *f) {
  wf_stft_options how = framing(x[1], f);
  how.samples = wf_dim(x[0], -1);
  return (wf_istft)(call_stft(x, f), option(f, "n", 0), &how);
}

static tensor the_signal(const tensor *x, form *f) {
  (void)f;
  return x[0];
}

// A sixth input is the state, and a seventh hides the positions where it is not positive.
static void call_gated_delta(const wf_array *x, wf_array *y, form *f) {
  y[0] = wf_gated_delta(x[0], x[1], x[2], x[3], x[4], .final_state = &y[1],
                        .initial_state = f->input_count > 5 ? x[5] : NULL,
                        .mask = f->input_count > 6 ? wf_greater(x[6], 0) : NULL);
}

// Each row of a state changes on its own.
static void gated_delta(const tensor *x, tensor *y, form *f) {
  const int64_t *shape = x[2].shape.at;
  int64_t width = x->shape.at[3], key_heads = x->shape.at[2];
  y[0] = zeros(x->dtype, x[2].shape);
  y[1] = zeros(x->dtype == WF_FLOAT64 ? WF_FLOAT64 : WF_FLOAT32,
               DIMS(shape[0], shape[2], shape[3], width));
  for (int64_t i = 0; f->input_count > 5 && i < y[1].size; i++) y[1].at[i] = x[5].at[i];
  FOR_EACH_INDEX(index, place, x[2].shape) {
    int64_t position = index.at[0] * shape[1] + index.at[1],
            head = position * shape[2] + index.at[2];
    if (f->input_count > 6 && x[6].at[position].real <= 0) continue;
    element *state = element_at(&y[1], (dims[]){DIMS(index.at[0], index.at[2], index.at[3], 0)});
    int64_t key = (position * key_heads + index.at[2] / (shape[2] / key_heads)) * width;
    double error = x[2].at[place].real;
    for (int64_t j = 0; j < width; j++) {
      state[j].real *= x[3].at[x[3].shape.count == 4 ? head * width + j : head].real;
      error -= state[j].real * x[1].at[key + j].real;
    }
    for (int64_t j = 0; j < width; j++) {
      state[j].real += x[4].at[head].real * error * x[1].at[key + j].real;
      y[0].at[place].real += state[j].real * x[0].at[key + j].real;
    }
  }
}

static void einsum_shrinks_first(void) {
  wf_array square = wf_ones(WF_SHAPE(9, 9), WF_FLOAT32), vector = wf_ones(WF_SHAPE(9), WF_FLOAT32);
  int pairs[2][2] = {0};
  wf_einsum_order("ij,jk,k", WF_ARRAYS(square, square, vector), pairs);
  if (pairs[0][0] != 1 || pairs[0][1] != 2 || pairs[1][0] != 0 || pairs[1][1] != 3)
    fail("two matrices times a vector must go from the right");
  if (wf_einsum_order("ij", WF_ARRAYS(vector), pairs) != WF_VALUE_ERROR)
    fail("a wrong rank passed");
}

#define TAME \
  { -1, 1, .is_tame = true }

static const row sequences[] = {
    {"convolve", .call = call_convolve, .reference = convolve, .dtypes = FLOATS,
     .refuses = INTEGRAL | COMPLEX,
     .forms = FORMS("(9) (4)", "(4) (9) mode=1", "(7) (3) mode=1", "(9) (4) mode=2", "(1) (1)",
                    "(0) (2) fails=value", "(2,2) (2) fails=value", "(2) (2) mode=3 fails=value"),
     .inputs = {TAME, TAME}, .measure = NORM, .gradient = SMOOTH},
    {"stft", .call = call_stft, .reference = stft, .dtypes = ONLY(WF_FLOAT32) | COMPLEX,
     .forms = FORMS("(2,11) (4) n=4 hop=3", "(9) (2) n=5 hop=2 pad=1 both=1",
                    "(8) (4) n=4 pad=2 norm=1", "(2,1,9) (3) n=6 hop=2 pad=3 norm=2",
                    "(0,9) (4) n=4", "(3) (4) n=4 pad=3 fails=value", "(9) (5) n=4 fails=value",
                    "() (4) n=4 fails=value"),
     .inputs = {TAME, TAME}, .measure = NORM, .gradient = SMOOTH},
    {"istft", .call = call_round_trip, .reference = the_signal, .dtypes = ONLY(WF_FLOAT32),
     .forms = FORMS("(2,11) (4) n=4 hop=2", "(9) (3) n=5 hop=2 pad=1 both=1 norm=1",
                    "(10) (6) n=6 hop=2 pad=3 norm=2"),
     .inputs = {TAME, {0.5, 1, .is_tame = true}}, .measure = NORM},
    {"gated_delta", .call_many = call_gated_delta, .reference_many = gated_delta, .output_count = 2,
     .dtypes = FLOATS, .refuses = INTEGERS | COMPLEX,
     .forms = FORMS("(2,3,1,4) (2,3,1,4) (2,3,2,3) (2,3,2) (2,3,2)",
                    "(1,2,2,3) (1,2,2,3) (1,2,4,2) (1,2,4,3) (1,2,4) (1,4,2,3)",
                    "(2,3,1,2) (2,3,1,2) (2,3,1,2) (2,3,1) (2,3,1) (2,1,2,2) (2,3)",
                    "(1,0,1,2) (1,0,1,2) (1,0,1,2) (1,0,1) (1,0,1)",
                    "(1,2,2,3) (1,2,2,3) (1,2,3,2) (1,2,3) (1,2,3) fails=value",
                    "(1,2,1,3) (1,2,1,3) (1,2,1,2) (1,2) (1,2,1) fails=value"),
     .inputs = {TAME, TAME, TAME, TAME}, .measure = NORM, .gradient = KINKED},
    {"einsum_order", .test = einsum_shrinks_first},
};
REGISTER(sequences)
