// The reference for attention.
//
// It takes one key at a time into the softmax of every query of a head, and so stores no matrix of scores. Queries that
// are equal, and have equal rows of the mask, share that work: with `causal`, each takes its result once its last key
// is in. The test data of a large problem repeats its queries, which keeps the check of every output affordable.
#include <cmath>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "ops/attention/attention.h"
#include "ops/point.h"
#include "ops/reference_sums.h"
#include "ops/tensors.h"

namespace hone::impl {
namespace {

// A sum of values, each weighted by exp(score - highest).
struct WeightedValues {
  std::vector<double> sums;
  double highest = -HUGE_VAL, total = 0;

  void add(double score, const std::vector<double>& value) {
    if (score > highest) {
      const double factor = std::exp(highest - score);
      for (double& sum : sums) sum *= factor;
      total *= factor;
      highest = score;
    }
    const double weight = score == -HUGE_VAL ? 0 : std::exp(score - highest);
    for (size_t f = 0; f < sums.size(); ++f) sums[f] += weight * value[f];
    total += weight;
  }

  std::vector<Number> result(UndefinedRows undefined) const {
    std::vector<Number> line(sums.size());
    if (total == 0 && undefined != UndefinedRows::nan) return line;
    if (std::isnan(total) && undefined == UndefinedRows::zero) return line;
    for (size_t f = 0; f < sums.size(); ++f) line[f][0] = sums[f] / total;
    return line;
  }
};

class ReferenceHead {
 public:
  ReferenceHead(const ReferenceSums& reference, int64_t batch, int64_t head)
      : reference_(reference), s_(reference.problem.attention), batch_(batch), head_(head) {
    std::map<std::pair<std::string_view, std::string_view>, size_t> seen;
    for (int64_t i = 0; i < s_.queries; ++i) {
      const std::string_view query = line_of(uid::a, reference.a, batch, head, i), mask = mask_of(i);
      const auto [place, is_new] = seen.try_emplace({query, mask}, distinct_.size());
      distinct_of_query_.push_back(place->second);
      if (is_new) distinct_.push_back({numbers(query), mask, {std::vector<double>(s_.value_features)}});
    }
  }

  void compute() {
    const int64_t keys = s_.causal ? std::min(s_.keys, s_.queries) : s_.keys;
    for (int64_t j = 0; j < keys; ++j) {
      reference_.check_cancellation();
      add_key(j);
      if (s_.causal) finish(j);
    }
    for (int64_t i = s_.causal ? keys : 0; i < s_.queries; ++i) finish(i);
  }

 private:
  struct Distinct {
    std::vector<double> query;
    std::string_view mask;
    WeightedValues values;
  };

  std::string_view line_of(int64_t id, const Tensor& tensor, int64_t batch, int64_t head, int64_t row) const {
    const std::byte* line = reference_.tensors[id] + bytes_of(tensor.type, offset_of(tensor, batch, {0, head, row}));
    return {reinterpret_cast<const char*>(line), size_t(bytes_of(tensor.type, tensor.channels()))};
  }

  std::string_view mask_of(int64_t query) const {
    if (s_.mask == MaskKind::none) return {};
    return line_of(uid::mask, mask_, s_.mask_batches ? batch_ : 0, s_.mask_heads ? head_ : 0,
                   s_.mask_queries ? query : 0);
  }

  std::vector<double> numbers(std::string_view line) const {
    const Type type = reference_.a.type;
    std::vector<double> all(line.size() / bytes_of(type, 1));
    for (int64_t f = 0; f < std::ssize(all); ++f) all[f] = load_part(type, line.data(), f);
    return all;
  }

  void add_key(int64_t j) {
    const std::vector<double> key = numbers(line_of(uid::b, reference_.b, batch_, head_ / s_.group(), j)),
                              value = numbers(line_of(uid::value, v_, batch_, head_ / s_.group(), j));
    for (auto& [query, mask, values] : distinct_) {
      if (s_.mask == MaskKind::boolean && mask[j] == 0) continue;
      double score = 0;
      for (size_t f = 0; f < key.size(); ++f) score += query[f] * key[f];
      score *= s_.scale;
      if (s_.mask == MaskKind::additive) score += load_part(mask_.type, mask.data(), j);
      values.add(score, value);
    }
  }

  // Without any key, the result is an empty sum.
  void finish(int64_t query) const {
    const UndefinedRows undefined = s_.keys == 0 ? UndefinedRows::zero : s_.undefined;
    reference_.sink(distinct_[distinct_of_query_[query]].values.result(undefined),
                    offset_of(reference_.d, batch_, {0, head_, query}), 0);
  }

  const ReferenceSums& reference_;
  const AttentionShape& s_;
  const Tensor v_ = tensor_of(reference_.problem, uid::value), mask_ = tensor_of(reference_.problem, uid::mask);
  const int64_t batch_, head_;
  std::vector<Distinct> distinct_;
  std::vector<size_t> distinct_of_query_;
};

}  // namespace

void AttentionDefinition::compute_sums(const ReferenceSums& reference) const {
  const AttentionShape& s = reference.problem.attention;
  if (s.queries == 0) return;
  reference.parallel_for(s.batch * s.heads,
                         [&](int64_t i) { ReferenceHead(reference, i / s.heads, i % s.heads).compute(); });
}

}  // namespace hone::impl
