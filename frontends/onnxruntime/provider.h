// The provider of one session.
//
// ONNX Runtime, the host, first offers a graph, and then has the claimed regions compiled. It cannot take a node back,
// so everything that may refuse a node happens in the first step.
// 1. survey.h translates the whole graph once, with its symbolic sizes open. That tells which nodes hone can run, and
//    forecasts the shape of every value, and the elements of those that are shapes themselves. So a region knows what
//    was computed in front of the host's nodes that feed it.
// 2. claims.h joins those nodes into regions, and gains.h says which of them are left to the host all the same.
// 3. Each region becomes a FusedNode, whose plans are in region_plans.h. Its Signature says how a call's tensors give
//    the named sizes, and every call is checked against it.
//
// The host simplifies a model before hone sees it, so a layer may differ in its epilogue or its strides from the one
// that `hone tune` saw. The stored choice is then fitted to it, which mode=frozen accepts.
//
// hone's own threads only tune and pack, and are ended once that is done. Calls run on the host's (session_threads.h).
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
