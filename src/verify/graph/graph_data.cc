#include "verify/graph/graph_data.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "ops/test_inputs.h"
#include "verify/graph/interpret.h"

namespace hone::impl {
namespace {

// Strict needs are all met. Otherwise the first is.
void add_need(std::optional<DataNeed>& need, const std::optional<DataNeed>& more) {
  if (!more || (need && !more->is_strict)) return;
  if (need && need->is_strict) {
    need = {std::max(need->low, more->low), std::min(need->high, more->high), true};
  } else {
    need = more;
  }
}

double unit_fraction(uint64_t bits) { return double(bits >> 11U) * 0x1p-53; }

// Integers are small, so that comparisons find equal ones and products fit.
void store_test_integer(Type type, const std::optional<DataNeed>& need, bool extreme, uint64_t bits,
                        std::byte* element) {
  const bool is_strict = need && need->is_strict;
  if (extreme && !is_strict && bits % 4 == 0) {
    constexpr uint64_t kSign = uint64_t{1} << 63U;
    // The lowest and the highest signed number, or any bits. Devices are little-endian, so the high bytes come last.
    const uint64_t pattern = bits / 4 % 8 == 0 ? kSign : bits / 4 % 8 == 1 ? kSign - 1 : scrambled(bits);
    const uint64_t cut = pattern >> unsigned(64 - info(type).part_bits);
    std::memcpy(element, &cut, bytes_of(type, 1));
    return;
  }
  // Most keys of a mask take part.
  if (type == Type::boolean && !is_strict) return store_part(type, element, 0, unit_fraction(bits) < 0.6 ? 1 : 0);
  const double low = std::max(is_strict ? std::ceil(need->low) : -8, info(type).lowest);
  const double high = std::min(is_strict ? std::floor(need->high) : 8, info(type).highest);
  store_part(type, element, 0, low + std::floor(unit_fraction(bits) * (high - low + 1)));
}

}  // namespace

GraphData::GraphData(const Graph& graph, SizeValues sizes, uint64_t seed, bool extreme)
    : graph_(&graph), sizes_(std::move(sizes)), seed_(seed), extreme_(extreme), needs_(graph.tensors().size()) {
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    std::vector<std::vector<int64_t>> extents;
    for (const TensorId id : node->inputs) extents.push_back(evaluate(graph.tensor(id).shape, sizes_));
    NeedQuery query{0, extents, std::nullopt};
    for (const TensorId id : node->outputs) add_need(query.of_output, needs_[id]);
    for (; query.input < extents.size(); ++query.input) {
      add_need(needs_[node->inputs[query.input]],
               std::visit([&](const auto& op) { return op_reference(op).need(op, query); }, node->op));
    }
  }
}

void GraphData::fill(const Port& port, std::byte* data) const {
  const GraphTensor& tensor = graph_->tensor(port.tensor);
  const std::optional<DataNeed>& need = needs_[port.tensor];
  const DataNeed range = need.value_or(DataNeed::within(2));
  // About four elements are not finite, which leaves most outputs of a sum over some of them finite.
  const bool has_extremes = extreme_ && port.role == Role::input && !range.is_strict;
  const auto rarity = uint64_t(std::max<int64_t>(product(tensor.shape).at(sizes_) / 4, 6));
  const uint64_t stream = scrambled(scrambled(seed_ + 1) + uint64_t(port.uid));
  for_each_offset(*graph_, sizes_, port, [&](int64_t offset) {
    const uint64_t bits = scrambled(stream + uint64_t(offset));
    if (is_integer(tensor.type))
      return store_test_integer(tensor.type, need, extreme_, bits, data + bytes_of(tensor.type, offset));
    const std::array extremes{std::nan(""), HUGE_VAL, -HUGE_VAL};
    const bool is_extreme = has_extremes && scrambled(bits) % rarity == 0;
    store_part(tensor.type, data, offset,
               is_extreme ? extremes.at(bits % 3) : range.low + unit_fraction(bits) * (range.high - range.low));
  });
}

}  // namespace hone::impl
