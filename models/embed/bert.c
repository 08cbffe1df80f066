// The text encoders: a table of how they differ, their weights, and their forward pass.
#include "embed/bert.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

struct wf_bert_kind {
  const char *type;
  const char *prefix;  // of the weights, in a model that has a head
  const char *blocks;
  const wf_encoder_names *names;
  const char *pooler, *classifier;
  wf_activation pooler_activation;
  bool has_types, has_distance_biases;
  bool counts_from_padding;  // positions start after the id of the padding token
};

static const wf_encoder_names bert_names = {{"attention.self.query", "attention.self.key",
                                             "attention.self.value", "attention.output.dense"},
                                            "attention.output.LayerNorm",
                                            "intermediate.dense",
                                            "output.dense",
                                            "output.LayerNorm"};

static const wf_encoder_names distilbert_names = {
    {"attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin"},
    "sa_layer_norm",
    "ffn.lin1",
    "ffn.lin2",
    "output_layer_norm"};

static const wf_encoder_names mpnet_names = {
    {"attention.attn.q", "attention.attn.k", "attention.attn.v", "attention.attn.o"},
    "attention.LayerNorm",
    "intermediate.dense",
    "output.dense",
    "output.LayerNorm"};

#define ROBERTA_HEAD "classifier.dense", "classifier.out_proj", wf_tanh, .counts_from_padding = true

static const wf_bert_kind kinds[] = {
    {"bert", "bert", "encoder.layer", &bert_names, "bert.pooler.dense", "classifier", wf_tanh,
     .has_types = true},
    {"distilbert", "distilbert", "transformer.layer", &distilbert_names, "pre_classifier",
     "classifier", .pooler_activation = wf_relu},
    {"roberta", "roberta", "encoder.layer", &bert_names, ROBERTA_HEAD, .has_types = true},
    {"xlm-roberta", "roberta", "encoder.layer", &bert_names, ROBERTA_HEAD, .has_types = true},
    {"camembert", "roberta", "encoder.layer", &bert_names, ROBERTA_HEAD, .has_types = true},
    {"mpnet", "mpnet", "encoder.layer", &mpnet_names, ROBERTA_HEAD, .has_distance_biases = true},
};

const char wf_bert_kind_names[] = "bert, distilbert, roberta, xlm-roberta, camembert, mpnet";

const wf_bert_kind *wf_find_bert_kind(const char *type) {
  for (size_t i = 0; i < WF_COUNT_OF(kinds); i++) {
    if (strcmp(type, kinds[i].type) == 0) return &kinds[i];
  }
  return NULL;
}

// MPNet has 16 buckets for each direction: 8 for exact distances, and then 2 for each doubling.
enum { BUCKETS = 32, EXACT_DISTANCES = 8, FARTHEST = 128 };

static int32_t bucket_of(int offset) {
  int distance = abs(offset), bucket = distance;
  if (distance >= EXACT_DISTANCES) {
    bucket = EXACT_DISTANCES + ilogb((double)distance * distance / (8 * 8));
  }
  return (offset > 0 ? BUCKETS / 2 : 0) + (int32_t)wf_min64(bucket, BUCKETS / 2 - 1);
}

static wf_array load_distance_biases(wf_loader *loader, const char *module, int64_t head_count) {
  int32_t buckets[2 * FARTHEST + 1];
  for (int i = 0; i <= 2 * FARTHEST; i++) buckets[i] = bucket_of(i - FARTHEST);
  wf_matrix stored = wf_loader_read_matrix(loader, module, WF_SHAPE(BUCKETS, head_count));
  wf_array ids = wf_from_data(buckets, WF_COUNT_OF(buckets), WF_INT32, WF_SHAPE(2 * FARTHEST + 1));
  wf_array biases = wf_linear_look_up(&(wf_linear){.weight = stored}, ids, loader->dtype);
  return wf_loader_keep(loader, module, ".weight", stored.parts.data,
                        wf_contiguous(wf_transpose(biases)));
}

