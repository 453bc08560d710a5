#include "graph/types.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>

namespace hone::impl {
namespace {

constexpr double kHighestBf16 = 0x1.FEp127;

constexpr std::array<TypeInfo, 19> kTypes{{
    {"f64", Type::f64, 1, 64, 53, -DBL_MAX, DBL_MAX},
    {"f32", Type::f32, 1, 32, 24, -FLT_MAX, FLT_MAX},
    {"tf32", Type::tf32, 1, 32, 11, -FLT_MAX, FLT_MAX},
    {"f16", Type::f16, 1, 16, 11, -65504, 65504},
    {"bf16", Type::bf16, 1, 16, 8, -kHighestBf16, kHighestBf16},
    {"s8", Type::s8, 1, 8, 0, -128, 127},
    {"u8", Type::u8, 1, 8, 0, 0, 255},
    {"s4", Type::s4, 1, 4, 0, -8, 7},
    {"u4", Type::u4, 1, 4, 0, 0, 15},
    {"s32", Type::s32, 1, 32, 0, INT32_MIN, INT32_MAX},
    {"cf64", Type::f64, 2, 64, 53, -DBL_MAX, DBL_MAX},
    {"cf32", Type::f32, 2, 32, 24, -FLT_MAX, FLT_MAX},
    {"ctf32", Type::tf32, 2, 32, 11, -FLT_MAX, FLT_MAX},
    {"cf16", Type::f16, 2, 16, 11, -65504, 65504},
    {"cbf16", Type::bf16, 2, 16, 8, -kHighestBf16, kHighestBf16},
    {"qf32", Type::f32, 4, 32, 24, -FLT_MAX, FLT_MAX},
    {"s64", Type::s64, 1, 64, 0, -0x1p63, 0x1p63 - 1024},  // The highest that a double holds.
    {"bool", Type::boolean, 1, 8, 0, 0, 1},
    {"s16", Type::s16, 1, 16, 0, INT16_MIN, INT16_MAX},
}};

template <class T>
T read(const void* data, int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const char*>(data) + index * sizeof(T), sizeof(T));
  return value;
}

template <class T>
void write(void* data, int64_t index, T value) {
  std::memcpy(static_cast<char*>(data) + index * sizeof(T), &value, sizeof(T));
}

// No step has a subnormal f32 as its operand, because the thread may flush those to zero.
double from_f16(uint16_t half) {
  const uint32_t magnitude = half & 0x7FFFU;
  float value =
      magnitude < 0x400U ? float(magnitude) * 0x1p-24F : std::bit_cast<float>((magnitude << 13U) + (112U << 23U));
  if (magnitude >= 0x7C00U) value = magnitude == 0x7C00U ? INFINITY : NAN;
  return std::bit_cast<float>(std::bit_cast<uint32_t>(value) | (half & 0x8000U) << 16U);
}

// Rounds to a 16-bit format with `fraction_bits` stored bits of mantissa, straight from the double.
uint16_t to_short_float(double value, int fraction_bits) {
  const int exponents = 1 << (15 - fraction_bits), least_exponent = 2 - exponents / 2;
  const int64_t infinity = int64_t{exponents - 1} << fraction_bits;
  int64_t code = infinity | (std::isnan(value) ? 1 << (fraction_bits - 1) : 0);
  if (std::isfinite(value)) {
    const int exponent =
        std::max(static_cast<int>(std::bit_cast<uint64_t>(value) >> 52U & 0x7FFU) - 1023, least_exponent);
    const auto to_units = std::bit_cast<double>(static_cast<uint64_t>(1023 + fraction_bits - exponent) << 52U);
    // The hidden bit, and any carry out of the mantissa, add to the exponent field.
    code = (int64_t{exponent - least_exponent} << fraction_bits) + std::llrint(std::abs(value) * to_units);
    code = std::min(code, infinity);
  }
  return static_cast<uint16_t>(code | (std::signbit(value) ? 0x8000 : 0));
}

}  // namespace

const TypeInfo& info(Type type) { return kTypes[static_cast<size_t>(type)]; }

Names type_names() {
  static constexpr auto kNames = [] {
    std::array<std::string_view, static_cast<size_t>(Type::s64)> names;
    for (size_t i = 0; i < names.size(); ++i) names[i] = kTypes[i].name;
    return names;
  }();
  return kNames;
}

double load_part(Type type, const void* data, int64_t index) {
  const auto nibble = [&] { return read<uint8_t>(data, index / 2) >> (index % 2 * 4) & 15; };
  switch (info(type).part) {
    case Type::f64:
      return read<double>(data, index);
    case Type::f16:
      return from_f16(read<uint16_t>(data, index));
    case Type::bf16:
      return std::bit_cast<float>(uint32_t{read<uint16_t>(data, index)} << 16U);
    case Type::s8:
      return read<int8_t>(data, index);
    case Type::u8:
      return read<uint8_t>(data, index);
    case Type::s4:
      return (nibble() ^ 8) - 8;
    case Type::u4:
      return nibble();
    case Type::s16:
      return read<int16_t>(data, index);
    case Type::s32:
      return read<int32_t>(data, index);
    case Type::s64:
      return double(read<int64_t>(data, index));
    case Type::boolean:
      return read<uint8_t>(data, index) != 0 ? 1 : 0;
    default:
      return read<float>(data, index);
  }
}

void store_part(Type type, void* data, int64_t index, double value) {
  const TypeInfo& t = info(type);
  if (is_integer(type)) {
    const int64_t whole = std::isnan(value) ? 0 : std::llrint(std::clamp(value, t.lowest, t.highest));
    if (t.part_bits == 64) return write(data, index, whole);
    if (t.part_bits == 32) return write(data, index, static_cast<int32_t>(whole));
    if (t.part_bits == 16) return write(data, index, static_cast<int16_t>(whole));
    if (t.part_bits == 8) return write(data, index, static_cast<uint8_t>(whole));
    const int64_t shift = index % 2 * 4, other = read<uint8_t>(data, index / 2) & (0xF0 >> shift);
    return write(data, index / 2, static_cast<uint8_t>(other | (whole & 15) << shift));
  }
  if (t.part_bits == 64) return write(data, index, value);
  if (t.part_bits == 32) return write(data, index, static_cast<float>(value));
  write(data, index, to_short_float(value, t.precision - 1));
}

}  // namespace hone::impl
