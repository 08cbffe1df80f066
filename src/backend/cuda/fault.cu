// A wf_fault, as the device sees it. This goes before each kernel here that uses one.

struct fault {
  unsigned mask, kind;
  long long index, length;
};
