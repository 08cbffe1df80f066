// A conversation as the prompt that a model expects, through its Jinja chat template.
#ifndef WEFT_MODELS_CHAT_H
#define WEFT_MODELS_CHAT_H

#include <weft/models/tokenizer.h>

typedef struct wf_chat_message {
  const char *role;  // such as "system", "user" or "assistant"
  const char *content;
} wf_chat_message;

typedef struct wf_chat_options {
  size_t size;

  // Jinja source, or the name of one of the tokenizer's templates. The default is its "tool_use"
  // template if there are tools, and otherwise its default one.
  const char *chat_template;

  // A JSON object of further variables, such as "tools" or "enable_thinking". With no messages
  // given, it may hold "messages" of any form that the template takes.
  const char *variables;

  bool no_generation_prompt;    // do not open the assistant's turn at the end
  bool continue_final_message;  // end within the last message, for the model to go on with it
  bool parse_special;           // text in messages that spells a special token becomes that token
  wf_optional_int now;          // seconds since 1970, for templates that print the date

  // For each message, how many images come before its text. The template is then given each
  // content as a list of blocks, and writes a placeholder for each image (models/vision.h).
  const size_t *image_counts;
} wf_chat_options;

// The text that transformers' apply_chat_template gives; NULL on failure. `tokenizer` may be NULL
// if the options have a template.
WF_API char *wf_chat_render(const wf_tokenizer *tokenizer, const wf_chat_message *messages,
                            size_t count, const wf_chat_options *options);

// Replaces `*tokens` with the ids of that text. Special tokens come from the template alone: none
// is added around it, and what a message spells stays text.
WF_API wf_status wf_chat_tokenize(const wf_tokenizer *tokenizer, const wf_chat_message *messages,
                                  size_t count, wf_tokens *tokens, const wf_chat_options *options);

#ifdef WF_SUGAR
#define wf_chat_render(...) WF_CALL_3(wf_chat_render, wf_chat_options, __VA_ARGS__, )
#define wf_chat_tokenize(...) WF_CALL_4(wf_chat_tokenize, wf_chat_options, __VA_ARGS__, )
#endif

#endif
