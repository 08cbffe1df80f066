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

static bool is(const component *c, const char *type) { return strcmp(c->type, type) == 0; }

static bool flag(const component *c, const char *key, bool fallback) {
  return wf_flag_member(c->reader, c->object, key, fallback);
}

static wf_chars text(const component *c, const char *key, const char *fallback) {
  return wf_text_member(c->reader, c->object, key, fallback);
}

static wf_chars character(const component *c, const char *key) {
  wf_chars value = text(c, key, NULL);
  size_t end = 0;
  if (value.length) wf_next_character(value, &end);
  if (!end || end < value.length) {
    wf_reader_refuse(c->reader, WF_IO_ERROR, "\"%s\" is not one character", key);
  }
  return value;
}

// The place of a member's value among `names`.
static int choice(const component *c, const char *key, const char *fallback,
                  const char *const *names) {
  wf_chars value = text(c, key, fallback);
  for (int i = 0; names[i]; i++) {
    if (wf_chars_equal(value, wf_chars_of(names[i]))) return i;
  }
  wf_reader_refuse(c->reader, WF_UNSUPPORTED_ERROR, "the %s \"%.100s\" is not supported", key,
                   value.data);
  return 0;
}

static wf_delimiters delimiters(const component *c, const char *fallback) {
  static const char *const names[] = {"Removed",        "Isolated",   "MergedWithPrevious",
                                      "MergedWithNext", "Contiguous", NULL};
  return (wf_delimiters)choice(c, "behavior", fallback, names);
}

static wf_space_prefix space_prefix(const component *c) {
  static const char *const names[] = {"always", "first", "never", NULL};
  if (!flag(c, "add_prefix_space", true)) return WF_PREFIX_NEVER;
  return (wf_space_prefix)choice(c, "prepend_scheme", "always", names);
}

static wf_pattern pattern(const component *c) {
  const wf_json *object = wf_needed_member(c->reader, c->object, "pattern", WF_JSON_OBJECT);
  bool is_regex = wf_json_get(object, "Regex");
  return (wf_pattern){
      .source = wf_text_member(c->reader, object, is_regex ? "Regex" : "String", NULL),
      .is_regex = is_regex};
}

static wf_chars from_base64(const component *c, const wf_json *digits) {
  static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  char *bytes = wf_arena_alloc(&c->reader->tokenizer->arena, digits->count / 4 * 3 + 3);
  if (!wf_reader_allocated(c->reader, bytes)) return WF_CHARS("");
  size_t length = 0;
  uint32_t bits = 0;
  for (size_t i = 0; i < digits->count && digits->string[i] != '='; i++) {
    const char *digit = memchr(alphabet, digits->string[i], sizeof alphabet - 1);
    if (!digit) {
      wf_reader_refuse(c->reader, WF_IO_ERROR, "\"%s\" is not base64", digits->key);
      break;
    }
    bits = bits << 6 | (uint32_t)(digit - alphabet);
    if (i % 4) bytes[length++] = (char)(bits >> (6 - i % 4 * 2));
  }
  return (wf_chars){bytes, length};
}

// Each of the next three says whether it knows the type.
static bool read_normalizer(const component *c) {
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
    if (!is(c, plain[i].type)) continue;
    WF_ADD_STEP(c->steps, plain[i].kind);
    return true;
  }
  if (is(c, "BertNormalizer")) {
    bool lowercase = flag(c, "lowercase", true);
    wf_add_bert_normalizer(c->steps, flag(c, "clean_text", true),
                           flag(c, "handle_chinese_chars", true),
                           flag(c, "strip_accents", lowercase), lowercase);
  } else if (is(c, "Strip")) {
    WF_ADD_STEP(c->steps, WF_STEP_TRIM, .left = flag(c, "strip_left", true),
                .right = flag(c, "strip_right", true));
  } else if (is(c, "Prepend")) {
    WF_ADD_STEP(c->steps, WF_STEP_PREPEND, .text = text(c, "prepend", NULL));
  } else if (is(c, "Replace")) {
    WF_ADD_STEP(c->steps, WF_STEP_REPLACE, .pattern = pattern(c), .text = text(c, "content", NULL));
  } else if (is(c, "Precompiled")) {
    const wf_json *map =
        wf_optional_member(c->reader, c->object, "precompiled_charsmap", WF_JSON_STRING);
    if (map && map->count)
      WF_ADD_STEP(c->steps, WF_STEP_CHARACTER_MAP, .text = from_base64(c, map));
  } else {
    return false;
  }
  return true;
}

