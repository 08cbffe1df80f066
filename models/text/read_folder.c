// The tokenizer of a Hugging Face folder, put together as AutoTokenizer does it.
#include <stdlib.h>
#include <weft/io.h>

#include "base/file.h"
#include "base/util.h"
#include "common/failure.h"
#include "common/folder.h"
#include "text/reader.h"

typedef struct folder {
  wf_tokenizer_reader reader;
  const char *path;
  wf_arena arena;  // for the small JSON files
  wf_json config;
  const char *class_name;
  const wf_tokenizer_class *class;
} folder;

// An empty object if the file is absent, or after a failure.
static wf_json read_json(folder *from, const char *name) {
  wf_json object = {0};
  if (!from->reader.status) {
    from->reader.status = wf_folder_read_json(from->path, name, &from->arena, &object);
  }
  return from->reader.status ? (wf_json){.kind = WF_JSON_OBJECT} : object;
}

// Runs `read` on a file's object, and names the file if that fails.
static void with_json(folder *from, const char *name, const wf_json *object,
                      void (*read)(wf_tokenizer_reader *reader, const wf_json *object)) {
  if (from->reader.status) return;
  read(&from->reader, object);
  if (from->reader.status) {
    wf_fail(from->reader.status, "%s/%s: %s", from->path, name, wf_last_error());
  }
}

static void read_json_with(folder *from, const char *name,
                           void (*read)(wf_tokenizer_reader *reader, const wf_json *object)) {
  wf_json object = read_json(from, name);
  with_json(from, name, &object, read);
}

typedef wf_status (*text_reader)(wf_tokenizer *tokenizer, wf_chars text, const char *name);

static wf_status read_source(wf_tokenizer *tokenizer, wf_bytes bytes, const char *name,
                             text_reader read) {
  static const char byte_order_mark[] = "\ufeff";
  wf_chars text = {bytes.size ? (const char *)bytes.data : "", bytes.size};
  if (!wf_is_utf8(text.data, text.length)) return wf_fail(WF_IO_ERROR, "the file is not UTF-8");
  if (wf_chars_start_with(text, WF_CHARS("version https://git-lfs"))) {
    return wf_fail(WF_IO_ERROR, "the file is %s", wf_impostor(bytes));
  }
  size_t start =
      wf_chars_start_with(text, wf_chars_of(byte_order_mark)) ? strlen(byte_order_mark) : 0;
  return read(tokenizer, wf_chars_cut(text, start, text.length), name);
}

static void read_text_with(folder *from, const char *name, text_reader read) {
  char path[PATH_MAX];
  if (from->reader.status || (from->reader.status = wf_folder_path(from->path, name, path))) return;
  wf_source *source = wf_source_open(path);
  wf_status status =
      source ? read_source(from->reader.tokenizer, source->bytes, name, read) : wf_last_status();
  wf_source_release(source);
  if (status) from->reader.status = wf_fail(status, "%s: %s", path, wf_last_error());
}

// Takes the first line from `text`, and returns it without the white space at its end.
static wf_chars take_line(wf_chars *text) {
  size_t end = 0;
  while (end < text->length && text->data[end] != '\n' && text->data[end] != '\r') end++;
  wf_chars line = {text->data, end}, rest = wf_chars_cut(*text, end, text->length);
  size_t ending = wf_chars_start_with(rest, WF_CHARS("\r\n")) ? 2 : rest.length > 0;
  *text = wf_chars_cut(rest, ending, rest.length);
  line.length = wf_skip_white_space_back(line, line.length);
  return line;
}

static wf_status read_merge_lines(wf_tokenizer *tokenizer, wf_chars text, const char *name) {
  (void)name;
  while (text.length) {
    wf_chars line = take_line(&text);
    if (!line.length || wf_chars_start_with(line, WF_CHARS("#version"))) continue;
    if (wf_tokenizer_add_merge_line(tokenizer, line)) return wf_last_status();
  }
  return WF_OK;
}

static wf_status read_token_lines(wf_tokenizer *tokenizer, wf_chars text, const char *name) {
  (void)name;
  for (int64_t id = 0; text.length; id++) {
    if (wf_vocabulary_add(&tokenizer->vocabulary, take_line(&text), id)) return wf_last_status();
  }
  return WF_OK;
}

