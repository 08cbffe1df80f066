// The format of saved functions: old files keep working, and damaged ones do no harm.
#include <glob.h>

#include "base/checksum.h"
#include "base/file.h"
#include "base/util.h"
#include "core/scalar.h"
#include "transform/compiled.h"
#include "unit/saved_functions.h"
#include "unit/scratch.h"

#define FOR_EACH_SAVED(saved)                                \
  for (const struct saved_function *saved = saved_functions; \
       saved < saved_functions + WF_COUNT_OF(saved_functions); saved++)

static const char *path_of(const struct saved_function *saved) {
  static char path[4096];
  snprintf(path, sizeof path, "%s/functions/%s.weft", WEFT_TEST_DATA, saved->name);
  return path;
}

static wf_array input(wf_ints shape) {
  wf_array steps = wf_arange(0, (double)(shape.items[0] * shape.items[1]), 1, WF_FLOAT32);
  return evaluated(wf_reshape(wf_sin(wf_mul(steps, 0.7)), shape));
}

static wf_compiled *load(const char *path) {
  wf_compiled *compiled = wf_compiled_load(path);
  assert_ok(!compiled);
  return compiled;
}

static void call_saved(const wf_array *x, wf_array *y, void *saved) {
  y[0] = ((const struct saved_function *)saved)->function(x[0]);
}

static wf_status save(const struct saved_function *saved, const char *path) {
  wf_compiled *compiled = wf_compile(call_saved, (void *)saved);
  bool failed =
      wf_compiled_add_signature(compiled, WF_ARRAYS(input(SAVED_INPUT_SHAPE)), 1,
                                .names = (const char *[]){"x"}, .shapeless = saved->shapeless) ||
      wf_compiled_save(compiled, path, NULL);
  wf_compiled_free(compiled);
  return failed ? wf_last_status() : WF_OK;
}

// Linear algebra needs LAPACK, which is optional.
static bool can_run(const struct saved_function *saved) {
  if (saved->function != saved_linalg || !WF_EVAL(saved_linalg(input(SAVED_INPUT_SHAPE))))
    return true;
  assert_non_null(strstr(wf_last_error(), "install libopenblas"));
  print_message("skipped %s: %s\n", saved->name, wf_last_error());
  return false;
}

// Ops may come to be written in other ways than the file has them, hence the tolerance.
static void expect_results(const struct saved_function *saved, const char *path) {
  if (!can_run(saved)) return;
  wf_compiled *compiled = load(path);
  wf_array x = input(saved->shapeless ? WF_SHAPE(7, 3) : SAVED_INPUT_SHAPE), y;
  wf_random_seed(1);
  assert_ok(wf_compiled_call(compiled, &x, 1, &y, 1));
  wf_random_seed(1);
  wf_array expected = saved->function(x);
  double *elements = elements_of(expected);
  expect_values(y, 1e-4, elements, (size_t)wf_size(expected));
  free(elements);
  wf_compiled_free(compiled);
}

TEST(files_of_version_1_give_what_their_ops_give) {
  FOR_EACH_SAVED(saved) expect_results(saved, path_of(saved));
}

TEST(new_files_do_too) {
  FOR_EACH_SAVED(saved) {
    assert_ok(save(saved, "new"));
    expect_results(saved, "new");
  }
}

static bool uses(const wf_recipe *recipe, const wf_primitive *primitive) {
  for (size_t i = 0; i < recipe->step_count; i++) {
    if (recipe->steps[i].primitive == primitive) return true;
  }
  return false;
}

TEST(the_files_use_every_registered_primitive) {
  for (size_t i = 0; i < wf_registry_count; i++) {
    const wf_primitive *primitive = wf_registry[i].primitive;
    assert_ptr_equal(wf_find_primitive(primitive->name), &wf_registry[i]);
    bool is_used = false;
    FOR_EACH_SAVED(saved) {
      wf_compiled *compiled = load(path_of(saved));
      is_used |= uses(wf_signature_at(compiled, 0), primitive);
      wf_compiled_free(compiled);
    }
    if (!is_used) fail_msg("no function of saved_functions.h uses %s", primitive->name);
  }
}

