#include "tools/kernel_tuner/kernel/fill.h"

#include <cmath>

#include "base/fail.h"
#include "tools/kernel_tuner/kernel/data_file.h"
#include "tune/search/random.h"

namespace hone::impl {
namespace {

// From 0 up to, and without, the bound.
void fill_at_random(const Fill& fill, const ElementType& type, Bytes& bytes) {
  const bool real = type.kind == ElementType::real;
  const double usual = real ? 1 : type.kind == ElementType::boolean ? 2 : 100;
  const double bound = fill.value == 0 || type.kind == ElementType::boolean ? usual : double(fill.value);
  Random random(fill.seed);
  for (size_t i = 0, parts = bytes.size() / type.part_bytes; i < parts; ++i) {
    const double value = random.share() * bound;
    type.store(bytes.data(), i, real ? value : std::trunc(value));
  }
}

}  // namespace

Bytes contents_of(const Fill& fill, const Argument& argument) {
  if (fill.kind == Fill::file) return at_place(fill.place, [&] { return read_data_file(fill.path, argument); });
  const ElementType& type = argument.type;
  Bytes bytes(argument.bytes());
  if (fill.kind == Fill::random) {
    at_place(fill.place, [&] { fill_at_random(fill, type, bytes); });
    return bytes;
  }
  // A formula reads only knobs that have one value.
  const Point point(fill.formula && !fill.formula->uses().empty() ? *fill.formula->uses().rbegin() + 1 : 0);
  for (size_t i = 0, parts = argument.count * type.parts; i < parts; ++i) {
    const Object made = fill.formula ? fill.formula->evaluate(point, int64_t(i)) : Object();
    at_place(fill.place, [&] { type.store(bytes.data(), i, fill.formula ? made.number() : fill.value); });
  }
  return bytes;
}

}  // namespace hone::impl
