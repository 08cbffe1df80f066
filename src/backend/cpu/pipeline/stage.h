// The stages that a pipeline is made of, and the macros that make them from vector expressions.
//
// A pipeline works on one tile of WF_TILE elements at a time. A tile of 32-bit lanes fills eight
// vector registers, the accumulator, which each stage hands to the next by a tail call. Any other
// tile lies in a place: an array's own memory, or a buffer on the stack.
//
// Ops compute in six classes. bool and the small integers are held as int32, bfloat16 and float16
// as float32, and complex64 as uint64.
#pragma once

#include "backend/cpu/kernel.h"
#include "backend/cpu/simd.h"

enum { WF_TILE_VECTORS = 8, WF_TILE = WF_TILE_VECTORS * WF_LANES };

typedef enum wf_lane_class {
  WF_CLASS_F32,
  WF_CLASS_I32,
  WF_CLASS_U32,
  WF_CLASS_F64,
  WF_CLASS_I64,
  WF_CLASS_U64,
  WF_CLASS_COUNT
} wf_lane_class;

// What the stages see of the tile in hand.
typedef struct wf_tile {
  const wf_launch *launch;
  uint32_t fault_bit;
  bool streams;    // whether large stores bypass the cache
  int count;       // of real elements; the rest are padding
  char *places[];  // where each place is for this tile
} wf_tile;

typedef struct wf_stage wf_stage;

#define WF_STAGE_PARAMETERS                                                                   \
  const wf_stage *stage, wf_tile *tile, u32v v0, u32v v1, u32v v2, u32v v3, u32v v4, u32v v5, \
      u32v v6, u32v v7

// Returns the stage to go on from, or NULL when the tile is done.
typedef const wf_stage *wf_stage_function(WF_STAGE_PARAMETERS);

struct wf_stage {
  wf_stage_function *run;
  uint16_t inputs[3], output;  // places
};

// The stages of one operation on tiles: in registers, a load or a loop.
typedef struct wf_lane_op {
  // Leave the result in the accumulator, which brings that operand; the others come from places.
  wf_stage_function *on_operand[2];
  // The same with both operands from places, which only a binary op has.
  wf_stage_function *on_places;
  // Leaves the result in the accumulator, and takes its one operand from a place.
  wf_stage_function *load;
  // Works from places to a place, and loses the accumulator. For 64-bit lanes, and for ops that are
  // too rare or too long to deserve eight copies of their code.
  wf_stage_function *loop;
} wf_lane_op;

// Runs `statement` on each vector `v[i]` of the accumulator, and then the next stage.
#define WF_STAGE(name, ...)                                                               \
  static const wf_stage *name(WF_STAGE_PARAMETERS) {                                      \
    u32v v[WF_TILE_VECTORS] = {v0, v1, v2, v3, v4, v5, v6, v7};                           \
    WF_NAME_PLACES;                                                                       \
    WF_UNROLL for (size_t i = 0; i < WF_TILE_VECTORS; i++) { __VA_ARGS__; }               \
    return stage[1].run(stage + 1, tile, v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]); \
  }

// Runs `statement` for each `i` that counts the tile's real elements in groups of `lanes`.
#define WF_LOOP_STAGE(name, lanes, ...)                                             \
  static const wf_stage *name(WF_STAGE_PARAMETERS) {                                \
    (void)v0, (void)v1, (void)v2, (void)v3, (void)v4, (void)v5, (void)v6, (void)v7; \
    WF_NAME_PLACES;                                                                 \
    size_t groups = ((size_t)tile->count + (lanes)-1) / (lanes);                    \
    for (size_t i = 0; i < groups; i++) {                                           \
      __VA_ARGS__;                                                                  \
    }                                                                               \
    return wf_start_stage(stage + 1, tile);                                         \
  }

#define WF_NAME_PLACES                                                   \
  __attribute__((unused)) char *first = tile->places[stage->inputs[0]],  \
                               *second = tile->places[stage->inputs[1]], \
                               *third = tile->places[stage->inputs[2]],  \
                               *output = tile->places[stage->output]

