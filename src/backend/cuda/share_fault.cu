// Comes after a collective, and raises its fault if this process or another has met one.

struct arguments {
  fault *record;
  const unsigned *others;  // the largest mask of the processes that this one has heard from
  long long fault_bit, has_heard;
  long long has_failed, kind, index, length;  // what the host has found
};

extern "C" __global__ void wf_kernel(arguments a) {
  if (!a.has_failed && !a.record->mask && !(a.has_heard && *a.others)) return;
  if (!a.record->mask) *a.record = fault{0, (unsigned)a.kind, a.index, a.length};
  a.record->mask |= (unsigned)a.fault_bit;
}
