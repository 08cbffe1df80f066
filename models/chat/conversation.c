// Picks a template, gives it its variables, and cuts its output where a message is to go on.
#include "chat/conversation.h"

#include <ctype.h>

#include "base/util.h"
#include "chat/jinja/evaluate.h"

static jinja_value member(jinja_run *run, const jinja_dict *dict, const char *name) {
  const jinja_value *found = jinja_get(run, dict, jinja_of_text(name));
  return found ? *found : jinja_none();
}

static void set_member(jinja_run *run, jinja_dict *dict, const char *name, jinja_value x) {
  jinja_put(run, dict, jinja_of_text(name), x);
}

// The same text, as if the template had written it.
static jinja_value trusted(jinja_value x) {
  if (x.kind == JINJA_STRING) x.string.buffer = NULL;
  return x;
}

static jinja_dict *read_variables(jinja_run *run, const char *text) {
  if (!text) return JINJA_NEW(run, jinja_dict);
  wf_json json;
  if (strlen(text) > JINJA_MAX_STRING) {
    jinja_fail(run, "the variables are longer than %d MiB", JINJA_MAX_STRING >> 20);
  }
  wf_status status = wf_json_parse(text, strlen(text), &run->arena, &json);
  if (status) {
    wf_fail(status == WF_MEMORY_ERROR ? status : WF_VALUE_ERROR, "[chat] the variables' JSON: %s",
            wf_last_error());
    jinja_abandon(run);
  }
  if (json.kind != WF_JSON_OBJECT) jinja_fail(run, "the variables must be a JSON object");
  return jinja_of_json(run, &json).dict;
}

static const char *choose_template(jinja_run *run, const wf_conversation *chat, bool has_tools) {
  const char *given = chat->options.chat_template, *source = NULL;
  if (chat->tokenizer && (given || has_tools)) {
    source = wf_tokenizer_chat_template(chat->tokenizer, given ? given : "tool_use");
  }
  if (!source) source = given ? given : wf_tokenizer_chat_template(chat->tokenizer, NULL);
  if (source) return source;
  jinja_fail(run,
             "the model has no default chat template: use an instruction-tuned model, give a "
             "template, or give it plain text");
}

static jinja_value text_field(jinja_run *run, const char *text, size_t index, const char *field) {
  if (!text) jinja_fail(run, "the %s of message %zu is NULL", field, index);
  size_t length = strlen(text);
  if (!wf_is_utf8(text, length))
    jinja_fail(run, "the %s of message %zu is not UTF-8", field, index);
  return jinja_of_data(run, text, length);
}

static jinja_value block_of(jinja_run *run, const char *type) {
  jinja_dict *block = JINJA_NEW(run, jinja_dict);
  set_member(run, block, "type", jinja_of_text(type));
  return jinja_of_dict(block);
}

static jinja_value as_blocks(jinja_run *run, size_t image_count, jinja_value text) {
  jinja_list blocks = {0};
  for (size_t i = 0; i < image_count; i++) jinja_push(run, &blocks, block_of(run, "image"));
  jinja_value last = block_of(run, "text");
  set_member(run, last.dict, "text", text);
  jinja_push(run, &blocks, last);
  return jinja_of_list(JINJA_LIST, blocks);
}

// A template that looks for images and never asks whether it has a string would lose a plain text.
static bool needs_blocks(const char *source) {
  return strstr(source, "'image'") && !strstr(source, "string");
}

static jinja_list given_messages(jinja_run *run, const wf_conversation *chat, jinja_value in_json,
                                 const char *source) {
  if (chat->count && jinja_is_given(in_json)) {
    jinja_fail(run, "there are messages in the variables too; give them in one place");
  }
  jinja_list messages = in_json.kind == JINJA_LIST ? in_json.list : (jinja_list){0};
  const size_t *image_counts = chat->options.image_counts;
  bool has_blocks = image_counts || needs_blocks(source);
  for (size_t i = 0; i < chat->count; i++) {
    jinja_dict *message = JINJA_NEW(run, jinja_dict);
    set_member(run, message, "role", text_field(run, chat->messages[i].role, i, "role"));
    jinja_value content = text_field(run, chat->messages[i].content, i, "content");
    if (has_blocks) content = as_blocks(run, image_counts ? image_counts[i] : 0, content);
    set_member(run, message, "content", content);
    jinja_push(run, &messages, jinja_of_dict(message));
  }
  if (!messages.count) jinja_fail(run, "the conversation must be a list of at least one message");
  return messages;
}

// Some templates build a control token from a role: '<|' + role + '|>'. That is allowed for the
// usual roles and for any word that the template has in quotes, but not for "end" or "im_end".
static bool is_role(jinja_run *run, jinja_string role, jinja_string source) {
  static const char *const usual[] = {"system",   "user",    "assistant",   "tool",  "developer",
                                      "function", "ipython", "observation", "model", "human"};
  for (size_t i = 0; i < WF_COUNT_OF(usual); i++) {
    if (jinja_spells(role, usual[i])) return true;
  }
  for (size_t i = 0; i < role.length; i++) {
    if (!isalnum((uint8_t)role.bytes[i]) && role.bytes[i] != '_') return false;
  }
  for (int64_t at = 0; role.length && (at = jinja_find(run, source, role, at + 1)) > 0;) {
    char before = source.bytes[at - 1];
    if ((before == '\'' || before == '"') && source.bytes[at + role.length] == before) return true;
  }
  return false;
}

