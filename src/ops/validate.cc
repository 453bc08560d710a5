// The rules that tie a problem's keys to each other. Each key's own range is checked where it is parsed.
#include <algorithm>
#include <bit>
#include <cfloat>

#include "base/fail.h"
#include "ops/problem.h"
#include "ops/tensors.h"
#include "ops/text.h"

namespace hone::impl {
namespace {

// Beyond any machine's memory, and far enough below 2^63 that counts of bits and padded sizes cannot overflow.
constexpr double kMostElements = 0x1p48;

void check_size(std::string_view what, std::initializer_list<int64_t> factors) {
  double product = 1;
  for (const int64_t factor : factors) product *= double(std::max<int64_t>(factor, 1));
  if (product > kMostElements) invalid("{} is too large: {:.3g} elements, and the limit is 2^48", what, product);
}

void check_conv(const Problem& p) {
  const ConvShape& s = p.conv;
  if (s.c % s.groups != 0 || s.k % s.groups != 0) {
    invalid("groups={}: expected a divisor of both c={} and k={}", s.groups, s.c, s.k);
  }
  for (int i = 0; i < kAxes; ++i) check_size("the dilated filter", {s.filter[i], s.dilation[i]});
  for (int i = 0; i < kAxes; ++i) {
    if (s.out()[i] < 1) {
      invalid("filter={}: the output is empty, as the filter spans {} and the padded input only {}",
              extents_text(s.filter, s.rank), s.reach(i), s.in[i] + s.pad[i] + s.pad_end[i]);
    }
  }
  const Spatial out = s.out();
  const int64_t pitch = std::max({p.lda, p.ldb, p.ldd});
  check_size("the input", {s.n, s.in[0], s.in[1], s.in[2], std::max(s.c, pitch)});
  check_size("the output", {s.n, out[0], out[1], out[2], std::max(s.k, pitch)});
  check_size("the filter", {s.k, s.filter[0], s.filter[1], s.filter[2], s.c / s.groups});
  const int64_t lanes = interleave(s.layout);
  if (s.c / s.groups % lanes != 0 || s.k % lanes != 0) {
    invalid("layout=nc{0}hw{0}: expected c/groups ({1}) and k ({2}) to be multiples of {0}", lanes, s.c / s.groups,
            s.k);
  }
  if (p.is_wgrad() && (p.bias || p.scale || p.reduce)) {
    invalid("{}=1 has no meaning with dir=wgrad", p.bias ? "bias" : p.scale ? "scale" : "reduce");
  }
}

void check_gemm(const Problem& p) {
  const GemmShape& g = p.gemm;
  const auto check = [&](std::string_view what, int64_t rows, int64_t columns, Order order, int64_t ld,
                         int64_t stride) {
    if (order == Order::col) std::swap(rows, columns);
    check_size(what, {g.batch, rows, std::max(columns, ld)});
    check_size(what, {g.batch, stride});
  };
  check("A", g.m, g.k, g.a, p.lda, g.stride_a);
  check("B", g.k, g.n, g.b, p.ldb, g.stride_b);
  check("D", g.m, g.n, g.d, p.ldd, g.stride_d);
}

void check_pitch(Problem& p, int64_t id, std::string_view key, int64_t& pitch) {
  if (pitch == kDense) return;
  const int64_t given = std::exchange(pitch, kDense);
  const Tensor dense = tensor_of(p, id);
  if (p.is_conv()) {
    const bool filter = id == (p.is_wgrad() ? uid::d : uid::b);
    if (filter || p.conv.layout != Layout::nhwc) invalid("{}={}: only an nhwc activation has one", key, given);
  }
  const int64_t least = std::max(dense.dims[Tensor::kRow].stride, dense.dims[Tensor::kChannel].stride);
  if (given < least) invalid("{}={}: expected at least {}", key, given, least);
  if (given > least) pitch = given;
}

void check_batch_strides(Problem& p) {
  const auto drop_if_dense = [&](int64_t id, int64_t& stride) {
    const int64_t given = std::exchange(stride, kDense);
    if (p.gemm.batch > 1 && given != tensor_of(p, id).dims[Tensor::kOuter].stride) stride = given;
  };
  drop_if_dense(uid::a, p.gemm.stride_a);
  drop_if_dense(uid::b, p.gemm.stride_b);
  drop_if_dense(uid::d, p.gemm.stride_d);
  // The matrices of D may follow each other or interleave, as attention heads do, but no two may share an element.
  const bool is_one_for_all = p.gemm.batch > 1 && p.gemm.stride_d == 0;
  if (p.gemm.m > 0 && (is_one_for_all || tensor_of(p, uid::d).overlaps_itself()))
    invalid("stride_d={}: the matrices of D overlap", p.gemm.stride_d);
}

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
  if (p.parts() == 1) return;
  if (p.act != Activation::none) invalid("act={} has no meaning with dtype={}", name(p.act), name(p.type_a));
  if (p.reduce) invalid("reduce=1 has no meaning with dtype={}: the sums are real", name(p.type_a));
}

}  // namespace

void validate(Problem& p) {
  check_types(p);
  check_epilogue(p);
  if (p.align != 0 && !std::has_single_bit(uint64_t(p.align))) invalid("align={}: expected a power of two", p.align);
  p.is_conv() ? check_conv(p) : check_gemm(p);
  check_pitch(p, uid::a, "lda", p.lda);
  check_pitch(p, uid::b, "ldb", p.ldb);
  check_pitch(p, uid::d, "ldd", p.ldd);
  if (!p.is_conv()) check_batch_strides(p);
}

}  // namespace hone::impl
