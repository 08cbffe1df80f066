// Putting images into a prompt.
#include <stdlib.h>
#include <string.h>
#include <weft/models/chat.h>

#include "base/hash.h"
#include "common/failure.h"
#include "vision/vision.h"

// A prompt that is being made. It retains its embeddings.
typedef struct draft {
  WF_VECTOR(int32_t) ids;
  WF_VECTOR(wf_embedded) parts;
} draft;

static wf_status add_ids(draft *drafted, const int32_t *ids, size_t count) {
  if (!count) return WF_OK;
  if (!WF_RESERVE(&drafted->ids, drafted->ids.count + count)) return wf_out_of_memory("vision");
  memcpy(drafted->ids.items + drafted->ids.count, ids, count * sizeof *ids);
  drafted->ids.count += count;
  return WF_OK;
}

static wf_status add_part(draft *drafted, wf_embedded part) {
  if (!WF_PUSH(&drafted->parts, part)) return wf_out_of_memory("vision");
  wf_retain(part.values);
  return WF_OK;
}

// The draft replaces `*prompt`, unless `status` is a failure.
static wf_status finish(draft *drafted, wf_status status, wf_prompt *prompt) {
  wf_prompt made = {
      {drafted->ids.items, drafted->ids.count}, drafted->parts.items, drafted->parts.count};
  wf_prompt_free(status ? &made : prompt);
  if (!status) *prompt = made;
  return status;
}

// The key comes from the pixels, so that a cache that has read them spares the tower its work.
static wf_status add_tile(const wf_vision *vision, draft *drafted, wf_array pixels,
                          int64_t *token_count) {
  pixels = wf_contiguous(pixels);
  const void *bytes = wf_data(pixels, WF_FLOAT32);
  if (!bytes) return wf_last_status();
  wf_array values = wf_vision_embed(vision, pixels);
  if (wf_check(values)) return wf_last_status();
  *token_count = wf_dim(values, 0);
  uint64_t facts[] = {wf_hash(bytes, (size_t)wf_nbytes(pixels)), (uint64_t)wf_dim(pixels, 0),
                      vision->identity};
  return add_part(drafted, (wf_embedded){.values = values, .key = wf_hash(facts, sizeof facts)});
}

static wf_status add_tiles(const wf_vision *vision, draft *drafted, wf_array image,
                           wf_image_layout *layout) {
  WF_SCOPE;
  wf_pixels pixels = {.size = sizeof pixels};
  if (wf_image_process(vision->folder.processor, image, &pixels)) return wf_last_status();
  if (pixels.tiles) {
    layout->rows = wf_dim(pixels.tiles, 0);
    layout->columns = wf_dim(pixels.tiles, 1);
  }
  for (int64_t i = 0; i < layout->rows * layout->columns; i++) {
    wf_array row = wf_narrow(pixels.tiles, 0, i / layout->columns, 1);
    wf_array tile = wf_squeeze(wf_narrow(row, 1, i % layout->columns, 1), .axes = WF_AXES(0, 1));
    if (add_tile(vision, drafted, tile, &layout->tile_tokens)) return wf_last_status();
  }
  return pixels.whole ? add_tile(vision, drafted, pixels.whole, &layout->whole_tokens) : WF_OK;
}

static size_t count_placeholders(const wf_vision *vision, const wf_tokens *tokens) {
  size_t count = 0;
  for (size_t i = 0; i < tokens->count; i++) count += tokens->ids[i] == vision->placeholder;
  return count;
}

// Gives each part of the draft the next run of placeholders in `tokens`.
static wf_status place_parts(const wf_vision *vision, draft *drafted, const wf_tokens *tokens) {
  size_t wanted = 0, at = 0;
  for (size_t i = 0; i < drafted->parts.count; i++)
    wanted += (size_t)wf_dim(drafted->parts.items[i].values, 0);
  if (count_placeholders(vision, tokens) != wanted) {
    return wf_fail(WF_VALUE_ERROR, "[vision_encode] the tokenizer does not keep '%s' as one token",
                   wf_tokenizer_spell(vision->tokenizer, vision->placeholder));
  }
  for (size_t i = 0; i < drafted->parts.count; i++) {
    while (at < tokens->count && tokens->ids[at] != vision->placeholder) at++;
    drafted->parts.items[i].start = at;
    at += (size_t)wf_dim(drafted->parts.items[i].values, 0);
  }
  return add_ids(drafted, tokens->ids, tokens->count);
}