TEST(every_primitive_of_the_ops_is_registered) {
  static const char *const registered[] = {
#define WF_PRIMITIVE(name, packs) "wf_" #name "_primitive",
#include "transform/primitives.def"
#undef WF_PRIMITIVE
  };
  glob_t sources;
  assert_int_equal(glob(WEFT_TEST_DATA "/../../src/ops/*.c", 0, NULL, &sources), 0);
  int found = 0;
  for (size_t i = 0; i < sources.gl_pathc; i++) {
    FILE *file = fopen(sources.gl_pathv[i], "r");
    assert_non_null(file);
    for (char line[256], name[64], sign; fgets(line, sizeof line, file);) {
      const char *at = strstr(line, "const wf_primitive ");
      if (!at || sscanf(at, "const wf_primitive %63[a-z0-9_] %c", name, &sign) != 2 || sign != '=')
        continue;
      size_t row = 0;
      while (row < WF_COUNT_OF(registered) && strcmp(registered[row], name) != 0) row++;
      if (row == WF_COUNT_OF(registered)) fail_msg("src/transform/primitives.def lacks %s", name);
      found++;
    }
    fclose(file);
  }
  globfree(&sources);
  assert_true(found > 20);
}

TEST(scalar_ops_keep_their_names) {
  static const char names[] =
      "astype bitcast neg abs sign relu floor ceil trunc rint sqrt rsqrt exp expm1 log log2 log10 "
      "log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh erf erfinv "
      "sigmoid add sub mul div floor_divide remainder power maximum minimum arctan2 logaddexp "
      "equal not_equal less less_equal bitwise_and bitwise_or bitwise_xor left_shift right_shift "
      "where make_complex real imag check_index commit";
  char name[32];
  for (int at = 0, length; sscanf(names + at, "%31s%n", name, &length) == 1; at += length) {
    int op = 0;
    while (op < WF_OP_COUNT && strcmp(wf_scalar_ops[op].name, name) != 0) op++;
    if (op == WF_OP_COUNT) fail_msg("files may use the scalar op %s", name);
  }
}

TEST(the_checksum_is_crc_32) {
  const char *text = "The quick brown fox jumps over the lazy dog";
  assert_int_equal(wf_checksum(0, "123456789", 9), 0xcbf43926);
  assert_int_equal(wf_checksum(wf_checksum(0, text, 5), text + 5, strlen(text) - 5), 0x414fa339);
}

typedef struct file_copy {
  uint8_t bytes[1 << 15];
  size_t size;
} file_copy;

static void copy_file(const char *path, file_copy *copy) {
  wf_source *source = wf_source_open(path);
  assert_true(source && source->bytes.size <= sizeof copy->bytes);
  memcpy(copy->bytes, source->bytes.data, copy->size = source->bytes.size);
  wf_source_release(source);
}

static wf_compiled *load_edited(file_copy *file, bool mends_checksum) {
  uint32_t checksum = wf_checksum(0, file->bytes, file->size - sizeof checksum);
  if (mends_checksum)
    memcpy(file->bytes + file->size - sizeof checksum, &checksum, sizeof checksum);
  remove("edited");  // some file systems flush a file that is overwritten
  put_bytes("edited", "w", file->bytes, file->size);
  return wf_compiled_load("edited");
}

#define assert_refused(compiled, kind, text)    \
  do {                                          \
    assert_null(compiled);                      \
    assert_fails(wf_last_status(), kind, text); \
  } while (0)

TEST(a_damaged_file_is_refused_with_the_cause) {
  static file_copy file;
  assert_refused(wf_compiled_load("absent"), WF_IO_ERROR, "[compiled_load] absent: No such file");
  put_text("page", "<!DOCTYPE html><html></html>");
  assert_refused(wf_compiled_load("page"), WF_IO_ERROR, "HTML");
  copy_file(path_of(&saved_functions[1]), &file);
  memcpy(memmem(file.bytes, file.size, "remainder", 9), "R", 1);
  assert_refused(load_edited(&file, false), WF_IO_ERROR, "checksum");
  assert_refused(load_edited(&file, true), WF_UNSUPPORTED_ERROR, "the op 'Remainder'");
  file.bytes[WF_FUNCTION_MAGIC_SIZE] = 2;
  assert_refused(load_edited(&file, true), WF_UNSUPPORTED_ERROR, "format version 2");
  for (copy_file(path_of(&saved_functions[3]), &file); --file.size >= 16;)
    assert_refused(load_edited(&file, true), WF_IO_ERROR, "edited");
}

