// Derives a row's cases: which forms run in which dtypes and layouts, and with which checks.
#include "harness.h"

enum { MAX_FORMS = 96 };

// Sizes that leave vector tails, and that are split between threads and blocks.
static const char *const *const UNARY_FORMS =
    FORMS("(7,67)", "()", "(0)", "(3,0,2)", "(1)", "(2,3,5)", "(2,1,3,2,3)", "(263,257) large");
static const char *const *const BINARY_FORMS = FORMS(
    "(7,67) (7,67)", "() ()", "(0) (0)", "(3,0,2) (1,2)", "(5,3) (3)", "(4,1,3) (5,1)", "() (19)",
    "(19) number", "number (19)", "(2,3) (4) fails=value", "(263,257) (263,257) large");

typedef struct form_list {
  int count;
  const char *at[MAX_FORMS];
} form_list;

typedef struct deriver {
  const row *row;
  void (*visit)(test_case);
  form_list small, large, failing;
} deriver;

#define FOR_EACH_DTYPE(dtype, set)                               \
  for (wf_dtype dtype = WF_BOOL; dtype <= WF_COMPLEX64; dtype++) \
    if ((set)&ONLY(dtype))

static wf_dtype any_dtype(unsigned set) {
  for (;;) {
    wf_dtype dtype = (wf_dtype)(WF_BOOL + random_below(WF_COMPLEX64));
    if (set & ONLY(dtype)) return dtype;
  }
}

static wf_dtype main_dtype(unsigned set) {
  return set & ONLY(WF_FLOAT32) ? WF_FLOAT32 : set & ONLY(WF_INT32) ? WF_INT32 : any_dtype(set);
}

static const char *any_form(const form_list *list) { return list->at[random_below(list->count)]; }

static void add(const deriver *d, check kind, const char *text, wf_dtype dtype, layout how,
                bool is_lazy) {
  d->visit((test_case){d->row, kind, text, dtype, how, is_lazy, .repeat = 0});
}

static void add_in_any_layout(const deriver *d, check kind, const char *text, wf_dtype dtype) {
  // Ties, which a broadcast input is full of, are kinks.
  bool is_plain = kind != VALUES && d->row->gradient == KINKED;
  layout how = is_plain ? TRANSPOSED : (layout)(1 + random_below(LAYOUT_COUNT - 1));
  add(d, kind, text, dtype, how, random_below(2));
}

static void derive_values(const deriver *d, breadth extent) {
  unsigned dtypes = d->row->dtypes;
  const char *typical = d->small.at[0];
  FOR_EACH_DTYPE(dtype, dtypes) add(d, VALUES, typical, dtype, ROW_MAJOR, false);
  unsigned in_every_form = extent == CROSS ? dtypes : ONLY(main_dtype(dtypes));
  for (int i = 1; i < d->small.count; i++)
    FOR_EACH_DTYPE(dtype, in_every_form) add(d, VALUES, d->small.at[i], dtype, ROW_MAJOR, false);
  if (typical[0] != '(') return;  // no input to lay out
  for (layout how = TRANSPOSED; how < LAYOUT_COUNT; how++) {
    if (extent != CROSS) {
      wf_dtype dtype = any_dtype(dtypes);
      add(d, VALUES, typical, dtype, how, random_below(2));
      continue;
    }
    FOR_EACH_DTYPE(dtype, dtypes) add(d, VALUES, typical, dtype, how, random_below(2));
    for (int i = 1; i < d->small.count; i++) {
      add(d, VALUES, d->small.at[i], main_dtype(dtypes), how, (i + how) % 2);
      add(d, VALUES, d->small.at[i], any_dtype(dtypes), how, (i + how + 1) % 2);
    }
  }
}

static void derive_large(const deriver *d, breadth extent) {
  for (int i = 0; i < d->large.count; i++) {
    add(d, VALUES, d->large.at[i], main_dtype(d->row->dtypes), ROW_MAJOR, false);
    if (extent == CROSS || !is_map(d->row))
      add_in_any_layout(d, VALUES, d->large.at[i], any_dtype(d->row->dtypes));
  }
}

static void derive_refusals(const deriver *d) {
  FOR_EACH_DTYPE(dtype, d->row->refuses) add(d, REFUSAL, d->small.at[0], dtype, ROW_MAJOR, false);
  for (int i = 0; i < d->failing.count; i++)
    add(d, REFUSAL, d->failing.at[i], main_dtype(d->row->dtypes), ROW_MAJOR, false);
}

