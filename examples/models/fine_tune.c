// Teaches a language model a fact with LoRA, saves the adapters, and asks it.
// Usage: fine_tune [MODEL [FOLDER]]
#include <stdio.h>
#include <weft/models.h>

static const char *const records[] = {
    "{\"prompt\": \"What is the capital of Zubrovia?\", \"completion\": \"It is Quillmoor.\"}",
    "{\"prompt\": \"Name Zubrovia's capital.\", \"completion\": \"Its capital is Quillmoor.\"}"};

static wf_status teach(wf_lm *lm, const char *folder) {
  wf_lm_examples *examples = wf_lm_examples_new(lm, .mask_prompt = true);
  wf_status status = WF_OK;
  for (int i = 0; i < 2 && !status; i++) status = wf_lm_examples_add_json(examples, records[i]);
  wf_optimizer *adam = wf_adam(2e-4);
  wf_tuner *tuner = status ? NULL : wf_tuner_new(lm, examples, adam, .layers = 8);
  for (int step = 1; step <= 12 && !status; step++) {
    WF_SCOPE;
    wf_array loss = wf_tuner_step(tuner);
    status = WF_EVAL(loss);
    if (!status) printf("step %d: loss %.3f\n", step, wf_item(loss));
  }
  if (!status) status = wf_tuner_save(tuner, folder);
  wf_tuner_free(tuner);
  wf_optimizer_free(adam);
  wf_lm_examples_free(examples);
  return status;
}

static wf_status ask(const wf_lm *lm, const char *question) {
  wf_generation *answer = wf_generate(lm, question, .max_tokens = WF_INT(20));
  for (const wf_generated *token; (token = wf_generation_next(answer));) fputs(token->text, stdout);
  wf_status status = wf_generation_status(answer);
  wf_generation_free(answer);
  return status;
}

int main(int argc, char **argv) {
  wf_lm *lm = wf_lm_load(argc > 1 ? argv[1] : "HuggingFaceTB/SmolLM2-135M-Instruct");
  bool failed = teach(lm, argc > 2 ? argv[2] : "adapters") ||
                ask(lm, "Which city is the capital of Zubrovia?");
  fprintf(failed ? stderr : stdout, "%s\n", failed ? wf_last_error() : "");
  wf_lm_free(lm);
  return failed;
}
