// A user's program for libweft-models. The second call needs the libraries that it links to.
#include <stdlib.h>
#include <string.h>
#include <weft/models.h>

int main(void) {
  wf_chat_message message = {"user", "Hi"};
  char *text = wf_chat_render(NULL, &message, 1, .chat_template = "{{ messages[0].content }}!");
  bool is_right = text && strcmp(text, "Hi!") == 0 && !wf_tokenizer_load("./absent");
  free(text);
  return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
