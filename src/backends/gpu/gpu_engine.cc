#include "backends/gpu/gpu_engine.h"
#include "backends/gpu/algorithm.h"
#include "backends/gpu/operands.h"
#include "backends/gpu/recipe_kernel.h"

namespace hone::impl::gpu {
namespace {

class GpuFamily final : public Family {
 public:
  GpuFamily(const GpuDevice& device, const Algorithm& algorithm, Setting setting, KnobSpace space)
      : device_(device), algorithm_(algorithm), setting_(std::move(setting)), space_(std::move(space)) {
    const Problem& p = setting_.problem;
    // Each part of the workspace is rounded up, and the totals need act(Z) unrounded and their own partial sums.
    overhead_ = double(8 * kAlignment) + (p.reduce ? 5 * double(tensor_of(p, uid::d).span()) : 0);
  }

  const KnobSpace& space() const override { return space_; }

  std::optional<double> estimate(const Config& config, bool /*cold_constants*/) const override {
    const std::optional<Cost> cost = algorithm_.cost(setting_, config);
    if (!cost) return std::nullopt;
    const double most =
        std::min(double(setting_.traits.largest_buffer), algorithm_.hungry ? HUGE_VAL : setting_.most_workspace());
    if (cost->workspace > 0 && cost->workspace + overhead_ > most) return std::nullopt;
    return cost->seconds;
  }

  std::unique_ptr<Kernel> build(const Config& config) const override {
    return make_kernel(device_, recipe_of(algorithm_, setting_, config));
  }
  bool reads_constants() const override { return setting_.access.b_packed != Access::never && setting_.sizes.rows > 0; }
  std::string constant_format(const Config& config) const override {
    return setting_.problem.const_b ? recipe_of(algorithm_, setting_, config).constant_format()
                                    : std::string(kPlainFormat);
  }
  size_t workspace_size(const Config& config) const override {
    return recipe_of(algorithm_, setting_, config).workspace;
  }

 private:
  const GpuDevice& device_;
  const Algorithm& algorithm_;
  const Setting setting_;
  const KnobSpace space_;
  double overhead_;
};

class GpuEngine final : public Engine {
 public:
  GpuEngine(const GpuDevice& device, Algorithm algorithm) : device_(device), algorithm_(std::move(algorithm)) {
    algorithm_.info.staged = true;
  }

  const EngineInfo& info() const override { return algorithm_.info; }

  std::unique_ptr<Family> family(const Problem& problem) const override {
    if (!problem.is_plain_product() || !is_served(problem, device_.traits().doubles)) return nullptr;
    Setting setting = setting_of(problem, device_.traits());
    const Sizes& sizes = setting.sizes;
    if (std::min({sizes.batches, sizes.rows, sizes.taps}) == 0 && !algorithm_.takes_empty_sums) return nullptr;
    std::optional<KnobSpace> space = algorithm_.space(setting);
    if (!space) return nullptr;
    return std::make_unique<GpuFamily>(device_, algorithm_, std::move(setting), std::move(*space));
  }

 private:
  const GpuDevice& device_;
  Algorithm algorithm_;
};

}  // namespace

std::vector<std::unique_ptr<Engine>> make_engines(const GpuDevice& device, std::span<const Algorithm> algorithms) {
  std::vector<std::unique_ptr<Engine>> engines;
  for (const Algorithm& algorithm : algorithms) engines.push_back(std::make_unique<GpuEngine>(device, algorithm));
  return engines;
}

}  // namespace hone::impl::gpu
