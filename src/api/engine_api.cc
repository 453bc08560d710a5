// engine.hpp.
#include <algorithm>
#include <cstring>
#include <deque>

#include "api/access.h"
#include "api/guard.h"
#include "api/spaces.h"
#include "base/cancellation.h"
#include "base/fail.h"
#include "hone/engine.hpp"
#include "ops/text.h"
#include "plan/filter.h"

namespace hone {
namespace impl {
namespace {

// Other characters serve as separators in tags and in the option `engines`.
void require_plain(std::string_view word, std::string_view role) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || (c != 0 && std::strchr("_.+-", c) != nullptr);
  };
  if (word.empty() || !std::ranges::all_of(word, plain))
    invalid("'{}' cannot be {}: expected letters, digits and _ . + -", printable(word), role);
}

class UsersKernel final : public PlainConstantKernel {
 public:
  UsersKernel(hone::Kernel kernel, size_t b_bytes, void* own_queue)
      : PlainConstantKernel(b_bytes), kernel_(std::move(kernel)), own_queue_(own_queue) {
    if (!kernel_.run) invalid("the engine built a kernel without a run");
  }

  size_t workspace_size() const override { return kernel_.workspace_size; }

  void run(const Launch& launch) const override {
    std::array<Binding, uid::scale + 1> tensors{};
    for (int64_t id = 0; id < std::ssize(tensors); ++id)
      tensors[id] = {id, launch.tensors[id].data, launch.tensors[id].offset};
    const Operands operands{tensors,
                            {0, launch.workspace.data, launch.workspace.offset},
                            launch.queue != nullptr ? launch.queue : own_queue_};
    // A user's kernel expects every one of its tasks to run, and no exception but its own.
    Cancellation::run({}, [&] { kernel_.run(operands); });
  }

 private:
  const hone::Kernel kernel_;
  void* const own_queue_;
};

// A knob's value in a Config is its place in the user's list.
class UsersFamily final : public Family {
 public:
  UsersFamily(const hone::Engine& engine, hone::Problem problem, const hone::Space& given, void* queue)
      : engine_(engine),
        problem_(std::move(problem)),
        searched_(dimensions_of(given), {}),
        conditions_(conditions_of(given)),
        queue_(queue) {
    constexpr double kMostCombinations = 1e6;  // The planner lists them.
    if (given.knobs.size() > kMostKnobs || searched_.size().combinations > kMostCombinations)
      invalid("it may have {} knobs and {} combinations for a problem", kMostKnobs, kMostCombinations);
    std::vector<Knob> knobs;
    for (const Dimension& dimension : searched_.dimensions()) {
      require_plain(dimension.name, "a knob's name");
      Knob& knob = knobs.emplace_back(Knob{.name = dimension.name, .values = {}, .shown = Knob::always});
      std::vector<std::string_view>& labels = labels_.emplace_back();
      for (const Value& value : dimension.values) {
        knob.values.push_back(std::ssize(labels));
        require_plain(labels.emplace_back(texts_.emplace_back(text_of(value))), "a knob's value");
      }
      knob.labels = labels;
    }
    space_ = KnobSpace(std::move(knobs));
  }

  const KnobSpace& space() const override { return space_; }

  // A user's engine has no cost model. This high estimate keeps its candidates in order, after hone's own.
  std::optional<double> estimate(const Config& config, bool /*cold_constants*/) const override {
    constexpr double kGloom = 1e9;
    double place = 0;
    for (size_t i = 0; i < labels_.size(); ++i) place = place * double(labels_[i].size()) + double(config[i]);
    const bool admitted = std::ranges::all_of(
        conditions_, [point = point_of(config)](const Condition& each) { return each.holds(point); });
    return admitted ? std::optional(kGloom + place) : std::nullopt;
  }

  std::optional<Config> default_config(bool cold_constants,
                                       const std::function<bool(const Config&)>& admits) const override {
    return space_.find_if([&](const Config& config) { return estimate(config, cold_constants) && admits(config); });
  }

  std::unique_ptr<Kernel> build(const Config& config) const override {
    return std::make_unique<UsersKernel>(engine_.build(problem_, configuration_at(searched_, point_of(config))),
                                         problem_.bytes(uid::b), queue_);
  }

 private:
  Point point_of(const Config& config) const { return {config.begin(), config.begin() + std::ssize(labels_)}; }

  const hone::Engine& engine_;
  const hone::Problem problem_;
  const Space searched_;  // Without the conditions, which may leave nothing of it.
  const std::vector<Condition> conditions_;
  void* const queue_;
  std::deque<std::string> texts_;
  std::deque<std::vector<std::string_view>> labels_;
  KnobSpace space_;
};

class UsersEngine final : public Engine {
 public:
  UsersEngine(hone::Engine engine, const Device& device)
      : engine_(std::move(engine)),
        threads_{run_tasks, const_cast<Device*>(&device)},
        queue_(device.is_accelerator() ? device.queue() : &threads_),
        info_{.name = engine_.name,
              .summary = "added by the program",
              .version = engine_.version,
              .vendor = true,
              .exact = engine_.exact} {}

  const EngineInfo& info() const override { return info_; }

  std::unique_ptr<Family> family(const Problem& problem) const override {
    if (!problem.is_plain_product()) return nullptr;  // The interface promises convolutions and matrix products.
    const hone::Problem shown(canonical_text(problem));
    return at_place("the engine " + engine_.name, [&] {
      const std::optional<hone::Space> given = engine_.space(shown);
      const bool applies =
          given && std::ranges::none_of(given->knobs, [](const hone::Knob& knob) { return knob.values.empty(); });
      return applies ? std::make_unique<UsersFamily>(engine_, shown, *given, queue_) : nullptr;
    });
  }

 private:
  static void run_tasks(void* device, int64_t count, void (*task)(void*, int64_t), void* data) {
    static_cast<const Device*>(device)->host_parallel(count, [&](int64_t index) { task(data, index); });
  }

  const hone::Engine engine_;
  hone_parallel_for threads_;
  void* const queue_;
  const EngineInfo info_;
};

}  // namespace
}  // namespace impl

void add_engine(const Context& context, Engine engine) {
  impl::guarded([&] {
    impl::Context& state = *impl::Access::state(context);
    impl::require_plain(engine.name, "an engine's name");
    if (!engine.space || !engine.build) impl::invalid("the engine {} needs both space and build", engine.name);
    if (impl::is_reserved(*state.device, engine.name))
      impl::invalid("hone uses the engine name '{}' itself", engine.name);
    state.added_engines.add(std::make_unique<impl::UsersEngine>(std::move(engine), *state.device));
  });
}

}  // namespace hone
