// `weft chat`: a conversation. One cache lasts through it, so each turn reads only what is new.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../output.h"
#include "input.h"
#include "progress.h"
#include "record.h"
#include "session.h"

// It owns the messages' contents. The session's images past theirs wait for the next message.
typedef struct conversation {
  wf_chat_message *messages;
  size_t *image_counts;
  size_t count;
} conversation;

static wf_status add_message(conversation *chat, const char *role, const char *content) {
  wf_chat_message *longer = realloc(chat->messages, (chat->count + 1) * sizeof *longer);
  if (longer) chat->messages = longer;
  size_t *counts = realloc(chat->image_counts, (chat->count + 1) * sizeof *counts);
  if (counts) chat->image_counts = counts;
  char *copy = longer && counts ? strdup(content) : NULL;
  if (!copy) return fail_for_memory();
  chat->image_counts[chat->count] = 0;
  chat->messages[chat->count++] = (wf_chat_message){role, copy};
  return WF_OK;
}

static void keep_messages(conversation *chat, size_t count) {
  while (chat->count > count) free((char *)chat->messages[--chat->count].content);
}

// Joins lines that end in a backslash. The message is NULL at the end of the input or after Ctrl-C.
static wf_status read_message(char **message) {
  wf_status status = read_line(">> ", message);
  for (size_t length; *message && (length = strlen(*message)) && (*message)[length - 1] == '\\';) {
    char *more, *joined = NULL;
    status = read_line(".. ", &more);
    if (!more && !status && !was_interrupted()) break;
    (*message)[length - 1] = '\n';
    if (more && asprintf(&joined, "%s%s", *message, more) < 0) {
      joined = NULL;
      status = fail_for_memory();
    }
    free(*message);
    free(more);
    *message = joined;
  }
  return status;
}

static size_t images_in(const conversation *chat) {
  size_t total = 0;
  for (size_t i = 0; i < chat->count; i++) total += chat->image_counts[i];
  return total;
}

static wf_generation *start_answer(session *active, conversation *chat) {
  chat->image_counts[chat->count - 1] = active->gallery.count - images_in(chat);
  active->chat.image_counts = active->gallery.count ? chat->image_counts : NULL;
  wf_prompt prompt = {0};
  bool failed = (wf_chat_tokenize)(active->tokenizer, chat->messages, chat->count, &prompt.tokens,
                                   &active->chat) ||
                insert_images(&active->gallery, &prompt);
  wf_generation *generation =
      failed ? NULL : (wf_generate_prompts)(active->lm, &prompt, 1, &active->options);
  wf_prompt_free(&prompt);
  return generation;
}

// What was said before Ctrl-C stays in the conversation. If that is nothing, the question goes too.
static wf_status answer(session *active, conversation *chat) {
  wf_generation *generation = start_answer(active, chat);
  active->options.seed.value = (int64_t)((uint64_t)active->options.seed.value + 1);

  record said = {0};
  wf_status status = WF_OK;
  for (const wf_generated *token; !status && (token = wf_generation_next(generation));) {
    status = record_token(&said, token);
    if (!print_piece(token) || was_interrupted()) break;
  }
  end_progress();
  if (generation) putchar('\n');
  fflush(stdout);
  explain_finish(said.finish);
  if (!status) status = wf_generation_status(generation);
  if (!status && said.count) print_speed(generation);
  if (!status && !said.count) keep_messages(chat, chat->count - 1);
  if (!status && said.count) status = add_message(chat, "assistant", text_of(&said));
  wf_generation_free(generation);
  free_record(&said);
  return status;
}

// A turn that fails leaves the conversation as it was.
static int take_turn(session *active, conversation *chat, const char *message) {
  size_t before = chat->count;
  if (!add_message(chat, "user", message) && !answer(active, chat)) return EXIT_SUCCESS;
  keep_messages(chat, before);
  keep_images(&active->gallery, images_in(chat));
  int status = report_failure();
  if (before > 1) fputs("/reset starts a new conversation.\n", stderr);
  return status;
}

// Whether a message is `word`, apart from blanks around it.
static bool says(const char *message, const char *word) {
  message += strspn(message, " \t");
  size_t length = strlen(word);
  return strncmp(message, word, length) == 0 && !message[length + strspn(message + length, " \t")];
}

// The path in "/image PATH", which loses the blanks and quotes around it; NULL for another message.
static char *image_path(char *message) {
  size_t length = strlen("/image");
  if (strncmp(message, "/image", length) != 0 || !strchr(" \t", message[length])) return NULL;
  char *path = message + length, *end = path + strlen(path);
  path += strspn(path, " \t");
  while (end > path && strchr(" \t", end[-1])) end--;
  if (end - path > 1 && strchr("'\"", *path) && end[-1] == *path) path++, end--;
  *end = 0;
  return path;
}

static int take_message(const invocation *call, session *active, conversation *chat,
                        char *message) {
  const char *path = image_path(message);
  if (!path) return take_turn(active, chat, message);
  wf_status status = *path && strcmp(path, "-") != 0
                         ? add_image(call, &active->gallery, path)
                         : wf_fail(WF_VALUE_ERROR, "/image takes the name of a file");
  return status ? report_failure() : EXIT_SUCCESS;
}

// Only at a terminal is Ctrl-C caught: a conversation from a pipe ends at it, as any filter does.
static int converse(const invocation *call, session *active, conversation *chat) {
  size_t opening = chat->count;
  bool is_interactive = isatty(STDIN_FILENO);
  if (is_interactive) {
    fputs("Ctrl-C stops an answer, /reset starts again, and /quit ends.\n", stderr);
  }
  int status = EXIT_SUCCESS;
  for (bool goes_on = true; goes_on && !ferror(stdout);) {
    forget_interrupt();
    char *message;
    if (is_interactive) catch_interrupts_of_input();
    if (read_message(&message)) return report_failure();
    if (is_interactive) catch_interrupts();
    if (!message) {
      if (is_interactive) fputc('\n', stderr);
      goes_on = was_interrupted();
    } else if (says(message, "/quit")) {
      goes_on = false;
    } else if (says(message, "/reset")) {
      keep_messages(chat, opening);
      keep_images(&active->gallery, 0);
    } else if (!says(message, "") && take_message(call, active, chat, message) && !is_interactive) {
      status = EXIT_FAILURE;
    }
    free(message);
  }
  return status;
}

static wf_status begin(session *active, conversation *chat) {
  if (!has_chat_template(active)) {
    return wf_fail(WF_VALUE_ERROR,
                   "this model has no chat template; give one with --chat-template, "
                   "choose an instruction-tuned model, or use `weft generate`");
  }
  active->options.cache = (wf_lm_cache_new)(active->lm, &active->cache_options);
  if (!active->options.cache) return wf_last_status();
  return active->system_prompt ? add_message(chat, "system", active->system_prompt) : WF_OK;
}

int run_chat(const invocation *call) {
  session active;
  conversation chat = {0};
  int status = open_session(call, &active);
  if (!status) status = begin(&active, &chat) ? report_failure() : converse(call, &active, &chat);
  keep_messages(&chat, 0);
  free(chat.messages);
  free(chat.image_counts);
  close_session(&active);
  return status;
}
