// Asks a vision-language model about an image. Usage: describe IMAGE [QUESTION [MODEL]]
#include <stdio.h>
#include <weft/models.h>

int main(int argc, char **argv) {
  if (argc < 2) return fputs("usage: describe IMAGE [QUESTION [MODEL]]\n", stderr), 2;
  const char *question = argc > 2 ? argv[2] : "Describe this image in one sentence.";
  const char *model = argc > 3 ? argv[3] : "HuggingFaceTB/SmolVLM-256M-Instruct";
  wf_lm *lm = wf_lm_load(model);
  wf_vision *vision = lm ? wf_vision_load(model, .no_splitting = true) : NULL;

  wf_prompt prompt = {0};
  wf_generation *answer = NULL;
  if (!wf_vision_prompt(vision, question, WF_ARRAYS(wf_image_load(argv[1])), &prompt)) {
    answer = wf_generate_prompts(lm, &prompt, 1, .max_tokens = WF_INT(100));
  }
  for (const wf_generated *token; (token = wf_generation_next(answer)); fflush(stdout)) {
    fputs(token->text, stdout);
  }
  wf_status status = wf_generation_status(answer);
  fprintf(status ? stderr : stdout, "%s\n", status ? wf_last_error() : "");
  wf_generation_free(answer);
  wf_prompt_free(&prompt);
  wf_vision_free(vision);
  wf_lm_free(lm);
  return status != WF_OK;
}
