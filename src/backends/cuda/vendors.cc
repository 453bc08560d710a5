#include "backends/cuda/vendors.h"

#include <algorithm>

#include "backends/gpu/operands.h"
#include "backends/gpu/recipe_kernel.h"
#include "base/fail.h"

namespace hone::impl::cuda {
namespace {

// Who computes the epilogue. Most of a library's 16-bit kernels take no float bias and write no float sums, so the last
// two round one of those to D's type, which is a second rounding, and in f16 can overflow before the epilogue.
enum Epilogue { kFused, kHones, kRoundedBias, kRoundedSums, kEpilogueCount };
constexpr std::array<std::string_view, kEpilogueCount> kEpilogueNames{"fused", "hone", "rounded_bias", "rounded_sums"};
using Offers = std::array<std::vector<Offer>, kEpilogueCount>;

Notes notes_of(int64_t epilogue) { return epilogue == kRoundedBias || epilogue == kRoundedSums ? kFastMath : 0; }

// The sums alone, in D's layout. Rounded ones are taken times alpha, which may be what brings them into range.
Problem bare(const Problem& problem, bool rounded) {
  Problem p = without_epilogue(problem);
  if (rounded) p.alpha = problem.alpha;
  if (!rounded) p.type_d = gpu::sum_type(p);
  return p;
}

bool has_epilogue(const Problem& p) { return p.type_d != gpu::sum_type(p) || p.changes_sums() || p.has_side_outputs(); }

// The bare sums lie at the start of its workspace.
std::unique_ptr<Kernel> epilogue_kernel(const gpu::GpuDevice& device, Problem problem, bool rounded) {
  const Tensor sums = tensor_of(bare(problem, rounded), uid::d);
  if (rounded) problem.alpha = 1;
  gpu::Recipe recipe(problem, device.traits());
  gpu::Nest nest = gpu::product_of(problem);
  nest.a = {.slot = recipe.reserve(sums.bytes()), .type = sums.type, .at = nest.d.at};
  nest.b.reset();
  nest.tap = nest.channel = {};
  recipe.add_sum("epilogue", nest);
  recipe.add_totals();
  return gpu::make_kernel(device, recipe);
}

// Writes the bias, in D's type, to the start of its workspace.
std::unique_ptr<Kernel> bias_kernel(const gpu::GpuDevice& device, const Problem& problem) {
  gpu::Recipe recipe(problem, device.traits());
  gpu::Nest nest;
  nest.column = {gpu::kFeature};
  nest.extents[gpu::kFeature] = problem.channels();
  nest.a = {.slot = {uid::bias}, .at = nest.dense(nest.column)};
  nest.d = recipe.scratch(problem.type_d, nest, nest.column);
  recipe.add_sum("pack", nest);
  return gpu::make_kernel(device, recipe);
}

// A library's call, and perhaps a kernel of hone's, whose workspace stands in for one of the library's tensors.
class VendorKernel final : public PlainConstantKernel {
 public:
  VendorKernel(Offer::Call call, std::unique_ptr<Kernel> own, int64_t replaced, size_t b_bytes)
      : PlainConstantKernel(b_bytes),
        call_(std::move(call)),
        own_(std::move(own)),
        replaced_(replaced),
        own_workspace_(own_ ? own_->workspace_size() : 0) {}

  size_t workspace_size() const override { return own_workspace_ + call_.workspace; }

  void prepare() const override {
    if (own_) own_->prepare();
  }

  void run(const Launch& launch) const override {
    if (!own_) return call_.enqueue(launch);
    Launch theirs = launch;
    theirs.tensors[replaced_] = launch.workspace;
    theirs.workspace.offset += own_workspace_;
    if (!is_output(replaced_)) own_->run(launch);
    call_.enqueue(theirs);
    if (is_output(replaced_)) own_->run(launch);
  }

 private:
  const Offer::Call call_;
  const std::unique_ptr<Kernel> own_;
  const int64_t replaced_;
  const size_t own_workspace_;
};

class VendorFamily final : public Family {
 public:
  VendorFamily(const gpu::GpuDevice& device, Problem problem, Offers offers)
      : device_(device), problem_(std::move(problem)), offers_(std::move(offers)) {
    std::vector<int64_t> plans;
    for (const std::vector<Offer>& list : offers_) {
      for (const Offer& offer : list) {
        if (std::ranges::count(labels_, offer.label) > 0) continue;
        plans.push_back(std::ssize(labels_));
        labels_.push_back(offer.label);
      }
    }
    space_ = KnobSpace({{"plan", plans, labels_, Knob::always},
                        {"epilogue", {kFused, kHones, kRoundedBias, kRoundedSums}, kEpilogueNames}});
  }