static bool read_splitter(const component *c) {
  wf_text_steps *steps = c->steps;
  if (is(c, "ByteLevel")) {
    wf_add_byte_level_splitter(steps, flag(c, "add_prefix_space", true),
                               flag(c, "use_regex", true));
  } else if (is(c, "Split")) {
    WF_ADD_STEP(steps, WF_STEP_SPLIT, .pattern = pattern(c), .delimiters = delimiters(c, NULL),
                .invert = flag(c, "invert", false));
  } else if (is(c, "Metaspace")) {
    wf_add_metaspace_splitter(steps, character(c, "replacement"), space_prefix(c),
                              flag(c, "split", true));
  } else if (is(c, "BertPreTokenizer")) {
    wf_add_bert_splitter(steps);
  } else if (is(c, "WhitespaceSplit")) {
    wf_add_split(steps, (wf_pattern){.has = wf_is_white_space}, WF_DELIMITERS_REMOVED);
  } else if (is(c, "Whitespace")) {
    wf_add_split(steps, (wf_pattern){.has = wf_is_white_space}, WF_DELIMITERS_REMOVED);
    wf_add_split(steps, (wf_pattern){.has = wf_is_word_character}, WF_DELIMITERS_CONTIGUOUS);
  } else if (is(c, "Digits")) {
    bool apart = flag(c, "individual_digits", false);
    wf_add_split(steps, (wf_pattern){.has = wf_is_numeric},
                 apart ? WF_DELIMITERS_ISOLATED : WF_DELIMITERS_CONTIGUOUS);
  } else if (is(c, "Punctuation")) {
    wf_add_split(steps, (wf_pattern){.has = wf_is_punctuation}, delimiters(c, "Isolated"));
  } else if (is(c, "CharDelimiterSplit")) {
    wf_add_split(steps, (wf_pattern){.source = character(c, "delimiter")}, WF_DELIMITERS_REMOVED);
  } else {
    return false;
  }
  return true;
}

static void read_ctc_decoder(const component *c) {
  WF_ADD_STEP(c->steps, WF_STEP_DROP_REPEATS);
  wf_add_replace(c->steps, text(c, "pad_token", "<pad>").data, "");
  if (!flag(c, "cleanup", true)) return;
  wf_add_cleanup(c->steps, true);
  wf_add_replace(c->steps, text(c, "word_delimiter_token", "|").data, " ");
}

static bool read_decoder(const component *c) {
  wf_text_steps *steps = c->steps;
  if (is(c, "ByteLevel")) {
    WF_ADD_STEP(steps, WF_STEP_READ_BYTES);
  } else if (is(c, "ByteFallback")) {
    WF_ADD_STEP(steps, WF_STEP_BYTE_FALLBACK);
  } else if (is(c, "Fuse")) {
    WF_ADD_STEP(steps, WF_STEP_FUSE);
  } else if (is(c, "Replace")) {
    return read_normalizer(c);
  } else if (is(c, "Strip")) {
    WF_ADD_STEP(steps, WF_STEP_STRIP, .text = character(c, "content"),
                .left = (size_t)wf_count_member(c->reader, c->object, "start", 0),
                .right = (size_t)wf_count_member(c->reader, c->object, "stop", 0));
  } else if (is(c, "Metaspace")) {
    WF_ADD_STEP(steps, WF_STEP_UNMARK_SPACES, .pattern.source = character(c, "replacement"),
                .prefix = space_prefix(c));
  } else if (is(c, "WordPiece")) {
    WF_ADD_STEP(steps, WF_STEP_JOIN, .text = text(c, "prefix", "##"));
    if (flag(c, "cleanup", true)) wf_add_cleanup(steps, true);
  } else if (is(c, "BPEDecoder")) {
    WF_ADD_STEP(steps, WF_STEP_END_WORDS, .pattern.source = text(c, "suffix", "</w>"));
  } else if (is(c, "CTC")) {
    read_ctc_decoder(c);
  } else {
    return false;
  }
  return true;
}

typedef struct section {
  const char *key, *sequence_key;
  bool (*read)(const component *c);
} section;

static void read_component(const section *from, component c) {
  c.type = wf_needed_member(c.reader, c.object, "type", WF_JSON_STRING)->string;
  if (is(&c, "Sequence")) {
    const wf_json *list = wf_needed_member(c.reader, c.object, from->sequence_key, WF_JSON_ARRAY);
    for (size_t i = 0; i < list->count; i++) {
      c.object = &list->items[i];
      read_component(from, c);
    }
  } else if (!from->read(&c)) {
    wf_reader_refuse(c.reader, WF_UNSUPPORTED_ERROR, "the type \"%.100s\" is not supported",
                     c.type);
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
  wf_tokenizer *t = reader->tokenizer;
  read_section(reader, file, (section){"normalizer", "normalizers", read_normalizer},
               &t->normalizer);
  read_section(reader, file, (section){"pre_tokenizer", "pretokenizers", read_splitter},
               &t->splitter);
  if (!read_section(reader, file, (section){"decoder", "decoders", read_decoder}, &t->decoder)) {
    WF_ADD_STEP(&t->decoder, WF_STEP_JOIN);
  }
}
