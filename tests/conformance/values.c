// Checks a row's results. A case runs several times on fresh data, so that later runs meet a cached
// plan and a replayed graph, and once more with fusion off.
#include <stdio.h>

#include "harness.h"
#include "reference.h"

// Below this many results, one sum that cancels would decide a relative norm.
enum { FEW_RESULTS = 32 };

bool is_map(const row *r) { return r->unary || r->binary; }
int output_count_of(const row *r) { return r->call_many ? r->output_count : 1; }

void call_row(const row *r, const wf_array *x, wf_array *y, form *f) {
  if (r->call_many)
    r->call_many(x, y, f);
  else
    y[0] = r->unary ? r->unary(x[0]) : r->binary ? r->binary(x[0], x[1]) : r->call(x, f);
}

void call_reference(const row *r, const tensor *x, tensor *y, form *f) {
  if (r->reference_many)
    r->reference_many(x, y, f);
  else
    y[0] = r->reference ? r->reference(x, f) : mapped(&r->scalar, x[0], x[f->input_count - 1]);
}

void draw_case(const row *r, form *f, flavour kind, inputs *x, tensor *want) {
  draw_inputs(x, r, f, kind);
  call_reference(r, x->host, want, f);
  for (int i = 0; i < output_count_of(r); i++) {
    bool is_normed = r->measure == NORM || (r->measure == ULP && want[i].dtype == WF_COMPLEX64);
    if (!is_normed || is_integral(want[i].dtype) || want[i].size >= FEW_RESULTS) continue;
    draw_inputs(x, r, f, kind == SPECIAL ? POSITIVE_SPECIAL : POSITIVE);
    call_reference(r, x->host, want, f);
    return;
  }
}

// Without `held`, the inputs have no owner but the graph, so that their memory may be taken over.
static void compute(const test_case *c, form *f, const inputs *x, wf_array *held, wf_array *y) {
  wf_array unheld[MAX_INPUTS], *arrays = held ? held : unheld;
  wf_scope scope = wf_scope_open();
  make_arrays(x, f, c->is_lazy, arrays);
  call_row(c->row, arrays, y, f);
  for (int i = 0; held && i < x->count; i++) wf_escape(held[i]);
  for (int i = 0; i < output_count_of(c->row); i++) wf_escape(y[i]);
  wf_scope_close(&scope);
  wf_eval(y, output_count_of(c->row));  // reading a result reports its failure
}

static bool check_results(const test_case *c, const char *label, const wf_array *y,
                          const tensor *want, tensor *got) {
  for (int i = 0; i < output_count_of(c->row); i++) {
    char what[64];
    snprintf(what, sizeof what, "%s, result %d", label, i);
    if (!read_result(what, y[i], want[i].dtype, want[i].shape, &got[i]) ||
        !compare(what, got[i], want[i], tolerance_of(c->row, c->dtype)))
      return false;
  }
  return true;
}

static bool check_unfused(const test_case *c, form *f, const inputs *x, const tensor *want,
                          const tensor *fused) {
  wf_array y[MAX_OUTPUTS];
  tensor got[MAX_OUTPUTS];
  bool was_fusing = wf_set_fusion(false);
  compute(c, f, x, NULL, y);
  wf_set_fusion(was_fusing);
  if (!check_results(c, "fusion off", y, want, got)) return false;
  if (c->row->measure == NORM) return true;
  tolerance same_bits = {.any_zero_sign = c->row->any_zero_sign && !is_map(c->row)};
  for (int i = 0; i < output_count_of(c->row); i++)
    if (!compare("fusion on against off,", fused[i], got[i], same_bits)) return false;
  return true;
}

static bool check_run(const test_case *c, form *f, inputs *x, flavour kind) {
  static const char *const labels[] = {
      [ORDINARY] = "ordinary values", [SPECIAL] = "special values", [SWEEP] = "swept values"};
  tensor want[MAX_OUTPUTS], got[MAX_OUTPUTS];
  wf_array held[MAX_INPUTS], y[MAX_OUTPUTS];
  char label[48];
  snprintf(label, sizeof label, "run %d, %s", f->run, labels[kind]);
  draw_case(c->row, f, kind, x, want);

  bool holds_inputs = f->run == 0 && (c->layout + c->dtype) % 2;
  compute(c, f, x, holds_inputs ? held : NULL, y);
  if (!check_results(c, label, y, want, got)) return false;
  for (int i = 0; holds_inputs && i < x->count; i++) {
    if (f->is_number[i]) continue;
    if (!expect("afterwards, an input", held[i], x->host[i], EXACTLY)) return false;
  }
  return f->run != 1 || c->only_fused || check_unfused(c, f, x, want, got);
}

void check_values(const test_case *c) {
  // Every run's results stay alive, so that the next run has other addresses.
  static const flavour runs[] = {ORDINARY, SPECIAL, SWEEP, ORDINARY};
  form f;
  inputs x;
  parse_form(c->form, c->dtype, &f);
  choose_layouts(&x, &f, c->layout);
  bool replays_graphs = wf_default_stream().device.kind != WF_CPU;
  int spared = f.is_large && !replays_graphs;  // runs at each end
  for (f.run = spared; f.run < COUNT(runs) - spared; f.run++) {
    size_t mark = memory_mark();
    if (!check_run(c, &f, &x, runs[f.run])) return;
    free_since(mark);
  }
  all_options_were_read(&f);
}

void check_refusal(const test_case *c) {
  form f;
  inputs x;
  wf_array y[MAX_OUTPUTS];
  parse_form(c->form, c->dtype, &f);
  choose_layouts(&x, &f, c->layout);
  for (f.run = 0; f.run < 3; f.run++) {
    draw_inputs(&x, c->row, &f, ORDINARY);
    compute(c, &f, &x, NULL, y);
    if (!expect_failure(y[0], f.failure ? f.failure : WF_TYPE_ERROR)) return;
  }
}
