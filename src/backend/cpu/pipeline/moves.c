// The stages that load, store, round, convert and select values.
#include "backend/cpu/lanes.h"
#include "backend/cpu/pipeline/stage.h"

WF_INLINE i32v sign_extend(u32v a, int bits) { return (i32v)(a << (32 - bits)) >> (32 - bits); }

#define BYTES u32v_from_u8(u8v_load(first + i * sizeof(u8v)))
#define HALVES u16v_load(first + i * sizeof(u16v))
#define LOAD(name, value)                      \
  WF_STAGE(name##_stage, v[i] = (u32v)(value)) \
  static const wf_lane_op name = {.load = name##_stage};

// clang-format off
LOAD(load_bool,     (BYTES != 0) & 1)
LOAD(load_uint8,    BYTES)
LOAD(load_int8,     sign_extend(BYTES, 8))
LOAD(load_uint16,   u32v_from_u16(HALVES))
LOAD(load_int16,    sign_extend(u32v_from_u16(HALVES), 16))
LOAD(load_float16,  f32v_from_f16(HALVES))
LOAD(load_bfloat16, f32v_from_bf16(HALVES))
LOAD(load_32,       WF_AT(first))

WF_STAGE(store_8,        u8v_store(output + i * sizeof(u8v), u32v_to_u8(v[i])))
WF_STAGE(store_16,       u16v_store(output + i * sizeof(u16v), u32v_to_u16(v[i])))
WF_STAGE(store_bfloat16, u16v_store(output + i * sizeof(u16v), u32v_to_u16(v[i] >> 16)))
WF_STAGE(store_32,       u32v_store(output + i * sizeof(u32v), v[i]))
WF_STAGE(stream_32,      u32v_stream(output + i * sizeof(u32v), v[i]))

WF_UNARY(round_bool,        u32v, (a != 0) & 1)
WF_UNARY(round_uint8,       u32v, a & 0xff)
WF_UNARY(round_int8,        u32v, sign_extend(a, 8))
WF_UNARY(round_uint16,      u32v, a & 0xffff)
WF_UNARY(round_int16,       u32v, sign_extend(a, 16))
WF_UNARY(round_float16,     f32v, f32v_from_f16(f32v_to_f16(a)))
WF_UNARY(round_bfloat16,    f32v, f32v_nearest_bf16(a) & 0xffff0000)
WF_UNARY(float16_to_bits,   f32v, u32v_from_u16(f32v_to_f16(a)))
WF_UNARY(float16_from_bits, u32v, f32v_from_f16(u32v_to_u16(a)))
WF_UNARY(square,            f32v, a * a)
// clang-format on

static const wf_stage *stream_if_aligned(WF_STAGE_PARAMETERS) {
  bool streams = tile->streams && (uintptr_t)tile->places[stage->output] % WF_SIMD_BYTES == 0;
  return (streams ? stream_32 : store_32)(stage, tile, v0, v1, v2, v3, v4, v5, v6, v7);
}

// Float to integer saturates, and NaN gives 0. Only lanes that are in range meet the conversion.
WF_INLINE i32v saturate_i32(f32v a) {
  i32v inside = i32v_from_f32v((f32v)((i32v)a & (f32v_abs(a) < 0x1p31F)));
  return inside | ((a >= 0x1p31F) & INT32_MAX) | ((a <= -0x1p31F) & INT32_MIN);
}
WF_INLINE u32v saturate_u32(f32v a) {
  f32v inside = (f32v)((i32v)a & (a > 0) & (a < 0x1p32F));
  return __builtin_convertvector(inside, u32v) | (u32v)(a >= 0x1p32F);
}
WF_INLINE i64v saturate_i64(f64v a) {
  i64v inside = __builtin_convertvector((f64v)((i64v)a & (a > -0x1p63) & (a < 0x1p63)), i64v);
  return inside | ((a >= 0x1p63) & INT64_MAX) | ((a <= -0x1p63) & INT64_MIN);
}
WF_INLINE u64v saturate_u64(f64v a) {
  f64v inside = (f64v)((i64v)a & (a > 0) & (a < 0x1p64));
  return __builtin_convertvector(inside, u64v) | (u64v)(a >= 0x1p64);
}

// A C conversion of each element, between vector types with the same number of lanes.
#define CONVERT(name, from, to)                                             \
  WF_LOOP_STAGE(name##_loop, sizeof(from) / sizeof((from){0}[0]), from a;   \
                memcpy(&a, first + i * sizeof a, sizeof a);                 \
                to result = __builtin_convertvector(a, to);                 \
                memcpy(output + i * sizeof result, &result, sizeof result)) \
  static const wf_lane_op name = {.loop = name##_loop};

// clang-format off
WF_UNARY(i32_to_f32, i32v, f32v_from_i32v(a))
WF_LOOP(f32_to_i32, f32v, saturate_i32(a))
WF_LOOP(f32_to_u32, f32v, saturate_u32(a))
WF_LOOP(f64_to_i64, f64v, saturate_i64(a))
WF_LOOP(f64_to_u64, f64v, saturate_u64(a))
CONVERT(u32_to_f32, u32v,    f32v)
CONVERT(i64_to_f32, i64v,    f32half)
CONVERT(u64_to_f32, u64v,    f32half)
CONVERT(f64_to_f32, f64v,    f32half)
CONVERT(f32_to_f64, f32v,    f64wide)
CONVERT(i32_to_f64, i32v,    f64wide)
CONVERT(u32_to_f64, u32half, f64v)
CONVERT(i64_to_f64, i64v,    f64v)
CONVERT(u64_to_f64, u64v,    f64v)
CONVERT(i32_to_64,  i32half, i64v)
CONVERT(u32_to_64,  u32half, u64v)
CONVERT(low_32,     u64v,    u32half)
// clang-format on

WF_INLINE u32v where(u32v condition, u32v a, u32v b) {
  return (u32v)i32v_select(condition != 0, (i32v)a, (i32v)b);
}

// clang-format off
WF_STAGE(where_on_condition, v[i] = where(v[i], WF_AT(second), WF_AT(third)))
WF_STAGE(where_on_a,         v[i] = where(WF_AT(first), v[i], WF_AT(third)))
WF_LOOP_STAGE(where_loop, WF_LANES_64,
              i64v_store(output + i * sizeof(i64v),
                         i64v_select(-(i64v)WF_AT(first), (i64v)WF_AT(second), (i64v)WF_AT(third))))
// clang-format on

// The first thread to raise a fault describes it.
static void raise_fault(const wf_tile *tile, int64_t index, int64_t length) {
  wf_fault *fault = tile->launch->fault;
  if (__atomic_fetch_or(&fault->mask, tile->fault_bit, __ATOMIC_RELAXED) != 0) return;
  fault->index = index;
  fault->length = length;
}

WF_INLINE i64v check_index(const wf_tile *tile, size_t first_element, i64v index, i64v length) {
  if (!mask_any((i32v)((index < 0) | ~(index < length)))) return index;
  i64v wraps = length > 0;
  length = i64v_select(wraps, length, (i64v)(0 - (u64v)length));
  u64v from_start = (u64v)index + (u64v)(length & wraps & (index < 0));
  i64v bad = from_start >= (u64v)length;
  if (mask_any((i32v)bad)) {
    for (int lane = 0; lane < WF_LANES_64 && first_element + lane < (size_t)tile->count; lane++) {
      if (bad[lane]) raise_fault(tile, index[lane], length[lane]);
    }
  }
  return (i64v)from_start & ~bad;
}

WF_LOOP(checked_index, i64v, check_index(tile, WF_LANES_64 *i, a, b))

static const wf_stage *pause_tile(WF_STAGE_PARAMETERS) {
  (void)tile, (void)v0, (void)v1, (void)v2, (void)v3, (void)v4, (void)v5, (void)v6, (void)v7;
  return stage + 1;
}

static const wf_stage *finish_tile(WF_STAGE_PARAMETERS) {
  (void)tile, (void)v0, (void)v1, (void)v2, (void)v3, (void)v4, (void)v5, (void)v6, (void)v7;
  (void)stage;
  return NULL;
}

static const wf_stage *store_and_finish(WF_STAGE_PARAMETERS) {
  const u32v v[] = {v0, v1, v2, v3, v4, v5, v6, v7};
  char *output = tile->places[stage->output];
  WF_UNROLL for (size_t i = 0; i < WF_TILE_VECTORS; i++) u32v_store(output + i * sizeof *v, v[i]);
  return NULL;
}

const wf_moves wf_move_ops = {
    .load = {[WF_BOOL] = &load_bool,
             [WF_UINT8] = &load_uint8,
             [WF_INT8] = &load_int8,
             [WF_UINT16] = &load_uint16,
             [WF_INT16] = &load_int16,
             [WF_FLOAT16] = &load_float16,
             [WF_BFLOAT16] = &load_bfloat16,
             [WF_UINT32] = &load_32},
    .round = {[WF_BOOL] = &round_bool,
              [WF_UINT8] = &round_uint8,
              [WF_INT8] = &round_int8,
              [WF_UINT16] = &round_uint16,
              [WF_INT16] = &round_int16,
              [WF_FLOAT16] = &round_float16,
              [WF_BFLOAT16] = &round_bfloat16},
    .store = {[1] = store_8, [2] = store_16, [4] = store_32},
    .store_bfloat16 = store_bfloat16,
    .stream = stream_if_aligned,
    // clang-format off
    .convert = {
        //                to f32       i32          u32          f64          i64          u64
        [WF_CLASS_F32] = {NULL,        &f32_to_i32, &f32_to_u32, &f32_to_f64, NULL,        NULL},
        [WF_CLASS_I32] = {&i32_to_f32, NULL,        NULL,        &i32_to_f64, &i32_to_64,  &i32_to_64},
        [WF_CLASS_U32] = {&u32_to_f32, NULL,        NULL,        &u32_to_f64, &u32_to_64,  &u32_to_64},
        [WF_CLASS_F64] = {&f64_to_f32, NULL,        NULL,        NULL,        &f64_to_i64, &f64_to_u64},
        [WF_CLASS_I64] = {&i64_to_f32, &low_32,     &low_32,     &i64_to_f64, NULL,        NULL},
        [WF_CLASS_U64] = {&u64_to_f32, &low_32,     &low_32,     &u64_to_f64, NULL,        NULL}},
    // clang-format on
    .float16_to_bits = &float16_to_bits,
    .float16_from_bits = &float16_from_bits,
    .where_32 = &(const wf_lane_op){.on_operand = {where_on_condition, where_on_a}},
    .where_64 = &(const wf_lane_op){.loop = where_loop},
    .check_index = &checked_index,
    .square = &square,
    .pause = pause_tile,
    .finish = finish_tile,
    .store_and_finish = store_and_finish,
};
