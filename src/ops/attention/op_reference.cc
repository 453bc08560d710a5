// The reference of attention in a graph.
#include <algorithm>

#include "ops/graph/reference.h"
#include "ops/softmax/line.h"

namespace hone::impl {
namespace {

// The weight of each key for the query at [batch, head, token]. The unfused form stores both scores and weights.
std::vector<Element> attention_weights(const AttentionOp& op, const ReferenceCall& call, const Indices& query,
                                       int64_t key_head) {
  const Array &q = call.input(0), &k = call.input(1);
  const Arithmetic stored(q.type);
  const int64_t keys = k.extents[2], features = k.extents[3];
  const Element scale = stored.inexact({.value = op.scale.value_or(1 / std::sqrt(double(features)))});
  const Element* asked = &q.at(std::array<int64_t, 4>{query[0], query[1], query[2], 0});
  std::vector<Element> scores(keys);
  for (int64_t key = 0; key < keys; ++key) {
    ProductSum sum;
    for (int64_t i = 0; i < features; ++i) sum.add(asked[i], k.elements[(key_head * keys + key) * features + i]);
    Element& score = scores[key] = stored.mul(sum.stored_total(q.type), scale);
    bool takes_part = !op.causal || key <= query[2];
    if (call.inputs.size() == 4) {
      const Element& mask = call.input(3).at(std::array{query[0], query[1], query[2], key});
      if (call.input(3).type != Type::boolean) {
        score = stored.add(score, mask);
      } else if (mask.error > 0) {
        score = Element::undecided(score.value);
      } else {
        takes_part = takes_part && mask.whole != 0;
      }
    }
    if (!takes_part) score = {.value = -HUGE_VAL};
  }
  const bool is_masked = std::ranges::all_of(scores, [](const Element& score) { return score.value == -HUGE_VAL; });
  softmax_of_line(scores, false, q.type);
  const bool nan_is_zero =
      op.undefined == UndefinedRows::zero || (op.undefined == UndefinedRows::masked_zero && is_masked);
  for (Element& weight : scores) {
    if (nan_is_zero && std::isnan(weight.value)) weight.value = 0;
    weight = stored.inexact(weight);
  }
  return scores;
}

struct AttentionOpReference final : OpReference<AttentionOp> {
  void compute(const AttentionOp& op, const ReferenceCall& call) const override {
    const Array& v = call.input(2);
    Array& y = call.output();
    const int64_t heads = y.extents[1], tokens = y.extents[2], features = y.extents[3], keys = v.extents[2];
    call.parallel_for(y.extents[0] * heads * tokens, [&](int64_t row) {
      const Indices query{row / tokens / heads, row / tokens % heads, row % tokens};
      const int64_t key_head = query[0] * v.extents[1] + query[1] / (heads / v.extents[1]);
      const std::vector<Element> weights = attention_weights(op, call, query, key_head);
      for (int64_t i = 0; i < features; ++i) {
        ProductSum sum;
        for (int64_t key = 0; key < keys; ++key)
          sum.add(weights[key], v.elements[(key_head * keys + key) * features + i]);
        y.elements[row * features + i] = sum.stored_total(y.type);
      }
    });
  }

  std::optional<DataNeed> need(const AttentionOp& /*op*/, const NeedQuery& /*query*/) const override {
    return std::nullopt;
  }
};

constexpr AttentionOpReference kAttentionOpReference;

}  // namespace

const OpReference<AttentionOp>& op_reference(const AttentionOp& /*op*/) { return kAttentionOpReference; }

}  // namespace hone::impl
