// The parts of Open MPI that Weft calls, declared here so that building needs no MPI. Its handles
// are the addresses of objects in the library, and are the same from version 3 to 5.
#pragma once

#include <stdbool.h>
#include <weft/error.h>

// Rows X(member, symbol, parameters). Each function returns 0 for success.
#define WF_MPI_FUNCTIONS(X)                                                                 \
  X(has_started, MPI_Initialized, (int *))                                                  \
  X(has_finished, MPI_Finalized, (int *))                                                   \
  X(start, MPI_Init_thread, (int *, char ***, int, int *))                                  \
  X(thread_level, MPI_Query_thread, (int *))                                                \
  X(finish, MPI_Finalize, (void))                                                           \
  X(describe, MPI_Error_string, (int, char *, int *))                                       \
  X(rank, MPI_Comm_rank, (void *, int *))                                                   \
  X(size, MPI_Comm_size, (void *, int *))                                                   \
  X(split, MPI_Comm_split, (void *, int, int, void **))                                     \
  X(on_error, MPI_Comm_set_errhandler, (void *, void *))                                    \
  X(broadcast, MPI_Bcast, (void *, int, void *, int, void *))                               \
  X(all_reduce, MPI_Allreduce, (const void *, void *, int, void *, void *, void *))         \
  X(scatter, MPI_Reduce_scatter_block, (const void *, void *, int, void *, void *, void *)) \
  X(all_gather, MPI_Allgather, (const void *, int, void *, void *, int, void *, void *))    \
  X(send, MPI_Send, (const void *, int, void *, int, int, void *))                          \
  X(receive, MPI_Recv, (void *, int, void *, int, int, void *, void *))                     \
  X(begin_all_reduce, MPI_Iallreduce,                                                       \
    (const void *, void *, int, void *, void *, void *, void **))                           \
  X(begin_send, MPI_Isend, (const void *, int, void *, int, int, void *, void **))          \
  X(begin_receive, MPI_Irecv, (void *, int, void *, int, int, void *, void **))             \
  X(test_any, MPI_Testany, (int, void **, int *, int *, void *))                            \
  X(wait, MPI_Wait, (void **, void *))

// Rows X(member, symbol).
#define WF_MPI_HANDLES(X)                  \
  X(world, ompi_mpi_comm_world)            \
  X(errors_return, ompi_mpi_errors_return) \
  X(sum, ompi_mpi_op_sum)                  \
  X(max, ompi_mpi_op_max)                  \
  X(min, ompi_mpi_op_min)                  \
  X(byte, ompi_mpi_byte)                   \
  X(int8, ompi_mpi_int8_t)                 \
  X(uint8, ompi_mpi_uint8_t)               \
  X(int32, ompi_mpi_int32_t)               \
  X(uint32, ompi_mpi_uint32_t)             \
  X(int64, ompi_mpi_int64_t)               \
  X(uint64, ompi_mpi_uint64_t)             \
  X(float32, ompi_mpi_float)               \
  X(float64, ompi_mpi_double)

#define WF_MPI_IN_PLACE ((void *)1)
enum { WF_MPI_THREAD_SERIALIZED = 2, WF_MPI_UNDEFINED = -32766, WF_MPI_MAX_ERROR_STRING = 256 };
enum { WF_NOTICE_TAG, WF_ARRAY_TAG };

typedef struct wf_mpi_api {
#define WF_MPI_FUNCTION(member, symbol, parameters) int(*member) parameters;
#define WF_MPI_HANDLE(member, symbol) void *member;
  WF_MPI_FUNCTIONS(WF_MPI_FUNCTION)
  WF_MPI_HANDLES(WF_MPI_HANDLE)
} wf_mpi_api;

// Set once wf_mpi_load has succeeded. One thread at a time may call it, which the order of jobs
// that communicate sees to.
extern wf_mpi_api wf_mpi;

wf_status wf_mpi_load(void);

// Loads and starts MPI, unless the program has. Fails if the other processes take too long to come,
// or if only one thread may call MPI.
wf_status wf_mpi_start(void);

// Ends MPI, if it was started here.
void wf_mpi_finish(void);

// Whether MPI has been ended, after which nearly every call to it aborts the job.
bool wf_mpi_has_finished(void);

// WF_OK for a zero `code`; else a device error: "cannot <action>: <cause>".
wf_status wf_mpi_check(int code, const char *action);
