// Picks a model's configuration, tokenizer and one set of weights from a repository's files.
#include "hub/wanted.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "common/folder.h"
#include "hub/settings.h"

enum {
  VOCABULARY = 1,  // it is enough to tokenize with
  TO_RUN = 2,      // only running the model needs it
  EXTRA = 4,       // only some uses need it, so with no network a snapshot may lack it
};

// Every file that is wanted besides the main weights. A new kind of model adds its rows here.
static const struct wanted {
  const char *pattern;
  int traits;
  const char *unless;  // a file that makes this one needless
} WANTED[] = {
    {"config.json", 0, NULL},
    {"generation_config.json", TO_RUN, NULL},
    {"tokenizer_config.json", 0, NULL},
    {"special_tokens_map.json", EXTRA, NULL},
    {"chat_template.jinja", 0, NULL},
    {"chat_template.json", EXTRA, "chat_template.jinja"},
    {"additional_chat_templates/*.jinja", 0, NULL},
    {"added_tokens.json", 0, "tokenizer.json"},
    {"merges.txt", 0, "tokenizer.json"},
    {"tokenizer.model", EXTRA, "tokenizer.json"},
    {"spiece.model", EXTRA, "tokenizer.json"},
    {"vocab.json", VOCABULARY, "tokenizer.json"},
    {"vocab.txt", VOCABULARY, "tokenizer.json"},
    {"tokenizer.json", VOCABULARY, NULL},
    {"adapter_config.json", EXTRA, NULL},

    // Images and speech.
    {"preprocessor_config.json", EXTRA, NULL},
    {"processor_config.json", EXTRA, NULL},
    {"normalizer.json", EXTRA, NULL},

    // sentence-transformers.
    {"modules.json", EXTRA, NULL},
    {"sentence_*_config.json", EXTRA, NULL},
    {"config_sentence_transformers.json", EXTRA, NULL},
    {"[0-9]_*/config.json", EXTRA, NULL},
    {"[0-9]_*/model.safetensors", EXTRA | TO_RUN, NULL},
};

static const char INDEX[] = "model.safetensors.index.json";
static const char NUMBERED[] = "model-*-of-*.safetensors";

// The main weights are the first of these that the repository has.
static const char *const MAIN_WEIGHTS[] = {"model.safetensors", INDEX, NUMBERED,
                                           "weights*.safetensors", "adapter*.safetensors"};

// Only a `*` that begins the pattern reaches into folders.
static bool matches(const wf_hub_file *file, const char *pattern) {
  return fnmatch(pattern, file->name, *pattern == '*' ? 0 : FNM_PATHNAME) == 0;
}

static const wf_hub_file *first_match(const wf_hub_listing *listing, const char *pattern) {
  for (size_t i = 0; i < listing->files.count; i++) {
    if (matches(&listing->files.items[i], pattern)) return &listing->files.items[i];
  }
  return NULL;
}

static wf_status obtain_matches(const wf_hub_listing *listing, const char *pattern,
                                const wf_hub_wish *wish) {
  for (size_t i = 0; i < listing->files.count; i++) {
    const wf_hub_file *file = &listing->files.items[i];
    if (matches(file, pattern) && wish->obtain(wish->context, file)) return wf_last_status();
  }
  return WF_OK;
}

static bool has_vocabulary(const wf_hub_listing *listing) {
  for (size_t i = 0; i < WF_COUNT_OF(WANTED); i++) {
    if (WANTED[i].traits & VOCABULARY && first_match(listing, WANTED[i].pattern)) return true;
  }
  return false;
}

bool wf_hub_looks_whole(const wf_hub_listing *present, const wf_hub_wish *wish) {
  if (wish->gguf) return true;
  return has_vocabulary(present) && wf_hub_listing_find(present, "tokenizer_config.json") &&
         wf_hub_listing_find(present, "config.json") &&
         (wish->no_weights || wf_hub_listing_find(present, "generation_config.json"));
}

