// The model, added tokens and post-processor of tokenizer.json.
#include "base/util.h"
#include "text/reader.h"

void wf_read_vocabulary(wf_tokenizer_reader *reader, const wf_json *object) {
  wf_vocabulary *vocabulary = &reader->tokenizer->vocabulary;
  wf_reader_allocated(reader, wf_vocabulary_reserve(vocabulary, object->count));
  for (size_t i = 0; i < object->count && !reader->status; i++) {
    const wf_json *token = &object->items[i];
    if (token->kind == WF_JSON_INTEGER) {
      reader->status =
          wf_vocabulary_add(vocabulary, (wf_chars){token->key, token->key_length}, token->integer);
    } else {
      wf_reader_refuse(reader, WF_IO_ERROR, "the id of \"%.100s\" is no whole number", token->key);
    }
  }
}

// Whether `value` is a list of a string and one more item.
static bool is_pair(const wf_json *value) {
  return value->kind == WF_JSON_ARRAY && value->count == 2 && value->items->kind == WF_JSON_STRING;
}

static void read_merges(wf_tokenizer_reader *reader, const wf_json *list) {
  wf_tokenizer *tokenizer = reader->tokenizer;
  wf_reader_allocated(reader, wf_pairs_reserve(&tokenizer->model.merges, list->count));
  for (size_t i = 0; i < list->count && !reader->status; i++) {
    const wf_json *merge = &list->items[i];
    if (merge->kind == WF_JSON_STRING) {
      if (wf_chars_start_with(wf_chars_of_json(merge), WF_CHARS("#version"))) continue;
      reader->status = wf_tokenizer_add_merge_line(tokenizer, wf_chars_of_json(merge));
    } else if (is_pair(merge) && merge->items[1].kind == WF_JSON_STRING) {
      reader->status = wf_tokenizer_add_merge(tokenizer, wf_chars_of_json(&merge->items[0]),
                                              wf_chars_of_json(&merge->items[1]));
    } else {
      wf_reader_refuse(reader, WF_IO_ERROR, "merge %zu is not two tokens", i);
    }
  }
}

// The vocabulary of any model but Unigram, and its unknown token.
static void read_tokens(wf_tokenizer_reader *reader, const wf_json *model) {
  wf_tokenizer *tokenizer = reader->tokenizer;
  wf_read_vocabulary(reader, wf_needed_member(reader, model, "vocab", WF_JSON_OBJECT));
  const wf_json *unknown = wf_optional_member(reader, model, "unk_token", WF_JSON_STRING);
  if (!unknown) return;
  tokenizer->model.options.needs_unknown = true;
  tokenizer->model.options.unknown =
      wf_vocabulary_find(&tokenizer->vocabulary, wf_chars_of_json(unknown));
}

static void read_bpe(wf_tokenizer_reader *reader, const wf_json *model) {
  wf_word_options *options = &reader->tokenizer->model.options;
  const wf_json *dropout = wf_json_get(model, "dropout");
  if (dropout && ((dropout->kind == WF_JSON_FLOAT && dropout->real != 0) ||
                  (dropout->kind == WF_JSON_INTEGER && dropout->integer != 0))) {
    wf_reader_refuse(reader, WF_UNSUPPORTED_ERROR, "\"dropout\" is not supported");
  }
  options->fuse_unknown = wf_flag_member(reader, model, "fuse_unk", false);
  options->byte_fallback = wf_flag_member(reader, model, "byte_fallback", false);
  options->ignore_merges = wf_flag_member(reader, model, "ignore_merges", false);
  options->prefix = wf_text_member(reader, model, "continuing_subword_prefix", "");
  options->suffix = wf_text_member(reader, model, "end_of_word_suffix", "");
  read_tokens(reader, model);
  read_merges(reader, wf_needed_member(reader, model, "merges", WF_JSON_ARRAY));
}

static void read_wordpiece(wf_tokenizer_reader *reader, const wf_json *model) {
  wf_word_options *options = &reader->tokenizer->model.options;
  options->prefix = wf_text_member(reader, model, "continuing_subword_prefix", "##");
  options->longest_word = (size_t)wf_count_member(reader, model, "max_input_chars_per_word", 100);
  read_tokens(reader, model);
}

