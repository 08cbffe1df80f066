// Chat templates' messages and limits. tests/python compares their output with transformers'.
#include <pthread.h>
#include <stdlib.h>
#include <weft/models.h>

#include "base/text.h"
#include "base/util.h"
#include "unit/testing.h"

static const wf_chat_message HELLO[] = {{"user", "Hello"}};

static void assert_text(char *text, const char *expected) {
  if (!text) fail_msg("%s", wf_last_error());
  assert_string_equal(text, expected);
  free(text);
}

static void assert_refused(const char *text, const char *message) {
  assert_null(text);
  assert_fails(wf_last_status(), WF_VALUE_ERROR, message);
}

static char *render(const char *source) {
  return wf_chat_render(NULL, HELLO, 1, .chat_template = source);
}

// `start`, `piece` so many times, and `end`.
static char *render_repeated(const char *start, const char *piece, int times, const char *end) {
  wf_text source = {0};
  wf_text_printf(&source, "%s", start);
  for (int i = 0; i < times; i++) wf_text_append(&source, piece, strlen(piece));
  wf_text_printf(&source, "%s", end);
  char *text = render(source.data);
  wf_text_free(&source);
  return text;
}

TEST(the_date_can_be_given) {
  setenv("TZ", "UTC", 1);
  assert_text(
      wf_chat_render(NULL, HELLO, 1, .chat_template = "{{ strftime_now('%-d %b %Y, %H%%%z') }}",
                     .now = WF_INT(951827696)),
      "29 Feb 2000, 12%");
}

TEST(errors_name_their_line) {
  static const char *const rows[][2] = {
      {"a\r\n\r\n{{ raise_exception('100%s wrong') }}", "line 3 of the template: 100%s wrong"},
      {"{#\n#}{{ 'a\n' }}\n{{ tool.name }}", "line 4 of the template: 'tool' is undefined"},
      {"{% macro f() %}\n{{ 'a' + 1 }}{% endmacro %}\n{{ f() }}",
       "line 2 of the template: expected a string"},
      {"\n{{ 1 | nothing }}", "line 2 of the template: there is no filter 'nothing'"},
      {"{% for x in y %}\n{% endif %}", "line 2 of the template: expected 'endfor', not 'endif'"},
      {"\n{{ 1\n\n", "line 2 of the template: '{{' is not closed"},
      {"{% import 'x' as y %}", "the tag 'import' is unknown"},
      {"{{ 2 ** 63 }}", "does not fit in 64 bits"},
      {"\xff", "the template is not UTF-8"},
  };
  for (size_t i = 0; i < WF_COUNT_OF(rows); i++) assert_refused(render(rows[i][0]), rows[i][1]);
}

TEST(bad_conversations_are_refused) {
  assert_refused(wf_chat_render(NULL, NULL, 0, .chat_template = ""), "at least one message");
  assert_refused(wf_chat_render(NULL, &(wf_chat_message){.role = "user"}, 1, .chat_template = ""),
                 "the content of message 0 is NULL");
  const wf_chat_message latin[] = {{"user", "caf\xe9"}};
  assert_refused(wf_chat_render(NULL, latin, 1, .chat_template = ""), "not UTF-8");
  static const char *const rows[][2] = {{"{'a': 1}", "line 1, column 2"},
                                        {"[]", "must be a JSON object"},
                                        {"{\"messages\": []}", "in one place"},
                                        {"{\"a\": \"\\u0000\"}", "holds a NUL"}};
  for (size_t i = 0; i < WF_COUNT_OF(rows); i++) {
    assert_refused(
        wf_chat_render(NULL, HELLO, 1, .chat_template = "{{ a }}", .variables = rows[i][0]),
        rows[i][1]);
  }
}

#define NAMESPACE(start, times, next)                                                     \
  "{% set n = namespace(x=" start ") %}{% for i in range(" times ") %}{% set n.x = " next \
  " %}{% endfor %}"

