#include "backends/cuda/vendors.h"

#include <fmt/format.h>

#include <cstring>

#include "backends/gpu/operands.h"
#include "backends/gpu/recipe_kernel.h"

namespace hone::impl::cuda {
namespace {

// The bare sums lie at the start of its workspace.
std::unique_ptr<Kernel> epilogue_kernel(const gpu::GpuDevice& device, Problem problem, Epilogue epilogue) {
  const Tensor sums = tensor_of(bare_sums(problem, epilogue), uid::d);
  if (epilogue == Epilogue::rounded_sums) problem.alpha = 1;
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

// The library's call as its own users make it, who keep the bias in D's type.
class KeptBiasKernel final : public Kernel {
 public:
  KeptBiasKernel(Problem problem, Offer::Call call) : problem_(std::move(problem)), call_(std::move(call)) {}

  size_t workspace_size() const override { return call_.workspace; }
  void run(const Launch& launch) const override { call_.enqueue(launch); }
  std::string constant_format() const override { return "rounded-bias"; }

  size_t constant_size(int64_t id) const override {
    return id == uid::bias ? bytes_of(problem_.type_d, problem_.channels()) : tensor_of(problem_, id).bytes();
  }

  void pack_constant(int64_t id, const void* given, void* packed) const override {
    if (id != uid::bias) {
      std::memcpy(packed, given, constant_size(id));
      return;
    }
    const Type type = tensor_of(problem_, id).type;
    for (int64_t i = 0; i < problem_.channels(); ++i) store_part(problem_.type_d, packed, i, load_part(type, given, i));
  }

 private:
  const Problem problem_;
  const Offer::Call call_;
};

// A library's call, and perhaps a kernel of hone's, whose workspace stands in for one of the library's tensors.
class VendorKernel final : public PlainConstantKernel {
 public:
  VendorKernel(const gpu::GpuDevice& device, Problem problem, Epilogue epilogue, Offer::Call call)
      : PlainConstantKernel(tensor_of(problem, uid::b).bytes()),
        problem_(std::move(problem)),
        call_(std::move(call)),
        own_(epilogue == Epilogue::fused          ? nullptr
             : epilogue == Epilogue::rounded_bias ? bias_kernel(device, problem_)
                                                  : epilogue_kernel(device, problem_, epilogue)),
        replaced_(epilogue == Epilogue::rounded_bias ? uid::bias : uid::d),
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

  std::vector<std::shared_ptr<const Kernel>> in_own_layouts() const override {
    if (replaced_ != uid::bias) return {};
    return {std::make_shared<KeptBiasKernel>(problem_, call_)};
  }

 private:
  const Problem problem_;
  const Offer::Call call_;
  const std::unique_ptr<Kernel> own_;
  const int64_t replaced_;
  const size_t own_workspace_;
};

class VendorFamily final : public OfferFamily {
 public:
  VendorFamily(const Host& host, const Problem& problem, const OfferLister& list_offers)
      : OfferFamily(host.device.traits(), host.has_compiler, problem, list_offers), device_(host.device) {}

  std::unique_ptr<Kernel> build(const Config& config) const override {
    return std::make_unique<VendorKernel>(device_, problem(), epilogue(config), offer(config).build());
  }

 private:
  const gpu::GpuDevice& device_;
};

}  // namespace

EngineInfo vendor_info(const std::string& name, std::string_view title, size_t version) {
  const std::string text = fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
  return {.name = name, .summary = fmt::format("{} {}", title, text), .version = text, .vendor = true, .exact = false};
}

std::unique_ptr<Family> make_vendor_family(const Host& host, const Problem& p, const OfferLister& list_offers) {
  if (!p.is_plain_product() || !gpu::is_served(p, true) || p.terms() == 0 || tensor_of(p, uid::d).elements() == 0)
    return nullptr;
  if (p.type_a != p.type_b || p.has_zero_points()) return nullptr;
  auto family = std::make_unique<VendorFamily>(host, p, list_offers);
  if (family->empty()) return nullptr;
  return family;
}

}  // namespace hone::impl::cuda
