// The vocabulary of simd.h for AArch64's NEON.
#pragma once

#include <arm_neon.h>

#include "backend/cpu/simd/four_lanes.h"

#define WF_REGISTERS 32

WF_INLINE f32v f32v_fma(f32v a, f32v b, f32v c) { return vfmaq_f32(c, a, b); }
WF_INLINE f64v f64v_fma(f64v a, f64v b, f64v c) { return vfmaq_f64(c, a, b); }
WF_INLINE f32v f32v_larger(f32v a, f32v b) { return vbslq_f32(vcgtq_f32(a, b), a, b); }
WF_INLINE f32v f32v_smaller(f32v a, f32v b) { return vbslq_f32(vcltq_f32(a, b), a, b); }
WF_INLINE f32v f32v_sqrt(f32v a) { return vsqrtq_f32(a); }
WF_INLINE f64v f64v_sqrt(f64v a) { return vsqrtq_f64(a); }
WF_INLINE f32v f32v_floor(f32v a) { return vrndmq_f32(a); }
WF_INLINE f32v f32v_ceil(f32v a) { return vrndpq_f32(a); }
WF_INLINE f32v f32v_trunc(f32v a) { return vrndq_f32(a); }
WF_INLINE f32v f32v_rint(f32v a) { return vrndnq_f32(a); }

WF_INLINE bool mask_any(i32v mask) { return vmaxvq_u32((uint32x4_t)mask) != 0; }

WF_INLINE f32v f32v_from_f16(u16v a) { return vcvt_f32_f16((float16x4_t)a); }
WF_INLINE u16v f32v_to_f16(f32v a) { return (u16v)vcvt_f16_f32(a); }
