#include "frontends/onnx/sequences.h"

#include <onnx/onnx_pb.h>

#include <algorithm>

#include "base/fail.h"
#include "frontends/onnx/evaluate.h"
#include "frontends/onnx/library_shapes.h"

namespace hone::impl::onnx_reader {
namespace {

// Copies what is known of a tensor, and nothing of its place in the graph.
void copy_knowledge(const Value& from, Value& to) {
  to.type = from.type;
  to.shape = from.shape;
  to.numbers = from.numbers;
  to.partial = from.partial;
  to.items = from.items;
  to.constant = from.constant;
  to.doubt = from.doubt;
  to.unbound = from.unbound;
}

std::shared_ptr<const Value> item_like(const Value& value) {
  const auto item = std::make_shared<Value>();
  copy_knowledge(value, *item);
  return item;
}

// Runs a standard operator, with the node's attributes, on values that are not in the graph.
std::vector<Value> results_of(const Node& node, const std::string& op, std::vector<Value> inputs, size_t count) {
  std::vector<Value> results(count);
  Node standard = node.as_standard(op, {});
  standard.outputs.clear();
  for (Value& input : inputs) standard.inputs.push_back(&input);
  for (Value& result : results) standard.outputs.push_back(&result);
  infer_with_library(standard);
  evaluate(standard);
  return results;
}

Items split_items(const Node& node) {
  const size_t axis = axis_of(node.integer("axis", 0), node.shape(0).size());
  const bool has_sizes = node.find_input(1) != nullptr;
  Numbers sizes = has_sizes ? node.numbers(1) : Numbers{1};
  if (!has_sizes || node.shape(1).empty()) {
    const int64_t total = node.shape(0)[axis], step = whole(sizes.at(0));
    if (step < 1 || total / step > kMostNumbers) invalid("{} cannot be split into pieces of {}", total, step);
    sizes.clear();
    for (int64_t done = 0; done < total; done += step) sizes.push_back(double(std::min(step, total - done)));
  }
  Items items;
  const Value list = constant_of(kS64, {std::ssize(sizes)}, sizes);
  for (Value& piece : results_of(node, "Split", {node.input(0), list}, sizes.size())) {
    if (!has_sizes && node.integer("keepdims", 1) == 0 && piece.shape)
      piece.shape->erase(piece.shape->begin() + static_cast<int64_t>(axis));
    piece.constant = node.input(0).constant;
    items.push_back(item_like(piece));
  }
  return items;
}

Value joined_items(const Node& node, const Items& items) {
  std::vector<Value> pieces;
  for (const auto& item : items) {
    std::optional<Shape>& shape = pieces.emplace_back(*item).shape;
    if (!shape) return *item;
    if (node.integer("new_axis", 0) != 0)
      shape->insert(shape->begin() + static_cast<int64_t>(axis_of(node.integer("axis", 0), shape->size() + 1)), 1);
  }
  Value joined = results_of(node, "Concat", pieces, 1).front();
  joined.constant = std::ranges::all_of(pieces, &Value::constant);
  return joined;
}

void map_items(const Node& node, const Items& items) {
  std::vector<Items> results(node.outputs.size());
  for (size_t i = 0; i < items.size(); ++i) {
    std::vector<Value> inputs(node.inputs.size());
    for (size_t j = 0; j < inputs.size(); ++j)
      inputs[j] = node.input(j).items ? *node.input(j).items->at(i) : node.input(j);
    const std::vector<Value> outputs = infer_subgraph(node, node.attributes.at("body")->g(), inputs);
    for (size_t j = 0; j < results.size(); ++j) results[j].push_back(item_like(outputs.at(j)));
  }
  for (size_t j = 0; j < results.size(); ++j) node.outputs[j]->items = results[j];
}

// The place that input `index` names, which may count from the end. `end` is the first place that it may not name.
int64_t place_in(const Node& node, size_t index, int64_t count, int64_t end) {
  const int64_t given = node.find_input(index) != nullptr ? whole(node.numbers(index).at(0)) : end - 1;
  const int64_t place = given < 0 ? given + count : given;
  if (place < 0 || place >= end) invalid("there is no place {} in a sequence of {}", given, count);
  return place;
}

void read_sequence(const Node& node, Items items, Value& output) {
  const int64_t count = std::ssize(items);
  if (node.op == "SequenceLength") copy_knowledge(constant_of(kS64, {}, {double(count)}), output);
  if (node.op == "SequenceAt") copy_knowledge(*items[place_in(node, 1, count, count)], output);
  if (node.op == "ConcatFromSequence") copy_knowledge(joined_items(node, items), output);
  if (node.op == "SequenceMap") map_items(node, items);
  if (node.op == "SequenceErase") items.erase(items.begin() + place_in(node, 1, count, count));
  if (node.op == "SequenceInsert")
    items.insert(items.begin() + place_in(node, 2, count, count + 1), item_like(node.input(1)));
  if (node.is_any({"SequenceErase", "SequenceInsert", "Identity"}) && count < kMostNumbers) output.items = items;
}

}  // namespace

void follow_items(const Node& node) {
  Value& output = *node.outputs.front();
  const Value* input = node.find_input(0);
  if (node.is_any({"SequenceEmpty", "SequenceConstruct", "Optional"})) {
    output.items.emplace();
    for (size_t i = 0; i < node.inputs.size(); ++i) output.items->push_back(item_like(node.input(i)));
  } else if (node.op == "SplitToSequence") {
    output.items = split_items(node);
  } else if (input == nullptr || !input->items) {
    return;
  } else if (input->partial && input->partial->has_optional_type()) {
    if (node.op == "OptionalGetElement") copy_knowledge(*input->items->at(0), output);
    if (node.op == "OptionalHasElement") copy_knowledge(constant_of(kBool, {}, {double(input->items->size())}), output);
  } else {
    read_sequence(node, *input->items, output);
  }
}

}  // namespace hone::impl::onnx_reader
