#include "ops/graph/graph.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <unordered_set>
#include <utility>

#include "base/fail.h"
#include "ops/graph/definition.h"

namespace hone::impl {
namespace {

constexpr size_t kMostNamedSizes = 256;

std::string graph_label(std::string_view keyword, std::string_view name) {
  return name.empty() ? std::string(keyword) : fmt::format("{} '{}'", keyword, printable(name));
}

std::string_view port_keyword(Role role) {
  return role == Role::input ? "input" : role == Role::output ? "output" : "constant";
}

void require_fit_name(std::string_view name) {
  if (std::ranges::any_of(name, [](unsigned char c) { return c == '=' || c < 0x20 || c == 0x7F; }))
    invalid("a name may hold no '=' or control character");
}

// Each axis must step over all that the axes of smaller strides span.
void require_elements_apart(const std::vector<int64_t>& extents, const std::vector<int64_t>& strides) {
  if (std::ranges::find(extents, 0) != extents.end()) return;
  std::vector<size_t> axes(extents.size());
  std::iota(axes.begin(), axes.end(), size_t{0});
  std::ranges::sort(axes, {}, [&](size_t axis) { return strides[axis]; });
  int64_t span = 1;
  for (const size_t axis : axes) {
    if (extents[axis] > 1 && strides[axis] < span)
      invalid("the strides {} do not keep the elements of [{}] apart", fmt::join(strides, ","),
              fmt::join(extents, ","));
    span += (extents[axis] - 1) * strides[axis];
  }
}

// "; its inputs are x: f32[batch,3], w: f32[3,8]", to follow a shape rule's message.
std::string inputs_note(const Graph& graph, std::span<const TensorId> inputs) {
  constexpr size_t kMostShown = 8;
  std::string note;
  for (const TensorId id : inputs.first(std::min(inputs.size(), kMostShown))) {
    const GraphTensor& tensor = graph.tensor(id);
    note += !note.empty() ? ", " : inputs.size() == 1 ? "; its input is " : "; its inputs are ";
    note += fmt::format("'{}' {}[{}]", printable(tensor.name), name(tensor.type), shape_text(tensor.shape));
  }
  return inputs.size() > kMostShown ? note + ", ..." : note;
}

void require_size_in_range(const NamedSize& size, int64_t value) {
  if (value < size.least || value > size.most)
    invalid("{}={} lies outside its range, {}", size.name, value, size_text(size.least, size.most));
}

// A size that overflows breaks a condition as well.
bool is_met(const SizeCondition& condition, const SizeValues& values) {
  try {
    return condition.slack.at(values) >= 0;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void require_few_tensors(size_t count) {
  if (count > kMostTensors) invalid("a graph has at most {} tensors and outputs", kMostTensors);
}

Shape channels_last_strides(const Shape& shape) {
  if (shape.size() < 3) invalid("channels last needs 3 or more axes, not {}", shape.size());
  Shape stored = shape;
  std::rotate(stored.begin() + 1, stored.begin() + 2, stored.end());
  Shape strides = dense_strides(stored);
  std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  return strides;
}

Size Graph::add_size(const NamedSize& size) {
  at_place(graph_label("size", size.name), [&] {
    const auto in_word = [](unsigned char c) { return c < 0x80 && (std::isalnum(c) != 0 || c == '_'); };
    if (size.name.empty() || !std::ranges::all_of(size.name, in_word) || std::isdigit(size.name[0]) != 0)
      invalid("its name must consist of letters, digits and underscores, and not start with a digit");
    if (std::ranges::find(sizes_, size.name, &NamedSize::name) != sizes_.end()) invalid("it is defined twice");
    if (size.least < 0 || size.least > size.most || size.most > kMostGraphElements)
      invalid("{}..{} is no range from 0 to 2^48 with the smaller end first", size.least, size.most);
    if (sizes_.size() == kMostNamedSizes) invalid("a graph has at most {} named sizes", kMostNamedSizes);
  });
  Size result(size, sizes_.size());
  sizes_.push_back(size);
  return result;
}

void Graph::adopt_sizes(const Graph& other) {
  is_derived_ = true;
  for (const NamedSize& size : other.sizes_) add_size(size);
  // Named sizes go first, as they change the variables that hold them.
  for (const bool only_names : {true, false}) {
    for (const SizeCondition& condition : other.conditions_) {
      if (!condition.is_equation) continue;
      Shape zero{condition.slack};
      simplify(zero);
      const std::optional<SizeReplacement> solution = zero[0].solved();
      if (solution && (!only_names || solution->variable.is_named())) replacements_.push_back(*solution);
    }
  }
}

void Graph::simplify(Shape& shape) const {
  for (const SizeReplacement& replacement : replacements_) {
    for (Size& size : shape) size = size.replaced(replacement);
  }
}

void Graph::require_room(size_t count) const {
  if (!is_derived_) require_few_tensors(tensors_.size() + output_count_ + count);
}

void Graph::require_free_name(const std::string& name) const {
  require_fit_name(name);
  const std::optional<TensorId> holder = find_tensor(name);
  if (holder && !(has_made_up_name_[*holder] && tensors_[*holder].producer))
    invalid("the name '{}' is defined twice", printable(name));
}

std::string Graph::made_up_name(std::string_view keyword, TensorId tensor) const {
  std::string name = fmt::format("{}_{}", keyword.substr(0, keyword.find(':')), tensor);
  while (tensors_by_name_.contains(name)) name += '_';
  return name;
}

TensorId Graph::append_tensor(GraphTensor tensor, bool has_made_up_name) {
  const TensorId id = tensors_.size();
  const auto [place, is_new] = tensors_by_name_.emplace(tensor.name, id);
  if (!is_new) {
    const TensorId holder = std::exchange(place->second, id);
    std::string& name = tensors_[holder].name;
    while (tensors_by_name_.contains(name)) name += '_';
    tensors_by_name_.emplace(name, holder);
  }
  tensors_.push_back(std::move(tensor));
  has_made_up_name_.push_back(has_made_up_name);
  return id;
}

void Graph::complete(PortOptions& options, Role role, const Shape& shape,
                     std::vector<SizeCondition>& conditions) const {
  if (options.uid < 0) invalid("a uid must be positive, not {}", options.uid);
  if (const Port* other = find_port(options.uid))
    invalid("the uid {} is already that of {}", options.uid, graph_label(port_keyword(other->role), other->name));
  if (options.uid == 0) options.uid = lowest_free_uid_;
  if (options.strides.empty()) {
    options.strides = dense_strides(shape);
    return;
  }
  simplify(options.strides);
  const Shape& strides = options.strides;
  if (strides.size() != shape.size()) invalid("it has {} axes but {} strides", shape.size(), strides.size());
  if (role == Role::constant && !is_fixed(strides)) invalid("the strides of a constant must be fixed numbers");
  ShapeRule rule;
  double span = 1;
  Size open_span = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Size &extent = shape[axis], &stride = strides[axis];
    rule.require(stride, "the stride {} is negative", stride);
    if (!stride.is_open() && stride.most() > kMostGraphElements) invalid("the stride {} is over 2^48", stride);
    if (extent.is_open() || stride.is_open()) {
      open_span = open_span + (extent - 1) * stride;
    } else {
      span += double(std::max<int64_t>(extent.most() - 1, 0)) * double(stride.most());
    }
  }
  rule.require(kMostGraphElements - open_span, "the strides {} span over 2^48 elements", shape_text(strides));
  if (span > double(kMostGraphElements)) invalid("the strides {} span over 2^48 elements", shape_text(strides));
  if (role == Role::output && is_fixed(shape) && is_fixed(strides))
    require_elements_apart(evaluate(shape, {}), evaluate(strides, {}));
  conditions.insert(conditions.end(), rule.conditions().begin(), rule.conditions().end());
}

void Graph::append_port(Port port) {
  ports_by_uid_.emplace(port.uid, ports_.size());
  ports_.push_back(std::move(port));
  while (ports_by_uid_.contains(lowest_free_uid_)) ++lowest_free_uid_;
}

void Graph::append_conditions(std::string_view label, std::vector<SizeCondition> conditions) {
  for (SizeCondition& each : conditions) {
    const auto [known, is_new] = conditions_by_slack_.try_emplace(each.slack.text(), conditions_.size());
    if (is_new) conditions_.push_back({std::move(each.slack), fmt::format("{}: {}", label, each.message)});
    conditions_[known->second].is_equation |= each.is_equation;
  }
}

TensorId Graph::add_source(Role role, std::string name, TensorType type, PortOptions options) {
  const bool is_made_up = name.empty();
  if (is_made_up) name = made_up_name(port_keyword(role), tensors_.size());
  const std::string label = graph_label(port_keyword(role), name);
  ShapeRule rule;
  simplify(type.shape);
  at_place(label, [&] {
    require_room(1);
    require_free_name(name);
    if (role == Role::constant && !is_fixed(type.shape))
      invalid("the shape of a constant must be fixed numbers, not [{}]", shape_text(type.shape));
    rule.add_output(type.type, type.shape);
    complete(options, role, type.shape, rule.conditions());
  });
  const TensorId id = append_tensor({std::move(type), name, std::nullopt}, is_made_up);
  append_port({options.uid, role, std::move(name), id, std::move(options.strides)});
  append_conditions(label, std::move(rule.conditions()));
  return id;
}

TensorId Graph::add_input(std::string name, TensorType type, PortOptions options) {
  return add_source(Role::input, std::move(name), std::move(type), std::move(options));
}

TensorId Graph::add_constant(std::string name, TensorType type, PortOptions options) {
  return add_source(Role::constant, std::move(name), std::move(type), std::move(options));
}

std::vector<TensorId> Graph::add_node(Op op, std::vector<TensorId> inputs, std::vector<std::string> names) {
  const std::string keyword = keyword_of(op);
  const auto label = [&] { return graph_label(keyword, names.empty() ? "" : names[0]); };
  std::vector<const TensorType*> types;
  for (const TensorId id : inputs) {
    if (id >= tensors_.size()) invalid("{}: input {} is no tensor of this graph", label(), types.size() + 1);
    types.push_back(&tensors_[id]);
  }
  ShapeRule rule(std::move(types));
  try {
    std::visit([&](const auto& each) { op_definition(each).infer(each, rule); }, op);
  } catch (const Error& error) {
    invalid("{}: {}{}", label(), error.what(), inputs_note(*this, inputs));
  }
  const size_t count = rule.outputs().size();
  try {
    require_room(count);
    if (!names.empty() && names.size() != count)
      invalid("it has {} output{}, not {}", count, count == 1 ? "" : "s", names.size());
    std::unordered_set<std::string_view> seen;
    for (const std::string& name : names) {
      require_free_name(name);
      if (count > 1 && !name.empty() && !seen.insert(name).second)
        invalid("the name '{}' is defined twice", printable(name));
    }
  } catch (const Error& error) {
    invalid("{}: {}", label(), error.what());
  }

  names.resize(count);
  std::vector<TensorId> outputs;
  for (size_t i = 0; i < count; ++i) {
    const bool is_made_up = names[i].empty();
    if (is_made_up) names[i] = made_up_name(keyword, tensors_.size());
    simplify(rule.outputs()[i].shape);
    outputs.push_back(append_tensor({std::move(rule.outputs()[i]), names[i], nodes_.size()}, is_made_up));
  }
  if (!rule.conditions().empty()) append_conditions(label(), std::move(rule.conditions()));
  nodes_.push_back({std::move(op), std::move(inputs), outputs});
  return outputs;
}

TensorId Graph::add(Op op, std::vector<TensorId> inputs, std::string name) {
  return add_node(std::move(op), std::move(inputs), {std::move(name)})[0];
}

int64_t Graph::add_output(TensorId tensor, std::string name, PortOptions options) {
  if (tensor >= tensors_.size()) invalid("{}: this is no tensor of the graph", graph_label("output", name));
  if (name.empty()) name = tensors_[tensor].name;
  const std::string label = graph_label("output", name);
  std::vector<SizeCondition> conditions;
  at_place(label, [&] {
    require_room(1);
    require_fit_name(name);
    complete(options, Role::output, tensors_[tensor].shape, conditions);
  });
  append_port({options.uid, Role::output, std::move(name), tensor, std::move(options.strides)});
  append_conditions(label, std::move(conditions));
  ++output_count_;
  return options.uid;
}

const Port* Graph::find_port(int64_t uid) const {
  const auto found = ports_by_uid_.find(uid);
  return found == ports_by_uid_.end() ? nullptr : &ports_[found->second];
}

std::optional<TensorId> Graph::find_tensor(std::string_view name) const {
  const auto found = tensors_by_name_.find(std::string(name));
  return found == tensors_by_name_.end() ? std::nullopt : std::optional(found->second);
}

std::string Graph::label_of(const GraphNode& node) const {
  return graph_label(keyword_of(node.op), tensors_[node.outputs[0]].name);
}

void Graph::require_valid(const SizeValues& values) const {
  if (values.size() != sizes_.size()) invalid("the graph has {} named sizes, not {}", sizes_.size(), values.size());
  for (size_t i = 0; i < values.size(); ++i) require_size_in_range(sizes_[i], values[i]);
  at_place(values.empty() ? "" : "at " + sizes_text(values), [&] {
    for (const SizeCondition& condition : conditions_) {
      if (!is_met(condition, values)) invalid("{}", condition.message);
    }
    for (const Port& port : ports_) {
      if (port.role != Role::output) continue;
      at_place(graph_label("output", port.name), [&] {
        require_elements_apart(evaluate(tensors_[port.tensor].shape, values), evaluate(port.strides, values));
      });
    }
  });
}

std::string Graph::sizes_text(const SizeValues& values) const {
  std::string text;
  for (size_t i = 0; i < sizes_.size(); ++i)
    text += fmt::format("{}{}={}", i == 0 ? "" : " ", sizes_[i].name, values.at(i));
  return text;
}

SizeValues Graph::parse_sizes(std::string_view text) const {
  KeyReader keys(split_words(text));
  SizeValues values;
  for (const NamedSize& size : sizes_) {
    const Word* word = keys.find(size.name);
    if (size.least != size.most) keys.require({size.name});
    values.push_back(word != nullptr ? word->integer(size.least, size.most) : size.most);
  }
  keys.finish("the graph");
  return values;
}

}  // namespace hone::impl
