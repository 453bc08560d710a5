#include "ops/problem.h"

#include "ops/operation.h"

namespace hone::impl {

bool Problem::is_product() const { return definition_of(op).as_product() != nullptr; }

int64_t Problem::channels() const { return definition_of(op).channels(*this); }

int64_t Problem::terms() const { return definition_of(op).terms(*this); }

double Problem::flops() const { return 2.0 * parts() * parts() * definition_of(op).multiply_adds(*this); }

Problem without_epilogue(Problem p) {
  p.alpha = p.out_scale = 1;
  p.beta = 0;
  p.zero_d = p.zero_c = 0;
  p.zero_inner.reset();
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
