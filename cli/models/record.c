// Collects the tokens of an answer.
#include "record.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "../command.h"
#include "../output.h"

#define BUFFERS(r) \
  { &(r)->text, &(r)->ids, &(r)->logprobs, &(r)->top_logprobs }

// JSON has no infinity.
static double finite_logprob(float logprob) { return fmaxf(logprob, -FLT_MAX); }

wf_status record_token(record *entry, const wf_generated *token) {
  buffer *buffers[] = BUFFERS(entry);
  for (size_t i = 0; i < COUNT_OF(buffers); i++) {
    if (!buffers[i]->file) {
      buffers[i]->file = open_memstream(&buffers[i]->bytes, &buffers[i]->length);
    }
    if (!buffers[i]->file) return fail_for_memory();
  }
  const char *comma = entry->count++ ? "," : "";
  entry->finish = token->finish;
  fwrite(token->text, 1, token->length, entry->text.file);
  fprintf(entry->ids.file, "%s%" PRId32, comma, token->id);
  fprintf(entry->logprobs.file, "%s%.9g", comma, finite_logprob(token->logprob));
  fprintf(entry->top_logprobs.file, "%s[", comma);
  for (size_t i = 0; i < token->top_count; i++) {
    fprintf(entry->top_logprobs.file, "%s{\"id\":%" PRId32 ",\"logprob\":%.9g}", i ? "," : "",
            token->top_ids[i], finite_logprob(token->top_logprobs[i]));
  }
  fputc(']', entry->top_logprobs.file);

  for (size_t i = 0; i < COUNT_OF(buffers); i++) {
    if (fflush(buffers[i]->file) || ferror(buffers[i]->file)) {
      return fail_for_memory();
    }
  }
  return WF_OK;
}

void free_record(record *entry) {
  buffer *buffers[] = BUFFERS(entry);
  for (size_t i = 0; i < COUNT_OF(buffers); i++) {
    if (buffers[i]->file) fclose(buffers[i]->file);
    free(buffers[i]->bytes);
  }
}

void print_record_json(const record *entry, const wf_generate_options *options) {
  static const char *const reasons[] = {[WF_NOT_FINISHED] = "interrupted",
                                        [WF_FINISH_END_TOKEN] = "end_token",
                                        [WF_FINISH_STOP_TEXT] = "stop_text",
                                        [WF_FINISH_MAX_TOKENS] = "max_tokens",
                                        [WF_FINISH_CONTEXT] = "context"};
  bool wanted_none = options->max_tokens.is_set && options->max_tokens.value == 0;
  printf("\"ids\":[%s],\"text\":", entry->ids.bytes ?: "");
  print_json_bytes(text_of(entry), entry->text.length);
  printf(",\"finish\":\"%s\"", reasons[wanted_none ? WF_FINISH_MAX_TOKENS : entry->finish]);
  if (!options->logprobs) return;
  printf(",\"logprobs\":[%s],\"top_logprobs\":[%s]", entry->logprobs.bytes ?: "",
         entry->top_logprobs.bytes ?: "");
}
