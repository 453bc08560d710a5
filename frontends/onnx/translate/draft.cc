#include "frontends/onnx/translate/draft.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <unordered_map>

#include "ops/graph/definition.h"

namespace hone::impl::translation {
namespace {

bool varies(const Numbers& numbers) {
  return std::ranges::any_of(numbers, [](const Number& number) { return !number.fixed(); });
}

bool is_small(const Shape& shape, int64_t most) { return is_fixed(shape) && product(shape).most() <= most; }

// Whether this input may be a mask, or a vector of a group norm. The partitioner drops one that changes nothing.
bool may_be_neutral(const Op& op, size_t input, const Shape& shape) {
  if (std::holds_alternative<GroupNormOp>(op)) return input > 0;
  if (std::holds_alternative<AttentionOp>(op)) return input == 3;
  const auto* pointwise = std::get_if<PointwiseOp>(&op);
  if (pointwise == nullptr || shape.size() != 4 || shape[1] != 1) return false;
  const auto* function = std::get_if<Function>(&pointwise->function);
  return function != nullptr ? *function == Function::add
                             : input == 0 && std::holds_alternative<Select>(pointwise->function);
}

std::vector<SizeCondition> conditions_of(const Graph& graph, const GraphNode& node) {
  std::vector<const TensorType*> inputs;
  inputs.reserve(node.inputs.size());
  for (const TensorId id : node.inputs) inputs.push_back(&graph.tensor(id));
  ShapeRule rule(std::move(inputs));
  std::visit([&](const auto& op) { op_definition(op).infer(op, rule); }, node.op);
  return std::move(rule.conditions());
}

Elements in_bytes(Type type, const void* halves, int64_t count) {
  const std::shared_ptr<int8_t[]> bytes(new int8_t[count]);
  const int sign = type == Type::s4 ? 8 : 0;
  for (int64_t i = 0; i < count; ++i)
    bytes[i] = int8_t(((static_cast<const uint8_t*>(halves)[i / 2] >> i % 2 * 4 & 15) ^ sign) - sign);
  return {bytes, bytes.get()};
}

class UniqueNames {
 public:
  std::string take(const std::string& wanted) {
    const std::string name = tensor_name(wanted);
    std::string unique = name;
    while (!taken_.insert(unique).second) unique = fmt::format("{}.{}", name, ++repeats_[name]);
    return unique;
  }

