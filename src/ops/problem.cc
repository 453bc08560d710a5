#include "ops/problem.h"

#include <algorithm>
#include <numeric>

#include "base/integers.h"

namespace hone::impl {

Spatial ConvShape::out() const {
  Spatial sizes;
  for (int i = 0; i < kAxes; ++i) sizes[i] = floor_div(in[i] + pad[i] + pad_end[i] - reach(i), stride[i]) + 1;
  return sizes;
}

int64_t Problem::channels() const {
  if (!is_conv()) return gemm.n;
  return conv.dir == Direction::dgrad ? conv.c : conv.k;
}

int64_t Problem::terms() const {
  if (!is_conv()) return gemm.k;
  if (conv.dir == Direction::wgrad) return conv.n * volume(conv.out());
  const bool forward = conv.dir == Direction::fprop;
  const Spatial sources = forward ? conv.in : conv.out();
  int64_t terms = (forward ? conv.c : conv.k) / conv.groups;
  for (int i = 0; i < kAxes; ++i) {
    const int64_t tap_step = forward ? 1 : conv.stride[i] / std::gcd(conv.stride[i], conv.dilation[i]);
    terms *= std::min(ceil_div(conv.filter[i], tap_step), sources[i]);
  }
  return terms;
}

double Problem::flops() const {
  const double each = 2.0 * parts() * parts();
  if (!is_conv()) return each * double(gemm.batch * gemm.m) * double(gemm.n) * double(gemm.k);
  const int64_t weights = conv.k * (conv.c / conv.groups) * volume(conv.filter);
  return each * double(conv.n * volume(conv.out())) * double(weights);
}

Problem without_epilogue(Problem p) {
  p.alpha = p.out_scale = 1;
  p.beta = 0;
  p.zero_d = 0;
  p.bias = p.scale = p.pre_act = p.reduce = false;
  p.act = Activation::none;
  return p;
}

Type default_out(Type a, Type b) {
  if (is_integer(a)) return is_integer(b) ? Type::s32 : stored_as(b);
  return a == Type::ctf32 ? Type::cf32 : stored_as(a);
}

Type default_acc(Type a, Type b) {
  if (is_integer(a) && is_integer(b)) return Type::s32;
  return info(a).part == Type::f64 || info(b).part == Type::f64 ? Type::f64 : Type::f32;
}

}  // namespace hone::impl
