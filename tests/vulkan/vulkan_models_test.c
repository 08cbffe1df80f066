// LeNet-5 trains and a language model generates on Vulkan as on the CPU, with no op sent there.
#include "models/tiny_lm.h"
#include "unit/lavapipe.h"

enum { BATCH = 4, STEPS = 4, TOKENS = 6 };

static const wf_device cpu = {WF_CPU, 0}, vulkan = {WF_VULKAN, 0};

static wf_array lenet_loss(wf_params *p, const wf_array *batch, void *dtype) {
  wf_array x = wf_div(wf_astype(batch[0], *(wf_dtype *)dtype), 255);
  x = wf_max_pool2d(wf_relu(wf_nn_conv2d(p, "conv1", x, .channels = 6, .kernel = 5)), .window = 2);
  x = wf_max_pool2d(wf_relu(wf_nn_conv2d(p, "conv2", x, .channels = 16, .kernel = 5)), .window = 2);
  x = wf_relu(wf_nn_linear(p, "fc1", wf_flatten(x, .from = 1), .features = 128));
  x = wf_relu(wf_nn_linear(p, "fc2", x, .features = 84));
  return wf_mean(wf_cross_entropy(wf_nn_linear(p, "out", x, .features = 10), batch[1]));
}

static void train(wf_device device, wf_dtype dtype, double losses[STEPS]) {
  static uint8_t pixels[BATCH * 28 * 28];
  for (size_t i = 0; i < sizeof pixels; i++) pixels[i] = (uint8_t)(i * i / 7);
  assert_ok(wf_set_default_device(device));
  wf_params *params = wf_params_new(.seed = 1);
  wf_optimizer *adam = wf_adam(4e-3);
  for (int step = 0; step < STEPS; step++) {
    WF_SCOPE;
    wf_array batch[] = {wf_from_data(pixels, sizeof pixels, WF_UINT8, WF_SHAPE(BATCH, 28, 28, 1)),
                        INTS(3, 1, 4, 9)};
    losses[step] = wf_item(evaluated(wf_train_step(lenet_loss, params, adam, batch, 2, &dtype)));
  }
  wf_optimizer_free(adam);
  wf_params_free(params);
}

static void check_training(wf_dtype dtype, double tolerance) {
  double wanted[STEPS], got[STEPS];
  train(cpu, dtype, wanted);
  wf_statistics before = statistics();
  train(vulkan, dtype, got);
  assert_int_equal(statistics().fallbacks, before.fallbacks);
  assert_true(statistics().kernels > before.kernels);
  assert_true(got[STEPS - 1] < got[0] - 0.1);
  for (int i = 0; i < STEPS; i++) assert_float_equal(got[i], wanted[i], tolerance * wanted[i]);
}

TEST(lenet_trains_in_float32) { check_training(WF_FLOAT32, 1e-4); }
TEST(lenet_trains_in_bfloat16) { check_training(WF_BFLOAT16, 1e-2); }

static void generate(wf_device device, int32_t ids[TOKENS]) {
  assert_ok(wf_set_default_device(device));
  wf_lm *lm = tiny_lm(LLAMA
                      ", \"dtype\": \"float32\", \"eos_token_id\": null, "
                      "\"num_hidden_layers\": 1, \"tie_word_embeddings\": false");
  const wf_tokens prompt = {(int32_t[]){5, 17, 2}, 3};
  wf_generation *generation = wf_generate_tokens(lm, &prompt, 1, .max_tokens = WF_INT(TOKENS));
  for (int i = 0; i < TOKENS; i++) {
    const wf_generated *token = wf_generation_next(generation);
    assert_ok(!token);
    ids[i] = token->id;
  }
  wf_generation_free(generation);
  wf_lm_free(lm);
}

TEST(a_language_model_generates_the_same_tokens) {
  int32_t wanted[TOKENS], got[TOKENS];
  generate(cpu, wanted);
  wf_statistics before = statistics();
  generate(vulkan, got);
  assert_int_equal(statistics().fallbacks, before.fallbacks);
  assert_true(statistics().kernels > before.kernels);
  assert_memory_equal(got, wanted, sizeof got);
}

int main(void) {
  if (wf_device_count(WF_VULKAN) == 0) {
    printf("skipped: %s\n", wf_last_error());
    return 77;
  }
  const struct CMUnitTest tests[] = {cmocka_unit_test(lenet_trains_in_float32),
                                     cmocka_unit_test(lenet_trains_in_bfloat16),
                                     cmocka_unit_test(a_language_model_generates_the_same_tokens)};
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
