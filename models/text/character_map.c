// SentencePiece's precompiled character map, applied as Hugging Face applies it.
//
// A map is the size of a trie in bytes, the trie, and then replacements that each end in a NUL.
// The trie is a double array of 32-bit units. Numbers are little-endian.
#include <utf8proc.h>

#include "base/json.h"
#include "text/steps.h"

typedef struct character_map {
  const char *units;
  size_t unit_count;
  wf_chars replacements;
  wf_matcher *matcher;  // while it is applied
} character_map;

static uint32_t read_number(const char *bytes) {
  const uint8_t *b = (const uint8_t *)bytes;
  return b[0] | b[1] << 8 | b[2] << 16 | (uint32_t)b[3] << 24;
}

static character_map open_map(wf_chars map) {
  size_t trie_size = read_number(map.data);
  return (character_map){map.data + 4, trie_size / 4, wf_chars_cut(map, 4 + trie_size, map.length),
                         NULL};
}

wf_status wf_check_character_map(wf_chars map) {
  if (map.length >= 4 && read_number(map.data) <= map.length - 4) {
    wf_chars replacements = open_map(map).replacements;
    if (wf_is_utf8(replacements.data, replacements.length)) return WF_OK;
  }
  return wf_fail(WF_IO_ERROR, "the precompiled character map is damaged");
}

// A unit past the end has a label that no byte matches.
static uint32_t unit_at(const character_map *map, size_t place) {
  return place < map->unit_count ? read_number(map->units + 4 * place) : UINT32_MAX;
}

static uint32_t label_of(uint32_t unit) { return unit & 0x800000ffU; }
static uint32_t offset_of(uint32_t unit) { return unit >> 10 << (unit & 0x200 ? 8 : 0); }
static bool ends_key(uint32_t unit) { return unit & 0x100; }

// Appends the replacement for the shortest key that `text` starts with, if there is one.
static bool put_replacement(wf_text *out, wf_chars text, const character_map *map) {
  size_t place = offset_of(unit_at(map, 0));
  for (size_t i = 0; i < text.length && text.data[i]; i++) {
    uint8_t byte = (uint8_t)text.data[i];
    uint32_t unit = unit_at(map, place ^= byte);
    if (label_of(unit) != byte) break;
    place ^= offset_of(unit);
    if (!ends_key(unit)) continue;
    size_t start = unit_at(map, place) & 0x7fffffff;
    wf_chars all = map->replacements;
    if (start >= all.length || wf_continues_character(all.data[start])) break;
    wf_put_counted(out, (wf_chars){all.data + start, strnlen(all.data + start, all.length - start)},
                   map->matcher);
    return true;
  }
  return false;
}

// A short grapheme is replaced as a whole if it can be, and otherwise character by character.
static void put_grapheme(wf_text *out, wf_chars grapheme, const character_map *map) {
  if (grapheme.length < 6 && put_replacement(out, grapheme, map)) return;
  for (size_t start = 0, end = 0; start < grapheme.length; start = end) {
    wf_next_character(grapheme, &end);
    wf_chars character = wf_chars_cut(grapheme, start, end);
    if (!put_replacement(out, character, map)) wf_put_chars(out, character);
  }
}

void wf_put_mapped(wf_text *out, wf_chars text, wf_chars bytes, wf_matcher *matcher) {
  character_map map = open_map(bytes);
  map.matcher = matcher;
  size_t start = 0, next = 0;
  int32_t previous = wf_next_character(text, &next), state = 0;
  for (size_t at = next; at < text.length && !matcher->status; at = next) {
    int32_t code = wf_next_character(text, &next);
    if (utf8proc_grapheme_break_stateful(previous, code, &state)) {
      put_grapheme(out, wf_chars_cut(text, start, at), &map);
      start = at;
      state = 0;
    }
    previous = code;
  }
  put_grapheme(out, wf_chars_cut(text, start, text.length), &map);
}
