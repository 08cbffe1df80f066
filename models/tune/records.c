// Examples from JSON records, and from files that have one on each line.
#include <stdlib.h>
#include <string.h>
#include <weft/models/chat.h>

#include "base/file.h"
#include "common/failure.h"
#include "common/json_edit.h"
#include "common/json_print.h"
#include "lm/model.h"
#include "tune/examples.h"

#define REFUSE(...) wf_fail(WF_VALUE_ERROR, __VA_ARGS__)
#define ONE_A_LINE "a record must be a JSON object on a line of its own, as `jq -c` prints it"

// A record on its way to being an example.
typedef struct record {
  const wf_lm *lm;
  const wf_lm_examples_options *options;
  wf_arena arena;
  wf_json object;
  wf_tokens whole, prompt;  // the second is empty unless prompts are masked
  size_t unlabelled;        // how many "input_ids" come before the first that has a label
} record;

// Tables that are exported as JSON have nulls where a record lacks a column.
static const wf_json *member(const wf_json *object, const char *key) {
  const wf_json *value = wf_json_get(object, key);
  return value && value->kind != WF_JSON_NULL ? value : NULL;
}

static wf_status check_string(const wf_json *value) {
  return value->kind == WF_JSON_STRING ? WF_OK : REFUSE("\"%s\" must be a string", value->key);
}

static wf_status tokenize(const record *entry, const char *text, size_t length, bool parse_special,
                          wf_tokens *tokens) {
  return wf_tokenize(wf_lm_tokenizer(entry->lm), text, tokens, .length = WF_INT((int64_t)length),
                     .parse_special = parse_special);
}

// A text that does not end teaches a model never to stop.
static wf_status add_end(record *entry) {
  int32_t end = wf_tokenizer_role(entry->lm->tokenizer, "eos_token");
  if (end < 0 && entry->lm->info.end_token_count) end = entry->lm->info.end_tokens[0];
  wf_tokens *tokens = &entry->whole;
  if (end < 0 || (tokens->count && tokens->ids[tokens->count - 1] == end)) return WF_OK;
  int32_t *longer = realloc(tokens->ids, (tokens->count + 1) * sizeof *longer);
  if (!longer) return wf_no_memory();
  longer[tokens->count++] = end;
  tokens->ids = longer;
  return WF_OK;
}

static wf_status read_text(record *entry, const wf_json *text) {
  if (check_string(text) || tokenize(entry, text->string, text->count, true, &entry->whole)) {
    return wf_last_status();
  }
  return add_end(entry);
}

// A list of integers with one for each of `ids`, which the record need not have.
static wf_status check_beside(const wf_json *list, const wf_json *ids) {
  bool fits = !list || (list->kind == WF_JSON_ARRAY && list->count == ids->count);
  for (size_t i = 0; list && fits && i < list->count; i++) {
    fits = list->items[i].kind == WF_JSON_INTEGER;
  }
  return fits ? WF_OK : REFUSE("\"%s\" must have an integer for each token id", list->key);
}

// As for transformers, padding has a mask of 0, and what is not predicted has a label of -100.
static wf_status read_ids(record *entry, const wf_json *list) {
  enum { IGNORED = -100 };
  static const char wanted[] = "\"input_ids\" must be a list of token ids";
  const wf_json *mask = member(&entry->object, "attention_mask");
  const wf_json *labels = member(&entry->object, "labels");
  if (list->kind != WF_JSON_ARRAY) return REFUSE(wanted);
  if (check_beside(mask, list) || check_beside(labels, list)) return wf_last_status();
  if (!(entry->whole.ids = malloc((list->count + 1) * sizeof(int32_t)))) return wf_no_memory();
  size_t count = 0;
  for (size_t i = 0; i < list->count; i++) {
    const wf_json *id = &list->items[i];
    if (id->kind != WF_JSON_INTEGER || id->integer < 0 || id->integer > INT32_MAX) {
      return REFUSE(wanted);
    }
    if (mask && !mask->items[i].integer) continue;
    entry->whole.ids[count++] = (int32_t)id->integer;
    int64_t label = labels ? labels->items[i].integer : id->integer;
    if (label == IGNORED) continue;
    if (!entry->whole.count) entry->unlabelled = entry->whole.count = count - 1;
    if (label != id->integer || ++entry->whole.count != count) {
      return REFUSE("\"labels\" must be the ids, with -100 only before and after one run of them");
    }
  }
  return WF_OK;
}

