// Reads the variables that launchers set.
#include "base/launcher.h"

#include <limits.h>
#include <stdlib.h>

static int number_in(const char *variable, int least) {
  const char *text = getenv(variable);
  long number = text ? strtol(text, NULL, 10) : least;
  return number < least || number > INT_MAX ? least : (int)number;
}

// Open MPI also joins processes that a scheduler has started through PMIx.
wf_launcher wf_find_launcher(void) {
  if (getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMIX_RANK")) return WF_OPEN_MPI_LAUNCHER;
  return number_in("PMI_SIZE", 1) > 1 ? WF_OTHER_LAUNCHER : WF_NO_LAUNCHER;
}

int wf_local_process_count(void) { return number_in("OMPI_COMM_WORLD_LOCAL_SIZE", 1); }

// mpirun within a Slurm job inherits Slurm's number, which is then the same for all its processes.
int wf_local_process_rank(void) {
  if (wf_find_launcher() == WF_NO_LAUNCHER) return 0;
  const char *own = "OMPI_COMM_WORLD_LOCAL_RANK";
  return number_in(getenv(own) ? own : "SLURM_LOCALID", 0);
}
