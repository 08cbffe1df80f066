// The commands that need libweft-models, and the flags that they share.
#pragma once

#include "../command.h"

#define WHOLE(from, to) .kind = WHOLE_NUMBER, .low = (from), .high = (to)
#define REAL(from, to) .kind = REAL_NUMBER, .low = (from), .high = (to)
#define ONE_OF(words) .kind = CHOICE, .choices = (words)
#define COUNT(from) WHOLE(from, 1e9)
#define DTYPES ONE_OF("float32 float16 bfloat16")

#define MODEL_FLAG(...)                                                           \
  {                                                                               \
    "model", "MODEL", "a folder, a GGUF file, or a name on the Hugging Face hub", \
        .kind = PATH_NAME, .is_required = true, __VA_ARGS__                       \
  }
#define FOLDER_MODEL_FLAG                                                                \
  {                                                                                      \
    "model", "MODEL", "a folder, or a name on the Hugging Face hub", .kind = PATH_NAME,  \
                                                                     .is_required = true \
  }
#define ACTIVATION_DTYPE_FLAG \
  { "dtype", "DTYPE", "of the activations; default: the model's own", DTYPES }
#define WEIGHT_DTYPE_FLAG \
  { "dtype", "DTYPE", "of the weights that are not quantised; default: their own", DTYPES }
#define REVISION_FLAG \
  { "revision", "NAME", "a branch, tag or commit on the hub", .kind = ANY_TEXT }
#define REFRESH_FLAG \
  { "refresh", .help = "update a downloaded model if the hub's is newer" }
#define VERBOSE_FLAG \
  { "verbose", "BOOL", "show progress and speed on the standard error", ONE_OF("true false") }
#define DEVICE_FLAG \
  { "device", "DEVICE", "cpu, cuda or vulkan, or a second one such as cuda:1", .kind = ANY_TEXT }
#define MAX_PIXELS_FLAG \
  { "max-image-pixels", "N", "refuse a larger image; default: 178956970", WHOLE(1, 1e12) }

extern const command lora_command, fuse_command;
extern const command generate_command, chat_command, tokenize_command, convert_command,
    perplexity_command, bench_command;
extern const command embed_command, rerank_command;
extern const command classify_command;
extern const command transcribe_command;

int run_generate(const invocation *call);
int run_chat(const invocation *call);
int run_tokenize(const invocation *call);
int run_convert(const invocation *call);
int run_perplexity(const invocation *call);
int run_lora(const invocation *call);
int run_fuse(const invocation *call);
int run_bench(const invocation *call);
