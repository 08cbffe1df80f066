// The bodies of core/distributed.py. A group lives as long as the process, so its capsule frees
// nothing.
#include <weft/distributed.h>

#include "binding.h"

static const char CAPSULE[] = "weft.group";

static PyObject *new_group(wf_process_group *group) {
  return group ? PyCapsule_New(group, CAPSULE, NULL) : raise_failure();
}

static PyObject *join(wf_transport transport) {
  return new_group(WITHOUT_GIL(wf_distributed_init(.transport = transport)));
}

static PyObject *split(const wf_process_group *group, int color, int key) {
  return PyErr_Occurred() ? NULL
                          : new_group(WITHOUT_GIL(wf_process_group_split(group, color, key)));
}

// The group of a Group or, for None, of all processes. NULL after raising.
static const wf_process_group *group_in(PyObject *object) {
  OWNED *capsule = object ? PyObject_GetAttrString(object, "_group") : join(WF_TRANSPORT_ANY);
  if (!capsule && PyErr_ExceptionMatches(PyExc_AttributeError))
    PyErr_Format(PyExc_TypeError, "%R is not a Group", object);
  return capsule ? PyCapsule_GetPointer(capsule, CAPSULE) : NULL;
}

#define GROUP group_in(OBJECT(group))

static PyObject *facts_of(const wf_process_group *group) {
  return new_int_tuple(WF_INTS(wf_process_group_rank(group), wf_process_group_size(group),
                               wf_process_group_transport(group)));
}

FUNCTION(has_transport, (transport),
         PyBool_FromLong(wf_transport_is_available((wf_transport)INT(transport))))
FUNCTION(join, (transport), join((wf_transport)INT(transport)))
FUNCTION(split_group, (group, color, key), split(GROUP, SMALL(color), SMALL(key)))
FUNCTION(facts_of, (group), facts_of(GROUP))

// In a group of one, MLX gives even a scalar back as it is.
static wf_array along_first_axis(wf_array (*op)(wf_array, const wf_process_group *), wf_array x,
                                 const wf_process_group *group) {
  return wf_process_group_size(group) == 1 && wf_ndim(x) == 0 ? wf_positive(x) : op(x, group);
}

OP(all_sum, (x, group), wf_all_sum(ARRAY(x), GROUP))
OP(all_max, (x, group), wf_all_max(ARRAY(x), GROUP))
OP(all_min, (x, group), wf_all_min(ARRAY(x), GROUP))
OP(all_gather, (x, group), along_first_axis(wf_all_gather, ARRAY(x), GROUP))
OP(sum_scatter, (x, group), along_first_axis(wf_sum_scatter, ARRAY(x), GROUP))
OP(send, (x, dst, group), wf_send(ARRAY(x), SMALL(dst), GROUP))
OP(recv, (shape, dtype, src, group), wf_recv(INTS(shape), DTYPE(dtype), SMALL(src), GROUP))
OP(recv_like, (x, src, group), wf_recv_like(ARRAY(x), SMALL(src), GROUP))
