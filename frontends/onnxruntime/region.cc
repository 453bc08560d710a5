#include "frontends/onnxruntime/region.h"

#include <unordered_set>

#include "base/fail.h"
#include "base/words.h"

namespace hone::impl::provider {
namespace {

translation::Translation finished(const Region& region, translation::Translator& translator) {
  for (const auto& [name, weight] : region.weights) translator.add_initializer(name, weight);
  for (const translation::SourceNode& node : region.nodes) at_place(label_of(node), [&] { translator.add_node(node); });
  for (size_t i = 0; i < region.outputs.size(); ++i) {
    const std::string& name = region.outputs[i];
    if (region.output_elements[i] == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16)
      translator.add_node({"Cast", 13, name, {name}, {name}, {{"to", int64_t{region.output_elements[i]}}}});
    if (translator.type_of(name).type != translation::element_type(region.output_elements[i]))
      fail(Status::unsupported, "hone would give '{}' another type than the host", printable(name, 200));
  }
  return translator.finish(region.outputs);
}

}  // namespace

std::string label_of(const translation::SourceNode& first, size_t count) {
  return fmt::format("{} '{}'{}", printable(first.op), printable(first.name, 200),
                     count > 1 ? fmt::format(" and {} more", count - 1) : "");
}

Region::Region(const HostGraph& graph, std::span<const size_t> members, std::vector<std::string> results)
    : outputs(std::move(results)) {
  std::unordered_set<std::string_view> seen;
  for (const size_t member : members) {
    const HostNode& node = graph.nodes[member];
    for (const std::string& name : node.reads) {
      if (!seen.insert(name).second) continue;
      if (const auto weight = graph.weights.find(name); weight != graph.weights.end())
        weights.insert(*weight);
      else
        inputs.push_back(name);
    }
    seen.insert(node.source.outputs.begin(), node.source.outputs.end());
    nodes.push_back(node.source);
  }
  for (const std::string& name : outputs) output_elements.push_back(graph.declarations.at(name).element);
}

RegionGraph Region::translated(const Signature& signature) const {
  translation::Translator translator(translation::Halves::widened);
  for (const NamedSize& size : signature.sizes()) translator.add_size(size);
  std::vector<bool> pinned;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [type, integers] = signature.inputs()[i];
    pinned.push_back(integers.has_value());
    integers ? translator.add_integers(inputs[i], type, *integers) : translator.add_input(inputs[i], type);
  }
  return {finished(*this, translator), std::move(pinned)};
}

// An attempt finds the inputs whose elements a node asks for, and the next one has those as constants.
RegionGraph Region::translated(std::span<const translation::SourceTensor> tensors, std::vector<bool> pinned) const {
  for (;;) {
    std::vector<bool> asked = pinned;
    translation::Translator translator(translation::Halves::widened);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const translation::SourceTensor& tensor = tensors[i];
      const TensorType type{translation::element_type(tensor.type), {tensor.extents.begin(), tensor.extents.end()}};
      const auto peek = [&, i] {
        asked[i] = true;
        return tensor.load();
      };
      pinned[i] ? translator.add_initializer(inputs[i], tensor) : translator.add_input(inputs[i], type, peek);
    }
    try {
      translation::Translation translation = finished(*this, translator);
      if (asked == pinned) return {std::move(translation), std::move(pinned)};
    } catch (const Error&) {
      if (asked == pinned) throw;
    }
    pinned = std::move(asked);
  }
}

}  // namespace hone::impl::provider
