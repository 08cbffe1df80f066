// Flattening libyaml's stream of events.
#include "yaml.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "../output.h"

// The parts of libyaml-0.so.2's interface that are used. Its structs are given room to spare.
enum { STREAM_END = 2, ALIAS = 5, SCALAR, LIST_START, LIST_END, MAPPING_START, MAPPING_END };
enum { PLAIN_STYLE = 1 };

typedef struct mark {
  size_t index, line, column;
} mark;

typedef struct event {
  int type;
  struct {
    const char *anchor, *tag, *value;
    size_t length;
    int plain_implicit, quoted_implicit, style;
  } scalar;
  mark start, end;
  char spare[64];
} event;

typedef struct parser {
  int error;
  const char *problem;
  size_t problem_offset;
  int problem_value;
  mark problem_mark;
  char rest[1024];
} parser;

static struct {
  int (*initialize)(parser *);
  void (*set_input_string)(parser *, const char *, size_t);
  int (*parse)(parser *, event *);
  void (*delete_event)(event *);
  void (*delete_parser)(parser *);
} yaml;

static bool find_library(void) {
  void *library = dlopen("libyaml-0.so.2", RTLD_NOW);
  return library && (*(void **)&yaml.initialize = dlsym(library, "yaml_parser_initialize")) &&
         (*(void **)&yaml.set_input_string = dlsym(library, "yaml_parser_set_input_string")) &&
         (*(void **)&yaml.parse = dlsym(library, "yaml_parser_parse")) &&
         (*(void **)&yaml.delete_event = dlsym(library, "yaml_event_delete")) &&
         (*(void **)&yaml.delete_parser = dlsym(library, "yaml_parser_delete"));
}

enum { MAX_DEPTH = 4, MAX_KEY = 80 };

typedef struct walk {
  yaml_listener hear;
  void *context;
  int depth;                     // of mappings that are open
  size_t starts[MAX_DEPTH + 1];  // where the key of each begins in `path`
  char path[MAX_DEPTH * (MAX_KEY + 1) + 1];
  bool has_key;  // so a value comes next
  FILE *list;    // gathers the items of one that is open
  char *items;
  size_t items_length;
} walk;

static wf_status refuse(const char *what) { return wf_fail(WF_VALUE_ERROR, "%s", what); }

static wf_status take_scalar(walk *walker, const event *parsed) {
  const char *text = parsed->scalar.value;
  bool is_null = parsed->scalar.style == PLAIN_STYLE &&
                 (!*text || !strcmp(text, "~") || !strcasecmp(text, "null"));
  if (!walker->depth) return is_null ? WF_OK : refuse("expected a setting, as `name: value`");
  if (walker->list) {
    fprintf(walker->list, "%s%s", ftell(walker->list) ? "," : "", text);
    return WF_OK;
  }
  walker->has_key = !walker->has_key;
  if (!walker->has_key) return is_null ? WF_OK : walker->hear(walker->path, text, walker->context);
  snprintf(walker->path + walker->starts[walker->depth], MAX_KEY + 2, "%s%.*s",
           walker->depth > 1 ? "." : "", MAX_KEY, text);
  return WF_OK;
}

static wf_status end_list(walk *walker) {
  bool is_whole = fclose(walker->list) == 0;
  walker->list = NULL;
  walker->has_key = false;
  wf_status status =
      is_whole ? walker->hear(walker->path, walker->items, walker->context) : fail_for_memory();
  free(walker->items);
  walker->items = NULL;
  return status;
}

static wf_status take_event(walk *walker, const event *parsed) {
  switch (parsed->type) {
  case ALIAS: return refuse("aliases are not supported");
  case SCALAR: return take_scalar(walker, parsed);
  case LIST_START:
    if (!walker->has_key || walker->list) return refuse("did not expect a list");
    walker->list = open_memstream(&walker->items, &walker->items_length);
    return walker->list ? WF_OK : fail_for_memory();
  case LIST_END: return end_list(walker);
  case MAPPING_START:
    if (walker->list || walker->depth == MAX_DEPTH || (walker->depth && !walker->has_key)) {
      return refuse("did not expect a mapping");
    }
    walker->starts[walker->depth + 1] = walker->depth ? strlen(walker->path) : 0;
    walker->depth++;
    walker->has_key = false;
    return WF_OK;
  case MAPPING_END: walker->depth--; return WF_OK;
  default: return WF_OK;
  }
}

static wf_status take_events(parser *reader, walk *walker) {
  for (bool is_over = false; !is_over;) {
    event parsed;
    if (!yaml.parse(reader, &parsed)) {
      return wf_fail(WF_VALUE_ERROR, "line %zu: %s", reader->problem_mark.line + 1,
                     reader->problem ?: "out of memory");
    }
    wf_status status = take_event(walker, &parsed);
    if (status) wf_fail(status, "line %zu: %s", parsed.start.line + 1, wf_last_error());
    is_over = parsed.type == STREAM_END;
    yaml.delete_event(&parsed);
    if (status) return status;
  }
  return WF_OK;
}

wf_status read_yaml(const char *text, yaml_listener hear, void *context) {
  if (!find_library()) {
    return wf_fail(WF_UNSUPPORTED_ERROR,
                   "reading it needs libyaml: install libyaml-0-2, or give flags");
  }
  parser reader;
  if (!yaml.initialize(&reader)) return fail_for_memory();
  yaml.set_input_string(&reader, text, strlen(text));
  walk walker = {.hear = hear, .context = context};
  wf_status status = take_events(&reader, &walker);
  if (walker.list) fclose(walker.list);
  free(walker.items);
  yaml.delete_parser(&reader);
  return status;
}
