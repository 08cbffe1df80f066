// `weft transcribe`: speech in an audio file, as text, subtitles or JSON.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "../output.h"
#include "model.h"
#include "progress.h"
#include "speech_formats.h"

enum { MOST_TEMPERATURES = 32 };

static const flag model_flags[] = {
    FOLDER_MODEL_FLAG, REVISION_FLAG, REFRESH_FLAG, ACTIVATION_DTYPE_FLAG,
    DEVICE_FLAG,       VERBOSE_FLAG,  {0}};

static const flag file_flags[] = {
    {"format", "FORMAT", "of the output; default: text", ONE_OF("text srt vtt json"), .letter = 'f',
     .alias = "output-format"},
    JSON_FLAG,
    {"allow-cut", .help = "transcribe what there is of a file that was cut short"},
    {0}};

static const flag whisper_flags[] = {
    {"language", "NAME", "a code such as fr, or an English name; default: detect it",
     .kind = ANY_TEXT, .letter = 'l'},
    {"translate", .help = "write English, whatever is spoken"},
    {"prompt", "TEXT", "text to go on from, which suggests spellings", .alias = "initial-prompt"},
    {"timestamps", "BOOL", "time the phrases of a short file too; default: unless it is for text",
     ONE_OF("true false")},
    {"condition-on-previous-text", .help = "let each window read the text before it"},
    {"temp", "T", "a temperature to try; may be repeated; default: 0, 0.2, ..., 1", REAL(0, 1e6),
     .alias = "temperature"},
    {"compression-ratio-threshold", "X", "try again if the text shrinks more; default: 2.4",
     REAL(0, 1e6)},
    {"logprob-threshold", "X", "or if its mean log-probability is less; default: -1",
     REAL(-1e6, 0)},
    {"no-speech-threshold", "P", "doubt a window above this probability; default: 0.6", REAL(0, 1)},
    {"seed", "N", "for temperatures above 0; default: 0", WHOLE(0, 0x1p63)},
    {0}};

static const flag wav2vec2_flags[] = {
    {"chunk-seconds", "X", "how much it hears at once; default: 30", REAL(1, 300)}, {0}};

static bool show_seconds(double done, double total, void *unused) {
  (void)unused;
  return show_count("transcribing", llround(done), llround(total), "seconds");
}

static wf_transcription *start(const invocation *call, const wf_speech *speech, const char *path,
                               bool wants_times) {
  double temperatures[MOST_TEMPERATURES + 1];
  size_t count = 0;
  for (const char *word;
       count <= MOST_TEMPERATURES && (word = flag_value_at(call, "temp", count));) {
    temperatures[count++] = strtod(word, NULL);
  }
  if (flag_value(call, "timestamps")) wants_times = flag_is(call, "timestamps", "true");
  return wf_transcribe(
      speech, path, .progress = show_seconds, .allow_cut = flag_value(call, "allow-cut"),
      .chunk_seconds = flag_real(call, "chunk-seconds", 0),
      .language = flag_value(call, "language"), .translate = flag_value(call, "translate"),
      .prompt = flag_value(call, "prompt"), .timestamps = wants_times,
      .condition_on_previous = flag_value(call, "condition-on-previous-text"),
      .temperatures = temperatures, .temperature_count = count,
      .compression_threshold = flag_optional_real(call, "compression-ratio-threshold"),
      .logprob_threshold = flag_optional_real(call, "logprob-threshold"),
      .no_speech_threshold = flag_optional_real(call, "no-speech-threshold"),
      .seed = (uint64_t)flag_integer(call, "seed", 0));
}

static void print_summary(const wf_transcription_info *info, size_t segments) {
  fprintf(stderr, "%.1f seconds%s", info->seconds, segments ? "" : ", with no speech");
  if (info->language && segments) fprintf(stderr, ", language %s", info->language);
  if (info->language && info->language_probability < 1) {
    fprintf(stderr, " (probability %.2f)", info->language_probability);
  }
  fputc('\n', stderr);
}

static wf_status print_transcript(wf_transcription *transcription, transcript *out) {
  for (const wf_segment *segment; (segment = wf_transcription_next(transcription));) {
    end_progress();
    if (print_segment(out, segment)) return wf_last_status();
    if (fflush(stdout) != 0) break;
  }
  end_progress();
  wf_transcription_info info = {.size = sizeof info};
  if (wf_transcription_status(transcription) || wf_transcription_get_info(transcription, &info)) {
    return wf_last_status();
  }
  finish_transcript(out, &info);
  fflush(stdout);
  if (is_verbose) print_summary(&info, out->count);
  return WF_OK;
}

// So that a mistake in it shows before a model is downloaded. A pipe can be read only once.
static wf_status check_file(const invocation *call, const char *path) {
  struct stat status;
  if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)) return WF_OK;
  wf_audio_reader *reader = wf_audio_open(path, .allow_cut = flag_value(call, "allow-cut"));
  wf_audio_close(reader);
  return reader ? WF_OK : wf_last_status();
}

static int run_transcribe(const invocation *call) {
  const char *format = flag_value(call, "format");
  if (flag_value(call, "json") && format && !flag_is(call, "format", "json")) {
    return misuse(call->command, "--json does not go with the format", format);
  }
  transcript out = {.format = format_named(flag_value(call, "json") ? "json" : format ?: "text")};
  const char *path = strcmp(call->operands[0], "-") == 0 ? "/dev/stdin" : call->operands[0];
  if (check_file(call, path) || choose_device(call)) return report_failure();
  wf_hub_options hub = hub_options_of(call);
  wf_speech *speech =
      wf_speech_load(flag_value(call, "model"), .dtype = dtype_of(call), .hub = &hub);
  end_progress();
  wf_transcription *transcription = start(call, speech, path, out.format != PLAIN_TEXT);
  catch_interrupts();
  wf_status status = print_transcript(transcription, &out);
  free_transcript(&out);
  wf_transcription_free(transcription);
  wf_speech_free(speech);
  return status ? report_failure() : was_interrupted() ? EXIT_INTERRUPTED : EXIT_SUCCESS;
}

const command transcribe_command = {
    .name = "transcribe",
    .operands = {{.value = "FILE", .kind = PATH_NAME}},
    .summary = "Write down the speech in an audio file",
    .details =
        "MODEL is a Whisper or wav2vec2 model, such as openai/whisper-base. FILE is WAV, FLAC, "
        "MP3 or Ogg of any length, or - for WAV on the standard input. Ctrl-C ends the transcript "
        "early.",
    .sections = {{"Model", model_flags},
                 {"Input and output", file_flags},
                 {"Whisper", whisper_flags},
                 {"wav2vec2", wav2vec2_flags}},
    .run = run_transcribe};
