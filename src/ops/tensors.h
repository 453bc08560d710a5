// The tensors that a problem reads and writes.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "graph/tensor_table.h"
#include "ops/problem.h"

namespace hone::impl {

TensorTable tensors_of(const Problem& problem);
Tensor tensor_of(const Problem& problem, int64_t uid);
bool uses(const Problem& problem, int64_t uid);
constexpr bool is_output(int64_t id) { return id == uid::d || id == uid::pre_act || id == uid::reduced; }
// The uids of the tensors that the problem reads or writes, in rising order.
std::vector<int64_t> used_uids(const Problem& problem);
// "A", "BIAS" and so on; empty for a uid that no problem has.
std::string_view uid_name(int64_t uid);

}  // namespace hone::impl
