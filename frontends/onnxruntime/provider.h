// The provider of one session.
#pragma once

#include <memory>
#include <span>

#include "frontends/onnxruntime/survey.h"
#include "frontends/onnxruntime/workspaces.h"
#include "plan/context.h"

namespace hone::impl::provider {

inline constexpr const char* kProviderName = "HoneExecutionProvider";

class Provider final : public OrtEp {
 public:
  explicit Provider(const OrtSessionOptions* options);

 private:
  void claim(const OrtGraph* graph, OrtEpGraphSupportInfo* claims);
  void compile(std::span<const OrtGraph*> graphs, const OrtNode** fused_nodes, OrtNodeComputeInfo** results);

  const std::shared_ptr<Context> context_;
  Workspaces workspaces_;
  // Of the graph that was last offered. The host has each graph compiled before it offers the next.
  Survey survey_;
  std::vector<std::string> waiting_;  // The first output of each claimed node that is translated only when it runs.
};

}  // namespace hone::impl::provider