// A snapshot that is listed by its own files may lack the end of the series.
static wf_status obtain_numbered(const wf_hub_listing *listing, const wf_hub_wish *wish) {
  long count = strtol(strrchr(first_match(listing, NUMBERED)->name, '-') + 1, NULL, 10), found = 0;
  for (size_t i = 0; i < listing->files.count; i++)
    found += matches(&listing->files.items[i], NUMBERED);
  if (found == count) return obtain_matches(listing, NUMBERED, wish);
  return wf_fail(WF_IO_ERROR,
                 "it has %ld numbered shards, not %ld, and no index of them: try another revision, "
                 "or tell the model's owner",
                 found, count);
}

// Some converters copy the index of the model that they started from.
static bool is_stale(const wf_hub_listing *listing, const wf_json *map) {
  for (const wf_json *name = map->items; name != map->items + map->count; name++) {
    if (name->kind != WF_JSON_STRING || wf_hub_listing_find(listing, name->string)) return false;
  }
  return true;
}

// Looks for every shard before it obtains any, so that a broken repository costs no download.
static wf_status obtain_shards_of(const wf_hub_listing *listing, const wf_json *map,
                                  const wf_hub_wish *wish) {
  if (!map || map->kind != WF_JSON_OBJECT)
    return wf_fail(WF_IO_ERROR, "%s has no weight_map", INDEX);
  if (first_match(listing, NUMBERED) && is_stale(listing, map))
    return obtain_numbered(listing, wish);
  for (int pass = 0; pass < 2; pass++) {
    const wf_hub_file *shard = NULL;
    for (const wf_json *name = map->items; name != map->items + map->count; name++) {
      if (name->kind != WF_JSON_STRING || !wf_hub_is_safe_name(name->string, name->count)) {
        return wf_fail(WF_IO_ERROR, "%s names a file outside the model's folder", INDEX);
      }
      if (shard && !strcmp(shard->name, name->string)) continue;
      if (!(shard = wf_hub_listing_find(listing, name->string))) {
        return wf_fail(WF_IO_ERROR,
                       "the shard %s is missing, though %s names it: try another revision, or tell "
                       "the model's owner",
                       name->string, INDEX);
      }
      if (pass && wish->obtain(wish->context, shard)) return wf_last_status();
    }
  }
  return WF_OK;
}

static wf_status obtain_shards(const wf_hub_listing *listing, const char *snapshot,
                               const wf_hub_wish *wish) {
  wf_arena arena = {0};
  wf_json index;
  wf_status status = wf_folder_read_json(snapshot, INDEX, &arena, &index);
  if (!status) status = obtain_shards_of(listing, wf_json_get(&index, "weight_map"), wish);
  wf_arena_free(&arena);
  return status;
}

// A split GGUF file is NAME-00001-of-00003.gguf and so on. Returns the length of NAME, or 0.
static int split_stem(const char *name, long *part, long *count) {
  static const char ending[] = "-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9].gguf";
  int stem = (int)strlen(name) - (int)strlen("-00001-of-00003.gguf");
  *part = *count = 1;
  if (stem <= 0 || fnmatch(ending, name + stem, 0) != 0) return 0;
  *part = strtol(name + stem + strlen("-"), NULL, 10);
  *count = wf_max64(strtol(name + stem + strlen("-00001-of-"), NULL, 10), 1);
  return stem;
}

// Counts the models in GGUF files, and lists their names. An mmproj or mtp file only goes with one.
static size_t list_ggufs(const wf_hub_listing *listing, const char **last, char *names,
                         size_t size) {
  size_t found = 0, length = 0;
  for (size_t i = 0; i < listing->files.count; i++) {
    const wf_hub_file *file = &listing->files.items[i];
    long part, count;
    split_stem(file->name, &part, &count);
    bool is_sidecar =
        matches(file, "*mmproj*") || matches(file, "mtp-*") || matches(file, "*/mtp-*");
    if (!matches(file, "*.gguf") || is_sidecar || part != 1) continue;
    if (length < size)
      length += snprintf(names + length, size - length, "%s%s", found ? ", " : "", file->name);
    *last = file->name;
    found++;
  }
  if (length >= size) memcpy(names + size - 4, "...", 4);
  return found;
}

