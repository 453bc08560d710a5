#include "ops/tensors.h"

#include <array>
#include <string>

#include "ops/operation.h"
#include "ops/strides.h"

namespace hone::impl {
namespace {

// From uid::a on.
constexpr std::array<std::string_view, 12> kNames{"A",       "B",     "C",     "D",    "BIAS",        "PRE_ACT",
                                                  "REDUCED", "SCALE", "VALUE", "MASK", "GROUP_SCALE", "GROUP_OFFSET"};

Tensor vector_of(Type type, int64_t length) {
  Tensor tensor{type, {{{}, {}, {}, {}, {length}, {}}}};
  lay_out(tensor, {5, 4, 3, 2, 1, 0});
  return tensor;
}

Type vector_type(const Problem& p) {
  const bool wide = p.acc == Type::f64;
  if (p.parts() == 1) return wide ? Type::f64 : Type::f32;
  return p.parts() == 4 ? Type::qf32 : wide ? Type::cf64 : Type::cf32;
}

}  // namespace

Tensor tensor_of(const Problem& p, int64_t id) {
  if (id == uid::bias || id == uid::scale) return vector_of(vector_type(p), p.channels());
  if (id == uid::reduced) return vector_of(Type::f32, p.channels());
  const OperationDefinition& definition = definition_of(p);
  return definition.tensor(p, id == uid::a || id == uid::b || definition.has_own_input(p, id) ? id : uid::d);
}

bool uses(const Problem& p, int64_t id) {
  const std::array used{true, true, p.beta != 0.0, true, p.bias, p.pre_act, p.reduce, p.scale};
  return id >= uid::a && id - uid::a < std::ssize(used) ? used[id - uid::a] : definition_of(p).has_own_input(p, id);
}

std::vector<int64_t> used_uids(const Problem& problem) {
  std::vector<int64_t> ids;
  for (int64_t id = uid::a; !uid_name(id).empty(); ++id) {
    if (uses(problem, id)) ids.push_back(id);
  }
  return ids;
}

TensorTable tensors_of(const Problem& problem) {
  TensorTable table;
  for (const int64_t id : used_uids(problem)) {
    const Role role = is_output(id) ? Role::output : id == uid::b && problem.const_b ? Role::constant : Role::input;
    table.push_back({id, std::string(uid_name(id)), role, tensor_of(problem, id), id == uid::d ? uid::c : 0});
  }
  return table;
}

std::string_view uid_name(int64_t id) {
  return id >= uid::a && id - uid::a < std::ssize(kNames) ? kNames[id - uid::a] : "";
}

}  // namespace hone::impl
