// Lists of files: from the hub, from and to the cache's record of one, and from a snapshot.
#include "hub/listing.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/system_error.h"
#include "common/folder.h"
#include "hub/settings.h"

enum { FORMAT_VERSION = 1, SHA256_LENGTH = 64, DEEPEST_FOLDER = 4 };

void wf_hub_listing_free(wf_hub_listing *listing) {
  wf_arena_free(&listing->arena);
  free(listing->files.items);
  *listing = (wf_hub_listing){0};
}

bool wf_hub_is_safe_name(const char *name, size_t length) {
  for (size_t start = 0, at = 0; at <= length; at++) {
    if (at < length && name[at] != '/') {
      if ((uint8_t)name[at] < ' ' || name[at] == 0x7F || name[at] == '\\') return false;
    } else {
      if (at - start <= 2 && !memcmp(name + start, "..", at - start))
        return false;  // "" and "." too
      start = at + 1;
    }
  }
  return true;
}

bool wf_hub_is_hex(const char *text, size_t length) {
  return strspn(text, "0123456789abcdef") == length && !text[length];
}

const wf_hub_file *wf_hub_listing_find(const wf_hub_listing *listing, const char *name) {
  for (size_t i = 0; i < listing->files.count; i++) {
    if (!strcmp(listing->files.items[i].name, name)) return &listing->files.items[i];
  }
  return NULL;
}

static const char *hash_in(const wf_json *object, const char *key, size_t length) {
  const wf_json *hash = wf_json_get(object, key);
  return hash && hash->kind == WF_JSON_STRING && wf_hub_is_hex(hash->string, length) ? hash->string
                                                                                     : NULL;
}

static wf_status push(wf_hub_listing *listing, wf_hub_file file) {
  return file.name && WF_PUSH(&listing->files, file) ? WF_OK : wf_no_memory();
}

// Adds a file whose size is in `entry`, unless its name is one that must never be used.
static wf_status add(wf_hub_listing *listing, wf_hub_file file, size_t name_length,
                     const wf_json *entry) {
  const wf_json *size = wf_json_get(entry, "size");
  if (!size || size->kind != WF_JSON_INTEGER || size->integer < 0) {
    return wf_fail(WF_IO_ERROR, "the hub lists a file with no size");
  }
  file.size = size->integer;
  return wf_hub_is_safe_name(file.name, name_length) ? push(listing, file) : WF_OK;
}

wf_status wf_hub_listing_add_page(wf_hub_listing *listing, const wf_json *page) {
  if (page->kind != WF_JSON_ARRAY)
    return wf_fail(WF_IO_ERROR, "the hub's list of files is no list");
  for (const wf_json *entry = page->items; entry != page->items + page->count; entry++) {
    const wf_json *type = wf_json_get(entry, "type"), *path = wf_json_get(entry, "path");
    if (!type || type->kind != WF_JSON_STRING || strcmp(type->string, "file")) continue;
    if (!path || path->kind != WF_JSON_STRING) continue;
    const wf_json *lfs = wf_json_get(entry, "lfs");
    wf_hub_file file = {.name = path->string,
                        .git_hash = hash_in(entry, "oid", WF_HUB_COMMIT_LENGTH),
                        .lfs_hash = hash_in(lfs, "oid", SHA256_LENGTH),
                        .xet_hash = hash_in(entry, "xetHash", SHA256_LENGTH)};
    // git's hash of a file in LFS is only that of its pointer.
    if (wf_json_get(lfs, "oid") && !file.lfs_hash) file.git_hash = NULL;
    if (add(listing, file, path->count, entry)) return wf_last_status();
  }
  return WF_OK;
}

static wf_status add_record(wf_hub_listing *listing, const wf_json *record) {
  const wf_json *version = wf_json_get(record, "format_version"),
                *files = wf_json_get(record, "files");
  if (!version || version->kind != WF_JSON_INTEGER || version->integer != FORMAT_VERSION)
    return WF_OK;
  for (size_t i = 0; files && files->kind == WF_JSON_OBJECT && i < files->count; i++) {
    const wf_json *entry = &files->items[i];
    if (add(listing, (wf_hub_file){.name = entry->key}, entry->key_length, entry))
      return wf_last_status();
  }
  return WF_OK;
}

wf_status wf_hub_listing_read(wf_hub_listing *listing, const char *path) {
  wf_json record;
  struct stat info;
  if (stat(path, &info) != 0 && wf_means_absence(errno)) return WF_OK;
  wf_status status = wf_read_json_object(path, &listing->arena, &record);
  if (!status) status = add_record(listing, &record);
  if (status) wf_hub_listing_free(listing);
  return status;
}

wf_status wf_hub_listing_format(const wf_hub_listing *listing, wf_text *text) {
  wf_text_printf(text, "{\"format_version\": %d, \"files\": {", FORMAT_VERSION);
  for (size_t i = 0; i < listing->files.count; i++) {
    const wf_hub_file *file = &listing->files.items[i];
    if (!file->git_hash) return wf_fail(WF_IO_ERROR, "the hub hides the hash of %s", file->name);
    wf_text_printf(text, i ? ",\n " : "\n ");
    wf_json_quote(text, file->name, strlen(file->name));
    wf_text_printf(text, ": {\"size\": %" PRId64 ", \"blob_id\": \"%s\"", file->size,
                   file->git_hash);
    if (file->lfs_hash) {
      wf_text_printf(text, ", \"lfs_sha256\": \"%s\", \"lfs_size\": %" PRId64, file->lfs_hash,
                     file->size);
    }
    if (file->xet_hash) wf_text_printf(text, ", \"xet_hash\": \"%s\"", file->xet_hash);
    wf_text_printf(text, "}");
  }
  wf_text_printf(text, "\n}}\n");
  return text->failed ? wf_no_memory() : WF_OK;
}

typedef struct scan {
  wf_hub_listing *listing;
  const char *folder;
  size_t root_length;  // names are what follows so many bytes of a path
  int depth;
} scan;

static wf_status scan_entry(const char *entry, void *context) {
  const scan *at = context;
  char path[PATH_MAX];
  struct stat info;
  if (!wf_hub_is_safe_name(entry, strlen(entry))) return WF_OK;
  if (wf_folder_path(at->folder, entry, path)) return wf_last_status();
  if (stat(path, &info) != 0) return wf_means_absence(errno) ? WF_OK : wf_path_failure(path);
  if (S_ISDIR(info.st_mode)) {
    scan inner = {at->listing, path, at->root_length, at->depth + 1};
    return inner.depth <= DEEPEST_FOLDER ? wf_folder_each(path, scan_entry, &inner) : WF_OK;
  }
  const char *name = path + at->root_length;
  name = wf_arena_copy(&at->listing->arena, name, strlen(name) + 1);
  return push(at->listing, (wf_hub_file){.name = name, .size = info.st_size});
}

wf_status wf_hub_listing_scan(wf_hub_listing *listing, const char *snapshot) {
  return wf_folder_each(snapshot, scan_entry, &(scan){listing, snapshot, strlen(snapshot) + 1, 0});
}