  const KnobSpace& space() const override { return space_; }
  Notes notes(const Config& config) const override { return find(config)->notes | notes_of(config[1]); }
  bool is_doubtful(const Config& config) const override { return find(config)->doubtful || notes_of(config[1]) != 0; }

  Notes possible_notes() const override {
    Notes all = 0;
    for (int64_t epilogue = 0; epilogue < kEpilogueCount; ++epilogue) {
      for (const Offer& offer : offers_[epilogue]) all |= offer.notes | notes_of(epilogue);
    }
    return all;
  }

  // There is no model of a library: these keep its own order. Untimed, it is a better guess than hone's own kernels,
  // save for small groups and for offers that need a check.
  std::optional<double> estimate(const Config& config, bool /*cold_constants*/) const override {
    const Offer* offer = find(config);
    if (offer == nullptr) return std::nullopt;
    const bool doubtful = is_doubtful(config);
    const double place =
        double(offer - offers_[config[1]].data()) * 1e-4 + double(config[1]) * 0.02 + (doubtful ? 0.1 : 0);
    return (gpu::has_small_groups(problem_) || doubtful ? 1e3 : 1e-9) * (1 + place);
  }

  std::unique_ptr<Kernel> build(const Config& config) const override {
    Offer::Call call = find(config)->build();
    const int64_t epilogue = config[1];
    std::unique_ptr<Kernel> own = epilogue == kFused ? nullptr
                                  : epilogue == kRoundedBias
                                      ? bias_kernel(device_, problem_)
                                      : epilogue_kernel(device_, problem_, epilogue == kRoundedSums);
    return std::make_unique<VendorKernel>(std::move(call), std::move(own),
                                          epilogue == kRoundedBias ? uid::bias : uid::d,
                                          tensor_of(problem_, uid::b).bytes());
  }

 private:
  const Offer* find(const Config& config) const {
    const std::vector<Offer>& list = offers_[config[1]];
    const auto found = std::ranges::find(list, labels_[config[0]], &Offer::label);
    return found != list.end() ? &*found : nullptr;
  }

  const gpu::GpuDevice& device_;
  const Problem problem_;
  const Offers offers_;
  std::vector<std::string_view> labels_;
  KnobSpace space_;
};

}  // namespace

EngineInfo vendor_info(const std::string& name, std::string_view title, size_t version) {
  const std::string text = fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
  return {.name = name, .summary = fmt::format("{} {}", title, text), .version = text, .vendor = true, .exact = false};
}

std::unique_ptr<Family> make_vendor_family(const Host& host, const Problem& p, const OfferLister& list_offers) {
  if (!p.is_product() || !gpu::is_served(p, true) || p.terms() == 0 || tensor_of(p, uid::d).elements() == 0)
    return nullptr;
  if (p.type_a != p.type_b || p.has_zero_points()) return nullptr;
  const Type bias = tensor_of(p, uid::bias).type;
  // No library has these parts of the epilogue, nor rounds to integers as hone does.
  const bool fusable = !p.has_side_outputs() && (!is_integer(p.type_d) || !has_epilogue(p));
  // The totals need a float's precision, and sums that are yet to be scaled may need its range.
  const bool may_round = host.has_compiler && bits(p.type_d) == 16 && p.type_d == p.type_a && !p.reduce && !p.scale;
  Offers offers;
  if (fusable) offers[kFused] = list_offers(p, bias);
  if (host.has_compiler && has_epilogue(p)) offers[kHones] = list_offers(bare(p, false), bias);
  if (may_round && fusable && p.bias) offers[kRoundedBias] = list_offers(p, p.type_d);
  if (may_round && (p.has_steps_after_alpha() || p.has_side_outputs()))
    offers[kRoundedSums] = list_offers(bare(p, true), bias);
  if (std::ranges::all_of(offers, &std::vector<Offer>::empty)) return nullptr;
  return std::make_unique<VendorFamily>(host.device, p, std::move(offers));
}

}  // namespace hone::impl::cuda
