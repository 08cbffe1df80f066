// `weft embed`: the vectors of texts, as lines, JSON or a .npy file; or a search among them.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "npy_rows.h"
#include "progress.h"
#include "ranking.h"

typedef struct job {
  const wf_embedder *embedder;
  wf_embed_options options;
  wf_array query;  // its vector, in a search
} job;

static wf_pooling pooling_of(const invocation *call) {
  static const char *const names[] = {[WF_POOLING_MEAN] = "mean",
                                      [WF_POOLING_CLS] = "cls",
                                      [WF_POOLING_LAST] = "last",
                                      [WF_POOLING_MAX] = "max",
                                      [WF_POOLING_WEIGHTED_MEAN] = "weighted-mean",
                                      [WF_POOLING_MEAN_SQRT] = "mean-sqrt"};
  for (int i = WF_POOLING_MEAN; i <= WF_POOLING_MEAN_SQRT; i++) {
    if (flag_is(call, "pooling", names[i])) return (wf_pooling)i;
  }
  return WF_POOLING_OF_MODEL;
}

static wf_embed_options options_of(const invocation *call) {
  return (wf_embed_options){.size = sizeof(wf_embed_options),
                            .prompt = flag_value(call, "prompt"),
                            .prompt_name = flag_value(call, "prompt-name"),
                            .pooling = pooling_of(call),
                            .length = flag_value(call, "normalize")      ? WF_UNIT_LENGTH
                                      : flag_value(call, "no-normalize") ? WF_RAW_LENGTH
                                                                         : WF_LENGTH_OF_MODEL,
                            .dimensions = flag_integer(call, "dimensions", 0),
                            .max_tokens = flag_integer(call, "max-tokens", 0),
                            .parse_special = flag_value(call, "parse-special"),
                            .batch_tokens = flag_integer(call, "batch-tokens", 0)};
}

static wf_array embed_window(texts *all, const job *work) {
  wf_embed_options options = work->options;
  options.lost_tokens = all->lost_tokens;
  options.progress = show_texts;
  options.context = all;
  return (wf_embed)(work->embedder, (const char *const *)all->window, all->count, &options);
}

static wf_status print_window(const texts *all, const float *values, int64_t width) {
  bool is_json = flag_value(all->call, "json");
  end_progress();
  for (size_t row = 0; row < all->count; row++) {
    if (is_json) fputs(all->first || row ? ",[" : "{\"embeddings\":[[", stdout);
    for (int64_t i = 0; i < width; i++) printf("%s%.9g", !i ? "" : is_json ? "," : " ", *values++);
    putchar(is_json ? ']' : '\n');
  }
  return ferror(stdout) ? wf_fail(WF_IO_ERROR, "cannot write the output") : WF_OK;
}

// With no `rows`, it prints.
static wf_status write_window(texts *all, const job *work, npy_rows *rows) {
  WF_SCOPE;
  wf_array vectors = embed_window(all, work);
  const float *values = wf_data(vectors, WF_FLOAT32);
  if (!values || note_cuts(all)) return wf_last_status();
  int64_t width = wf_dim(vectors, 1);
  return rows ? add_rows(rows, values, (int64_t)all->count, width)
              : print_window(all, values, width);
}

static wf_status write_all(texts *all, const job *work, npy_rows *rows) {
  wf_status status;
  while (!(status = next_window(all)) && all->count) {
    if (write_window(all, work, rows)) return wf_last_status();
  }
  return status;
}

static wf_status save_vectors(texts *all, const job *work, const char *path) {
  npy_rows rows = {0};
  catch_interrupts_of_input();
  wf_status status = begin_rows(&rows, path) ?: write_all(all, work, &rows);
  if (was_interrupted()) status = WF_IO_ERROR;
  if (end_rows(&rows, status)) return status ?: wf_last_status();
  if (!flag_value(all->call, "json")) return WF_OK;
  end_progress();
  printf("{\"shape\":[%" PRId64 ",%" PRId64 "]", rows.count, rows.width);
  print_cuts_json(all);
  return WF_OK;
}

static wf_status print_vectors(texts *all, const job *work) {
  if (write_all(all, work, NULL)) return wf_last_status();
  if (!flag_value(all->call, "json")) return WF_OK;
  putchar(']');
  print_cuts_json(all);
  return WF_OK;
}

static wf_array score_window(texts *all, const void *context) {
  const job *work = context;
  return wf_cosine_similarity(work->query, embed_window(all, work));
}

