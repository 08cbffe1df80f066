// What the targets for files of tensors share.
#pragma once

#include "base/checksum.h"
#include "fuzz/fuzz.h"
#include "io/format.h"

// Far below the default, which a file of 1 MB may honestly reach.
enum { UNPACK_LIMIT = 1 << 22 };

// An array of each of these dtypes, of ranks 0 to 3, and one that is empty.
static inline wf_dict *sample_tensors(const wf_dtype *dtypes, size_t count) {
  WF_SCOPE;
  wf_dict *dict = wf_dict_new();
  for (size_t i = 0; i < count; i++) {
    wf_ints shape = {(int64_t[]){2, 3, 1}, i % 4};
    REQUIRE(!wf_dict_set(dict, wf_dtype_name(dtypes[i]), wf_ones(shape, dtypes[i])));
  }
  REQUIRE(!wf_dict_set(dict, "empty", wf_ones(WF_SHAPE(0, 5), dtypes[0])));
  return dict;
}

// It reads every byte, so a sanitizer sees an array that is not all there.
static inline uint32_t checksum_of(wf_array a) {
  wf_bytes bytes = wf_bytes_of(a);
  REQUIRE(bytes.data || !bytes.size);
  wf_ints shape = wf_shape(a);
  uint32_t sum = wf_checksum(wf_dtype_of(a), shape.items, shape.count * sizeof(int64_t));
  return wf_checksum(sum, bytes.data, bytes.size);
}

// What Weft agrees to save, it must load again unchanged.
static inline void check_round_trip(const wf_dict *dict, wf_file_format format) {
  wf_text saved = {0};
  if (save_to_text(dict, (wf_save_options){.format = format}, &saved)) {
    wf_dict *again = wf_load(input_path(saved.data, saved.length), .format = format);
    REQUIRE(again && wf_dict_count(again) == wf_dict_count(dict));
    for (size_t i = 0; i < wf_dict_count(dict); i++) {
      wf_array a = wf_dict_get(again, wf_dict_name(dict, i));
      REQUIRE(!wf_check(a) && checksum_of(a) == checksum_of(wf_dict_at(dict, i)));
    }
    wf_dict_free(again);
  }
  wf_text_free(&saved);
}

static inline int64_t read_stream(void *stream, void *bytes, size_t count) {
  return (int64_t)fread(bytes, 1, count, stream);
}

static inline void load_from_reader(const char *path) {
  FILE *stream = fopen(path, "r");
  REQUIRE(stream);
  wf_reader reader = {.size = sizeof reader, .read = read_stream, .context = stream};
  wf_dict_free(wf_load_from(&reader, .unpack_limit = UNPACK_LIMIT));
  fclose(stream);
}

static inline int try_tensors(const uint8_t *data, size_t size, wf_file_format format) {
  WF_SCOPE;
  const char *path = input_path(data, size);
  load_from_reader(path);
  wf_listing *listing = wf_list_file(path);
  wf_dict *dict = wf_load(path, .format = format, .unpack_limit = UNPACK_LIMIT);
  if (is_accepted(dict)) {
    REQUIRE(!listing || listing->format != format || listing->count == wf_dict_count(dict));
    for (size_t i = 0; i < wf_dict_count(dict); i++) checksum_of(wf_dict_at(dict, i));
    check_round_trip(dict, format == WF_FORMAT_IDX ? WF_FORMAT_NPY : format);
  }
  wf_dict_free(dict);
  wf_listing_free(listing);
  return 0;
}
