// Loading and saving survive the failure of any allocation.

#include "faults/trials.h"
#include "unit/scratch.h"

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

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(any_allocation_of_a_save_or_a_load_may_fail)};
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
