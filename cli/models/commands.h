// The commands that need libweft-models.
#pragma once

#include "../command.h"

extern const command generate_command, chat_command, tokenize_command, convert_command,
    perplexity_command, bench_command;

int run_generate(const invocation *call);
int run_chat(const invocation *call);
int run_tokenize(const invocation *call);
int run_convert(const invocation *call);
int run_perplexity(const invocation *call);
int run_bench(const invocation *call);