static void read_unigram(wf_tokenizer_reader *reader, const wf_json *object) {
  wf_word_model *model = &reader->tokenizer->model;
  wf_vocabulary *vocabulary = &reader->tokenizer->vocabulary;
  const wf_json *list = wf_needed_member(reader, object, "vocab", WF_JSON_ARRAY);
  int64_t unknown = wf_count_member(reader, object, "unk_id", -1);
  if (unknown >= (int64_t)list->count) wf_reader_refuse(reader, WF_IO_ERROR, "\"unk_id\" is no id");
  model->options.unknown = (int32_t)unknown;
  model->options.byte_fallback = wf_flag_member(reader, object, "byte_fallback", false);
  wf_reader_allocated(reader, wf_vocabulary_reserve(vocabulary, list->count) &&
                                  WF_RESERVE(&model->scores, list->count));
  for (size_t i = 0; i < list->count && !reader->status; i++) {
    const wf_json *token = &list->items[i], *score = is_pair(token) ? &token->items[1] : NULL;
    if (!score || (score->kind != WF_JSON_FLOAT && score->kind != WF_JSON_INTEGER)) {
      wf_reader_refuse(reader, WF_IO_ERROR, "token %zu is not a string and a score", i);
      return;
    }
    model->scores.items[model->scores.count++] =
        score->kind == WF_JSON_FLOAT ? score->real : (double)score->integer;
    reader->status = wf_vocabulary_add(vocabulary, wf_chars_of_json(token->items), (int64_t)i);
  }
}

// Older files name no type.
static const char *model_type(wf_tokenizer_reader *reader, const wf_json *model) {
  const wf_json *type = wf_optional_member(reader, model, "type", WF_JSON_STRING);
  const wf_json *vocabulary = wf_json_get(model, "vocab");
  if (type) return type->string;
  if (wf_json_get(model, "merges")) return "BPE";
  if (vocabulary && vocabulary->kind == WF_JSON_ARRAY) return "Unigram";
  return wf_json_get(model, "max_input_chars_per_word") ? "WordPiece" : "WordLevel";
}

static void read_model(wf_tokenizer_reader *reader, const wf_json *model) {
  static const struct {
    const char *type;
    wf_word_model_kind kind;
    void (*read)(wf_tokenizer_reader *reader, const wf_json *model);
  } models[] = {{"BPE", WF_MODEL_BPE, read_bpe},
                {"WordPiece", WF_MODEL_WORDPIECE, read_wordpiece},
                {"Unigram", WF_MODEL_UNIGRAM, read_unigram},
                {"WordLevel", WF_MODEL_WORDLEVEL, read_tokens}};
  const char *type = model_type(reader, model);
  for (size_t i = 0; i < WF_COUNT_OF(models); i++) {
    if (strcmp(type, models[i].type) != 0) continue;
    reader->tokenizer->model.kind = models[i].kind;
    models[i].read(reader, model);
    if (!reader->status) reader->status = wf_tokenizer_seal_model(reader->tokenizer);
    return;
  }
  wf_reader_refuse(reader, WF_UNSUPPORTED_ERROR, "the model \"%.100s\" is not supported", type);
}

int32_t wf_read_added_token(wf_tokenizer_reader *reader, const wf_json *token, int64_t id,
                            bool is_special) {
  is_special |= wf_flag_member(reader, token, "special", false);
  unsigned flags = is_special ? WF_TOKEN_SPECIAL : 0;
  if (wf_flag_member(reader, token, "normalized", !is_special)) flags |= WF_TOKEN_NORMALIZED;
  if (wf_flag_member(reader, token, "single_word", false)) flags |= WF_TOKEN_SINGLE_WORD;
  if (wf_flag_member(reader, token, "lstrip", false)) flags |= WF_TOKEN_STRIPS_LEFT;
  if (wf_flag_member(reader, token, "rstrip", false)) flags |= WF_TOKEN_STRIPS_RIGHT;
  wf_chars content = wf_chars_of_json(wf_needed_member(reader, token, "content", WF_JSON_STRING));
  if (!reader->status)
    reader->status = wf_tokenizer_add_token(reader->tokenizer, content, flags, &id);
  return reader->status ? -1 : (int32_t)id;
}

// The most ids on either side of the text, and the most items in a template.
enum { FRAME_LIMIT = 1024 };

static void limit_frame(wf_tokenizer_reader *reader, size_t count) {
  if (count <= FRAME_LIMIT) return;
  wf_reader_refuse(reader, WF_UNSUPPORTED_ERROR, "the post-processor adds more than %d tokens",
                   FRAME_LIMIT);
}

