// Rows for rotary position embedding.
#include <math.h>

#include "reference.h"

// A second input is the offsets or, with "freqs=1", the divisors. A scale is in per cent.
static wf_array call_rope(const wf_array *x, form *f) {
  bool has_freqs = option(f, "freqs", 0);
  int64_t percent = option(f, "percent", 0);
  return wf_rope(x[0], .dims = option(f, "dims", 0), .traditional = option(f, "traditional", 0),
                 .base = (double)option(f, "base", 0), .freqs = has_freqs ? x[1] : NULL,
                 .scale = {(double)percent / 100, percent != 0},
                 .offset = option(f, "offset", 0) + f->run,
                 .offsets = f->input_count > 1 && !has_freqs ? x[1] : NULL);
}

static tensor rope(const tensor *x, form *f) {
  bool has_freqs = option(f, "freqs", 0), traditional = option(f, "traditional", 0);
  int64_t width = x->shape.at[x->shape.count - 1], length = x->shape.at[x->shape.count - 2];
  int64_t pairs = option(f, "dims", width) / 2, offset = option(f, "offset", 0) + f->run;
  long double base = option(f, "base", 10000), scale = (double)option(f, "percent", 100) / 100;
  tensor out = zeros(x->dtype, x->shape);
  for (int64_t i = 0; i < out.size; i++) out.at[i] = x->at[i];
  for (int64_t i = 0; i < pairs; i++) {
    long double period = has_freqs ? x[1].at[i].real : powl(base, (long double)i / pairs);
    for (int64_t start = 0; start < out.size; start += width) {
      int64_t position = offset + start / width % length;
      if (f->input_count > 1 && !has_freqs)
        position += x[1].at[start * x[1].size / out.size].integer;
      double angle = (double)remainderl(position * scale / period, 2 * acosl(-1));
      int64_t first = start + (traditional ? 2 * i : i), second = first + (traditional ? 1 : pairs);
      out.at[first].real = x->at[first].real * cos(angle) - x->at[second].real * sin(angle);
      out.at[second].real = x->at[second].real * cos(angle) + x->at[first].real * sin(angle);
    }
  }
  return out;
}

static void fill_divisors(tensor *t, form *f) {
  for (int64_t i = 0; i < t->size; i++) {
    double divisor = i == 1 ? INFINITY : exp2(random_between(-2, 12)) * (i == 2 ? -1 : 1);
    t->at[i] = fit(number(divisor), t->dtype);
  }
}

#define ROPE .call = call_rope, .reference = rope, .measure = NORM

static const row ropes[] = {
    {"rope", ROPE, .dtypes = FLOATS, .refuses = INTEGRAL | COMPLEX, .gradient = SMOOTH,
     .forms = FORMS("(2,3,5,14) offset=3", "(2,5,14) traditional=1 base=500",
                    "(2,5,11) dims=6 percent=25 offset=-9", "(5,11) dims=8 traditional=1",
                    "(3,1,2) offset=7", "(2,0,4)", "(4) fails=value", "(2,5) fails=value",
                    "(2,4) dims=6 fails=value", "(2,4) base=-1 fails=value", "(3,301,64) large")},
    {"rope/offsets", ROPE, .dtypes = FLOATS, .gradient = SMOOTH,
     .inputs = {{0}, {0, 99, .dtype = WF_INT32}},
     .forms = FORMS("(3,2,5,14) (3)", "(3,5,14) () offset=2", "(3,5,14) (2) fails=value")},
    {"rope/freqs", ROPE, .dtypes = FLOATS, .gradient = SMOOTH,
     .inputs = {{0}, {2, 50, .is_tame = true}},
     .forms = FORMS("(2,5,14) (7) freqs=1", "(2,5,14) (3) freqs=1 dims=6 traditional=1",
                    "(2,5,14) (6) freqs=1 fails=value", "(2,5,14) (7) freqs=1 base=9 fails=value")},
    // Here float64 itself is good to only about 1e-10.
    {"rope/far positions", ROPE, .dtypes = ONLY(WF_FLOAT32),
     .forms = FORMS("(5,128) offset=1000000", "(5,14) offset=50000001 base=1000000 percent=-30")},
    {"rope/far positions with freqs", ROPE, .dtypes = ONLY(WF_FLOAT32),
     .inputs = {{0}, {.fill = fill_divisors}},
     .forms = FORMS("(5,64) (32) freqs=1 offset=1000000")},
};

REGISTER(ropes)
