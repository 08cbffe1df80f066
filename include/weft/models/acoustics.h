// Spectra, filter banks and loudness. These are lazy array ops: they run on any device, and have
// gradients. A signal is real floats (..., samples), and they compute in float32.
#ifndef WEFT_MODELS_ACOUSTICS_H
#define WEFT_MODELS_ACOUSTICS_H

#include <weft/fft.h>

typedef enum wf_window_kind {
  WF_WINDOW_HANN = 1,
  WF_WINDOW_HAMMING,
  WF_WINDOW_BLACKMAN,
  WF_WINDOW_BARTLETT,
  WF_WINDOW_POVEY,  // Kaldi's: Hann's to the power 0.85
  WF_WINDOW_RECTANGULAR
} wf_window_kind;

typedef struct wf_window_options {
  size_t size;
  bool symmetric;  // as NumPy's are; by default it is periodic, as PyTorch's are
} wf_window_options;

// A window of `length` points.
WF_API wf_array wf_signal_window(wf_window_kind kind, int64_t length,
                                 const wf_window_options *options);

// The squared magnitude of wf_stft (fft.h), as float32.
WF_API wf_array wf_spectrogram(wf_array signal, int64_t length, const wf_stft_options *options);

typedef enum wf_mel_scale {
  WF_MEL_SLANEY = 0,  // linear below 1 kHz, as in librosa and Whisper
  WF_MEL_HTK,         // logarithmic throughout, as in torchaudio
  WF_MEL_KALDI        // HTK's, with triangles that are straight in mels and not in hertz
} wf_mel_scale;

typedef struct wf_mel_options {
  size_t size;
  int64_t bands;     // default: 80
  double low, high;  // in hertz; default: 0 and half the sample rate
  wf_mel_scale scale;
  bool unit_peaks;  // each triangle has a height of 1; by default it has an area of 1
} wf_mel_options;

// Triangular filters (length / 2 + 1, bands) for frames of `length` samples. The product of a
// spectrogram and these is a mel spectrogram.
WF_API wf_array wf_mel_filters(int64_t sample_rate, int64_t length, const wf_mel_options *options);

typedef struct wf_kaldi_options {
  size_t size;
  int64_t bands;                      // default: 23
  double frame_seconds, hop_seconds;  // default: 0.025 and 0.01
  wf_window_kind window;              // default: Povey's
  wf_optional_float low;              // in hertz; default: 20
  double high;                        // 0 or less counts from half the sample rate
  wf_optional_float preemphasis;      // default: 0.97
  bool keep_offset;                   // do not subtract each frame's mean
  double dither;                      // the deviation of noise that is added to each frame
  wf_array key;                       // for that; default: one from the thread's random state
} wf_kaldi_options;

// Kaldi's log mel filter bank (..., frames, bands), over the frames that fit in the signal. Models
// that were trained with Kaldi expect a signal whose full scale is 32768.
WF_API wf_array wf_kaldi_filter_bank(wf_array signal, int64_t sample_rate,
                                     const wf_kaldi_options *options);

typedef struct wf_loudness_options {
  size_t size;

  // One for each channel. The defaults are the standard's: 1 for up to three channels, and then
  // for L R Ls Rs, for L R C Ls Rs, and for L R C LFE Ls Rs. More channels need weights.
  wf_array weights;
} wf_loudness_options;

// The gated loudness of ITU-R BS.1770-4, in LUFS, as (...) for `audio` (..., channels, samples) or
// (samples). It takes at least 0.4 seconds at 8,000 Hz or more. Silence gives -infinity.
WF_API wf_array wf_loudness(wf_array audio, int64_t sample_rate,
                            const wf_loudness_options *options);

// `audio` times the gain that brings it to `target` LUFS. Silence stays, and nothing is clipped.
WF_API wf_array wf_normalize_loudness(wf_array audio, int64_t sample_rate, double target,
                                      const wf_loudness_options *options);

#ifdef WF_SUGAR
#define wf_signal_window(...) WF_CALL_2(wf_signal_window, wf_window_options, __VA_ARGS__, )
#define wf_spectrogram(...) WF_CALL_2(wf_spectrogram, wf_stft_options, __VA_ARGS__, )
#define wf_mel_filters(...) WF_CALL_2(wf_mel_filters, wf_mel_options, __VA_ARGS__, )
#define wf_kaldi_filter_bank(...) WF_CALL_2(wf_kaldi_filter_bank, wf_kaldi_options, __VA_ARGS__, )
#define wf_loudness(...) WF_CALL_2(wf_loudness, wf_loudness_options, __VA_ARGS__, )
#define wf_normalize_loudness(...) \
  WF_CALL_3(wf_normalize_loudness, wf_loudness_options, __VA_ARGS__, )
#endif

#endif
