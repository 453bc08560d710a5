#include "frontends/onnxruntime/provider.h"

#include <algorithm>
#include <numeric>

#include "backends/cpu/cpu_device.h"
#include "base/fail.h"
#include "base/words.h"
#include "frontends/onnxruntime/claims.h"
#include "frontends/onnxruntime/fused_node.h"
#include "frontends/onnxruntime/weight_keeper.h"

namespace hone::impl::provider {
namespace {

// The host keeps a provider's options among the session's settings, under ep.NAME.
std::string words_of(const OrtSessionOptions* options) {
  const std::string prefix = fmt::format("ep.{}.", lower_case(kProviderName));
  const Owned<OrtKeyValuePairs> settings(ask(host().GetSessionOptionsConfigEntries, options),
                                         host().ReleaseKeyValuePairs);
  const char* const* keys = nullptr;
  const char* const* values = nullptr;
  size_t count = 0;
  host().GetKeyValuePairs(settings.get(), &keys, &values, &count);
  std::string words;
  for (size_t i = 0; i < count; ++i) {
    if (const std::string_view key = keys[i]; key.starts_with(prefix))
      words += as_word(fmt::format("{}={}", key.substr(prefix.size()), values[i])) + ' ';
  }
  return words;
}

std::shared_ptr<Context> context_for(const OrtSessionOptions* session) {
  const std::string words = words_of(session);
  const Options options = context_options(words);
  if (options.device != "cpu") Word{"device", options.device}.refuse("the provider runs on the CPU alone");
  if (!options.tag.empty())
    Word{"tag", options.tag}.refuse("a tag names a candidate of one problem, and a model has many");
  auto context = std::make_shared<Context>(words);
  cpu::end_threads(*context->device);
  return context;
}

}  // namespace

Provider::Provider(const OrtSessionOptions* options)
    : OrtEp{}, context_(context_for(options)), workspaces_(*context_->device) {
  ort_version_supported = kApiVersion;
  GetName = [](const OrtEp*) noexcept { return kProviderName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
    return as_status([&] { static_cast<Provider*>(self)->claim(graph, claims); });
  };
  Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused_nodes, size_t count,
               OrtNodeComputeInfo** results, OrtNode** /*context_nodes*/) noexcept {
    return as_status([&] { static_cast<Provider*>(self)->compile({graphs, count}, fused_nodes, results); });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** nodes, size_t count) noexcept {
    for (OrtNodeComputeInfo* node : std::span(nodes, count)) delete static_cast<FusedNode*>(node);
  };
}

void Provider::claim(const OrtGraph* graph, OrtEpGraphSupportInfo* claims) {
  const HostGraph offered(graph);
  survey_ = Survey(offered);
  waiting_.clear();
  const OrtNodeFusionOptions fusion{.ort_version_supported = kApiVersion, .drop_constant_initializers = true};
  for (const std::vector<size_t>& members : claims_on(offered, survey_, *context_)) {
    std::vector<const OrtNode*> nodes(members.size());
    std::ranges::transform(members, nodes.begin(), [&](size_t member) { return offered.nodes[member].handle; });
    check(host().GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(claims, nodes.data(), nodes.size(), &fusion));
    if (!survey_.obstacles[members[0]].empty()) waiting_.push_back(offered.nodes[members[0]].source.outputs.at(0));
  }
}

void Provider::compile(std::span<const OrtGraph*> graphs, const OrtNode** fused_nodes, OrtNodeComputeInfo** results) {
  std::vector<std::unique_ptr<FusedNode>> nodes;
  WeightKeeper keeper;
  for (size_t i = 0; i < graphs.size(); ++i) {
    const HostGraph claimed(graphs[i], &keeper);
    std::vector<size_t> all(claimed.nodes.size());
    std::iota(all.begin(), all.end(), 0);
    Region region(claimed, all, output_names(fused_nodes[i]));
    const bool waits = std::ranges::count(waiting_, region.nodes.at(0).outputs.at(0)) > 0;
    std::optional<Signature> signature = waits ? std::nullopt : survey_.signature_of(region);
    nodes.push_back(
        std::make_unique<FusedNode>(fused_nodes[i], context_, workspaces_, std::move(region), std::move(signature)));
    if (!keeper.keeps_all()) nodes.back()->pack_weights();
  }
  survey_ = {};
  cpu::end_threads(*context_->device);
  std::ranges::transform(nodes, results, [](std::unique_ptr<FusedNode>& node) { return node.release(); });
}

}  // namespace hone::impl::provider
