#include "frontends/onnx/translate/translator.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "frontends/onnx/translate/rules.h"

namespace hone::impl::translation {
namespace {

// The rule with the latest `since` that the node's version has reached.
const Rule* find_rule(const SourceNode& node) {
  const Rule* found = nullptr;
  for (const Rules rules :
       {pointwise_rules(), layout_rules(), index_rules(), window_rules(), product_rules(), reduction_rules(),
        attention_rules(), runtime_rules(), quantized_rules(), grouped_rules()}) {
    for (const Rule& rule : rules) {
      if (rule.op == node.op && rule.since <= node.opset && (found == nullptr || found->since < rule.since))
        found = &rule;
    }
  }
  return found;
}

// A later version of an operator mostly gains attributes or inputs. Ignoring one could give a wrong result.
void require_understood(const SourceNode& node, const Rule& rule) {
  const std::vector<std::string> keys = split(rule.attributes, ' ');
  for (const auto& [key, attribute] : node.attributes) {
    if (key != "consumed_inputs" && std::ranges::count(keys, key) == 0) lacks("its attribute '{}'", printable(key));
  }
  for (size_t index = rule.inputs; index < node.inputs.size(); ++index) {
    if (!node.inputs[index].empty()) lacks("its input {}, '{}'", index, printable(node.inputs[index]));
  }
}

std::string size_name(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  const bool is_word = !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0;
  return is_word && name != "min" && name != "max" ? name : "size_" + name;
}

}  // namespace

Type element_type(int64_t code) {
  constexpr std::array<std::string_view, 17> kNames{
      "undefined", "float",   "uint8",  "int8",   "uint16", "int16",     "int32",      "int64",   "string",
      "bool",      "float16", "double", "uint32", "uint64", "complex64", "complex128", "bfloat16"};
  constexpr std::array<std::pair<int, Type>, 9> kTypes{{{1, Type::f32},
                                                        {2, Type::u8},
                                                        {3, Type::s8},
                                                        {6, Type::s32},
                                                        {7, Type::s64},
                                                        {9, Type::boolean},
                                                        {10, Type::f16},
                                                        {11, Type::f64},
                                                        {16, Type::bf16}}};
  for (const auto& [known, type] : kTypes) {
    if (known == code) return type;
  }
  if (code >= 0 && code < std::ssize(kNames)) lacks("the element type {}", kNames.at(code));
  lacks("ONNX's element type number {}", code);
}

Type stored_type(int64_t code) {
  constexpr int64_t kUint4 = 21, kInt4 = 22;
  return code == kUint4 ? Type::u4 : code == kInt4 ? Type::s4 : element_type(code);
}

bool has_operator(const SourceNode& node) { return find_rule(node) != nullptr; }

std::string tensor_name(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return c == '=' || std::iscntrl(c) != 0; }, '_');
  return name;
}

Translator::Translator(Halves halves) : halves_(halves), draft_(std::make_unique<Draft>()) {}
Translator::~Translator() = default;

Size Translator::add_size(NamedSize size) {
  size.name = size_name(size.name);
  return draft_->add_size(std::move(size));
}

void Translator::add_input(const std::string& name, TensorType type, std::function<Elements()> peek) {
  values_[name] = {{draft_->input(name, std::move(type), std::move(peek)).id}};
}

void Translator::add_integers(const std::string& name, TensorType type, const Shape& elements) {
  Numbers numbers;
  for (const Size& element : elements) numbers.push_back({element});
  values_[name] = {{draft_->known(std::move(type), std::move(numbers)).id}};
}

void Translator::add_initializer(const std::string& name, SourceTensor tensor) {
  values_[name] = {.unread = std::move(tensor)};
}

