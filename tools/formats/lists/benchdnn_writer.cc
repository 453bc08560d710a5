#include "tools/formats/lists/benchdnn_writer.h"

#include <algorithm>
#include <array>
#include <cfloat>

#include "tools/formats/lists/benchdnn_descriptor.h"

namespace hone::impl::lists {
namespace {

// Empty for a function that benchdnn lacks.
std::string post_op_text(const Pointwise& act) {
  switch (act.function()) {
    case Activation::relu:
      return "relu";
    case Activation::leaky_relu:
      return fmt::format("relu:{}", act.a());
    case Activation::relu6:
    case Activation::clip:
      return fmt::format("clip:{}:{}", std::max<double>(act.profile().low, -FLT_MAX),
                         std::min<double>(act.profile().high, FLT_MAX));
    case Activation::silu:
      return "swish:1";
    case Activation::gelu:
      return "gelu_erf";
    case Activation::gelu_tanh:
      return "gelu_tanh";
    case Activation::sigmoid:
      return "logistic";
    case Activation::tanh:
      return "tanh";
    case Activation::hard_sigmoid:
      return fmt::format("hardsigmoid:{}:{}", act.a(), act.b());
    case Activation::hard_swish:
      return "hardswish:0.16666667:0.5";
    default:
      return "";
  }
}

std::string benchdnn_options_of(const Problem& p) {
  if (p.parts() != 1) invalid("benchdnn has no type {}", name(p.type_a));
  std::array types{p.type_a, p.type_b, p.type_d};
  std::string text;
  if (p.is_conv()) {
    const bool forward = p.conv.dir == Direction::fprop;
    if (!forward)
      types = p.is_wgrad() ? std::array{p.type_b, p.type_d, p.type_a} : std::array{p.type_d, p.type_b, p.type_a};
    text = fmt::format("--dir={0} --stag={1} --dtag={1}",
                       p.is_wgrad() ? "BWD_W"
                       : !forward   ? "BWD_D"
                       : p.bias     ? "FWD_B"
                                    : "FWD_D",
                       p.conv.layout == Layout::nchw ? "abx" : "axb");
  } else {
    const auto tag = [&](Order order) {
      return p.gemm.batch == 1 ? (order == Order::row ? "ab" : "ba") : (order == Order::row ? "abc" : "acb");
    };
    // As hone packs a constant, so oneDNN may lay it out as it likes.
    text = fmt::format("--stag={} --wtag={} --dtag={}{}", tag(p.gemm.a), p.const_b ? "any" : tag(p.gemm.b),
                       tag(p.gemm.d), p.bias ? " --bia-dt=f32" : "");
    // The bias runs along the last axis.
    if (p.bias && p.gemm.batch != 1) text += " --bia_mask=4";
  }
  text +=
      fmt::format(" --dt={}:{}:{}", name(stored_as(types[0])), name(stored_as(types[1])), name(stored_as(types[2])));
  if (p.type_a == Type::tf32) text += " --attr-fpmath=tf32";
  std::vector<std::string> steps;
  if (p.beta != 0.0) steps.push_back(p.beta == 1.0 ? "sum" : fmt::format("sum:{}", p.beta.real()));
  for (const Pointwise& function : p.act.functions()) {
    if (const std::string post_op = post_op_text(function); !post_op.empty()) steps.push_back(post_op);
  }
  for (std::string& step : steps) std::erase(step, '+');  // In an exponent, it would start another post-op.
  // Only forward primitives take post-ops.
  if (!steps.empty() && (!p.is_conv() || p.conv.dir == Direction::fprop))
    text += fmt::format(" --attr-post-ops={}", fmt::join(steps, "+"));
  return text;
}

}  // namespace

std::string benchdnn_line(const Problem& problem) {
  return fmt::format("--reset {} {}", benchdnn_options_of(problem), descriptor_of(problem));
}

}  // namespace hone::impl::lists