static wf_status add_frame(const wf_vision *vision, draft *drafted, wf_image_layout layout) {
  wf_text text = {0};
  wf_tokens tokens = {0};
  vision->spell(vision, layout, &text);
  wf_status status = text.failed ? wf_out_of_memory("vision_encode")
                                 : wf_tokenize(vision->tokenizer, text.data, &tokens,
                                               .no_special_tokens = true, .parse_special = true);
  if (!status) status = place_parts(vision, drafted, &tokens);
  wf_tokens_free(&tokens);
  wf_text_free(&text);
  return status;
}

wf_status wf_vision_encode(const wf_vision *vision, wf_array image, wf_prompt *encoded) {
  if (!vision) return wf_missing("vision_encode", "model");
  if (!encoded) return wf_fail(WF_VALUE_ERROR, "[vision_encode] `encoded` is NULL");
  draft drafted = {0};
  wf_image_layout layout = {0};
  wf_status status = add_tiles(vision, &drafted, image, &layout);
  return finish(&drafted, status ? status : add_frame(vision, &drafted, layout), encoded);
}

static wf_status add_image(draft *drafted, const wf_prompt *image) {
  for (size_t i = 0; i < image->embedded_count; i++) {
    wf_embedded part = image->embedded[i];
    part.start += drafted->ids.count;
    if (add_part(drafted, part)) return wf_last_status();
  }
  return add_ids(drafted, image->tokens.ids, image->tokens.count);
}

static wf_status put_first(const wf_vision *vision, draft *drafted, const wf_tokens *tokens,
                           const wf_prompt *images, size_t count) {
  size_t opening =
      tokens->count && *tokens->ids == wf_tokenizer_role(vision->tokenizer, "bos_token");
  wf_status status = add_ids(drafted, tokens->ids, opening);
  for (size_t i = 0; i < count && !status; i++) status = add_image(drafted, &images[i]);
  for (size_t i = opening; i < tokens->count && !status; i++)
    status = add_ids(drafted, &tokens->ids[i], 1);
  return status;
}

wf_status wf_vision_insert(const wf_vision *vision, const wf_tokens *tokens,
                           const wf_prompt *encoded, size_t count, wf_prompt *prompt) {
  if (!vision) return wf_missing("vision_insert", "model");
  if (!tokens || (tokens->count && !tokens->ids) || (count && !encoded) || !prompt) {
    return wf_fail(WF_VALUE_ERROR, "[vision_insert] an argument is NULL");
  }
  draft drafted = {0};
  size_t places = count_placeholders(vision, tokens);
  if (!places) return finish(&drafted, put_first(vision, &drafted, tokens, encoded, count), prompt);
  if (places != count) {
    return wf_fail(WF_VALUE_ERROR, "[vision_insert] the prompt has %zu of '%s', for %zu image%s",
                   places, wf_tokenizer_spell(vision->tokenizer, vision->placeholder), count,
                   count == 1 ? "" : "s");
  }
  wf_status status = WF_OK;
  for (const int32_t *id = tokens->ids; id < tokens->ids + tokens->count && !status; id++) {
    status = *id == vision->placeholder ? add_image(&drafted, encoded++) : add_ids(&drafted, id, 1);
  }
  return finish(&drafted, status, prompt);
}

wf_status wf_vision_prompt(const wf_vision *vision, const char *text, const wf_array *images,
                           size_t count, wf_prompt *prompt) {
  if (!vision) return wf_missing("vision_prompt", "model");
  if (count && !images) return wf_fail(WF_VALUE_ERROR, "[vision_prompt] `images` is NULL");
  wf_prompt *encoded = calloc(count + 1, sizeof *encoded);
  if (!encoded) return wf_out_of_memory("vision_prompt");
  wf_tokens tokens = {0};
  wf_chat_message message = {"user", text};
  wf_status status =
      wf_tokenizer_chat_template(vision->tokenizer, NULL)
          ? wf_chat_tokenize(vision->tokenizer, &message, 1, &tokens, .image_counts = &count)
          : wf_tokenize(vision->tokenizer, text, &tokens);
  for (size_t i = 0; i < count && !status; i++) {
    status = wf_vision_encode(vision, images[i], &encoded[i]);
  }
  if (!status) status = wf_vision_insert(vision, &tokens, encoded, count, prompt);
  for (size_t i = 0; i < count; i++) wf_prompt_free(&encoded[i]);
  free(encoded);
  wf_tokens_free(&tokens);
  return status;
}
