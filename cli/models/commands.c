// The commands for language models, with their flags. A flag has mlx-lm's name if that has one.
#include "commands.h"

static const flag model_flags[] = {
    MODEL_FLAG(),
    REVISION_FLAG,
    REFRESH_FLAG,
    ACTIVATION_DTYPE_FLAG,
    DEVICE_FLAG,
    {"adapter-path", "FOLDER", "adapters from `weft lora`, mlx-lm or PEFT", .kind = PATH_NAME},
    {"kv-bits", "N", "quantise the cache to this many bits", WHOLE(2, 8)},
    {"kv-group-size", "N", "its group size; default: 64", WHOLE(32, 128), .needs = "kv-bits"},
    {"max-kv-size", "N", "remember only this many tokens", COUNT(1)},
    VERBOSE_FLAG,
    {0}};

static const flag prompt_flags[] = {
    {"prompt", "TEXT", "what to answer, or - for the standard input; several run as one batch",
     .letter = 'p', .is_required = true},
    {"prefill-response", "TEXT", "how the answer begins", .kind = ANY_TEXT},
    {"ignore-chat-template", .help = "go on with the prompt as it is, special tokens included"},
    {"prompt-cache-file", "FILE", "start from this saved cache", .kind = PATH_NAME},
    {"save-prompt-cache", "FILE", "save the cache afterwards", .kind = PATH_NAME},
    JSON_FLAG,
    {"logprobs", "N", "give log-probabilities, and the N likeliest tokens", COUNT(0),
     .needs = "json"},
    {0}};

static const flag image_flags[] = {
    {"image", "FILE", "a JPEG or PNG image that comes before the prompt; may be repeated",
     .kind = PATH_NAME},
    {"no-image-splitting", .help = "show each as one tile, which is faster and loses detail"},
    MAX_PIXELS_FLAG,
    {0}};

static const flag template_flags[] = {
    {"system-prompt", "TEXT", "a system message", .kind = ANY_TEXT},
    {"chat-template", "FILE", "a Jinja template in place of the model's", .kind = PATH_NAME},
    {"chat-template-config", "JSON", "an object of variables for the template", .kind = ANY_TEXT},
    {"parse-special", .help = "let messages spell special tokens"},
    {0}};

static const flag answer_flags[] = {
    {"max-tokens", "N", "end an answer after N tokens; default: 512; -1 for no limit", COUNT(-1),
     .letter = 'm'},
    {"stop", "TEXT", "end an answer before this text; may be repeated", .kind = ANY_TEXT},
    {"extra-eos-token", "TOKEN", "end it at this token too; may be repeated", .kind = ANY_TEXT},
    {"ignore-eos", .help = "go on past end tokens"},
    {"prefill-step-size", "N", "tokens of a prompt to read at once", COUNT(1)},
    {"draft-model", "MODEL", "a small model that guesses ahead", .kind = PATH_NAME},
    {"num-draft-tokens", "N", "how far it guesses; default: 3", WHOLE(1, 64),
     .needs = "draft-model"},
    {0}};

static const flag sampling_flags[] = {
    {"temp", "T", "the temperature; 0 takes the likeliest token", REAL(0, 1e6),
     .alias = "temperature"},
    {"top-k", "N", "keep the N likeliest tokens; 0 keeps all", COUNT(0)},
    {"top-p", "P", "keep the likeliest tokens that add up to P", REAL(0, 1)},
    {"min-p", "P", "keep those at least P times as likely as the best", REAL(0, 1)},
    {"min-tokens-to-keep", "N", "by --min-p; default: 1", COUNT(1)},
    {"xtc-probability", "P", "how often the likeliest tokens are left out", REAL(0, 1)},
    {"xtc-threshold", "P", "how likely those are; default: 0.1", REAL(0, 0.5),
     .needs = "xtc-probability"},
    {"repetition-penalty", "X", "divides the logits of recent tokens", REAL(1e-6, 1e6)},
    {"presence-penalty", "X", "is subtracted from them", REAL(-1e6, 1e6)},
    {"frequency-penalty", "X", "is subtracted for each time", REAL(-1e6, 1e6)},
    {"repetition-context-size", "N", "how many tokens are recent; default: 20", WHOLE(1, 1 << 20)},
    {"logit-bias", "ID=X", "add X to a token's logit; may be repeated", .kind = ANY_TEXT},
    {"seed", "N", "makes the sampling repeat; default: a new one", WHOLE(0, 0x1p63)},
    {0}};

#define SAMPLING_SECTION \
  { "Sampling, which by default is as the model suggests", sampling_flags }

