// Prints the five likeliest classes of an image. Usage: classify IMAGE [MODEL]
#include <stdio.h>
#include <weft/models.h>

int main(int argc, char **argv) {
  if (argc < 2) return fputs("usage: classify IMAGE [MODEL]\n", stderr), 2;
  wf_image_model *model = wf_image_model_load(argc > 2 ? argv[2] : "microsoft/resnet-50");
  wf_image_model_info info = {.size = sizeof info};
  wf_status status = wf_image_model_get_info(model, &info);
  wf_class best[5];
  size_t count = info.class_count < 5 ? (size_t)info.class_count : 5;
  if (!status) status = wf_classify(model, wf_image_load(argv[1]), best, count);
  if (status) fprintf(stderr, "%s\n", wf_last_error());
  for (size_t i = 0; i < count && !status; i++)
    printf("%.3f %s\n", best[i].probability, best[i].label);
  wf_image_model_free(model);
  return status != WF_OK;
}
