// The graph behind some arrays as text: for Graphviz, or as a listing.
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "core/error.h"
#include "core/lock.h"
#include "core/walk.h"
#include "ops/ops.h"
#include "transform/recipe.h"

typedef struct label {
  const char *name;
  bool is_root;
} label;

// Within quotes. Graphviz gives meaning to backslashes and to entities that start with &.
static void print_name(wf_text *text, const char *name, bool for_dot) {
  for (; *name; name++) {
    unsigned char c = (unsigned char)*name;
    if (c < ' ' || c == 0x7f) {
      wf_text_printf(text, "%s\\x%02x", for_dot ? "\\" : "", c);
    } else if (c == '&' && for_dot) {
      wf_text_printf(text, "&amp;");
    } else {
      wf_text_printf(text, "%s%c", c == '"' || c == '\\' ? "\\" : "", c);
    }
  }
}

static void print_op(wf_text *text, wf_array node) {
  if (node->primitive->role == WF_ROLE_CONSTANT && node->dtype != WF_COMPLEX64) {
    wf_text_printf(text, "%g", wf_item(node));
  } else {
    wf_text_printf(text, "%s",
                   node->buffer ? "array" : wf_op_name(node->primitive, node->attributes));
  }
}

static void print_type(wf_text *text, wf_array node) {
  if (node->output_count) {
    wf_text_printf(text, "%d results", node->output_count);
  } else {
    wf_text_printf(text, "%s %s", wf_dtype_name(node->dtype), WF_INTS_TEXT(wf_shape(node)));
  }
}

static void print_dot(wf_text *text, wf_array node, label mark) {
  int count = wf_operand_count(node);
  wf_text_printf(text, "  n%d [label=\"", node->visit);
  if (mark.name) {
    print_name(text, mark.name, true);
    wf_text_printf(text, "\\n");
  }
  print_op(text, node);
  wf_text_printf(text, "\\n");
  print_type(text, node);
  wf_text_printf(text, "\"%s%s];\n", count ? ", shape=box" : "",
                 mark.is_root ? ", peripheries=2" : "");
  for (int i = 0; i < count; i++) {
    wf_text_printf(text, "  n%d -> n%d", node->inputs[i]->visit, node->visit);
    if (count > 1) wf_text_printf(text, " [label=%d]", i);
    wf_text_printf(text, ";\n");
  }
}

static void print_line(wf_text *text, wf_array node, label mark) {
  int count = wf_operand_count(node);
  wf_text_printf(text, "n%d = ", node->visit);
  print_op(text, node);
  for (int i = 0; i < count; i++)
    wf_text_printf(text, "%sn%d", i ? ", " : "(", node->inputs[i]->visit);
  wf_text_printf(text, "%s: ", count ? ")" : "");
  print_type(text, node);
  if (mark.name) {
    wf_text_printf(text, " \"");
    print_name(text, mark.name, false);
    wf_text_printf(text, "\"");
  }
  wf_text_printf(text, "%s\n", mark.is_root ? " output" : "");
}

static wf_status print_graph(wf_text *text, const wf_node_list *order, const wf_array *arrays,
                             size_t count, const wf_graph_options *options) {
  label *labels = calloc(order->count + 1, sizeof *labels);
  if (!labels) return wf_out_of_memory();
  for (size_t i = 0; i < count; i++) labels[arrays[i]->visit].is_root = true;
  for (size_t i = 0; i < wf_dict_count(options->names); i++) {
    wf_array named = wf_dict_at(options->names, i);
    text->failed |= named == &wf_out_of_memory_node;
    if (!text->failed && named->visit >= 0)
      labels[named->visit].name = wf_dict_name(options->names, i);
  }
  wf_text_printf(text, "%s", options->listing ? "" : "digraph {\n");
  for (size_t i = 0; i < order->count; i++)
    (options->listing ? print_line : print_dot)(text, order->items[i], labels[i]);
  if (!options->listing) wf_text_printf(text, "}\n");
  free(labels);
  return text->failed ? wf_out_of_memory() : WF_OK;
}

char *(wf_format_graph)(const wf_array *arrays, size_t count, const wf_graph_options *options) {
  wf_graph_options given;
  wf_copy_options(&given, sizeof given, options);
  WF_SCOPE;
  if (wf_first_failure(arrays, count)) return NULL;
  wf_text text = {0};
  wf_node_list order = {0};
  wf_lock_graph();
  wf_status status = wf_walk_graph(arrays, count, wf_to_operands, NULL, &order);
  if (!status) status = print_graph(&text, &order, arrays, count, &given);
  wf_end_walk(&order);
  wf_unlock_graph();
  free(order.items);
  if (!status) return text.data;
  wf_text_free(&text);
  return NULL;
}

wf_status(wf_write_graph)(FILE *file, const wf_array *arrays, size_t count,
                          const wf_graph_options *options) {
  if (!file) return wf_fail(WF_VALUE_ERROR, "[write_graph] the file is NULL");
  char *text = (wf_format_graph)(arrays, count, options);
  if (!text) return wf_last_status();
  bool is_written = fputs(text, file) >= 0 && fflush(file) == 0;
  wf_status status = is_written ? WF_OK : wf_fail(WF_IO_ERROR, "[write_graph] %s", strerror(errno));
  free(text);
  return status;
}
