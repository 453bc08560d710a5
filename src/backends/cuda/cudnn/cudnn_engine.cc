// The engine `cudnn`: the engine configurations that its heuristics name.
#include <algorithm>
#include <mutex>

#include "backends/cuda/cudnn/operations.h"
#include "backends/cuda/driver.h"
#include "backends/cuda/vendors.h"
#include "base/fail.h"
#include "base/log.h"

namespace hone::impl::cuda {
namespace {

constexpr int64_t kMostConfigurations = 24;  // From each mode.
constexpr int64_t kMostOfAList = 128;        // Of notes, or of a heuristic's results.

// As cuDNN's front end writes them: "eng34_k2=1_k14=3".
std::string label_of(const Descriptor& config, const Descriptor& engine) {
  std::vector<std::pair<int, int64_t>> knobs;
  for (const Descriptor& choice :
       config.get(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, CUDNN_KNOB_TYPE_COUNTS)) {
    knobs.emplace_back(choice.get_one<cudnnBackendKnobType_t>(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE),
                       choice.get_one<int64_t>(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE));
  }
  std::ranges::sort(knobs);
  std::string label = fmt::format("eng{}", engine.get_one<int64_t>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX));
  for (const auto& [type, value] : knobs) label += fmt::format("_k{}={}", type, value);
  return label;
}

// Nothing if the engine would compute in less precision than the problem asks for.
std::optional<Offer> offer_of(const Problem& p, const Descriptor& config) {
  const Descriptor engine = config.get_one(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  const auto notes = engine.get<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, kMostOfAList);
  const auto has = [&](cudnnBackendNumericalNote_t note) { return std::ranges::count(notes, note) > 0; };
  const bool tensor_core = has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  if (has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) || (tensor_core && p.type_a == Type::f32)) return std::nullopt;
  if (has(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION) && p.acc != Type::f16) return std::nullopt;
  // Both spread a NaN and their rounding errors over a tile, and neither takes that back as hone's own Winograd does.
  const bool transforms = has(CUDNN_NUMERICAL_NOTE_WINOGRAD) || has(CUDNN_NUMERICAL_NOTE_FFT);
  const bool nondeterministic = has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC);
  const bool clamps = p.act == Activation::relu || p.act == Activation::relu6;
  // cuDNN may approximate a function that it fuses, so any but these is checked before it is used untuned.
  const bool trusted = p.act == Activation::none || p.act == Activation::silu || p.act == Activation::gelu ||
                       (clamps && has(CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP));
  return Offer{label_of(config, engine),
               (tensor_core ? kTensorCore : 0) | (transforms ? kWinograd | kFastMath : 0) |
                   (nondeterministic ? kNondeterministic : 0),
               transforms || !trusted,
               {}};
}

// cuDNN refuses a graph, one mode for it, or one configuration, at any step and with any code.
void unless_refused(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    log_info(error.what());
  }
}

class CudnnEngine final : public Engine {
 public:
  explicit CudnnEngine(const Host& host) : host_(host), api_(host.folder) {
    const Driver::Current current(host.driver);
    cudnnHandle_t handle = nullptr;
    api_.check(api_.cudnnCreate(&handle), "cudnnCreate");
    handle_.reset(handle, [this](cudnnHandle_t own) { host_.driver.quietly([&] { api_.cudnnDestroy(own); }); });
    info_ = vendor_info("cudnn", "cuDNN", api_.cudnnGetVersion());
  }

  const EngineInfo& info() const override { return info_; }

  std::unique_ptr<Family> family(const Problem& problem) const override {
    return make_vendor_family(host_, problem, [this](const Problem& p, Type bias) { return offers(p, bias); });
  }

 private:
  std::vector<Offer> offers(const Problem& p, Type bias) const {
    const std::lock_guard lock(mutex_);
    const Driver::Current current(host_.driver);
    std::vector<Offer> all;
    unless_refused([&] {
      const std::vector<Descriptor> operations = operations_of(api_, p, bias);
      if (operations.empty()) return;
      Descriptor graph(api_, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
      graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations)
          .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, handle_.get())
          .finalize();
      for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_B, CUDNN_HEUR_MODE_FALLBACK}) {
        unless_refused([&] { add_offers(p, graph, mode, all); });
      }
    });
    return all;
  }

  void add_offers(const Problem& p, const Descriptor& graph, cudnnBackendHeurMode_t mode,
                  std::vector<Offer>& all) const {
    Descriptor heuristics(api_, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph).set(CUDNN_ATTR_ENGINEHEUR_MODE, mode).finalize();
    int64_t taken = 0;
    for (const Descriptor& config :
         heuristics.get(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, kMostOfAList)) {
      if (taken == kMostConfigurations) break;
      std::optional<Offer> offer;
      unless_refused([&] { offer = offer_of(p, config); });
      if (!offer) continue;
      ++taken;
      if (std::ranges::count(all, offer->label, &Offer::label) > 0) continue;
      offer->build = [this, config, ids = used_uids(p)] { return build(config, ids); };
      all.push_back(std::move(*offer));
    }
  }

  Offer::Call build(const Descriptor& config, const std::vector<int64_t>& ids) const {
    const std::lock_guard lock(mutex_);
    const Driver::Current current(host_.driver);
    Descriptor plan(api_, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, handle_.get())
        .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config)
        .finalize();
    return {size_t(plan.get_one<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)),
            [this, plan, ids](const Launch& launch) { enqueue(plan, ids, launch); }};
  }

  void enqueue(const Descriptor& plan, const std::vector<int64_t>& ids, const Launch& launch) const {
    std::vector<void*> pointers(ids.size());
    std::ranges::transform(ids, pointers.begin(), [&](int64_t id) { return launch.tensors[id].pointer(); });
    const Driver::Current current(host_.driver);
    Descriptor pack(api_, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids).set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, pointers);
    pack.set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, static_cast<void*>(launch.workspace.pointer())).finalize();
    const std::lock_guard lock(mutex_);
    api_.check(api_.cudnnSetStream(handle_.get(), host_.driver.stream(launch.queue)), "cudnnSetStream");
    api_.check(api_.cudnnBackendExecute(handle_.get(), plan.handle(), pack.handle()), "cudnnBackendExecute");
  }

  const Host host_;
  const Cudnn api_;
  std::shared_ptr<cudnnContext> handle_;
  mutable std::mutex mutex_;  // A handle serves one thread at a time.
  EngineInfo info_;
};

}  // namespace

std::unique_ptr<Engine> load_cudnn(const Host& host) { return std::make_unique<CudnnEngine>(host); }

}  // namespace hone::impl::cuda
