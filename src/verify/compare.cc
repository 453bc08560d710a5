#include "verify/compare.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/integers.h"

namespace hone::impl {
namespace {

// One element's error may be this many times the bound on the typical error. That is far more than a correct kernel
// needs, and far less than a missing term causes.
constexpr double kWorstOverTypical = 40;

struct Tally {
  double difference = 0, norm = 0;        // Sums of squares.
  int64_t unequal = 0, first_wrong = -1;  // The index of the first part that is too far off.
};

// An element may be off by absolute + relative * |wanted|.
template <class Load>
void add_run(Tally& tally, const Load& load, const std::byte* got, const std::byte* wanted, Range parts,
             double absolute, double relative) {
  Tally own = tally;
  for (int64_t i = parts.begin; i < parts.end; ++i) {
    const double x = load(got, i), y = load(wanted, i);
    double difference = std::abs(x - y), size = std::abs(y);
    if (!(difference <= absolute + relative * size) || size == HUGE_VAL) [[unlikely]] {
      const bool same = x == y || (std::isnan(x) && std::isnan(y));
      if (!same && own.first_wrong < 0) own.first_wrong = i;
      if (same) difference = size = 0;
    }
    own.difference += difference * difference;
    own.norm += size * size;
    own.unequal += static_cast<int64_t>(!(difference <= 0));
  }
  tally = own;
}

Tally tally_of(const Tensor& tensor, const std::byte* got, const std::byte* wanted, double absolute, double relative,
               const Device& device) {
  const int64_t parts = info(tensor.type).parts;
  const auto add = [&](Tally& tally, Range elements) {
    const Range range{elements.begin * parts, elements.end * parts};
    const auto any = [&](const std::byte* data, int64_t i) { return load_part(tensor.type, data, i); };
    const auto single = [](const std::byte* data, int64_t i) { return reinterpret_cast<const float*>(data)[i]; };
    if (info(tensor.type).part == Type::f32) return add_run(tally, single, got, wanted, range, absolute, relative);
    add_run(tally, any, got, wanted, range, absolute, relative);
  };
  Tally total;
  if (tensor.span() != tensor.elements()) {
    for_each_run(tensor, [&](int64_t first, int64_t count) { add(total, {first, first + count}); });
    return total;
  }
  constexpr int64_t kPiece = 1 << 15;
  std::vector<Tally> pieces(ceil_div(tensor.span(), kPiece));
  device.host_parallel(std::ssize(pieces), [&](int64_t i) { add(pieces[i], block_of(tensor.span(), kPiece, i)); });
  for (const Tally& piece : pieces) {
    total = {total.difference + piece.difference, total.norm + piece.norm, total.unequal + piece.unequal,
             total.first_wrong < 0 ? piece.first_wrong : total.first_wrong};
  }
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

std::string find_lost_nan(const Tensor& tensor, std::string_view name, const std::byte* got, const std::byte* wanted) {
  std::string fault;
  for_each_run(tensor, [&](int64_t first, int64_t count) {
    for (int64_t i = first; i < first + count && fault.empty(); ++i) {
      if (std::isnan(load_part(tensor.type, wanted, i)) && !std::isnan(load_part(tensor.type, got, i)))
        fault = fmt::format("{}[{}] is {:.9g}, expected nan", name, i, load_part(tensor.type, got, i));
    }
  });
  return fault;
}

// The largest relative L2 error of the sums, before the result is rounded to its type. All that it needs to know of
// the operation is the length of a sum.
double error_bound(const Problem& p) {
  double bound = p.acc == Type::f64 ? 1e-13 : kF32Error;
  if (info(p.type_a).part == Type::tf32 || info(p.type_b).part == Type::tf32) bound = 2e-3;
  if (p.acc == Type::f16) return 0x1p-10 * std::max(1.0, std::sqrt(double(p.terms())) / 2);
  return bound * std::max(1.0, std::sqrt(double(p.terms()) / 1e4));
}

}  // namespace

Verdict compare(const Problem& p, int64_t id, const std::byte* got, const std::byte* wanted, Match match,
                double magnitude, const Device& device) {
  const Tensor tensor = tensor_of(p, id);
  if (!gaps_untouched(tensor, got, wanted)) return {fmt::format("wrote into a gap of {}", uid_name(id))};
  if (match == Match::nan_kept) return {find_lost_nan(tensor, uid_name(id), got, wanted)};
  const bool integer = is_integer(tensor.type);
  if (id == uid::reduced) magnitude *= std::sqrt(double(tensor_of(p, uid::d).elements()) / double(p.channels()));
  if (id != uid::pre_act) magnitude *= p.act.profile().gain;
  if (id == uid::d && integer) magnitude *= std::abs(p.out_scale);
  const double bound = error_bound(p),
               rounding = integer ? 0 : std::exp2(1 - info(stored_as(info(tensor.type).part)).precision);
  // A value near a tie may round either way. f16 has steps of 2^-24 however small the value.
  const double step = integer ? 1 : info(tensor.type).part == Type::f16 ? 0x1p-24 : 0;
  const Tally tally = match == Match::exact
                          ? tally_of(tensor, got, wanted, 0, 0, device)
                          : tally_of(tensor, got, wanted, step + kWorstOverTypical * bound * magnitude,
                                     2 * rounding + kWorstOverTypical * bound, device);
  Verdict verdict{.fault = {}, .error = tally.norm > 0 ? std::sqrt(tally.difference / tally.norm) : 0};
  const auto count = double(tensor.elements());
  const double allowed =
      std::max(bound, rounding) * std::sqrt(tally.norm + 16 * magnitude * magnitude) + step * std::sqrt(count);
  if (tally.first_wrong >= 0) {
    verdict.fault = fmt::format(
        "{}[{}] is {:.9g}, expected {:.9g}; {} of {} values differ", uid_name(id),
        tally.first_wrong / info(tensor.type).parts, load_part(tensor.type, got, tally.first_wrong),
        load_part(tensor.type, wanted, tally.first_wrong), tally.unequal, tensor.elements() * info(tensor.type).parts);
  } else if (std::sqrt(tally.difference) > allowed) {
    verdict.fault = fmt::format("{} has a relative error of {:.2g}, and the bound is {:.2g}", uid_name(id),
                                verdict.error, std::max(bound, rounding));
  } else if (integer && bound * magnitude < 0.01 && double(tally.unequal) > 0.35 * count + 16) {
    verdict.fault = fmt::format("{} is rounded wrongly: {} of {} values are off by one", uid_name(id), tally.unequal,
                                tensor.elements());
  }
  return verdict;
}

}  // namespace hone::impl
