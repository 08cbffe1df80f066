// Joining the other processes, choosing a transport, splitting groups, and ending together.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/nccl.h"
#include "base/launcher.h"
#include "core/error.h"
#include "core/job.h"
#include "distributed/agreement.h"
#include "distributed/exchange.h"
#include "distributed/groups.h"
#include "distributed/mpi.h"

#define GROUP_OF(...) \
  { .agree = wf_agree_on_step, .exchange = wf_exchange, __VA_ARGS__ }

static wf_process_group alone = GROUP_OF(.size = 1, .transport = WF_TRANSPORT_NONE);

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static wf_process_group *groups;                         // all but `alone`, newest first
static wf_process_group *worlds[WF_TRANSPORT_NCCL + 1];  // by what was asked for
static wf_process_group *first_world;                    // the first with a communicator of MPI's

static void wait_for_collectives(void) {
  wf_timeline_wait_for_collectives(wf_host_context());
  for (const wf_process_group *group = groups; group; group = group->next) {
    if (group->gpu) wf_timeline_wait_for_collectives(group->gpu);
  }
}

// If a process ends without MPI_Finalize, mpirun stops the others and fails.
static void end(int exit_status, void *unused) {
  (void)unused;
  if (exit_status || !wf_is_member() || wf_mpi_has_finished()) return;
  wait_for_collectives();
  if (wf_take_leave(groups)) wf_mpi_finish();
}

#ifdef __GLIBC__
static void end_at_exit(void) { on_exit(end, NULL); }
#else
static void end_well(void) { end(0, NULL); }
static void end_at_exit(void) { atexit(end_well); }
#endif

static wf_process_group *new_group(void) {
  wf_process_group *group = malloc(sizeof *group);
  if (group) {
    *group = (wf_process_group)GROUP_OF(.size = 1, .transport = WF_TRANSPORT_MPI, .next = groups);
    groups = group;
  } else {
    wf_out_of_memory();
  }
  return group;
}

// A group with only MPI, from a part of `parent` or, if that is NULL, of all processes.
static wf_process_group *split_off(const wf_process_group *parent, int color, int key) {
  wait_for_collectives();
  wf_process_group *group = new_group();
  if (!group || (parent && wf_agree_on_split(parent))) return NULL;
  void *members = NULL;
  int code = wf_mpi.split(parent ? parent->mpi : wf_mpi.world, color, key, &members);
  if (!code) code = wf_mpi.on_error(members, wf_mpi.errors_return);
  if (!code) code = wf_mpi.rank(members, &group->rank);
  if (!code) code = wf_mpi.size(members, &group->size);
  if (wf_mpi_check(code, "form a group")) return NULL;
  group->mpi = members;
  return group;
}

// Gives `own` if it is a failure, and otherwise fails if another member's is.
static wf_status all_succeed(const wf_process_group *group, wf_status own) {
  int32_t failed = own ? group->rank + 1 : 0;
  int code = group->mpi ? wf_mpi.all_reduce(WF_MPI_IN_PLACE, &failed, 1, wf_mpi.int32, wf_mpi.max,
                                            group->mpi)
                        : 0;
  if (own) return own;
  if (failed) return wf_fail(WF_DEVICE_ERROR, "rank %d cannot use NCCL", failed - 1);
  return wf_mpi_check(code, "reach the other processes");
}

static wf_status add_nccl(wf_process_group *group, wf_context *gpu) {
  wf_nccl_id id = {0};
  if (all_succeed(group, group->rank ? WF_OK : wf_nccl_make_id(&id))) return wf_last_status();
  int code = group->mpi ? wf_mpi.broadcast(&id, sizeof id, wf_mpi.byte, 0, group->mpi) : 0;
  if (wf_mpi_check(code, "share NCCL's id") || all_succeed(group, wf_nccl_join(group, gpu, &id)))
    return wf_last_status();
  group->gpu = gpu;
  group->transport = WF_TRANSPORT_NCCL;
  return WF_OK;
}

static wf_status find_gpu(wf_context **gpu) {
  wf_queue queue;
  if (wf_current_queue(&queue)) return wf_last_status();
  *gpu = queue.context;
  if (queue.context->device.kind == WF_CUDA) return wf_nccl_load();
  return wf_fail(WF_DEVICE_ERROR, "NCCL needs a CUDA GPU as the default device, which is %s",
                 queue.context->description);
}

// NCCL refuses a GPU that is there twice, and may leave the other members waiting.
static wf_status check_own_gpu(const wf_process_group *group, const wf_context *gpu) {
  wf_cu_uuid own, *all = calloc((size_t)group->size, sizeof own);
  wf_status status = all_succeed(group, all ? wf_gpu_uuid(gpu, &own) : wf_out_of_memory());
  if (!status) {
    status = wf_mpi_check(
        wf_mpi.all_gather(&own, sizeof own, wf_mpi.byte, all, sizeof own, wf_mpi.byte, group->mpi),
        "compare GPUs");
  }
  bool is_shared = false;
  for (int rank = 0; all && !status && rank < group->size; rank++)
    is_shared |= rank != group->rank && !memcmp(&all[rank], &own, sizeof own);
  free(all);
  if (status) return status;
  return all_succeed(group, is_shared ? wf_fail(WF_DEVICE_ERROR, "the GPU is shared") : WF_OK);
}