static wf_status obtain_gguf(const wf_hub_listing *listing, const char *snapshot, const char *name,
                             const wf_hub_wish *wish, char path[PATH_MAX]) {
  long part, count;
  int stem = split_stem(name, &part, &count);
  for (part = 1; part <= count; part++) {
    char part_name[PATH_MAX];
    if (stem && wf_format_path(part_name, "%.*s-%05ld-of-%05ld.gguf", stem, name, part, count))
      return wf_last_status();
    const wf_hub_file *file = wf_hub_listing_find(listing, stem ? part_name : name);
    if (!file)
      return wf_fail(WF_IO_ERROR, "the part %s is missing: try another file or revision",
                     part_name);
    if (wish->obtain(wish->context, file)) return wf_last_status();
    if (part == 1 && wf_folder_path(snapshot, file->name, path)) return wf_last_status();
  }
  return WF_OK;
}

static wf_status fail_without_weights(const wf_hub_listing *listing) {
  static const char *const others[] = {"*.bin", "*.pt",   "*.pth", "*.ckpt",
                                       "*.h5",  "*.onnx", "*.npz"};
  for (size_t i = 0; i < WF_COUNT_OF(others); i++) {
    const wf_hub_file *file = first_match(listing, others[i]);
    if (!file) continue;
    return wf_fail(WF_UNSUPPORTED_ERROR,
                   "its weights are only in %s, which Weft does not read: use a copy with "
                   "safetensors or GGUF files, or make one with transformers' save_pretrained",
                   file->name);
  }
  return wf_fail(WF_IO_ERROR, "it has no model.safetensors, no %s and no GGUF file", INDEX);
}

static wf_status obtain_folder(const wf_hub_listing *listing, const char *snapshot,
                               const char *weights, const wf_hub_wish *wish) {
  int unwanted = (wish->no_weights ? TO_RUN : 0) | (wish->only_essentials ? EXTRA : 0);
  for (const struct wanted *row = WANTED; row != WANTED + WF_COUNT_OF(WANTED); row++) {
    if (row->traits & unwanted || (row->unless && wf_hub_listing_find(listing, row->unless)))
      continue;
    if (obtain_matches(listing, row->pattern, wish)) return wf_last_status();
  }
  if (wish->no_weights) return WF_OK;
  if (weights == NUMBERED) return obtain_numbered(listing, wish);
  if (obtain_matches(listing, weights, wish)) return wf_last_status();
  return weights == INDEX ? obtain_shards(listing, snapshot, wish) : WF_OK;
}

wf_status wf_hub_obtain_wanted(const wf_hub_listing *listing, const char *snapshot,
                               const wf_hub_wish *wish, char path[PATH_MAX]) {
  char names[1200] = "none";
  const char *gguf = NULL, *weights = NULL;
  size_t gguf_count = list_ggufs(listing, &gguf, names, sizeof names);
  if (wish->gguf) {
    if (wf_hub_listing_find(listing, wish->gguf))
      return obtain_gguf(listing, snapshot, wish->gguf, wish, path);
    return wf_fail(WF_IO_ERROR, "the repository has no such file; its GGUF files are: %s", names);
  }
  for (size_t i = 0; !weights && i < WF_COUNT_OF(MAIN_WEIGHTS); i++) {
    if (first_match(listing, MAIN_WEIGHTS[i])) weights = MAIN_WEIGHTS[i];
  }
  bool has_settings =
      has_vocabulary(listing) || (!gguf_count && wf_hub_listing_find(listing, "config.json"));
  if (weights || (wish->no_weights && has_settings)) {
    return obtain_folder(listing, snapshot, weights, wish) ? wf_last_status()
                                                           : wf_format_path(path, "%s", snapshot);
  }
  if (gguf_count == 1) return obtain_gguf(listing, snapshot, gguf, wish, path);
  if (!gguf_count) return fail_without_weights(listing);
  return wf_fail(WF_VALUE_ERROR,
                 "it has %zu GGUF files, so add one to the name, as in owner/name/file.gguf: %s",
                 gguf_count, names);
}
