#include "frontends/onnxruntime/signature.h"

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "frontends/onnx/translate/numbers.h"

namespace hone::impl::provider {
namespace {

template <class Forecasts, class Visit>
void for_each_size(Forecasts& inputs, const Visit& visit) {
  size_t place = 0;
  for (auto& input : inputs) {
    for (auto& size : input.type.shape) visit(size, place++);
    if (!input.integers) continue;
    for (auto& size : *input.integers) visit(size, place++);
  }
}

std::vector<int64_t> integers_in(const translation::SourceTensor& tensor) {
  const int64_t count = product(Shape(tensor.extents.begin(), tensor.extents.end())).most();
  std::vector<int64_t> integers;
  for (const auto& number : translation::numbers_in(translation::element_type(tensor.type), tensor.load().get(), count))
    integers.push_back(number.size.at({}));
  return integers;
}

}  // namespace

Signature::Signature(std::vector<Forecast> inputs, std::span<const NamedSize> sizes) : inputs_(std::move(inputs)) {
  std::map<std::string, Size> by_text;
  const auto add = [&](const std::string& text, const std::string& name, const Size& size, size_t place) {
    sizes_.push_back({name, std::max<int64_t>(size.least(), 0), std::min(size.most(), kOpenEnd)});
    places_.push_back(place);
    by_text[text] = Size(sizes_.back(), sizes_.size() - 1);
  };
  const auto is_named = [&](const std::string& text) { return std::ranges::count(sizes, text, &NamedSize::name) > 0; };
  for_each_size(inputs_, [&](const Size& size, size_t place) {
    if (const std::string text = size.text(); is_named(text) && !by_text.contains(text)) add(text, text, size, place);
  });
  for_each_size(inputs_, [&](Size& size, size_t place) {
    if (size.fixed()) return;
    const std::string text = size.text();
    try {
      if (!by_text.contains(text)) by_text[text] = parse_size_list(text, sizes_).at(0);
    } catch (const Error&) {
      std::string name = fmt::format("size_{}", place);
      while (is_named(name)) name += '_';
      add(text, name, size, place);
    }
    size = by_text.at(text);
  });
}

Signature Signature::widened_to(std::span<const translation::SourceTensor> tensors) const {
  std::vector<NamedSize> sizes;
  const auto loosened = [&](const std::vector<int64_t>& given, const Shape& expected) {
    Shape shape(given.begin(), given.end());
    for (size_t i = 0; i < given.size(); ++i) {
      if (given[i] == 1 || given[i] < 0 || (expected.size() == given.size() && expected[i] == given[i])) continue;
      sizes.push_back({fmt::format("size{}", sizes.size()), 0, kOpenEnd});
      shape[i] = Size(sizes.back(), sizes.size() - 1);
    }
    return shape;
  };
  std::vector<Forecast> inputs;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const auto& [type, integers] = inputs_[i];
    inputs.push_back({{type.type, loosened(tensors[i].extents, type.shape)}});
    if (integers && inputs[i].type == type) inputs[i].integers = loosened(integers_in(tensors[i]), *integers);
  }
  return {std::move(inputs), sizes};
}

std::optional<SizeValues> Signature::sizes_of(std::span<const translation::SourceTensor> tensors) const {
  std::vector<int64_t> given;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const auto& [type, integers] = inputs_[i];
    const std::vector<int64_t>& extents = tensors[i].extents;
    if (translation::element_type(tensors[i].type) != type.type) return std::nullopt;
    if (extents.size() != type.shape.size() || (integers && extents != evaluate(type.shape, {}))) return std::nullopt;
    given.insert(given.end(), extents.begin(), extents.end());
    if (integers) std::ranges::copy(integers_in(tensors[i]), std::back_inserter(given));
  }
  SizeValues values;
  for (size_t i = 0; i < sizes_.size(); ++i) {
    values.push_back(given[places_[i]]);
    if (values[i] < sizes_[i].least || values[i] > sizes_[i].most) return std::nullopt;
  }
  bool fits = true;
  for_each_size(inputs_, [&](const Size& size, size_t place) { fits = fits && size.at(values) == given[place]; });
  return fits ? std::optional(values) : std::nullopt;
}

}  // namespace hone::impl::provider