// Every member comes to the same choice. Only one that has asked for NCCL fails without it, but all
// fail if they have it and it cannot connect them.
static wf_status choose_transport(wf_process_group *group, wf_transport wanted) {
  wf_saved_failure saved;
  wf_save_failure(&saved);
  wf_context *gpu = NULL;
  bool declines = wanted == WF_TRANSPORT_MPI || (wanted == WF_TRANSPORT_ANY && group->size == 1);
  int32_t is_required = wanted == WF_TRANSPORT_NCCL;
  wf_status status = all_succeed(group, declines ? WF_UNSUPPORTED_ERROR : find_gpu(&gpu));
  if (!status && group->mpi) {
    wf_mpi.all_reduce(WF_MPI_IN_PLACE, &is_required, 1, wf_mpi.int32, wf_mpi.max, group->mpi);
    if (!is_required) status = check_own_gpu(group, gpu);
  }
  if (!status) return add_nccl(group, gpu);
  if (wanted == WF_TRANSPORT_NCCL) return status;
  wf_restore_failure(&saved);
  return WF_OK;
}

static wf_process_group *join_launched(wf_transport wanted) {
  if (wf_mpi_start()) return NULL;
  wf_process_group *group = split_off(first_world, 0, 0);
  if (!group) return NULL;
  wf_status status = choose_transport(group, wanted);
  if (!first_world) {
    first_world = group;
    wf_note_membership();
    end_at_exit();  // only now, so that it comes before the GPU's libraries end
  }
  return status ? NULL : group;
}

static wf_process_group *join(wf_transport wanted) {
  wf_launcher launcher = wf_find_launcher();
  if (launcher == WF_OPEN_MPI_LAUNCHER) return join_launched(wanted);
  if (launcher == WF_OTHER_LAUNCHER) {
    wf_fail(WF_UNSUPPORTED_ERROR,
            "PMI_SIZE shows a launcher that is not Open MPI's; use its mpirun (mpirun.openmpi)");
    return NULL;
  }
  if (wanted != WF_TRANSPORT_NCCL) return &alone;
  wf_process_group *group = new_group();
  return group && !choose_transport(group, wanted) ? group : NULL;
}

static wf_status read_setting(wf_transport *wanted) {
  static const char *const names[] = {"any", "none", "mpi", "nccl"};
  const char *name = getenv("WEFT_TRANSPORT");
  if (!name || !*name) return WF_OK;
  for (*wanted = 0; *wanted <= WF_TRANSPORT_NCCL; ++*wanted) {
    if (strcasecmp(name, names[*wanted]) == 0) return WF_OK;
  }
  return wf_fail(WF_VALUE_ERROR, "WEFT_TRANSPORT is \"%s\"; it must be mpi, nccl or none", name);
}

static wf_process_group *find_world(wf_transport asked) {
  wf_transport wanted = asked;
  if (worlds[asked]) return worlds[asked];
  if (asked == WF_TRANSPORT_ANY && read_setting(&wanted)) return NULL;
  wf_process_group *group = wanted == WF_TRANSPORT_NONE ? &alone : join(wanted);
  if (!group || asked == WF_TRANSPORT_NONE) return group;
  if (!worlds[WF_TRANSPORT_ANY]) worlds[WF_TRANSPORT_ANY] = group;
  return worlds[asked] = worlds[group->transport] = group;
}

wf_process_group *(wf_distributed_init)(const wf_distributed_options *options) {
  wf_distributed_options given;
  wf_copy_options(&given, sizeof given, options);
  if ((unsigned)given.transport > WF_TRANSPORT_NCCL) {
    wf_fail(WF_VALUE_ERROR, "[distributed_init] there is no transport %d", (int)given.transport);
    return NULL;
  }
  pthread_mutex_lock(&mutex);
  wf_process_group *group = find_world(given.transport);
  pthread_mutex_unlock(&mutex);
  if (!group) wf_fail(wf_last_status(), "[distributed_init] %s", wf_last_error());
  return group;
}

bool wf_transport_is_available(wf_transport transport) {
  if (transport == WF_TRANSPORT_NONE) return true;
  bool is_any = transport == WF_TRANSPORT_ANY;
  if ((is_any || transport == WF_TRANSPORT_MPI) && !wf_mpi_load()) return true;
  return (is_any || transport == WF_TRANSPORT_NCCL) && wf_device_count(WF_CUDA) && !wf_nccl_load();
}

wf_status wf_check_group(const char *op, const wf_process_group *group) {
  return group ? WF_OK : wf_fail(WF_VALUE_ERROR, "[%s] the group is NULL", op);
}

int wf_process_group_rank(const wf_process_group *group) {
  return wf_check_group("process_group_rank", group) ? -1 : group->rank;
}

int wf_process_group_size(const wf_process_group *group) {
  return wf_check_group("process_group_size", group) ? 0 : group->size;
}

wf_transport wf_process_group_transport(const wf_process_group *group) {
  return wf_check_group("process_group_transport", group) ? WF_TRANSPORT_ANY : group->transport;
}

wf_process_group *wf_process_group_split(const wf_process_group *group, int color, int key) {
  if (wf_check_group("process_group_split", group)) return NULL;
  if (color < 0) {
    wf_fail(WF_VALUE_ERROR, "[process_group_split] the color %d is negative", color);
    return NULL;
  }
  if (group->size == 1) return (wf_process_group *)group;
  pthread_mutex_lock(&mutex);
  wf_process_group *part = split_off(group, color, key);
  if (part && group->gpu && add_nccl(part, group->gpu)) part = NULL;
  pthread_mutex_unlock(&mutex);
  if (!part) wf_fail(wf_last_status(), "[process_group_split] %s", wf_last_error());
  return part;
}