 private:
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, int64_t> repeats_;
};

}  // namespace

Type Value::type() const { return draft->type_of(id).type; }
Shape Value::shape() const { return draft->type_of(id).shape; }

size_t Value::axis(int64_t number) const {
  const auto count = int64_t(rank());
  if (number < -count || number >= count) invalid("there is no axis {} among {}", number, count);
  return axis_index(number, count);
}

std::vector<TensorId> ids_of(const Values& values) {
  std::vector<TensorId> ids;
  ids.reserve(values.size());
  for (const Value& value : values) ids.push_back(value.id);
  return ids;
}

Size Draft::add_size(NamedSize size) {
  while (std::ranges::count(graph_.sizes(), size.name, &NamedSize::name) > 0) size.name += '_';
  return graph_.add_size(size);
}

Value Draft::noted(TensorId id, std::string_view word) {
  notes_.resize(graph_.tensors().size());
  notes_[id].name = fmt::format("{}:{}", scope_, word);
  return {this, id};
}

void Draft::suggest_name(Value value, const std::string& name) {
  Note& note = notes_[value.id];
  if (!std::exchange(note.is_named, true)) note.name = name;
}

Value Draft::input(const std::string& name, TensorType type, std::function<Elements()> peek) {
  const Value value = noted(graph_.add_input("", std::move(type)), "input");
  suggest_name(value, name);
  notes_[value.id].peek = std::move(peek);
  inputs_.push_back(value.id);
  return value;
}

Value Draft::stored(const SourceTensor& tensor) {
  const Type own = stored_type(tensor.type);
  const TensorType type{own == Type::u4   ? Type::u8
                        : own == Type::s4 ? Type::s8
                                          : own,
                        Shape(tensor.extents.begin(), tensor.extents.end())};
  const Value value = noted(graph_.add_constant("", type), "constant");
  Note& note = notes_[value.id];
  const int64_t count = product(type.shape).most();
  note.has_four_bits = own != type.type;
  std::function<Elements()> load = tensor.load;
  if (note.has_four_bits) load = [load, own, count] { return in_bytes(own, load().get(), count); };
  if (is_small(type.shape, kMostKnown))
    note.numbers = numbers_in(type.type, load().get(), count);
  else
    note.load = std::move(load);
  return value;
}

Value Draft::known(TensorType type, Numbers numbers) {
  const Value value = noted(graph_.add_constant("", std::move(type)), "literal");
  notes_[value.id].numbers = std::move(numbers);
  return value;
}

Numbers Draft::require_numbers(TensorId id) const {
  constexpr int64_t kLongestList = 1 << 16;
  const Note& note = notes_[id];
  const TensorType& type = type_of(id);
  if (note.numbers) return *note.numbers;
  if (const auto& read = note.load ? note.load : note.peek; read && is_small(type.shape, kLongestList))
    return numbers_in(type.type, read().get(), product(type.shape).most());
  fail(Status::unsupported, "hone must know the elements of '{}' before the model runs", printable(note.name, 200));
}

Values Draft::append(const Op& op, const std::vector<TensorId>& inputs) {
  Values outputs;
  try {
    for (const TensorId id : graph_.add_node(op, inputs)) outputs.push_back(noted(id, keyword_of(op)));
  } catch (const Error& error) {
    // The message starts with a name that was made up, and that would only confuse.
    const std::string_view message = error.what();
    const size_t end = message.find("': ");
    if (end == std::string_view::npos) throw;
    fail(error.code(), "as {}: {}", keyword_of(op), message.substr(end + 3));
  }
  return outputs;
}

std::optional<Numbers> Draft::try_to_evaluate(const Op& op, const Values& inputs, const TensorType& output) const {
  if (!is_small(output.shape, kMostKnown)) return std::nullopt;
  std::vector<KnownTensor> operands;
  for (const Value& input : inputs) {
    if (numbers_of(input.id) == nullptr) return std::nullopt;
    operands.push_back({input.type(), evaluate(input.shape(), {}), numbers_of(input.id)});
  }
  return evaluate_op(op, operands, output);
}

std::optional<Value> Draft::uniform(Value value) {
  constexpr int64_t kMostCompared = 1 << 22;
  const TensorType type = type_of(value.id);
  const int64_t count = product(type.shape).most();
  if (!is_small(type.shape, kMostCompared) || count == 0) return std::nullopt;
  if (const Numbers* numbers = numbers_of(value.id)) {
    const Number first = numbers->front();
    const bool are_same =
        std::ranges::all_of(*numbers, [&](const Number& each) { return each.fixed() == first.fixed(); });
    return are_same && first.fixed() ? std::optional(known({type.type}, {first})) : std::nullopt;
  }
  if (!notes_[value.id].load) return std::nullopt;
  Elements elements;
  try {
    elements = notes_[value.id].load();
  } catch (const Error&) {
    return std::nullopt;  // A model can be listed and tuned without its weights.
  }
  const auto* bytes = static_cast<const std::byte*>(elements.get());
  if (std::memcmp(bytes, bytes + bytes_of(type.type, 1), bytes_of(type.type, count - 1)) != 0) return std::nullopt;
  return known({type.type}, numbers_in(type.type, bytes, 1));
}

// Exporters and runtimes fold the operations that fill a tensor, and store the result. If all its elements are equal,
// it becomes a broadcast literal again, so that the partitioner can see its value.
TensorId Draft::broadcast_if_uniform(TensorId id) {
  if (!notes_[id].load) return id;
  if (!notes_[id].uniform) {
    const std::optional<Value> value = uniform({this, id});
    const TensorId filled = value ? append_one(BroadcastOp{type_of(id).shape}, {value->id}).id : id;
    notes_[id].uniform = filled;
  }
  return *notes_[id].uniform;
}

Values Draft::add(const Op& op, const Values& inputs) {
  std::vector<TensorId> given = ids_of(inputs);
  for (size_t i = 0; i < given.size(); ++i) {
    if (may_be_neutral(op, i, type_of(given[i]).shape)) given[i] = broadcast_if_uniform(given[i]);
  }
  Values outputs = append(op, given);
  if (outputs.size() == 1) {
    notes_[outputs[0].id].numbers = try_to_evaluate(op, inputs, type_of(outputs[0].id));
    if (numbers_of(outputs[0].id) != nullptr) return outputs;
  }
  std::vector<TensorId> computed = given;
  for (TensorId& id : computed) id = at_run_time(id);
  return computed == given ? outputs : append(op, computed);
}

Value Draft::counting(const Size& count) { return add(IotaOp{count}, {}).front(); }

TensorId Draft::at_run_time(TensorId id) {
  if (numbers_of(id) == nullptr || !varies(*numbers_of(id))) return id;
  if (notes_[id].computed) return *notes_[id].computed;
  const TensorType type = type_of(id);
  std::vector<TensorId> elements;
  for (const Number& number : Numbers(*numbers_of(id))) {
    Value element = number.fixed() ? known({type.type, {1}}, {number}) : append_one(IotaOp{1, number.size}, {});
    if (element.type() != type.type) element = append_one(PointwiseOp{Cast{type.type}}, {element.id});
    if (!number.fixed() && number.scale != 1) {
      // A rounded inverse would not give 1 for n / n.
      const double divisor = std::rint(1 / number.scale);
      const bool divides = 1 / divisor == number.scale;
      const Value factor = known({type.type}, {number_of(type.type, divides ? divisor : number.scale)});
      element = append_one(PointwiseOp{divides ? Function::div : Function::mul}, {element.id, factor.id});
    }
    elements.push_back(element.id);
  }
  const TensorId list = elements.size() == 1 ? elements[0] : append_one(ConcatOp{}, elements).id;
  const TensorId computed = append_one(ReshapeOp{type.shape}, {list}).id;
  notes_[id].computed = computed;
  return computed;
}

Translation Draft::finish(std::vector<std::pair<std::string, TensorId>> outputs) {
  for (auto& [name, id] : outputs) id = at_run_time(id);
  std::vector<bool> needed(notes_.size());
  for (const auto& [name, id] : outputs) needed[id] = true;
  const auto is_run = [&](const GraphNode& node) {
    return std::ranges::any_of(node.outputs, [&](TensorId id) { return needed[id] && !notes_[id].numbers; });
  };
  for (size_t index = graph_.nodes().size(); index-- > 0;) {
    if (!is_run(graph_.nodes()[index])) continue;
    for (const TensorId id : graph_.nodes()[index].inputs) needed[id] = true;
  }

  Translation result;
  Graph& graph = result.graph;
  for (const NamedSize& size : graph_.sizes()) graph.add_size(size);
  UniqueNames names;
  std::vector<std::optional<TensorId>> copies(notes_.size());
  int64_t uid = 0;
  for (const TensorId id : inputs_)
    copies[id] = graph.add_input(names.take(notes_[id].name), type_of(id), {.uid = ++uid});
  // The outputs get their names before any other tensor can take them.
  std::unordered_map<TensorId, std::string> output_names;
  for (auto& [name, id] : outputs) {
    name = names.take(name);
    output_names.try_emplace(id, name);
  }
  const auto name_of = [&](TensorId id) {
    return output_names.contains(id) ? output_names[id] : names.take(notes_[id].name);
  };
  int64_t constant_uid = uid + std::ssize(outputs);
  // A literal or a constant is copied just before its first reader.
  const auto copy_of = [&](TensorId id) {
    const Note& note = notes_[id];
    if (!copies[id] && note.numbers) copies[id] = graph.add(literal_of(type_of(id), *note.numbers), {}, name_of(id));
    if (!copies[id]) {
      copies[id] = graph.add_constant(name_of(id), type_of(id), {.uid = ++constant_uid});
      result.constants.push_back({constant_uid, note.load});
    }
    return *copies[id];
  };
  for (const GraphNode& node : graph_.nodes()) {
    if (!is_run(node)) continue;
    std::vector<TensorId> inputs = node.inputs;
    for (TensorId& id : inputs) id = copy_of(id);
    std::vector<std::string> results(node.outputs.size());
    std::ranges::transform(node.outputs, results.begin(), name_of);
    const std::vector<TensorId> made = graph.add_node(node.op, std::move(inputs), std::move(results));
    for (size_t i = 0; i < made.size(); ++i) copies[node.outputs[i]] = made[i];
  }
  for (const auto& [name, id] : outputs) graph.add_output(copy_of(id), name, {.uid = ++uid});
  // A node that was left out may have put a condition on the sizes, on which other shapes rely. An iota that nothing
  // reads keeps that condition in the graph, because its count must not be negative.
  std::unordered_set<std::string> demanded;
  for (const bool kept : {true, false}) {
    for (const GraphNode& node : graph_.nodes()) {
      if (graph_.sizes().empty() || is_run(node) != kept) continue;
      for (const SizeCondition& condition : conditions_of(graph_, node)) {
        if (demanded.insert(condition.slack.text()).second && !kept)
          graph.add(IotaOp{condition.slack}, {}, names.take(notes_[node.outputs[0]].name + ": " + condition.message));
      }
    }
  }
  return result;
}

}  // namespace hone::impl::translation
