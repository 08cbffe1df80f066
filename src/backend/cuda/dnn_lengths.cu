// Gives cuDNN each example's numbers of keys and of queries, as 32-bit integers.
struct wf_argument {
  const long long *lengths;
  int *key_counts, *query_counts;
  long long stride, example_count, key_count, query_count;
};

extern "C" __global__ void wf_kernel(wf_argument argument) {
  for (long long i = threadIdx.x; i < argument.example_count; i += blockDim.x) {
    long long length = argument.lengths[i * argument.stride];
    argument.key_counts[i] = int(min(max(length, 0LL), argument.key_count));
    argument.query_counts[i] = int(argument.query_count);
  }
}