// For a folder from before tokenizer.json, whose class alone says how to use its vocabulary.
static void read_older_files(folder *from) {
  bool is_bpe = wf_folder_has(from->path, "vocab.json") && wf_folder_has(from->path, "merges.txt");
  if (!is_bpe && !wf_folder_has(from->path, "vocab.txt")) {
    bool has_proto =
        wf_folder_has(from->path, "tokenizer.model") || wf_folder_has(from->path, "spiece.model");
    wf_reader_refuse(&from->reader, has_proto ? WF_UNSUPPORTED_ERROR : WF_IO_ERROR, "%s",
                     has_proto
                         ? "a SentencePiece model is not supported; save the tokenizer with "
                           "transformers, which writes a tokenizer.json"
                         : "there is no tokenizer.json, vocab.json with merges.txt, or vocab.txt");
    return;
  }
  if (!from->class_name) {
    from->class = wf_find_tokenizer_class(is_bpe ? "GPT2Tokenizer" : "BertTokenizer");
  }
  wf_word_model_kind kind = is_bpe ? WF_MODEL_BPE : WF_MODEL_WORDPIECE;
  if (!from->class || from->class->model != kind) {
    wf_reader_refuse(&from->reader, WF_UNSUPPORTED_ERROR,
                     "the class \"%.100s\" is not supported without a tokenizer.json",
                     from->class_name);
  }
  from->reader.tokenizer->model.kind = kind;
  if (is_bpe) read_json_with(from, "vocab.json", wf_read_vocabulary);
  read_text_with(from, is_bpe ? "merges.txt" : "vocab.txt",
                 is_bpe ? read_merge_lines : read_token_lines);
  if (!from->reader.status) from->reader.status = wf_tokenizer_seal_model(from->reader.tokenizer);
}

static void read_added_by_id(wf_tokenizer_reader *reader, const wf_json *config) {
  const wf_json *tokens =
      wf_optional_member(reader, config, "added_tokens_decoder", WF_JSON_OBJECT);
  for (size_t i = 0; tokens && i < tokens->count; i++) {
    const wf_json *token = &tokens->items[i];
    char *end;
    int64_t id = strtoll(token->key, &end, 10);
    if (end == token->key || *end || id < 0) {
      wf_reader_refuse(reader, WF_IO_ERROR, "the added token \"%.100s\" has no id", token->key);
    }
    wf_read_added_token(reader, token, id, false);
  }
}

static bool is_added(const wf_tokenizer *tokenizer, int32_t id) {
  return id >= 0 && tokenizer->flags.items[id] & WF_TOKEN_ADDED;
}

static void read_added_by_spelling(wf_tokenizer_reader *reader, const wf_json *tokens) {
  wf_tokenizer *tokenizer = reader->tokenizer;
  for (size_t i = 0; i < tokens->count && !reader->status; i++) {
    wf_chars spelling = {tokens->items[i].key, tokens->items[i].key_length};
    int64_t id = tokens->items[i].integer;
    if (tokens->items[i].kind != WF_JSON_INTEGER) {
      wf_reader_refuse(reader, WF_IO_ERROR, "the added token \"%.100s\" has no id", spelling.data);
    } else if (!is_added(tokenizer, wf_vocabulary_find(&tokenizer->vocabulary, spelling))) {
      reader->status = wf_tokenizer_add_token(tokenizer, spelling, WF_TOKEN_NORMALIZED, &id);
    }
  }
}

// Makes a string, or an object with "content", a special token. One that was added keeps its other
// flags. Returns its id, or -1.
static int32_t read_special(wf_tokenizer_reader *reader, const wf_json *value) {
  wf_tokenizer *tokenizer = reader->tokenizer;
  bool is_string = value->kind == WF_JSON_STRING;
  if (value->kind == WF_JSON_NULL) return -1;
  wf_chars spelling = wf_chars_of_json(
      is_string ? value : wf_needed_member(reader, value, "content", WF_JSON_STRING));
  if (reader->status) return -1;
  int64_t id = wf_vocabulary_find(&tokenizer->vocabulary, spelling);
  if (is_added(tokenizer, (int32_t)id)) {
    tokenizer->flags.items[id] |= WF_TOKEN_SPECIAL;
  } else if (is_string) {
    reader->status = wf_tokenizer_add_token(tokenizer, spelling, WF_TOKEN_SPECIAL, &id);
  } else {
    id = wf_read_added_token(reader, value, -1, true);
  }
  return reader->status ? -1 : (int32_t)id;
}

static void read_role(wf_tokenizer_reader *reader, const char *name, const wf_json *value) {
  int32_t id = read_special(reader, value);
  if (!reader->status) reader->status = wf_tokenizer_add_role(reader->tokenizer, name, id);
}

// The roles that every tokenizer has, in the order in which new tokens get their ids.
static const char *const common_roles[] = {"bos_token", "eos_token", "unk_token", "sep_token",
                                           "pad_token", "cls_token", "mask_token"};