// The first `count` messages through the template, with the record's tools.
static wf_status render(record *entry, wf_json messages, size_t count, bool opens_turn,
                        wf_tokens *tokens) {
  wf_problem problem = {0};
  const wf_json_editor editor = {&entry->arena, &problem};
  const wf_json *tools = member(&entry->object, "tools");
  wf_json variables = {.kind = WF_JSON_OBJECT};
  messages.count = count;
  wf_json_set(&editor, &variables, "messages", messages);
  if (tools) wf_json_set(&editor, &variables, "tools", *tools);
  wf_text text = {0};
  wf_json_print(&text, &variables);
  wf_status status =
      problem.status || text.failed
          ? wf_no_memory()
          : wf_chat_tokenize(wf_lm_tokenizer(entry->lm), NULL, 0, tokens, .variables = text.data,
                             .chat_template = entry->options->chat_template,
                             .no_generation_prompt = !opens_turn,
                             .parse_special = entry->options->parse_special);
  wf_text_free(&text);
  return status;
}

// A template prints nothing for a member that is absent, so a misspelt one would go unnoticed.
static wf_status check_messages(const wf_json *messages) {
  if (messages->kind != WF_JSON_ARRAY || !messages->count) {
    return REFUSE("\"%s\" must be a list of at least one message", messages->key);
  }
  for (size_t i = 0; i < messages->count; i++) {
    const wf_json *message = &messages->items[i];
    const wf_json *role = member(message, "role"), *content = member(message, "content");
    bool has_content = content ? content->kind == WF_JSON_STRING || content->kind == WF_JSON_ARRAY
                               : member(message, "tool_calls") != NULL;
    if (role && role->kind == WF_JSON_STRING && has_content) continue;
    return REFUSE("message %zu must be an object with the strings \"role\" and \"content\"", i + 1);
  }
  return WF_OK;
}

static wf_status read_chat(record *entry, const wf_json *messages) {
  size_t count = messages->count;
  if (check_messages(messages) || render(entry, *messages, count, false, &entry->whole)) {
    return wf_last_status();
  }
  if (!entry->options->mask_prompt || count == 1) return WF_OK;
  bool answers = strcmp(member(&messages->items[count - 1], "role")->string, "assistant") == 0;
  return render(entry, *messages, count - 1, answers, &entry->prompt);
}

// For a model with no chat template, the completion just follows the prompt.
static wf_status read_joined(record *entry, const wf_json *prompt, const wf_json *completion) {
  char *both = wf_arena_alloc(&entry->arena, prompt->count + completion->count + 1);
  if (!both) return wf_no_memory();
  memcpy(both, prompt->string, prompt->count);
  memcpy(both + prompt->count, completion->string, completion->count);
  bool parses = entry->options->parse_special;
  if (tokenize(entry, both, prompt->count + completion->count, parses, &entry->whole) ||
      (entry->options->mask_prompt &&
       tokenize(entry, both, prompt->count, parses, &entry->prompt))) {
    return wf_last_status();
  }
  return add_end(entry);
}

static wf_status read_completion(record *entry, const wf_json *prompt, const wf_json *completion) {
  const wf_tokenizer *tokenizer = wf_lm_tokenizer(entry->lm);
  if (!tokenizer || check_string(prompt) || check_string(completion)) return wf_last_status();
  if (!entry->options->chat_template && !wf_tokenizer_chat_template(tokenizer, NULL)) {
    return read_joined(entry, prompt, completion);
  }
  wf_problem problem = {0};
  const wf_json_editor editor = {&entry->arena, &problem};
  wf_json turns[2] = {{.kind = WF_JSON_OBJECT}, {.kind = WF_JSON_OBJECT}};
  for (int i = 0; i < 2; i++) {
    wf_json_set(&editor, &turns[i], "role", wf_json_of_text(i ? "assistant" : "user"));
    wf_json_set(&editor, &turns[i], "content", i ? *completion : *prompt);
  }
  if (problem.status) return wf_problem_raise(&problem);
  return read_chat(entry, &(wf_json){.kind = WF_JSON_ARRAY, .count = 2, .items = turns});
}

static wf_status read_record(record *entry) {
  const wf_lm_examples_options *options = entry->options;
  if (entry->object.kind != WF_JSON_OBJECT) return REFUSE(ONE_A_LINE);
  const wf_json *prompt = member(&entry->object, options->prompt_key),
                *text = member(&entry->object, options->text_key);
  const wf_json *completion = member(&entry->object, options->completion_key);
  const wf_json *messages = member(&entry->object, options->messages_key),
                *ids = member(&entry->object, "input_ids");
  if (prompt && completion) return read_completion(entry, prompt, completion);
  if (messages) return read_chat(entry, messages);
  if (!text && !ids) {
    return REFUSE("the record has no \"%s\", no \"%s\", and not both \"%s\" and \"%s\"",
                  options->text_key, options->messages_key, options->prompt_key,
                  options->completion_key);
  }
  bool has_labels = ids && member(&entry->object, "labels");
  if (options->mask_prompt && !has_labels) return REFUSE("a plain text has no prompt to mask");
  return ids ? read_ids(entry, ids) : read_text(entry, text);
}

