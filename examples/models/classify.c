// Prints the five likeliest classes of an image. Usage: classify IMAGE [MODEL]
#include <stdio.h>
#include <weft/models.h>

int main(int argc, char **argv) {
  if (argc < 2) return fputs("usage: classify IMAGE [MODEL]\n", stderr), 2;
  wf_image_model *model = wf_image_model_load(argc > 2 ? argv[2] : "microsoft/resnet-50");
  wf_class best[5];
  wf_status status = wf_classify(model, wf_image_load(argv[1]), best, 5);
  if (status) fprintf(stderr, "%s\n", wf_last_error());
  for (int i = 0; i < 5 && !status && best[i].label; i++)
    printf("%.3f %s\n", best[i].probability, best[i].label);
  wf_image_model_free(model);
  return status != WF_OK;
}
