// A copy of all that is beneath the current folder, to compare with another or to go back to.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct tree_entry {
  char *path;
  mode_t mode;
  char *bytes;  // of a file, or the target of a link
  size_t size;
} tree_entry;

typedef struct tree {
  size_t count;
  tree_entry entries[64];  // a folder comes before what it holds
} tree;

tree copy_tree(void);
void free_tree(tree *copy);

// Makes the current folder as it was when `copy` was made.
void restore_tree(const tree *copy);

// A path at which `now` is like neither of the others, in its kind, permissions, bytes or absence.
// NULL if there is none.
const char *stray_path(const tree *now, const tree *one, const tree *other);
