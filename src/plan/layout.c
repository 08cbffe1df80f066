// Views as strides: where each node's elements lie, and how they look from a fused group.
#include "core/shape.h"
#include "plan/draft.h"

static bool index_map_of(wf_array node, int input, wf_index_map *map) {
  *map = (wf_index_map){0};
  return node->primitive->index_map && node->primitive->index_map(node, input, map);
}

bool wf_view_is_transparent(wf_array view) {
  wf_index_map map;
  return !view->primitive->dense && index_map_of(view, 0, &map);
}

static wf_slot_layout dense_layout(wf_draft *draft, wf_array node) {
  wf_slot_layout layout = {WF_SCRATCH(draft, int64_t, node->ndim), NULL, node->dtype};
  if (layout.strides) wf_dense_strides(node->ndim, node->shape, layout.strides);
  return layout;
}

const wf_term *wf_add_offset(wf_draft *draft, const wf_term *terms, int64_t bytes) {
  wf_term *term = bytes ? WF_KEEP(draft, wf_term, 1) : NULL;
  if (term) *term = (wf_term){-1, 0, bytes, terms};
  return term ? term : terms;
}

int wf_alignment_in(const wf_draft *draft, const wf_planned *base, const wf_term *terms) {
  int64_t bits = base->flags & WF_NODE_LEAF ? wf_leaf_alignment(draft->graph, base->node) : 16;
  for (const wf_term *term = terms; term; term = term->next) {
    // The key holds the alignment of each start, so this is true of every run.
    wf_term start = {term->node, term->at, 1, NULL};
    bits |= (int64_t)wf_alignment_of(term->scale) *
            wf_alignment_of(wf_terms_value(draft->graph, &start));
  }
  return wf_alignment_of(bits);
}

// The layout of `window`, given that of the `whole` which `map` places it in. `owner` is the one of
// the two whose attributes hold the start.
static wf_slot_layout apply_map(wf_draft *draft, wf_slot_layout layout, wf_array whole,
                                wf_array window, wf_array owner, const wf_index_map *map) {
  wf_slot_layout result = {WF_SCRATCH(draft, int64_t, window->ndim), layout.terms, layout.dtype};
  if (draft->failed || window->size == 0) return result;
  for (int axis = 0; axis < window->ndim; axis++) {
    if (window->shape[axis] == 1 || !map->step[axis]) continue;
    result.strides[axis] = map->step[axis] * layout.strides[map->axis[axis]];
  }
  for (int axis = 0; map->start && axis < whole->ndim; axis++) {
    if (whole->shape[axis] == 1 || !layout.strides[axis]) continue;
    wf_term *term = WF_KEEP(draft, wf_term, 1);
    if (!term) break;
    int at = (int)((const char *)&map->start[axis] - (const char *)owner->attributes);
    int64_t scale = layout.strides[axis] * (int64_t)wf_dtype_size(layout.dtype);
    *term = (wf_term){owner->visit, at, scale, result.terms};
    result.terms = term;
  }
  return result;
}

// Strides that give `view` the row-major elements of `input`, if there are any. Each run of the
// input's axes that is evenly spaced in memory must be covered by whole axes of the view.
static bool restride(wf_array input, const int64_t *input_strides, wf_array view,
                     int64_t *strides) {
  if (view->size == 0) return true;
  int64_t runs[WF_MAX_NDIM], run_strides[WF_MAX_NDIM];
  for (int axis = 0; axis < input->ndim; axis++) {
    runs[axis] = input->shape[axis];
    run_strides[axis] = input_strides[axis];
  }
  int run = wf_collapse_axes(input->ndim, runs, (int64_t *[]){run_strides}, 1, NULL) - 1;
  int64_t covered = 1;
  for (int axis = view->ndim - 1; axis >= 0; axis--) {
    if (view->shape[axis] == 1) continue;
    strides[axis] = covered * run_strides[run];
    covered *= view->shape[axis];
    if (runs[run] % covered) return false;
    if (covered == runs[run]) {
      covered = 1;
      run--;
    }
  }
  return true;
}

// An overlay needs its input in memory, row-major and aligned for its own dtype.
static void lay_out_overlay(wf_draft *draft, wf_planned *item) {
  wf_array view = item->node;
  const wf_planned *input = wf_planned_of(draft, view->inputs[0]);
  item->copies =
      !wf_is_dense(input->node->ndim, input->node->shape, input->layout.strides) ||
      wf_is_constant(input->base) ||
      wf_alignment_in(draft, input->base, input->layout.terms) < (int)wf_dtype_size(view->dtype);
  item->base = item->copies ? item : input->base;
  item->layout = (wf_slot_layout){WF_SCRATCH(draft, int64_t, view->ndim), NULL, view->dtype};
  if (draft->failed) return;
  int64_t offset = view->primitive->overlay(view, item->layout.strides);
  item->layout.terms = wf_add_offset(draft, item->copies ? NULL : input->layout.terms, offset);
}

