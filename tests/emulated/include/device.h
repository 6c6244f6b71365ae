// CUDA C++ for g++: its keywords and built-in functions, and CuPy's headers. It is precompiled.

#include <assert.h>
#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <type_traits>
#include <utility>

#include "threads.h"

#define __CUDACC__ 1
#define __CUDACC_VER_MAJOR__ 13
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __constant__ const
#define __device__
#define __forceinline__ inline
#define __global__
#define __host__
#define __launch_bounds__(...)
#define __noinline__
#define __shared__ static  // one block runs at a time

struct alignas(8) float2 { float x, y; };
struct alignas(16) double2 { double x, y; };
constexpr int warpSize = 32;

template <class To, class From>
To same_bits(From value) {
  To result;
  memcpy(&result, &value, sizeof result);
  return result;
}

inline int __float_as_int(float value) { return same_bits<int>(value); }
inline float __int_as_float(int value) { return same_bits<float>(value); }
inline long long __double_as_longlong(double value) { return same_bits<long long>(value); }
inline double __longlong_as_double(long long value) { return same_bits<double>(value); }
inline int __clz(int bits) { return bits ? __builtin_clz(bits) : 32; }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }

inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<unsigned __int128>(a) * b >> 64;
}

inline double cyl_bessel_i0(double x) { return std::cyl_bessel_i(0.0, fabs(x)); }
inline float cyl_bessel_i0f(float x) { return cyl_bessel_i0(x); }

// By Newton's method on the logarithm of the nearer tail, from beyond the root.
inline double normcdfinv(double p) {
  const double tail = p < 0.5 ? p : 1 - p;
  long double x = -sqrt(-2 * log(tail));
  for (int step = 0; step < 8; step++) {
    const long double below = erfcl(-x / sqrtl(2)) / 2;
    x -= logl(below / tail) * below * sqrtl(2 * M_PIl) * expl(x * x / 2);
  }
  return p < 0.5 ? x : -x;
}

// Overloads, as in CUDA: a template would be chosen before CuPy's own for complex numbers.
#define EXTREMES(A, B)                                          \
  inline auto min(A a, B b) { return a < b || b != b ? a : b; } \
  inline auto max(A a, B b) { return a > b || b != b ? a : b; }
#define EXTREMES_OF(A, B) EXTREMES(A, A) EXTREMES(A, B) EXTREMES(B, A) EXTREMES(B, B)
EXTREMES_OF(int, unsigned)
EXTREMES_OF(long, unsigned long)
EXTREMES_OF(long long, unsigned long long)
EXTREMES_OF(float, double)

inline float __fmul_rn(float a, float b) { return a * b; }
inline double __dmul_rn(double a, double b) { return a * b; }

// A thread is never interrupted, so these need no lock.
#define ATOMIC_ADD(T) inline T atomicAdd(T* at, T value) { return std::exchange(*at, *at + value); }
#define ATOMIC_CAS(T) \
  inline T atomicCAS(T* at, T old, T value) { return std::exchange(*at, *at == old ? value : *at); }
ATOMIC_ADD(int) ATOMIC_ADD(unsigned) ATOMIC_ADD(unsigned long long)
ATOMIC_ADD(float) ATOMIC_ADD(double)
ATOMIC_CAS(int) ATOMIC_CAS(unsigned) ATOMIC_CAS(unsigned long long)

inline void __syncwarp(unsigned = 0) { emulated_warp_barrier(); }
inline int own_lane() { return threadIdx.x % warpSize; }

template <class T>
T from_lane(T value, int lane) {
  memcpy(emulated_lanes[threadIdx.x], &value, sizeof value);
  __syncwarp();
  if (0 <= lane && lane < warpSize) {
    memcpy(&value, emulated_lanes[threadIdx.x - own_lane() + lane], sizeof value);
  }
  __syncwarp();
  return value;
}

#define SHUFFLE(name, lane) \
  template <class T>        \
  T name(unsigned, T value, int n, int = warpSize) { return from_lane(value, lane); }
SHUFFLE(__shfl_sync, n % warpSize)
SHUFFLE(__shfl_xor_sync, own_lane() ^ n)
SHUFFLE(__shfl_up_sync, own_lane() - n)
SHUFFLE(__shfl_down_sync, own_lane() + n)

#include <cupy/complex.cuh>
#include <cupy/carray.cuh>
#include <cupy/atomics.cuh>
#include <cupy/math_constants.h>

// A kernel's arguments arrive as bytes. Each thread gets its own copy, which it may change.
template <class T>
struct Argument {
  alignas(16) char bytes[sizeof(T)];
  explicit Argument(const void* given) { memcpy(bytes, given, sizeof(T)); }
  T& value() { return *reinterpret_cast<T*>(bytes); }
};

template <class... T, size_t... position>
void launch(void (*kernel)(T...), void** given, std::index_sequence<position...>) {
  kernel(Argument<std::remove_cv_t<T>>(given[position]).value()...);
}

template <class... T>
void launch(void (*kernel)(T...), void** given) {
  launch(kernel, given, std::index_sequence_for<T...>{});
}
