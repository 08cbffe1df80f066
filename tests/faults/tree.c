// Copying, comparing and restoring the files of the current folder.
#include "faults/tree.h"

#include <stdlib.h>

#include "base/util.h"
#include "unit/scratch.h"

static tree *growing;  // nftw passes no context

static int add_entry(const char *path, const struct stat *info, int kind, struct FTW *walk) {
  if (walk->level == 0) return 0;
  assert_true(growing->count < WF_COUNT_OF(growing->entries));
  size_t size = kind == FTW_D ? 0 : (size_t)info->st_size;
  char *bytes = calloc(size + 1, 1);
  growing->entries[growing->count++] = (tree_entry){strdup(path), info->st_mode, bytes, size};
  if (kind == FTW_SL) assert_int_equal(readlink(path, bytes, size), size);
  if (kind != FTW_F) return 0;
  FILE *file = fopen(path, "r");
  assert_non_null(file);
  assert_int_equal(fread(bytes, 1, size, file), size);
  return fclose(file);
}

tree copy_tree(void) {
  tree copy = {0};
  growing = &copy;
  int failed = nftw(".", add_entry, 8, FTW_PHYS);
  growing = NULL;
  assert_false(failed);
  return copy;
}

void free_tree(tree *copy) {
  for (size_t i = 0; i < copy->count; i++) {
    free(copy->entries[i].path);
    free(copy->entries[i].bytes);
  }
}

static const tree_entry *find(const tree *copy, const char *path) {
  for (size_t i = 0; i < copy->count; i++) {
    if (strcmp(copy->entries[i].path, path) == 0) return &copy->entries[i];
  }
  return NULL;
}

static bool agree_on(const char *path, const tree *one, const tree *other) {
  const tree_entry *a = find(one, path), *b = find(other, path);
  if (!a || !b) return a == b;
  return a->mode == b->mode && a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

static void put_entry(const tree_entry *entry) {
  if (S_ISLNK(entry->mode)) {
    assert_int_equal(symlink(entry->bytes, entry->path), 0);
    return;
  }
  if (S_ISDIR(entry->mode)) assert_int_equal(mkdir(entry->path, 0700), 0);
  if (S_ISREG(entry->mode)) put_bytes(entry->path, "w", entry->bytes, entry->size);
  assert_int_equal(chmod(entry->path, entry->mode & 0777), 0);
}

void restore_tree(const tree *copy) {
  tree now = copy_tree();
  for (size_t i = now.count; i-- > 0;) {
    const char *path = now.entries[i].path;
    if (!agree_on(path, &now, copy)) assert_int_equal(remove(path), 0);
  }
  for (size_t i = 0; i < copy->count; i++) {
    if (!agree_on(copy->entries[i].path, &now, copy)) put_entry(&copy->entries[i]);
  }
  free_tree(&now);
}

const char *stray_path(const tree *now, const tree *one, const tree *other) {
  const tree *all[] = {now, one, other};
  for (size_t i = 0; i < WF_COUNT_OF(all); i++) {
    for (size_t j = 0; j < all[i]->count; j++) {
      const char *path = all[i]->entries[j].path;
      if (!agree_on(path, now, one) && !agree_on(path, now, other)) return path;
    }
  }
  return NULL;
}