static void derive_gradients(const deriver *d, breadth extent) {
  unsigned dtypes = d->row->dtypes & (d->row->gradient == KINKED ? FLOATS & ~HALVES : FLOATS);
  if (d->row->gradient == NO_GRADIENT || !dtypes) return;
  const char *typical = d->small.at[0];
  wf_dtype usual = main_dtype(dtypes), other = any_dtype(dtypes);
  unsigned checked = extent == CROSS ? dtypes : ONLY(usual) | ONLY(other);
  FOR_EACH_DTYPE(dtype, checked) add(d, VJP, typical, dtype, ROW_MAJOR, false);
  FOR_EACH_DTYPE(dtype, extent == CROSS ? dtypes : ONLY(usual))
  add(d, JVP, typical, dtype, ROW_MAJOR, false);
  bool has_float64 = dtypes & ONLY(WF_FLOAT64);
  if (has_float64) add(d, SECOND_ORDER, typical, WF_FLOAT64, ROW_MAJOR, false);
  for (int i = 1; i < d->small.count; i++) {
    if (extent == CROSS || random_below(4) == 0)
      add(d, VJP, d->small.at[i], usual, ROW_MAJOR, false);
    if (extent != CROSS || !has_float64) continue;
    add_in_any_layout(d, VJP, d->small.at[i], WF_FLOAT64);
    add_in_any_layout(d, JVP, d->small.at[i], WF_FLOAT64);
    add(d, SECOND_ORDER, d->small.at[i], WF_FLOAT64, ROW_MAJOR, false);
  }
}

static void derive_complex_gradients(const deriver *d, breadth extent) {
  if (d->row->gradient == NO_GRADIENT || !(d->row->dtypes & COMPLEX)) return;
  add(d, VJP, d->small.at[0], WF_COMPLEX64, ROW_MAJOR, false);
  if (extent != CROSS) return;
  add(d, JVP, d->small.at[0], WF_COMPLEX64, ROW_MAJOR, false);
  add(d, SECOND_ORDER, d->small.at[0], WF_COMPLEX64, ROW_MAJOR, false);
  for (int i = 1; i < d->small.count; i++) add_in_any_layout(d, VJP, d->small.at[i], WF_COMPLEX64);
}

static void derive_vmaps(const deriver *d, breadth extent) {
  unsigned dtypes = d->row->dtypes;
  for (int i = 0; !d->row->no_vmap && i < (extent == CROSS ? d->small.count : 1); i++) {
    if (d->small.at[i][0] != '(') continue;  // no input to map
    add(d, VMAP, d->small.at[i], main_dtype(dtypes), ROW_MAJOR, false);
    if (extent == CROSS) add(d, VMAP, d->small.at[i], any_dtype(dtypes), TRANSPOSED, true);
  }
}

static void derive_sample(const deriver *d) {
  unsigned dtypes = d->row->dtypes;
  bool has_gradient = d->row->gradient != NO_GRADIENT && (dtypes & ONLY(WF_FLOAT32));
  // Maps differ little from each other, and rows with many results cost many kernels.
  if ((is_map(d->row) || d->row->output_count > 4) && random_below(3)) return;
  if (random_below(2)) {
    add(d, VALUES, d->small.at[0], main_dtype(dtypes), ROW_MAJOR, false);
  } else {
    const char *text = any_form(&d->small);
    add_in_any_layout(d, VALUES, text, any_dtype(dtypes));
  }
  if (has_gradient && random_below(8) == 0)
    add(d, VJP, d->small.at[0], WF_FLOAT32, ROW_MAJOR, false);
}

// Rows share the most kernels in their main dtype. Not every device has float64.
static void derive_glance(const deriver *d) {
  unsigned dtypes = d->row->dtypes, others = dtypes & ~ONLY(WF_FLOAT64);
  wf_dtype dtype = others && random_below(4) == 0 ? any_dtype(others) : main_dtype(dtypes);
  d->visit((test_case){d->row, VALUES, d->small.at[0], dtype, .only_fused = true});
}

static void derive_own_tests(const row *r, breadth extent, bool is_quick,
                             void (*visit)(test_case)) {
  // A random test's every repeat brings new kernels, which a GPU has to compile.
  int share = extent <= SAMPLE ? 2000 : is_quick ? 10 : extent == COVER ? 100 : 1;
  int repeats = r->repeats ? (r->repeats + share - 1) / share : !(r->is_large && is_quick);
  for (int i = 0; i < repeats; i++) visit((test_case){.row = r, .check = OWN_TEST, .repeat = i});
}

static bool sort_forms(deriver *d) {
  const row *r = d->row;
  const char *const *forms = r->forms ? r->forms : r->unary ? UNARY_FORMS : BINARY_FORMS;
  for (; *forms; forms++) {
    form f;
    if (!parse_form(*forms, WF_NO_DTYPE, &f)) return false;
    form_list *list = f.failure ? &d->failing : f.is_large ? &d->large : &d->small;
    if (list->count == MAX_FORMS) return false;
    list->at[list->count++] = *forms;
  }
  return d->small.count > 0 && r->dtypes != 0;
}

bool derive_cases(const row *r, breadth extent, bool is_quick, void (*visit)(test_case)) {
  deriver d = {.row = r, .visit = visit};
  if (r->test) {
    derive_own_tests(r, extent, is_quick, visit);
    return true;
  }
  if (!sort_forms(&d)) return false;
  derive_refusals(&d);
  if (extent == GLANCE) {
    derive_glance(&d);
    return true;
  }
  if (extent == SAMPLE) {
    derive_sample(&d);
  } else {
    derive_values(&d, extent);
    derive_gradients(&d, extent);
    derive_complex_gradients(&d, extent);
    derive_vmaps(&d, extent);
  }
  if (!is_quick)
    derive_large(&d, extent);
  else if (d.large.count && random_below(8) == 0)
    add(&d, VALUES, d.large.at[0], main_dtype(r->dtypes), ROW_MAJOR, false);
  return true;
}
