#include "plan/thrift.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "tune/search/search.h"

namespace hone::impl {

Thrift::Thrift(const Catalogue& catalogue, const Problem& problem, const Device& device, double byte_price)
    : catalogue_(catalogue),
      applies_(problem.const_b && !device.is_accelerator() && !catalogue.format()),
      given_bytes_(applies_ ? double(tensor_of(problem, uid::b).bytes()) : 0),
      byte_price_(byte_price) {}

double Thrift::surcharge(const Candidate& candidate) const {
  // Four times the bytes must gain 3%, and eight times 4.6%. Both sizes are padded, so that a few bytes decide nothing.
  constexpr double kPerDoubling = 1.015, kPadding = 16 << 10;
  if (!applies_ || catalogue_.info(candidate.engine).vendor) return 1;
  const auto [known, is_new] = by_format_.try_emplace(catalogue_.format_of(candidate), 1);
  if (!is_new || known->first == kPlainFormat) return known->second;
  double bytes = given_bytes_;
  try {
    bytes = std::max(bytes, double(catalogue_.build(candidate).kernel->constant_size(uid::b)));
  } catch (const Error&) {
    return 1;  // Whoever builds it next reports why it fails.
  }
  return known->second = std::max(std::pow(kPerDoubling, std::log2((bytes + kPadding) / (given_bytes_ + kPadding))),
                                  1 + byte_price_ * (bytes - given_bytes_));
}

template <class Entry, class CandidateOf>
void Thrift::promote(std::vector<Entry>& entries, double Entry::*time, const CandidateOf& candidate_of) const {
  auto first = entries.end(), best = entries.end();
  double best_surcharge = HUGE_VAL, least = HUGE_VAL;
  for (auto each = entries.begin(); applies_ && each != entries.end() && best_surcharge > kSameSurcharge; ++each) {
    const std::optional<Candidate> candidate = (*each).*time < least ? candidate_of(*each) : std::nullopt;
    if (!candidate) continue;
    const double own = surcharge(*candidate);
    if (own * kSameSurcharge > best_surcharge || (*each).*time * own >= least) continue;
    if (first == entries.end()) first = each;
    best = each;
    best_surcharge = own;
    least = (*each).*time * own;
  }
  if (best != first) std::rotate(first, best, best + 1);
}

std::vector<Measurement> Thrift::applied_to(std::vector<Measurement> ranking, const Admits& admits) const {
  promote(ranking, &Measurement::seconds, [&](const Measurement& result) {
    const std::optional<Candidate> candidate = result.ok() ? catalogue_.find(result.tag) : std::nullopt;
    return candidate && result.version == catalogue_.info(candidate->engine).version && admits(*candidate)
               ? candidate
               : std::nullopt;
  });
  return ranking;
}

std::vector<Candidate> Thrift::applied_to(std::vector<Candidate> defaults) const {
  promote(defaults, &Candidate::estimate, [](const Candidate& each) { return std::optional(each); });
  return defaults;
}

}  // namespace hone::impl
