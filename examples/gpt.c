// Trains a small GPT from scratch on the bytes of a text file, and then lets it write.
#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <weft/weft.h>

static const char usage[] =
    "usage: gpt [options] TEXT_FILE\n"
    "  --steps N          steps of training in all (default: 1000)\n"
    "  --checkpoint FILE  save the run there, and resume it from there\n"
    "  --every N          steps between reports and checkpoints (default: 100)\n"
    "  --blocks N         transformer blocks (default: 4)\n"
    "  --heads N          attention heads, each 32 features wide (default: 4)\n"
    "  --context N        bytes that the model sees at once (default: 64)\n"
    "  --batch N          windows of that length in a step (default: 16)\n"
    "  --write N          bytes to generate at the end (default: 300)\n"
    "WEFT_DEVICE=cpu|cuda|vulkan picks the device.\n";

enum { BYTES = 256, HEAD_WIDTH = 32 };

static int64_t steps = 1000, every = 100, blocks = 4, heads = 4, context = 64, batch_size = 16;
static int64_t written = 300;
static const char *checkpoint;

static void check(bool failed) {
  if (failed) errx(1, "%s", wf_last_error());
}

// The logits of each next byte. The embedding serves as the output layer too.
static wf_array gpt(wf_params *p, wf_array bytes) {
  wf_array x =
      wf_nn_embedding(p, "embedding", bytes, .count = BYTES, .features = heads * HEAD_WIDTH);
  x = wf_nn_transformer(p, "transformer", x, blocks, .heads = heads, .causal = true,
                        .rope = WF_OPTIONS(wf_rope_options, ), .activation = wf_gelu,
                        .dropout = 0.1);
  return wf_nn_linear(p, "embedding", x, .features = BYTES, .no_bias = true);
}

// A window has one byte more than the context, which is only a label.
static wf_array loss(wf_params *p, const wf_array *windows, void *unused) {
  (void)unused;
  wf_array logits = gpt(p, wf_narrow(windows[0], 1, 0, context));
  return wf_mean(wf_cross_entropy(logits, wf_narrow(windows[0], 1, 1, context)));
}

// Example i is the window that starts at byte i.
static wf_status load_windows(const int64_t *starts, size_t count, wf_array *batch, void *text) {
  wf_array first = wf_from_data(starts, count, WF_INT64, WF_SHAPE((int64_t)count, 1));
  batch[0] = wf_take(text, wf_add(first, wf_arange(0, (double)context + 1, 1, WF_INT64)));
  return wf_check(batch[0]);
}

static wf_array read_text(const char *path) {
  FILE *file = fopen(path, "rb");
  char *bytes = NULL;
  size_t size = 0;
  for (size_t room = 1 << 16; file && !feof(file) && !ferror(file); room *= 2) {
    if (!(bytes = realloc(bytes, room))) err(1, "%s", path);
    size += fread(bytes + size, 1, room - size, file);
  }
  if (!file || ferror(file) || fclose(file)) err(1, "%s", path);
  if ((int64_t)size < 10 * (context + 1) || (int64_t)size < 2 * (context + batch_size)) {
    errx(1, "%s: %zu bytes are too few for this --context and --batch", path, size);
  }
  return wf_wrap_data(bytes, size, WF_UINT8, WF_SHAPE((int64_t)size), free, bytes);
}

// AdamW with a warm-up and a cosine decay. Biases and norms get no weight decay.
static wf_optimizer *new_optimizer(void) {
  double rate = 2e-3;
  wf_optimizer *adamw = wf_adamw(rate, .weight_decay = WF_FLOAT(0.1));
  check(!adamw || wf_optimizer_add_group(adamw, wf_adam(rate), .max_ndim = WF_INT(1)) ||
        wf_optimizer_add_phase(adamw, WF_CURVE_LINEAR, .steps = steps / 20 + 1, .from = WF_FLOAT(0),
                               .to = 1) ||
        wf_optimizer_add_phase(adamw, WF_CURVE_COSINE, .steps = steps - steps / 20, .to = 0.1) ||
        wf_optimizer_set_clipping(adamw, .norm = 1));
  return adamw;
}

