#include "backends/cuda/offers.h"

#include <algorithm>
#include <cmath>

#include "backends/gpu/cost.h"

namespace hone::impl::cuda {
namespace {

constexpr std::array<std::string_view, 4> kEpilogueNames{"fused", "hone", "rounded_bias", "rounded_sums"};

// The model of a library is a roofline, whose bandwidth is that of gpu::moving(), and which is fitted to an H100. These
// are the operations that it reaches in a cycle of one multiprocessor: on tensor cores with 16-bit inputs, and without
// them in f32.
constexpr double kTensorOperations = 3000, kPlainOperations = 170;
// With few outputs, it takes this long for each byte of a sum, until that is so long that it is split.
constexpr double kSecondsForAByte = 0.7e-9, kLongestSum = 8e-6;
// How many times slower it is on groups that fill none of its tiles.
constexpr double kSmallGroupsSlowdown = 4;

bool has_epilogue(const Problem& p) { return p.type_d != gpu::sum_type(p) || p.changes_sums() || p.has_side_outputs(); }

bool replaces_sums(Epilogue epilogue) { return epilogue == Epilogue::hones || epilogue == Epilogue::rounded_sums; }

// A clamp gives the same result before a rounding and after it.
bool rounds_twice(const Problem& p, Epilogue epilogue) {
  if (epilogue != Epilogue::rounded_sums) return epilogue == Epilogue::rounded_bias;
  Problem rest = p;
  if (only_clamps(p.act)) rest.act = Activation::none;
  return rest.has_steps_after_alpha() || rest.has_side_outputs();
}

double bytes_of_tensors(const Problem& p) {
  double bytes = 0;
  for (const int64_t id : used_uids(p)) bytes += double(tensor_of(p, id).bytes());
  return bytes;
}

double library_seconds(const gpu::Traits& traits, const Problem& p, bool tensor_core) {
  const auto element = double(bytes_of(p.type_a, 1));
  const double rate = tensor_core ? kTensorOperations * 2 / element : kPlainOperations * 4 / std::max(element, 4.0);
  const double launching = gpu::launch_seconds(traits);
  const double computing = p.flops() / (rate * double(traits.units)) * gpu::cycle_seconds(traits);
  const double moving = gpu::moving(traits, bytes_of_tensors(p)).seconds - launching;
  const double summing = std::min(double(p.terms()) * element * kSecondsForAByte, kLongestSum);
  return 1.5 * launching +
         std::hypot(computing, moving, summing) * (gpu::has_small_groups(p) ? kSmallGroupsSlowdown : 1);
}

// Of the kernel that hone adds to the library's call.
double added_seconds(const gpu::Traits& traits, const Problem& p, Epilogue epilogue) {
  if (!replaces_sums(epilogue)) return epilogue == Epilogue::fused ? 0 : gpu::launch_seconds(traits);
  const int64_t sums = tensor_of(bare_sums(p, epilogue), uid::d).bytes();
  const int64_t unread = tensor_of(p, uid::a).bytes() + tensor_of(p, uid::b).bytes();
  return gpu::moving(traits, bytes_of_tensors(p) + double(sums - unread)).seconds;
}

// An untuned plan should be quick to make and to run. So each of these puts an offer behind all that lack it.
double handicap_of(const Offer& offer) {
  constexpr double kCompiles = 1e6, kLastResort = 1e12;
  return (offer.compiles ? kCompiles : 1) * (offer.last_resort ? kLastResort : 1);
}

}  // namespace

// Rounded sums are taken times alpha, which may be what brings them into range.
Problem bare_sums(const Problem& problem, Epilogue epilogue) {
  Problem p = without_epilogue(problem);
  if (epilogue == Epilogue::rounded_sums) p.alpha = problem.alpha;
  if (epilogue == Epilogue::hones) p.type_d = gpu::sum_type(p);
  return p;
}

OfferFamily::OfferFamily(const gpu::Traits& traits, bool has_compiler, Problem problem, const OfferLister& list_offers)
    : problem_(std::move(problem)) {
  const Problem& p = problem_;
  // No library has these parts of the epilogue, nor rounds to integers as hone does.
  const bool fusable = !p.has_side_outputs() && (!is_integer(p.type_d) || !has_epilogue(p));
  // The totals need a float's precision, and sums that are yet to be scaled may need its range.
  const bool may_round = has_compiler && bits(p.type_d) == 16 && p.type_d == p.type_a && !p.reduce && !p.scale;
  // A library's own users fuse all that they can, and keep both the bias and any bare sums in D's type.
  if (may_round && fusable && p.bias) add(traits, Epilogue::rounded_bias, list_offers);
  if (fusable) add(traits, Epilogue::fused, list_offers);
  if (may_round && (p.has_steps_after_alpha() || p.has_side_outputs()))
    add(traits, Epilogue::rounded_sums, list_offers);
  if (has_compiler && has_epilogue(p)) add(traits, Epilogue::hones, list_offers);

  std::vector<int64_t> plans;
  for (Entry& entry : entries_) {
    entry.config[0] = std::ranges::find(labels_, entry.offer.label) - labels_.begin();
    if (entry.config[0] < std::ssize(labels_)) continue;
    plans.push_back(entry.config[0]);
    labels_.push_back(entry.offer.label);
  }
  if (!empty())
    space_ = KnobSpace({{"plan", plans, labels_, Knob::always}, {"epilogue", {0, 1, 2, 3}, kEpilogueNames}});
}

void OfferFamily::add(const gpu::Traits& traits, Epilogue epilogue, const OfferLister& list_offers) {
  constexpr double kNextInOrder = 1.002;
  const Problem theirs = replaces_sums(epilogue) ? bare_sums(problem_, epilogue) : problem_;
  const Type bias = epilogue == Epilogue::rounded_bias ? problem_.type_d : tensor_of(problem_, uid::bias).type;
  const double added = added_seconds(traits, problem_, epilogue);
  const bool rounds = rounds_twice(problem_, epilogue);
  // The library knows best, so no offer seems faster than one that it puts earlier.
  double least = 0;
  for (Offer& offer : list_offers(theirs, bias)) {
    const auto is_same = [&](const Entry& entry) {
      return OfferFamily::epilogue(entry.config) == epilogue && entry.offer.label == offer.label;
    };
    if (std::ranges::any_of(entries_, is_same)) continue;
    offer.notes |= rounds ? kFastMath : 0;
    const double seconds =
        std::max(least, offer.slowdown * library_seconds(traits, theirs, (offer.notes & kTensorCore) != 0));
    if (!offer.last_resort) least = seconds * kNextInOrder;
    const double estimate = (seconds + added) * handicap_of(offer);
    entries_.push_back({std::move(offer), estimate, {0, static_cast<int64_t>(epilogue)}});
  }
}

const OfferFamily::Entry* OfferFamily::find(const Config& config) const {
  const auto found = std::ranges::find(entries_, config, &Entry::config);
  return found != entries_.end() ? &*found : nullptr;
}

std::optional<double> OfferFamily::estimate(const Config& config, bool /*cold_constants*/) const {
  const Entry* entry = find(config);
  return entry != nullptr ? std::optional(entry->estimate) : std::nullopt;
}

// A filter may have to build an offer to judge it, so it is asked of as few as can be.
std::optional<Config> OfferFamily::default_config(bool cold_constants,
                                                  const std::function<bool(const Config&)>& admits) const {
  std::vector<Config> all = users_order();
  std::ranges::stable_sort(all, {}, [&](const Config& config) { return estimate(config, cold_constants).value(); });
  const auto first = std::ranges::find_if(all, admits);
  return first != all.end() ? std::optional(*first) : std::nullopt;
}

Notes OfferFamily::possible_notes() const {
  Notes all = 0;
  for (const Entry& entry : entries_) all |= entry.offer.notes;
  return all;
}

// Each form of the epilogue has two lists, so that an offer's handicap does not keep it from being tried.
RankedList OfferFamily::list_of(const Config& config) const {
  constexpr size_t kMostPrecompiled = 8, kMostCompiled = 2;
  const Offer& own = offer(config);
  return {2 * config[1] + (own.compiles ? 1 : 0), own.compiles ? kMostCompiled : kMostPrecompiled};
}

std::vector<Config> OfferFamily::users_order() const {
  std::vector<Config> all;
  for (const bool last_resort : {false, true}) {
    for (const Entry& entry : entries_) {
      if (entry.offer.last_resort == last_resort) all.push_back(entry.config);
    }
  }
  return all;
}

}  // namespace hone::impl::cuda
