// All of libweft-models: pretrained models, written in Weft's public ops. Link with
// -lweft-models -lweft.
//
// The conventions of <weft/common.h> hold, and three more:
// - A `model` is a Hugging Face folder, a GGUF file, or a name on the hub (models/hub.h).
// - Text is UTF-8. A `char *` that is returned is the caller's to pass to free().
// - A function that is given NULL for an object fails and keeps wf_last_error() as it is, so one
//   check covers a chain of calls. A function that frees an object takes NULL too.
#ifndef WEFT_MODELS_H
#define WEFT_MODELS_H

#include <weft/models/acoustics.h>
#include <weft/models/audio.h>
#include <weft/models/cache.h>
#include <weft/models/chat.h>
#include <weft/models/classify.h>
#include <weft/models/convert.h>
#include <weft/models/embed.h>
#include <weft/models/generate.h>
#include <weft/models/hub.h>
#include <weft/models/image.h>
#include <weft/models/lm.h>
#include <weft/models/perplexity.h>
#include <weft/models/sample.h>
#include <weft/models/speech.h>
#include <weft/models/tokenizer.h>
#include <weft/models/tune.h>
#include <weft/models/vision.h>
#include <weft/weft.h>

#endif
