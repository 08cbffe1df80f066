// Groups and collectives, for a process that is alone.
#include "values.h"

static wf_status init(mlx_distributed_group *res, bool strict, const char *backend) {
  if (backend) CHOICE(backend, "any", "mpi", "ring", "nccl", "jaccl");
  if (strict) mlxc_refuse("[distributed] there is no back end to join other processes with");
  return mlxc_assign(res, mlxc_new(sizeof(mlxc_object), NULL));
}

static wf_status refuse_alone(const char *action, int peer) {
  return mlxc_refuse("cannot %s rank %d in a group of one", action, peer);
}

#define CHECK(group) CALL((OPEN(mlx_distributed_group, group), WF_OK))

bool mlx_distributed_is_available(const char *bk) {
  (void)bk;
  return false;
}

int mlx_distributed_init(mlx_distributed_group *res, bool strict, const char *bk) {
  return CALL(init(res, strict, bk));
}

mlx_distributed_group mlx_distributed_group_new(void) { return (mlx_distributed_group){0}; }

int mlx_distributed_group_free(mlx_distributed_group group) { return mlxc_free(group.ctx); }

int mlx_distributed_group_rank(mlx_distributed_group group) {
  CHECK(group);
  return 0;
}

int mlx_distributed_group_size(mlx_distributed_group group) { return CHECK(group) ? 0 : 1; }

int mlx_distributed_group_split(mlx_distributed_group *res, mlx_distributed_group group, int color,
                                int key) {
  (void)res, (void)color, (void)key;
  return CHECK(group) || CALL(mlxc_refuse("a group of one cannot be split"));
}

int mlx_distributed_all_gather(mlx_array *res, mlx_array x, mlx_distributed_group group,
                               mlx_stream s) {
  (void)group;
  return OP(res, s, IN(x));
}

int mlx_distributed_all_max(mlx_array *res, mlx_array x, mlx_distributed_group group,
                            mlx_stream s) {
  (void)group;
  return OP(res, s, IN(x));
}

int mlx_distributed_all_min(mlx_array *res, mlx_array x, mlx_distributed_group group,
                            mlx_stream s) {
  (void)group;
  return OP(res, s, IN(x));
}

int mlx_distributed_all_sum(mlx_array *res, mlx_array x, mlx_distributed_group group,
                            mlx_stream s) {
  (void)group;
  return OP(res, s, IN(x));
}

int mlx_distributed_sum_scatter(mlx_array *res, mlx_array x, mlx_distributed_group group,
                                mlx_stream s) {
  (void)group;
  return OP(res, s, IN(x));
}

int mlx_distributed_send(mlx_array *res, mlx_array x, int dst, mlx_distributed_group group,
                         mlx_stream s) {
  (void)res, (void)x, (void)group;
  return CALL_ON(s, refuse_alone("send to", dst));
}

int mlx_distributed_recv(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype,
                         int src, mlx_distributed_group group, mlx_stream s) {
  (void)res, (void)shape, (void)shape_num, (void)dtype, (void)group;
  return CALL_ON(s, refuse_alone("receive from", src));
}

int mlx_distributed_recv_like(mlx_array *res, mlx_array x, int src, mlx_distributed_group group,
                              mlx_stream s) {
  (void)res, (void)x, (void)group;
  return CALL_ON(s, refuse_alone("receive from", src));
}
