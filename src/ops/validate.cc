// The rules that tie together the keys which all operations have. A key's own limits are checked where it is parsed.
#include <bit>
#include <cfloat>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "ops/operation.h"
#include "ops/problem.h"

namespace hone::impl {
namespace {

void check_types(const Problem& p) {
  if (p.type_a == Type::s32 || p.type_b == Type::s32) invalid("dtype=s32: s32 is a type for out and acc only");
  if (info(p.type_b).parts != p.parts()) {
    invalid("dtype={}:{}: A and B must both be real, complex or quaternion", name(p.type_a), name(p.type_b));
  }
  if (info(p.type_d).parts != p.parts()) {
    invalid("out={}: it must be real, complex or quaternion as dtype={} is", name(p.type_d), name(p.type_a));
  }
  const Type usual = default_acc(p.type_a, p.type_b);
  if (p.acc != usual && !(usual == Type::f32 && p.acc == Type::f16)) {
    invalid("acc={}: expected {} for dtype={}", name(p.acc), usual == Type::f32 ? "f32 or f16" : name(usual),
            name(p.type_a));
  }
  const auto check_zero = [](std::string_view key, int64_t zero, Type type) {
    if (zero != 0 && !is_integer(type)) invalid("{}={}: {} has no zero point", key, zero, name(type));
    if (double(zero) < info(type).lowest || double(zero) > info(type).highest) {
      invalid("{}={}: expected a value of {}, from {} to {}", key, zero, name(type), info(type).lowest,
              info(type).highest);
    }
  };
  check_zero("zero_a", p.zero_a, p.type_a);
  check_zero("zero_b", p.zero_b, p.type_b);
  check_zero("zero_d", p.zero_d, p.type_d);
  if (p.zero_inner && (p.acc != Type::s32 || !is_byte(p.type_d) || p.beta == 0.0 || p.has_side_outputs()))
    invalid("zero_inner needs integer operands, out=u8 or out=s8, a beta, and neither pre_act nor reduce");
  if (p.zero_c != 0 && !p.zero_inner) invalid("zero_c={} needs zero_inner, as C otherwise has zero_d", p.zero_c);
  check_zero("zero_inner", p.zero_inner.value_or(0), p.type_d);
  check_zero("zero_c", p.zero_c, p.type_d);
  if (p.out_scale != 1 && !is_integer(p.type_d)) {
    invalid("out_scale={}: only an integer D has one, and out={}", p.out_scale, name(p.type_d));
  }
}

void check_epilogue(const Problem& p) {
  for (const auto& [key, value] : {std::pair{"alpha", p.alpha}, {"beta", p.beta}, {"out_scale", p.out_scale}}) {
    if (value.imag() != 0 && p.parts() != 2) invalid("{}: expected a real number with dtype={}", key, name(p.type_a));
    if (p.acc != Type::f64 && std::abs(value) > FLT_MAX)
      invalid("{}={}: beyond the range of f32", key, std::abs(value));
  }
  for (const Pointwise& function : p.act.functions()) {
    for (const double value : function.parameters()) {
      if (p.acc != Type::f64 && std::isfinite(value) && std::abs(value) > FLT_MAX)
        invalid("act={}: beyond the range of f32", p.act.text());
    }
  }
  if (p.parts() == 1) return;
  if (p.act != Activation::none) invalid("act={} has no meaning with dtype={}", p.act.text(), name(p.type_a));
  if (p.reduce) invalid("reduce=1 has no meaning with dtype={}: the sums are real", name(p.type_a));
}

}  // namespace

void validate(Problem& p) {
  const bool has_leading_dimensions = p.lda != kDense || p.ldb != kDense || p.ldd != kDense;
  if (!p.is_product() && (p.changes_sums() || p.has_side_outputs() || p.const_b || has_leading_dimensions))
    invalid("{} has no epilogue, no constant B and no leading dimensions", definition_of(p).keyword());
  check_types(p);
  check_epilogue(p);
  if (p.align != 0 && !std::has_single_bit(uint64_t(p.align))) invalid("align={}: expected a power of two", p.align);
  definition_of(p).validate(p);
}

}  // namespace hone::impl