// Puts an id in at `place`.
static void add_to_frame(wf_tokenizer_reader *reader, wf_id_list *side, size_t place,
                         const wf_json *id) {
  limit_frame(reader, side->count + 1);
  if (!id || id->kind != WF_JSON_INTEGER || id->integer < 0 || id->integer >= WF_TOKEN_LIMIT) {
    wf_reader_refuse(reader, WF_IO_ERROR, "a token of the post-processor has no id");
  } else if (wf_reader_allocated(reader, WF_RESERVE(side, side->count + 1))) {
    memmove(side->items + place + 1, side->items + place,
            (side->count++ - place) * sizeof(int32_t));
    side->items[place] = (int32_t)id->integer;
  }
}

static const wf_json *id_of_pair(wf_tokenizer_reader *reader, const wf_json *object,
                                 const char *key) {
  const wf_json *pair = wf_needed_member(reader, object, key, WF_JSON_ARRAY);
  return is_pair(pair) ? &pair->items[1] : NULL;
}

static void read_template(wf_tokenizer_reader *reader, const wf_json *object) {
  wf_token_frame *frame = &reader->tokenizer->frame;
  const wf_json *items = wf_needed_member(reader, object, "single", WF_JSON_ARRAY);
  const wf_json *tokens = wf_optional_member(reader, object, "special_tokens", WF_JSON_OBJECT);
  size_t texts = 0, before = 0;
  limit_frame(reader, items->count);
  for (size_t i = 0; i < items->count && !reader->status; i++) {
    if (wf_json_get(&items->items[i], "Sequence")) {
      texts++;
      continue;
    }
    const wf_json *item =
        wf_needed_member(reader, &items->items[i], "SpecialToken", WF_JSON_OBJECT);
    const char *name = wf_needed_member(reader, item, "id", WF_JSON_STRING)->string;
    const wf_json *token = wf_needed_member(reader, tokens, name, WF_JSON_OBJECT);
    const wf_json *ids = wf_needed_member(reader, token, "ids", WF_JSON_ARRAY);
    for (size_t k = 0; k < ids->count; k++) {
      add_to_frame(reader, texts ? &frame->after : &frame->before,
                   texts ? frame->after.count : before++, &ids->items[k]);
    }
  }
  if (texts == 1) return;
  wf_reader_refuse(reader, WF_UNSUPPORTED_ERROR, "the post-processor has the text %zu times",
                   texts);
}

// Each processor's tokens go around those of the ones before it.
static void read_post_processor(wf_tokenizer_reader *reader, const wf_json *object) {
  wf_token_frame *frame = &reader->tokenizer->frame;
  const char *type = wf_needed_member(reader, object, "type", WF_JSON_STRING)->string;
  if (strcmp(type, "TemplateProcessing") == 0) {
    read_template(reader, object);
  } else if (strcmp(type, "BertProcessing") == 0 || strcmp(type, "RobertaProcessing") == 0) {
    add_to_frame(reader, &frame->before, 0, id_of_pair(reader, object, "cls"));
    add_to_frame(reader, &frame->after, frame->after.count, id_of_pair(reader, object, "sep"));
  } else if (strcmp(type, "Sequence") == 0) {
    const wf_json *list = wf_needed_member(reader, object, "processors", WF_JSON_ARRAY);
    for (size_t i = 0; i < list->count; i++) read_post_processor(reader, &list->items[i]);
  } else if (strcmp(type, "ByteLevel") != 0) {  // which changes only offsets
    wf_reader_refuse(reader, WF_UNSUPPORTED_ERROR, "the post-processor \"%.100s\" is not supported",
                     type);
  }
}

void wf_read_tokenizer_json(wf_tokenizer_reader *reader, const wf_json *file) {
  read_model(reader, wf_needed_member(reader, file, "model", WF_JSON_OBJECT));
  wf_read_text_steps(reader, file);
  const wf_json *added = wf_optional_member(reader, file, "added_tokens", WF_JSON_ARRAY);
  for (size_t i = 0; added && i < added->count; i++) {
    const wf_json *token = &added->items[i];
    wf_read_added_token(reader, token, wf_count_member(reader, token, "id", -1), false);
  }
  const wf_json *processor = wf_optional_member(reader, file, "post_processor", WF_JSON_OBJECT);
  if (processor) read_post_processor(reader, processor);
}
