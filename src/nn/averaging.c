// Averaging gradients over processes, in buckets.
#include <inttypes.h>
#include <stdlib.h>
#include <weft/weft.h>

#include "nn/optimizer.h"

enum { DEFAULT_BUCKET_BYTES = 32 << 20 };

static wf_status read_options(const char *op, const wf_process_group *group,
                              const wf_averaging_options *options, wf_averaging_options *given) {
  wf_copy_options(given, sizeof *given, options);
  given->size = sizeof *given;
  if (!group) return wf_fail(WF_VALUE_ERROR, "[%s] the group is NULL", op);
  if (given->bucket_bytes < 0)
    return wf_fail(WF_VALUE_ERROR, "[%s] .bucket_bytes is %" PRId64, op, given->bucket_bytes);
  if (!given->bucket_bytes) given->bucket_bytes = DEFAULT_BUCKET_BYTES;
  if (!given->dtype || wf_dtype_is_float(given->dtype)) return WF_OK;
  return wf_fail(WF_TYPE_ERROR, "[%s] .dtype must be a float, not %s", op,
                 wf_dtype_name(given->dtype));
}

// Dividing first keeps a sum of float16 in range.
static wf_array share_of(const char *name, wf_array gradient, int members, wf_dtype dtype) {
  if (wf_failed(gradient)) return gradient;
  wf_dtype own = wf_dtype_of(gradient);
  if (!wf_dtype_is_float(own)) {
    return wf_error_array(WF_TYPE_ERROR, "[average_gradients] '%s' is %s, not a float", name,
                          wf_dtype_name(own));
  }
  return wf_astype(wf_div(gradient, members), dtype ? dtype : own);
}

// Where the bucket that begins at `first` ends.
static size_t end_of_bucket(const wf_array *shares, size_t first, size_t count, int64_t room) {
  size_t end = first + 1;
  room -= wf_nbytes(shares[first]);
  while (end < count && wf_dtype_of(shares[end]) == wf_dtype_of(shares[first]) &&
         wf_nbytes(shares[end]) <= room) {
    room -= wf_nbytes(shares[end++]);
  }
  return end;
}

// Replaces each share by its flat sum.
static void sum_bucket(wf_array *shares, size_t count, const wf_process_group *group) {
  for (size_t i = 0; i < count; i++) shares[i] = wf_reshape(shares[i], WF_SHAPE(-1));
  wf_array sum = wf_all_sum(count > 1 ? wf_concatenate(shares, count, 0) : *shares, group);
  int64_t start = 0;
  for (size_t i = 0; i < count; i++) {
    int64_t size = wf_size(shares[i]);
    shares[i] = wf_narrow(sum, 0, start, size);
    start += size;
  }
}

static wf_status find_means(const wf_dict *gradients, const wf_process_group *group,
                            wf_averaging_options given, wf_array *means) {
  size_t count = wf_dict_count(gradients);
  for (size_t i = 0; i < count; i++) {
    means[i] = share_of(wf_dict_name(gradients, i), wf_dict_at(gradients, i),
                        wf_process_group_size(group), given.dtype);
    if (wf_check(means[i])) return wf_last_status();
  }
  for (size_t first = 0, end; first < count; first = end) {
    end = end_of_bucket(means, first, count, given.bucket_bytes);
    sum_bucket(means + first, end - first, group);
  }
  for (size_t i = 0; i < count; i++) {
    wf_array gradient = wf_dict_at(gradients, i);
    means[i] = wf_astype(wf_reshape(means[i], wf_shape(gradient)), wf_dtype_of(gradient));
    if (wf_check(means[i])) return wf_last_status();
  }
  return WF_OK;
}

static bool is_alone(const wf_process_group *group) {
  return wf_process_group_size(group) == 1 &&
         wf_process_group_transport(group) != WF_TRANSPORT_NCCL;
}

wf_status(wf_average_gradients)(wf_dict *gradients, const wf_process_group *group,
                                const wf_averaging_options *options) {
  wf_averaging_options given;
  if (read_options("average_gradients", group, options, &given)) return wf_last_status();
  if (!gradients) return wf_fail(WF_VALUE_ERROR, "[average_gradients] the gradients are NULL");
  size_t count = wf_dict_count(gradients);
  if (!count || is_alone(group)) return WF_OK;
  wf_array *means = calloc(count, sizeof(wf_array));
  if (!means) return wf_fail(WF_MEMORY_ERROR, "[average_gradients] out of memory");
  WF_SCOPE;
  wf_status status = find_means(gradients, group, given, means);
  for (size_t i = 0; i < count && !status; i++)
    status = wf_dict_set(gradients, wf_dict_name(gradients, i), means[i]);
  free(means);
  return status;
}

wf_status(wf_optimizer_distribute)(wf_optimizer *optimizer, const wf_process_group *group,
                                   const wf_averaging_options *options) {
  wf_averaging_options given;
  if (wf_check_optimizer(optimizer) || read_options("optimizer_distribute", group, options, &given))
    return wf_last_status();
  optimizer->processes = is_alone(group) ? NULL : group;
  optimizer->averaging = given;
  return WF_OK;
}
