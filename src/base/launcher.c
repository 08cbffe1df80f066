// Reads the variables that launchers set.
#include "base/launcher.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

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

// srun lists the counts of all its machines in order, with repeats folded: "4(x2),3" is 4, 4 and 3.
static int count_under_srun(void) {
  const char *list = getenv("SLURM_STEP_TASKS_PER_NODE");
  for (long machine = number_in("SLURM_NODEID", 0); list;) {
    char *end;
    long count = strtol(list, &end, 10);
    long repeats = strncmp(end, "(x", 2) == 0 ? strtol(end + 2, &end, 10) : 1;
    if (count < 1 || count > INT_MAX || repeats < 1) break;
    if (machine < repeats) return (int)count;
    machine -= repeats;
    list = strchr(end, ',');
    if (list) list++;
  }
  return 1;
}

// mpirun within a Slurm job inherits Slurm's variables, which then tell of its daemons. So both of
// these ask for mpirun's own first.
int wf_local_process_count(void) {
  if (wf_find_launcher() == WF_NO_LAUNCHER) return 1;
  const char *own = "OMPI_COMM_WORLD_LOCAL_SIZE";
  return getenv(own) ? number_in(own, 1) : count_under_srun();
}

int wf_local_process_rank(void) {
  if (wf_find_launcher() == WF_NO_LAUNCHER) return 0;
  const char *own = "OMPI_COMM_WORLD_LOCAL_RANK";
  return number_in(getenv(own) ? own : "SLURM_LOCALID", 0);
}