// Vector i of a place, in a stage.
#define WF_AT(place) u32v_load((place) + i * WF_SIMD_BYTES)

WF_INLINE const wf_stage *wf_start_stage(const wf_stage *stage, wf_tile *tile) {
  u32v none = {0};
  return stage->run(stage, tile, none, none, none, none, none, none, none, none);
}

// Each of these defines the wf_lane_op `name` from an expression in `a` and `b`, which are vectors
// of `type`. In a unary op, `b` means nothing.
#define WF_UNARY(name, type, expression)                                \
  WF_STAGE(name##_on_a, type a = (type)v[i]; v[i] = (u32v)(expression)) \
  static const wf_lane_op name = {.on_operand = {name##_on_a}};

#define WF_BINARY(name, type, expression)                                                        \
  WF_STAGE(name##_on_a, type a = (type)v[i], b = (type)WF_AT(second); v[i] = (u32v)(expression)) \
  WF_STAGE(name##_on_b, type a = (type)WF_AT(first), b = (type)v[i]; v[i] = (u32v)(expression))  \
  WF_STAGE(name##_on_places, type a = (type)WF_AT(first), b = (type)WF_AT(second);               \
           v[i] = (u32v)(expression))                                                            \
  static const wf_lane_op name = {.on_operand = {name##_on_a, name##_on_b},                      \
                                  .on_places = name##_on_places};

#define WF_LOOP(name, type, expression)                                                         \
  WF_LOOP_STAGE(name##_loop, WF_SIMD_BYTES / sizeof((type){0}[0]), type a = (type)WF_AT(first); \
                __attribute__((unused)) type b = (type)WF_AT(second);                           \
                u32v_store(output + i * WF_SIMD_BYTES, (u32v)(expression)))                     \
  static const wf_lane_op name = {.loop = name##_loop};

// The scalar ops by their names in the table: WF_OP_NAMED_exp is WF_OP_EXP.
enum {
#define WF_SCALAR_OP(id, name, ...) WF_OP_NAMED_##name = WF_OP_##id,
#include "core/scalar_ops.def"
#undef WF_SCALAR_OP
};

// Each scalar op in each class, or NULL. A comparison gives 0 or 1 in lanes as wide as its
// operands.
#define wf_float_ops WF_ISA_NAME(wf_float_ops)
#define wf_integer_ops WF_ISA_NAME(wf_integer_ops)
extern const wf_lane_op *const wf_float_ops[WF_OP_COUNT][WF_CLASS_COUNT];
extern const wf_lane_op *const wf_integer_ops[WF_OP_COUNT][WF_CLASS_COUNT];

// The operations that move and convert values.
typedef struct wf_moves {
  // By dtype; for 32 bits or fewer, and NULL where there is nothing to do.
  const wf_lane_op *load[WF_COMPLEX64 + 1];
  const wf_lane_op *round[WF_COMPLEX64 + 1];  // rounds or wraps a value of the dtype's class
  // By element size: copies the low bytes of each lane of the accumulator to the output place.
  wf_stage_function *store[4 + 1], *store_bfloat16;
  wf_stage_function *stream;  // as store[4], but past the cache if it can

  // From one class to another. Floats go only to int32 and uint32 from float32, and to int64 and
  // uint64 from float64.
  const wf_lane_op *convert[WF_CLASS_COUNT][WF_CLASS_COUNT];
  const wf_lane_op *float16_to_bits, *float16_from_bits;
  const wf_lane_op *where_32, *where_64;  // the condition's lanes are as wide as the values'
  const wf_lane_op *check_index;
  const wf_lane_op *square;  // of float32

  wf_stage_function *pause, *finish;    // return to the caller
  wf_stage_function *store_and_finish;  // store[4], and then finish
} wf_moves;

#define wf_move_ops WF_ISA_NAME(wf_move_ops)
extern const wf_moves wf_move_ops;
