// Checks a row under vmap against its reference on each example.
#include <stdio.h>

#include "harness.h"
#include "reference.h"

enum { EXAMPLES = 3, ALL_INPUTS = -1 };

typedef struct problem {
  const test_case *test;
  form form;
  wf_array arrays[MAX_INPUTS];
} problem;

static void forward(const wf_array *x, wf_array *y, void *context) {
  problem *p = context;
  wf_array operands[MAX_INPUTS];
  // A C number that goes through a transform is no longer weak.
  for (int i = 0; i < p->form.input_count; i++)
    operands[i] = p->form.is_number[i] ? p->arrays[i] : x[i];
  call_row(p->test->row, operands, y, &p->form);
}

// The examples along a new first axis.
static tensor stacked(tensor examples[EXAMPLES]) {
  dims shape = {.count = examples[0].shape.count + 1, .at = {EXAMPLES}};
  for (int axis = 1; axis < shape.count; axis++) shape.at[axis] = examples[0].shape.at[axis - 1];
  tensor all = zeros(examples[0].dtype, shape);
  for (int64_t i = 0; i < all.size; i++)
    all.at[i] = examples[i / examples[0].size].at[i % examples[0].size];
  return all;
}

static bool check_mapping(problem *p, int mapped) {
  const row *r = p->test->row;
  inputs x[EXAMPLES];
  tensor want[EXAMPLES][MAX_OUTPUTS], column[EXAMPLES];
  int64_t axes[MAX_INPUTS] = {0};
  for (int i = 0; i < p->form.input_count; i++)
    axes[i] = !p->form.is_number[i] && (mapped == ALL_INPUTS || mapped == i) ? 0 : WF_UNMAPPED;
  for (int e = 0; e < EXAMPLES; e++) {
    choose_layouts(&x[e], &p->form, ROW_MAJOR);
    draw_case(r, &p->form, ORDINARY, &x[e], want[e]);
    for (int i = 0; i < x[e].count; i++)
      if (axes[i] == WF_UNMAPPED) x[e].host[i] = x[0].host[i];
    call_reference(r, x[e].host, want[e], &p->form);
  }
  make_arrays(&x[0], &p->form, p->test->is_lazy, p->arrays);
  for (int i = 0; i < x[0].count; i++) {
    for (int e = 0; e < EXAMPLES; e++) column[e] = x[e].host[i];
    if (axes[i] == 0)
      p->arrays[i] = laid_out(stacked(column), p->test->layout, 0, p->test->is_lazy);
  }
  wf_array y[MAX_OUTPUTS];
  wf_vmap(forward, p, p->arrays, x[0].count, y, output_count_of(r), .in_axes = {axes, x[0].count});
  if (want[0][0].shape.count == WF_MAX_NDIM) return expect_failure(y[0], WF_VALUE_ERROR);
  for (int i = 0; i < output_count_of(r); i++) {
    char what[64];
    snprintf(what, sizeof what, "mapping input %d, result %d", mapped, i);
    for (int e = 0; e < EXAMPLES; e++) column[e] = want[e][i];
    if (!expect(what, y[i], stacked(column), tolerance_of(r, p->test->dtype))) return false;
  }
  return true;
}

void check_vmap(const test_case *c) {
  problem p = {.test = c};
  parse_form(c->form, c->dtype, &p.form);
  int arrays = 0;
  for (int i = 0; i < p.form.input_count; i++) arrays += !p.form.is_number[i];
  if (!check_mapping(&p, ALL_INPUTS) || arrays == 1) return;
  for (int i = 0; i < p.form.input_count && i < COUNT(c->row->inputs); i++)
    if (!p.form.is_number[i] && !check_mapping(&p, i)) return;
}
