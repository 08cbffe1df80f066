// Prompts in which some positions are read as embeddings.
//
// A cache knows what it has read only by ids. Each such position therefore gets a *mark*: a
// negative id that is a hash of its key and its place, so that two images never pass for one.
#include <inttypes.h>
#include <stdlib.h>
#include <weft/weft.h>

#include "base/hash.h"
#include "base/util.h"
#include "common/failure.h"
#include "generate/generation.h"

void wf_prompt_free(wf_prompt *prompt) {
  if (!prompt) return;
  for (size_t i = 0; i < prompt->embedded_count; i++) wf_release(prompt->embedded[i].values);
  free(prompt->embedded);
  wf_tokens_free(&prompt->tokens);
  *prompt = (wf_prompt){0};
}

// The part must lie from position `first` on, and end before the prompt's last id.
static wf_status check_part(const wf_generation *generation, const wf_embedded *part, size_t first,
                            size_t length) {
  wf_array values = part->values;
  if (wf_check(values)) return wf_last_status();
  if (!wf_dtype_is_float(wf_dtype_of(values)) || wf_ndim(values) != 2 || !wf_size(values) ||
      wf_dim(values, 1) != generation->info.width) {
    return wf_fail(
        WF_VALUE_ERROR,
        "[generate] this model's embeddings are floats (positions,%" PRId64 "), not %s %s",
        generation->info.width, wf_dtype_name(wf_dtype_of(values)), WF_INTS_TEXT(wf_shape(values)));
  }
  size_t count = (size_t)wf_dim(values, 0);
  if (part->start >= first && part->start < length && count < length - part->start) return WF_OK;
  return wf_fail(WF_VALUE_ERROR,
                 "[generate] %zu embeddings from position %zu do not fit: they must come in order, "
                 "and before the last of the prompt's %zu tokens",
                 count, part->start, length);
}

static wf_status write_marks(const wf_embedded *part, int32_t *ids) {
  WF_SCOPE;
  uint64_t key = part->key;
  if (!key) {
    wf_array values = wf_contiguous(wf_astype(part->values, WF_FLOAT32));
    const void *bytes = wf_data(values, WF_FLOAT32);
    if (!bytes) return wf_last_status();
    key = wf_hash(bytes, (size_t)wf_nbytes(values));
  }
  for (int64_t i = 0; i < wf_dim(part->values, 0); i++) {
    uint64_t hash = wf_hash((uint64_t[]){key, (uint64_t)i}, 2 * sizeof(uint64_t));
    ids[part->start + (size_t)i] = -1 - (int32_t)(hash >> 33);
  }
  return WF_OK;
}

static wf_status attach(wf_generation *generation, wf_answer *answer, const wf_prompt *prompt) {
  if (!prompt->embedded_count) return WF_OK;
  if (!prompt->embedded) return wf_fail(WF_VALUE_ERROR, "[generate] `embedded` is NULL");
  size_t length = prompt->tokens.count, first = 0;
  answer->marked = wf_arena_copy(&generation->arena, prompt->tokens.ids, length * sizeof(int32_t));
  answer->embedded = WF_ARENA_NEW(&generation->arena, wf_embedded, prompt->embedded_count);
  if (!answer->marked || !answer->embedded) return wf_out_of_memory("generate");
  for (size_t i = 0; i < prompt->embedded_count; i++) {
    const wf_embedded *part = &prompt->embedded[i];
    if (check_part(generation, part, first, length) || write_marks(part, answer->marked)) {
      return wf_last_status();
    }
    wf_retain(part->values);
    answer->embedded[answer->embedded_count++] = *part;
    first = part->start + (size_t)wf_dim(part->values, 0);
  }
  return WF_OK;
}

wf_generation *(wf_generate_prompts)(const wf_lm *lm, const wf_prompt *prompts, size_t count,
                                     const wf_generate_options *options) {
  if (!prompts || !count) return (wf_generate_tokens)(lm, NULL, 0, options);
  wf_tokens *tokens = calloc(count, sizeof *tokens);
  if (!tokens) {
    wf_out_of_memory("generate");
    return NULL;
  }
  for (size_t i = 0; i < count; i++) tokens[i] = prompts[i].tokens;
  wf_generation *generation = (wf_generate_tokens)(lm, tokens, count, options);
  free(tokens);
  for (size_t i = 0; generation && i < count; i++) {
    if (!attach(generation, &generation->answers[i], &prompts[i])) continue;
    wf_generation_free(generation);
    return NULL;
  }
  return generation;
}

// Parts are computed one at a time, which keeps memory small and lets equal shapes share a plan.
wf_status wf_gather_embeddings(wf_generation *generation, const wf_answer *answer, int64_t start,
                               int64_t count, int64_t done, wf_array *embeddings) {
  wf_array all = NULL;
  for (size_t i = 0; i < answer->embedded_count && generation->unfinished; i++) {
    wf_array values = answer->embedded[i].values;
    int64_t offset = (int64_t)answer->embedded[i].start - start;
    int64_t first = wf_max64(offset, 0), end = wf_min64(offset + wf_dim(values, 0), count);
    if (first >= end) continue;
    if (WF_EVAL(values)) return wf_last_status();
    if (!all) all = wf_zeros(WF_SHAPE(count, generation->info.width), generation->info.dtype);
    wf_array rows = wf_narrow(values, 0, first - offset, end - first);
    all = wf_narrow_update(all, wf_astype(rows, generation->info.dtype), 0, first);
    wf_report_progress(generation, done + end - 1);
  }
  *embeddings = all ? wf_expand_dims(all, WF_AXES(0)) : NULL;
  return WF_OK;
}
