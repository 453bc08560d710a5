// Random operations on quantised numbers, and the layers that quantisers make of them.
#include "graph/graph_maker.h"

namespace hone::impl {
namespace {

Type byte_type(GraphMaker& m) { return m.chance(60) ? Type::u8 : Type::s8; }

TensorId literal(GraphMaker& m, Type type, double value) {
  return m.add("literal", {}, fmt::format("value={} dtype={}", value, name(type)));
}

TensorId real_tensor(GraphMaker& m, TensorId x) {
  return m.type_of(x) == Type::f32 ? x : m.add("cast", {x}, "dtype=f32");
}

// Mostly a literal. Otherwise it is not known to the partitioner, and may be one for each index along some axes.
TensorId scale_for(GraphMaker& m, const Shape& shape) {
  if (m.chance(85)) return literal(m, Type::f32, m.one_of({0.02, 0.02, 0.07, 0.125, 0.011, -0.3}));
  return m.weight(Type::f32, m.chance(50) ? Shape() : m.narrowed(shape));
}

TensorId zero_point(GraphMaker& m, Type type, const Shape& shape = {}) {
  if (m.chance(15)) return m.weight(type, m.chance(50) ? Shape() : m.narrowed(shape));
  return literal(m, type, m.chance(40) ? 0 : m.one_of({0, 3, 127, 128, 131, 255}) - (type == Type::s8 ? 128 : 0));
}

class QuantizedLayers {
 public:
  explicit QuantizedLayers(GraphMaker& maker) : m_(maker), type_(byte_type(maker)) {}

  // The pair of operations that a quantiser puts on every tensor. Often it is the same pair as before.
  TensorId rounded(TensorId x) {
    if (!scale_ || m_.chance(60)) scale_ = scale_for(m_, {}), zero_ = zero_point(m_, type_);
    const TensorId integers = m_.add("quantize", {x, *scale_, zero_});
    return m_.chance(8) ? integers : m_.add("dequantize", {integers, *scale_, zero_});
  }

  TensorId weights(const Shape& shape, size_t channel_axis) {
    const Type type = m_.chance(80) ? Type::s8 : Type::u8;
    Shape channels(shape.size(), 1);
    channels[m_.chance(93) ? channel_axis : 1 - channel_axis] = shape[channel_axis];
    const TensorId scale = m_.chance(70) ? m_.weight(Type::f32, channels) : scale_for(m_, shape);
    const TensorId zero = m_.chance(70) ? literal(m_, type, 0) : zero_point(m_, type, shape);
    return m_.add("dequantize", {m_.weight(type, shape), scale, zero});
  }

  TensorId convolution(TensorId x) {
    const RandomConvolution conv = random_convolution(m_, x, false);
    std::vector inputs{x, weights(conv.filter, 0)};
    if (m_.chance(60)) inputs.push_back(m_.weight(Type::f32, {conv.filter[0]}));
    return m_.add("conv", inputs, conv.attributes);
  }

  TensorId linear(TensorId x) {
    const Size k = m_.shape_of(x).back(), n = m_.fixed_size();
    const TensorId y =
        m_.add("matmul", {x, m_.chance(50) ? weights({k, n}, 1) : m_.add("transpose", {weights({n, k}, 0)})});
    return m_.chance(50) ? m_.add("add", {y, m_.weight(Type::f32, {n})}) : y;
  }

  TensorId activated(TensorId x) { return m_.chance(50) ? x : m_.add(m_.chance(60) ? "relu" : m_.activation(), {x}); }