static void read_common_role(folder *from, const wf_json *map, const char *name) {
  const wf_json *value = wf_json_get(map, name);
  if (!value) value = wf_json_get(&from->config, name);
  if (value) read_role(&from->reader, name, value);
  for (size_t i = 0; !value && from->class && from->class->roles[i][0]; i++) {
    const char *spelling = from->class->roles[i][1];
    wf_json fallback = {.kind = WF_JSON_STRING, .string = spelling, .count = strlen(spelling)};
    if (strcmp(from->class->roles[i][0], name) == 0) read_role(&from->reader, name, &fallback);
  }
}

// Roles such as "image_token", and special tokens that have none.
static void read_other_specials(wf_tokenizer_reader *reader, const wf_json *object) {
  for (size_t i = 0; i < object->count; i++) {
    const wf_json *member = &object->items[i];
    const char *key = member->key, *ending = strrchr(key, '_');
    bool is_role = ending && strcmp(ending, "_token") == 0 &&
                   (member->kind == WF_JSON_STRING || wf_json_get(member, "content"));
    for (size_t k = 0; k < WF_COUNT_OF(common_roles); k++)
      is_role &= strcmp(key, common_roles[k]) != 0;
    if (is_role) read_role(reader, key, member);
    if (strcmp(key, "additional_special_tokens") != 0 && strcmp(key, "extra_special_tokens") != 0) {
      continue;
    }
    for (size_t k = 0; member->kind == WF_JSON_ARRAY && k < member->count; k++) {
      read_special(reader, &member->items[k]);
    }
    for (size_t k = 0; member->kind == WF_JSON_OBJECT && k < member->count; k++) {
      read_role(reader, member->items[k].key, &member->items[k]);
    }
  }
}

// "added_tokens_decoder" took the place of two older files.
static void read_special_tokens(folder *from) {
  wf_json map = {.kind = WF_JSON_OBJECT};
  if (wf_json_get(&from->config, "added_tokens_decoder")) {
    with_json(from, "tokenizer_config.json", &from->config, read_added_by_id);
  } else {
    read_json_with(from, "added_tokens.json", read_added_by_spelling);
    map = read_json(from, "special_tokens_map.json");
  }
  for (size_t i = 0; i < WF_COUNT_OF(common_roles) && !from->reader.status; i++) {
    read_common_role(from, &map, common_roles[i]);
    if (from->reader.status) {
      wf_fail(from->reader.status, "%s: %s", common_roles[i], wf_last_error());
    }
  }
  with_json(from, "tokenizer_config.json", &from->config, read_other_specials);
  with_json(from, "special_tokens_map.json", &map, read_other_specials);
}

static void add_template(wf_tokenizer_reader *reader, wf_chars name, const wf_json *source) {
  if (source->kind != WF_JSON_STRING) {
    wf_reader_refuse(reader, WF_IO_ERROR, "a chat template is not a string");
  }
  if (reader->status) return;
  reader->status = wf_tokenizer_add_template(reader->tokenizer, name, wf_chars_of_json(source));
}

// "chat_template" is a string, a list of objects with a name, or an object from names to strings.
static void read_templates(wf_tokenizer_reader *reader, const wf_json *object) {
  const wf_json *value = wf_json_get(object, "chat_template");
  if (!value || value->kind == WF_JSON_NULL) return;
  if (value->kind != WF_JSON_ARRAY && value->kind != WF_JSON_OBJECT) {
    add_template(reader, WF_CHARS("default"), value);
    return;
  }
  for (size_t i = 0; i < value->count; i++) {
    const wf_json *item = &value->items[i];
    if (value->kind == WF_JSON_OBJECT) {
      add_template(reader, wf_chars_of(item->key), item);
    } else {
      add_template(reader, wf_chars_of_json(wf_needed_member(reader, item, "name", WF_JSON_STRING)),
                   wf_needed_member(reader, item, "template", WF_JSON_STRING));
    }
  }
}

#define TEMPLATE_FOLDER "additional_chat_templates"
#define TEMPLATE_ENDING ".jinja"

static wf_status read_template_file(wf_tokenizer *tokenizer, wf_chars text, const char *file) {
  const char *slash = strchr(file, '/');
  wf_chars name = slash ? (wf_chars){slash + 1, strlen(slash + 1) - strlen(TEMPLATE_ENDING)}
                        : WF_CHARS("default");
  return wf_tokenizer_add_template(tokenizer, name, text);
}

