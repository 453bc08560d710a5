#include "backends/gpu/operands.h"

#include <algorithm>
#include <numeric>

#include "backends/gpu/traits.h"

namespace hone::impl::gpu {

std::optional<Storage> storage_of(Type type) {
  switch (stored_as(type)) {
    case Type::f64:
      return Storage{"double", "plain"};
    case Type::f32:
      return Storage{"float", "plain"};
    case Type::f16:
      return Storage{"ushort", "half"};
    case Type::bf16:
      return Storage{"ushort", "bfloat"};
    case Type::s8:
      return Storage{"schar", "plain"};
    case Type::u8:
      return Storage{"uchar", "plain"};
    case Type::s32:
      return Storage{"int", "plain"};
    case Type::s16:
      return Storage{"short", "plain"};
    case Type::s64:
      return Storage{"long", "plain"};
    case Type::boolean:
      return Storage{"uchar", "truth"};
    default:
      return std::nullopt;
  }
}

bool is_bare(const Problem& p) { return p.acc == Type::s32 && p.type_d == Type::s32 && !p.changes_sums(); }

// A float cannot hold every s32.
bool finishes_in_doubles(const Problem& p) {
  return p.acc == Type::f64 || p.type_d == Type::f64 || (p.type_d == Type::s32 && !is_bare(p));
}

bool is_served(const Problem& p, bool doubles) {
  if (!storage_of(p.type_a) || !storage_of(p.type_b) || !storage_of(p.type_d)) return false;
  // Kernels round to 16 bits from a float, which from a double would be a second rounding.
  if (p.acc == Type::f64 && bits(p.type_d) == 16) return false;
  return (doubles || !finishes_in_doubles(p)) && (!p.is_conv() || interleave(p.conv.layout) == 1);
}

bool has_small_groups(const Problem& p) {
  constexpr int64_t kWidestGroup = 8;
  return p.is_conv() && p.conv.groups > 1 && std::max(p.conv.c, p.conv.k) <= kWidestGroup * p.conv.groups;
}

Type sum_type(const Problem& problem) { return problem.acc == Type::f16 ? Type::f32 : problem.acc; }

Type sum_type(const Problem& problem, const Nest& nest) {
  return problem.acc == Type::s32 && !is_integer(nest.a.type) ? Type::f32 : sum_type(problem);
}

bool along_sum(const Nest& nest, const Operand& operand) {
  const std::vector<Dim> digits = nest.digits(nest.tap + nest.channel, operand.at);
  return !digits.empty() && std::abs(digits.back().stride) <= 2;
}

int64_t alignment_of(const Problem& p, const Operand& operand) {
  const bool ours = operand.slot.uid == Slot::kWorkspace || is_constant(p, operand);
  return ours || p.align == 0 ? kDefaultAlignment : std::clamp(p.align, bytes_of(operand.type, 1), kDefaultAlignment);
}

int64_t vector_alignment(const Problem& p, const Nest& nest, const Operand& x, const Loops& along, int64_t width) {
  int64_t elements = std::gcd(std::gcd(width, x.at.origin), x.panel_pitch);
  for (size_t i = 0; i < kLoopCount; ++i) {
    if (nest.extents[i] > 1 && std::ranges::count(along, Loop(i)) == 0) elements = std::gcd(elements, x.at.steps[i]);
  }
  const std::vector<Dim> digits = nest.digits(along, x.at);
  for (size_t i = 0; i + 1 < digits.size(); ++i) elements = std::gcd(elements, digits[i].stride);
  for (const Bound& bound : x.bounds) elements = std::gcd(elements, bound.pitch);
  return std::gcd(std::gcd(alignment_of(p, x), x.slot.offset), bytes_of(x.type, elements));
}

}  // namespace hone::impl::gpu
