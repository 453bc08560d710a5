// graph.hpp: the typed methods of a graph. Each writes its attributes as text, so that both forms obey the same rules.
#include "api/access.h"
#include "api/guard.h"
#include "base/words.h"
#include "hone/graph.hpp"

namespace hone {
namespace {

// The key=value words of one line. An empty list and an absent value leave their key out.
class Attributes {
 public:
  explicit Attributes(std::string_view last_words = {}) : last_words_(last_words) {}

  template <class Number>
  requires std::is_arithmetic_v<Number> Attributes& with(std::string_view key, Number value) {
    return append(key, [&] { return fmt::to_string(+value); });
  }
  Attributes& with(std::string_view key, std::string_view text) {
    return text.empty() ? *this : append(key, [&] { return impl::as_word(text); });
  }
  Attributes& with(std::string_view key, const Size& size) {
    return append(key, [&] { return size.text(); });
  }
  Attributes& with(std::string_view key, const std::vector<int64_t>& list) {
    return list.empty() ? *this : append(key, [&] { return fmt::to_string(fmt::join(list, ",")); });
  }
  // The shape of a scalar is written, as an empty value.
  Attributes& with(std::string_view key, const Shape& shape) {
    return append(key, [&] {
      std::string list;
      for (const Size& size : shape) list += (list.empty() ? "" : ",") + size.text();
      return list;
    });
  }
  // A value outside its enumeration is shown as a number, which the parser then refuses.
  Attributes& with(std::string_view key, DataType dtype) {
    return dtype >= DataType::f64 && dtype <= DataType::boolean ? with(key, name(static_cast<impl::Type>(dtype)))
                                                                : with(key, int(dtype));
  }
  Attributes& with(std::string_view key, Layout layout) {
    const auto index = static_cast<size_t>(layout);
    return index < impl::kLayoutNames.size() ? with(key, impl::kLayoutNames.at(index)) : with(key, index);
  }
  template <class Value>
  Attributes& with(std::string_view key, const std::optional<Value>& value) {
    return value ? with(key, *value) : *this;
  }

  Attributes& with(const PortOptions& port) {
    if (!port.strides.empty()) with("strides", port.strides);
    if (port.uid != 0) with("uid", port.uid);
    return with("layout", port.layout);
  }
  template <class Options>
  Attributes& with_window(const Options& o) {
    return with("stride", o.stride).with("dilation", o.dilation).with("pad", o.pad).with("pad_end", o.pad_end);
  }

  std::string text() const { return text_ + std::string(last_words_); }

 private:
  template <class Value>
  Attributes& append(std::string_view key, const Value& value) {
    impl::guarded([&] { text_ += fmt::format("{}={} ", key, value()); });
    return *this;
  }

  std::string text_;
  std::string_view last_words_;  // The caller's own, which may end in a comment.
};

// The inputs that are absent must come last.
Tensor add_typed(Graph& graph, std::string_view keyword, std::initializer_list<std::optional<Tensor>> inputs,
                 const Attributes& attributes = Attributes(), std::string_view name = {}) {
  return impl::guarded([&] {
    std::vector<Tensor> present;
    for (const std::optional<Tensor>& input : inputs) {
      if (input) present.push_back(*input);
    }
    return graph.add(keyword, present, attributes.text(), name);
  });
}

Tensor add_conv(Graph& graph, std::string_view keyword, const Tensor& x, const Tensor& filter, const ConvOptions& o) {
  return add_typed(graph, keyword, {x, filter, o.bias},
                   Attributes().with_window(o).with("groups", o.groups).with("output_pad", o.output_pad));
}

Tensor add_pool(Graph& graph, std::string_view keyword, const Tensor& x, const Extents& filter, const PoolOptions& o) {
  Attributes attributes;
  if (o.count_pad) attributes.with("count_pad", true);
  return add_typed(graph, keyword, {x}, attributes.with("filter", filter).with_window(o).with("ceil", o.ceil));
}

Tensor add_norm(Graph& graph, std::string_view keyword, const Tensor& x, const NormOptions& o, Attributes& attributes) {
  if (o.bias && !o.scale)
    impl::guarded([&] { impl::invalid("{} of '{}': a bias needs a scale", keyword, impl::printable(x.name())); });
  return add_typed(graph, keyword, {x, o.scale, o.bias}, attributes.with("epsilon", o.epsilon));
}

}  // namespace

Tensor Graph::input(std::string_view name, const Shape& shape, DataType dtype, const PortOptions& port) {
  return add_typed(*this, "input", {}, Attributes().with("shape", shape).with("dtype", dtype).with(port), name);
}

Tensor Graph::constant(std::string_view name, const Shape& shape, DataType dtype, const PortOptions& port) {
  return add_typed(*this, "constant", {}, Attributes().with("shape", shape).with("dtype", dtype).with(port), name);
}

Tensor Graph::literal(double value, DataType dtype) {
  return add_typed(*this, "literal", {}, Attributes().with("dtype", dtype).with("value", value));
}

int64_t Graph::output(const Tensor& tensor, std::string_view name, const PortOptions& port) {
  return impl::guarded([&] { return add_output(tensor, Attributes().with("name", name).with(port).text()); });
}

Tensor Graph::conv(const Tensor& x, const Tensor& filter, const ConvOptions& options) {
  return add_conv(*this, "conv", x, filter, options);
}

Tensor Graph::conv_transpose(const Tensor& x, const Tensor& filter, const ConvOptions& options) {
  return add_conv(*this, "conv_transpose", x, filter, options);
}

Tensor Graph::matmul(const Tensor& a, const Tensor& b) { return add_typed(*this, "matmul", {a, b}); }

Tensor Graph::grouped_matmul(const Tensor& a, const Tensor& codes, const Tensor& scales, int64_t group,
                             const GroupedOptions& options) {
  return add_typed(*this, "grouped_matmul", {a, codes, scales, options.offsets},
                   Attributes()
                       .with("group", group)
                       .with("bits", options.bits)
                       .with("zero", options.zero)
                       .with("int8", options.int8));
}

Tensor Graph::attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options) {
  return add_typed(*this, "attention", {q, k, v, options.mask},
                   Attributes().with("causal", options.causal).with("scale", options.scale));
}