static void lay_out_view(wf_draft *draft, wf_planned *item) {
  wf_array view = item->node;
  const wf_planned *input = wf_planned_of(draft, view->inputs[0]);
  wf_index_map map;
  bool possible = true;
  if (index_map_of(view, 0, &map)) {
    item->layout = apply_map(draft, input->layout, input->node, view, view, &map);
  } else {
    item->layout =
        (wf_slot_layout){WF_SCRATCH(draft, int64_t, view->ndim), input->layout.terms, view->dtype};
    possible =
        !draft->failed && restride(input->node, input->layout.strides, view, item->layout.strides);
  }
  if (draft->failed) return;
  bool dense = wf_is_dense(view->ndim, view->shape, item->layout.strides);
  item->copies = !possible || (view->primitive->dense && !dense);
  item->base = item->copies ? item : input->base;
  // Callers may compare the strides of axes of length 1 too.
  if (item->copies || dense) wf_dense_strides(view->ndim, view->shape, item->layout.strides);
  if (item->copies) item->layout.terms = NULL;
}

void wf_lay_out(wf_draft *draft) {
  for (int i = 0; i < draft->count && !draft->failed; i++) {
    wf_planned *item = &draft->items[i];
    item->base = item;
    if (item->flags & WF_NODE_LEAF) {
      item->layout = (wf_slot_layout){item->node->strides, NULL, item->node->dtype};
    } else if (item->node->primitive->overlay) {
      lay_out_overlay(draft, item);
    } else if (item->node->primitive->role == WF_ROLE_VIEW) {
      lay_out_view(draft, item);
    } else {
      item->layout = dense_layout(draft, item->node);
    }
  }
}

static bool is_broadcast(const wf_path *link) { return link->to->primitive->role != WF_ROLE_VIEW; }

static wf_index_map link_map(const wf_path *link) {
  wf_index_map map = {0};
  if (!is_broadcast(link)) {
    index_map_of(link->to, 0, &map);
    return map;
  }
  int added = link->to->ndim - link->from->ndim;
  for (int axis = 0; axis < link->from->ndim; axis++) {
    map.axis[added + axis] = axis;
    map.step[added + axis] = link->from->shape[axis] != 1;
  }
  return map;
}

static bool changes_nothing(const wf_path *link) {
  if (!wf_ints_equal(wf_shape(link->from), wf_shape(link->to))) return false;
  wf_index_map map = link_map(link);
  for (int axis = 0; axis < link->to->ndim; axis++) {
    if (link->to->shape[axis] > 1 && (map.axis[axis] != axis || map.step[axis] != 1)) return false;
  }
  return true;
}

const wf_path *wf_extend_path(wf_draft *draft, wf_array input, wf_array reader,
                              const wf_path *path) {
  wf_path link = {input, reader, path};
  if (changes_nothing(&link)) return path;
  wf_path *extended = WF_SCRATCH(draft, wf_path, 1);
  if (extended) *extended = link;
  return extended;
}

bool wf_same_path(const wf_path *a, const wf_path *b) {
  for (; a != b; a = a->next, b = b->next) {
    if (!a || !b) return false;
    bool same_broadcast =
        is_broadcast(a) && is_broadcast(b) && wf_ints_equal(wf_shape(a->to), wf_shape(b->to));
    if (a->to != b->to && !same_broadcast) return false;
  }
  return true;
}

wf_slot_layout wf_follow_path(wf_draft *draft, wf_slot_layout layout, const wf_path *path) {
  for (; path && !draft->failed; path = path->next) {
    wf_index_map map = link_map(path);
    layout = apply_map(draft, layout, path->from, path->to, path->to, &map);
  }
  return layout;
}

bool wf_path_keeps_order(wf_draft *draft, const wf_planned *item, const wf_path *path) {
  if (!path) return true;
  const wf_path *last = path;
  while (last->next) last = last->next;
  wf_array seen = last->to;
  if (seen->size != item->node->size || seen->size == 0) return false;
  wf_slot_layout layout = wf_follow_path(draft, item->layout, path);
  return !draft->failed && !layout.terms && wf_is_dense(seen->ndim, seen->shape, layout.strides);
}

static bool is_copying_reshape(const wf_planned *item) {
  wf_index_map map;
  return item->copies && !item->node->primitive->overlay && !index_map_of(item->node, 0, &map);
}

wf_array wf_part_source(wf_draft *draft, const wf_planned *item, int input,
                        wf_slot_layout *layout) {
  wf_array node = item->node, part = node->inputs[input];
  wf_index_map map;
  if (node->primitive->role != WF_ROLE_ASSEMBLE || !index_map_of(node, input, &map)) {
    *layout = dense_layout(draft, part);
    return part;
  }
  *layout = apply_map(draft, item->layout, node, part, node, &map);
  if (!draft->graph->fuse || !is_copying_reshape(wf_planned_of(draft, part))) return part;
  wf_array source = part->inputs[0];
  int64_t *strides = WF_SCRATCH(draft, int64_t, source->ndim);
  if (draft->failed || !restride(part, layout->strides, source, strides)) return part;
  layout->strides = strides;
  return source;
}