static wf_encoder_settings read_settings(const wf_config *config) {
  wf_config_forbid(config, "is_decoder");
  if (strcmp(wf_config_text(config, "position_embedding_type", "absolute"), "absolute") != 0) {
    wf_config_forbid(config, "position_embedding_type");
  }
  // DistilBERT has names of its own.
  wf_encoder_settings usual = {.block_count = wf_config_size(config, "n_layers", 12),
                               .width = wf_config_size(config, "dim", 768),
                               .head_count = wf_config_size(config, "n_heads", 12),
                               .feed_width = wf_config_size(config, "hidden_dim", 3072),
                               .activation = wf_config_activation(config, "activation", "gelu"),
                               .eps = 1e-12};
  return wf_encoder_configure(config, usual);
}

static void load_embeddings(wf_bert *bert, const wf_config *config, wf_loader *loader,
                            const char *prefix, const wf_encoder_settings *settings) {
  char name[WF_NAME_SIZE];
  int64_t width = settings->width, words = wf_config_size(config, "vocab_size", 30522);
  int64_t positions = wf_config_size(config, "max_position_embeddings", 512);
  if (bert->kind->counts_from_padding) {
    bert->first_position = wf_config_int(config, "pad_token_id", 1) + 1;
  }
  bert->max_tokens = positions - bert->first_position;
  if (bert->max_tokens < 1) wf_config_reject(config, "max_position_embeddings", "larger");

  wf_module_name(name, prefix, "embeddings.word_embeddings");
  bert->words = wf_loader_linear(loader, name, WF_SHAPE(words, width), false);
  wf_module_name(name, prefix, "embeddings.position_embeddings");
  bert->positions = wf_loader_linear(loader, name, WF_SHAPE(positions, width), false);
  if (bert->kind->has_types) {
    int64_t types = wf_config_size(config, "type_vocab_size", 2);
    wf_module_name(name, prefix, "embeddings.token_type_embeddings");
    bert->types = wf_loader_linear(loader, name, WF_SHAPE(types, width), false);
  }
  wf_module_name(name, prefix, "embeddings.LayerNorm");
  bert->norm = wf_loader_norm(loader, name, width, true, settings->eps, 0);
}

static void load_head(wf_bert *bert, wf_loader *loader, int64_t width) {
  if (loader->file && !wf_loader_has(loader, bert->kind->classifier, ".weight")) {
    wf_problem_note(&loader->problem, WF_VALUE_ERROR,
                    "it is no cross-encoder, since it has no head that gives a score");
  }
  bert->pooler = wf_loader_linear(loader, bert->kind->pooler, WF_SHAPE(width, width), true);
  bert->classifier = wf_loader_linear(loader, bert->kind->classifier, WF_SHAPE(1, width), true);
}

void wf_bert_load(wf_bert *bert, const wf_bert_kind *kind, const wf_config *config,
                  wf_loader *loader, bool with_classifier) {
  // Buffers that older files hold, and the heads of other tasks.
  static const char *const unused[] = {"position_ids", "token_type_ids", "pooler.",     "cls.",
                                       "lm_head.",     "classifier.",    "qa_outputs.", "vocab_"};
  WF_SCOPE;
  char name[WF_NAME_SIZE];
  wf_module_name(name, kind->prefix, "embeddings.word_embeddings");
  const char *prefix = wf_loader_has(loader, name, ".weight") ? kind->prefix : "";
  wf_encoder_settings settings = read_settings(config);
  bert->kind = kind;
  load_embeddings(bert, config, loader, prefix, &settings);
  wf_module_name(name, prefix, kind->blocks);
  wf_encoder_load(&bert->encoder, loader, name, kind->names, settings);
  if (kind->has_distance_biases) {
    wf_module_name(name, prefix, "encoder.relative_attention_bias");
    bert->distance_biases = load_distance_biases(loader, name, settings.head_count);
  }
  if (with_classifier) load_head(bert, loader, settings.width);
  for (size_t i = 0; i < WF_COUNT_OF(unused); i++) wf_loader_ignore(loader, unused[i]);
}