TEST(a_template_cannot_run_away) {
  static const char *const rows[][2] = {
      {"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "nest over 500 deep"},
      {"{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}", "nest over 500 deep"},
      {"{% set n = namespace() %}{% set n.x = n %}{{ n }}", "nest over 500 deep"},
      {NAMESPACE("0", "5000", "[n.x]") "{{ n.x | tojson }}", "nest over 500 deep"},
      {NAMESPACE("0", "99", "[n.x, n.x]") "{{ n.x == n.x }}", "steps"},
      {NAMESPACE("'ab'", "99", "n.x + n.x"), "longer than 16 MiB"},
      {NAMESPACE("[0]", "99", "n.x + n.x"), "256 MiB of memory"},
      {"{% set r = range(99999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}",
       "steps"},
      {"{% set s = 'a' * 999999 %}{% for i in range(99999) %}{{ 'b' in s }}{% endfor %}", "steps"},
      {"{{ range(100001) }}", "over 100000 items"},
      {"{{ '%999999999d' % 1 }}", "too large"},
  };
  for (size_t i = 0; i < WF_COUNT_OF(rows); i++) assert_refused(render(rows[i][0]), rows[i][1]);
}

TEST(a_source_cannot_exhaust_the_stack) {
  assert_refused(render_repeated("", "{% if 1 %}", 5000, ""), "nest over 100 deep");
  assert_refused(render_repeated("{{ ", "not ", 5000, "1 }}"), "nest over 100 deep");
  assert_refused(render_repeated("{{ ", "-", 5000, "1 }}"), "nest over 100 deep");
  assert_refused(render_repeated("{{ 1", " + 1", 5000, " }}"), "nest over 500 deep");
  assert_refused(render_repeated("", "0123456789abcdef", 1 << 16, "!"), "longer than 1 MiB");
  assert_text(render_repeated("{% if 0 %}", "{% elif 0 %}", 5000, "{% else %}a{% endif %}"), "a");
}

// The recursions with the largest frames.
static void *recurse_deeply(void *refused) {
  *(int *)refused += !render_repeated("{{ 'a' | map(", "'map', ", 3000, ") | list }}");
  *(int *)refused += !render(
      "{% set n = namespace() %}{% for x in range(3000) if not n.l or n.l.length %}{% set n.l = "
      "loop %}{% endfor %}");
  *(int *)refused += !render("{% macro f(a=f()) %}{% endmacro %}{{ f() }}");
  *(int *)refused +=
      !render("{% macro f() %}{{ [[[[[[[[[[[[f()]]]]]]]]]]]] }}{% endmacro %}{{ f() }}");
  return NULL;
}

TEST(the_deepest_template_fits_a_small_stack) {
#if !defined(__OPTIMIZE__) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || \
    defined(__clang__)
  enum { STACK_SIZE = 8 << 20 };  // frames may be instrumented
#else
  enum { STACK_SIZE = 512 << 10 };
#endif
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_SIZE);
  pthread_t thread;
  int refused = 0;
  assert_int_equal(pthread_create(&thread, &attributes, recurse_deeply, &refused), 0);
  pthread_join(thread, NULL);
  pthread_attr_destroy(&attributes);
  assert_int_equal(refused, 4);
}

TEST(adding_to_a_string_or_a_list_in_a_loop_is_linear) {
  assert_text(render(NAMESPACE("''", "100000", "n.x + 'abcde' ~ 'fghij'") "{{ n.x | length }}"),
              "1000000");
  assert_text(render(NAMESPACE("[]", "100000", "n.x + [i]") "{{ n.x[-1] }}"), "99999");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_date_can_be_given),
      cmocka_unit_test(errors_name_their_line),
      cmocka_unit_test(bad_conversations_are_refused),
      cmocka_unit_test(a_template_cannot_run_away),
      cmocka_unit_test(a_source_cannot_exhaust_the_stack),
      cmocka_unit_test(the_deepest_template_fits_a_small_stack),
      cmocka_unit_test(adding_to_a_string_or_a_list_in_a_loop_is_linear),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
