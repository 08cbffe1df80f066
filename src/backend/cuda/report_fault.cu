// Moves a run's fault record to its ticket in host memory, and leaves zeros for the next run.
// A run without a fault sends nothing across the bus.

struct arguments {
  fault *record, *ticket;
};

extern "C" __global__ void wf_kernel(arguments a) {
  if (a.record->mask == 0) return;
  *a.ticket = *a.record;
  *a.record = fault{};
}
