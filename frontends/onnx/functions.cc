#include "frontends/onnx/functions.h"

#include <onnx/common/proto_util.h>
#include <onnx/defs/attr_proto_util.h>
#include <onnx/inliner/inliner.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "base/fail.h"
#include "base/words.h"

namespace hone::impl::onnx_reader {
namespace {

using NodeProtos = google::protobuf::RepeatedPtrField<onnx::NodeProto>;
using Functions = std::map<std::string, const onnx::FunctionProto*>;

constexpr int kMostCallDepth = 100;
// Functions that call each other twice grow without bound. A kilobyte of constants costs as much as a node.
constexpr double kMostAddedNodes = 500'000, kBytesOfNode = 1024;
constexpr std::string_view kNameKey = "hone.name";

// The operators of kMarkDomain. The first has the attributes `opset` and `call`, which names the node that it replaces.
constexpr std::string_view kEnterMark = "Enter", kLeaveMark = "Leave";

std::string given_name(const onnx::NodeProto& node) {
  for (const auto& note : node.metadata_props()) {
    if (note.key() == kNameKey) return note.value();
  }
  return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
}

// The version of the standard operators, or 0 if there is none.
int opset_of(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
  for (const auto& opset : imports) {
    if (is_standard(opset.domain())) return static_cast<int>(std::clamp<int64_t>(opset.version(), 1, 1000));
  }
  return 0;
}

// The size of nodes once they are inlined. A function may be given a graph, which it then copies at each reference.
struct Growth {
  double nodes = 0, references = 0;
};

// NOLINTBEGIN(misc-no-recursion): graphs nest as deeply as the file lets them, and calls to kMostCallDepth.
class GrowthCounter {
 public:
  explicit GrowthCounter(const Functions& functions) : functions_(functions) {}

  Growth of_nodes(const NodeProtos& nodes, int depth) {
    Growth sum;
    for (const auto& node : nodes) {
      Growth arguments;
      for (const auto& attribute : node.attribute()) {
        add(arguments, of_nodes(attribute.g().node(), depth));
        for (const auto& graph : attribute.graphs()) add(arguments, of_nodes(graph.node(), depth));
        if (!attribute.ref_attr_name().empty()) ++arguments.references;
      }
      const auto callee = functions_.find(onnx::GetCalleeId(node));
      const Growth own = callee != functions_.end() ? of_function(*callee->second, depth + 1) : Growth{1, 1};
      const double bytes = depth > 0 ? double(node.ByteSizeLong()) : 0;
      add(sum,
          {own.nodes + bytes / kBytesOfNode + own.references * arguments.nodes, own.references * arguments.references});
    }
    return sum;
  }

 private:
  // It saturates, since infinity times zero is no number.
  static void add(Growth& sum, const Growth& more) {
    sum = {std::min(sum.nodes + more.nodes, 1e30), std::min(sum.references + more.references, 1e30)};
  }

  Growth of_function(const onnx::FunctionProto& function, int depth) {
    if (const auto found = known_.find(&function); found != known_.end()) return found->second;
    if (depth > kMostCallDepth) invalid("functions call themselves, or are nested more than {} deep", kMostCallDepth);
    return known_[&function] = of_nodes(function.node(), depth);
  }

  const Functions& functions_;
  std::map<const onnx::FunctionProto*, Growth> known_;
};

// Notes each node's name where the inliner leaves it alone, and gives each call what the inliner does not supply.
void prepare(NodeProtos& nodes, const Functions& functions) {
  for (auto& node : nodes) {
    const std::string name = given_name(node);
    auto& note = *node.add_metadata_props();
    note.set_key(std::string(kNameKey));
    note.set_value(name);
    for (auto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) prepare(*attribute.mutable_g()->mutable_node(), functions);
    }
    const auto callee = functions.find(onnx::GetCalleeId(node));
    if (callee == functions.end()) continue;
    // Of two attributes with one name the later counts, so the defaults go first.
    auto attributes = callee->second->attribute_proto();
    attributes.MergeFrom(node.attribute());
    *attributes.Add() = onnx::MakeAttribute(std::string(kNameKey), name);
    node.mutable_attribute()->Swap(&attributes);
  }
}
// NOLINTEND(misc-no-recursion)

onnx::NodeProto& add_mark(NodeProtos& nodes, std::string_view kind) {
  onnx::NodeProto& mark = *nodes.Add();
  mark.set_domain(std::string(kMarkDomain));
  mark.set_op_type(std::string(kind));
  return mark;
}

void mark_body(onnx::FunctionProto& function) {
  NodeProtos nodes;
  onnx::NodeProto& enter = add_mark(nodes, kEnterMark);
  *enter.add_attribute() = onnx::MakeAttribute("opset", int64_t{opset_of(function.opset_import())});
  *enter.add_attribute() = onnx::MakeRefAttribute("call", std::string(kNameKey), onnx::AttributeProto::STRING);
  nodes.MergeFrom(function.node());
  add_mark(nodes, kLeaveMark);
  function.mutable_node()->Swap(&nodes);
  function.clear_opset_import();
}

}  // namespace

void inline_functions(onnx::ModelProto& model) {
  if (model.functions().empty()) return;
  Functions functions;
  for (const auto& function : model.functions()) functions[onnx::GetFunctionImplId(function)] = &function;
  prepare(*model.mutable_graph()->mutable_node(), functions);
  for (auto& function : *model.mutable_functions()) {
    prepare(*function.mutable_node(), functions);
    mark_body(function);
  }
  const NodeProtos& nodes = model.graph().node();
  if (GrowthCounter(functions).of_nodes(nodes, 0).nodes - nodes.size() > kMostAddedNodes)
    invalid("inlining the model's functions would add more than {} nodes, where a call counts as two", kMostAddedNodes);
  try {
    onnx::inliner::InlineLocalFunctions(model);
  } catch (const std::runtime_error& error) {
    invalid("the model's functions cannot be inlined: {}", printable(error.what(), 400));
  }
}

CallStack::CallStack(const onnx::ModelProto& model) : frames_{{"", std::max(opset_of(model.opset_import()), 1)}} {}

bool CallStack::follow(const onnx::NodeProto& node) {
  if (node.domain() != kMarkDomain) return false;
  if (node.op_type() == kLeaveMark && frames_.size() > 1) frames_.pop_back();
  if (node.op_type() != kEnterMark) return true;
  Frame frame = frames_.back();
  for (const auto& attribute : node.attribute()) {
    if (attribute.name() == "call") frame.prefix += attribute.s() + "/";
    if (attribute.name() == "opset" && attribute.i() > 0) frame.opset = static_cast<int>(attribute.i());
  }
  frames_.push_back(std::move(frame));
  return true;
}

std::string CallStack::name_of(const onnx::NodeProto& node) const { return frames_.back().prefix + given_name(node); }

bool is_standard(const std::string& domain) { return onnx::IsOnnxDomain(domain); }

std::string qualified_op(const onnx::NodeProto& node) {
  return is_standard(node.domain()) ? node.op_type() : node.domain() + "." + node.op_type();
}

}  // namespace hone::impl::onnx_reader
