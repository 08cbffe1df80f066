// Each implementation of the hub's hashes, on the examples of FIPS 180.
#include "hub/digest.h"

#include "base/util.h"
#include "unit/testing.h"

static void assert_hash(wf_digest_kind kind, const char *piece, int times, const char *expected) {
  wf_digest digest = wf_digest_start(kind);
  for (int i = 0; i < times; i++) wf_digest_add(&digest, piece, strlen(piece));
  char text[WF_DIGEST_TEXT_SIZE];
  wf_digest_finish(&digest, text);
  assert_string_equal(text, expected);
}

TEST(hashes_have_their_published_values) {
  char hundred[101] = "";
  memset(hundred, 'a', 100);
  const struct {
    const char *piece;
    int times;
    const char *sha1, *sha256;
  } rows[] = {
      {"", 1, "da39a3ee5e6b4b0d3255bfef95601890afd80709",
       "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"},
      {"abc", 1, "a9993e364706816aba3e25717850c26c9cd0d89d",
       "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"},
      {"abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq", 1,
       "84983e441c3bd26ebaae4aa1f95129e5e54670f1",
       "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1"},
      {hundred, 10000, "34aa973cd4c4daa4f61eeb2bdbad27316534016f",
       "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0"},
  };
  for (size_t i = 0; i < WF_COUNT_OF(rows); i++) {
    assert_hash(WF_SHA1, rows[i].piece, rows[i].times, rows[i].sha1);
    assert_hash(WF_SHA256, rows[i].piece, rows[i].times, rows[i].sha256);
    assert_hash(WF_SHA256_PORTABLE, rows[i].piece, rows[i].times, rows[i].sha256);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(hashes_have_their_published_values)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
