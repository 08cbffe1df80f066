// Rendering a chat template and finding a cached model, with each allocation failing in turn.
#include <stdlib.h>
#include <weft/models.h>

#include "faults/trials.h"
#include "unit/scratch.h"

static wf_status finish(char *result) {
  wf_status status = result ? WF_OK : wf_last_status();
  free(result);
  return status;
}

static wf_status render(void) {
  const wf_chat_message messages[] = {{"user", "Hello"}};
  return finish(wf_chat_render(
      NULL, messages, 1, .variables = "{\"tools\": [{\"name\": \"a\"}]}",
      .chat_template = "{% for i in range(500) %}{{ messages }}{{ tools | tojson }}{% endfor %}"));
}

static wf_status resolve(void) { return finish(wf_hub_resolve("org/model")); }

TEST(rendering_survives) { assert_true(fail_each_allocation_of(render) > 3); }

#define COMMIT "0123456789012345678901234567890123456789"

TEST(resolving_survives) {
  setenv("HF_HUB_CACHE", ".", 1);
  setenv("HF_HUB_OFFLINE", "1", 1);
  const char *folders[] = {"models--org--model", "models--org--model/refs",
                           "models--org--model/snapshots", "models--org--model/snapshots/" COMMIT};
  for (int i = 0; i < 4; i++) assert_int_equal(mkdir(folders[i], 0777), 0);
  put_text("models--org--model/refs/main", COMMIT);
  put_text("models--org--model/snapshots/" COMMIT "/model.safetensors.index.json",
           "{\"weight_map\": {\"w\": \"a.safetensors\"}}");
  put_text("models--org--model/snapshots/" COMMIT "/a.safetensors", "a");
  assert_true(fail_each_allocation_of(resolve) > 3);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(rendering_survives),
                                     cmocka_unit_test(resolving_survives)};
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
