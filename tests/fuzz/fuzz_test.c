// Runs each target without libFuzzer: on its seeds, and then on mutants that are always the same.
//
// Usage: fuzz_test [TARGET]
//        fuzz_test --seeds TARGET FOLDER    writes its seeds, for libFuzzer to start from
#include <inttypes.h>

#include "fuzz/fuzz.h"
#include "unit/scratch.h"

static uint64_t random_state;

static size_t random_below(size_t limit) {
  random_state = random_state * 6364136223846793005U + 1442695040888963407U;
  return (size_t)(random_state >> 33) % limit;
}

static const wf_text *random_seed(void) {
  return &fuzz_seeds.items[random_below(fuzz_seeds.count)];
}

// Puts `count` bytes in place of the `removed` that start at `at`.
static void splice(wf_text *text, size_t at, size_t removed, const void *bytes, size_t count) {
  size_t end = (size_t)wf_min64(at + removed, text->length);
  wf_text result = {0};
  wf_text_append(&result, text->data, at);
  wf_text_append(&result, bytes, count);
  wf_text_append(&result, text->data + end, text->length - end);
  wf_text_free(text);
  *text = result;
}

static void mutate(wf_text *text) {
  static const uint64_t edges[] = {0,         1,          0x7f,       0x80,      0x7fff,
                                   INT32_MAX, 1ULL << 31, 1ULL << 62, INT64_MAX, UINT64_MAX};
  const wf_text *other = random_seed();
  size_t at = random_below(text->length + 1), from = random_below(other->length);
  size_t length = (size_t)wf_min64(1 + random_below(24), other->length - from);
  size_t width = (size_t)1 << random_below(4);
  uint64_t edge = edges[random_below(WF_COUNT_OF(edges))];
  char digits[24];
  switch (random_below(8)) {
  case 0: splice(text, at, 1, &(char){(char)(text->data[at] ^ 1 << random_below(8))}, 1); break;
  case 1: splice(text, at, 1, &(char){(char)(text->data[at] + random_below(5) - 2)}, 1); break;
  case 2: splice(text, at, width, &edge, width); break;
  case 3: splice(text, at, 1, digits, (size_t)sprintf(digits, "%" PRIu64, edge)); break;
  case 4: splice(text, at, length, other->data + from, length); break;
  case 5: splice(text, at, 0, other->data + from, length); break;
  case 6: splice(text, at, length, "", 0); break;
  default: splice(text, at, text->length, "", 0);
  }
}

// The copy has no byte to spare, so that a sanitizer sees any read past its end.
static void try_exactly(const fuzz_target *target, const wf_text *input) {
  uint8_t *copy = malloc(input->length ? input->length : 1);
  assert_non_null(copy);
  memcpy(copy, input->data, input->length);
  target->try_input(copy, input->length);
  free(copy);
}

static void drop_seeds(void) {
  while (fuzz_seeds.count) wf_text_free(&fuzz_seeds.items[--fuzz_seeds.count]);
}

static void run_target(void **state) {
  const fuzz_target *target = *state;
  drop_seeds();
  target->add_seeds();
  REQUIRE(fuzz_seeds.count > 0);
  size_t accepted_before = accepted_count;
  for (size_t i = 0; i < fuzz_seeds.count; i++) try_exactly(target, &fuzz_seeds.items[i]);
  size_t seeds = accepted_count - accepted_before;
  random_state = 1;
  for (int i = 0; i < target->mutant_count; i++) {
    const wf_text *seed = random_seed();
    wf_text mutant = {0};
    wf_text_append(&mutant, seed->data, seed->length);
    for (size_t left = 1 + random_below(2); left; left--) mutate(&mutant);
    try_exactly(target, &mutant);
    wf_text_free(&mutant);
  }
  size_t mutants = accepted_count - accepted_before - seeds;
  print_message("it accepts %zu of %zu seeds, and %zu of %d mutants\n", seeds, fuzz_seeds.count,
                mutants, target->mutant_count);
  // Otherwise the target does not get past the parser's first check, or never fails one.
  assert_true(2 * seeds > fuzz_seeds.count);
  assert_in_range(mutants, 1, target->mutant_count - 1);
}

static int write_seeds(const fuzz_target *target, const char *folder) {
  target->add_seeds();
  REQUIRE(chdir(folder) == 0);
  for (size_t i = 0; i < fuzz_seeds.count; i++) {
    char name[32];
    snprintf(name, sizeof name, "seed-%zu", i);
    put_bytes(name, "w", fuzz_seeds.items[i].data, fuzz_seeds.items[i].length);
  }
  return 0;
}

int main(int count, char **arguments) {
  bool writes = count == 4 && strcmp(arguments[1], "--seeds") == 0;
  const char *wanted = arguments[writes ? 2 : 1];
  struct CMUnitTest tests[fuzz_targets.count];
  size_t test_count = 0;
  for (size_t i = 0; i < fuzz_targets.count; i++) {
    fuzz_target *target = &fuzz_targets.items[i];
    if (wanted && strcmp(wanted, target->name) != 0) continue;
    if (writes) return write_seeds(target, arguments[3]);
    tests[test_count++] = (struct CMUnitTest){target->name, run_target, .initial_state = target};
  }
  if (test_count) return _cmocka_run_group_tests("fuzz", tests, test_count, NULL, NULL);
  fprintf(stderr, "there is no target called '%s'\n", wanted);
  return 2;
}