// The first nine tenths of the text are for training. Up to 64 windows of the rest are a test.
static void train(wf_params *params, wf_array text) {
  int64_t split = wf_size(text) - wf_size(text) / 10,
          tests = (wf_size(text) - split) / (context + 1);
  if (tests > 64) tests = 64;
  wf_array held_out =
      wf_reshape(wf_narrow(text, 0, split, tests * (context + 1)), WF_SHAPE(tests, -1));
  wf_optimizer *optimizer = new_optimizer();
  wf_batches *data = wf_batches_from_loader(load_windows, text, split - context, 1, batch_size,
                                            .shuffle = true, .drop_last = true);
  check(!data);
  if (checkpoint && access(checkpoint, F_OK) == 0) {
    check(wf_load_checkpoint(checkpoint, params, .optimizer = optimizer, .batches = data));
    printf("resuming after step %" PRId64 "\n", wf_batches_position(data));
  } else if (checkpoint) {  // so that a bad path shows now
    check(wf_save_checkpoint(checkpoint, params, .optimizer = optimizer, .batches = data));
  }

  for (int64_t step = wf_batches_position(data) + 1; step <= steps; step++) {
    WF_SCOPE;
    wf_array windows;
    wf_batches_next(data, &windows);
    wf_array value = wf_train_step(loss, params, optimizer, &windows, 1, NULL);
    check(wf_check(value));
    if (step % every && step < steps) continue;

    wf_array test = loss(params, &held_out, NULL);  // outside a step, dropout is off
    check(WF_EVAL(value, test));
    printf("step %" PRId64 "  loss %.4f  held-out loss %.4f\n", step, wf_item(value),
           wf_item(test));
    fflush(stdout);
    if (checkpoint)
      check(wf_save_checkpoint(checkpoint, params, .optimizer = optimizer, .batches = data));
  }
  wf_batches_free(data);
  wf_optimizer_free(optimizer);
}

// Goes on from the start of the text, a byte at a time.
static void write_text(wf_params *params, wf_array text) {
  wf_array window = wf_retain(wf_narrow(text, 0, 0, context));
  for (int64_t i = 0; i < written; i++) {
    WF_SCOPE;
    wf_array logits = wf_narrow(gpt(params, window), 0, context - 1, 1);
    wf_array next = wf_astype(wf_random_categorical(wf_div(logits, 0.7)), WF_UINT8);
    wf_array rest = wf_narrow(window, 0, 1, context - 1);
    check(wf_update(&window, wf_concatenate(WF_ARRAYS(rest, next), 0)) || WF_EVAL(window, next));
    int byte = (int)wf_item(next);
    putchar((byte < ' ' && byte != '\n' && byte != '\t') || byte == 127 ? '?' : byte);
  }
  if (written) putchar('\n');
  wf_release(window);
}

static const char *parse_flags(int argc, char **argv) {
  static const struct option flags[] = {{"steps", 1, 0, 0},   {"every", 1, 0, 0},
                                        {"blocks", 1, 0, 0},  {"heads", 1, 0, 0},
                                        {"context", 1, 0, 0}, {"batch", 1, 0, 0},
                                        {"write", 1, 0, 0},   {"checkpoint", 1, 0, 'c'},
                                        {"help", 0, 0, 'h'},  {0}};
  int64_t *const numbers[] = {&steps, &every, &blocks, &heads, &context, &batch_size, &written};
  const int64_t limits[] = {1000000000, 1000000000, 256, 256, 65536, 65536, 1000000000};
  for (int flag, i = 0; (flag = getopt_long(argc, argv, "h", flags, &i)) != -1;) {
    if (flag == 'h') exit(fputs(usage, stdout) < 0);
    if (flag == '?') errx(2, "--help lists the options");
    if (flag == 'c') {
      checkpoint = optarg;
      continue;
    }
    char *end;
    int least = numbers[i] != &written;
    *numbers[i] = strtoll(optarg, &end, 10);
    if (end == optarg || *end || *numbers[i] < least || *numbers[i] > limits[i]) {
      errx(2, "--%s takes a whole number from %d to %" PRId64 ", not '%s'", flags[i].name, least,
           limits[i], optarg);
    }
  }
  if (optind != argc - 1) errx(2, "give one text file; --help lists the options");
  return argv[optind];
}

int main(int argc, char **argv) {
  WF_SCOPE;
  wf_array text = read_text(parse_flags(argc, argv));
  wf_params *params = wf_params_new(.seed = 1);
  check(wf_check(text) || !params);
  wf_random_seed(1);
  train(params, text);
  write_text(params, text);
  wf_params_free(params);
  return 0;
}
