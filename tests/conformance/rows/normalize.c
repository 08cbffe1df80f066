// Rows for norms and cross-entropy, and for the row kernel that softmax shares with them.
#include <math.h>

#include "reference.h"

// A form's inputs are x, the weight and the bias, or x and the bias with "unweighted=1". Its eps is
// in thousandths.
static int bias_input(form *f) { return option(f, "unweighted", 0) ? 1 : 2; }

static wf_array call_norm(wf_array (*norm)(wf_array, const wf_normalize_options *),
                          const wf_array *x, form *f) {
  int bias = bias_input(f);
  int64_t eps = option(f, "eps", INT64_MAX);
  return norm(x[0], WF_OPTIONS(wf_normalize_options,
                               .weight = bias == 2 && f->input_count > 1 ? x[1] : NULL,
                               .bias = bias < f->input_count ? x[bias] : NULL,
                               .eps = {(double)eps / 1000, eps != INT64_MAX}));
}

static tensor norm(bool centers, const tensor *x, form *f) {
  int bias = bias_input(f);
  int64_t width = x->shape.at[x->shape.count - 1], given = option(f, "eps", -1);
  double eps = given < 0 ? 1e-5 : (double)given / 1000;
  tensor out = zeros(f->input_count > 1 ? promoted(x[0].dtype, x[1].dtype) : x->dtype, x->shape);
  for (int64_t first = 0; first < out.size; first += width) {
    const element *values = x->at + first;
    long double mean = 0, variance = 0;
    for (int64_t j = 0; centers && j < width; j++) mean += (long double)values[j].real / width;
    for (int64_t j = 0; j < width; j++) {
      variance += (values[j].real - mean) * (values[j].real - mean) / width;
    }
    for (int64_t j = 0; j < width; j++) {
      double y = (double)((values[j].real - mean) / sqrtl(variance + eps));
      if (bias == 2 && f->input_count > 1) y *= x[1].at[j].real;
      out.at[first + j].real = bias < f->input_count ? y + x[bias].at[j].real : y;
    }
  }
  return out;
}

static wf_array call_rms_norm(const wf_array *x, form *f) { return call_norm(wf_rms_norm, x, f); }
static tensor rms_norm(const tensor *x, form *f) { return norm(false, x, f); }

static wf_array call_layer_norm(const wf_array *x, form *f) {
  return call_norm(wf_layer_norm, x, f);
}

static tensor layer_norm(const tensor *x, form *f) { return norm(true, x, f); }

static int64_t class_count(const form *f) { return f->shapes[0].at[f->shapes[0].count - 1]; }

// "label=N" gives every example that label.
static void fill_labels(tensor *t, form *f) {
  int64_t label = option(f, "label", INT64_MAX), classes = f->shapes[0].count ? class_count(f) : 1;
  for (int64_t i = 0; i < t->size; i++) {
    t->at[i] = number((double)(label != INT64_MAX ? label : random_below(classes ? classes : 1)));
  }
}

static wf_array call_cross_entropy(const wf_array *x, form *f) {
  return wf_cross_entropy(x[0], x[1], .label_smoothing = (double)option(f, "percent", 0) / 100);
}

static tensor cross_entropy(const tensor *x, form *f) {
  double smoothing = (double)option(f, "percent", 0) / 100;
  int64_t classes = class_count(f);
  tensor logs = ref_log_softmax(x[0], WF_AXES(-1));
  tensor out = zeros(promoted(x[0].dtype, WF_FLOAT32), x[1].shape);
  for (int64_t i = 0; i < out.size; i++) {
    const element *values = logs.at + i * classes;
    double loss = -(1 - smoothing) * values[x[1].at[i].integer].real;
    for (int64_t j = 0; smoothing > 0 && j < classes; j++) {
      loss -= smoothing * values[j].real / (double)classes;
    }
    out.at[i].real = loss;
  }
  return out;
}

