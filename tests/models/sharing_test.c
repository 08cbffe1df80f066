// Threads that share a model, from its first use on, get what one thread gets from its own copy.
#include <pthread.h>

#include "models/tiny_embedders.h"
#include "models/tiny_speech.h"
#include "models/tiny_vision.h"

enum { THREAD_COUNT = 3 };

// Each thread asks something else. A failure is an error array, since cmocka is for one thread.
typedef wf_array (*question)(const void *model, int which);

typedef struct asker {
  question ask;
  const void *model;
  int which;
  wf_array answer;
} asker;

static void *run_asker(void *argument) {
  asker *a = argument;
  a->answer = wf_retain(a->ask(a->model, a->which));
  WF_EVAL(a->answer);
  return NULL;
}

// The two models have the same made-up weights.
static void compare(question ask, const void *shared, const void *own) {
  asker askers[THREAD_COUNT];
  pthread_t threads[THREAD_COUNT];
  for (int i = 0; i < THREAD_COUNT; i++) {
    askers[i] = (asker){ask, shared, i, NULL};
    assert_int_equal(pthread_create(&threads[i], NULL, run_asker, &askers[i]), 0);
  }
  for (int i = 0; i < THREAD_COUNT; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < THREAD_COUNT; i++)
    assert_alike(wf_autorelease(askers[i].answer), ask(own, i));
}

static wf_array sampled_tokens(const void *lm, int which) {
  wf_tokens prompt = {(int32_t[]){5, 9, 2, 7, 4}, 3 + (size_t)which};
  wf_generation *generation = wf_generate_tokens(
      lm, &prompt, 1, .max_tokens = WF_INT(4), .ignore_end_tokens = true,
      .sampling = WF_SAMPLING(.temperature = WF_FLOAT(1)), .seed = WF_INT(which), .logprobs = true);
  wf_array all = FLOATS(0);
  for (const wf_generated *token; (token = wf_generation_next(generation));)
    all = wf_concatenate(WF_ARRAYS(all, FLOATS((float)token->id, token->logprob)), 0);
  if (wf_generation_status(generation)) all = wf_last_error_array();
  wf_generation_free(generation);
  return all;
}

TEST(threads_share_a_language_model) {
  const char *const architectures[] = {GEMMA, QWEN3_5};
  for (size_t i = 0; i < sizeof architectures / sizeof *architectures; i++) {
    wf_lm *shared = tiny_lm(architectures[i]), *own = tiny_lm(architectures[i]);
    compare(sampled_tokens, shared, own);
    wf_lm_free(shared);
    wf_lm_free(own);
  }
}

static wf_array vectors(const void *embedder, int which) {
  return wf_embed(embedder, TEXTS + which, 3);
}

TEST(threads_share_an_embedder) {
  put_embedder(ENCODER("bert"));
  wf_embedder *shared = load_embedder(), *own = load_embedder();
  compare(vectors, shared, own);
  wf_embedder_free(shared);
  wf_embedder_free(own);
}

static wf_array segment_figures(const void *speech, int which) {
  wf_transcription *t =
      wf_transcribe_samples(speech, tiny_sound(300 + 50 * which), TINY_RATE, GREEDY);
  wf_array all = FLOATS(0);
  for (const wf_segment *s; (s = wf_transcription_next(t));)
    all = wf_concatenate(WF_ARRAYS(all, FLOATS((float)s->id_count, (float)s->mean_logprob)), 0);
  if (wf_transcription_status(t)) all = wf_last_error_array();
  wf_transcription_free(t);
  return all;
}

TEST(threads_share_a_speech_model) {
  const char *settings = "`max_target_positions`: 12, `decoder_layers`: 1";
  wf_speech *shared = tiny_whisper(settings), *own = tiny_whisper(settings);
  compare(segment_figures, shared, own);
  wf_speech_free(shared);
  wf_speech_free(own);
}

static wf_array best_class(const void *model, int which) {
  wf_class best;
  if (wf_classify(model, tiny_image(20, 30, (uint64_t)which), &best, 1))
    return wf_last_error_array();
  return FLOATS((float)best.id, (float)best.probability);
}

TEST(threads_share_a_classifier) {
  wf_image_model *shared = tiny_image_model(RESNET), *own = tiny_image_model(RESNET);
  compare(best_class, shared, own);
  wf_image_model_free(shared);
  wf_image_model_free(own);
}

static wf_array image_embedding(const void *vision, int which) {
  wf_prompt prompt = {0};
  if (wf_vision_encode(vision, tiny_image(24, 48, (uint64_t)which), &prompt))
    return wf_last_error_array();
  wf_array values = wf_autorelease(wf_retain(prompt.embedded[0].values));
  wf_prompt_free(&prompt);
  return values;
}

TEST(threads_share_a_vision_tower) {
  wf_vision *shared = tiny_vision(IDEFICS3), *own = tiny_vision(IDEFICS3);
  compare(image_embedding, shared, own);
  wf_vision_free(shared);
  wf_vision_free(own);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(threads_share_a_language_model), cmocka_unit_test(threads_share_an_embedder),
      cmocka_unit_test(threads_share_a_speech_model), cmocka_unit_test(threads_share_a_classifier),
      cmocka_unit_test(threads_share_a_vision_tower)};
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
