// Discrete Fourier transforms of any length, with NumPy's conventions.
//
// They take any dtype, compute in float32, and cost O(n log n). Lengths whose prime factors are
// small are the fastest, and a real transform of an even length costs half as much on the CPU.
// A negative length, a transform of no points, an axis that is out of range or repeated, and a 0-d
// input are value errors.
#ifndef WEFT_FFT_H
#define WEFT_FFT_H

#include <weft/rearrange.h>

// Which direction is divided by the number of points, n.
typedef enum wf_fft_norm {
  WF_FFT_BACKWARD,  // the inverse transform; the default
  WF_FFT_ORTHO,     // each, by the square root of n
  WF_FFT_FORWARD    // the forward transform
} wf_fft_norm;

typedef struct wf_fft_options {
  size_t size;
  int64_t length;        // n; the input is cut, or padded with zeros, at its end to fit
  wf_optional_int axis;  // default: -1
  wf_fft_norm norm;
} wf_fft_options;

// out[k] = sum of a[j] exp(-2 pi i j k / n), as complex64. By default n is the axis's length.
WF_API wf_array wf_fft(wf_array a, const wf_fft_options *options);

// Its inverse, in which the exponent is positive.
WF_API wf_array wf_ifft(wf_array a, const wf_fft_options *options);

// The first n / 2 + 1 results of wf_fft, of the real part of `a`. The others are their conjugates.
WF_API wf_array wf_rfft(wf_array a, const wf_fft_options *options);

// Its inverse: n float32 results from n / 2 + 1 inputs. For m inputs, n is 2 (m - 1) by default.
// It ignores the imaginary parts of input 0 and, for an even n, of input n / 2.
WF_API wf_array wf_irfft(wf_array a, const wf_fft_options *options);

typedef struct wf_fftn_options {
  size_t size;
  wf_ints lengths;  // one for each of `axes`
  wf_ints axes;     // default: as many last axes as there are `lengths`, or else all
  wf_fft_norm norm;
} wf_fftn_options;

// The same transforms along several axes. For the real ones, the last of `axes` is the one that is
// halved. With an empty list of axes the result is `a`.
WF_API wf_array wf_fftn(wf_array a, const wf_fftn_options *options);
WF_API wf_array wf_ifftn(wf_array a, const wf_fftn_options *options);
WF_API wf_array wf_rfftn(wf_array a, const wf_fftn_options *options);
WF_API wf_array wf_irfftn(wf_array a, const wf_fftn_options *options);

// The same, with the last two axes as the default.
WF_API wf_array wf_fft2(wf_array a, const wf_fftn_options *options);
WF_API wf_array wf_ifft2(wf_array a, const wf_fftn_options *options);
WF_API wf_array wf_rfft2(wf_array a, const wf_fftn_options *options);
WF_API wf_array wf_irfft2(wf_array a, const wf_fftn_options *options);

// Rolls each axis given (default: all) so that frequency 0 moves from its start to n / 2.
WF_API wf_array wf_fftshift(wf_array a, const wf_axes_options *options);

// Rolls it back.
WF_API wf_array wf_ifftshift(wf_array a, const wf_axes_options *options);

// The frequency of each result of wf_fft, for `length` samples that are `spacing` apart, as
// float32: 0, 1, ..., -2, -1, over length * spacing. A spacing of 0 is a value error.
WF_API wf_array wf_fftfreq(int64_t length, double spacing);

// The same for wf_rfft: 0, 1, ..., length / 2, over length * spacing.
WF_API wf_array wf_rfftfreq(int64_t length, double spacing);

typedef struct wf_stft_options {
  size_t size;
  int64_t hop;      // samples from one frame to the next; default: length / 4
  wf_array window;  // of up to `length` points, centred in the frame; default: a periodic Hann

  // Frame t is centred on sample t * hop, and the signal is extended by its reflection. These make
  // it start at that sample, with no extension, or extend the signal by zeros or by its ends.
  bool no_centering, pad_with_zeros, pad_with_edges;

  bool two_sided;  // has all `length` frequencies, as a complex signal needs
  wf_fft_norm norm;
  int64_t samples;  // for wf_istft: cut the result to this many, or pad it with zeros
} wf_stft_options;

// The short-time Fourier transform of (..., samples) over frames of `length`, as complex64 (...,
// frames, length / 2 + 1). That is torch.stft's result with its last two axes swapped.
WF_API wf_array wf_stft(wf_array signal, int64_t length, const wf_stft_options *options);

// The real signal whose transform is nearest to `spectrum`. A sample that no window covers is 0.
WF_API wf_array wf_istft(wf_array spectrum, int64_t length, const wf_stft_options *options);

#ifdef WF_SUGAR
#define wf_stft(...) WF_CALL_2(wf_stft, wf_stft_options, __VA_ARGS__, )
#define wf_istft(...) WF_CALL_2(wf_istft, wf_stft_options, __VA_ARGS__, )
#define wf_fft(...) WF_CALL_1(wf_fft, wf_fft_options, __VA_ARGS__, )
#define wf_ifft(...) WF_CALL_1(wf_ifft, wf_fft_options, __VA_ARGS__, )
#define wf_rfft(...) WF_CALL_1(wf_rfft, wf_fft_options, __VA_ARGS__, )
#define wf_irfft(...) WF_CALL_1(wf_irfft, wf_fft_options, __VA_ARGS__, )
#define wf_fftn(...) WF_CALL_1(wf_fftn, wf_fftn_options, __VA_ARGS__, )
#define wf_ifftn(...) WF_CALL_1(wf_ifftn, wf_fftn_options, __VA_ARGS__, )
#define wf_rfftn(...) WF_CALL_1(wf_rfftn, wf_fftn_options, __VA_ARGS__, )
#define wf_irfftn(...) WF_CALL_1(wf_irfftn, wf_fftn_options, __VA_ARGS__, )
#define wf_fft2(...) WF_CALL_1(wf_fft2, wf_fftn_options, __VA_ARGS__, )
#define wf_ifft2(...) WF_CALL_1(wf_ifft2, wf_fftn_options, __VA_ARGS__, )
#define wf_rfft2(...) WF_CALL_1(wf_rfft2, wf_fftn_options, __VA_ARGS__, )
#define wf_irfft2(...) WF_CALL_1(wf_irfft2, wf_fftn_options, __VA_ARGS__, )
#define wf_fftshift(...) WF_CALL_1(wf_fftshift, wf_axes_options, __VA_ARGS__, )
#define wf_ifftshift(...) WF_CALL_1(wf_ifftshift, wf_axes_options, __VA_ARGS__, )
#endif

#endif
