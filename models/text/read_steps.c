// The normaliser, pre-tokenizer and decoder of tokenizer.json, as steps.
#include "base/util.h"
#include "text/reader.h"

// One object with a "type", and the list that its steps go to.
typedef struct component {
  wf_tokenizer_reader *reader;
  const wf_json *object;
  const char *type;
  wf_text_steps *steps;
} component;

static bool is(const component *part, const char *type) { return strcmp(part->type, type) == 0; }

static bool flag(const component *part, const char *key, bool fallback) {
  return wf_flag_member(part->reader, part->object, key, fallback);
}

static wf_chars text(const component *part, const char *key, const char *fallback) {
  return wf_text_member(part->reader, part->object, key, fallback);
}

static wf_chars character(const component *part, const char *key) {
  wf_chars value = text(part, key, NULL);
  size_t end = 0;
  if (value.length) wf_next_character(value, &end);
  if (!end || end < value.length) {
    wf_reader_refuse(part->reader, WF_IO_ERROR, "\"%s\" is not one character", key);
  }
  return value;
}

// The place of a member's value among `names`.
static int choice(const component *part, const char *key, const char *fallback,
                  const char *const *names) {
  wf_chars value = text(part, key, fallback);
  for (int i = 0; names[i]; i++) {
    if (wf_chars_equal(value, wf_chars_of(names[i]))) return i;
  }
  wf_reader_refuse(part->reader, WF_UNSUPPORTED_ERROR, "the %s \"%.100s\" is not supported", key,
                   value.data);
  return 0;
}

static wf_delimiters delimiters(const component *part, const char *fallback) {
  static const char *const names[] = {"Removed",        "Isolated",   "MergedWithPrevious",
                                      "MergedWithNext", "Contiguous", NULL};
  return (wf_delimiters)choice(part, "behavior", fallback, names);
}

static wf_space_prefix space_prefix(const component *part) {
  static const char *const names[] = {"always", "first", "never", NULL};
  if (!flag(part, "add_prefix_space", true)) return WF_PREFIX_NEVER;
  return (wf_space_prefix)choice(part, "prepend_scheme", "always", names);
}

static wf_pattern pattern(const component *part) {
  const wf_json *object = wf_needed_member(part->reader, part->object, "pattern", WF_JSON_OBJECT);
  bool is_regex = wf_json_get(object, "Regex");
  return (wf_pattern){
      .source = wf_text_member(part->reader, object, is_regex ? "Regex" : "String", NULL),
      .is_regex = is_regex};
}

static wf_chars from_base64(const component *part, const wf_json *digits) {
  static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  char *bytes = wf_arena_alloc(&part->reader->tokenizer->arena, digits->count / 4 * 3 + 3);
  if (!wf_reader_allocated(part->reader, bytes)) return WF_CHARS("");
  size_t length = 0;
  uint32_t bits = 0;
  for (size_t i = 0; i < digits->count && digits->string[i] != '='; i++) {
    const char *digit = memchr(alphabet, digits->string[i], sizeof alphabet - 1);
    if (!digit) {
      wf_reader_refuse(part->reader, WF_IO_ERROR, "\"%s\" is not base64", digits->key);
      break;
    }
    bits = bits << 6 | (uint32_t)(digit - alphabet);
    if (i % 4) bytes[length++] = (char)(bits >> (6 - i % 4 * 2));
  }
  return (wf_chars){bytes, length};
}

// Each of the next three says whether it knows the type.
static bool read_normalizer(const component *part) {
  static const struct {
    const char *type;
    wf_text_step_kind kind;
  } plain[] = {{"NFC", WF_STEP_NFC},
               {"NFD", WF_STEP_NFD},
               {"NFKC", WF_STEP_NFKC},
               {"NFKD", WF_STEP_NFKD},
               {"Nmt", WF_STEP_NMT_CLEAN},
               {"StripAccents", WF_STEP_DROP_MARKS},
               {"Lowercase", WF_STEP_LOWERCASE},
               {"ByteLevel", WF_STEP_SPELL_BYTES}};
  for (size_t i = 0; i < WF_COUNT_OF(plain); i++) {
    if (!is(part, plain[i].type)) continue;
    WF_ADD_STEP(part->steps, plain[i].kind);
    return true;
  }
  if (is(part, "BertNormalizer")) {
    bool lowercase = flag(part, "lowercase", true);
    wf_add_bert_normalizer(part->steps, flag(part, "clean_text", true),
                           flag(part, "handle_chinese_chars", true),
                           flag(part, "strip_accents", lowercase), lowercase);
  } else if (is(part, "Strip")) {
    WF_ADD_STEP(part->steps, WF_STEP_TRIM, .left = flag(part, "strip_left", true),
                .right = flag(part, "strip_right", true));
  } else if (is(part, "Prepend")) {
    WF_ADD_STEP(part->steps, WF_STEP_PREPEND, .text = text(part, "prepend", NULL));
  } else if (is(part, "Replace")) {
    WF_ADD_STEP(part->steps, WF_STEP_REPLACE, .pattern = pattern(part),
                .text = text(part, "content", NULL));
  } else if (is(part, "Precompiled")) {
    const wf_json *map =
        wf_optional_member(part->reader, part->object, "precompiled_charsmap", WF_JSON_STRING);
    if (map && map->count) {
      WF_ADD_STEP(part->steps, WF_STEP_CHARACTER_MAP, .text = from_base64(part, map));
    }
  } else {
    return false;
  }
  return true;
}

