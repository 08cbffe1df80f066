// The C library's file calls, wrapped at link time, so that a test can make each of them fail.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum file_fault {
  CALL_FAILS,   // any call gives EIO
  PATH_FAILS,   // a call on a path gives ESTALE, and so does each later one on or beneath it
  DISK_FILLS,   // a call that takes room gives ENOSPC, as do all later ones; a write gets halfway
  INTERRUPTED,  // a read or a write gives EINTR
  CUT_SHORT,    // a read or a write moves half of its bytes
  FILE_FAULT_COUNT,
  KILLED = FILE_FAULT_COUNT  // the process gets SIGKILL in place of any call
} file_fault;

// Lets `count` of the calls that `fault` applies to pass, and gives it to the next.
void fail_file_call(int64_t count, file_fault fault);

// Lets calls succeed again, and gives the name of the first that met the fault, or NULL.
const char *stop_failing_file_calls(void);

// The errno of a fault.
int error_of(file_fault fault);

// Makes the file system one without O_TMPFILE, as NFS is.
void refuse_unnamed_files(bool refuses);

// Descriptors that are open, and files that are mapped.
int64_t open_files(void);
