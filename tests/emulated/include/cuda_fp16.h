// Half precision, as far as CuPy's float16 builds on it.
#pragma once

struct __half_raw {
  unsigned short x;
};

struct half {
  _Float16 value;
  half() {}
  half(const __half_raw& raw) : value(same_bits<_Float16>(raw.x)) {}
  template <class T>
  half(T number) : value(static_cast<_Float16>(number)) {}
  operator float() const { return value; }
  operator __half_raw() const { return {same_bits<unsigned short>(value)}; }
};

using __half = half;
inline unsigned short __half_as_ushort(half number) { return __half_raw(number).x; }
inline half __ushort_as_half(unsigned short bits) { return __half_raw{bits}; }
