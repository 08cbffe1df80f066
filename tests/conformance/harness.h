// The parts of the harness, as they see each other.
#pragma once

#include "row.h"

typedef enum layout {
  ROW_MAJOR,
  TRANSPOSED,
  BROADCAST,
  REVERSED,
  SLICED,  // at an odd offset, with gaps between rows
  STRIDED,
  MIXED,  // each input has one of the others
  LAYOUT_COUNT
} layout;

typedef enum check { VALUES, REFUSAL, VJP, JVP, SECOND_ORDER, VMAP, OWN_TEST } check;

// One thing that passes or fails.
typedef struct test_case {
  const row *row;
  check check;
  const char *form;
  wf_dtype dtype;
  layout layout;
  bool is_lazy;  // inputs are lazy views of lazy maps, not evaluated ones
  int repeat;
  bool only_fused;  // spares the kernels of a run with fusion off
} test_case;

// How many of a row's combinations of form, dtype and layout are run.
typedef enum breadth {
  GLANCE,  // one, for a device that takes long to compile
  SAMPLE,  // a few
  COVER,   // each form, each dtype and each layout at least once
  CROSS    // each form in each dtype, and each dtype and each form in each layout
} breadth;

// cases.c: calls `visit` with the cases of `r`. Its choices depend only on the random numbers.
// Returns false if the row has no dtype, no small form, or a form that cannot be read.
bool derive_cases(const row *r, breadth extent, bool is_quick, void (*visit)(test_case));

// form.c
bool parse_form(const char *text, wf_dtype dtype, form *f);
bool all_options_were_read(const form *f);

// random.c: each name starts a sequence of its own.
void seed_random(uint64_t seed, const char *name);
uint64_t random_state(void);
void set_random_state(uint64_t saved);

// inputs.c

typedef enum flavour {
  ORDINARY,
  POSITIVE,  // ordinary, and such that sums do not cancel
  SPECIAL,   // with NaN, infinities, zeros and extremes
  POSITIVE_SPECIAL,
  SWEEP  // of every magnitude
} flavour;

typedef struct inputs {
  int count;
  tensor host[MAX_INPUTS];
  layout layouts[MAX_INPUTS];
  int broadcast_axes[MAX_INPUTS];
} inputs;

void choose_layouts(inputs *x, const form *f, layout wanted);
void draw_inputs(inputs *x, const row *r, form *f, flavour kind);
void make_arrays(const inputs *x, const form *f, bool is_lazy, wf_array *arrays);

// `t` as an array that is laid out in that way. For BROADCAST, `t` is constant along `axis`.
wf_array laid_out(tensor t, layout how, int axis, bool is_lazy);

// compare.c: these call `fail`, naming `what`, and return whether all is well.

typedef struct tolerance {
  measure measure;
  bool any_zero_sign;
  double times, floor;  // as in a row's `looser`; 0 for the usual bound
} tolerance;

#define EXACTLY ((tolerance){.measure = EXACT})

tolerance tolerance_of(const row *r, wf_dtype dtype);
double norm_bound(wf_dtype dtype);
bool read_result(const char *what, wf_array a, wf_dtype dtype, dims shape, tensor *got);
bool compare(const char *what, tensor got, tensor want, tolerance allowed);
bool expect(const char *what, wf_array got, tensor want, tolerance allowed);
bool expect_failure(wf_array a, wf_status kind);

// values.c
bool is_map(const row *r);
int output_count_of(const row *r);
void call_row(const row *r, const wf_array *x, wf_array *y, form *f);
void call_reference(const row *r, const tensor *x, tensor *y, form *f);

// Draws inputs on which the row's measure says something, and gives the reference's results.
void draw_case(const row *r, form *f, flavour kind, inputs *x, tensor *want);
void check_values(const test_case *c);
void check_refusal(const test_case *c);

// vmap.c
void check_vmap(const test_case *c);

// gradient.c
void check_gradient(const test_case *c);
