// A graph of operations. It grows by appending, so it is valid at every moment and its nodes are in running order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "graph/size.h"
#include "graph/tensor_table.h"
#include "ops/graph/op.h"

namespace hone::impl {

constexpr size_t kMostAxes = 8;
// Of tensors and outputs together. Nothing recurses over a graph, so they may all lie in one chain. Planning takes
// about 6 KB for each.
constexpr size_t kMostTensors = 250'000;
// Throws if a graph of so many tensors and outputs would be too large.
void require_few_tensors(size_t count);

// The type is one of f64, f32, f16, bf16, s64, s32, s8, u8 and boolean.
struct TensorType {
  Type type = Type::f32;
  Shape shape = {};

  bool operator==(const TensorType&) const = default;
};

// An index into Graph::tensors().
using TensorId = size_t;

struct GraphTensor : TensorType {
  std::string name;
  std::optional<size_t> producer;  // An index into Graph::nodes(). Inputs and constants have none.
};

struct GraphNode {
  Op op;
  std::vector<TensorId> inputs, outputs;
};

// A tensor as the caller knows it. A tensor without a port is virtual.
struct Port {
  int64_t uid;
  Role role;
  std::string name;
  TensorId tensor;
  Shape strides;  // In elements, one for each axis. None is negative, and those of an output keep its elements apart.
};

// What may be left to the graph when a port is added.
struct PortOptions {
  Shape strides = {};  // Dense if empty.
  int64_t uid = 0;     // If 0, the lowest positive number that is free.
};

// What a shape rule needs of the named sizes, but could not prove for all their values.
struct SizeCondition {
  Size slack;                // It must not be negative.
  std::string message;       // It names the operation.
  bool is_equation = false;  // Whether another condition says that it must not be positive either.
};

// Those of a tensor [N, C, axes] without gaps whose channels are the innermost.
Shape channels_last_strides(const Shape& shape);

// Every error is Status::invalid and names the operation or the tensor. After one, the graph is as it was.
// A name may be empty, and is then made up. Names are unique, and hold no '=' or control character. An
// operation's output whose name was made up gets another if that name is asked for later.
class Graph {
 public:
  Size add_size(const NamedSize& size);
  // Its sizes become those of `other`, which must be the first that it gets. Where the operations of `other` need two
  // sizes to be equal, the tensors that are added here have one for both. So it suits only values that `other` accepts.
  void adopt_sizes(const Graph& other);
  TensorId add_input(std::string name, TensorType type, PortOptions options = {});
  // Its shape is fixed, and its elements are given to the plan.
  TensorId add_constant(std::string name, TensorType type, PortOptions options = {});
  // Returns the outputs, for which `names` are.
  std::vector<TensorId> add_node(Op op, std::vector<TensorId> inputs, std::vector<std::string> names = {});
  // The same, for an operation with one output.
  TensorId add(Op op, std::vector<TensorId> inputs, std::string name = {});
  // Any tensor may be an output, also more than once. The port is named as the tensor by default. Returns the uid.
  int64_t add_output(TensorId tensor, std::string name = {}, PortOptions options = {});

  const std::vector<NamedSize>& sizes() const { return sizes_; }
  const std::vector<GraphTensor>& tensors() const { return tensors_; }
  const GraphTensor& tensor(TensorId id) const { return tensors_[id]; }
  const std::vector<GraphNode>& nodes() const { return nodes_; }
  // In the order in which they were added.
  const std::vector<Port>& ports() const { return ports_; }
  // Null if there is none.
  const Port* find_port(int64_t uid) const;
  std::optional<TensorId> find_tensor(std::string_view name) const;
  // "conv 'layer1'", for messages. A node is named as its first output.
  std::string label_of(const GraphNode& node) const;

  // Throws unless the values lie in their ranges and suit every operation and every port's strides.
  void require_valid(const SizeValues& values) const;
  // "batch=4 tokens=77". Parsing demands a value in its range for each named size whose ends differ.
  std::string sizes_text(const SizeValues& values) const;
  SizeValues parse_sizes(std::string_view text) const;

 private:
  void require_room(size_t count) const;
  void require_free_name(const std::string& name) const;
  std::string made_up_name(std::string_view keyword, TensorId tensor) const;
  // Its name is free, or that of a tensor whose name was made up, which then gets another.
  TensorId append_tensor(GraphTensor tensor, bool has_made_up_name);
  TensorId add_source(Role role, std::string name, TensorType type, PortOptions options);
  // Checks the options, and fills in what they leave open.
  void complete(PortOptions& options, Role role, const Shape& shape, std::vector<SizeCondition>& conditions) const;
  void simplify(Shape& shape) const;
  void append_port(Port port);
  void append_conditions(std::string_view label, std::vector<SizeCondition> conditions);

  std::vector<NamedSize> sizes_;
  std::vector<GraphTensor> tensors_;
  std::vector<GraphNode> nodes_;
  std::vector<Port> ports_;
  std::vector<SizeCondition> conditions_;
  std::unordered_map<std::string, size_t> conditions_by_slack_;
  std::vector<SizeReplacement> replacements_;  // They are made in this order.
  std::vector<bool> has_made_up_name_;         // For each tensor.
  std::unordered_map<std::string, TensorId> tensors_by_name_;
  std::unordered_map<int64_t, size_t> ports_by_uid_;
  int64_t lowest_free_uid_ = 1;
  size_t output_count_ = 0;
  bool is_derived_ = false;  // By adopt_sizes(). It may outgrow the limit, as its original has kept it.
};

}  // namespace hone::impl
