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

static const flag kernel_flags[] = {{.name = "device",
                                     .value = "DEVICE",
                                     .kind = CHOICE,
                                     .choices = "cpu cuda",
                                     .help = "what to compile for; cuda needs NVRTC but no GPU"},
                                    {.name = "template",
                                     .value = "NAME=VALUE",
                                     .help = "an integer, true, false or a dtype; may be repeated"},
                                    {0}};

static const flag kernel_body_flags[] = {
    {.name = "input", .value = "NAME", .help = "an input; may be repeated"},
    {.name = "scalar", .value = "NAME", .help = "an input with no axes; may be repeated"},
    {.name = "output", .value = "NAME", .help = "an output; may be repeated"},
    {.name = "header",
     .value = "FILE",
     .kind = PATH_NAME,
     .help = "source that comes before the body"},
    {.name = "language",
     .value = "LANGUAGE",
     .kind = CHOICE,
     .choices = "metal cuda",
     .help = "metal, the default, or cuda"},
    {.name = "atomic-outputs", .help = "outputs point to atomics"},
    {0}};

static const command kernel_command = {
    .name = "kernel",
    .operands = {{.value = "check", .kind = CHOICE, .choices = "check"},
                 {.value = "FILE", .kind = PATH_NAME}},
    .summary = "Compile a custom kernel, and report its mistakes",
    .details =
        "FILE is a Metal file with kernel functions or, given an --output, the body of one. "
        "A buffer is float32, unless its NAME ends in a colon and a dtype or a template's name.",
    .sections = {{"Flags", kernel_flags}, {"For a body", kernel_body_flags}},
    .run = run_kernel};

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
    &generate_command, &chat_command,       &tokenize_command,
    &convert_command,  &perplexity_command, &bench_command,
    &embed_command,    &rerank_command,     &lora_command,
    &fuse_command,     &classify_command,   &transcribe_command,
#endif
    &info_command,     &inspect_command,    &kernel_command,
    &manual_command,   &completion_command, NULL};
