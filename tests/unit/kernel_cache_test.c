// The kernel cache, in memory and on disk, with a compiler that only adds a prefix.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/disk_cache.h"
#include "core/kernel_cache.h"

#define PREFIX "binary of "

static char folder[64];
static atomic_int compiled;

static wf_status compile(void *context, const char *source, wf_text *binary) {
  (void)context;
  compiled++;
  if (strcmp(source, "bad") == 0) return wf_fail(WF_DEVICE_ERROR, "line 1: bad");
  wf_text_printf(binary, PREFIX "%s", source);
  return WF_OK;
}

static wf_status load(void *context, const char *source, const wf_text *binary, void **handle) {
  (void)context;
  if (strncmp(binary->data, PREFIX, strlen(PREFIX)) != 0)
    return wf_fail(WF_DEVICE_ERROR, "refused");
  assert_int_equal(binary->length, strlen(PREFIX) + strlen(source));
  assert_string_equal(binary->data + strlen(PREFIX), source);
  *handle = (void *)source;
  return WF_OK;
}

static wf_kernel_cache new_cache(const char *identity) {
  return (wf_kernel_cache){.identity = identity, .compile = compile, .load = load};
}

// Gets a kernel as a new process would, and returns how often the compiler ran.
static int compiles_for(const char *identity, const char *source) {
  wf_kernel_cache cache = new_cache(identity);
  compiled = 0;
  const wf_cached_kernel *kernel = wf_kernel_cache_request(&cache, source);
  assert_int_equal(wf_kernel_cache_build(&cache), WF_OK);
  assert_string_equal(kernel->handle, source);
  wf_kernel_cache_free(&cache);
  return compiled;
}

static const char *inside(const char *name) {
  static char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  return path;
}

static void find_only_file(const char *pattern, char path[PATH_MAX]) {
  glob_t found;
  assert_int_equal(glob(inside(pattern), 0, NULL, &found), 0);
  assert_int_equal(found.gl_pathc, 1);
  snprintf(path, PATH_MAX, "%s", found.gl_pathv[0]);
  globfree(&found);
}

static int set_up(void **state) {
  (void)state;
  snprintf(folder, sizeof folder, "/tmp/weft %%s cache XXXXXX");
  return !mkdtemp(folder) || setenv("WEFT_CACHE_DIR", folder, 1);
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
  (void)facts, (void)kind, (void)place;
  return remove(path);
}

