// Replacing a loop's state with its next value, unless the eval that computes it fails.
#include "core/lock.h"
#include "core/map_node.h"
#include "ops/map.h"

wf_status wf_update(wf_array *state, wf_array next) {
  if (!state || !*state) return wf_fail(WF_VALUE_ERROR, "[update] the state is NULL");
  wf_array old = *state;
  wf_status status = wf_check(next);
  if (!status) status = wf_check(old);
  if (status) return status;
  if (next->dtype != old->dtype || !wf_ints_equal(wf_shape(next), wf_shape(old))) {
    return wf_fail(next->dtype != old->dtype ? WF_TYPE_ERROR : WF_VALUE_ERROR,
                   "[update] the state is %s %s, but its next value is %s %s",
                   wf_dtype_name(old->dtype), WF_INTS_TEXT(wf_shape(old)),
                   wf_dtype_name(next->dtype), WF_INTS_TEXT(wf_shape(next)));
  }
  if (next == old) return WF_OK;

  WF_SCOPE;
  wf_array committed = wf_map(WF_OP_COMMIT, (wf_array[]){next, old});
  status = wf_check(committed);
  if (status) return status;
  *state = wf_retain(committed);
  wf_release(old);
  return WF_OK;
}

bool wf_undo_update(wf_array *state) {
  if (!state || !*state || wf_op_of(*state) != WF_OP_COMMIT) return false;
  wf_array pending = *state;
  wf_lock_graph();
  wf_array old = pending->buffer ? NULL : wf_retain(pending->inputs[1]);
  wf_unlock_graph();
  if (!old) return false;
  *state = old;
  wf_release(pending);
  return true;
}

wf_array wf_commit_slope(wf_point p) { return p.input == 0 ? p.d : NULL; }
