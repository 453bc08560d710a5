#include "verify/reference_epilogue.h"

#include <algorithm>
#include <cmath>

namespace hone::impl {

ReferenceEpilogue::ReferenceEpilogue(const Problem& problem, const HostTensors& tensors)
    : p_(problem),
      tensors_(tensors),
      d_(tensor_of(problem, uid::d)),
      vector_type_(tensor_of(problem, uid::bias).type),
      totals_(problem.reduce ? problem.channels() : 0) {}

inline Number ReferenceEpilogue::load(int64_t id, Type type, int64_t index) const {
  Number number{};
  for (int i = 0; i < parts_; ++i) number[i] = load_part(type, tensors_[id], index * parts_ + i);
  return number;
}

inline Number ReferenceEpilogue::scalar(std::complex<double> value) const {
  return parts_ == 4 ? Number{0, 0, 0, value.real()} : Number{value.real(), value.imag()};
}

inline Number ReferenceEpilogue::linear_part(Number z, int64_t at, int64_t channel) const {
  if (p_.acc == Type::s32) z[0] = static_cast<int32_t>(static_cast<int64_t>(z[0]));
  if (p_.scale) z = multiply(load(uid::scale, vector_type_, channel), z, parts_);
  Number bias = p_.bias ? load(uid::bias, vector_type_, channel) : Number{};
  if (p_.zero_inner) {
    const auto zero = double(*p_.zero_inner);
    z[0] = std::clamp(std::nearbyint(z[0] + std::exchange(bias[0], 0)) + zero, info(d_.type).lowest,
                      info(d_.type).highest) -
           zero;
  }
  if (p_.alpha != 1.0) z = multiply(scalar(p_.alpha), z, parts_);
  Number c{};
  if (p_.beta != 0.0) {
    c = load(uid::c, d_.type, at);
    c[0] -= double(p_.zero_inner ? p_.zero_c : p_.zero_d);
    c = multiply(scalar(p_.beta), c, parts_);
  }
  for (int i = 0; i < parts_; ++i) z[i] += c[i] + bias[i];
  return z;
}

void ReferenceEpilogue::finish(std::span<const Number> sums, int64_t line, int64_t first_channel) {
  // Lines may share totals, and bytes of a four-bit D.
  std::unique_lock lock(mutex_, std::defer_lock);
  if (p_.reduce || bits(d_.type) < 8) lock.lock();
  const bool quantized = is_integer(d_.type);
  for (int64_t j = 0; j < std::ssize(sums); ++j) {
    const int64_t channel = first_channel + j, at = line + d_.channel_offset(channel);
    const Number z = linear_part(sums[j], at, channel);
    for (int i = 0; i < parts_; ++i) {
      if (p_.pre_act) store_part(d_.type, tensors_[uid::pre_act], at * parts_ + i, z[i]);
      const double value = p_.act.reference(z[i]);
      if (p_.reduce) totals_[channel] += value;
      store_part(d_.type, tensors_[uid::d], at * parts_ + i,
                 quantized ? std::nearbyint(value * p_.out_scale) + double(p_.zero_d) : value);
    }
  }
}

void ReferenceEpilogue::write_totals() const {
  for (int64_t j = 0; j < std::ssize(totals_); ++j) store_part(Type::f32, tensors_[uid::reduced], j, totals_[j]);
}

}  // namespace hone::impl
