// The inputs on which attention is checked. No sum of exponentials is exact, so each kind of data has a job of its own.
//
//   real      Some queries have flat scores and some peaked ones. Others have scores near 96 or -96, whose exponentials
//             leave the range of f32, and which rise or fall along the keys. A mask excludes scattered keys.
//   whole     All scores are flat, so that a single key that is lost among many changes every result. A mask also has
//             long runs of keys that are all excluded, or all included.
//   skewed    The scores are so far apart that most weights underflow, and the values have a large mean.
//   extreme   Flat scores, with NaN and infinities in Q, K and V.
#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/attention/attention.h"
#include "ops/repetition.h"
#include "ops/tensor_lines.h"
#include "ops/tensors.h"

namespace hone::impl {
namespace {

class AttentionInputs final : public TestInputs {
 public:
  AttentionInputs(Problem problem, DataKind kind) : p_(std::move(problem)), kind_(kind) {}

  void fill(const Problem& /*sized*/, int64_t id, std::byte* data, const ParallelFor& parallel_for) const override {
    const Tensor tensor = tensor_of(p_, id);
    const ParallelFor in_order = [](int64_t count, const auto& task) {
      for (int64_t i = 0; i < count; ++i) task(i);
    };
    const bool shared = tensor.overlaps_itself() || tensor.dims[AttentionDefinition::kHeadDim].stride == 0;
    for_each_line(tensor, shared ? in_order : parallel_for, [&](const Point& point) {
      const int64_t row = id == uid::a || id == uid::mask ? repeated(point.at[2]) : point.at[2];
      const int64_t matrix = point.outer * tensor.dims[AttentionDefinition::kHeadDim].extent + point.at[1];
      const Line line{matrix, row,
                      scrambled(scrambled(uint64_t(matrix) << 8U | uint64_t(id) << 2U | uint64_t(kind_)) + row)};
      const int64_t start = offset_of(tensor, point.outer, point.at);
      for (int64_t i = 0; i < tensor.channels(); ++i) {
        if (tensor.type == Type::boolean) {
          data[start + i] = std::isfinite(mask(line, i)) ? std::byte(1U << uint64_t(i % 8)) : std::byte{0};
        } else {
          store_part(tensor.type, data, start + i, element(id, line, i));
        }
      }
    });
    if (kind_ == DataKind::extreme) plant_extremes(id, tensor, data);
  }

  bool exact() const override { return false; }

  double magnitude() const override {
    return is_flat() ? 1 / std::sqrt(double(std::max<int64_t>(s_.keys, 1))) : kind_ == DataKind::skewed ? kMean : 0.5;
  }

 private:
  struct Line {
    int64_t matrix, row;
    uint64_t seed;

    // From -1 to 1.
    double random(int64_t i) const { return double(int64_t(scrambled(seed + uint64_t(i)))) * 0x1p-63; }
  };

  static constexpr double kMean = 4;             // Of skewed values.
  static constexpr double kLongReference = 1e8;  // In multiply-adds.

  bool is_flat() const { return kind_ == DataKind::whole || kind_ == DataKind::extreme; }

  // As in a miniature, each kind of data repeats the queries in another order.
  int64_t repeated(int64_t query) const { return (query + int64_t(kind_) * (query / period_)) % period_; }

  double element(int64_t id, const Line& line, int64_t i) const {
    if (id == uid::a) return unit_ * query(line, i);
    if (id == uid::b) return unit_ * key(line, i);
    if (id == uid::mask) return mask(line, i);
    return line.random(i) + (kind_ == DataKind::skewed ? kMean : 0);
  }

