// An answer that is kept whole: to print it later, as text or JSON, or to go on from it.
#pragma once

#include <stdio.h>
#include <weft/models.h>

// Text that grows in memory. It may be read once `file` has been flushed.
typedef struct buffer {
  FILE *file;
  char *bytes;
  size_t length;
} buffer;

// Starts as {0}, and must then stay where it is. The lists are the insides of JSON's.
typedef struct record {
  buffer text, ids, logprobs, top_logprobs;
  size_t count;
  wf_finish finish;
} record;

wf_status record_token(record *entry, const wf_generated *token);
void free_record(record *entry);

static inline const char *text_of(const record *entry) { return entry->text.bytes ?: ""; }

// Prints the members of a JSON object, without its braces.
void print_record_json(const record *entry, const wf_generate_options *options);