const command generate_command = {
    .name = "generate",
    .summary = "Answer a prompt with a language model",
    .details =
        "The prompt is a user's message if the model has a chat template. The answer goes to "
        "the standard output, and progress and speed to the standard error. A name on the "
        "hub is downloaded once.",
    .sections = {{"Model", model_flags},
                 {"Input and output", prompt_flags},
                 {"Images, for a model that sees", image_flags},
                 {"Chat template", template_flags},
                 {"Answer", answer_flags},
                 SAMPLING_SECTION},
    .run = run_generate};

const command chat_command = {
    .name = "chat",
    .summary = "Talk with a language model",
    .details =
        "Ctrl-C stops an answer. /reset forgets the conversation, and /quit or Ctrl-D ends "
        "it. A line that ends in a backslash goes on in the next. /image FILE adds an image to "
        "the next message.",
    .sections = {{"Model", model_flags},
                 {"Images, for a model that sees", image_flags},
                 {"Chat template", template_flags},
                 {"Answer", answer_flags},
                 SAMPLING_SECTION},
    .run = run_chat};

static const flag tokenize_flags[] = {
    MODEL_FLAG(),
    REVISION_FLAG,
    REFRESH_FLAG,
    {"no-special-tokens", .help = "add none around the text"},
    {"split-special-tokens", .help = "text that spells a special token stays text"},
    JSON_FLAG,
    {0}};

const command tokenize_command = {
    .name = "tokenize",
    .operands = {{.value = "TEXT"}},
    .summary = "Show the tokens of a text",
    .details =
        "They are those that transformers gives. A TEXT of - reads the standard input. MODEL "
        "may also be a tokenizer.json file; no weights are downloaded.",
    .sections = {{"Flags", tokenize_flags}},
    .run = run_tokenize};

static const flag convert_flags[] = {
    MODEL_FLAG(.alias = "hf-path"),
    REVISION_FLAG,
    REFRESH_FLAG,
    {"mlx-path", "FOLDER", "where to write; default: mlx_model", .kind = PATH_NAME, .letter = 'o',
     .alias = "output"},
    WEIGHT_DTYPE_FLAG,
    {"quantize", .help = "quantise the linear and embedding layers", .letter = 'q'},
    {"q-bits", "N", "bits for each weight; default: 4", WHOLE(2, 8), .needs = "quantize"},
    {"q-group-size", "N", "weights that share a scale; default: 64", WHOLE(16, 128),
     .needs = "quantize"},
    {"q-mode", "MODE", "the format; default: affine", ONE_OF("affine mxfp4 nvfp4 mxfp8"),
     .needs = "quantize"},
    {"dequantize", .help = "write quantised weights as floats", .letter = 'd'},
    {0}};

const command convert_command = {
    .name = "convert",
    .summary = "Write a model in another dtype, or quantised",
    .details =
        "The new folder has MLX's layout, so mlx-lm loads it too. Running a model needs no "
        "conversion.",
    .sections = {{"Flags", convert_flags}},
    .run = run_convert};

static const flag perplexity_flags[] = {
    {"data-path", "FILE", "a text file, or - for the standard input", .kind = PATH_NAME,
     .alias = "file", .is_required = true},
    {"sequence-length", "N", "tokens in a sequence; default: 512", COUNT(2)},
    {"num-samples", "N", "score only the first N sequences; default: all", COUNT(-1)},
    {"batch-size", "N", "sequences to read at once; default: 1", COUNT(1)},
    JSON_FLAG,
    {0}};

const command perplexity_command = {
    .name = "perplexity",
    .summary = "Measure how well a language model predicts a text",
    .details =
        "The text is cut into sequences, and each token of one but its first is predicted. "
        "Lower is better.",
    .sections = {{"Model", model_flags}, {"Text", perplexity_flags}},
    .run = run_perplexity};

static const flag bench_flags[] = {
    {"prompt-tokens", "N", "default: 512", COUNT(1), .letter = 'p'},
    {"generation-tokens", "N", "default: 128", COUNT(2), .letter = 'g'},
    {"batch-size", "N", "prompts at once; default: 1", WHOLE(1, 4096), .letter = 'b'},
    {"num-trials", "N", "default: 5", WHOLE(1, 1000), .letter = 'n'},
    {"prefill-step-size", "N", "tokens of a prompt to read at once", COUNT(1)},
    {"random-weights", .help = "make the weights up, so that MODEL needs only a config.json"},
    JSON_FLAG,
    {0}};

const command bench_command = {
    .name = "bench",
    .summary = "Measure a language model's speed",
    .details =
        "Each trial reads a prompt of random tokens and then generates greedily. The figures "
        "are medians, after one trial to warm up.",
    .sections = {{"Model", model_flags}, {"Trials", bench_flags}},
    .run = run_bench};
