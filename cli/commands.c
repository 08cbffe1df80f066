// Every command, with its flags and its help.
#include <stddef.h>

#include "command.h"

#define JSON_FLAG \
  { "json", NULL, "print one JSON object" }

const command commands[] = {
    {.name = "info",
     .summary = "Show the version, the devices and the optional libraries",
     .details = "For a library that is missing, it says what to install.",
     .flags = {JSON_FLAG},
     .run = run_info},
    {.name = "inspect",
     .operands = {"FILE"},
     .summary = "List the tensors and metadata of a file",
     .details = "FILE is safetensors (or a model's folder or index), npy, npz, GGUF or IDX.\n"
                "Only its headers are read. Long metadata is shortened, except with --json.",
     .flags = {JSON_FLAG},
     .run = run_inspect},
    {0}};