// Leaves out members that are null, and gives reasoning both of the names that templates read.
static jinja_value prepare_message(jinja_run *run, jinja_value given, jinja_string source) {
  if (given.kind != JINJA_DICT) jinja_fail(run, "each message must be a JSON object");
  jinja_value reasoning = member(run, given.dict, "reasoning_content");
  if (!jinja_is_given(reasoning)) reasoning = member(run, given.dict, "thinking");
  if (!jinja_is_given(reasoning)) reasoning = member(run, given.dict, "reasoning");

  jinja_dict *message = JINJA_NEW(run, jinja_dict);
  if (jinja_is_given(reasoning)) set_member(run, message, "thinking", reasoning);
  for (size_t i = 0; i < given.dict->count; i++) {
    jinja_entry entry = given.dict->entries[i];
    if (jinja_is_given(entry.value)) jinja_put(run, message, entry.key, entry.value);
  }
  if (jinja_is_given(reasoning)) set_member(run, message, "reasoning_content", reasoning);
  jinja_value role = member(run, message, "role");
  if (role.kind == JINJA_STRING && is_role(run, role.string, source)) {
    set_member(run, message, "role", trusted(role));
  }
  return jinja_of_dict(message);
}

// Defines each name in the template, such as bos_token, that is a role of the tokenizer's. A caller
// who gives a standard one among the variables means a token too.
static void add_special_tokens(jinja_run *run, jinja_dict *variables, const wf_tokenizer *tokenizer,
                               const char *source) {
  static const char *const standard[] = {"bos_token", "eos_token", "unk_token", "sep_token",
                                         "pad_token", "cls_token", "mask_token"};
  for (size_t i = 0; i < WF_COUNT_OF(standard); i++) {
    jinja_value *given = jinja_get(run, variables, jinja_of_text(standard[i]));
    if (given) *given = trusted(*given);
  }
  for (const char *end = source; tokenizer && (end = strstr(end, "_token"));) {
    const char *start = end;
    end += strlen("_token");
    if (isalnum((uint8_t)*end) || *end == '_') continue;
    while (start > source && (isalnum((uint8_t)start[-1]) || start[-1] == '_')) start--;
    const char *name = jinja_terminated(run, (jinja_string){start, end - start, NULL});
    int32_t id = wf_tokenizer_role(tokenizer, name);
    const char *token = id < 0 ? NULL : wf_tokenizer_spell(tokenizer, id);
    if (token && !jinja_get(run, variables, jinja_of_text(name))) {
      set_member(run, variables, name, jinja_of_text(token));
    }
  }
}

// To continue a message, this is put after its text, and the output is cut where it comes out. The
// space at its end shows whether the template trims.
static const char END_MARK[] = "CONTINUE_FINAL_MESSAGE_TAG ";

// Marks the message's content, or its last block of text. Returns that text as it was.
static jinja_string mark_end(jinja_run *run, jinja_dict *message) {
  jinja_value *text = jinja_get(run, message, jinja_of_text("content"));
  if (text && text->kind == JINJA_LIST) {
    jinja_list blocks = text->list;
    text = NULL;
    for (size_t i = blocks.count; !text && i--;) {
      if (blocks.items[i].kind != JINJA_DICT) continue;
      text = jinja_get(run, blocks.items[i].dict, jinja_of_text("text"));
    }
  }
  if (!text || text->kind != JINJA_STRING)
    jinja_fail(run, "the last message has no text to continue");
  jinja_string unmarked = text->string;
  jinja_append_text(run, &text->string, END_MARK);
  return unmarked;
}

static jinja_string cut_at_mark(jinja_run *run, jinja_string output, jinja_string text) {
  jinja_string mark = jinja_literal(END_MARK);
  int64_t at = jinja_find_last(run, output, jinja_cut(mark, 0, mark.length - 1));
  if (at < 0 || jinja_find(run, output, jinja_strip(run, text, JINJA_BOTH, NULL), 0) < 0) {
    jinja_fail(run,
               "the last message cannot be continued: the template leaves it out or alters it");
  }
  jinja_string kept = jinja_cut(output, 0, at);
  return jinja_find(run, output, mark, at) == at ? kept : jinja_strip(run, kept, JINJA_RIGHT, NULL);
}

jinja_string wf_conversation_render(jinja_run *run, const wf_conversation *chat) {
  const wf_chat_options *options = &chat->options;
  if (options->now.is_set) run->now = options->now.value;
  jinja_dict *variables = read_variables(run, options->variables);
  jinja_value tools = member(run, variables, "tools");
  jinja_string source = jinja_literal(choose_template(run, chat, jinja_is_given(tools)));
  const jinja_node *statements = jinja_parse(run, source);
  run->line = 0;

  jinja_list given = given_messages(run, chat, member(run, variables, "messages"), source.bytes);
  jinja_list messages = {0};
  for (size_t i = 0; i < given.count; i++) {
    jinja_push(run, &messages, prepare_message(run, given.items[i], source));
  }
  bool continues = options->continue_final_message;
  jinja_string last_text = {0};
  if (continues) last_text = mark_end(run, messages.items[messages.count - 1].dict);
  set_member(run, variables, "messages", jinja_of_list(JINJA_LIST, messages));
  set_member(run, variables, "tools", tools);
  set_member(run, variables, "documents", member(run, variables, "documents"));
  if (!jinja_get(run, variables, jinja_of_text("add_generation_prompt"))) {
    bool opens_turn = !options->no_generation_prompt && !continues;
    set_member(run, variables, "add_generation_prompt", jinja_bool(opens_turn));
  }
  add_special_tokens(run, variables, chat->tokenizer, source.bytes);

  jinja_string output = jinja_capture(run, &(jinja_scope){*variables, NULL}, statements);
  run->line = 0;
  return continues ? cut_at_mark(run, output, last_text) : output;
}