void wf_bert_free(wf_bert *bert) { wf_encoder_free(&bert->encoder); }

static int64_t position_at(wf_token_place place) { return place.position; }
static int64_t packed_index_at(wf_token_place place) { return place.packed; }

static int64_t type_at(wf_token_place place) {
  return place.row->second && place.position >= place.row->second;
}

static wf_array embed(const wf_bert *bert, const wf_batch *batch, wf_batch_layout layout,
                      wf_dtype dtype) {
  wf_array x = wf_linear_look_up(&bert->words, wf_batch_numbers(batch, layout, wf_id_at), dtype);
  if (wf_linear_exists(&bert->types)) {
    int64_t last_type = wf_dim(bert->types.weight.parts.data, 0) - 1;
    wf_array types = wf_minimum(wf_batch_numbers(batch, layout, type_at), last_type);
    x = wf_add(x, wf_linear_look_up(&bert->types, types, dtype));
  }
  wf_array positions = wf_add(wf_batch_numbers(batch, layout, position_at), bert->first_position);
  x = wf_add(x, wf_linear_look_up(&bert->positions, positions, dtype));
  return wf_norm_apply(&bert->norm, x);
}

// (heads, queries, keys)
static wf_array distance_mask(const wf_bert *bert, int64_t length) {
  wf_array places = wf_arange(0, (double)length, 1, WF_INT32);
  wf_array offsets = wf_sub(places, wf_reshape(places, WF_SHAPE(length, 1)));
  wf_array columns = wf_minimum(wf_maximum(wf_add(offsets, FARTHEST), 0), 2 * FARTHEST);
  return wf_take(bert->distance_biases, columns, .axis = WF_INT(1));
}

static wf_array packed_states(const wf_bert *bert, const wf_batch *batch, wf_dtype dtype,
                              const wf_attention_options *visible) {
  struct wf_run *runs = calloc((size_t)batch->count, sizeof *runs);
  if (!runs) return wf_error_array(WF_MEMORY_ERROR, "out of memory");
  size_t count = 0;
  for (const wf_sequence *row = batch->rows; row < batch->rows + batch->count; row++) {
    if (!count || runs[count - 1].length != row->length) runs[count++].length = row->length;
    runs[count - 1].count++;
  }
  wf_array x = embed(bert, batch, WF_PACKED, dtype);
  x = wf_encoder_apply_packed(&bert->encoder, x, &(wf_packing){runs, count}, visible);
  free(runs);
  return wf_take(x, wf_batch_numbers(batch, WF_PADDED, packed_index_at), .axis = WF_INT(0));
}

// Padding costs a CPU its full price. A GPU would lose more to a kernel for each length.
wf_array wf_bert_states(const wf_bert *bert, const wf_batch *batch, wf_dtype dtype) {
  wf_attention_options visible = {.size = sizeof visible};
  if (bert->distance_biases) visible.mask = distance_mask(bert, batch->longest);
  if (wf_default_stream().device.kind == WF_CPU) return packed_states(bert, batch, dtype, &visible);
  visible.key_lengths = wf_batch_numbers(batch, WF_BY_ROW, wf_length_at);
  return wf_encoder_apply(&bert->encoder, embed(bert, batch, WF_PADDED, dtype), &visible);
}

wf_array wf_bert_classify(const wf_bert *bert, const wf_batch *batch, wf_dtype dtype) {
  wf_array first = wf_flatten(wf_narrow(wf_bert_states(bert, batch, dtype), 1, 0, 1), .from = 1);
  wf_array pooled = bert->kind->pooler_activation(wf_linear_apply(&bert->pooler, first));
  return wf_linear_apply(&bert->classifier, pooled);
}
