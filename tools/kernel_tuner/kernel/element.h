// The types of a user's kernel's arguments, by their names in T1.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace hone::impl {

// An element is made of parts: a float4 of four floats, and a custom type of its bytes.
struct ElementType {
  enum Kind { boolean, signed_whole, unsigned_whole, real };

  std::string_view part_name, c_name;
  Kind kind;
  size_t part_bytes;
  size_t parts = 1;

  size_t bytes() const { return parts * part_bytes; }
  // A long double holds every 64-bit integer.
  long double load(const std::byte* data, size_t part) const;
  // Reals are rounded. Fails if an integer type cannot hold the value.
  void store(std::byte* data, size_t part, long double value) const;
  // The greatest value of an integer type.
  long double highest() const;
};

// Fails, with a suggestion, if there is none. The caller sets the parts of "custom".
ElementType element_type_named(std::string_view name);

}  // namespace hone::impl
