// Gives a buffer of a user's kernel its first contents: a copy of `source`, or `element`
// throughout.

struct arguments {
  char *buffer;
  const char *source;
  unsigned long long element, element_size, count;
};

template <typename T>
__device__ void start(const arguments &given) {
  unsigned long long step = (unsigned long long)gridDim.x * blockDim.x;
  for (auto i = (unsigned long long)blockIdx.x * blockDim.x + threadIdx.x; i < given.count;
       i += step) {
    ((T *)given.buffer)[i] = given.source ? ((const T *)given.source)[i] : (T)given.element;
  }
}

extern "C" __global__ void wf_kernel(const arguments given) {
  switch (given.element_size) {
  case 1: return start<unsigned char>(given);
  case 2: return start<unsigned short>(given);
  case 4: return start<unsigned>(given);
  default: return start<unsigned long long>(given);
  }
}
