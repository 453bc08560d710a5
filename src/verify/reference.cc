#include "verify/reference.h"

#include <cmath>
#include <mutex>
#include <numbers>

#include "problem/integers.h"
#include "verify/block_sums.h"

namespace hone::impl {
namespace {

constexpr int64_t kBlockRows = 192, kBlockColumns = 256;
constexpr size_t kTermsAtOnce = 1024;

// An index along the outer dimension, and a position on each spatial axis.
struct Point {
  int64_t outer;
  Spatial at;
};

Point point_of(int64_t index, const Spatial& sizes) {
  return {index / volume(sizes),
          {index / (sizes[1] * sizes[2]) % sizes[0], index / sizes[2] % sizes[1], index % sizes[2]}};
}

int64_t offset_of(const Tensor& t, int64_t outer, const Spatial& at) {
  return outer * t.dims[0].stride + at[0] * t.dims[1].stride + at[1] * t.dims[2].stride + at[2] * t.dims[3].stride;
}

double activate(Activation act, double z) {
  switch (act) {
    case Activation::relu:
      return z < 0 ? 0 : z;
    case Activation::relu6:
      return z < 0 ? 0 : z > 6 ? 6 : z;
    case Activation::silu:
      return z / (1 + std::exp(-z));
    case Activation::gelu:
      return z * std::erfc(-z / std::numbers::sqrt2) / 2;
    default:
      return z;
  }
}

class Reference {
 public:
  Reference(const Problem& problem, const HostTensors& tensors, const Device& device)
      : p_(problem),
        s_(problem.conv),
        tensors_(tensors),
        device_(device),
        a_(tensor_of(problem, uid::a)),
        b_(tensor_of(problem, uid::b)),
        d_(tensor_of(problem, uid::d)),
        vector_type_(tensor_of(problem, uid::bias).type),
        totals_(problem.reduce ? problem.channels() : 0) {}

  void run() {
    if (!p_.is_conv()) {
      for_each_block(p_.gemm.batch, p_.gemm.m, p_.gemm.n, &Reference::product);
    } else if (p_.is_wgrad()) {
      for_each_block(s_.groups * volume(s_.filter), s_.k / s_.groups, s_.c / s_.groups, &Reference::filter_gradient);
    } else {
      const Spatial size = s_.dir == Direction::fprop ? s_.out() : s_.in;
      for_each_block(s_.groups, s_.n * volume(size), p_.channels() / s_.groups, &Reference::convolution);
    }
    for (int64_t j = 0; j < std::ssize(totals_); ++j) store_part(Type::f32, tensors_[uid::reduced], j, totals_[j]);
  }

 private:
  // D is `matrices` matrices of sums, which are worked out block by block.
  void for_each_block(int64_t matrices, int64_t rows, int64_t columns,
                      void (Reference::*block)(int64_t, Range, Range)) {
    const int64_t down = ceil_div(rows, kBlockRows), across = ceil_div(columns, kBlockColumns);
    device_.host_parallel(matrices * down * across, [&](int64_t i) {
      (this->*block)(i / across / down, block_of(rows, kBlockRows, i / across % down),
                     block_of(columns, kBlockColumns, i % across));
    });
  }

  template <class Offset>
  BlockSums start_block(Range rows, Range columns, const Offset& b_offset) const {
    std::vector<int64_t> offsets;
    for (int64_t j = columns.begin; j < columns.end; ++j) offsets.push_back(b_offset(j));
    return {p_, tensors_[uid::a], tensors_[uid::b], rows.size(), std::move(offsets)};
  }

  // The distance from an output's position, times the stride, to the input that a stored tap meets.
  Spatial shift_of(Spatial tap) const {
    for (int i = 0; i < kAxes; ++i)
      tap[i] = (s_.flip ? s_.filter[i] - 1 - tap[i] : tap[i]) * s_.dilation[i] - s_.pad[i];
    return tap;
  }

  bool find_input(const Spatial& output, const Spatial& shift, Spatial& input) const {
    for (int i = kAxes - 1; i >= 0; --i) {
      input[i] = output[i] * s_.stride[i] + shift[i];
      if (input[i] < 0 || input[i] >= s_.in[i]) return false;
    }
    return true;
  }

  bool find_output(const Spatial& input, const Spatial& shift, Spatial& output) const {
    for (int i = kAxes - 1; i >= 0; --i) {
      const int64_t scaled = input[i] - shift[i];
      output[i] = scaled / s_.stride[i];
      if (scaled < 0 || scaled % s_.stride[i] != 0 || output[i] >= a_.dims[i + 1].extent) return false;
    }
    return true;
  }

  void product(int64_t matrix, Range rows, Range columns) {
    BlockSums sums = start_block(rows, columns, [&](int64_t j) { return b_.channel_offset(j); });
    std::vector<BlockSums::Row> listed;
    for (int64_t r = rows.begin; r < rows.end; ++r)
      listed.push_back({r - rows.begin, offset_of(a_, matrix, {0, 0, r})});
    std::vector<BlockSums::Term> terms;
    for (int64_t k = 0; k < p_.gemm.k; ++k) {
      terms.push_back({a_.channel_offset(k), offset_of(b_, matrix, {0, 0, k})});
      if (terms.size() == kTermsAtOnce || k + 1 == p_.gemm.k) sums.add(listed, std::exchange(terms, {}), 0);
    }
    finish(sums, rows, columns, [&](int64_t r) { return offset_of(d_, matrix, {0, 0, r}); });
  }