  // Only the last feature carries a large part of a score, so that few steps of its sum round at that size.
  double query(const Line& line, int64_t feature) const {
    constexpr std::array kDeviations{2.0, 0.5, 6.0, 2.0, 2.0};  // Of the scores.
    const int64_t sort = (line.matrix + line.row) % std::ssize(kDeviations);
    if (kind_ == DataKind::real && sort >= 3 && feature == s_.features - 1) return sort == 3 ? 96 : -96;
    const double deviation = is_flat() ? 0.7 : kind_ == DataKind::skewed ? 30 : kDeviations[sort];
    return line.random(feature) * 3 * deviation / std::sqrt(double(s_.features));
  }

  double key(const Line& line, int64_t feature) const {
    if (kind_ != DataKind::real || feature != s_.features - 1) return line.random(feature);
    return 1 + 0.05 * double(line.row) / double(s_.keys) + 0.01 * line.random(feature);
  }

  // A boolean mask includes the keys for which this is finite.
  double mask(const Line& line, int64_t key) const {
    // The lowest f16 is too small to absorb a score, and the sum would keep only a few of the score's bits.
    const bool has_lowest = s_.mask == MaskKind::additive && p_.type_a != Type::f16;
    const double lowest = has_lowest ? info(p_.type_a).lowest : -HUGE_VAL;
    const int64_t sort = (line.matrix + line.row) % 7;
    if (sort == 2) return -HUGE_VAL;
    if (sort == 5) return lowest;
    if (key == 0 && (kind_ == DataKind::real || kind_ == DataKind::extreme)) return 0;
    const int64_t third = kind_ == DataKind::real ? 2 : (3 * key / s_.keys + line.matrix + int64_t(kind_)) % 3;
    if (third == 0) return 0;
    const double choice = line.random(key + s_.keys);
    if (third == 1 || choice < -0.5) return line.random(key) < 0 ? lowest : -HUGE_VAL;
    return line.random(key) * (is_flat() ? 0.5 : 2);
  }

  // Those of V lie in the first key, which every query sees, since a key that is excluded need not be read.
  void plant_extremes(int64_t id, const Tensor& tensor, std::byte* data) const {
    const auto plant = [&](const Point& point, int64_t from_the_end, double value) {
      const int64_t feature = std::max<int64_t>(tensor.channels() - 1 - from_the_end, 0);
      store_part(tensor.type, data, offset_of(tensor, point.outer, point.at) + feature, value);
    };
    if (id == uid::a) plant({0, {0, s_.heads / 2, s_.queries / 2}}, 0, NAN);
    if (id == uid::b) plant({s_.batch - 1, {0, s_.kv_heads - 1, s_.keys / 2}}, 0, HUGE_VAL);
    if (id != uid::value) return;
    constexpr double kLargestToSquare = 1e150;  // The comparison squares the outputs.
    const double huge = std::min({info(p_.type_a).highest, info(p_.type_d).highest, kLargestToSquare}) / 4;
    const std::array<double, 4> values{huge, HUGE_VAL, -HUGE_VAL, NAN};
    for (int64_t i = 0; i < std::ssize(values); ++i) plant({0, {}}, i, values[i]);
  }

  const Problem p_;
  const AttentionShape& s_ = p_.attention;
  const DataKind kind_;
  // Q and K each carry this factor, which undoes `scale` as far as f16 has room for it.
  const double unit_ = 1 / std::sqrt(std::max(std::abs(s_.scale), 0x1p-16));
  const int64_t period_ =
      p_.flops() / 2 < kLongReference ? std::max<int64_t>(s_.queries, 1) : RepeatedAxis::shortened(s_.queries).period;
};

}  // namespace

bool AttentionDefinition::suits(const Problem& problem, DataKind kind) const {
  if (kind == DataKind::real || kind == DataKind::whole) return true;
  return problem.flops() > 0 && (kind == DataKind::skewed || !tensor_of(problem, uid::value).overlaps_itself());
}

std::unique_ptr<TestInputs> AttentionDefinition::test_inputs(const Problem& problem, DataKind kind) const {
  return std::make_unique<AttentionInputs>(problem, kind);
}

}  // namespace hone::impl
