// The rules and the reference's sums for a matrix product whose weights are quantised in groups.
#include "ops/matmul/groups.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "base/fail.h"
#include "ops/point.h"

namespace hone::impl {
namespace {

// Each step is one operation in f32, so that no tie can fall otherwise than in an engine.
void round_to_int8(std::span<double> block) {
  float largest = 0;
  for (const double value : block) largest = std::max(largest, float(std::abs(value)));
  const bool is_finite = std::ranges::all_of(block, [](double value) { return std::isfinite(value); });
  const float step = largest / kLargestCode, inverse = kLargestCode / largest;
  for (double& value : block)
    value = !is_finite ? NAN : largest < kLeastInBlock ? 0 : std::nearbyint(float(value) * inverse) * double(step);
}

std::vector<double> row_of_a(const ReferenceSums& reference, int64_t matrix, int64_t row) {
  const GemmShape& s = reference.problem.gemm;
  const Tensor& a = reference.a;
  std::vector<double> values(s.k);
  for (int64_t k = 0; k < s.k; ++k)
    values[k] = load_part(a.type, reference.tensors[uid::a], offset_of(a, matrix, {0, 0, row}) + a.channel_offset(k));
  const int64_t block = int8_block_of(s);
  for (int64_t k = 0; reference.rounds_a_to_int8 && k < s.k; k += block)
    round_to_int8(std::span(values).subspan(k, std::min(block, s.k - k)));
  return values;
}

std::vector<double> column_of_b(const ReferenceSums& reference, int64_t column) {
  const Problem& p = reference.problem;
  const Tensor& b = reference.b;
  std::vector<double> weights(p.gemm.k);
  for (int64_t k = 0; k < p.gemm.k; ++k) {
    const auto of_group = [&](int64_t id) {
      return load_part(Type::f32, reference.tensors[id], column * p.gemm.groups() + k / p.gemm.group);
    };
    const double code =
        load_part(b.type, reference.tensors[uid::b], offset_of(b, 0, {0, 0, k}) + b.channel_offset(column));
    weights[k] =
        of_group(uid::group_scale) * (code - double(p.zero_b)) + (p.gemm.offset ? of_group(uid::group_offset) : 0);
  }
  return weights;
}

}  // namespace

void require_group_size(int64_t group, int64_t k) {
  if (group < 1 || (group < k && group % kGroupUnit != 0))
    invalid("group={}: expected a multiple of {}, or k={} for one group", group, kGroupUnit, k);
}

void validate_groups(Problem& p) {
  GemmShape& s = p.gemm;
  if (s.group == 0) {
    if (s.offset) invalid("offset=1 needs group=N, the number of weights that share an offset");
    return;
  }
  require_group_size(s.group, s.k);
  s.group = std::min(s.group, s.k);
  const auto is_real = [](Type type) { return type == Type::f32 || type == Type::f16 || type == Type::bf16; };
  if (!is_real(p.type_a) || !is_integer(p.type_b))
    invalid("group={} needs real A and integer B, as in dtype=f32:u4, and not {}:{}", s.group, name(p.type_a),
            name(p.type_b));
  if (s.batch > 1 && s.stride_b != 0) invalid("group={}: a batch must share its B, with stride_b=0", s.group);
  if (s.d == Order::col) invalid("group={} needs d=row", s.group);
  if (p.reduce) invalid("group={} does not go with reduce=1", s.group);
}

void compute_grouped_sums(const ReferenceSums& reference) {
  const GemmShape& s = reference.problem.gemm;
  reference.for_each_block(s.batch, s.m, s.n, [&](int64_t matrix, Range rows, Range columns) {
    std::vector<std::vector<double>> weights;
    for (int64_t j = columns.begin; j < columns.end; ++j) weights.push_back(column_of_b(reference, j));
    std::vector<Number> sums(columns.size());
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      reference.check_cancellation();
      const std::vector<double> values = row_of_a(reference, matrix, row);
      for (size_t j = 0; j < sums.size(); ++j)
        sums[j] = {std::inner_product(values.begin(), values.end(), weights[j].begin(), 0.0)};
      reference.sink(sums, offset_of(reference.d, matrix, {0, 0, row}), columns.begin);
    }
  });
}

}  // namespace hone::impl
