#include "tools/kernel_tuner/kernel/element.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "base/fail.h"
#include "graph/types.h"

namespace hone::impl {
namespace {

static_assert(std::endian::native == std::endian::little, "an integer is taken for the first bytes of a wider one");

constexpr auto kTypes = std::to_array<ElementType>({
    {"bool", "unsigned char", ElementType::boolean, 1},
    {"int8", "signed char", ElementType::signed_whole, 1},
    {"uint8", "unsigned char", ElementType::unsigned_whole, 1},
    {"int16", "short", ElementType::signed_whole, 2},
    {"uint16", "unsigned short", ElementType::unsigned_whole, 2},
    {"int32", "int", ElementType::signed_whole, 4},
    {"uint32", "unsigned", ElementType::unsigned_whole, 4},
    {"int64", "__INT64_TYPE__", ElementType::signed_whole, 8},
    {"uint64", "__UINT64_TYPE__", ElementType::unsigned_whole, 8},
    {"half", "_Float16", ElementType::real, 2},
    {"bfloat16", "unsigned short", ElementType::real, 2},
    {"float", "float", ElementType::real, 4},
    {"double", "double", ElementType::real, 8},
    {"custom", "unsigned char", ElementType::unsigned_whole, 1},
});

Type real_type(const ElementType& type) {
  if (type.part_bytes == 2) return type.part_name == "half" ? Type::f16 : Type::bf16;
  return type.part_bytes == 4 ? Type::f32 : Type::f64;
}

}  // namespace

long double ElementType::highest() const {
  return kind == boolean ? 1 : UINT64_MAX >> (64 - 8 * part_bytes + (kind == signed_whole ? 1 : 0));
}

long double ElementType::load(const std::byte* data, size_t part) const {
  if (kind == real) return load_part(real_type(*this), data, int64_t(part));
  uint64_t bits = 0;
  std::memcpy(&bits, data + part * part_bytes, part_bytes);
  return kind == signed_whole && bits > highest() ? bits - 2 * (highest() + 1) : bits;
}

void ElementType::store(std::byte* data, size_t part, long double value) const {
  if (kind == real) return store_part(real_type(*this), data, int64_t(part), double(value));
  if (value != std::trunc(value) || value > highest() || value < (kind == signed_whole ? -highest() - 1 : 0))
    invalid("the type {} cannot hold {:.17g}", part_name, double(value));
  const uint64_t bits = value < 0 ? uint64_t(int64_t(value)) : uint64_t(value);
  std::memcpy(data + part * part_bytes, &bits, part_bytes);
}

ElementType element_type_named(std::string_view name) {
  std::vector<std::string_view> names;
  for (ElementType type : kTypes) {
    if (name == type.part_name) return type;
    names.push_back(type.part_name);
    for (type.parts = 2; type.kind == ElementType::real && type.parts <= 16; type.parts *= 2) {
      if (name == fmt::format("{}{}", type.part_name, type.parts)) return type;
    }
  }
  invalid("there is no type '{}'; {}", printable(name),
          name == "int"    ? "say int32"
          : name == "bf16" ? "say bfloat16"
                           : suggestion(name, names));
}

}  // namespace hone::impl