static wf_status read_folder_entry(const char *name, void *context) {
  folder *from = context;
  char path[PATH_MAX];
  if (*name == '.' || !wf_ends_with(name, TEMPLATE_ENDING)) return WF_OK;
  from->reader.status = wf_folder_path(TEMPLATE_FOLDER, name, path);
  read_text_with(from, path, read_template_file);
  return from->reader.status;
}

static void read_template_folder(folder *from) {
  char path[PATH_MAX];
  if (from->reader.status ||
      (from->reader.status = wf_folder_path(from->path, TEMPLATE_FOLDER, path)))
    return;
  from->reader.status = wf_folder_each(path, read_folder_entry, from);
}

// Each source overrides the ones before it.
static void read_chat_templates(folder *from) {
  read_json_with(from, "chat_template.json", read_templates);
  with_json(from, "tokenizer_config.json", &from->config, read_templates);
  if (wf_folder_has(from->path, "chat_template" TEMPLATE_ENDING)) {
    read_text_with(from, "chat_template" TEMPLATE_ENDING, read_template_file);
  }
  read_template_folder(from);
}

// With a tokenizer.json, its post-processor has the say instead of "add_bos_token".
static void apply_settings(folder *from, bool has_json) {
  wf_tokenizer_reader *reader = &from->reader;
  wf_tokenizer *tokenizer = reader->tokenizer;
  if (from->class) from->class->build(reader, &from->config);
  if (wf_flag_member(reader, &from->config, "clean_up_tokenization_spaces", false) &&
      tokenizer->model.kind != WF_MODEL_BPE) {
    WF_ADD_STEP(&tokenizer->decoder, WF_STEP_FUSE);
    wf_add_cleanup(&tokenizer->decoder, false);
  }
  const char *before = NULL, *after = NULL;
  if (from->class && from->class->after) {
    before = from->class->before;
    after = from->class->after;
  } else if (!has_json) {
    before = wf_flag_member(reader, &from->config, "add_bos_token", false) ? "bos_token" : NULL;
    after = wf_flag_member(reader, &from->config, "add_eos_token", false) ? "eos_token" : NULL;
  }
  if (!reader->status && (before || after)) {
    reader->status = wf_tokenizer_frame_with(tokenizer, before, after);
  }
}

static void read_folder(folder *from) {
  from->config = read_json(from, "tokenizer_config.json");
  wf_json model_config = read_json(from, "config.json");
  from->class_name = wf_choose_tokenizer_class(&from->reader, &from->config, &model_config);
  from->class = wf_find_tokenizer_class(from->class_name);
  bool has_json = wf_folder_has(from->path, "tokenizer.json");
  if (has_json) {
    read_json_with(from, "tokenizer.json", wf_read_tokenizer_json);
  } else {
    read_older_files(from);
  }
  if (from->class && !wf_tokenizer_class_fits(from->class, from->reader.tokenizer)) {
    from->class = NULL;
  }
  read_special_tokens(from);
  read_chat_templates(from);
  if (!from->reader.status) apply_settings(from, has_json);
}

// A GGUF file or a tokenizer.json.
static wf_status read_file(folder *from) {
  wf_source *source = wf_source_open(from->path);
  if (!source) return wf_last_status();
  bool is_gguf = source->bytes.size >= 4 && memcmp(source->bytes.data, "GGUF", 4) == 0;
  wf_source_release(source);
  if (is_gguf) {
    wf_dict *file = wf_load(from->path);
    wf_status status =
        file ? wf_read_gguf_tokenizer(from->reader.tokenizer, file) : wf_last_status();
    wf_dict_free(file);
    return status;
  }
  wf_json file;
  if (wf_read_json_object(from->path, &from->arena, &file)) return wf_last_status();
  wf_read_tokenizer_json(&from->reader, &file);
  return from->reader.status;
}

static wf_tokenizer *load_path(const char *path) {
  folder from = {.reader.tokenizer = wf_tokenizer_new(), .path = path};
  if (!from.reader.tokenizer) return wf_out_of_memory("tokenizer_load"), NULL;
  if (wf_is_folder(path)) {
    read_folder(&from);
  } else {
    from.reader.status = read_file(&from);
  }
  wf_arena_free(&from.arena);
  return wf_tokenizer_conclude(from.reader.tokenizer, from.reader.status, "tokenizer_load", path);
}

wf_tokenizer *(wf_tokenizer_load)(const char *model, const wf_tokenizer_load_options *options) {
  wf_tokenizer_load_options given;
  wf_copy_options(&given, sizeof given, options);
  if (!model) return wf_missing("tokenizer_load", "model"), NULL;
  char *path = wf_find_model(model, given.hub, true);
  wf_tokenizer *tokenizer = path ? load_path(path) : NULL;
  free(path);
  return tokenizer;
}
