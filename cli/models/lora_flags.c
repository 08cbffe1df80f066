// The commands for fine-tuning, with their flags. A flag has mlx-lm's name if that has one.
#include "commands.h"

#define TRUE_OR_FALSE ONE_OF("true false")

static const flag run_flags[] = {
    {"model", "MODEL", "a folder, a GGUF file, or a name on the Hugging Face hub",
     .kind = PATH_NAME},
    REVISION_FLAG,
    REFRESH_FLAG,
    ACTIVATION_DTYPE_FLAG,
    DEVICE_FLAG,
    {"train", .help = "train on train.jsonl, and validate on valid.jsonl if it is there"},
    {"test", .help = "measure the loss on test.jsonl"},
    {"adapter-path", "FOLDER", "to save in, or with --test alone to load; default: adapters",
     .kind = PATH_NAME},
    {"config", "FILE", "mlx-lm's YAML settings, which flags override", .kind = PATH_NAME,
     .letter = 'c'},
    {"json", .help = "print each report as a JSON object on a line"},
    VERBOSE_FLAG,
    {0}};

static const flag data_flags[] = {
    {"data", "PATH", "the folder of those files, or a single JSONL file", .kind = PATH_NAME},
    {"mask-prompt", .help = "learn only completions, or the last message of each chat"},
    {"max-seq-length", "N", "cut examples at this many tokens; default: 2048", COUNT(2)},
    {"text-feature", "KEY", "what records call their text", .kind = ANY_TEXT},
    {"chat-feature", "KEY", "their messages", .kind = ANY_TEXT},
    {"prompt-feature", "KEY", "their prompt", .kind = ANY_TEXT},
    {"completion-feature", "KEY", "their completion", .kind = ANY_TEXT},
    {"chat-template", "FILE", "a Jinja template in place of the model's", .kind = PATH_NAME},
    {"parse-special", .help = "let messages spell special tokens"},
    {0}};

static const flag adapter_flags[] = {
    {"fine-tune-type", "TYPE", "default: lora", ONE_OF("lora dora full")},
    {"num-layers", "N", "how many to tune, from the last; default: 16; -1 for all", COUNT(-1)},
    {"keys", "NAMES", "modules to tune, such as q_proj,v_proj; default: all", .kind = ANY_TEXT},
    {"rank", "N", "default: 8", WHOLE(1, 65536)},
    {"scale", "X", "of an adapter's product; default: 20", REAL(1e-9, 1e9)},
    {"dropout", "P", "of an adapter's inputs; default: 0", REAL(0, 0.999)},
    {"resume-adapter-file", "PATH", "start a new run from these adapters", .kind = PATH_NAME},
    {0}};

static const flag training_flags[] = {
    {"iters", "N", "batches to train on; default: 1000", COUNT(1)},
    {"batch-size", "N", "default: 4", WHOLE(1, 1 << 20)},
    {"grad-accumulation-steps", "N", "batches for each update; default: 1", WHOLE(1, 1 << 20)},
    {"grad-checkpoint", .help = "save memory by computing each block twice"},
    {"seed", "N", "default: 0", WHOLE(0, 0x1p63)},
    {"resume", .help = "go on from the checkpoint in --adapter-path, if there is one"},
    {"save-every", "N", "default: 100", COUNT(1)},
    {"steps-per-report", "N", "default: 10", COUNT(1)},
    {"steps-per-eval", "N", "batches between validations; default: 200", COUNT(1)},
    {"val-batches", "N", "default: 25; -1 for all; 0 for none", COUNT(-1)},
    {"test-batches", "N", "default: 500; -1 for all", COUNT(-1)},
    {0}};

static const flag optimizer_flags[] = {
    {"optimizer", "NAME", "default: adam", ONE_OF("adam adamw muon sgd adafactor")},
    {"learning-rate", "X", "default: 1e-5", REAL(0, 1e6)},
    {"weight-decay", "X", "default: 0.01 for adamw and muon, and else 0", REAL(0, 1e6)},
    {"momentum", "X", "of sgd or muon", REAL(0, 1)},
    {"betas", "X,Y", "of adam or adamw; default: 0.9,0.999", .kind = ANY_TEXT},
    {"eps", "X", "of the same; default: 1e-8", REAL(1e-30, 1)},
    {"bias-correction", "BOOL", "of the same; default: true", TRUE_OR_FALSE},
    {"max-grad-norm", "X", "clip the gradient to this norm", REAL(0, 1e9)},
    {"lr-schedule", "NAME", "default: a constant rate",
     ONE_OF("cosine_decay linear_schedule exponential_decay step_decay")},
    {"lr-arguments", "X,...", "MLX's arguments for it; default: down to 0 at the end",
     .kind = ANY_TEXT},
    {"warmup", "N", "updates over which the rate first rises", COUNT(0)},
    {"warmup-init", "X", "the rate that it rises from; default: 0", REAL(0, 1e6)},
    {0}};

const command lora_command = {
    .name = "lora",
    .summary = "Fine-tune a language model on your own data",
    .details =
        "It needs --model, --data, and --train or --test. Each line of the data is a JSON object "
        "with \"text\", with \"messages\", or with \"prompt\" and \"completion\". Ctrl-C saves "
        "and stops; the same command with --resume goes on, even after a crash.",
    .sections = {{"Run", run_flags},
                 {"Data", data_flags},
                 {"What is tuned", adapter_flags},
                 {"Training", training_flags},
                 {"Optimizer", optimizer_flags}},
    .run = run_lora};

static const flag fuse_flags[] = {
    MODEL_FLAG(),
    REVISION_FLAG,
    REFRESH_FLAG,
    {"adapter-path", "FOLDER", "default: adapters", .kind = PATH_NAME},
    {"save-path", "FOLDER", "where to write; default: fused_model", .kind = PATH_NAME,
     .letter = 'o'},
    WEIGHT_DTYPE_FLAG,
    {"dequantize", .help = "write quantised weights as floats, which keeps small changes"},
    {0}};

const command fuse_command = {.name = "fuse",
                              .summary = "Write a model with its adapters merged in",
                              .details =
                                  "The adapters may come from `weft lora`, mlx-lm or PEFT. The new "
                                  "folder is like those of `weft convert`.",
                              .sections = {{"Flags", fuse_flags}},
                              .run = run_fuse};
