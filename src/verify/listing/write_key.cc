// A problem to its key.
#include "ops/text.h"
#include "verify/listing/key.h"
#include "verify/listing/names.h"

namespace hone::impl::listing {
namespace {

std::string scalar_code(std::complex<double> value, const Problem& p) {
  const auto real = [](double x) { return fmt::format("{}{:g}", x < 0 ? "n" : "", std::abs(x)); };
  return real(value.real()) + (p.parts() == 2 ? '_' + real(value.imag()) + 'i' : "");
}

std::string shape_code(const ConvShape& s) {
  const Spatial out = s.out();
  const bool deep = s.rank == 3;
  const auto axes = [&](std::string_view what, int64_t depth, const Spatial& sizes) {
    return fmt::format("_{}_{}h{}w{}", what, deep ? fmt::format("d{}", depth) : "", sizes[1], sizes[2]);
  };
  // CUTLASS runs Z and P together, leaves T out, and writes the height's padding for the depth's.
  return fmt::format("{}_{}x{}x{}_{}{}x{}_{}x{}x{}", name(s.dir), s.n, extents_text(s.in, deep ? 3 : 2), s.c,
                     deep ? std::to_string(out[0]) : "", out[1], out[2], s.k, s.filter[1], s.filter[2]) +
         axes("pad", s.pad[1], s.pad) + axes("stride", s.stride[0], s.stride) + axes("dil", s.dilation[0], s.dilation) +
         (s.flip ? "_conv" : "_corr");
}

void require_statable(const Problem& p) {
  const auto refuse = [](std::string_view what) { fail(Status::unsupported, "a listing cannot state {}", what); };
  const GemmShape& g = p.gemm;
  if (p.is_attention()) refuse("attention");
  if (p.is_conv() && p.conv.layout == Layout::nchw) refuse("layout=nchw");
  if (p.is_conv() && p.conv.rank == 3 && p.conv.layout != Layout::nhwc) refuse("an interleaved layout in 3-D");
  if (!p.is_conv() && g.batch != 1) refuse("a batch of products");
  if (p.lda != kDense || p.ldb != kDense || p.ldd != kDense) refuse("leading dimensions");
  if (p.zero_a != 0 || p.zero_b != 0 || p.zero_d != 0 || p.zero_inner || p.out_scale != 1)
    refuse("zero points or out_scale");
}

}  // namespace

std::string Line::inputs_text() const {
  return fmt::format("{} {} {} {}", key.text(), hashes[0], hashes[1], hashes[2]);
}
std::string Line::text() const { return fmt::format("{} {}", inputs_text(), hashes[3]); }

Key key_of(const Problem& p) {
  require_statable(p);
  Key key{"gemm", fmt::format("{}x{}x{}_", p.gemm.m, p.gemm.n, p.gemm.k), ""};
  if (p.is_conv()) {
    key.operation = p.conv.rank == 3 ? "conv3d"
                    : p.reduce       ? "conv2d_with_reduction"
                    : p.bias         ? "conv2d_with_broadcast"
                                     : "conv2d";
    key.problem = shape_code(p.conv);
  }
  key.problem += fmt::format("_alpha{}_beta{}", scalar_code(p.alpha, p), scalar_code(p.beta, p));
  for (const int64_t id : {uid::a, uid::b, uid::c})
    key.types += fmt::format("{}{}_", code_of(tensor_of(p, id).type), layout_code(p, id));
  const Type sums = p.parts() == 1       ? p.acc
                    : p.parts() == 4     ? Type::qf32
                    : p.acc == Type::f64 ? Type::cf64
                    : p.acc == Type::f16 ? Type::cf16
                                         : Type::cf32;
  key.types += fmt::format("{}_{}", code_of(sums), code_of(sums == Type::s32 ? Type::f32 : sums));
  return key;
}

std::vector<std::string> hidden_by_key(const Problem& p) {
  std::vector<std::string> hidden;
  if (p.is_conv() && p.conv.groups > 1) hidden.emplace_back("groups");
  if (p.is_conv() && p.conv.rank == 3) hidden.emplace_back("the filter's depth and the depth's padding");
  if (canonical_text(without_fusion(p)) != canonical_text(p))
    hidden.emplace_back("bias, scale, activation and side outputs");
  for (const double x : {p.alpha.real(), p.alpha.imag(), p.beta.real(), p.beta.imag()}) {
    if (to_real(fmt::format("{:g}", x)) != x) hidden.push_back(fmt::format("{} beyond six digits", x));
  }
  return hidden;
}

Problem without_fusion(Problem problem) {
  problem.bias = problem.scale = problem.pre_act = problem.reduce = false;
  problem.act = Activation::none;
  return problem;
}

}  // namespace hone::impl::listing
