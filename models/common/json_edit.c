// Changing JSON objects by copying their members.
#include "common/json_edit.h"

void *wf_json_allocate(const wf_json_editor *editor, size_t bytes) {
  void *memory = wf_arena_alloc(editor->arena, bytes);
  wf_problem_allocated(editor->problem, memory);
  return memory;
}

// The object's new members, with room for one more.
static wf_json *copy_without(const wf_json_editor *editor, wf_json *object, const char *key) {
  wf_json *members = wf_json_allocate(editor, (object->count + 1) * sizeof *members);
  if (!members) return NULL;
  size_t count = 0;
  for (size_t i = 0; i < object->count; i++) {
    if (strcmp(object->items[i].key, key) != 0) members[count++] = object->items[i];
  }
  object->items = members;
  object->count = count;
  return members;
}

void wf_json_unset(const wf_json_editor *editor, wf_json *object, const char *key) {
  copy_without(editor, object, key);
}

void wf_json_set(const wf_json_editor *editor, wf_json *object, const char *key, wf_json value) {
  value.key_length = strlen(key);
  char *own_key = wf_json_allocate(editor, value.key_length + 1);
  wf_json *members = own_key ? copy_without(editor, object, key) : NULL;
  if (!members) return;
  value.key = memcpy(own_key, key, value.key_length + 1);
  members[object->count++] = value;
}

wf_json *wf_json_set_list(const wf_json_editor *editor, wf_json *object, const char *key,
                          size_t count) {
  wf_json *items = wf_json_allocate(editor, (count + 1) * sizeof *items);
  if (!items) return NULL;
  wf_json_set(editor, object, key,
              (wf_json){.kind = WF_JSON_ARRAY, .count = count, .items = items});
  return items;
}
