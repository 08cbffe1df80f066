// Loading and saving survive the failure of any allocation and any file call.

#include "base/util.h"
#include "faults/file_trials.h"
#include "unit/scratch.h"
#include "unit/training_run.h"

// The IDX file of the bytes 1, 2 and 3, compressed.
static const uint8_t packed[] = {31, 139, 8,   0,   0,   0,  0,  0,   2,   3,  99,
                                 96, 224, 96,  100, 96,  96, 96, 102, 100, 98, 6,
                                 0,  139, 229, 189, 164, 11, 0,  0,   0};

static wf_status save_a_shuffled_batch(void) {
  wf_array data = wf_load_idx("numbers"), batch;
  wf_batches *batches = wf_batches_new(&data, 1, 3, .shuffle = true);
  wf_dict *arrays = batches ? wf_dict_new() : NULL;
  bool failed = !arrays || wf_batches_next(batches, &batch) || wf_dict_set(arrays, "x", batch) ||
                wf_dict_set_metadata(arrays, "format", "pt") ||
                wf_save_safetensors("shard", arrays);
  wf_dict_free(arrays);
  wf_batches_free(batches);
  return failed ? wf_last_status() : WF_OK;
}

static wf_status load_parameters(void) {
  wf_params *params = wf_params_new();
  bool failed = !params || wf_params_load(params, "index.json") ||
                wf_item(wf_sum(wf_params_get(params, "x"))) != 6;
  wf_params_free(params);
  return failed ? wf_last_status() : WF_OK;
}

static wf_status save_load_and_list(const char *path, bool compress) {
  wf_metadata word = {WF_METADATA_TEXT, .count = 1, .text = "a"};
  wf_metadata words = {WF_METADATA_TEXTS, .count = 1, .items = &word};
  wf_dict *arrays = wf_load("shard"), *loaded = NULL;
  bool failed = !arrays || wf_dict_set(arrays, "x", FLOATS(1, 2)) ||
                wf_dict_set_metadata_value(arrays, "words", &words) ||
                wf_save(path, arrays, .compress = compress);
  if (!failed) loaded = wf_load(path);
  wf_listing *listing = loaded ? wf_list_file(path) : NULL;
  wf_status status = listing ? WF_OK : wf_last_status();
  wf_listing_free(listing);
  wf_dict_free(loaded);
  wf_dict_free(arrays);
  return status;
}

static wf_status print_through_dlpack(void) {
  wf_dlpack *tensor = wf_to_dlpack(FLOATS(1, 2), .copy = true);
  char *text = tensor ? wf_to_string(wf_from_dlpack(tensor)) : NULL;
  wf_status status = text ? WF_OK : wf_last_status();
  free(text);
  return status;
}

static wf_status use_every_format(void) {
  wf_status status = save_a_shuffled_batch();
  if (!status) status = load_parameters();
  if (!status) status = save_load_and_list("a.npz", true);
  if (!status) status = save_load_and_list("a.gguf", false);
  return status ? status : print_through_dlpack();
}

TEST(any_allocation_of_a_save_or_a_load_may_fail) {
  put_bytes("numbers.gz", "w", packed, sizeof packed);
  put_text("index.json", "{\"metadata\":{\"version\":1.5},\"weight_map\":{\"x\":\"shard\"}}");
  assert_true(fail_each_allocation_of(use_every_format) > 50);
}

static const char *path;
static bool compresses;

static wf_status save_array(void) {
  wf_dict *arrays = wf_dict_new();
  bool failed = !arrays || wf_dict_set(arrays, "x", FLOATS(1, 2, 3)) ||
                wf_save(path, arrays, .compress = compresses);
  wf_dict_free(arrays);
  return failed ? wf_last_status() : WF_OK;
}

static wf_status ends_in_three(wf_array a) {
  float last;
  if (wf_read(wf_narrow(a, 0, wf_size(a) - 1, 1), &last, 1, WF_FLOAT32)) return wf_last_status();
  return right_if(last == 3);
}

static wf_status load_array(void) {
  wf_dict *arrays = wf_load(path);
  wf_status status = arrays ? ends_in_three(wf_dict_at(arrays, 0)) : wf_last_status();
  wf_dict_free(arrays);
  return status;
}

static wf_status list_array(void) {
  wf_listing *listing = wf_list_file(path);
  wf_status status = listing ? right_if(listing->count == 1) : wf_last_status();
  wf_listing_free(listing);
  return status;
}

static wf_status load_idx(void) { return ends_in_three(wf_load_idx("numbers")); }

// The file that is replaced is private, and is reached through a link.
TEST(each_format_is_saved_whole_or_not_at_all_and_loaded) {
  const char *paths[] = {"a.safetensors", "a.npy", "a.npz", "packed.npz", "a.gguf"};
  for (size_t i = 0; i < WF_COUNT_OF(paths); i++) {
    path = paths[i];
    compresses = *path == 'p';
    put_text("old", "what was there");
    assert_false(chmod("old", 0600) || symlink("old", path));
    assert_true(fail_each_allocation_on_files(save_array, all_or_nothing) > 3);
    put_text("old", "what was there");
    assert_true(fail_each_file_call_of(save_array, all_or_nothing) > 40);
    assert_true(fail_each_allocation_of(load_array) > 3);
    assert_true(fail_each_file_call_of(load_array, all_or_nothing) > 5);
    assert_true(fail_each_file_call_of(list_array, all_or_nothing) > 5);
  }
  path = "new.npy";
  assert_true(fail_each_file_call_of(save_array, all_or_nothing) > 40);
  put_bytes("numbers.gz", "w", packed, sizeof packed);
  assert_true(fail_each_file_call_of(load_idx, all_or_nothing) > 5);
}