  // Forward, or the gradient of the data.
  void convolution(int64_t group, Range rows, Range columns) {
    const bool forward = s_.dir == Direction::fprop;
    const int64_t channels = s_.c / s_.groups, features = s_.k / s_.groups,
                  filter_pitch = b_.dims[Tensor::kOuter].stride;
    const auto feature = [&](int64_t k) { return (group * features + k) * filter_pitch; };
    BlockSums sums = start_block(rows, columns, [&](int64_t j) { return forward ? feature(j) : b_.channel_offset(j); });
    std::vector<BlockSums::Term> terms(forward ? channels : features);
    for (int64_t i = 0; i < std::ssize(terms); ++i) {
      terms[i] = {a_.channel_offset(group * std::ssize(terms) + i), forward ? b_.channel_offset(i) : feature(i)};
    }
    std::vector<Point> points;
    for (int64_t r = rows.begin; r < rows.end; ++r) points.push_back(point_of(r, forward ? s_.out() : s_.in));
    std::vector<BlockSums::Row> listed(rows.size());
    for (int64_t index = 0; index < volume(s_.filter); ++index) {
      const Spatial tap = point_of(index, s_.filter).at, shift = shift_of(tap);
      size_t count = 0;
      for (int64_t r = 0; r < rows.size(); ++r) {
        Spatial source;
        if (forward ? find_input(points[r].at, shift, source) : find_output(points[r].at, shift, source)) {
          listed[count++] = {r, offset_of(a_, points[r].outer, source)};
        }
      }
      sums.add({listed.data(), count}, terms, offset_of(b_, 0, tap));
    }
    const int64_t first = group * (forward ? features : channels);
    finish(sums, {0, rows.size()}, {first + columns.begin, first + columns.end},
           [&](int64_t r) { return offset_of(d_, points[r].outer, points[r].at); });
  }

  void filter_gradient(int64_t matrix, Range rows, Range columns) {
    const Point tap = point_of(matrix, s_.filter);
    const int64_t first_channel = tap.outer * (s_.c / s_.groups), first_feature = tap.outer * (s_.k / s_.groups);
    BlockSums sums = start_block(rows, columns, [&](int64_t j) { return b_.channel_offset(first_channel + j); });
    std::vector<BlockSums::Row> listed;
    for (int64_t r = rows.begin; r < rows.end; ++r)
      listed.push_back({r - rows.begin, a_.channel_offset(first_feature + r)});
    const Spatial out = s_.out(), shift = shift_of(tap.at);
    std::vector<BlockSums::Term> terms;
    for (int64_t pixel = 0, pixels = s_.n * volume(out); pixel < pixels; ++pixel) {
      const Point output = point_of(pixel, out);
      if (Spatial input; find_input(output.at, shift, input)) {
        terms.push_back({offset_of(a_, output.outer, output.at), offset_of(b_, output.outer, input)});
      }
      if (terms.size() == kTermsAtOnce || pixel + 1 == pixels) sums.add(listed, std::exchange(terms, {}), 0);
    }
    finish(sums, rows, columns, [&](int64_t r) { return offset_of(d_, first_feature + r, tap.at); });
  }

  Number load(int64_t id, Type type, int64_t index) const {
    Number number{};
    for (int i = 0; i < parts_; ++i) number[i] = load_part(type, tensors_[id], index * parts_ + i);
    return number;
  }

  Number scalar(std::complex<double> value) const {
    return parts_ == 4 ? Number{0, 0, 0, value.real()} : Number{value.real(), value.imag()};
  }

  Number linear_part(Number z, int64_t at, int64_t channel) const {
    if (p_.acc == Type::s32) z[0] = static_cast<int32_t>(static_cast<int64_t>(z[0]));
    if (p_.scale) z = multiply(load(uid::scale, vector_type_, channel), z, parts_);
    z = multiply(scalar(p_.alpha), z, parts_);
    Number c{};
    if (p_.beta != 0.0) {
      c = load(uid::c, d_.type, at);
      c[0] -= double(p_.zero_d);
      c = multiply(scalar(p_.beta), c, parts_);
    }
    const Number bias = p_.bias ? load(uid::bias, vector_type_, channel) : Number{};
    for (int i = 0; i < parts_; ++i) z[i] += c[i] + bias[i];
    return z;
  }

  template <class RowOffset>
  void finish(const BlockSums& sums, Range rows, Range channels, const RowOffset& row_offset) {
    // Blocks may share totals, and bytes of a four-bit D.
    std::unique_lock lock(mutex_, std::defer_lock);
    if (p_.reduce || bits(d_.type) < 8) lock.lock();
    const bool quantized = is_integer(d_.type);
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      for (int64_t channel = channels.begin, start = row_offset(r); channel < channels.end; ++channel) {
        const int64_t at = start + d_.channel_offset(channel);
        const Number z = linear_part(sums.at(r - rows.begin, channel - channels.begin), at, channel);
        for (int i = 0; i < parts_; ++i) {
          if (p_.pre_act) store_part(d_.type, tensors_[uid::pre_act], at * parts_ + i, z[i]);
          const double value = activate(p_.act, z[i]);
          if (p_.reduce) totals_[channel] += value;
          store_part(d_.type, tensors_[uid::d], at * parts_ + i,
                     quantized ? std::nearbyint(value * p_.out_scale) + double(p_.zero_d) : value);
        }
      }
    }
  }

  const Problem& p_;
  const ConvShape& s_;
  const HostTensors& tensors_;
  const Device& device_;
  const Tensor a_, b_, d_;
  const Type vector_type_;
  const int parts_ = p_.parts();
  std::mutex mutex_;
  std::vector<double> totals_;
};

}  // namespace

void compute_reference(const Problem& problem, const HostTensors& tensors, const Device& device) {
  Reference(problem, tensors, device).run();
}

}  // namespace hone::impl