void Translator::add_node(const SourceNode& source) {
  const Rule* rule = find_rule(source);
  if (rule == nullptr) lacks("the operator");
  require_understood(source, *rule);
  if (source.outputs.empty()) invalid("it has no output");
  draft_->set_scope(source.outputs[0]);
  Node node{source, *draft_};
  for (const std::string& name : source.inputs) {
    if (node.inputs.empty() && rule->sequence == Sequence::input) {
      for (const TensorId id : tensors_of(name)) node.items.push_back({draft_.get(), id});
      node.inputs.emplace_back();
    } else {
      node.inputs.push_back(name.empty() ? std::nullopt : std::optional(Value{draft_.get(), operand_of(name)}));
    }
  }
  const auto has_four_bits = [&](const std::optional<Value>& input) { return input && draft_->has_four_bits(*input); };
  if (source.op != "DequantizeLinear" && std::ranges::any_of(node.inputs, has_four_bits))
    lacks("inputs of 4 bits here");
  const Values results = rule->translate(node);
  if (rule->sequence == Sequence::output) {
    values_[source.outputs[0]] = {ids_of(results), true};
    return;
  }
  for (size_t index = results.size(); index < source.outputs.size(); ++index) {
    if (node.wants(index)) lacks("its output {}, '{}'", index, printable(source.outputs[index]));
  }
  for (size_t index = 0; index < results.size(); ++index) {
    if (!node.wants(index)) continue;
    draft_->suggest_name(results[index], source.outputs[index]);
    values_[source.outputs[index]] = {{results[index].id}};
  }
}

void Translator::add_branch(const std::function<void()>& body, const std::vector<std::string>& results,
                            const std::vector<std::string>& outputs) {
  auto outer = values_;
  body();
  for (size_t i = 0; i < results.size() && i < outputs.size(); ++i) {
    if (has(results[i])) outer[outputs[i]] = values_.at(results[i]);
  }
  values_ = std::move(outer);
}

bool Translator::has(const std::string& name) const { return values_.contains(name); }

const std::vector<TensorId>& Translator::tensors_of(const std::string& name) {
  const auto found = values_.find(name);
  if (found == values_.end()) invalid("no input, weight or earlier node gives '{}'", printable(name, 200));
  Named& named = found->second;
  if (named.unread) {
    const Value value = at_place(printable(name, 200), [&] { return draft_->stored(*named.unread); });
    draft_->suggest_name(value, name);
    named = {{value.id}};
  }
  return named.tensors;
}

TensorId Translator::tensor_of(const std::string& name) {
  const std::vector<TensorId>& tensors = tensors_of(name);
  if (values_.at(name).is_sequence) lacks("sequences such as '{}' in this place", printable(name, 200));
  return tensors.front();
}

TensorId Translator::operand_of(const std::string& name) {
  const TensorId id = tensor_of(name);
  if (halves_ == Halves::kept || draft_->type_of(id).type != Type::f16) return id;
  if (!widened_.contains(id)) widened_.emplace(id, cast({draft_.get(), id}, Type::f32).id);
  return widened_.at(id);
}

TensorType Translator::type_of(const std::string& name) { return draft_->type_of(tensor_of(name)); }

std::optional<Shape> Translator::integers_of(const std::string& name) {
  const TensorId id = tensor_of(name);
  if (draft_->numbers_of(id) == nullptr || !is_integer(draft_->type_of(id).type)) return std::nullopt;
  Shape elements;
  for (const Number& number : *draft_->numbers_of(id)) elements.push_back(number.size);
  return elements;
}

std::optional<bool> Translator::truth_of(const std::string& name) {
  const std::optional<double> number = scalar_of({draft_.get(), tensor_of(name)});
  return number ? std::optional(*number != 0) : std::nullopt;
}

Translation Translator::finish(const std::vector<std::string>& outputs) {
  std::vector<std::pair<std::string, TensorId>> named;
  named.reserve(outputs.size());
  for (const std::string& name : outputs) named.emplace_back(name, tensor_of(name));
  return draft_->finish(named);
}

}  // namespace hone::impl::translation
