#include "support/planted.h"

#include <numeric>

#include "base/fail.h"
#include "ops/text.h"
#include "support/conformance.h"

namespace hone::impl {
namespace {

double planted_clock = 0;

class PlantedKernel final : public Kernel {
 public:
  PlantedKernel(const Plant& plant, size_t v, std::shared_ptr<const Kernel> real)
      : plant_(plant),
        seconds_(plant.seconds.at(v)),
        workspace_(plant.workspace + v * plant.workspace_per_v),
        real_(std::move(real)) {}

  size_t workspace_size() const override { return std::max(workspace_, real_->workspace_size()); }
  std::string constant_format() const override { return real_->constant_format(); }
  size_t constant_size(int64_t id) const override { return real_->constant_size(id); }
  void pack_constant(int64_t id, const void* b, void* packed) const override { real_->pack_constant(id, b, packed); }
  void run(const Launch& launch) const override {
    ++planted_runs;
    planted_clock += seconds_;
    plant_.behaviour ? plant_.behaviour(*real_, launch) : real_->run(launch);
  }

 private:
  const Plant& plant_;
  double seconds_;
  size_t workspace_;
  std::shared_ptr<const Kernel> real_;
};

class PlantedFamily final : public Family {
 public:
  PlantedFamily(const Plant& plant, const Problem& problem) : plant_(plant) {
    std::vector<int64_t> values(plant.seconds.size());
    std::iota(values.begin(), values.end(), 0);
    space_ = KnobSpace({{"v", values}});
    const Catalogue real(permitted_engines(host(), context_options("deny=winograd")), problem, false);
    real_ = real.build(real.list().front()).kernel;
  }

  const KnobSpace& space() const override { return space_; }
  std::optional<double> estimate(const Config& config, bool /*cold*/) const override {
    return 1e-3 * (1 + 0.01 * double(config[0]));
  }
  std::unique_ptr<Kernel> build(const Config& config) const override {
    if (!plant_.builds) fail(Status::device_error, "it does not compile");
    return std::make_unique<PlantedKernel>(plant_, config[0], real_);
  }

 private:
  const Plant& plant_;
  KnobSpace space_;
  std::shared_ptr<const Kernel> real_;
};

class PlantedEngine final : public Engine {
 public:
  explicit PlantedEngine(const Plant& plant) : plant_(plant), info_{plant.name, "", plant.version, plant.notes} {}

  const EngineInfo& info() const override { return info_; }
  std::unique_ptr<Family> family(const Problem& problem) const override {
    return std::make_unique<PlantedFamily>(plant_, problem);
  }

 private:
  Plant plant_;
  EngineInfo info_;
};

class PlantedDevice final : public Device {
 public:
  explicit PlantedDevice(const std::vector<Plant>& plants) : engines_(plants.begin(), plants.end()) {}

  EngineList engines(bool /*with_vendors*/) const override {
    EngineList list;
    for (const Engine& engine : engines_) list.engines.push_back(&engine);
    return list;
  }
  double time(const std::function<void()>& work) const override {
    planted_clock = 0;
    work();
    return planted_clock;
  }

  std::string fingerprint() const override { return "planted"; }
  int threads() const override { return 1; }
  bool vendors_by_default() const override { return false; }
  int64_t default_alignment() const override { return 1; }
  bool shares_host_memory() const override { return false; }  // As on a GPU, which no other test of the checks has.
  size_t memory_size() const override { return host().memory_size(); }
  void* allocate(size_t bytes) const override { return host().allocate(bytes); }
  void release(void* memory) const noexcept override { host_.release(memory); }
  void upload(Address to, const void* from, size_t bytes) const override { host().upload(to, from, bytes); }
  void download(void* to, Address from, size_t bytes) const override { host().download(to, from, bytes); }
  void synchronize() const override {}
  void evict(Address memory, size_t bytes) const override { planted_evictions[memory.pointer()] = bytes; }
  void warm_up() const override {}
  double measure_bandwidth() const override { return host().measure_bandwidth(); }
  double measure_peak() const override { return host().measure_peak(); }
  void host_parallel(int64_t count, const std::function<void(int64_t)>& task) const override {
    host().host_parallel(count, task);
  }

 private:
  std::vector<PlantedEngine> engines_;
  const Device& host_ = host();  // Opening it may throw, which releasing must not.
};

}  // namespace

std::shared_ptr<Context> planted_context(const std::vector<Plant>& plants, const std::string& options) {
  return std::make_shared<Context>(options, std::make_unique<PlantedDevice>(plants));
}

Planner planner_for(const std::shared_ptr<Context>& context, const std::string& problem, const std::string& options,
                    Hooks hooks) {
  return {context, parse_problem(problem), plan_options(context->options, options), std::move(hooks)};
}

}  // namespace hone::impl
