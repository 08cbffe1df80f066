// The texts that `weft embed` and `weft rerank` work through: operands, or the lines of a file,
// which are held only a window at a time.
#pragma once

#include <weft/models.h>

#include "commands.h"
#include "input.h"

#define TEXTS_OPERAND(name) \
  { .value = (name), .repeats = true }

// The flags that both commands have.
extern const flag text_model_flags[], text_flags[];

enum { WINDOW_TEXTS = 4096 };

// Starts as {0}.
typedef struct texts {
  const invocation *call;
  line_reader lines;  // with no file, the texts are the operands
  int64_t total;      // 0 if that is not known
  int64_t first;      // the index of the window's first text
  size_t count;
  char *window[WINDOW_TEXTS];
  int64_t lost_tokens[WINDOW_TEXTS];

  int64_t *cut;  // the indices of texts that lost tokens
  size_t cut_count;
  int64_t blank_count, first_blank;  // of lines
} texts;

// Gives an exit status, or -1 if all is well. A file that can be read twice is checked whole first.
int open_texts(texts *all, const invocation *call);
void close_texts(texts *all);

// Replaces the window, which is empty at the end. Having no text at all is a failure.
wf_status next_window(texts *all);

// Applies --device and --verbose.
wf_status load_options_of(const invocation *call, wf_hub_options *hub,
                          wf_embedder_load_options *options);

// A wf_progress whose context is the texts.
bool show_texts(int64_t done, int64_t total, void *all);

// Takes note of the window's `lost_tokens`.
wf_status note_cuts(texts *all);

// Warns of blank lines, and of texts that were cut to the limit, which is the model's `own` without
// --max-tokens.
void warn_of_texts(const texts *all, int64_t own);

// Ends a JSON object with their list.
void print_cuts_json(const texts *all);

// The exit status for a run, after a report of its failure.
int finish_texts(wf_status status);
