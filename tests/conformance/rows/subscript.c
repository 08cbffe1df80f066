// Rows for NumPy's subscripts, on an array of shape (4, 5, 6). Each example is written twice: as
// subscripts, and as the element that each place of the result stands for.
#include "reference.h"

// The second input is i, of shape (3), and the third is j, of shape (2, 1).
static void fill_indices(tensor *t, form *f) {
  (void)f;
  int64_t first = random_below(4);
  for (int64_t n = 0; n < t->size; n++) t->at[n] = number((double)((first + n) % 4 - 2));
}

// With `values`, an update.
static wf_array subscripted(const wf_array *x, form *f, wf_array values, wf_update_op op) {
  wf_array i = x[1], j = x[2];
  const wf_subscripts examples[] = {WF_AT(WF_ALL, i, j),
                                    WF_AT(-1, WF_RANGE(WF_OPEN, WF_OPEN, -2), WF_NEW_AXIS),
                                    WF_AT(i, WF_RANGE(1, 3), j),
                                    WF_AT(2, WF_ELLIPSIS, i),
                                    WF_AT(WF_NEW_AXIS, WF_RANGE(3, 0, -2), i, 4),
                                    WF_AT(j, WF_ELLIPSIS, WF_RANGE(4, 99))};
  wf_subscripts at = examples[option(f, "example", 0)];
  return values ? wf_index_update(x[0], at, values, .op = op) : wf_index(x[0], at);
}

static dims shape_of(form *f) {
  const dims shapes[] = {DIMS(4, 2, 3), DIMS(3, 1, 6), DIMS(2, 3, 2),
                         DIMS(3, 5),    DIMS(1, 2, 3), DIMS(2, 1, 5, 2)};
  return shapes[option(f, "example", 0)];
}

static element *element_for(const tensor *a, const tensor *x, form *f, const int64_t *n) {
  const element *i = x[1].at, *j = x[2].at;
  dims at;
  switch (option(f, "example", 0)) {
  case 0: at = DIMS(n[0], place_of(i[n[2]], 5), place_of(j[n[1]], 6)); break;
  case 1: at = DIMS(3, 4 - 2 * n[0], n[2]); break;
  case 2: at = DIMS(place_of(i[n[1]], 4), 1 + n[2], place_of(j[n[0]], 6)); break;
  case 3: at = DIMS(2, n[1], place_of(i[n[0]], 6)); break;
  case 4: at = DIMS(3 - 2 * n[1], place_of(i[n[2]], 5), 4); break;
  default: at = DIMS(place_of(j[n[0]], 4), n[2], 4 + n[3]);
  }
  return element_at(a, &at);
}

static wf_array call_index(const wf_array *x, form *f) {
  return subscripted(x, f, NULL, WF_UPDATE_ASSIGN);
}

static tensor picked(const tensor *x, form *f) {
  tensor out = zeros(x->dtype, shape_of(f));
  FOR_EACH_INDEX(index, place, out.shape) out.at[place] = *element_for(x, x, f, index.at);
  return out;
}

static wf_array call_index_update(const wf_array *x, form *f) {
  return subscripted(x, f, x[3], option(f, "max", 0) ? WF_UPDATE_MAX : WF_UPDATE_ASSIGN);
}

static tensor updated(const tensor *x, form *f) {
  tensor out = ref_broadcast(x[0], x->shape);
  dims shape = shape_of(f);
  FOR_EACH_INDEX(index, place, shape) {
    element *target = element_for(&out, x, f, index.at), value = *element_at(&x[3], &index);
    *target = option(f, "max", 0) ? scalar_maximum(*target, value, x->dtype) : value;
  }
  return out;
}

#define INDICES \
  { .dtype = WF_INT32, .fill = fill_indices, .is_distinct = true }

static const row subscripts[] = {
    {"index", .call = call_index, .reference = picked, .dtypes = ALL_DTYPES,
     .forms =
         FORMS("(4,5,6) (3) (2,1)", "(4,5,6) (3) (2,1) example=1", "(4,5,6) (3) (2,1) example=2",
               "(4,5,6) (3) (2,1) example=3", "(4,5,6) (3) (2,1) example=4",
               "(4,5,6) (3) (2,1) example=5", "(4,5) (3) (2,1) fails=index",
               "(4,5,6) (3) (2) fails=index", "(4,1,6) (4) (2,1) fails=index"),
     .inputs = {{0}, INDICES, INDICES}, .gradient = SMOOTH},
    {"index_update", .call = call_index_update, .reference = updated, .dtypes = ALL_DTYPES,
     .forms = FORMS("(4,5,6) (3) (2,1) (4,2,3)", "(4,5,6) (3) (2,1) (6) example=1",
                    "(4,5,6) (3) (2,1) (3,1,6) example=1 max=1",
                    "(4,5,6) (3) (2,1) (2,3,2) example=2 max=1",
                    "(4,5,6) (3) (2,1) (3,5) example=3", "(4,5,6) (3) (2,1) () example=4",
                    "(4,5,6) (3) (2,1) (5,2) example=5", "(4,5,6) (3) (2,1) (2) fails=value"),
     .inputs = {{0}, INDICES, INDICES, {0}}, .any_zero_sign = true, .gradient = KINKED},
};

REGISTER(subscripts)
