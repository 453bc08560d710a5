#include "verify/compare.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "base/fail.h"
#include "base/integers.h"

namespace hone::impl {
namespace {

// One element's error may be this many times the bound on the typical error. That is far more than a correct kernel
// needs, and far less than a missing term causes.
constexpr double kWorstOverTypical = 40;

// kernels/memory.cl does the same on a GPU.
template <class Load>
void add_run(Differences& found, const Load& load, const std::byte* got, const std::byte* wanted, Range parts,
             Allowance allowance) {
  Differences own = found;
  for (int64_t i = parts.begin; i < parts.end; ++i) {
    const double x = load(got, i), y = load(wanted, i);
    double difference = std::abs(x - y), size = std::abs(y);
    if (!(difference <= allowance.absolute + allowance.relative * size) || size == HUGE_VAL) [[unlikely]] {
      const bool same = x == y || (std::isnan(x) && std::isnan(y));
      if (!same && own.first_wrong < 0 && (!allowance.only_nan || std::isnan(y))) own.first_wrong = i;
      if (same) difference = size = 0;
    }
    own.squares += difference * difference;
    own.wanted_squares += size * size;
    own.unequal += static_cast<int64_t>(!(difference <= 0));
  }
  found = own;
}

Differences differences_of(const Tensor& tensor, const std::byte* got, const std::byte* wanted, Allowance allowance,
                           const Device& device) {
  const int64_t parts = info(tensor.type).parts;
  const auto add = [&](Differences& found, Range elements) {
    const Range range{elements.begin * parts, elements.end * parts};
    const auto any = [&](const std::byte* data, int64_t i) { return load_part(tensor.type, data, i); };
    const auto single = [](const std::byte* data, int64_t i) { return reinterpret_cast<const float*>(data)[i]; };
    if (info(tensor.type).part == Type::f32) return add_run(found, single, got, wanted, range, allowance);
    add_run(found, any, got, wanted, range, allowance);
  };
  Differences total;
  if (tensor.span() != tensor.elements()) {
    for_each_run(tensor, [&](int64_t first, int64_t count) { add(total, {first, first + count}); });
    return total;
  }
  constexpr int64_t kPiece = 1 << 15;
  std::vector<Differences> pieces(ceil_div(tensor.span(), kPiece));
  device.host_parallel(std::ssize(pieces), [&](int64_t i) { add(pieces[i], block_of(tensor.span(), kPiece, i)); });
  for (const Differences& piece : pieces) total.add(piece);
  return total;
}

bool gaps_untouched(const Tensor& tensor, const std::byte* got, const std::byte* wanted) {
  bool same = true;
  int64_t end = 0;
  const auto check_until = [&](int64_t first) {
    if (bits(tensor.type) >= 8) {
      same = same && std::equal(got + bytes_of(tensor.type, end), got + bytes_of(tensor.type, first),
                                wanted + bytes_of(tensor.type, end));
    } else {
      for (; end < first; ++end) same = same && load_part(tensor.type, got, end) == load_part(tensor.type, wanted, end);
    }
  };
  for_each_run(tensor, [&](int64_t first, int64_t count) {
    check_until(first);
    end = first + count;
  });
  check_until(tensor.bytes() * 8 / bits(tensor.type));
  return same;
}

// Nothing if its gaps are not evenly spaced.
std::optional<PitchedArray> as_pitched_array(const Tensor& tensor) {
  const int64_t parts = info(tensor.type).parts, span = tensor.span() * parts;
  const Type part = info(tensor.type).part;
  if (tensor.span() == tensor.elements()) return PitchedArray{part, span, span, span};
  std::vector<Dim> runs = tensor.runs();
  if (runs.size() == 1) runs.push_back({1, 1});
  if (runs.size() != 2 || runs[1].stride != 1 || runs[0].stride < runs[1].extent) return std::nullopt;
  return PitchedArray{part, span, runs[1].extent * parts, runs[0].stride * parts};
}

// The largest relative L2 error of the sums, before the result is rounded to its type. All that it needs to know of
// the operation is the length of a sum.
double error_bound(const Problem& p, Notes notes) {
  double bound = p.acc == Type::f64 ? 1e-13 : kF32Error;
  if (info(p.type_a).part == Type::tf32 || info(p.type_b).part == Type::tf32) bound = 2e-3;
  if (p.acc == Type::f16) return 0x1p-10 * std::max(1.0, std::sqrt(double(p.terms())) / 2);
  bound *= std::max(1.0, std::sqrt(double(p.terms()) / 1e4));
  // A tensor core truncates an f32 sum after every 4 to 16 terms. Those errors all point to zero, so they add up
  // instead of cancelling. At every fourth term, they come to about 2^-27.5 of the sum for each term.
  // A sum so long that it would lose more than kMostTruncation must be split.
  constexpr double kTruncationPerTerm = 0x1p-26, kMostTruncation = 0x1p-8;
  const bool truncates = (notes & kTensorCore) != 0 && info(p.acc).part == Type::f32;
  return truncates ? std::max(bound, std::min(kTruncationPerTerm * double(p.terms()), kMostTruncation)) : bound;
}

}  // namespace

bool compares_in_place(const Device& device, const Tensor& tensor) {
  const MemoryKernels* kernels = memory_kernels_for(device, tensor.bytes());
  return kernels != nullptr && kernels->can_compare(info(tensor.type).part) && as_pitched_array(tensor).has_value();
}

Criteria::Criteria(const Problem& p, int64_t id, Match match, double magnitude, Notes notes)
    : tensor_(tensor_of(p, id)),
      name_(uid_name(id)),
      magnitude_(magnitude),
      bound_(error_bound(p, notes)),
      rounding_(is_integer(tensor_.type) ? 0 : std::exp2(1 - info(stored_as(info(tensor_.type).part)).precision)),
      // A value near a tie may round either way. f16 has steps of 2^-24 however small the value.
      step_(is_integer(tensor_.type)               ? 1
            : info(tensor_.type).part == Type::f16 ? 0x1p-24
                                                   : 0),
      allowance_{.only_nan = match == Match::nan_kept} {
  if (p.zero_inner) step_ += std::ceil(std::abs(p.alpha) * p.act.profile().gain * std::max(1.0, std::abs(p.out_scale)));
  if (id == uid::reduced) magnitude_ *= std::sqrt(double(tensor_of(p, uid::d).elements()) / double(p.channels()));
  if (id != uid::pre_act) magnitude_ *= p.act.profile().gain;
  if (id == uid::d && is_integer(tensor_.type)) magnitude_ *= std::abs(p.out_scale);
  if (match == Match::bounded)
    allowance_ = {step_ + kWorstOverTypical * bound_ * magnitude_, 2 * rounding_ + kWorstOverTypical * bound_};
}

Verdict Criteria::judge(const std::byte* got, const std::byte* wanted, const Device& device) const {
  if (!gaps_untouched(tensor_, got, wanted)) return verdict_on({.in_gaps = true}, 0, 0);
  const Differences found = differences_of(tensor_, got, wanted, allowance_, device);
  const auto first_wrong = [&](const std::byte* data) {
    return found.first_wrong < 0 ? 0 : load_part(tensor_.type, data, found.first_wrong);
  };
  return verdict_on(found, first_wrong(got), first_wrong(wanted));
}

Verdict Criteria::judge_in_place(Address got, Address wanted, const Device& device) const {
  const PitchedArray array = as_pitched_array(tensor_).value();
  const Differences found = memory_kernels_of(device)->compare(array, got, wanted, allowance_);
  const auto first_wrong = [&](Address data) {
    if (found.first_wrong < 0) return 0.0;
    std::array<std::byte, sizeof(double)> value{};
    data.offset += bytes_of(array.type, found.first_wrong);
    device.download(value.data(), data, bytes_of(array.type, 1));
    return load_part(array.type, value.data(), 0);
  };
  return verdict_on(found, first_wrong(got), first_wrong(wanted));
}

Verdict Criteria::verdict_on(const Differences& found, double got, double wanted) const {
  const int64_t parts = info(tensor_.type).parts;
  if (found.in_gaps) return {fmt::format("wrote into a gap of {}", name_)};
  if (allowance_.only_nan)
    return {found.first_wrong < 0
                ? ""
                : fmt::format("{}[{}] is {:.9g}, expected nan", name_, found.first_wrong / parts, got)};
  Verdict verdict{.fault = {}, .error = found.wanted_squares > 0 ? std::sqrt(found.squares / found.wanted_squares) : 0};
  const double count = double(tensor_.elements()), bound = std::max(bound_, rounding_);
  const double allowed =
      bound * std::sqrt(found.wanted_squares + 16 * magnitude_ * magnitude_) + step_ * std::sqrt(count);
  if (found.first_wrong >= 0) {
    verdict.fault = fmt::format("{}[{}] is {:.9g}, expected {:.9g}; {} of {} values differ", name_,
                                found.first_wrong / parts, got, wanted, found.unequal, tensor_.elements() * parts);
  } else if (std::sqrt(found.squares) > allowed) {
    verdict.fault =
        fmt::format("{} has a relative error of {:.2g}, and the bound is {:.2g}", name_, verdict.error, bound);
  } else if (is_integer(tensor_.type) && bound_ * magnitude_ < 0.01 && double(found.unequal) > 0.35 * count + 16) {
    verdict.fault =
        fmt::format("{} is rounded wrongly: {} of {} values are off by one", name_, found.unequal, tensor_.elements());
  }
  return verdict;
}

}  // namespace hone::impl