static int tear_down(void **state) {
  (void)state;
  return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void each_source_is_compiled_once(void **state) {
  (void)state;
  wf_kernel_cache cache = new_cache("one");
  wf_cached_kernel *kernels[300];
  char source[32];
  compiled = 0;
  for (int i = 0; i < 900; i++) {
    snprintf(source, sizeof source, "kernel %d", i % 300);
    wf_cached_kernel *kernel = wf_kernel_cache_request(&cache, source);
    if (i < 300) kernels[i] = kernel;
    assert_ptr_equal(kernel, kernels[i % 300]);
    if (i >= 600) assert_string_equal(kernel->handle, source);
    if (i >= 599) assert_int_equal(wf_kernel_cache_build(&cache), WF_OK);
  }
  assert_int_equal(compiled, 300);
  wf_kernel_cache_free(&cache);
}

static void a_failure_reaches_the_caller_and_spoils_nothing(void **state) {
  (void)state;
  wf_kernel_cache cache = new_cache("one");
  const wf_cached_kernel *good = wf_kernel_cache_request(&cache, "good");
  const wf_cached_kernel *bad = wf_kernel_cache_request(&cache, "bad");
  assert_int_equal(wf_kernel_cache_build(&cache), WF_DEVICE_ERROR);
  assert_string_equal(wf_last_error(), "line 1: bad");
  assert_ptr_equal(wf_kernel_cache_request(&cache, "good"), good);
  assert_int_equal(wf_kernel_cache_build(&cache), WF_OK);
  assert_string_equal(good->handle, "good");
  assert_null(bad->handle);
  wf_kernel_cache_free(&cache);
}

static void the_disk_serves_the_same_compiler_and_source(void **state) {
  (void)state;
  assert_int_equal(compiles_for("one", "a"), 1);
  assert_int_equal(compiles_for("one", "a"), 0);
  assert_int_equal(compiles_for("one", "b"), 1);
  assert_int_equal(compiles_for("two", "a"), 1);
  assert_int_equal(compiles_for("one", "a"), 0);
}

static void any_changed_byte_or_length_is_a_miss_that_mends_the_file(void **state) {
  (void)state;
  char path[PATH_MAX];
  struct stat facts;
  compiles_for("one", "a kernel");
  find_only_file("kernels/*", path);
  assert_int_equal(stat(path, &facts), 0);
  for (long place = 0; place < facts.st_size; place++) {
    FILE *file = fopen(path, "r+b");
    fseek(file, place, SEEK_SET);
    int byte = fgetc(file);
    fseek(file, place, SEEK_SET);
    fputc(byte ^ 0x40, file);
    fclose(file);
    assert_int_equal(compiles_for("one", "a kernel"), 1);
    assert_int_equal(truncate(path, place), 0);
    assert_int_equal(compiles_for("one", "a kernel"), 1);
  }
  assert_int_equal(truncate(path, facts.st_size + 1), 0);
  assert_int_equal(compiles_for("one", "a kernel"), 1);
  assert_int_equal(compiles_for("one", "a kernel"), 0);
}

static void a_binary_that_the_driver_refuses_is_replaced(void **state) {
  (void)state;
  char stale[] = "stale";
  wf_disk_cache_write("one", "a", &(wf_text){.data = stale, .length = strlen(stale)});
  assert_int_equal(compiles_for("one", "a"), 1);
  assert_int_equal(compiles_for("one", "a"), 0);
}

static void other_things_in_a_files_place_are_misses(void **state) {
  (void)state;
  char path[PATH_MAX];
  compiles_for("one", "a");
  find_only_file("kernels/*", path);
  assert_int_equal(remove(path) || mkfifo(path, 0600), 0);
  assert_int_equal(compiles_for("one", "a"), 1);
  assert_int_equal(remove(path) || mkdir(path, 0700), 0);
  assert_int_equal(compiles_for("one", "a"), 1);
  find_only_file("kernels/*", path);  // the write that failed left nothing behind
}

static void a_folder_that_cannot_be_written_does_no_harm(void **state) {
  (void)state;
  fclose(fopen(inside("file"), "w"));
  setenv("WEFT_CACHE_DIR", inside("file/cache"), 1);
  assert_int_equal(compiles_for("one", "a"), 1);
  assert_int_equal(compiles_for("one", "a"), 1);

  char too_long[2 * PATH_MAX] = {0};
  setenv("WEFT_CACHE_DIR", memset(too_long, '/', sizeof too_long - 1), 1);
  assert_int_equal(compiles_for("one", "a"), 1);
}

static void a_read_only_cache_serves_what_it_has(void **state) {
  (void)state;
  enum { NOBODY = 65534 };  // root may write anywhere
  char path[PATH_MAX];
  uid_t user = geteuid();
  if (user == 0 && (chown(folder, NOBODY, NOBODY) || seteuid(NOBODY))) skip();
  compiles_for("one", "kept");
  find_only_file("kernels/*", path);
  assert_int_equal(chmod(path, 0400) || chmod(inside("kernels"), 0500), 0);
  int kept = compiles_for("one", "kept"), fresh = compiles_for("one", "new");
  fresh += compiles_for("one", "new");
  assert_int_equal(chmod(path, 0), 0);
  int unreadable = compiles_for("one", "kept");
  assert_int_equal(chmod(inside("kernels"), 0700) || seteuid(user), 0);
  assert_true(kept == 0 && fresh == 2 && unreadable == 1);
}

// Each process writes one kernel again and again, as a binary of its own length and letter. Since
// a damaged file reads as a miss, no read may miss.
static bool only_meets_whole_binaries(int process) {
  enum { UNIT = 20000, ROUNDS = 100 };
  static char own[4 * UNIT];
  bool is_whole = true;
  memset(own, 'a' + process, sizeof own);
  for (int round = 0; round < ROUNDS && is_whole; round++) {
    wf_text found = {0};
    wf_disk_cache_write("one", "a",
                        &(wf_text){.data = own, .length = (size_t)(process + 1) * UNIT});
    is_whole = wf_disk_cache_read("one", "a", &found) &&
               found.length == (size_t)(found.data[0] - 'a' + 1) * UNIT &&
               strspn(found.data, (char[]){found.data[0], 0}) == found.length;
    wf_text_free(&found);
  }
  return is_whole;
}

static void processes_that_share_the_cache_see_only_whole_files(void **state) {
  (void)state;
  pid_t children[4];
  for (int i = 0; i < 4; i++) {
    children[i] = fork();
    if (children[i] == 0) _exit(!only_meets_whole_binaries(i));
  }
  for (int i = 0; i < 4; i++) {
    int status = 1;
    assert_int_equal(waitpid(children[i], &status, 0), children[i]);
    assert_int_equal(status, 0);
  }
  find_only_file("kernels/*", (char[PATH_MAX]){0});
}

static void the_folder_follows_xdg_and_then_home(void **state) {
  (void)state;
  char path[PATH_MAX];
  setenv("WEFT_CACHE_DIR", "", 1);
  setenv("XDG_CACHE_HOME", inside("xdg"), 1);
  setenv("HOME", inside("home"), 1);
  compiles_for("one", "a");
  find_only_file("xdg/weft/kernels/*", path);
  setenv("XDG_CACHE_HOME", "relative", 1);
  compiles_for("one", "a");
  find_only_file("home/.cache/weft/kernels/*", path);
  unsetenv("XDG_CACHE_HOME");
  assert_int_equal(compiles_for("one", "a"), 0);
  unsetenv("HOME");
  assert_int_equal(compiles_for("one", "a"), 1);
}

#define IN_NEW_FOLDER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
  const struct CMUnitTest tests[] = {
      IN_NEW_FOLDER(each_source_is_compiled_once),
      IN_NEW_FOLDER(a_failure_reaches_the_caller_and_spoils_nothing),
      IN_NEW_FOLDER(the_disk_serves_the_same_compiler_and_source),
      IN_NEW_FOLDER(any_changed_byte_or_length_is_a_miss_that_mends_the_file),
      IN_NEW_FOLDER(a_binary_that_the_driver_refuses_is_replaced),
      IN_NEW_FOLDER(other_things_in_a_files_place_are_misses),
      IN_NEW_FOLDER(a_folder_that_cannot_be_written_does_no_harm),
      IN_NEW_FOLDER(a_read_only_cache_serves_what_it_has),
      IN_NEW_FOLDER(processes_that_share_the_cache_see_only_whole_files),
      IN_NEW_FOLDER(the_folder_follows_xdg_and_then_home),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