// A token may straddle the prompt's end, and a template may open an answer in another way than it
// prints one. So the prompt is what the two have in common.
static size_t prompt_length(const record *entry) {
  size_t length = entry->unlabelled;
  while (length < entry->prompt.count && length < entry->whole.count &&
         entry->prompt.ids[length] == entry->whole.ids[length]) {
    length++;
  }
  return length;
}

static wf_status add_record(wf_lm_examples *examples, const char *text, size_t length) {
  record entry = {.lm = examples->lm, .options = &examples->options};
  wf_status status = wf_json_parse(text, length, &entry.arena, &entry.object);
  if (!status) status = read_record(&entry);
  if (!status) {
    status = wf_add_example(examples, entry.whole.ids, entry.whole.count, prompt_length(&entry));
  }
  wf_tokens_free(&entry.whole);
  wf_tokens_free(&entry.prompt);
  wf_arena_free(&entry.arena);
  return status;
}

wf_status wf_lm_examples_add_json(wf_lm_examples *examples, const char *text) {
  if (!examples) return wf_missing("lm_examples_add_json", "set of examples");
  if (!text) return REFUSE("[lm_examples_add_json] the record is NULL");
  wf_status status = add_record(examples, text, strlen(text));
  return status ? wf_fail(status, "[lm_examples_add_json] %s", wf_last_error()) : WF_OK;
}

// The parser counts lines within the record, which has only one.
static wf_status blame_line(wf_status status, size_t number) {
  static const char own[] = "line 1, ";
  const char *cause = wf_last_error();
  if (strncmp(cause, own, strlen(own)) != 0) return wf_fail(status, "line %zu: %s", number, cause);
  return wf_fail(status, "line %zu, %s", number, cause + strlen(own));
}

// A JSON array of records, or a record that was printed over several lines, would "end too soon".
static wf_status add_line(wf_lm_examples *examples, const char *line, const char *end) {
  const char *first = line;
  while (first < end && (*first == ' ' || *first == '\t')) first++;
  if (first == end) return WF_OK;
  if (*first == '[' || (*first == '{' && first + 1 == end)) return REFUSE(ONE_A_LINE);
  return add_record(examples, line, (size_t)(end - line));
}

static wf_status add_lines(wf_lm_examples *examples, wf_bytes bytes) {
  const char *line = (const char *)bytes.data, *end = line + bytes.size;
  if (bytes.size >= 2 && (!memcmp(line, "\xff\xfe", 2) || !memcmp(line, "\xfe\xff", 2))) {
    return wf_fail(WF_IO_ERROR, "the file is UTF-16; save it as UTF-8");
  }
  const char *impostor = bytes.size ? wf_impostor(bytes) : NULL;
  if (impostor) return wf_fail(WF_IO_ERROR, "the file is %s", impostor);
  if (bytes.size >= 3 && !memcmp(line, "\xef\xbb\xbf", 3)) line += 3;
  for (size_t number = 1; line < end; number++) {
    const char *stop = line;
    while (stop < end && *stop != '\n' && *stop != '\r') stop++;
    wf_status status = add_line(examples, line, stop);
    if (status) return blame_line(status, number);
    line = stop + (stop < end) + (end - stop > 1 && stop[0] == '\r' && stop[1] == '\n');
  }
  return WF_OK;
}

wf_status wf_lm_examples_read(wf_lm_examples *examples, const char *path) {
  if (!examples) return wf_missing("lm_examples_read", "set of examples");
  if (!path) return REFUSE("[lm_examples_read] the path is NULL");
  const wf_lm_examples before = *examples;
  wf_source *source = wf_source_open(path);
  wf_status status = source ? add_lines(examples, source->bytes) : wf_last_status();
  wf_source_release(source);
  if (!status) return WF_OK;
  examples->ids.count = before.ids.count;
  examples->list.count = before.list.count;
  examples->cut = before.cut;
  examples->left_out = before.left_out;
  return wf_fail(status, "[lm_examples_read] %s: %s", path, wf_last_error());
}