// The query and the texts each get the folder's prompt for their part, unless flags give one.
static wf_status search(texts *all, job *work, const char *query) {
  static const char *const names[] = {"document", "passage", "corpus", NULL};
  const char *prompt = flag_value(all->call, "query-prompt");
  int64_t lost = 0;
  wf_embed_options options = work->options;
  options.prompt = prompt ?: wf_embedder_prompt(work->embedder, "query");
  options.prompt_name = NULL;
  options.lost_tokens = &lost;
  WF_SCOPE;
  work->query = wf_flatten((wf_embed)(work->embedder, &query, 1, &options));
  if (wf_check(work->query)) return wf_last_status();
  if (lost) fprintf(stderr, "weft: warning: the query was truncated by %" PRId64 " tokens\n", lost);
  for (const char *const *name = names; *name && !work->options.prompt_name; name++) {
    const char *own = wf_embedder_prompt(work->embedder, *name);
    if (own && *own && !work->options.prompt) work->options.prompt = own;
  }
  return print_ranking(all, flag_integer(all->call, "top-k", 10), score_window, work);
}

static wf_status embed(texts *all) {
  const invocation *call = all->call;
  wf_hub_options hub;
  wf_embedder_load_options options;
  if (load_options_of(call, &hub, &options)) return wf_last_status();
  wf_embedder *embedder = (wf_embedder_load)(flag_value(call, "model"), &options);
  wf_embedder_info info = {.size = sizeof info};
  if (wf_embedder_get_info(embedder, &info)) return wf_last_status();
  job work = {embedder, .options = options_of(call)};
  const char *query = flag_value(call, "query"), *path = flag_value(call, "output");
  wf_status status = query  ? search(all, &work, query)
                     : path ? save_vectors(all, &work, path)
                            : print_vectors(all, &work);
  if (!status) warn_of_texts(all, info.max_tokens);
  wf_embedder_free(embedder);
  return status;
}

// Gives an exit status, or -1 if the flags go together.
static int check_flags(const invocation *call) {
  static const char *const rivals[][2] = {
      {"prompt", "prompt-name"}, {"normalize", "no-normalize"}, {"query", "output"}};
  for (size_t i = 0; i < COUNT_OF(rivals); i++) {
    if (!flag_value(call, rivals[i][0]) || !flag_value(call, rivals[i][1])) continue;
    char complaint[64];
    snprintf(complaint, sizeof complaint, "give --%s or --%s, not both", rivals[i][0],
             rivals[i][1]);
    return misuse(call->command, complaint, NULL);
  }
  const char *path = flag_value(call, "output"), *ending = path ? strrchr(path, '.') : NULL;
  if (!path || (ending && strcasecmp(ending, ".npy") == 0)) return -1;
  return misuse(call->command, "--output takes a name that ends in .npy, not", path);
}

static int run_embed(const invocation *call) {
  texts all = {0};
  int exit_status = check_flags(call);
  if (exit_status < 0) exit_status = open_texts(&all, call);
  if (exit_status < 0) exit_status = finish_texts(embed(&all));
  close_texts(&all);
  return exit_status;
}

static const flag vector_flags[] = {
    {"output", "FILE", "write a .npy file, with a row for each text", .kind = PATH_NAME,
     .letter = 'o'},
    {"prompt", "TEXT", "goes before each text, such as \"query: \"", .kind = ANY_TEXT},
    {"prompt-name", "NAME", "one of the model's prompts", .kind = ANY_TEXT},
    {"pooling", "MODE", "default: the model's",
     ONE_OF("mean cls last max weighted-mean mean-sqrt")},
    {"normalize", .help = "give each vector the length 1, even if the model does not"},
    {"no-normalize", .help = "do not, even if it does"},
    {"dimensions", "N", "keep only the first N", COUNT(1)},
    {0}};

static const flag search_flags[] = {
    {"query", "TEXT", "print the texts that are nearest to this by cosine", .letter = 'q'},
    {"query-prompt", "TEXT", "goes before the query", .needs = "query"},
    {"top-k", "N", "how many to print; default: 10; 0 for all", COUNT(0), .letter = 'k',
     .needs = "query"},
    {0}};

const command embed_command = {
    .name = "embed",
    .operands = {TEXTS_OPERAND("TEXT")},
    .summary = "Turn texts into vectors, or search among them",
    .details =
        "MODEL is one such as sentence-transformers/all-MiniLM-L6-v2, whose own pooling, prompts "
        "and length apply. Each text gives a line of numbers. A TEXT of - is all of the standard "
        "input.",
    .sections = {{"Model", text_model_flags},
                 {"Texts", text_flags},
                 {"Vectors", vector_flags},
                 {"Search", search_flags}},
    .run = run_embed};
