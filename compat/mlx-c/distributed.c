// Groups and collectives.
#include "values.h"

typedef struct group_object {
  mlxc_object base;
  wf_process_group *group;
} group_object;

// Weft has none of the transports that MLX has written itself.
static wf_transport transport_called(const char *backend) {
  static const wf_transport transports[] = {WF_TRANSPORT_ANY, WF_TRANSPORT_MPI, WF_TRANSPORT_NCCL,
                                            WF_TRANSPORT_NONE, WF_TRANSPORT_NONE};
  return backend ? transports[CHOICE(backend, "any", "mpi", "nccl", "ring", "jaccl")]
                 : WF_TRANSPORT_ANY;
}

static wf_status give_group(mlx_distributed_group *res, wf_process_group *group) {
  if (!group) return mlxc_refuse_latest();
  group_object *object = mlxc_new(sizeof *object, NULL);
  if (object) object->group = group;
  return mlxc_assign(res, object);
}

// The group in a handle. An empty one is refused by the first, and is all processes to the second.
static wf_process_group *group_in(mlx_distributed_group handle) {
  const group_object *object = OPEN(mlx_distributed_group, handle);
  return object ? object->group : NULL;
}

static wf_process_group *group_or_all(mlx_distributed_group handle) {
  wf_process_group *group = handle.ctx ? group_in(handle) : wf_distributed_init();
  if (!group) mlxc_refuse_latest();
  return group;
}

static bool is_alone(const wf_process_group *group) {
  return wf_process_group_transport(group) == WF_TRANSPORT_NONE;
}

static wf_status init(mlx_distributed_group *res, bool strict, const char *backend) {
  wf_transport transport = transport_called(backend);
  if (mlxc_refused()) return mlxc_refused();
  if (!strict && transport == WF_TRANSPORT_NCCL && !wf_transport_is_available(transport))
    transport = WF_TRANSPORT_NONE;
  wf_process_group *group = wf_distributed_init(.transport = transport);
  if (!strict || !group || !is_alone(group)) return give_group(res, group);
  return mlxc_refuse(
      "[distributed] there is no other process to join: start the program with mpirun, and ask for "
      "mpi, nccl or any");
}

static wf_status split(mlx_distributed_group *res, wf_process_group *group, int color, int key) {
  if (!group) return mlxc_refused();
  if (is_alone(group)) return mlxc_refuse("a group of one cannot be split");
  return give_group(
      res, wf_process_group_split(group, color, key < 0 ? wf_process_group_rank(group) : key));
}

// In a group of one, MLX gives even a scalar back as it is.
static wf_array along_first_axis(wf_array (*op)(wf_array, const wf_process_group *), wf_array x,
                                 const wf_process_group *group) {
  return wf_process_group_size(group) == 1 && wf_ndim(x) == 0 ? x : op(x, group);
}

bool mlx_distributed_is_available(const char *bk) {
  if (!bk || strcmp(bk, "any") == 0) return wf_transport_is_available(WF_TRANSPORT_ANY);
  if (strcmp(bk, "mpi") == 0) return wf_transport_is_available(WF_TRANSPORT_MPI);
  return strcmp(bk, "nccl") == 0 && wf_transport_is_available(WF_TRANSPORT_NCCL);
}

int mlx_distributed_init(mlx_distributed_group *res, bool strict, const char *bk) {
  return CALL(init(res, strict, bk));
}

mlx_distributed_group mlx_distributed_group_new(void) { return (mlx_distributed_group){0}; }

int mlx_distributed_group_free(mlx_distributed_group group) { return mlxc_free(group.ctx); }

int mlx_distributed_group_rank(mlx_distributed_group group) {
  int rank = 0;
  return CALL(PUT(&rank, wf_process_group_rank(group_in(group)))) ? 0 : rank;
}

int mlx_distributed_group_size(mlx_distributed_group group) {
  int size = 0;
  return CALL(PUT(&size, wf_process_group_size(group_in(group)))) ? 0 : size;
}

int mlx_distributed_group_split(mlx_distributed_group *res, mlx_distributed_group group, int color,
                                int key) {
  return CALL(split(res, group_in(group), color, key));
}

int mlx_distributed_all_gather(mlx_array *res, mlx_array x, mlx_distributed_group group,
                               mlx_stream s) {
  return OP(res, s, along_first_axis(wf_all_gather, IN(x), group_or_all(group)));
}

int mlx_distributed_all_max(mlx_array *res, mlx_array x, mlx_distributed_group group,
                            mlx_stream s) {
  return OP(res, s, wf_all_max(IN(x), group_or_all(group)));
}

int mlx_distributed_all_min(mlx_array *res, mlx_array x, mlx_distributed_group group,
                            mlx_stream s) {
  return OP(res, s, wf_all_min(IN(x), group_or_all(group)));
}

int mlx_distributed_all_sum(mlx_array *res, mlx_array x, mlx_distributed_group group,
                            mlx_stream s) {
  return OP(res, s, wf_all_sum(IN(x), group_or_all(group)));
}

int mlx_distributed_sum_scatter(mlx_array *res, mlx_array x, mlx_distributed_group group,
                                mlx_stream s) {
  return OP(res, s, along_first_axis(wf_sum_scatter, IN(x), group_or_all(group)));
}

int mlx_distributed_send(mlx_array *res, mlx_array x, int dst, mlx_distributed_group group,
                         mlx_stream s) {
  return OP(res, s, wf_send(IN(x), dst, group_or_all(group)));
}

int mlx_distributed_recv(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype,
                         int src, mlx_distributed_group group, mlx_stream s) {
  return OP(res, s, wf_recv(INTS(shape), DTYPE(dtype), src, group_or_all(group)));
}

int mlx_distributed_recv_like(mlx_array *res, mlx_array x, int src, mlx_distributed_group group,
                              mlx_stream s) {
  return OP(res, s, wf_recv_like(IN(x), src, group_or_all(group)));
}
