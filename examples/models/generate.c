// Streams a language model's answer. Usage: generate [MODEL [PROMPT]]
#include <stdio.h>
#include <weft/models.h>

int main(int argc, char **argv) {
  wf_lm *lm = wf_lm_load(argc > 1 ? argv[1] : "HuggingFaceTB/SmolLM2-135M-Instruct");
  wf_generation *answer = wf_generate(lm, argc > 2 ? argv[2] : "Hi", .max_tokens = WF_INT(100));
  for (const wf_generated *token; (token = wf_generation_next(answer)); fflush(stdout)) {
    fputs(token->text, stdout);
  }
  wf_status status = wf_generation_status(answer);
  fprintf(status ? stderr : stdout, "%s\n", status ? wf_last_error() : "");
  wf_generation_free(answer);
  wf_lm_free(lm);
  return status != WF_OK;
}
