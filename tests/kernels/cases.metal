// The kernel functions that kernel_run_test.c launches. Each writes columns of results.
#include <metal_stdlib>
using namespace metal;

// One row for each thread, with no bounds check.
kernel void attributes(device uint* out [[buffer(0)]],
                       uint3 position [[thread_position_in_grid]],
                       uint3 grid [[threads_per_grid]],
                       ushort3 local [[thread_position_in_threadgroup]],
                       uint3 size [[threads_per_threadgroup]],
                       uint3 group [[threadgroup_position_in_grid]],
                       uint2 groups [[threadgroups_per_grid]],
                       uint index [[thread_index_in_threadgroup]],
                       ushort lane [[thread_index_in_simdgroup]],
                       uint simd [[simdgroup_index_in_threadgroup]]) {
  out += 8 * ((position.z * grid.y + position.y) * grid.x + position.x);
  *(device uint4*)out = uint4(local.x, local.y, local.z, index);
  out[4] = size.x * size.y * size.z;
  out[5] = (group.z * groups.y + group.y) * groups.x + group.x;
  out[6] = lane;
  out[7] = simd;
}

// Threads whose input is negative return at once, and the rest meet in every way.
kernel void lanes(const device int* in [[buffer(0)]],
                  device int* out [[buffer(1)]],
                  uint id [[thread_position_in_grid]],
                  uint index [[thread_index_in_threadgroup]],
                  uint lane [[thread_index_in_simdgroup]]) {
  threadgroup int partial[2];
  int x = in[id];
  if (x < 0) return;
  out += 12 * id;
  out[0] = simd_sum(x);
  out[1] = int(metal::simd_max(half(x)));
  out[2] = simd_min(float2(x, -x)).y;
  out[3] = simd_prefix_exclusive_sum(x);
  out[4] = simd_prefix_inclusive_sum(x);
  out[5] = simd_shuffle_xor(x, 1);
  out[6] = simd_shuffle_down(long(x) << 32, 3) >> 32;
  out[7] = simd_broadcast_first(x);
  out[8] = int((simd_vote::vote_t)simd_ballot(x % 2));
  out[9] = quad_sum(x);
  out[10] = simd_any(x == 7) + 2 * simd_all(x > 0);
  if (simd_is_first()) partial[index / 32] = out[0];
  threadgroup_barrier(mem_flags::mem_threadgroup);
  out[11] = partial[0];
}

inline int count_lanes() { return simd_sum(1); }

// SIMD calls that only some lanes make: in branches, in a helper, and in turns of a loop.
kernel void divergence(device int* out [[buffer(0)]], uint lane [[thread_position_in_grid]]) {
  out += 5 * lane;
  int total = 0;
  for (uint turn = 0; turn < 4; turn++) {
    if (lane % 4 <= turn) total += simd_sum(1);
  }
  out[0] = total;
  if (lane < 5) out[1] = simd_sum(1); else out[1] = count_lanes();
  out[2] = count_lanes();
  total = 0;
  for (uint turn = 0; turn < lane % 3; turn++) total += count_lanes();
  out[3] = total;
  out[4] = simd_sum(1);
}

