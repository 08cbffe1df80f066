// Learns to classify your own images, from a folder that has one sub-folder for each class. A
// pretrained model turns each image into features once, and a linear layer is trained on those.
//
//   image_folder train microsoft/resnet-50 photos/ pets.safetensors
//   image_folder label pets.safetensors new.jpg other.png
#include <dirent.h>
#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/models.h>

enum { HOLD_OUT_EVERY = 5, STEPS = 300 };

static void check(bool failed) {
  if (failed) errx(1, "%s", wf_last_error());
}

// The features (1, width) of an image file, evaluated; or an error array.
static wf_array features_of(const wf_image_model *model, const char *path) {
  WF_SCOPE;
  wf_array pixels = wf_image_model_pixels(model, wf_image_load(path));
  wf_array features = wf_astype(wf_image_model_features(model, pixels), WF_FLOAT32);
  return wf_escape(WF_EVAL(features) ? wf_last_error_array() : features);
}

static wf_array logits(wf_params *p, wf_array features, int64_t class_count) {
  return wf_nn_linear(p, "head", wf_layer_norm(features), .features = class_count);
}

static wf_array loss(wf_params *p, const wf_array *batch, void *class_count) {
  return wf_mean(wf_cross_entropy(logits(p, batch[0], *(int64_t *)class_count), batch[1]));
}

// Lists that grow by one image at a time.
typedef struct examples {
  wf_array *features, *labels;
  size_t count;
} examples;

static void add_example(examples *set, wf_array features, int64_t label) {
  set->features = reallocarray(set->features, set->count + 1, sizeof(wf_array));
  set->labels = reallocarray(set->labels, set->count + 1, sizeof(wf_array));
  if (!set->features || !set->labels) err(1, "too many images");
  set->features[set->count] = features;
  set->labels[set->count++] = wf_scalar((double)label, WF_INT32);
}

// Frees the lists, and gives their features (count, width) and labels (count).
static void join_examples(examples *set, wf_array *batch) {
  batch[0] = wf_concatenate(set->features, set->count, 0);
  batch[1] = wf_stack(set->labels, set->count, 0);
  free(set->features);
  free(set->labels);
}

static int is_visible(const struct dirent *entry) { return entry->d_name[0] != '.'; }

// Adds the images in `folder` to the two sets, and says how many there were.
static int read_class(const wf_image_model *model, const char *folder, int64_t label,
                      examples *training, examples *held_out) {
  struct dirent **files;
  int file_count = scandir(folder, &files, is_visible, alphasort), count = 0;
  if (file_count < 0) return warn("skipping %s", folder), 0;
  for (int i = 0; i < file_count; i++) {
    char path[PATH_MAX + NAME_MAX + 2];
    snprintf(path, sizeof path, "%s/%s", folder, files[i]->d_name);
    wf_array features = features_of(model, path);
    if (wf_failed(features)) {
      warnx("skipping: %s", wf_error(features));
    } else {
      add_example(++count % HOLD_OUT_EVERY ? training : held_out, features, label);
    }
    free(files[i]);
  }
  free(files);
  return count;
}

// Reads every class, and notes each one's name in `notes` under its number. Gives their count.
static int64_t read_classes(const wf_image_model *model, const char *folder, wf_dict *notes,
                            examples *training, examples *held_out) {
  struct dirent **entries;
  int entry_count = scandir(folder, &entries, is_visible, alphasort);
  if (entry_count < 0) err(1, "%s", folder);
  int64_t class_count = 0;
  for (int i = 0; i < entry_count; i++) {
    char path[PATH_MAX], key[24];
    snprintf(path, sizeof path, "%s/%s", folder, entries[i]->d_name);
    int count = read_class(model, path, class_count, training, held_out);
    if (count) {
      printf("%s: %d images\n", entries[i]->d_name, count);
      snprintf(key, sizeof key, "%d", (int)class_count++);
      check(wf_dict_set_metadata(notes, key, entries[i]->d_name));
    }
    free(entries[i]);
  }
  free(entries);
  return class_count;
}

static int train(const char *model_name, const char *folder, const char *output) {
  wf_image_model *model = wf_image_model_load(model_name);
  wf_dict *notes = wf_dict_new();
  check(!model || wf_dict_set_metadata(notes, "model", model_name));
  examples training = {0}, held_out = {0};
  int64_t class_count = read_classes(model, folder, notes, &training, &held_out);
  if (class_count < 2) errx(1, "%s needs at least two sub-folders of images", folder);
  if (!held_out.count) errx(1, "no class has the %d images to hold one out", HOLD_OUT_EVERY);
  wf_array batch[2], test[2];
  join_examples(&training, batch);
  join_examples(&held_out, test);

  wf_params *params = wf_params_new(.seed = 1);
  wf_optimizer *adam = wf_adam(2e-3);
  for (int step = 1; step <= STEPS; step++) {
    WF_SCOPE;
    wf_array value = wf_train_step(loss, params, adam, batch, 2, &class_count);
    check(wf_check(value));
    if (step % 100 == 0) printf("step %d: loss %.4f\n", step, wf_item(value));
  }
  wf_array guesses = wf_argmax(logits(params, test[0], class_count), .axis = WF_INT(-1));
  wf_array accuracy = wf_mean(wf_equal(guesses, test[1]));
  check(WF_EVAL(accuracy));
  printf("accuracy on %zu held-out images: %.1f%%\n", held_out.count, 100 * wf_item(accuracy));
  check(wf_save_checkpoint(output, params, .extra = notes));

  wf_optimizer_free(adam);
  wf_params_free(params);
  wf_dict_free(notes);
  wf_image_model_free(model);
  return 0;
}

static int label(const char *saved, char **files, int file_count) {
  wf_params *params = wf_params_new();
  wf_dict *notes = wf_dict_new();
  check(wf_load_checkpoint(saved, params, .extra = notes));
  const char *model_name = wf_dict_get_metadata(notes, "model");
  if (!model_name) errx(1, "%s was not written by this program", saved);
  wf_image_model *model = wf_image_model_load(model_name);
  check(!model);
  int64_t class_count = wf_dim(wf_params_get(params, "head.bias"), 0);

  int status = 0;
  for (int i = 0; i < file_count; i++) {
    WF_SCOPE;
    wf_array chances = wf_softmax(logits(params, features_of(model, files[i]), class_count));
    int64_t best;
    if (wf_item_int64(wf_argmax(chances), &best)) {
      warnx("%s", wf_last_error());
      status = 1;
      continue;
    }
    char key[24];
    snprintf(key, sizeof key, "%d", (int)best);
    printf("%s: %s (%.0f%%)\n", files[i], wf_dict_get_metadata(notes, key),
           100 * wf_item(wf_max(chances)));
  }
  wf_image_model_free(model);
  wf_dict_free(notes);
  wf_params_free(params);
  return status;
}

int main(int argc, char **argv) {
  if (argc == 5 && !strcmp(argv[1], "train")) return train(argv[2], argv[3], argv[4]);
  if (argc >= 4 && !strcmp(argv[1], "label")) return label(argv[2], argv + 3, argc - 3);
  errx(2, "usage: image_folder train MODEL FOLDER FILE, or image_folder label FILE IMAGE...");
}