static wf_array call_logsumexp(const wf_array *x, form *f) {
  return wf_logsumexp(x[0], .axes = WF_AXES(-1), .keepdims = option(f, "keepdims", 0));
}

static tensor logsumexp(const tensor *x, form *f) {
  return reduced(reduce_logsumexp, x->dtype, x[0], WF_AXES(-1), option(f, "keepdims", 0));
}

#define NORM_FORMS                                                                               \
  FORMS("(7,19) (19) (19)", "(2,3,67) (67) eps=250", "(37) eps=0", "(3,5) (5) unweighted=1",     \
        "(0,4) (4)", "(3,0) (0)", "() fails=value", "(3,5) (4) fails=value",                     \
        "(3,5) (5) (1,5) fails=value", "(3,5) eps=-1 fails=value", "(67,577) (577) (577) large", \
        "(3,20011) (20011) large", "(2,136) (136)", "(131,1032) (1032) (1032) large",            \
        "(2,4096) (4096) large", "(2,40008) (40008) large", "(1,300007) large")

static const row normalizations[] = {
    {"rms_norm", .call = call_rms_norm, .reference = rms_norm, .dtypes = FLOATS,
     .refuses = INTEGRAL | COMPLEX, .forms = NORM_FORMS, .measure = NORM, .gradient = SMOOTH},
    {"rms_norm/squares leave float16", .call = call_rms_norm, .reference = rms_norm,
     .dtypes = HALVES, .forms = FORMS("(7,19)"), .inputs = {{-60000, 60000}}, .measure = NORM},
    {"rms_norm/promotes", .call = call_rms_norm, .reference = rms_norm, .dtypes = FLOATS,
     .forms = FORMS("(7,19) (19)"), .inputs = {{0}, {.dtype = WF_FLOAT32}}, .measure = NORM},
    {"layer_norm", .call = call_layer_norm, .reference = layer_norm, .dtypes = FLOATS,
     .refuses = INTEGRAL | COMPLEX, .forms = NORM_FORMS, .inputs = {{.is_distinct = true}, {0}},
     .measure = NORM, .gradient = SMOOTH},
    {"layer_norm/far from zero", .call = call_layer_norm, .reference = layer_norm, .dtypes = FLOATS,
     .forms = FORMS("(7,67)"), .inputs = {{28, 32, .is_distinct = true}}, .measure = NORM},
    {"cross_entropy", .call = call_cross_entropy, .reference = cross_entropy, .dtypes = FLOATS,
     .refuses = INTEGRAL | COMPLEX,
     .forms = FORMS(
         "(37,10) (37)", "(2,3,67) (2,3) percent=10", "(5) ()", "(0,4) (0)",
         "(3,0) (3) fails=value", "(3,5) (5) fails=value", "(3,5) (3) percent=101 fails=value",
         "(3,5) (3) label=5 fails=index", "(3,5) (3) label=-1 fails=index", "(3,32003) (3) large",
         "(9001,10) (9001) large", "(3,136) (3)", "(2,40008) (2) large", "(1,300007) (1) large"),
     .inputs = {{-3, 3}, {.dtype = WF_INT32, .fill = fill_labels}}, .measure = NORM,
     .gradient = SMOOTH},
    {"cross_entropy/does not overflow", .call = call_cross_entropy, .reference = cross_entropy,
     .dtypes = FLOATS, .forms = FORMS("(37,19) (37)"),
     .inputs = {{2990, 3000}, {.dtype = WF_UINT8, .fill = fill_labels}}, .measure = NORM},
    {"logsumexp/rows", .call = call_logsumexp, .reference = logsumexp, .dtypes = FLOATS,
     .forms = FORMS("(37,19)", "(2,3,67) keepdims=1", "(5)", "(41,1)", "(67,577) large"),
     .inputs = {{-3, 3}}, .measure = NORM, .gradient = SMOOTH},
};

REGISTER(normalizations)
