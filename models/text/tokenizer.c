// Building a tokenizer, and looking things up in one.
#include "text/tokenizer.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"
#include "common/failure.h"

wf_status wf_tokenizer_allocated(bool succeeded) { return succeeded ? WF_OK : wf_no_memory(); }

wf_tokenizer *wf_tokenizer_new(void) {
  wf_tokenizer *tokenizer = calloc(1, sizeof *tokenizer);
  if (!wf_tokenizer_allocated(tokenizer)) tokenizer->model.options.unknown = -1;
  return tokenizer;
}

void wf_tokenizer_free(wf_tokenizer *tokenizer) {
  if (!tokenizer) return;
  wf_arena_free(&tokenizer->arena);
  wf_vocabulary_free(&tokenizer->vocabulary);
  free(tokenizer->flags.items);
  free(tokenizer->model.merges.slots);
  free(tokenizer->model.scores.items);
  free(tokenizer->model.trie.slots);
  free(tokenizer->raw_tokens.trie.slots);
  free(tokenizer->normal_tokens.trie.slots);
  wf_text_steps_free(&tokenizer->normalizer);
  wf_text_steps_free(&tokenizer->splitter);
  wf_text_steps_free(&tokenizer->decoder);
  free(tokenizer->frame.before.items);
  free(tokenizer->frame.after.items);
  free(tokenizer->roles.items);
  free(tokenizer->templates.items);
  free(tokenizer);
}

char *wf_tokenizer_keep(wf_tokenizer *tokenizer, wf_chars text) {
  char *copy = wf_arena_alloc(&tokenizer->arena, text.length + 1);
  return copy && text.length ? memcpy(copy, text.data, text.length) : copy;
}

static int shown(wf_chars text) { return (int)wf_min64((int64_t)text.length, 100); }

wf_status wf_tokenizer_add_merge(wf_tokenizer *tokenizer, wf_chars left, wf_chars right) {
  const wf_vocabulary *vocabulary = &tokenizer->vocabulary;
  wf_word_model *model = &tokenizer->model;
  wf_chars prefix = model->options.prefix;
  size_t skipped = wf_chars_start_with(right, prefix) ? prefix.length : 0;
  size_t length = left.length + right.length - skipped;
  char small[256], *joined = length <= sizeof small ? small : malloc(length);
  if (!joined) return wf_tokenizer_allocated(false);
  memcpy(joined, left.data, left.length);
  memcpy(joined + left.length, right.data + skipped, right.length - skipped);
  wf_pair merge = {wf_vocabulary_find(vocabulary, left), wf_vocabulary_find(vocabulary, right),
                   ++model->last_rank, wf_vocabulary_find(vocabulary, (wf_chars){joined, length})};
  if (joined != small) free(joined);
  if (merge.left < 0 || merge.right < 0 || merge.id < 0) {
    return wf_fail(WF_IO_ERROR, "the merge of \"%.*s\" and \"%.*s\" needs a token that is missing",
                   shown(left), left.data, shown(right), right.data);
  }
  return wf_tokenizer_allocated(wf_pairs_put(&model->merges, merge));
}

wf_status wf_tokenizer_add_merge_line(wf_tokenizer *tokenizer, wf_chars line) {
  const char *space = line.length ? memchr(line.data + 1, ' ', line.length - 1) : NULL;
  if (!space) {
    return wf_fail(WF_IO_ERROR, "the merge \"%.*s\" is not two tokens", shown(line), line.data);
  }
  size_t at = (size_t)(space - line.data);
  return wf_tokenizer_add_merge(tokenizer, wf_chars_cut(line, 0, at),
                                wf_chars_cut(line, at + 1, line.length));
}

// Gives the ids that have no flags yet these ones.
static wf_status extend_flags(wf_tokenizer *tokenizer, uint8_t flags) {
  size_t count = tokenizer->vocabulary.by_id.count;
  if (!WF_RESERVE(&tokenizer->flags, count)) return wf_tokenizer_allocated(false);
  while (tokenizer->flags.count < count) tokenizer->flags.items[tokenizer->flags.count++] = flags;
  return WF_OK;
}

