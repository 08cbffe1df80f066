// How many processors this process may use, and how many threads its user asks for.
#pragma once

enum { WF_MAX_THREADS = 1024 };

// What the CPU affinity and the control groups' quotas allow; at least 1.
int wf_usable_processors(void);

// WEFT_THREADS: 0 if it is unset or empty, and -1 unless it is a number from 1 to WF_MAX_THREADS.
int wf_requested_threads(void);
