// Progress on the standard error, and Ctrl-C as a request to stop. The functions that report fit
// the library's callbacks, and return false once that has come.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { EXIT_INTERRUPTED = 130 };  // as shells report SIGINT

// Whether there is any output about progress and speed. It starts true.
extern bool is_verbose;

bool show_download(const char *file, int64_t done, int64_t total, void *unused);

// `activity` is a string, such as "reading the prompt". It shows on a terminal, for slow work.
bool show_tokens(int64_t done, int64_t total, void *activity);

// The same for anything that is counted, such as "lines", where `total` may be 0 for unknown. Long
// work also leaves a line in a log every ten seconds.
bool show_count(const char *activity, int64_t done, int64_t total, const char *unit);

// Wipes the progress line, if there is one.
void end_progress(void);

// From now on Ctrl-C is only noted, until it comes twice.
void catch_interrupts(void);

// The same, but it also ends a wait for input. It would end a write too, so it is for that wait
// only.
void catch_interrupts_of_input(void);

bool was_interrupted(void);
void forget_interrupt(void);

// On a clock that never goes back.
double seconds_now(void);

// The most memory that the process has held, or its arrays on the GPU in use.
int64_t peak_memory(void);