Tensor Graph::activate(const Tensor& x, Activation function, const std::vector<double>& parameters) {
  return impl::guarded([&] {
    const auto index = static_cast<size_t>(function);
    const impl::Names names = impl::pointwise_names();
    std::string keyword = index < names.size() ? std::string(names[index]) : std::to_string(index);
    for (const double parameter : parameters) keyword += fmt::format(":{}", parameter);
    return add_typed(*this, keyword, {x});
  });
}

Tensor Graph::select(const Tensor& condition, const Tensor& if_true, const Tensor& if_false) {
  return add_typed(*this, "select", {condition, if_true, if_false});
}

Tensor Graph::cast(const Tensor& x, DataType dtype) {
  return add_typed(*this, "cast", {x}, Attributes().with("dtype", dtype));
}

Tensor Graph::max_pool(const Tensor& x, const Extents& filter, const PoolOptions& options) {
  return add_pool(*this, "max_pool", x, filter, options);
}

Tensor Graph::average_pool(const Tensor& x, const Extents& filter, const PoolOptions& options) {
  return add_pool(*this, "average_pool", x, filter, options);
}

Tensor Graph::global_max_pool(const Tensor& x) { return add_typed(*this, "global_max_pool", {x}); }
Tensor Graph::global_average_pool(const Tensor& x) { return add_typed(*this, "global_average_pool", {x}); }

Tensor Graph::resize(const Tensor& x, const Shape& sizes, std::string_view attributes) {
  return add_typed(*this, "resize", {x}, Attributes(attributes).with("sizes", sizes));
}

Tensor Graph::sum(const Tensor& x, const std::vector<int64_t>& axes, bool keep) {
  return add_typed(*this, "reduce_sum", {x}, Attributes().with("axes", axes).with("keep", keep));
}

Tensor Graph::mean(const Tensor& x, const std::vector<int64_t>& axes, bool keep) {
  return add_typed(*this, "reduce_mean", {x}, Attributes().with("axes", axes).with("keep", keep));
}

Tensor Graph::softmax(const Tensor& x, int64_t axis) {
  return add_typed(*this, "softmax", {x}, Attributes().with("axis", axis));
}

Tensor Graph::layer_norm(const Tensor& x, const NormOptions& options, int64_t axis) {
  return add_norm(*this, "layer_norm", x, options, Attributes().with("axis", axis));
}

Tensor Graph::rms_norm(const Tensor& x, const NormOptions& options, int64_t axis) {
  return add_norm(*this, "rms_norm", x, options, Attributes().with("axis", axis));
}

Tensor Graph::group_norm(const Tensor& x, int64_t groups, const NormOptions& options) {
  return add_norm(*this, "group_norm", x, options, Attributes().with("groups", groups));
}

Tensor Graph::batch_norm(const Tensor& x, const Tensor& scale, const Tensor& bias, const Tensor& mean,
                         const Tensor& variance, double epsilon) {
  return add_typed(*this, "batch_norm", {x, scale, bias, mean, variance}, Attributes().with("epsilon", epsilon));
}

Tensor Graph::reshape(const Tensor& x, const Shape& shape) {
  return add_typed(*this, "reshape", {x}, Attributes().with("shape", shape));
}

Tensor Graph::transpose(const Tensor& x, const std::vector<int64_t>& order) {
  return add_typed(*this, "transpose", {x}, Attributes().with("order", order));
}

Tensor Graph::broadcast(const Tensor& x, const Shape& shape) {
  return add_typed(*this, "broadcast", {x}, Attributes().with("shape", shape));
}

Tensor Graph::slice(const Tensor& x, int64_t axis, const std::optional<Size>& begin, const std::optional<Size>& end,
                    int64_t step) {
  return add_typed(*this, "slice", {x},
                   Attributes().with("axis", axis).with("begin", begin).with("end", end).with("step", step));
}

std::vector<Tensor> Graph::split(const Tensor& x, int64_t axis, const Shape& sizes) {
  return impl::guarded(
      [&] { return add_node("split", {x}, Attributes().with("axis", axis).with("sizes", sizes).text()); });
}

Tensor Graph::concat(const std::vector<Tensor>& parts, int64_t axis) {
  return impl::guarded([&] { return add("concat", parts, Attributes().with("axis", axis).text()); });
}

Tensor Graph::pad(const Tensor& x, const Shape& before, const Shape& after, std::string_view attributes) {
  return add_typed(*this, "pad", {x}, Attributes(attributes).with("before", before).with("after", after));
}

Tensor Graph::gather(const Tensor& data, const Tensor& indices, int64_t axis) {
  return add_typed(*this, "gather", {data, indices}, Attributes().with("axis", axis));
}

}  // namespace hone
