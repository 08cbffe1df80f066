// Chat templates, rendered with the variables that the seeds name.
#include <weft/models/chat.h>

#include "fuzz/fuzz.h"

static void add_seeds(void) {
  add_line_seeds("data/jinja/statements.txt", "", "");
  add_line_seeds("data/jinja/expressions.txt", "{{ ", " }}");
}

FUZZ_TARGET(jinja, add_seeds, 10000)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const char variables[] =
      "{\"s\": \"  Añb <i>'q' ß-x(y)\\tΣ İ\\r\\n\\u2028z🌍 \", \"huge\": 18446744073709551615,"
      " \"d\": {\"b\": 1, \"A\": [1.5, null, true, {}], \"items\": \"é\", \"e\": []},"
      " \"numbers\": [3, -1, 2.5, 0, 3], \"words\": [\"b\", \"A\", \"a\", \"C\"],"
      " \"tree\": [{\"n\": 1, \"c\": [{\"n\": 2, \"c\": [{\"n\": 3}]}]}, {\"n\": 4}]}";
  static const wf_chat_message messages[] = {
      {"system", " Be brief. "}, {"user", "héllo\n🌍"}, {"assistant", "<think>a</think>b"}};
  char *source = input_text(data, size);
  char *text = wf_chat_render(NULL, messages, WF_COUNT_OF(messages), .chat_template = source,
                              .variables = variables, .now = WF_INT(0));
  is_accepted(text);
  free(text);
  free(source);
  return 0;
}
