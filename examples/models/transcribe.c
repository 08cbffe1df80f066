// Prints the speech in an audio file, with the time of each phrase. Usage: transcribe FILE [MODEL]
#include <stdio.h>
#include <weft/models.h>

int main(int argc, char **argv) {
  if (argc < 2) return fputs("usage: transcribe FILE [MODEL]\n", stderr), 2;
  wf_speech *speech = wf_speech_load(argc > 2 ? argv[2] : "openai/whisper-base");
  wf_transcription *transcription = wf_transcribe(speech, argv[1], .timestamps = true);
  for (const wf_segment *segment; (segment = wf_transcription_next(transcription));) {
    printf("[%.2f to %.2f]%s\n", segment->start, segment->end, segment->text);
  }
  wf_status status = wf_transcription_status(transcription);
  if (status) fprintf(stderr, "%s\n", wf_last_error());
  wf_transcription_free(transcription);
  wf_speech_free(speech);
  return status != WF_OK;
}
