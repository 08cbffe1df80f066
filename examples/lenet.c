// Trains LeNet-5 on Fashion-MNIST, on the best device there is.
#include <err.h>
#include <getopt.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <weft/weft.h>

static const char usage[] =
    "usage: lenet [options]\n"
    "  --epochs N     passes over the training set; 0 only tests (default: 5)\n"
    "  --device NAME  cpu, cuda, cuda:N or vulkan (default: the best one found)\n"
    "  --dtype NAME   float32 or bfloat16 (default: float32)\n"
    "  --data FOLDER  the four IDX files, with or without .gz (default:\n"
    "                 /usr/share/datasets/fashion-mnist, or else data/fashion-mnist)\n"
    "  --load FILE    start from the weights in a safetensors file\n"
    "  --save FILE    write the weights there after training\n";

static long epochs = 5;
static wf_dtype dtype = WF_FLOAT32;
static const char *folder = "/usr/share/datasets/fashion-mnist", *device_name, *load, *save;

static void check(bool failed) {
  if (failed) errx(1, "%s", wf_last_error());
}

static wf_array lenet(wf_params *p, wf_array images) {
  wf_array x = wf_div(wf_astype(wf_expand_dims(images, WF_AXES(-1)), dtype), 255);
  x = wf_max_pool2d(wf_relu(wf_nn_conv2d(p, "conv1", x, .channels = 6, .kernel = 5)), .window = 2);
  x = wf_max_pool2d(wf_relu(wf_nn_conv2d(p, "conv2", x, .channels = 16, .kernel = 5)), .window = 2);
  x = wf_relu(wf_nn_linear(p, "fc1", wf_flatten(x, .from = 1), .features = 128));
  x = wf_relu(wf_nn_linear(p, "fc2", x, .features = 84));
  return wf_nn_linear(p, "out", x, .features = 10);
}

static wf_array loss(wf_params *p, const wf_array *batch, void *context) {
  (void)context;
  return wf_mean(wf_cross_entropy(lenet(p, batch[0]), batch[1]));
}

static wf_batches *read_data(const char *part, int64_t batch_size, bool shuffle) {
  char path[8192];
  snprintf(path, sizeof path, "%s/%s-images-idx3-ubyte", folder, part);
  wf_array images = wf_load_idx(path);
  check(wf_check(images));
  if (wf_dim(images, 1) != 28 || wf_dim(images, 2) != 28) errx(1, "%s: not 28x28 images", path);
  snprintf(path, sizeof path, "%s/%s-labels-idx1-ubyte", folder, part);
  wf_array labels = wf_load_idx(path);
  check(wf_check(labels));
  if (wf_ndim(labels) != 1) errx(1, "%s: not a list of labels", path);
  wf_batches *data = wf_batches_new(WF_ARRAYS(images, labels), batch_size, .shuffle = shuffle);
  check(!data);
  return data;
}

static void train(wf_params *params, wf_batches *data) {
  wf_optimizer *adam = wf_adam(0);
  check(!adam);
  long per_epoch = wf_batches_per_epoch(data), steps = epochs * per_epoch;
  for (long step = 0; step < steps; step++) {
    WF_SCOPE;  // frees this step's arrays
    wf_array batch[2];
    wf_batches_next(data, batch);
    wf_optimizer_set_learning_rate(adam, 4e-3 * (1 - (double)step / (double)steps));
    wf_array value = wf_train_step(loss, params, adam, batch, 2, NULL);
    check(wf_check(value));

    // Reading the loss waits for the device, so do it only now and then.
    long done = step % per_epoch + 1;
    if (done == per_epoch || (done % 50 == 0 && isatty(STDOUT_FILENO))) {
      check(WF_EVAL(value));
      printf("epoch %ld/%ld  batch %ld/%ld  loss %.4f%c", step / per_epoch + 1, epochs, done,
             per_epoch, wf_item(value), done == per_epoch ? '\n' : '\r');
      fflush(stdout);
    }
  }
  wf_optimizer_free(adam);
}

static double accuracy(wf_params *params, wf_batches *data) {
  double correct = 0, total = 0;
  for (long i = 0; i < wf_batches_per_epoch(data); i++) {
    WF_SCOPE;
    wf_array batch[2];
    wf_batches_next(data, batch);
    wf_array guesses = wf_argmax(lenet(params, batch[0]), .axis = WF_INT(-1));
    wf_array hits = wf_sum(wf_equal(guesses, batch[1]));
    check(WF_EVAL(hits));
    correct += wf_item(hits);
    total += (double)wf_size(guesses);
  }
  return correct / total;
}

static void parse_flags(int argc, char **argv) {
  static const struct option flags[] = {
      {"epochs", 1, 0, 'e'}, {"device", 1, 0, 'd'}, {"dtype", 1, 0, 't'}, {"data", 1, 0, 'f'},
      {"load", 1, 0, 'l'},   {"save", 1, 0, 's'},   {"help", 0, 0, 'h'},  {0}};
  if (access(folder, F_OK) != 0) folder = "data/fashion-mnist";
  for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;) {
    char *end = NULL;
    switch (flag) {
    case 'e': epochs = strtol(optarg, &end, 10); break;
    case 'd': device_name = optarg; break;
    case 't': dtype = wf_dtype_from_name(optarg); break;
    case 'f': folder = optarg; break;
    case 'l': load = optarg; break;
    case 's': save = optarg; break;
    case 'h': exit(fputs(usage, stdout) < 0);
    default: errx(2, "--help lists the options");
    }
    if (end && (end == optarg || *end || epochs < 0 || epochs > 1000000)) {
      errx(2, "--epochs takes a whole number from 0 to 1000000, not '%s'", optarg);
    }
    if (dtype != WF_FLOAT32 && dtype != WF_BFLOAT16) {
      errx(2, "--dtype takes float32 or bfloat16, not '%s'", optarg);
    }
  }
  char path[8192];
  snprintf(path, sizeof path, "%s", save ? save : "");
  if (save && access(dirname(path), W_OK) != 0) err(2, "cannot save to %s", save);
  if (optind < argc) errx(2, "unexpected argument '%s'; --help lists the options", argv[optind]);
}

int main(int argc, char **argv) {
  parse_flags(argc, argv);
  wf_device device = {0};
  if (device_name) check(wf_find_device(device_name, &device) || wf_set_default_device(device));
  device = wf_default_stream().device;
  check(device.kind == WF_NO_DEVICE);

  wf_params *params = wf_params_new(.seed = 1);
  check(!params || (load && wf_params_load(params, load)));
  wf_batches *train_data = epochs ? read_data("train", 100, true) : NULL;
  wf_batches *test_data = read_data("t10k", 1000, false);
  printf("LeNet-5 in %s on %s\n", wf_dtype_name(dtype), wf_device_description(device));

  if (epochs) train(params, train_data);
  double result = accuracy(params, test_data);
  if (save) check(wf_params_save(params, save));
  printf("test accuracy %.4f\n", result);

  wf_batches_free(train_data);
  wf_batches_free(test_data);
  wf_params_free(params);
  return 0;
}