static bool index_unigrams(wf_word_model *model, const wf_vocabulary *vocabulary) {
  const double unknown_penalty = 10;
  double lowest = model->scores.items[0];
  if (!wf_pairs_reserve(&model->trie, 2 * model->scores.count)) return false;
  for (int32_t id = 0; (size_t)id < model->scores.count; id++) {
    if (!wf_trie_put(&model->trie, wf_vocabulary_spell(vocabulary, id), id)) return false;
    if (model->scores.items[id] < lowest) lowest = model->scores.items[id];
  }
  model->unknown_score = lowest - unknown_penalty;
  return true;
}

wf_status wf_tokenizer_seal_model(wf_tokenizer *tokenizer) {
  const wf_vocabulary *vocabulary = &tokenizer->vocabulary;
  wf_word_model *model = &tokenizer->model;
  if (!vocabulary->spellings.count) return wf_fail(WF_IO_ERROR, "the vocabulary is empty");
  for (int byte = 0; byte < 256; byte++) {
    char spelling[16];
    snprintf(spelling, sizeof spelling, "<0x%02X>", byte);
    model->byte_ids[byte] = wf_vocabulary_find(vocabulary, wf_chars_of(spelling));
  }
  for (int code = 0; code < WF_BYTE_ALPHABET_END; code++) {
    char narrow = (char)code, wide[] = {(char)(0xc0 | code >> 6), (char)(0x80 | (code & 0x3f))};
    wf_chars spelling = code < 0x80 ? (wf_chars){&narrow, 1} : (wf_chars){wide, 2};
    model->character_ids[code] = wf_vocabulary_find(vocabulary, spelling);
  }
  if (model->kind == WF_MODEL_UNIGRAM && !index_unigrams(model, vocabulary)) {
    return wf_tokenizer_allocated(false);
  }
  return extend_flags(tokenizer, WF_TOKEN_IN_MODEL);
}

wf_status wf_tokenizer_add_token(wf_tokenizer *tokenizer, wf_chars spelling, unsigned flags,
                                 int64_t *id) {
  wf_vocabulary *vocabulary = &tokenizer->vocabulary;
  int32_t known = spelling.length ? wf_vocabulary_find(vocabulary, spelling) : -1;
  if (known >= 0 || !spelling.length) {
    *id = known;
  } else {
    if (*id < 0 || (*id < WF_TOKEN_LIMIT && wf_vocabulary_spell(vocabulary, (int32_t)*id).data)) {
      *id = (int64_t)vocabulary->by_id.count;
    }
    if (wf_vocabulary_add(vocabulary, spelling, *id) || extend_flags(tokenizer, 0)) {
      return wf_last_status();
    }
    tokenizer->flags.items[*id] = 0;
  }
  if (*id < 0) return WF_OK;
  uint8_t *own = &tokenizer->flags.items[*id];
  *own = (uint8_t)((*own & WF_TOKEN_IN_MODEL) | WF_TOKEN_ADDED | flags);
  return WF_OK;
}

wf_status wf_tokenizer_add_role(wf_tokenizer *tokenizer, const char *name, int32_t id) {
  wf_token_role role = {wf_tokenizer_keep(tokenizer, wf_chars_of(name)), id};
  return wf_tokenizer_allocated(role.name && WF_PUSH(&tokenizer->roles, role));
}

wf_status wf_tokenizer_add_template(wf_tokenizer *tokenizer, wf_chars name, wf_chars source) {
  if (memchr(source.data, '\0', source.length)) {
    return wf_fail(WF_IO_ERROR, "the chat template holds a NUL; save it as UTF-8");
  }
  wf_named_template kept = {wf_tokenizer_keep(tokenizer, name),
                            wf_tokenizer_keep(tokenizer, source)};
  return wf_tokenizer_allocated(kept.name && kept.source && WF_PUSH(&tokenizer->templates, kept));
}

wf_status wf_tokenizer_frame_with(wf_tokenizer *tokenizer, const char *before, const char *after) {
  wf_token_frame *frame = &tokenizer->frame;
  int32_t first = wf_tokenizer_role(tokenizer, before), last = wf_tokenizer_role(tokenizer, after);
  frame->before.count = frame->after.count = 0;
  return wf_tokenizer_allocated((first < 0 || WF_PUSH(&frame->before, first)) &&
                                (last < 0 || WF_PUSH(&frame->after, last)));
}

