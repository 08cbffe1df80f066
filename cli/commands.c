// Every command. Those that need libweft-models have their flags in models/commands.c.
#include "models/commands.h"
#include "command.h"

static const flag json_only[] = {JSON_FLAG, {0}};

static const command info_command = {
    .name = "info",
    .summary = "Show the version, the devices and the optional libraries",
    .details = "For a library that is missing, it says what to install.",
    .sections = {{"Flags", json_only}},
    .run = run_info};

static const command inspect_command = {
    .name = "inspect",
    .operands = {{.value = "FILE", .kind = PATH_NAME}},
    .summary = "List the tensors and metadata of a file",
    .details =
        "FILE is safetensors (or a model's folder or index), npy, npz, GGUF or IDX. Only its "
        "headers are read. Long metadata is shortened, except with --json.",
    .sections = {{"Flags", json_only}},
    .run = run_inspect};

static const command manual_command = {
    .name = "manual",
    .summary = "Print the manual page",
    .details = "It is installed too. To read it from here: weft manual | man -l -",
    .run = run_manual};

static const command completion_command = {
    .name = "completion",
    .operands = {{.value = "SHELL", .kind = CHOICE, .choices = "bash zsh fish"}},
    .summary = "Print a script that completes these commands",
    .details =
        "SHELL is bash, zsh or fish. The scripts are installed too. To use one from here: "
        "source <(weft completion bash)",
    .run = run_completion};

const command *const commands[] = {
#ifdef WEFT_HAS_MODELS
    &generate_command,
    &chat_command,
    &tokenize_command,
    &convert_command,
    &perplexity_command,
    &bench_command,
#endif
    &info_command,
    &inspect_command,
    &manual_command,
    &completion_command,
    NULL};
