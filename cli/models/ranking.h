// Texts in the order of their scores, for `weft rerank` and `weft embed --query`.
#pragma once

#include "texts.h"

// Gives the scores (count) of the window's texts, and fills in its `lost_tokens`.
typedef wf_array (*scorer)(texts *all, const void *context);

// Scores every text, and prints the best `most`, or all for 0. It keeps only those in memory.
wf_status print_ranking(texts *all, int64_t most, scorer score, const void *context);