static bool teach(wf_token_finder *finder, wf_chars spelling, int32_t id) {
  if (spelling.length) finder->starts[(uint8_t)spelling.data[0]] = true;
  return wf_trie_put(&finder->trie, spelling, id);
}

// A special token is among the raw ones even if it is normalised; encode.c says why.
static wf_status index_added_tokens(wf_tokenizer *tokenizer) {
  wf_text buffers[2] = {0};
  wf_matcher matcher = {0};
  for (int32_t id = 0; (size_t)id < tokenizer->flags.count && !matcher.status; id++) {
    unsigned flags = tokenizer->flags.items[id];
    if (!(flags & WF_TOKEN_ADDED)) continue;
    wf_chars spelling = wf_vocabulary_spell(&tokenizer->vocabulary, id);
    if (flags & WF_TOKEN_SPECIAL || !(flags & WF_TOKEN_NORMALIZED)) {
      wf_matcher_check(&matcher, teach(&tokenizer->raw_tokens, spelling, id));
    }
    if (flags & WF_TOKEN_NORMALIZED) {
      matcher.given += spelling.length;
      spelling = wf_normalize_text(&tokenizer->normalizer, spelling, buffers, &matcher);
      wf_matcher_check(&matcher, teach(&tokenizer->normal_tokens, spelling, id));
    }
  }
  wf_text_free(&buffers[0]);
  wf_text_free(&buffers[1]);
  wf_matcher_free(&matcher);
  return matcher.status;
}

// A failure of wf_load has that function's name before the path.
static bool starts_with_path(const char *message, const char *path) {
  const char *name_end = message[0] == '[' ? strstr(message, "] ") : NULL;
  return wf_chars_start_with(wf_chars_of(name_end ? name_end + 2 : message), wf_chars_of(path));
}

wf_tokenizer *wf_tokenizer_conclude(wf_tokenizer *tokenizer, wf_status status, const char *name,
                                    const char *path) {
  if (!status) status = wf_text_steps_compile(&tokenizer->normalizer);
  if (!status) status = wf_text_steps_compile(&tokenizer->splitter);
  if (!status) status = wf_text_steps_compile(&tokenizer->decoder);
  if (!status) status = index_added_tokens(tokenizer);
  if (!status) return tokenizer;
  wf_tokenizer_free(tokenizer);
  if (path && !starts_with_path(wf_last_error(), path)) {
    wf_fail(status, "%s: %s", path, wf_last_error());
  }
  wf_fail(status, "[%s] %s", name, wf_last_error());
  return NULL;
}

int32_t wf_tokenizer_size(const wf_tokenizer *tokenizer) {
  return tokenizer ? (int32_t)tokenizer->vocabulary.by_id.count : 0;
}

int32_t wf_tokenizer_find(const wf_tokenizer *tokenizer, const char *token) {
  return tokenizer && token ? wf_vocabulary_find(&tokenizer->vocabulary, wf_chars_of(token)) : -1;
}

const char *wf_tokenizer_spell(const wf_tokenizer *tokenizer, int32_t id) {
  return tokenizer ? wf_vocabulary_spell(&tokenizer->vocabulary, id).data : NULL;
}

bool wf_tokenizer_is_special(const wf_tokenizer *tokenizer, int32_t id) {
  return wf_tokenizer_spell(tokenizer, id) && tokenizer->flags.items[id] & WF_TOKEN_SPECIAL;
}

int32_t wf_tokenizer_role(const wf_tokenizer *tokenizer, const char *role) {
  for (size_t i = tokenizer && role ? tokenizer->roles.count : 0; i-- > 0;) {
    if (strcmp(tokenizer->roles.items[i].name, role) == 0) return tokenizer->roles.items[i].id;
  }
  return -1;
}

const char *wf_tokenizer_chat_template(const wf_tokenizer *tokenizer, const char *name) {
  for (size_t i = tokenizer ? tokenizer->templates.count : 0; i-- > 0;) {
    const wf_named_template *template = &tokenizer->templates.items[i];
    if (strcmp(template->name, name ? name : "default") == 0) return template->source;
  }
  return NULL;
}
