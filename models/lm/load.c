// Loading a language model from a folder or a GGUF file, and asking about it.
#include <stdlib.h>

#include "base/result.h"
#include "base/util.h"
#include "common/failure.h"
#include "common/folder.h"
#include "lm/adapter_file.h"

static wf_status open_gguf(wf_lm *lm, const char *path, bool random_weights) {
  if (random_weights) return wf_fail(WF_VALUE_ERROR, "random weights need a folder's config.json");
  lm->loader.file = wf_load(path, .format = WF_FORMAT_GGUF);
  if (!lm->loader.file || wf_lm_translate_gguf(lm) || wf_lm_configure(lm)) return wf_last_status();
  return wf_lm_read_generation(lm, &lm->config);
}

static wf_status open_folder(wf_lm *lm, const char *path, bool random_weights) {
  if (!wf_folder_has(path, "config.json")) {
    return wf_fail(WF_IO_ERROR,
                   "the folder has no config.json; name a model's folder, or a GGUF "
                   "file itself");
  }
  wf_json generation;
  if (wf_folder_read_json(path, "config.json", &lm->arena, &lm->config) || wf_lm_configure(lm) ||
      wf_folder_read_json(path, "generation_config.json", &lm->arena, &generation)) {
    return wf_last_status();
  }
  if (wf_lm_read_generation(lm, &generation)) {
    return wf_fail(wf_last_status(), "generation_config.json: %s", wf_last_error());
  }
  if (random_weights) return WF_OK;
  lm->loader.file = wf_load_safetensors(path);
  return lm->loader.file ? WF_OK : wf_last_status();
}

wf_lm *wf_lm_open(const char *path, const wf_lm_load_options *options) {
  if (wf_check_model_dtype(options->dtype)) return NULL;
  wf_lm *lm = calloc(1, sizeof *lm);
  if (!lm) {
    wf_no_memory();
    return NULL;
  }
  lm->info.end_tokens = lm->end_tokens;
  lm->lacks_head = options->no_head;
  lm->loader.dtype = options->dtype;
  lm->loader.is_exact = options->dtype != WF_NO_DTYPE;
  lm->is_gguf = !wf_is_folder(path);
  if (!(lm->is_gguf ? open_gguf : open_folder)(lm, path, options->random_weights) &&
      !wf_lm_take_weights(lm) &&
      !(options->adapter_path && wf_lm_read_adapters(lm, options->adapter_path, true))) {
    return lm;
  }
  wf_lm_free(lm);
  return NULL;
}

static void explain_failure(const char *model, const wf_lm_load_options *options) {
  wf_status status = wf_fail(wf_last_status(), "[lm_load] %s: %s", model, wf_last_error());
  if (status != WF_MEMORY_ERROR) return;
  wf_fail(status, "%s; use a quantised or smaller model%s%s", wf_last_error(),
          options->dtype ? ", or ask for no dtype, which spares a copy" : "",
          wf_default_stream().device.kind == WF_CPU ? "" : ", or run it on the CPU");
}

// GGUF has room for few end tokens, so those that end a turn are known by their spelling.
// A model can do without a tokenizer, so only a lack of memory is a failure.
static wf_status load_tokenizer(wf_lm *lm, const char *path) {
  static const char *const turn_ends[] = {"<|im_end|>",     "<|eot_id|>",    "<|eom_id|>",
                                          "<|end|>",        "<end_of_turn>", "<|endoftext|>",
                                          "<|end_of_text|>"};
  lm->tokenizer = lm->is_gguf ? wf_tokenizer_from_gguf(lm->loader.file) : wf_tokenizer_load(path);
  if (wf_problem_check(&lm->tokenizer_problem, lm->tokenizer ? WF_OK : wf_last_status()))
    return wf_last_status() == WF_MEMORY_ERROR ? WF_MEMORY_ERROR : WF_OK;
  wf_lm_add_end_token(lm, wf_tokenizer_role(lm->tokenizer, "eos_token"));
  for (size_t i = 0; lm->is_gguf && i < WF_COUNT_OF(turn_ends); i++) {
    wf_lm_add_end_token(lm, wf_tokenizer_find(lm->tokenizer, turn_ends[i]));
  }
  return WF_OK;
}

wf_lm *(wf_lm_load)(const char *model, const wf_lm_load_options *options) {
  wf_lm_load_options given;
  wf_copy_options(&given, sizeof given, options);
  char *path = wf_find_model(model, given.hub, given.random_weights);
  if (!path) return NULL;
  wf_lm *lm = wf_lm_open(path, &given);
  if (!lm || wf_loader_make_ready(&lm->loader) || wf_lm_apply_adapters(lm) ||
      load_tokenizer(lm, path)) {
    wf_lm_free(lm);
    lm = NULL;
    explain_failure(model, &given);
  }
  free(path);
  return lm;
}

void wf_lm_free(wf_lm *lm) {
  if (!lm) return;
  wf_tokenizer_free(lm->tokenizer);
  wf_lm_free_modules(lm);
  wf_loader_free(&lm->loader);
  wf_arena_free(&lm->arena);
  free(lm);
}

const wf_tokenizer *wf_lm_tokenizer(const wf_lm *lm) {
  if (!lm) wf_missing("lm_tokenizer", "model");
  if (!lm || wf_problem_raise(&lm->tokenizer_problem)) return NULL;
  return lm->tokenizer;
}

wf_status wf_lm_get_info(const wf_lm *lm, wf_lm_info *info) {
  if (!lm) return wf_missing("lm_get_info", "model");
  wf_copy_result(info, &lm->info, sizeof lm->info);
  return WF_OK;
}
