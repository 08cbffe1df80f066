// A row of the conformance table: all that a test of an op has to say. See docs/testing.md.
#pragma once

#include "tensor.h"

enum { MAX_INPUTS = 32, MAX_OUTPUTS = 16, MAX_OPTIONS = 12 };

// Sets of dtypes.
#define ONLY(dtype) (1u << (dtype))
enum {
  UNSIGNED = ONLY(WF_UINT8) | ONLY(WF_UINT16) | ONLY(WF_UINT32) | ONLY(WF_UINT64),
  SIGNED = ONLY(WF_INT8) | ONLY(WF_INT16) | ONLY(WF_INT32) | ONLY(WF_INT64),
  INTEGERS = UNSIGNED | SIGNED,
  INTEGRAL = INTEGERS | ONLY(WF_BOOL),
  HALVES = ONLY(WF_FLOAT16) | ONLY(WF_BFLOAT16),
  FLOATS = HALVES | ONLY(WF_FLOAT32) | ONLY(WF_FLOAT64),
  COMPLEX = ONLY(WF_COMPLEX64),
  REALS = INTEGRAL | FLOATS,
  ALL_DTYPES = REALS | COMPLEX
};

// A form is one way to call a row, written as text: the inputs' shapes, then options that hold an
// integer or a list of them, as in "(2,8,8,3) (4,3,3,3) stride=(2,1) groups=1". The word `number`
// in place of a shape stands for a C number. These words are for the harness:
//   large        slow: runs in few dtypes and layouts
//   fails=KIND   the call or its eval must give that error: value, type or index
typedef struct form {
  const char *text;
  int input_count, option_count;
  dims shapes[MAX_INPUTS];
  bool is_number[MAX_INPUTS], is_large;
  wf_status failure;
  struct option {
    char name[24];
    dims value;
    bool was_read;
  } options[MAX_OPTIONS];
  wf_dtype dtype;  // the one under test
  int run;         // counts the runs of a case, for a row that varies an offset or a seed
} form;

#define FORMS(...) ((const char *const[]){__VA_ARGS__, NULL})

// An option as a list, which is unset if the form has none; as an integer; and as entry `i` of a
// list whose single entry stands for all.
wf_ints option_list(form *f, const char *name);
int64_t option(form *f, const char *name, int64_t otherwise);
int64_t option_at(form *f, const char *name, int i, int64_t otherwise);

// What an input holds. All zeros means the dtype under test, and values of either sign.
typedef struct domain {
  double low, high;  // ordinary values; integers with no range also take any value of their dtype
  wf_dtype dtype;    // a fixed dtype
  bool is_tame;      // no NaN, infinity, extreme or value outside the range
  bool has_ties;     // one run has few distinct values
  bool is_distinct;  // never laid out as a broadcast
  // Sets the values itself, as indices must. `t` has its shape and dtype.
  void (*fill)(tensor *t, form *f);
} domain;

// How float results are judged. Integers and bool are always exact.
typedef enum measure {
  EXACT,  // the reference's value, rounded to the dtype
  ULP,    // a map: 4 ULP, or 1 in float16 and bfloat16
  NORM    // a sum or product: the error's norm over the result's
} measure;

typedef enum smoothness {
  NO_GRADIENT,
  SMOOTH,
  KINKED  // checked away from its kinks, which float16 and bfloat16 are too coarse to avoid
} smoothness;

// A scalar op's reference, by class of dtype. Bool and integers go to `integer` if there is one,
// and are otherwise converted to float32. `generic` and `predicate` each serve every class.
typedef struct scalar_reference {
  long double (*real)(long double a);
  long double (*real2)(long double a, long double b);
  wide (*integer)(wide a, wide b, wf_dtype dtype);
  double _Complex (*complex1)(double _Complex a);
  double _Complex (*complex2)(double _Complex a, double _Complex b);
  element (*generic)(element a, element b, wf_dtype dtype);
  bool (*predicate)(element a, element b, wf_dtype dtype);
} scalar_reference;

typedef struct row {
  const char *name;          // "op" or "op/what is special"
  const char *covers;        // further ops, with spaces between
  unsigned dtypes;           // the ones it takes
  unsigned refuses;          // the ones that must give a type error
  const char *const *forms;  // the first is the typical one; `unary` and `binary` have a default
  domain inputs[4];          // the last stands for any further inputs

  // How to call it: one of these. The first two are for ops that work element by element.
  wf_array (*unary)(wf_array a);
  wf_array (*binary)(wf_array a, wf_array b);
  wf_array (*call)(const wf_array *x, form *f);
  void (*call_many)(const wf_array *x, wf_array *y, form *f);
  int output_count;  // for `call_many`

  // What it must give: one of these.
  scalar_reference scalar;
  tensor (*reference)(const tensor *x, form *f);
  void (*reference_many)(const tensor *x, tensor *y, form *f);

  measure measure;
  bool any_zero_sign;  // either zero will do, as for the maximum of both
  struct {
    double times;  // the bound, as a multiple of the usual one
    double floor;  // ULP are counted as if no result were smaller than this
    unsigned dtypes;
    const char *because;
  } looser;
  smoothness gradient;
  bool (*can_run)(void);  // false if an optional library is absent, which skips the row
  const char *no_vmap;    // why vmap cannot be checked, such as a shape that depends on the data

  // In place of all the above but the name: a test that calls `fail` itself. It runs `repeats`
  // times, or once, each with its own random numbers.
  void (*test)(void);
  int repeats;
  bool is_large;
} row;

// The `can_run` of a row that factorises on the CPU, as some do for every device.
bool has_lapack(void);

void add_rows(const row *rows, int count);

// Enters a file's array of rows in the table.
#define REGISTER(rows) \
  __attribute__((constructor)) static void register_##rows(void) { add_rows(rows, COUNT(rows)); }

// Fails the current case, of which only the first failure is printed. Returns false.
bool fail(const char *format, ...) WF_PRINTF(1, 2);

// Prints a line, with --verbose.
void note(const char *format, ...) WF_PRINTF(1, 2);

// Random numbers that depend only on the seed and the current case.
uint64_t random_bits(void);
int64_t random_below(int64_t limit);
double random_between(double low, double high);
