// tokenizer.json files. Between them, the seeds have each type of model and of step.
#include "fuzz/tokenizers.h"

static const char wordpiece[] =
    "{`model`: {`type`:`WordPiece`, `unk_token`:`?`, `max_input_chars_per_word`:9,"
    "  `continuing_subword_prefix`:`##`, `vocab`: {`?`:0, `un`:1, `##do`:2, `cafe`:3, `.`:4}},"
    " `normalizer`: {`type`:`BertNormalizer`, `lowercase`:true},"
    " `pre_tokenizer`: {`type`:`BertPreTokenizer`},"
    " `decoder`: {`type`:`WordPiece`, `prefix`:`##`, `cleanup`:true},"
    " `post_processor`: {`type`:`Sequence`, `processors`: [{`type`:`TemplateProcessing`,"
    "  `single`: [{`SpecialToken`: {`id`:`.`}}, {`Sequence`: {}}],"
    "  `special_tokens`: {`.`: {`ids`: [4]}}}]}}";

static const char fallback[] =
    "{`model`: {`type`:`BPE`, `byte_fallback`:true, `fuse_unk`:true, `unk_token`:`?`,"
    "  `end_of_word_suffix`:`</w>`, `merges`: [`a b</w>`],"
    "  `vocab`: {`?`:0, `<0xC3>`:1, `<0xA9>`:2, `a`:3, `b</w>`:4, `ab</w>`:5, `▁`:6}},"
    " `normalizer`: {`type`:`Sequence`, `normalizers`: [{`type`:`NFKC`}, {`type`:`Strip`},"
    "  {`type`:`Prepend`, `prepend`:`▁`}, {`type`:`Nmt`}, {`type`:`Lowercase`},"
    "  {`type`:`Replace`, `pattern`: {`Regex`:` {2,}`}, `content`:`▁`}]},"
    " `pre_tokenizer`: {`type`:`Split`, `behavior`:`MergedWithNext`, `invert`:false,"
    "  `pattern`: {`Regex`:`\\\\b\\\\p{Han}|[[:punct:][\\\\s\\\\u00e9]]{,2}(?!\\\\S)|\\\\w+`}},"
    " `decoder`: {`type`:`Sequence`, `decoders`: [{`type`:`BPEDecoder`}, {`type`:`ByteFallback`},"
    "  {`type`:`Fuse`}, {`type`:`Replace`, `pattern`: {`String`:`▁`}, `content`:` `},"
    "  {`type`:`Strip`, `content`:` `, `start`:1, `stop`:1}]}}";

// The character map turns a into b.
static const char words[] =
    "{`model`: {`type`:`WordLevel`, `unk_token`:`?`, `vocab`: {`?`:0, `bb`:1, `|`:2, `1`:3}},"
    " `normalizer`: {`type`:`Sequence`, `normalizers`: [{`type`:`NFKD`}, {`type`:`StripAccents`},"
    "  {`type`:`Precompiled`, `precompiled_charsmap`:`DAAAAACAAQBhDQAAAAAAgGIA`}]},"
    " `pre_tokenizer`: {`type`:`Sequence`, `pretokenizers`: [{`type`:`Whitespace`},"
    "  {`type`:`Digits`, `individual_digits`:true}, {`type`:`Punctuation`},"
    "  {`type`:`CharDelimiterSplit`, `delimiter`:`A`}]},"
    " `added_tokens`: [{`id`:4, `content`:`aab`, `single_word`:true}],"
    " `decoder`: {`type`:`CTC`, `pad_token`:`?`}}";

static void add_seeds(void) {
  const char *seeds[] = {BYTE_LEVEL, UNIGRAM, wordpiece, fallback, words};
  for (size_t i = 0; i < WF_COUNT_OF(seeds); i++) add_json_seed(seeds[i]);
}

FUZZ_TARGET(tokenizer_json, add_seeds, 3000)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { return try_tokenizer(data, size); }