 private:
  GraphMaker& m_;
  const Type type_;
  std::optional<TensorId> scale_;
  TensorId zero_ = 0;
};

// As a dynamically quantised product ends.
TensorId scaled_sums(GraphMaker& m, TensorId sums, size_t channel_axis) {
  if (m.chance(40)) return sums;
  Shape channels(m.shape_of(sums).size() - channel_axis, 1);
  channels[0] = m.shape_of(sums)[channel_axis];
  const TensorId scaled =
      m.add("mul", {real_tensor(m, sums), m.add("tanh", {m.operand(Type::f32, m.narrowed(channels))})});
  return m.chance(50) ? m.add("add", {scaled, m.operand(Type::f32, m.chance(70) ? channels : m.shape_of(sums))})
                      : scaled;
}

std::string zero_b_word(GraphMaker& m, Type type) {
  return m.chance(60) ? "" : fmt::format(" zero_b={}", m.one_of({1, 128, 255}) - (type == Type::s8 ? 128 : 0));
}

}  // namespace

TensorId add_random_quantize(GraphMaker& m) {
  const TensorId x = real_tensor(m, m.pick(GraphMaker::Kind::real));
  return m.add("quantize", {x, scale_for(m, m.shape_of(x)), zero_point(m, byte_type(m), m.shape_of(x))});
}

TensorId add_random_dequantize(GraphMaker& m) {
  const Type type = m.chance(15) ? Type::s32 : byte_type(m);
  const Shape shape = m.shape_of(m.pick(GraphMaker::Kind::any));
  return m.add("dequantize", {m.operand(type, shape), scale_for(m, shape), zero_point(m, type, shape)});
}

TensorId add_random_integer_conv(GraphMaker& m) {
  const Type type = byte_type(m), of_filter = byte_type(m);
  const TensorId x = m.operand(type, m.shape_of(m.image()));
  const RandomConvolution conv = random_convolution(m, x, false);
  const std::vector inputs{x, m.weight(of_filter, conv.filter), m.chance(30) ? m.input(type, {}) : zero_point(m, type)};
  return scaled_sums(m, m.add("integer_conv", inputs, conv.attributes + zero_b_word(m, of_filter)), 1);
}

TensorId add_random_integer_matmul(GraphMaker& m) {
  const Type type = byte_type(m), of_b = byte_type(m);
  const Shape a = m.shape_of(m.pick(GraphMaker::Kind::any, 2));
  Shape b = m.chance(30) ? m.narrowed({a.begin(), a.end() - 2}) : Shape();
  b.insert(b.end(), {a.back(), m.size()});
  const std::vector inputs{m.operand(type, a), m.weight(of_b, b),
                           m.chance(30) ? m.input(type, {}) : zero_point(m, type)};
  return scaled_sums(m, m.add("integer_matmul", inputs, zero_b_word(m, of_b)), a.size() - 1);
}

TensorId add_random_grouped_matmul(GraphMaker& m) {
  const int64_t bits = m.one_of({4, 4, 8}), k = 2 * m.number(1, 70), n = m.fixed_size();
  const int64_t group = m.one_of<int64_t>({16, 32, 32, 48, k}), groups = (k + group - 1) / group;
  Shape shape = m.shape_of(m.pick(GraphMaker::Kind::any, 1, 3));
  shape.back() = k;
  std::vector inputs{m.operand(m.type(GraphMaker::Kind::real), shape), m.weight(Type::u8, {n, k * bits / 8}),
                     m.weight(Type::f32, {n, groups})};
  if (m.chance(40)) inputs.push_back(m.weight(Type::f32, {n, groups}));
  const TensorId y =
      m.add("grouped_matmul", inputs,
            fmt::format("bits={} group={} zero={} int8={}", bits, group, m.one_of({0, 8, 15}), m.number(0, 1)));
  return m.chance(50) ? y
                      : m.add(m.activation(), {m.add("add", {y, m.operand(m.type_of(y), m.narrowed(m.shape_of(y)))})});
}

void add_random_quantized_layers(GraphMaker& m) {
  QuantizedLayers layers(m);
  const bool is_image = m.chance(65);
  const TensorId x = layers.rounded(real_tensor(m, is_image ? m.image() : m.pick(GraphMaker::Kind::real, 2)));
  TensorId y = layers.activated(is_image ? layers.convolution(x) : layers.linear(x));
  if (m.chance(15)) return;
  y = layers.rounded(y);
  if (m.chance(40)) {
    const TensorId other = m.shape_of(x) == m.shape_of(y) ? x : layers.rounded(m.input(Type::f32, m.shape_of(y)));
    layers.rounded(layers.activated(m.add("add", {y, other})));
  } else if (m.chance(25)) {
    layers.rounded(m.add(m.one_of({"add", "mul"}), {m.operand(Type::f32, m.narrowed(m.shape_of(y))), y}));
  } else if (m.chance(30)) {
    const TensorId gate = layers.rounded(m.add(m.activation(), {y}));
    if (m.chance(60)) layers.rounded(m.add("mul", {y, gate}));
  } else if (is_image && m.chance(40)) {
    layers.rounded(m.add("mul", {y, layers.rounded(m.add("global_average_pool", {y}))}));
  } else if (is_image) {
    layers.rounded(m.add("max_pool", {y}, fmt::format("filter=3 stride=2 pad={}", m.one_of({0, 1, 1, 3}))));
  }
}

}  // namespace hone::impl