inline float fold(threadgroup float* values, uint index, uint count) {
  for (uint width = 512; width > 0; width /= 2) {
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (index < width && index + width < count) values[index] += values[index + width];
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
  return values[0];
}

// Each group sums its inputs in a tree, and adds that to the totals.
kernel void totals(const device float* in [[buffer(0)]],
                   device float* sums [[buffer(1)]],
                   device atomic_float* total [[buffer(2)]],
                   device atomic_uint* marks [[buffer(3)]],
                   uint id [[thread_position_in_grid]],
                   uint index [[thread_index_in_threadgroup]],
                   uint count [[threads_per_threadgroup]]) {
  threadgroup float values[1024];
  threadgroup float* mine = values + index;
  *mine = in[id];
  sums[id] = fold(values, index, count);
  atomic_fetch_add_explicit(total, in[id], memory_order_relaxed);
  atomic_fetch_or_explicit(&marks[0], 1u << id % 20, memory_order_relaxed);
  atomic_fetch_max_explicit(&marks[1], id, memory_order_relaxed);
  atomic_fetch_add_explicit(&marks[2], 1, memory_order_relaxed);
  if (id == 77) atomic_store_explicit(&marks[3], 5, memory_order_relaxed);
}

#define GROUP threadgroup
#define DECLARE(name) threadgroup int name
#define ELEMENT(type) type
typedef threadgroup int group_row[4];
using group_int = threadgroup int;

// Each thread writes to storage of every spelling, and reads what its neighbour wrote.
kernel void spellings(device int* out, int id [[thread_position_in_grid]]) {
  threadgroup alignas(32) int a[4];
  threadgroup int b [[maybe_unused]] [4];
  threadgroup struct { int all[4]; } c;
  threadgroup decltype(id) d[4];
  threadgroup ELEMENT(int) e[4];
  GROUP int f[4];
  DECLARE(g)[4];
  group_row h;
  group_int i[4];
  GROUP int* rows[] = {a, b, c.all, d, e, f, g, h, i};
  group_int* own = a + id;
  for (int n = 0; n < 9; n++) rows[n][id] = 10 * n + id;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  for (int n = 0; n < 9; n++) out[10 * id + n] = rows[n][id ^ 1];
  out[10 * id + 9] = *own;
}

// a (8, 16) times the transpose of b (8, 16), plus twice the identity; and where elements lie.
kernel void matrices(const device half* a [[buffer(0)]],
                     const device half* b [[buffer(1)]],
                     device float* product [[buffer(2)]],
                     device float* owners [[buffer(3)]],
                     uint lane [[thread_index_in_simdgroup]]) {
  simdgroup_half8x8 left, right;
  simdgroup_float8x8 sum = simdgroup_float8x8(2.0), own;
#pragma clang loop unroll(full)
  for (int k = 0; k < 16; k += 8) {
    simdgroup_load(left, a, 16, ulong2(k, 0));
    simdgroup_load(right, b + k, 16, ulong2(0, 0), true);
    simdgroup_multiply_accumulate(sum, left, right, sum);
  }
  simdgroup_store(sum, product, 8);
  reinterpret_cast<thread float2&>(own.thread_elements()) = float2(2 * lane, 2 * lane + 1);
  simdgroup_store(own, owners);
}

constant float table[] = {0.5, 1.5, 2.5};
constant constexpr half third = 0.333h;
struct Pair { float yx, ab; };

template <typename T, int N, bool FLAG>
[[kernel]] void language(const device T* in [[buffer(0)]],
                         const constant int& pick [[buffer(3)]],
                         device float* out [[buffer(1)]]) {
  float4 v = float4(*(const device vec<T, 4>*)in);  // 1, 2, 3, 4
  v.zx = v.xy * 10;
  v.rg += 1;
  *(device packed_float4*)out = v.wzyx;
  out += 4;
  *out++ = dot(float3(v.xy, 1), float3(2));
  *out++ = sizeof(1.0) + sizeof(1e3) + sizeof(1.0h) + sizeof(float3) + sizeof(packed_float3);
  *out++ = table[pick];
  *out++ = pick > 0 ? in[1] : 0.25;
  *out++ = pick < 0 ? 0 : in[0] / 4;
  *out++ = pick < 0 ? 1.5 : pick > 5 ? in[0] : in[2];
  *out++ = as_type<ushort>(third);
  *out++ = as_type<ushort>(half(in[0] / 3.0f));
  *out++ = half(2048 * in[0]) + half(1);
  *out++ = bfloat(256 * in[0]) + 1;
  *out++ = as_type<float>(0x40400000);
  *out++ = Pair{6, 7}.yx + Pair{6, 7}.ab;
  *out++ = FLAG ? N : -N;
  *out++ = Limits<half>::finite_max + (Limits<T>::min == -INFINITY);
  *out++ = numeric_limits<short>::min();
  *out++ = clamp(in[3], T(0), T(3)) + max(in[0], 0.5) + min(pick, 1) + abs(-pick);
  *out++ = rint(fast::exp(in[1]) * precise::rsqrt(in[3]) * 10);
  *out++ = select(float2(1), float2(5, 6), v.xy > 10).x + popcount(N) + clz(1u) + ctz(ushort(8));
  *out++ = (complex64_t(1, 2) * complex64_t(in[2], in[3])).imag;
  *out++ = ceildiv(N, 2) + extract_bits(0xabcdu, 4, 8);
  *out++ = fract(half(in[0] / -16384));
}

// Every function that no other case calls. `in` is 0.5 and 3.
template <typename T>
kernel void functions(const device T* in, device float* out) {
  T x = in[0], y = in[1], cosine;
  vec<T, 3> v = {x, y, T(1)}, w = v.zxy;
  T found[] = {acos(x),
               acosh(y),
               asin(x),
               asinh(x),
               atan(x),
               atan2(x, y),
               atanh(x),
               ceil(x),
               copysign(y, -x),
               cos(x),
               cosh(x),
               exp2(x),
               exp10(x),
               fdim(y, x),
               floor(-x),
               fmod(y, T(2)),
               log(y),
               log1p(x),
               log2(y),
               log10(y),
               fast::log(y),
               pow(y, x),
               powr(y, x),
               round(x),
               sin(x),
               sinh(x),
               sqrt(y),
               tan(x),
               tanh(x),
               trunc(-x * y),
               fmax(x, T(NAN)),
               fmin(x, y),
               fast::divide(x, y),
               step(x, y),
               max3(x, y, x),
               min3(y, y, x),
               mix(x, y, x),
               smoothstep(T(0), T(2), x),
               sign(-y),
               saturate(y),
               fract(-y / 4),
               sinpi(x),
               cospi(y),
               ldexp(y, 2),
               sincos(x, cosine),
               cosine,
               length(v),
               distance(v, w),
               normalize(v).y,
               cross(v, w).x,
               abs(-v).y,
               fma(v, w, v).z};
  for (T value : found) *out++ = value;
  *out++ = isnan(log(-x)) + 2 * isinf(y / 0) + 4 * isfinite(y) + 8 * signbit(-x) + 16 * any(v > 2) +
           32 * all(v > 2);
  *out++ = absdiff(2, 9) + mulhi(1 << 30, -64);
}

// Lanes pass their numbers round, and compete for an atomic.
kernel void shuffles(device int *out, device atomic_int *cell,
                     int lane [[thread_position_in_grid]]) {
  threadgroup array<int, 32> passed;
  passed[lane] = lane;
  simdgroup_barrier(mem_flags::mem_threadgroup);
  int found[] = {passed[31 - lane],
                 simd_shuffle(lane, 31 - lane),
                 simd_broadcast(lane, 9),
                 simd_shuffle_up(lane, 2),
                 simd_shuffle_rotate_up(lane, 2),
                 simd_shuffle_and_fill_up(lane, 100 + lane, 2),
                 simd_shuffle_and_fill_down(lane, 100 + lane, 2),
                 simd_product(lane % 8 ? 1 : 2),
                 simd_or(lane),
                 simd_and(lane | 4),
                 simd_xor(lane + 1),
                 simd_prefix_inclusive_product(lane % 8 ? 1 : 2),
                 simd_prefix_exclusive_product(-1),
                 quad_min(lane),
                 quad_max(lane),
                 quad_shuffle_xor(lane, 3),
                 quad_broadcast(lane, 1)};
  for (int i = 0; i < 17; i++) out[17 * lane + i] = found[i];
  atomic_fetch_sub_explicit(cell, lane, memory_order_relaxed);
  atomic_fetch_min_explicit(cell + 1, -lane, memory_order_relaxed);
  atomic_fetch_xor_explicit(cell + 2, lane + 1, memory_order_relaxed);
  atomic_fetch_and_explicit(cell + 3, lane | 2, memory_order_relaxed);
  int old = atomic_exchange_explicit(cell + 4, 1, memory_order_relaxed);
  atomic_fetch_add_explicit(cell + 5, old, memory_order_relaxed);
}

// Widens each 16-bit float, and narrows each float.
kernel void conversions(const device half *a, const device float *b, device float *wide,
                        device half *narrow, device bfloat *brain,
                        uint i [[thread_position_in_grid]]) {
  wide[i] = a[i];
  narrow[i] = b[i];
  brain[i] = b[i];
}
