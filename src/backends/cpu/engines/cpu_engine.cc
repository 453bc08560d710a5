#include "backends/cpu/engines/cpu_engine.h"

#include "backends/cpu/engines/cost.h"
#include "backends/cpu/engines/empty_pass.h"
#include "backends/cpu/engines/lowering/lowering.h"
#include "backends/cpu/engines/pass_kernel.h"
#include "base/fail.h"
#include "engine/error_model.h"

namespace hone::impl::cpu {
namespace {

// The table of engines. A new algorithm needs a row here, and its declaration in algorithm.h.
constexpr std::array kAlgorithms{
    implicit_algorithm,  gemm_algorithm,     dot_algorithm,          paired_algorithm,      winograd_algorithm,
    depthwise_algorithm, batch_algorithm,    axpy_algorithm,         overlap_add_algorithm, integer_winograd_algorithm,
    stem_algorithm,      upsample_algorithm, lean_winograd_algorithm};

class CpuFamily final : public Family, public ErrorModel {
 public:
  CpuFamily(const Algorithm& algorithm, const Team& team, Lowering lowering, std::vector<Correlation> phases,
            KnobSpace space)
      : algorithm_(algorithm),
        team_(team),
        lowering_(std::move(lowering)),
        phases_(std::move(phases)),
        space_(std::move(space)),
        staging_cost_(lowering_.cost()) {
    // A large stride has hundreds of phases, most of them alike.
    const auto alike = [](const Axis& a, const Axis& b) { return a.taps == b.taps && a.out == b.out; };
    for (const Correlation& phase : phases_) {
      if (phase.terms() == 0) continue;
      if (kinds_.empty() || !std::ranges::equal(phase.axes, kinds_.back().first->axes, alike))
        kinds_.emplace_back(&phase, 0);
      ++kinds_.back().second;
    }
  }

  const KnobSpace& space() const override { return space_; }

  Notes notes(const Config& config) const override {
    return algorithm_.fast_math_knob && config[*algorithm_.fast_math_knob] != 0 ? kFastMath : 0;
  }

  Notes possible_notes() const override {
    return algorithm_.fast_math_knob && space_.knobs()[*algorithm_.fast_math_knob].values.size() > 1 ? kFastMath : 0;
  }

  std::optional<double> estimate(const Config& config, bool cold_constants) const override {
    double cycles = staging_cost_;
    for (const auto& [phase, count] : kinds_) {
      const std::optional<double> cost = algorithm_.cost(lowering_.inner, *phase, config, cold_constants);
      if (!cost) return std::nullopt;
      cycles += *cost * count;
    }
    return cycles / kCyclesPerSecond;
  }

  Description describe(const Config& config) const override {
    Description description;
    for (const auto& [phase, count] : kinds_) algorithm_.describe(lowering_.inner, *phase, config, description);
    return description;
  }

  double error_growth(const Config& config) const override {
    double most = 1;
    if (algorithm_.error_growth == nullptr) return most;
    for (const auto& [phase, count] : kinds_)
      most = std::max(most, algorithm_.error_growth(lowering_.inner, *phase, config));
    return most;
  }

  bool reads_constants() const override { return !kinds_.empty(); }

  std::string constant_format(const Config& config) const override {
    const Setting& inner = lowering_.inner;
    if (!inner.problem.const_b) return std::string(kPlainFormat);
    std::string format = fmt::format("{}-{}", name(inner.machine.isa), name(inner.problem.type_b));
    // Each phase packs the taps that it reads, and which those are can depend on the size of a small image.
    for (const Correlation& phase : phases_) {
      if (phase.terms() > 0)
        format += fmt::format("/{}+{}:{}", phase.b_origin, phase.terms(), algorithm_.format(inner, phase, config));
    }
    return format;
  }

  std::unique_ptr<Kernel> build(const Config& config) const override {
    const FloatScope scope(Denormals::keep);  // Building rounds the epilogue's numbers.
    std::vector<const Correlation*> summed;
    for (const Correlation& phase : phases_) {
      if (phase.terms() > 0) summed.push_back(&phase);
    }
    std::vector<std::unique_ptr<Pass>> passes;
    if (algorithm_.build_together != nullptr) {
      passes.push_back(algorithm_.build_together(lowering_.inner, summed, config));
    } else {
      for (const Correlation* phase : summed) passes.push_back(algorithm_.build(lowering_.inner, *phase, config));
    }
    int64_t threads = passes.empty() ? lowering_.inner.machine.threads : 1;
    for (const auto& pass : passes) threads = std::max(threads, pass->needs().threads);
    for (const Correlation& phase : phases_) {
      if (phase.terms() == 0) passes.push_back(make_empty_pass(phase, threads));
    }
    return with_staging(lowering_,
                        make_pass_kernel(lowering_.inner, std::move(passes), constant_format(config), team_));
  }

 private:
  const Algorithm& algorithm_;
  const Team team_;
  const Lowering lowering_;
  const std::vector<Correlation> phases_;
  const KnobSpace space_;
  const double staging_cost_;
  std::vector<std::pair<const Correlation*, int>> kinds_;  // The first of each run of like phases, and their number.
};

class CpuEngine final : public Engine {
 public:
  CpuEngine(Algorithm algorithm, Machine machine, const Team& team)
      : algorithm_(std::move(algorithm)), machine_(std::move(machine)), team_(team) {}

  const EngineInfo& info() const override { return algorithm_.info; }

  std::unique_ptr<Family> family(const Problem& problem) const override {
    if (!problem.is_product() || problem.has_grouped_weights()) return nullptr;
    Lowering lowering(problem, machine_, algorithm_.most_in_a_word,
                      algorithm_.widens_a != nullptr && algorithm_.widens_a(problem, machine_));
    std::vector<Correlation> phases = algorithm_.correlations(lowering.inner.problem);
    const auto longest = std::ranges::max_element(phases, {}, &Correlation::terms);
    std::optional<KnobSpace> space;
    if (longest != phases.end() && longest->terms() > 0) {
      space = algorithm_.space(lowering.inner, *longest);
    } else if (algorithm_.takes_empty_sums == problem.op) {
      space.emplace();  // There is nothing to sum, so one candidate is enough.
    }
    if (!space) return nullptr;
    return std::make_unique<CpuFamily>(algorithm_, team_, std::move(lowering), std::move(phases), std::move(*space));
  }

 private:
  const Algorithm algorithm_;
  const Machine machine_;
  const Team team_;
};

}  // namespace

std::vector<std::unique_ptr<Engine>> make_product_engines(const Machine& machine, const Team& team) {
  std::vector<std::unique_ptr<Engine>> engines;
  for (const auto& describe : kAlgorithms) {
    Algorithm algorithm = describe();
    if (algorithm.needs != nullptr && !(machine.*algorithm.needs)) continue;
    engines.push_back(std::make_unique<CpuEngine>(std::move(algorithm), machine, team));
  }
  return engines;
}

}  // namespace hone::impl::cpu
