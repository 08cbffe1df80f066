// Downloading into the hub's cache and finding a model there, with each file call or allocation
// failing in turn. The downloads run only with the argument "slow".
#include "common/folder.h"
#include "faults/file_trials.h"
#include "faults/small_hub.h"
#include "hub/curl.h"

#define REPOSITORY "home/hub/models--org--model"
#define OLD_COMMIT "0000000000000000000000000000000000000000"
#define SNAPSHOT REPOSITORY "/snapshots/" HUB_COMMIT
#define OLD_SNAPSHOT REPOSITORY "/snapshots/" OLD_COMMIT

static const hub_file *const weights = &hub_files[2];
static const char *wanted_path;
static bool refreshes;

static wf_status resolve(void) {
  char *found = wf_hub_resolve("org/model", .refresh = refreshes);
  wf_status status = found ? right_if(strcmp(found, wanted_path) == 0) : wf_last_status();
  free(found);
  return status;
}

static void put(const char *folder, const char *name, const char *text) {
  assert_ok(wf_folder_write(folder, name, (wf_bytes){(const uint8_t *)text, strlen(text)}));
}

static void expect_path(const char *path, bool is_online, bool refresh) {
  wf_curl curl;
  if (is_online && wf_curl_load(&curl)) skip();
  setenv("HF_HUB_OFFLINE", is_online ? "0" : "1", 1);
  put("home", "token", HUB_TOKEN);
  wanted_path = path;
  refreshes = refresh;
}

static void put_snapshot(const char *folder) {
  for (size_t i = 0; i < WF_COUNT_OF(hub_files); i++)
    put(folder, hub_files[i].name, hub_files[i].contents);
}

TEST(a_model_is_found_offline_or_the_cause_is_given) {
  expect_path(SNAPSHOT, true, false);
  assert_ok(resolve());
  expect_path(SNAPSHOT, false, false);
  assert_true(fail_each_file_call_of(resolve, all_or_nothing) > 20);
  assert_true(fail_each_allocation_on_files(resolve, all_or_nothing) > 5);
}

// A file that was passed over would make the GGUF file the model.
TEST(a_snapshot_with_no_record_is_listed_whole_or_not_at_all) {
  expect_path(OLD_SNAPSHOT, false, false);
  put_snapshot(OLD_SNAPSHOT);
  put(OLD_SNAPSHOT, "other.gguf", "a");
  put(REPOSITORY, "refs/main", OLD_COMMIT);
  assert_true(fail_each_file_call_of(resolve, all_or_nothing) > 20);
}

// How many bytes a file has, which must be the first of `text`; -1 if it is absent.
static int64_t length_of(const char *folder, const char *name, const char *text) {
  char path[PATH_MAX];
  assert_ok(wf_folder_path(folder, name, path));
  wf_source *source = wf_source_open(path);
  if (!source) return -1;
  size_t size = source->bytes.size;
  if (size > strlen(text) || memcmp(source->bytes.data, text, size) != 0)
    fail_trial("%s is wrong", path);
  wf_source_release(source);
  return (int64_t)size;
}

static bool has(const char *folder, const char *name, const char *text) {
  int64_t length = length_of(folder, name, text);
  if (length >= 0 && length < (int64_t)strlen(text)) fail_trial("%s is cut short", name);
  return length >= 0;
}

static void the_ref_stays(wf_status status) {
  (void)status;
  if (!has(REPOSITORY, "refs/main", OLD_COMMIT)) fail_trial("the ref is gone");
}

TEST(a_fault_does_not_move_a_model_to_a_newer_commit) {
  expect_path(OLD_SNAPSHOT, true, false);
  put(REPOSITORY, "refs/main", OLD_COMMIT);
  assert_ok(resolve());
  assert_true(fail_each_file_call_of(resolve, the_ref_stays) > 20);
}

static char partial[128];
static int64_t had_arrived;

// The older commit stays in use until the newer is whole, and what has arrived is kept, unless the
// file system itself has lost it, as this one does when a flush or a close fails.
static void nothing_is_lost(wf_status status) {
  wf_source *ref = wf_source_open(REPOSITORY "/refs/main");
  bool has_moved = ref && ref->bytes.size && ref->bytes.data[0] == HUB_COMMIT[0];
  wf_source_release(ref);
  if (!has(REPOSITORY, "refs/main", has_moved ? HUB_COMMIT : OLD_COMMIT) && refreshes)
    fail_trial("the ref is gone");
  if (!status && !has_moved) fail_trial("the ref is not new");
  for (const hub_file *file = hub_files; file != hub_files + WF_COUNT_OF(hub_files); file++) {
    char hash[WF_DIGEST_TEXT_SIZE];
    bool has_blob = has(REPOSITORY "/blobs", hash_of(file->contents, hash), file->contents);
    if (!has(SNAPSHOT, file->name, file->contents) && has_moved) fail_trial("no %s", file->name);
    if (refreshes && !has(OLD_SNAPSHOT, file->name, file->contents)) fail_trial("a file is gone");
    bool is_excused =
        current.fault == DISK_FILLS || (current.failed && strstr("fsync close", current.failed));
    if (file != weights || has_blob || is_excused || !had_arrived) continue;
    if (length_of(REPOSITORY, partial, file->contents) < had_arrived) fail_trial("bytes are lost");
  }
}

static void try_download(void) {
  tree start = copy_tree();
  assert_true(fail_each_file_call_of(resolve, nothing_is_lost) > 300);
  restore_tree(&start);
  assert_true(fail_each_allocation_on_files(resolve, nothing_is_lost) > 10);
  restore_tree(&start);
  assert_true(kill_at_each_file_call_of(resolve, nothing_is_lost) > 80);
  free_tree(&start);
}

TEST(a_first_download_ends_whole_or_gives_an_error) {
  expect_path(SNAPSHOT, true, false);
  had_arrived = 0;
  try_download();
}

TEST(an_update_that_resumes_loses_nothing) {
  char hash[WF_DIGEST_TEXT_SIZE];
  expect_path(SNAPSHOT, true, true);
  put_snapshot(OLD_SNAPSHOT);
  put(REPOSITORY, "refs/main", OLD_COMMIT);
  snprintf(partial, sizeof partial, "blobs/%s.incomplete", hash_of(weights->contents, hash));
  put(REPOSITORY, partial, "the bytes");
  had_arrived = 9;
  try_download();
}

int main(int count, char **arguments) {
  if (!start_hub()) return perror("the hub cannot start"), 1;
  const struct CMUnitTest quick[] = {
      WITH_FILES(a_model_is_found_offline_or_the_cause_is_given),
      WITH_FILES(a_snapshot_with_no_record_is_listed_whole_or_not_at_all),
      WITH_FILES(a_fault_does_not_move_a_model_to_a_newer_commit),
  };
  const struct CMUnitTest slow[] = {
      WITH_FILES(a_first_download_ends_whole_or_gives_an_error),
      WITH_FILES(an_update_that_resumes_loses_nothing),
  };
  if (count > 1 && strcmp(arguments[1], "slow") == 0)
    return cmocka_run_group_tests(slow, enter_scratch, leave_scratch);
  return cmocka_run_group_tests(quick, enter_scratch, leave_scratch);
}
