// The Fourier transform along the last axis, which every other one is made of.
#pragma once

#include "core/kernels/fft.h"
#include "ops/ops.h"

extern const wf_primitive wf_fft_primitive;

// What core/kernels/fft.h describes, for any positive length and any layout of `a`.
wf_array wf_fft_rows(wf_array a, wf_fft_attributes transform);

// `a`, cut or padded with zeros at the end of `axis` so that it has `length`.
wf_array wf_fit_axis(wf_array a, int axis, int64_t length);
