// A vendor's library makes offers for a problem, or for parts of it. Here they become candidates, and get their order.
//
// A tag names the library's own choice and the form of the epilogue, as in cudnn:plan=eng34_k2=1_k14=3,epilogue=fused.
// An untuned plan takes the lowest estimate, which is a roofline of the library's call plus any kernel that hone adds.
// Offers that cuDNN compiles at run time, and after them its last resort, are taken only if nothing else is permitted.
//
// A rival, as in `hone bench --against cudnn --against-options mode=heuristic`, takes the first of users_order()
// without a check. It keeps its bias in D's type, and is not charged for converting it.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "backends/gpu/traits.h"
#include "engine/ranked_family.h"

namespace hone::impl::cuda {

// One way in which a library can compute a problem.
struct Offer {
  struct Call {
    size_t workspace;
    std::function<void(const Launch&)> enqueue;
  };

  std::string label;  // For the tag. Equal labels are the same offer.
  Notes notes = 0;
  bool compiles = false;     // Whether building it runs a compiler, which takes seconds.
  bool last_resort = false;  // Whether it is the slow kernel that the library keeps for any problem.
  double slowdown = 1;       // Against the model that all libraries share.
  std::function<Call()> build = {};
};

// The library's favourite first. Where its heuristics know nothing of the problem there are none.
using OfferLister = std::function<std::vector<Offer>(const Problem&, Type bias)>;

// Who computes the epilogue, by its name in a tag:
//   fused          The library computes all of the problem.
//   hone           It writes unrounded sums to the workspace, and hone's kernel finishes them.
//   rounded_bias   hone rounds the bias to D's type in each execution, and the library does the rest.
//   rounded_sums   The library writes the sums times alpha in D's type, and hone's kernel finishes them.
// The last two exist because most of a library's 16-bit kernels take no f32 bias and write no f32 sums. They round
// twice, and in f16 can overflow before the epilogue, so they need math=fast. They must still pass the check, which
// some in bf16 do not.
enum class Epilogue { fused, hones, rounded_bias, rounded_sums };

inline bool only_clamps(const PointwiseChain& act) { return act == Activation::relu || act == Activation::relu6; }

// What the library computes if hone's kernel finishes its sums, which then lie in D's layout.
Problem bare_sums(const Problem& problem, Epilogue epilogue);

// Lists and ranks the offers. A derived class builds them, so that this one needs no device.
class OfferFamily : public RankedFamily {
 public:
  // Without a compiler, hone can add no kernel of its own.
  OfferFamily(const gpu::Traits& traits, bool has_compiler, Problem problem, const OfferLister& list_offers);

  bool empty() const { return labels_.empty(); }
  const Problem& problem() const { return problem_; }
  const Offer& offer(const Config& config) const { return find(config)->offer; }
  static Epilogue epilogue(const Config& config) { return static_cast<Epilogue>(config[1]); }

  const KnobSpace& space() const final { return space_; }
  std::optional<double> estimate(const Config& config, bool cold_constants) const final;
  std::optional<Config> default_config(bool cold_constants,
                                       const std::function<bool(const Config&)>& admits) const final;
  Notes notes(const Config& config) const final { return offer(config).notes; }
  Notes possible_notes() const final;
  // A library's notes do not tell which offers are wrong. One of cuDNN 9.19's engines turns infinite sums into 0, and
  // another's tanh gives NaN for large inputs.
  bool is_doubtful(const Config& /*config*/) const final { return true; }
  RankedList list_of(const Config& config) const final;
  std::vector<Config> users_order() const final;

 private:
  struct Entry {
    Offer offer;
    double estimate;
    Config config = {};
  };

  void add(const gpu::Traits& traits, Epilogue epilogue, const OfferLister& list_offers);
  const Entry* find(const Config& config) const;

  const Problem problem_;
  std::vector<Entry> entries_;  // In the order of the library's users, but for the last resorts.
  std::vector<std::string_view> labels_;
  KnobSpace space_;
};

}  // namespace hone::impl::cuda