static bool read_splitter(const component *part) {
  wf_text_steps *steps = part->steps;
  if (is(part, "ByteLevel")) {
    wf_add_byte_level_splitter(steps, flag(part, "add_prefix_space", true),
                               flag(part, "use_regex", true));
  } else if (is(part, "Split")) {
    WF_ADD_STEP(steps, WF_STEP_SPLIT, .pattern = pattern(part),
                .delimiters = delimiters(part, NULL), .invert = flag(part, "invert", false));
  } else if (is(part, "Metaspace")) {
    wf_add_metaspace_splitter(steps, character(part, "replacement"), space_prefix(part),
                              flag(part, "split", true));
  } else if (is(part, "BertPreTokenizer")) {
    wf_add_bert_splitter(steps);
  } else if (is(part, "WhitespaceSplit")) {
    wf_add_split(steps, (wf_pattern){.has = wf_is_white_space}, WF_DELIMITERS_REMOVED);
  } else if (is(part, "Whitespace")) {
    wf_add_split(steps, (wf_pattern){.has = wf_is_white_space}, WF_DELIMITERS_REMOVED);
    wf_add_split(steps, (wf_pattern){.has = wf_is_word_character}, WF_DELIMITERS_CONTIGUOUS);
  } else if (is(part, "Digits")) {
    bool apart = flag(part, "individual_digits", false);
    wf_add_split(steps, (wf_pattern){.has = wf_is_numeric},
                 apart ? WF_DELIMITERS_ISOLATED : WF_DELIMITERS_CONTIGUOUS);
  } else if (is(part, "Punctuation")) {
    wf_add_split(steps, (wf_pattern){.has = wf_is_punctuation}, delimiters(part, "Isolated"));
  } else if (is(part, "CharDelimiterSplit")) {
    wf_add_split(steps, (wf_pattern){.source = character(part, "delimiter")},
                 WF_DELIMITERS_REMOVED);
  } else {
    return false;
  }
  return true;
}

static void read_ctc_decoder(const component *part) {
  WF_ADD_STEP(part->steps, WF_STEP_DROP_REPEATS);
  wf_add_replace(part->steps, text(part, "pad_token", "<pad>").data, "");
  if (!flag(part, "cleanup", true)) return;
  wf_add_cleanup(part->steps, true);
  wf_add_replace(part->steps, text(part, "word_delimiter_token", "|").data, " ");
}

static bool read_decoder(const component *part) {
  wf_text_steps *steps = part->steps;
  if (is(part, "ByteLevel")) {
    WF_ADD_STEP(steps, WF_STEP_READ_BYTES);
  } else if (is(part, "ByteFallback")) {
    WF_ADD_STEP(steps, WF_STEP_BYTE_FALLBACK);
  } else if (is(part, "Fuse")) {
    WF_ADD_STEP(steps, WF_STEP_FUSE);
  } else if (is(part, "Replace")) {
    return read_normalizer(part);
  } else if (is(part, "Strip")) {
    WF_ADD_STEP(steps, WF_STEP_STRIP, .text = character(part, "content"),
                .left = (size_t)wf_count_member(part->reader, part->object, "start", 0),
                .right = (size_t)wf_count_member(part->reader, part->object, "stop", 0));
  } else if (is(part, "Metaspace")) {
    WF_ADD_STEP(steps, WF_STEP_UNMARK_SPACES, .pattern.source = character(part, "replacement"),
                .prefix = space_prefix(part));
  } else if (is(part, "WordPiece")) {
    WF_ADD_STEP(steps, WF_STEP_JOIN, .text = text(part, "prefix", "##"));
    if (flag(part, "cleanup", true)) wf_add_cleanup(steps, true);
  } else if (is(part, "BPEDecoder")) {
    WF_ADD_STEP(steps, WF_STEP_END_WORDS, .pattern.source = text(part, "suffix", "</w>"));
  } else if (is(part, "CTC")) {
    read_ctc_decoder(part);
  } else {
    return false;
  }
  return true;
}

typedef struct section {
  const char *key, *sequence_key;
  bool (*read)(const component *part);
} section;

static void read_component(const section *from, component part) {
  part.type = wf_needed_member(part.reader, part.object, "type", WF_JSON_STRING)->string;
  if (is(&part, "Sequence")) {
    const wf_json *list =
        wf_needed_member(part.reader, part.object, from->sequence_key, WF_JSON_ARRAY);
    for (size_t i = 0; i < list->count; i++) {
      part.object = &list->items[i];
      read_component(from, part);
    }
  } else if (!from->read(&part)) {
    wf_reader_refuse(part.reader, WF_UNSUPPORTED_ERROR, "the type \"%.100s\" is not supported",
                     part.type);
  }
}

// Says whether the file has that section.
static bool read_section(wf_tokenizer_reader *reader, const wf_json *file, section from,
                         wf_text_steps *steps) {
  const wf_json *object = wf_optional_member(reader, file, from.key, WF_JSON_OBJECT);
  if (!object) return false;
  read_component(&from, (component){.reader = reader, .object = object, .steps = steps});
  if (reader->status) wf_fail(reader->status, "%s: %s", from.key, wf_last_error());
  return true;
}

void wf_read_text_steps(wf_tokenizer_reader *reader, const wf_json *file) {
  wf_tokenizer *tokenizer = reader->tokenizer;
  read_section(reader, file, (section){"normalizer", "normalizers", read_normalizer},
               &tokenizer->normalizer);
  read_section(reader, file, (section){"pre_tokenizer", "pretokenizers", read_splitter},
               &tokenizer->splitter);
  if (!read_section(reader, file, (section){"decoder", "decoders", read_decoder},
                    &tokenizer->decoder)) {
    WF_ADD_STEP(&tokenizer->decoder, WF_STEP_JOIN);
  }
}