TEST(a_large_file_is_read_if_it_cannot_be_mapped) {
  path = "large.npy";
  assert_ok(wf_save_npy(path, wf_arange(4 - (1 << 20), 4, 1, WF_FLOAT32)));
  assert_true(fail_each_file_call_of(load_array, all_or_nothing) > 5);
}

// Each layout has the say over the one before it, which must never stand in for it.
TEST(a_folder_gives_its_own_weights_or_an_error) {
  const char *files[] = {"model/model-00001-of-00001.safetensors", "model/shard.safetensors",
                         "model/model.safetensors"};
  wf_dict *other = wf_dict_new();
  assert_ok(wf_dict_set(other, "x", FLOATS(7)));
  assert_false(mkdir("model", 0777));
  for (size_t i = 0; i < WF_COUNT_OF(files); i++) {
    path = files[i];
    assert_ok(save_array());
    path = "model";
    assert_true(fail_each_file_call_of(load_array, all_or_nothing) > 10);
    assert_ok(wf_save(files[i], other));
    put_text("model/model.safetensors.index.json",
             "{\"weight_map\":{\"x\":\"shard.safetensors\"}}");
  }
  wf_dict_free(other);
}

static run trained;

static wf_status save_parameters(void) { return wf_params_save(trained.params, "weights"); }

// The random state that it holds is the thread's.
static wf_status save_checkpoint(void) {
  wf_random_seed(1);
  return wf_save_checkpoint("run", trained.params, PARTS_OF(trained));
}

static wf_status load_run(void) {
  run r;
  bool is_whole = strcmp(path, "run") == 0;
  wf_status status = start_run(&r, 2);
  if (!status) {
    status =
        is_whole ? wf_load_checkpoint(path, r.params, PARTS_OF(r)) : wf_params_load(r.params, path);
  }
  if (status) {
    if (wf_params_count(r.params) || wf_batches_position(r.batches)) status = right_if(false);
  } else {
    wf_array same = wf_equal(wf_params_get(r.params, "out.weight"),
                             wf_params_get(trained.params, "out.weight"));
    status = right_if(wf_item(wf_all(same)) == 1 && wf_batches_position(r.batches) == is_whole);
  }
  end_run(r);
  return status;
}

TEST(parameters_and_checkpoints_are_saved_and_loaded_whole_or_not_at_all) {
  assert_ok(start_run(&trained, 1) || save_checkpoint() || save_parameters() ||
            run_until(trained, 1));
  assert_true(fail_each_file_call_of(save_parameters, all_or_nothing) > 40);
  assert_true(fail_each_file_call_of(save_checkpoint, all_or_nothing) > 40);
  path = "weights";
  assert_true(fail_each_file_call_of(load_run, all_or_nothing) > 5);
  path = "run";
  assert_true(fail_each_file_call_of(load_run, all_or_nothing) > 5);
  end_run(trained);
}

static void add_two(const wf_array *x, wf_array *y, void *context) {
  (void)context;
  y[0] = wf_add(x[0], FLOATS(2));
}

static wf_status save_function(void) {
  wf_compiled *compiled = wf_compile(add_two, NULL);
  bool failed = wf_compiled_add_signature(compiled, WF_ARRAYS(FLOATS(0)), 1) ||
                wf_compiled_save(compiled, "function", NULL);
  wf_compiled_free(compiled);
  return failed ? wf_last_status() : WF_OK;
}

static wf_status load_function(void) {
  wf_array y;
  wf_compiled *compiled = wf_compiled_load("function");
  bool failed = !compiled || wf_compiled_call(compiled, WF_ARRAYS(FLOATS(1)), &y, 1);
  wf_compiled_free(compiled);
  return failed ? wf_last_status() : ends_in_three(y);
}

TEST(a_function_is_saved_whole_or_not_at_all_and_loaded) {
  put_text("function", "what was there");
  assert_true(fail_each_file_call_of(save_function, all_or_nothing) > 40);
  assert_true(fail_each_file_call_of(load_function, all_or_nothing) > 5);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_FILES(any_allocation_of_a_save_or_a_load_may_fail),
      WITH_FILES(each_format_is_saved_whole_or_not_at_all_and_loaded),
      WITH_FILES(a_large_file_is_read_if_it_cannot_be_mapped),
      WITH_FILES(a_folder_gives_its_own_weights_or_an_error),
      WITH_FILES(parameters_and_checkpoints_are_saved_and_loaded_whole_or_not_at_all),
      WITH_FILES(a_function_is_saved_whole_or_not_at_all_and_loaded),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
