// Picks a model's configuration, tokenizer and one set of weights from a repository's files.
#include "hub/wanted.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/shards.h"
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
    {WF_ADAPTER_CONFIG, EXTRA, NULL},

    // Images and speech.
    {"preprocessor_config.json", EXTRA, NULL},
    {"processor_config.json", EXTRA, NULL},
    {"normalizer.json", EXTRA, NULL},

    // sentence-transformers.
    {"modules.json", EXTRA, NULL},
    {"sentence_*_config.json", EXTRA, NULL},
    {"config_sentence_transformers.json", EXTRA, NULL},
    {"[0-9]_*/config.json", EXTRA, NULL},
    {"[0-9]_*/" WF_WEIGHTS_NAME, EXTRA | TO_RUN, NULL},
};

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

static bool is_listed(const char *name, const void *listing) {
  return wf_hub_listing_find(listing, name);
}

// The main weights, in the order in which the loaders look for them.
typedef struct weights {
  const wf_hub_file *file;  // that holds them all
  const wf_hub_file *index;
  wf_shard_folder folder;
} weights;

static bool find_weights(const wf_hub_listing *listing, weights *found) {
  *found = (weights){wf_hub_listing_find(listing, WF_WEIGHTS_NAME),
                     wf_hub_listing_find(listing, WF_INDEX_NAME),
                     {.has = is_listed, listing}};
  for (size_t i = 0; i < listing->files.count; i++)
    wf_note_shard(&found->folder, listing->files.items[i].name);
  if (found->file || found->index || wf_has_numbered_shards(&found->folder)) return true;
  found->file = wf_hub_listing_find(listing, WF_ADAPTER_WEIGHTS)
                    ?: wf_hub_listing_find(listing, WF_PEFT_WEIGHTS);
  return found->file;
}

static wf_status find_shards(const weights *found, const char *snapshot, const wf_hub_wish *wish,
                             wf_arena *arena, wf_shards *shards) {
  if (!found->index) return wf_find_shards(&found->folder, NULL, arena, shards);
  wf_json index;
  if (wish->obtain(wish->context, found->index) ||
      wf_folder_read_json(snapshot, WF_INDEX_NAME, arena, &index)) {
    return wf_last_status();
  }
  wf_status status = wf_find_shards(&found->folder, &index, arena, shards);
  return status ? wf_fail(status, WF_INDEX_NAME ": %s", wf_last_error()) : WF_OK;
}

// Looks for every shard before it obtains any, so that a broken repository costs no download.
static wf_status obtain_weights(const wf_hub_listing *listing, const weights *found,
                                const char *snapshot, const wf_hub_wish *wish) {
  if (found->file) return wish->obtain(wish->context, found->file);
  wf_arena arena = {0};
  wf_shards shards = {0};
  wf_status status = find_shards(found, snapshot, wish, &arena, &shards);
  if (!status && shards.missing) {
    status = wf_fail(WF_IO_ERROR,
                     "the shard %s is missing: try another revision, or tell the model's owner",
                     shards.missing);
  }
  for (size_t i = 0; i < shards.names.count && !status; i++)
    status = wish->obtain(wish->context, wf_hub_listing_find(listing, shards.names.items[i]));
  free(shards.names.items);
  wf_arena_free(&arena);
  return status;
}

// Counts the models in GGUF files, and lists their names. An mmproj or mtp file only goes with one.
static size_t list_ggufs(const wf_hub_listing *listing, const char **last, char *names,
                         size_t size) {
  size_t found = 0, length = 0;
  for (size_t i = 0; i < listing->files.count; i++) {
    const wf_hub_file *file = &listing->files.items[i];
    bool is_first = wf_parse_shard_name(file->name, ".gguf").number == 1;
    bool is_sidecar =
        matches(file, "*mmproj*") || matches(file, "mtp-*") || matches(file, "*/mtp-*");
    if (!matches(file, "*.gguf") || is_sidecar || !is_first) continue;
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
  wf_shard_name split = wf_parse_shard_name(name, ".gguf");
  int stem = split.stem_length;
  for (int64_t part = 1; part <= split.count; part++) {
    char part_name[PATH_MAX];
    if (stem &&
        wf_format_path(part_name, "%.*s" WF_SHARD_NUMBERS ".gguf", stem, name, part, split.count))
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
  const wf_hub_file *unread = first_match(listing, "*.safetensors");
  if (unread) {
    return wf_fail(WF_UNSUPPORTED_ERROR,
                   "it has %s, but Weft reads a model from " WF_WEIGHTS_NAME
                   " or its shards: use a copy in the layout of transformers",
                   unread->name);
  }
  for (size_t i = 0; i < WF_COUNT_OF(others); i++) {
    const wf_hub_file *file = first_match(listing, others[i]);
    if (!file) continue;
    return wf_fail(WF_UNSUPPORTED_ERROR,
                   "its weights are only in %s, which Weft does not read: use a copy with "
                   "safetensors or GGUF files, or make one with transformers' save_pretrained",
                   file->name);
  }
  return wf_fail(WF_IO_ERROR,
                 "it has no " WF_WEIGHTS_NAME ", no " WF_INDEX_NAME " and no GGUF file");
}

static wf_status obtain_folder(const wf_hub_listing *listing, const char *snapshot,
                               const weights *found, const wf_hub_wish *wish) {
  int unwanted = (wish->no_weights ? TO_RUN : 0) | (wish->only_essentials ? EXTRA : 0);
  for (const struct wanted *row = WANTED; row != WANTED + WF_COUNT_OF(WANTED); row++) {
    if (row->traits & unwanted || (row->unless && wf_hub_listing_find(listing, row->unless)))
      continue;
    if (obtain_matches(listing, row->pattern, wish)) return wf_last_status();
  }
  return wish->no_weights ? WF_OK : obtain_weights(listing, found, snapshot, wish);
}

wf_status wf_hub_obtain_wanted(const wf_hub_listing *listing, const char *snapshot,
                               const wf_hub_wish *wish, char path[PATH_MAX]) {
  char names[1200] = "none";
  const char *gguf = NULL;
  size_t gguf_count = list_ggufs(listing, &gguf, names, sizeof names);
  if (wish->gguf) {
    if (wf_hub_listing_find(listing, wish->gguf))
      return obtain_gguf(listing, snapshot, wish->gguf, wish, path);
    return wf_fail(WF_IO_ERROR, "the repository has no such file; its GGUF files are: %s", names);
  }
  weights found;
  bool has_settings =
      has_vocabulary(listing) || (!gguf_count && wf_hub_listing_find(listing, "config.json"));
  if (find_weights(listing, &found) || (wish->no_weights && has_settings)) {
    return obtain_folder(listing, snapshot, &found, wish) ? wf_last_status()
                                                          : wf_format_path(path, "%s", snapshot);
  }
  if (gguf_count == 1) return obtain_gguf(listing, snapshot, gguf, wish, path);
  if (!gguf_count) return fail_without_weights(listing);
  return wf_fail(WF_VALUE_ERROR,
                 "it has %zu GGUF files, so add one to the name, as in owner/name/file.gguf: %s",
                 gguf_count, names);
}
