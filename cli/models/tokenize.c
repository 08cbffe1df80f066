// `weft tokenize`: a text's ids, and how the vocabulary spells them.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "../output.h"
#include "input.h"
#include "model.h"
#include "progress.h"

static void print_table(const wf_tokenizer *tokenizer, const wf_tokens *tokens) {
  for (size_t i = 0; i < tokens->count; i++) {
    const char *spelling = wf_tokenizer_spell(tokenizer, tokens->ids[i]) ?: "";
    printf("%" PRId32 "\t", tokens->ids[i]);
    print_escaped(stdout, spelling);
    putchar('\n');
  }
}

static void print_json(const wf_tokenizer *tokenizer, const wf_tokens *tokens) {
  printf("{\"ids\":[");
  for (size_t i = 0; i < tokens->count; i++) printf("%s%" PRId32, i ? "," : "", tokens->ids[i]);
  printf("],\"tokens\":[");
  for (size_t i = 0; i < tokens->count; i++) {
    if (i) putchar(',');
    print_json_string(wf_tokenizer_spell(tokenizer, tokens->ids[i]));
  }
  puts("]}");
}

static wf_tokenizer *load_tokenizer(const invocation *call) {
  wf_hub_options hub = hub_options_of(call);
  wf_tokenizer *tokenizer = wf_tokenizer_load(flag_value(call, "model"), .hub = &hub);
  end_progress();
  return tokenizer;
}

int run_tokenize(const invocation *call) {
  char *text = read_text_argument(call->operands[0], AS_WRITTEN);
  wf_tokenizer *tokenizer = text ? load_tokenizer(call) : NULL;
  wf_tokens tokens = {0};
  wf_status status = wf_tokenize(tokenizer, text, &tokens,
                                 .no_special_tokens = flag_value(call, "no-special-tokens"),
                                 .parse_special = !flag_value(call, "split-special-tokens"));
  if (!status) (flag_value(call, "json") ? print_json : print_table)(tokenizer, &tokens);
  wf_tokens_free(&tokens);
  wf_tokenizer_free(tokenizer);
  free(text);
  return status ? report_failure() : EXIT_SUCCESS;
}
