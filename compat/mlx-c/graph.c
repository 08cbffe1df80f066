// Labels for arrays, and graphs as text.
#include "values.h"

typedef struct label {
  mlxc_object base;
  wf_array array;  // retained
  mlxc_string *name;
  struct label *next;
} label;

typedef struct namer_object {
  mlxc_object base;
  label *labels;
  size_t count;
} namer_object;

static void destroy_namer(void *object) {
  for (label *entry = ((namer_object *)object)->labels, *next; entry; entry = next) {
    next = entry->next;
    wf_release(entry->array);
    mlxc_release(entry->name);
    mlxc_release(entry);
  }
}

// The array's label, which has no name if it is new; NULL after a refusal.
static label *label_of(namer_object *namer, wf_array a) {
  if (mlxc_refused()) return NULL;
  label *entry = namer->labels;
  while (entry && entry->array != a) entry = entry->next;
  if (entry || !(entry = mlxc_retain(mlxc_new(sizeof *entry, NULL)))) return entry;
  entry->array = wf_retain(a);
  entry->next = namer->labels;
  namer->count++;
  return namer->labels = entry;
}

static wf_status rename_label(label *entry, mlxc_string *name) {
  if (mlxc_refused()) return mlxc_refused();
  mlxc_release(entry->name);
  entry->name = mlxc_retain(name);
  return WF_OK;
}

// A to Z, then AA, and so on, counting from 1.
static mlxc_string *letters(size_t number) {
  char text[16] = "", *first = text + sizeof text - 1;
  for (; number; number = (number - 1) / 26) *--first = (char)('A' + (number - 1) % 26);
  return mlxc_format("%s", first);
}

static wf_status get_name(const char **name, namer_object *namer, wf_array a) {
  label *entry = label_of(namer, a);
  if (entry && !entry->name) rename_label(entry, letters(namer->count));
  return mlxc_refused() ? mlxc_refused() : PUT(name, entry->name->text);
}

static wf_status write_graph(FILE *file, const namer_object *namer, mlxc_arrays outputs,
                             bool listing) {
  mlxc_map *names = mlxc_new_map(wf_dict_new());
  if (mlxc_refused()) return mlxc_refused();
  for (const label *entry = namer->labels; entry; entry = entry->next) {
    if (entry->name && wf_dict_set(names->dict, entry->name->text, entry->array))
      return wf_last_status();
  }
  return wf_write_graph(file, outputs.items, outputs.count, .names = names->dict,
                        .listing = listing);
}

#define NAMER(handle) OPEN(mlx_node_namer, handle)

mlx_node_namer mlx_node_namer_new(void) {
  return MAKE(mlx_node_namer, mlxc_new(sizeof(namer_object), destroy_namer));
}

int mlx_node_namer_free(mlx_node_namer namer) { return mlxc_free(namer.ctx); }

int mlx_node_namer_set_name(mlx_node_namer namer, mlx_array arr, const char *name) {
  return CALL(rename_label(label_of(NAMER(namer), IN(arr)), STRING(name)));
}

int mlx_node_namer_get_name(const char **name, mlx_node_namer namer, mlx_array arr) {
  return CALL(get_name(name, NAMER(namer), IN(arr)));
}

int mlx_export_to_dot(FILE *os, mlx_node_namer namer, mlx_vector_array outputs) {
  return CALL(write_graph(os, NAMER(namer), mlxc_arrays_in(outputs), false));
}

int mlx_print_graph(FILE *os, mlx_node_namer namer, mlx_vector_array outputs) {
  return CALL(write_graph(os, NAMER(namer), mlxc_arrays_in(outputs), true));
}
