// Several processes, on one machine or many: groups, collectives, and training across them.
// docs/distributed.md says how to start them.
//
// Collectives are lazy ops like any other. Those of one eval run in the order they were built, and
// evals in the order they were started, on whatever streams. Every member of a group must thus
// evaluate the same collectives, from one thread at a time. If they differ in op, dtype or shape,
// if a member has left, or if its eval has met a bad index, the eval fails on the others too.
// Given NULL for a group, a function fails.
#ifndef WEFT_DISTRIBUTED_H
#define WEFT_DISTRIBUTED_H

#include <weft/nn.h>
#include <weft/optimizer.h>

// Processes that take part in collectives together. A group lives as long as the process.
typedef struct wf_process_group wf_process_group;

typedef enum wf_transport {
  WF_TRANSPORT_ANY = 0,  // WEFT_TRANSPORT; else NCCL if each process has a CUDA GPU of its own
  WF_TRANSPORT_NONE,     // this process stays alone
  WF_TRANSPORT_MPI,      // a GPU's arrays go by way of the host's memory
  WF_TRANSPORT_NCCL      // for ops on the GPU that is the default device at first; MPI for others
} wf_transport;

// Whether a transport's library can be loaded, and for NCCL whether there is a GPU too.
WF_API bool wf_transport_is_available(wf_transport transport);

typedef struct wf_distributed_options {
  size_t size;
  wf_transport transport;
} wf_distributed_options;

// The group of all the processes that mpirun started, each of which must call this; NULL on
// failure. With no launcher it is a group of one, and no library is loaded unless NCCL is asked for
// by name. Asking again gives the same group, and WF_TRANSPORT_ANY then gives the first one.
WF_API wf_process_group *wf_distributed_init(const wf_distributed_options *options);

// This process's number in the group, from 0, and how many there are; -1 and 0 on failure.
WF_API int wf_process_group_rank(const wf_process_group *group);
WF_API int wf_process_group_size(const wf_process_group *group);

// The transport that the group has; WF_TRANSPORT_ANY on failure.
WF_API wf_transport wf_process_group_transport(const wf_process_group *group);

// The group of those members that give the same `color`, which is not negative. They are ranked by
// `key`, and then by their old rank. Every member must call this. NULL on failure.
WF_API wf_process_group *wf_process_group_split(const wf_process_group *group, int color, int key);

// Gradients are those of one loss, which every process holds a copy of. So the result of a
// reduction or of wf_all_gather counts once, however many processes have it.

// The sum, largest or smallest of the members' arrays, element by element and in their dtype.
// Integers wrap, the sum of bools is their "or", and a NaN is the largest and the smallest.
WF_API wf_array wf_all_sum(wf_array x, const wf_process_group *group);
WF_API wf_array wf_all_max(wf_array x, const wf_process_group *group);
WF_API wf_array wf_all_min(wf_array x, const wf_process_group *group);

// The members' arrays, joined along the first axis in the order of their ranks. A scalar counts as
// having shape (1).
WF_API wf_array wf_all_gather(wf_array x, const wf_process_group *group);

// This rank's part of wf_all_sum. The first axis must divide into as many parts as there are ranks.
WF_API wf_array wf_sum_scatter(wf_array x, const wf_process_group *group);

// x itself, whose gradient is summed over the group. It marks where an array that all members have
// goes into work that differs between them.
WF_API wf_array wf_sum_gradients(wf_array x, const wf_process_group *group);

// Gives x, and sends it to another rank when that result is evaluated, which may wait until it is
// received. No gradient comes back from the receiver.
WF_API wf_array wf_send(wf_array x, int destination, const wf_process_group *group);

// The next array that another rank sends to this one, which must have this shape and dtype, or
// those of `like`. Under wf_vmap, a mapped `like` receives all the examples of a mapped wf_send.
WF_API wf_array wf_recv(wf_ints shape, wf_dtype dtype, int source, const wf_process_group *group);
WF_API wf_array wf_recv_like(wf_array like, int source, const wf_process_group *group);

typedef struct wf_averaging_options {
  size_t size;
  int64_t bucket_bytes;  // neighbouring gradients travel together up to this; default: 32 MiB
  wf_dtype dtype;        // the float dtype that they travel in; default: their own
} wf_averaging_options;

// Replaces each gradient, lazily, by its mean over the group. Every member must have the same names
// in the same order. On failure they are unchanged.
WF_API wf_status wf_average_gradients(wf_dict *gradients, const wf_process_group *group,
                                      const wf_averaging_options *options);

// Makes the optimizer average each step's gradients so, before it accumulates or clips them, and
// makes wf_train_step return the mean of the members' losses.
WF_API wf_status wf_optimizer_distribute(wf_optimizer *optimizer, const wf_process_group *group,
                                         const wf_averaging_options *options);

// wf_nn_linear, with each member holding an equal share of the weight. A share starts as that part
// of what one process would create, and `features` counts those of the whole layer.

// Takes an x that all members have, and gives this one's share of the features. It holds those rows
// of the weight and of the bias.
WF_API wf_array wf_nn_all_to_sharded_linear(wf_params *params, const char *name, wf_array x,
                                            const wf_process_group *group,
                                            const wf_nn_linear_options *options);

// Takes this member's share of the inputs, and gives the whole result to all. It holds those
// columns of the weight, and the whole bias.
WF_API wf_array wf_nn_sharded_to_all_linear(wf_params *params, const char *name, wf_array x,
                                            const wf_process_group *group,
                                            const wf_nn_linear_options *options);

// Cuts each parameter that matches `pattern` (as in wf_params_freeze) down to this member's share
// along `axis`, or joins the shares again, as for saving. Those without that axis are left alone,
// so axis 0 suits a layer of the first kind above and axis 1 one of the second, quantised or not.
// It is a value error if there is none. On failure nothing changes.
WF_API wf_status wf_params_shard(wf_params *params, const char *pattern, int axis,
                                 const wf_process_group *group);
WF_API wf_status wf_params_unshard(wf_params *params, const char *pattern, int axis,
                                   const wf_process_group *group);

#ifdef WF_SUGAR
#define wf_distributed_init(...) WF_CALL_0(wf_distributed_init, wf_distributed_options, __VA_ARGS__)
#define wf_average_gradients(...) \
  WF_CALL_2(wf_average_gradients, wf_averaging_options, __VA_ARGS__, )
#define wf_optimizer_distribute(...) \
  WF_CALL_2(wf_optimizer_distribute, wf_averaging_options, __VA_ARGS__, )
#define wf_nn_all_to_sharded_linear(...) \
  WF_CALL_4(wf_nn_all_to_sharded_linear, wf_nn_linear_options, __VA_ARGS__, )
#define wf_nn_sharded_to_all_linear(...) \
  WF_CALL_4(wf_nn_sharded_to_all_linear, wf_nn_linear_options, __VA_ARGS__, )
#endif

#endif
