// Element types: their names and sizes, and how one element is read and written.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/words.h"

namespace hone::impl {

// hone::DataType, then s16, to which engines widen 8-bit operands and which no text can name. Only graphs have s64 and
// boolean, which is a byte that is true unless it is 0.
// clang-format off
enum class Type {
  f64, f32, tf32, f16, bf16, s8, u8, s4, u4, s32, cf64, cf32, ctf32, cf16, cbf16, qf32, s64, boolean, s16
};
// clang-format on

struct TypeInfo {
  std::string_view name;
  Type part;      // The real type of which an element is made.
  int parts;      // 1, 2 for complex, 4 for a quaternion.
  int part_bits;  // As stored.
  int precision;  // Bits of mantissa, the hidden one included; 0 for an integer.
  double lowest;
  double highest;
};

const TypeInfo& info(Type type);
// The names that problem text may use, in the order of Type.
Names type_names();

inline std::string_view name(Type type) { return info(type).name; }
inline bool is_integer(Type type) { return info(type).precision == 0; }
inline bool is_byte(Type type) { return type == Type::u8 || type == Type::s8; }
inline int bits(Type type) { return info(type).parts * info(type).part_bits; }
inline int64_t bytes_of(Type type, int64_t elements) { return (elements * bits(type) + 7) / 8; }
// tf32 is stored as f32.
inline Type stored_as(Type type) { return type == Type::tf32 ? Type::f32 : type; }

// Part number `index` of an array of `type`; a complex array has two parts for each element.
double load_part(Type type, const void* data, int64_t index);
// Rounds once, to nearest even. Integers saturate, and NaN becomes 0 there.
void store_part(Type type, void* data, int64_t index, double value);

// The largest relative L2 error that sums in f32 may have.
constexpr double kF32Error = 2e-5;

}  // namespace hone::impl
