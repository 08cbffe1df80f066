// What a launcher such as mpirun has told this process, through its environment.
#pragma once

typedef enum wf_launcher { WF_NO_LAUNCHER, WF_OPEN_MPI_LAUNCHER, WF_OTHER_LAUNCHER } wf_launcher;

wf_launcher wf_find_launcher(void);

// How many of the job's processes are on this machine, and this one's number among them. With no
// launcher, they are 1 and 0.
int wf_local_process_count(void);
int wf_local_process_rank(void);