static void takes(const wf_array *x, wf_array *y, void *context) {
  (void)context;
  y[0] = wf_take(x[0], x[1]);
}

TEST(indices_are_checked_even_if_a_file_leaves_that_out) {
  static file_copy file;
  wf_array x[] = {FLOATS(1, 2, 3), INTS(1 << 30)}, y;
  wf_compiled *compiled = wf_compile(takes, NULL);
  assert_ok(wf_compiled_add_signature(compiled, x, 2, 1) ||
            wf_compiled_save(compiled, "new", NULL));
  wf_compiled_free(compiled);
  copy_file("new", &file);
  memcpy(memmem(file.bytes, file.size, "check_index", 11), "bitwise_xor", 11);
  assert_non_null(compiled = load_edited(&file, true));
  assert_ok(wf_compiled_call(compiled, x, 2, &y, 1));
  assert_int_equal(WF_EVAL(y), WF_INDEX_ERROR);
  wf_compiled_free(compiled);
}

// Whether the file got as far as running.
static bool survives(file_copy *file, wf_array x) {
  WF_SCOPE;
  wf_compiled *compiled = load_edited(file, true);
  if (!compiled)
    assert_true(wf_last_status() == WF_IO_ERROR || wf_last_status() == WF_UNSUPPORTED_ERROR);
  wf_array y;
  bool runs =
      compiled && !wf_compiled_call(compiled, &x, 1, &y, 1) && is_little_work(y) && !WF_EVAL(y);
  wf_compiled_free(compiled);
  return runs;
}

// Long runs of zeros are unused axes and padding, of which the first bytes stand for the rest.
static bool is_idle(const file_copy *file, size_t at) {
  static const uint8_t zeros[24];
  return at >= sizeof zeros &&
         memcmp(file->bytes + at + 1 - sizeof zeros, zeros, sizeof zeros) == 0;
}

TEST(an_edited_file_with_a_right_checksum_fails_or_runs) {
  static file_copy file;
  static const uint8_t changes[] = {1, 0xff, 0x80};
  assert_ok(wf_set_default_device((wf_device){WF_CPU, 0}));
  FOR_EACH_SAVED(saved) {
    if (!can_run(saved)) continue;
    wf_array x = input(saved->shapeless ? WF_SHAPE(7, 3) : SAVED_INPUT_SHAPE);
    copy_file(path_of(saved), &file);
    int tried = 0, ran = 0;
    for (size_t at = WF_FUNCTION_MAGIC_SIZE; at < file.size - sizeof(uint32_t); at++) {
      for (size_t i = 0; !is_idle(&file, at) && i < sizeof changes; i++, tried++) {
        file.bytes[at] += changes[i];
        ran += survives(&file, x);
        file.bytes[at] -= changes[i];
      }
    }
    assert_true(ran > 0 && ran < tried);
  }
}

static int write_missing_files(void) {
  FOR_EACH_SAVED(saved) {
    if (access(path_of(saved), F_OK) == 0 || !save(saved, path_of(saved))) continue;
    fprintf(stderr, "%s\n", wf_last_error());
    return 1;
  }
  return 0;
}

int main(int count, char **arguments) {
  if (count == 2 && strcmp(arguments[1], "--write") == 0) return write_missing_files();
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(files_of_version_1_give_what_their_ops_give),
      cmocka_unit_test(new_files_do_too),
      cmocka_unit_test(the_files_use_every_registered_primitive),
      cmocka_unit_test(every_primitive_of_the_ops_is_registered),
      cmocka_unit_test(scalar_ops_keep_their_names),
      cmocka_unit_test(the_checksum_is_crc_32),
      cmocka_unit_test(a_damaged_file_is_refused_with_the_cause),
      cmocka_unit_test(indices_are_checked_even_if_a_file_leaves_that_out),
      cmocka_unit_test(an_edited_file_with_a_right_checksum_fails_or_runs),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
