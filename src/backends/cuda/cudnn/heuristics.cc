#include "backends/cuda/cudnn/heuristics.h"

#include <algorithm>

#include "backends/cuda/cudnn/operations.h"
#include "base/log.h"

namespace hone::impl::cuda {
namespace {

constexpr int64_t kMostConfigurations = 24;  // From each mode.
constexpr int64_t kMostOfAList = 128;        // Of notes, or of a heuristic's results.
// CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, which the first headers of cuDNN 9 lack.
constexpr auto kHeuristicsDevice = static_cast<Descriptor::Name>(204);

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

// Nothing if the engine would take the inputs in less precision than the problem asks for.
std::optional<Offer> offer_of(const Problem& p, const Descriptor& config) {
  const Descriptor engine = config.get_one(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  const auto notes = engine.get<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, kMostOfAList);
  const auto has = [&](cudnnBackendNumericalNote_t note) { return std::ranges::count(notes, note) > 0; };
  const bool tensor_core = has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  if (has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) || (tensor_core && p.type_a == Type::f32)) return std::nullopt;
  // Both spread a NaN and their rounding errors over a tile, and neither takes that back as hone's own Winograd does.
  const bool transforms = has(CUDNN_NUMERICAL_NOTE_WINOGRAD) || has(CUDNN_NUMERICAL_NOTE_FFT);
  const bool loose = transforms || (has(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION) && p.acc != Type::f16);
  const bool loses_nan = only_clamps(p.act) && !has(CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP);
  const auto behaviour = engine.get<cudnnBackendBehaviorNote_t>(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, kMostOfAList);
  return Offer{.label = label_of(config, engine),
               .notes = (tensor_core ? kTensorCore : 0) | (transforms ? kWinograd : 0) | (loose ? kFastMath : 0) |
                        (has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) ? kNondeterministic : 0) |
                        (loses_nan ? kLosesNan : 0),
               .compiles = std::ranges::count(behaviour, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0,
               // Engine 0 is the textbook loop, except in graphs that only the fusing engines serve.
               .last_resort = engine.get_one<int64_t>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX) == 0 && !tensor_core,
               // Without tensor cores, it takes twice as long as cuBLASLt for a layer that is a plain product.
               .slowdown = !tensor_core && volume(p.conv.filter) == 1 ? 2.0 : 1.0};
}

// cuDNN refuses a graph, one mode for it, or one configuration, at any step and with any code.
void unless_refused(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    log_info(error.what());
  }
}

std::vector<Descriptor> configurations(const Cudnn& api, const CudnnTarget& target, const Descriptor& graph,
                                       cudnnBackendHeurMode_t mode) {
  Descriptor heuristics(api, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph).set(CUDNN_ATTR_ENGINEHEUR_MODE, mode);
  if (target.description) heuristics.set(kHeuristicsDevice, *target.description);
  return heuristics.finalize().get(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, kMostOfAList);
}

}  // namespace

std::vector<Offer> cudnn_offers(const Cudnn& api, const CudnnTarget& target, const Problem& problem, Type bias,
                                const std::function<Offer::Call(const Descriptor&)>& build) {
  std::vector<Offer> all;
  const auto add_mode = [&](const Descriptor& graph, cudnnBackendHeurMode_t mode) {
    int64_t taken = 0;
    for (const Descriptor& config : configurations(api, target, graph, mode)) {
      std::optional<Offer> offer;
      unless_refused([&] { offer = offer_of(problem, config); });
      if (!offer) continue;
      offer->build = [build, config] { return build(config); };
      all.push_back(std::move(*offer));
      if (++taken == kMostConfigurations) break;
    }
  };
  unless_refused([&] {
    const std::vector<Descriptor> operations = operations_of(api, problem, bias);
    if (operations.empty()) return;
    Descriptor graph(api, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    if (target.handle != nullptr) graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, target.handle);
    graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations).finalize();
    for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_B, CUDNN_HEUR_MODE_FALLBACK})
      unless_refused([&] { add_mode(graph, mode); });
  });
  return all;
}

}  // namespace hone::impl::cuda
