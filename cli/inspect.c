// `weft inspect`: the tensors and metadata of a file.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <weft/io.h>

#include "command.h"
#include "output.h"

// How much of a value the text shows, and the widest that a column is padded to.
enum { SHOWN_ITEMS = 6, SHOWN_BYTES = 72, WIDEST_COLUMN = 72 };

// With the fewest digits, from six, that give it back. JSON has no infinity and no NaN.
static void print_float(double value, wf_dtype dtype, bool json) {
  char text[32];
  for (int digits = 6; digits <= 17; digits++) {
    snprintf(text, sizeof text, "%.*g", digits, value);
    if ((dtype == WF_FLOAT32 ? strtof(text, NULL) : strtod(text, NULL)) == value) break;
  }
  printf(json && !isfinite(value) ? "\"%s\"" : "%s", isnan(value) ? "nan" : text);
}

static void print_number(const wf_metadata *value, size_t i, bool json) {
  const void *all = value->numbers;
  switch (value->dtype) {
  case WF_BOOL: fputs(((const bool *)all)[i] ? "true" : "false", stdout); break;
  case WF_UINT8: printf("%" PRIu8, ((const uint8_t *)all)[i]); break;
  case WF_UINT16: printf("%" PRIu16, ((const uint16_t *)all)[i]); break;
  case WF_UINT32: printf("%" PRIu32, ((const uint32_t *)all)[i]); break;
  case WF_UINT64: printf("%" PRIu64, ((const uint64_t *)all)[i]); break;
  case WF_INT8: printf("%" PRId8, ((const int8_t *)all)[i]); break;
  case WF_INT16: printf("%" PRId16, ((const int16_t *)all)[i]); break;
  case WF_INT32: printf("%" PRId32, ((const int32_t *)all)[i]); break;
  case WF_INT64: printf("%" PRId64, ((const int64_t *)all)[i]); break;
  case WF_FLOAT32: print_float(((const float *)all)[i], WF_FLOAT32, json); break;
  default: print_float(((const double *)all)[i], WF_FLOAT64, json);
  }
}

static void print_text(const wf_metadata *value, bool json) {
  size_t shown = value->count;
  if (!json && shown > SHOWN_BYTES) {
    shown = SHOWN_BYTES;
    while (shown && (value->text[shown] & 0xc0) == 0x80) shown--;  // keep characters whole
  }
  print_json_bytes(value->text, shown);
  if (shown < value->count) printf("... (%zu bytes)", value->count);
}

static void print_value(const wf_metadata *value, bool json) {
  if (value->kind == WF_METADATA_TEXT) {
    print_text(value, json);
    return;
  }
  bool is_list = value->kind != WF_METADATA_NUMBER;
  size_t shown = json || value->count < SHOWN_ITEMS ? value->count : SHOWN_ITEMS;
  if (is_list) putchar('[');
  for (size_t i = 0; i < shown; i++) {
    if (i) fputs(json ? "," : ", ", stdout);
    if (value->dtype) {
      print_number(value, i, json);
    } else {
      print_value(&value->items[i], json);
    }
  }
  if (shown < value->count) printf(", ... (%zu items)", value->count);
  if (is_list) putchar(']');
}

static int64_t total_bytes(const wf_listing *listing) {
  int64_t total = 0;
  for (size_t i = 0; i < listing->count; i++) total += listing->tensors[i].bytes;
  return total;
}

static void print_json(const wf_listing *listing) {
  printf("{\"format\":\"%s\",\"bytes\":%" PRId64 ",\"metadata\":{",
         wf_file_format_name(listing->format), total_bytes(listing));
  const char *key;
  for (size_t i = 0; (key = wf_dict_metadata_key(listing->metadata, i)); i++) {
    if (i) putchar(',');
    print_json_string(key);
    putchar(':');
    print_value(wf_dict_get_metadata_value(listing->metadata, key), true);
  }
  printf("},\"tensors\":[");
  for (size_t i = 0; i < listing->count; i++) {
    const wf_listed_tensor *tensor = &listing->tensors[i];
    printf("%s{\"name\":", i ? "," : "");
    print_json_string(tensor->name);
    printf(",\"dtype\":\"%s\",\"shape\":[", tensor->type);
    for (size_t axis = 0; axis < tensor->shape.count; axis++) {
      printf("%s%" PRId64, axis ? "," : "", tensor->shape.items[axis]);
    }
    printf("],\"bytes\":%" PRId64 "}", tensor->bytes);
  }
  puts("]}");
}

static void widen(size_t *width, const char *text) {
  size_t needed = print_escaped(NULL, text);
  if (needed > *width && needed <= WIDEST_COLUMN) *width = needed;
}

static void print_cell(const char *text, size_t width) {
  printf("  ");
  size_t used = print_escaped(stdout, text);
  printf("%*s", used < width ? (int)(width - used) : 0, "");
}

static void print_metadata(const wf_dict *metadata) {
  size_t width = 0, count = wf_dict_metadata_count(metadata);
  for (size_t i = 0; i < count; i++) widen(&width, wf_dict_metadata_key(metadata, i));
  if (count) puts("\nMetadata:");
  for (size_t i = 0; i < count; i++) {
    const char *key = wf_dict_metadata_key(metadata, i);
    print_cell(key, width);
    printf("  ");
    print_value(wf_dict_get_metadata_value(metadata, key), false);
    putchar('\n');
  }
}

static void print_tensors(const wf_listing *listing) {
  size_t name_width = 0, type_width = 0, shape_width = 0;
  for (size_t i = 0; i < listing->count; i++) {
    widen(&name_width, listing->tensors[i].name);
    widen(&type_width, listing->tensors[i].type);
    widen(&shape_width, WF_INTS_TEXT(listing->tensors[i].shape));
  }
  int digits = snprintf(NULL, 0, "%" PRId64, total_bytes(listing));
  if (listing->count) puts("\nTensors:");
  for (size_t i = 0; i < listing->count; i++) {
    const wf_listed_tensor *tensor = &listing->tensors[i];
    print_cell(tensor->name, name_width);
    print_cell(tensor->type, type_width);
    print_cell(WF_INTS_TEXT(tensor->shape), shape_width);
    printf("  %*" PRId64 " bytes\n", digits, tensor->bytes);
  }
}

int run_inspect(const invocation *call) {
  wf_listing *listing = wf_list_file(call->operands[0]);
  if (!listing) return report_failure();
  if (flag_value(call, "json")) {
    print_json(listing);
  } else {
    printf("%s, %zu tensor%s, %" PRId64 " bytes\n", wf_file_format_name(listing->format),
           listing->count, listing->count == 1 ? "" : "s", total_bytes(listing));
    print_metadata(listing->metadata);
    print_tensors(listing);
  }
  wf_listing_free(listing);
  return EXIT_SUCCESS;
}
