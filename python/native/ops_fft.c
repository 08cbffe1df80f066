// The bodies of core/fft.py.
#include "binding.h"

#define NORM .norm = CHOICE(norm, "backward", "ortho", "forward")
#define ALONG_AXIS(name)       \
  OP(name, (a, n, axis, norm), \
     wf_##name(ARRAY(a), .length = POSITIVE(n), .axis = MAYBE_INT(axis), NORM))
#define ALONG_AXES(name) \
  OP(name, (a, s, axes, norm), wf_##name(ARRAY(a), .lengths = INTS(s), .axes = INTS(axes), NORM))

ALONG_AXIS(fft)
ALONG_AXIS(ifft)
ALONG_AXIS(rfft)
ALONG_AXIS(irfft)
ALONG_AXES(fft2)
ALONG_AXES(ifft2)
ALONG_AXES(rfft2)
ALONG_AXES(irfft2)
ALONG_AXES(fftn)
ALONG_AXES(ifftn)
ALONG_AXES(rfftn)
ALONG_AXES(irfftn)
OP(fftshift, (a, axes), wf_fftshift(ARRAY(a), .axes = INTS(axes)))
OP(ifftshift, (a, axes), wf_ifftshift(ARRAY(a), .axes = INTS(axes)))
OP(fftfreq, (n, d), wf_fftfreq(INT(n), REAL(d)))
OP(rfftfreq, (n, d), wf_rfftfreq(INT(n), REAL(d)))

#define FRAMING                                                                        \
  .hop = POSITIVE(hop_length), .window = ARRAY(window), .no_centering = !FLAG(center), \
  .two_sided = !FLAG(onesided), NORM
#define PADDING CHOICE(pad_mode, "reflect", "constant", "edge")

OP(stft_by_frame, (x, n_fft, hop_length, window, center, pad_mode, norm, onesided),
   wf_stft(ARRAY(x), INT(n_fft), FRAMING, .pad_with_zeros = PADDING == 1,
           .pad_with_edges = PADDING == 2))
OP(istft_by_frame, (x, n_fft, hop_length, window, center, norm, onesided, length),
   wf_istft(ARRAY(x), INT(n_fft), FRAMING, .samples = POSITIVE(length)))
