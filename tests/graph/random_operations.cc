// One operation of each keyword, with random attributes, on tensors of the graph so far.
#include <algorithm>
#include <numeric>

#include "graph/graph_maker.h"
#include "ops/graph/definition.h"

namespace hone::impl {
namespace {

using MakerKind = GraphMaker::Kind;

std::string window_words(GraphMaker& m, size_t axes, int64_t least_pad) {
  std::string words;
  if (m.chance(45)) words += " stride=" + m.numbers(axes, 1, 3);
  if (m.chance(20)) words += " dilation=" + m.numbers(axes, 1, 3);
  if (m.chance(60)) words += " pad=" + m.numbers(axes, least_pad, 2);
  if (m.chance(25)) words += " pad_end=" + m.numbers(axes, least_pad, 2);
  return words;
}

TensorId random_pointwise(GraphMaker& m, const PointwiseOp& op, std::string_view keyword) {
  if (std::holds_alternative<Pointwise>(op.function)) return m.add(keyword, {m.pick(MakerKind::real)});
  if (std::holds_alternative<Cast>(op.function)) {
    const TensorId x = m.pick(MakerKind::any);
    Type to = m.type(MakerKind::any);
    if (to == m.type_of(x)) to = m.type(MakerKind::any);
    return m.add(keyword, {x}, fmt::format("dtype={}", name(to)));
  }
  const auto* function = std::get_if<Function>(&op.function);
  const Signature signature = function != nullptr ? info(*function).signature : Signature::comparison;
  const TensorId x = m.pick(signature == Signature::reals     ? MakerKind::real
                            : signature == Signature::numbers ? MakerKind::number
                            : signature == Signature::logic   ? MakerKind::boolean
                                                              : MakerKind::any);
  if (function != nullptr && info(*function).arity == 1) return m.add(keyword, {x});
  Shape shape = m.narrowed(m.shape_of(x));
  // The other operand may also be the wider one.
  for (size_t axis = 1; axis <= shape.size(); ++axis) {
    if (m.shape_of(x).end()[-ptrdiff_t(axis)] == 1 && m.chance(25)) shape.end()[-ptrdiff_t(axis)] = m.size();
  }
  if (shape.size() == m.shape_of(x).size() && m.chance(10)) shape.insert(shape.begin(), m.size());
  const TensorId y =
      m.chance(25) ? m.scalar(x, m.one_of({-1.0, 0.0, 0.5, 1.0, 2.0, 2.0, 3.0})) : m.operand(m.type_of(x), shape);
  std::vector<TensorId> inputs = m.chance(70) ? std::vector{x, y} : std::vector{y, x};
  if (function == nullptr) inputs.insert(inputs.begin(), m.operand(Type::boolean, m.narrowed(m.shape_of(x))));
  return m.add(keyword, inputs);
}

// The convolution's result stands in for its gradient, or gives that its shape.
TensorId random_filter_gradient(GraphMaker& m, std::string_view keyword) {
  const TensorId x = m.image();
  const size_t axes = m.shape_of(x).size() - 2;
  const int64_t channels = std::max<int64_t>(m.shape_of(x)[1].most(), 1);
  const int64_t groups = m.chance(60) ? 1 : m.chance(50) ? channels : std::gcd(channels, m.number(2, 4));
  Shape filter{groups * (groups == 1 ? m.fixed_size() : m.number(1, 2)), channels / groups};
  for (size_t axis = 0; axis < axes; ++axis) filter.emplace_back(m.one_of({1, 2, 3, 3}));
  const std::string words = fmt::format("{} groups={}", window_words(m, axes, m.chance(10) ? -1 : 0), groups);
  const TensorId y = m.add("conv", {x, m.weight(m.type_of(x), filter)}, words);
  const TensorId gradient = m.chance(30) ? y : m.operand(m.type_of(x), m.shape_of(y));
  return m.add(keyword, {x, gradient},
               fmt::format("{} filter={}", words, shape_text({filter.begin() + 2, filter.end()})));
}

TensorId random_matmul(GraphMaker& m, std::string_view keyword) {
  const TensorId x = m.pick(MakerKind::real, 1);
  const Shape given = m.shape_of(x);
  const bool is_left = m.chance(80);
  const Size depth = is_left || given.size() == 1 ? given.back() : given[given.size() - 2];
  Shape shape;
  if (m.chance(40)) shape = m.narrowed({given.begin(), given.end() - std::min<ptrdiff_t>(std::ssize(given), 2)});
  if (given.size() <= 2 && m.chance(15)) shape = {m.size()};
  const Size other = m.size();
  shape.insert(shape.end(), {is_left ? depth : other, is_left ? other : depth});
  if (m.chance(10)) shape = {depth};
  const TensorId y = m.chance(60) ? m.weight(m.type_of(x), shape) : m.operand(m.type_of(x), shape);
  return m.add(keyword, is_left ? std::vector{x, y} : std::vector{y, x});
}

TensorId random_attention(GraphMaker& m, std::string_view keyword) {
  const TensorId q = m.pick(MakerKind::real, 4, 4);
  const Shape shape = m.shape_of(q);
  const Type type = m.type_of(q);
  const Size heads = m.chance(60) ? shape[1] : std::gcd(shape[1].common_factor(), m.number(1, 3));
  const Size keys = m.chance(50) ? shape[2] : m.size();
  std::vector inputs{q, m.operand(type, {shape[0], heads, keys, shape[3]})};
  inputs.push_back(m.operand(type, {shape[0], heads, keys, m.chance(60) ? shape[3] : m.fixed_size()}));
  if (m.chance(50)) {
    const Shape mask = m.narrowed({shape[0], shape[1], shape[2], keys});
    inputs.push_back(m.operand(m.chance(50) ? type : Type::boolean, mask));
  }
  std::string words = m.chance(30) ? "causal=1" : "";
  if (m.chance(30)) words += m.one_of({" scale=1", " scale=0.3", " scale=-0.5"});
  if (m.chance(30)) words += m.one_of({" undefined=nan", " undefined=zero"});
  return m.add(keyword, inputs, words);
}

TensorId random_pool(GraphMaker& m, std::string_view keyword) {
  TensorId x = m.chance(80) ? m.image() : m.pick(MakerKind::real, 3);
  if (keyword.starts_with("global")) return m.add(keyword, {x});
  if (keyword == "max_pool" && m.chance(25)) x = m.input(m.one_of({Type::u8, Type::s8}), m.shape_of(x));
  const size_t axes = m.shape_of(x).size() - 2;
  std::string words = window_words(m, axes, 0);
  words += " filter=" + m.numbers(axes, 1, 3);
  if (m.chance(35)) words += " ceil=1";
  if (keyword == "average_pool" && m.chance(50)) words += " count_pad=1";
  return m.add(keyword, {x}, words);
}

TensorId random_resize(GraphMaker& m, std::string_view keyword) {
  const TensorId x = m.image();
  Shape sizes(m.shape_of(x).size() - 2);
  for (Size& size : sizes) size = m.chance(70) ? m.number(1, 14) : m.size();
  std::string words =
      m.chance(50)
          ? "sizes=" + shape_text(sizes)
          : m.one_of({"scales=2", "scales=2", "scales=0.5", "scales=1.5", "scales=3", "scales=1.3", "scales=1"});
  words += m.one_of({"", " mode=linear", " mode=cubic"});
  words += m.one_of({"", " coordinates=pytorch_half_pixel", " coordinates=align_corners", " coordinates=asymmetric"});
  words += m.one_of({"", " rounding=half_up", " rounding=floor", " rounding=ceil"});
  return m.add(keyword, {x}, words + (m.chance(20) ? " cubic_a=-0.5" : ""));
}

TensorId random_reduce(GraphMaker& m, std::string_view keyword) {
  const TensorId x = m.pick(MakerKind::any);
  std::vector<int64_t> axes(m.one_of({0, 1, 1, 1, 2, 2, 3}));
  for (int64_t& axis : axes) axis = m.axis(x);
  return m.add(keyword, {x}, fmt::format("axes={} keep={}", fmt::join(axes, ","), m.number(0, 1)));
}

TensorId random_softmax(GraphMaker& m, std::string_view keyword) {
  const TensorId x = m.pick(MakerKind::real, 1);
  return m.add(keyword, {x}, fmt::format("axis={}", m.axis(x)));
}

TensorId random_norm(GraphMaker& m, std::string_view keyword) {
  const bool by_channel = keyword == "group_norm" || keyword == "batch_norm";
  const TensorId x = by_channel && m.chance(70) ? m.image() : m.pick(MakerKind::real, by_channel ? 2 : 1);
  const Shape shape = m.shape_of(x);
  const int64_t axis = m.axis(x);
  std::string words = m.one_of({"", "epsilon=1e-12", "epsilon=0.1"});
  if (!by_channel) words += fmt::format(" axis={}", axis);
  if (keyword == "group_norm")
    words += fmt::format(" groups={}", std::gcd(shape[1].most(), m.one_of({1, 2, 3, 4, 48})));
  std::vector inputs{x};
  for (int more = keyword == "batch_norm" ? 4 : m.one_of({0, 1, 2, 2}); more > 0; --more) {
    const Shape own = by_channel     ? Shape{shape[1]}
                      : m.chance(70) ? Shape(shape.begin() + ptrdiff_t(axis_index(axis, shape.size())), shape.end())
                                     : m.narrowed(shape);
    inputs.push_back(inputs.size() == 4 && is_fixed(own) && m.chance(90) ? m.constant(m.type_of(x), own)
                                                                         : m.weight(m.type_of(x), own));
  }
  return m.add(keyword, inputs, words);
}

TensorId random_reshape(GraphMaker& m, std::string_view keyword) {
  const TensorId x = m.pick(MakerKind::any);
  Shape shape = m.shape_of(x);
  for (int64_t changes = m.number(1, 3); changes > 0; --changes) {
    const auto at = shape.begin() + m.number(0, std::ssize(shape));
    if (at == shape.end() || m.chance(15)) {
      shape.insert(at, 1);
    } else if (at + 1 != shape.end() && m.chance(60)) {
      at[1] = at[0] * at[1];
      shape.erase(at);
    } else {
      const int64_t factor = std::gcd(at->common_factor(), m.one_of({2, 3, 4, 6}));
      *at = *at / factor;
      shape.insert(at + m.number(0, 1), factor);
    }
  }
  if (m.chance(10)) std::ranges::reverse(shape);
  if (m.chance(30)) shape[m.number(0, std::ssize(shape) - 1)] = -1;
  return m.add(keyword, {x}, "shape=" + shape_text(shape));
}

TensorId random_transpose(GraphMaker& m, std::string_view keyword) {
  const TensorId x = m.pick(MakerKind::any);
  std::vector<int64_t> order(m.chance(15) ? 0 : m.shape_of(x).size());
  std::iota(order.begin(), order.end(), m.chance(15) ? -std::ssize(order) : 0);
  for (int64_t i = std::ssize(order) - 1; i > 0; --i) std::swap(order[i], order[m.number(0, i)]);
  return m.add(keyword, {x}, fmt::format("order={}", fmt::join(order, ",")));
}

TensorId random_broadcast(GraphMaker& m, std::string_view keyword) {
  const TensorId x = m.pick(MakerKind::any);
  Shape shape = m.shape_of(x);
  for (Size& size : shape) size = size == 1 ? m.size() : m.chance(30) ? 1 : size;
  if (m.chance(50)) shape.insert(shape.begin(), m.size());
  return m.add(keyword, {x}, "shape=" + shape_text(shape));
}

TensorId random_slice(GraphMaker& m, std::string_view keyword) {
  const TensorId x = m.pick(MakerKind::any, 1);
  const int64_t axis = m.axis(x), step = m.one_of({1, 1, 1, 1, 2, 3, -1, -2});
  const Size size = m.shape_of(x)[axis_index(axis, m.shape_of(x).size())];
  const Size low = m.one_of<Size>({1, 1, 2, -2, -3, size / 2, -100, m.size() - 3});
  const Size high = m.one_of<Size>({-1, size - 1, (size + 1) / 2, m.size(), 3, INT64_MAX});
  std::string words = fmt::format("axis={} step={}", axis, step);
  if (m.chance(60)) words += fmt::format(" begin={}", step > 0 ? low : high);
  if (m.chance(60)) words += fmt::format(" end={}", step > 0 ? high : low);
  return m.add(keyword, {x}, words);
}

TensorId random_split(GraphMaker& m, std::string_view keyword) {
  const TensorId x = m.pick(MakerKind::any, 1);
  const int64_t axis = m.axis(x);
  Shape sizes{m.shape_of(x)[axis_index(axis, m.shape_of(x).size())]};
  for (int cuts = m.one_of({0, 1, 1, 1, 2, 2}); cuts > 0; --cuts) {
    sizes.push_back(m.chance(70) ? sizes[0] / (cuts + 1) : 1);
    sizes[0] = sizes[0] - sizes.back();
  }
  return m.add(keyword, {x}, fmt::format("axis={} sizes={}", axis, shape_text(sizes)));
}

TensorId random_concat(GraphMaker& m, std::string_view keyword) {
  const TensorId x = m.pick(MakerKind::any, 1);
  const int64_t axis = m.axis(x);
  Shape shape = m.shape_of(x);
  std::vector inputs{x};
  for (int more = m.one_of({0, 1, 1, 1, 2, 3}); more > 0; --more) {
    if (m.chance(50)) shape[axis_index(axis, shape.size())] = m.size();
    const TensorId y = m.operand(m.type_of(x), shape);
    inputs.insert(inputs.begin() + m.number(0, std::ssize(inputs)), y);
  }
  return m.add(keyword, inputs, fmt::format("axis={}", axis));
}

TensorId random_pad(GraphMaker& m, std::string_view keyword) {
  const TensorId x = m.pick(MakerKind::any);
  Shape before(m.shape_of(x).size()), after = before;
  for (Shape* side : {&before, &after}) {
    for (Size& width : *side) width = m.chance(60) ? 0 : m.chance(90) ? m.number(1, 2) : m.size();
  }
  const char* how =
      m.one_of({"", "value=1", "value=-3", "value=-inf", "mode=reflect", "mode=reflect", "mode=edge", "mode=edge"});
  return m.add(keyword, {x}, fmt::format("before={} after={} {}", shape_text(before), shape_text(after), how));
}

TensorId random_gather(GraphMaker& m, std::string_view keyword) {
  const TensorId x = m.pick(MakerKind::any, 1);
  const int64_t axis = m.axis(x);
  Shape shape = m.shape_of(x);
  const size_t indexed = axis_index(axis, shape.size());
  const int64_t least = shape[indexed].least();
  if (least < 1) invalid("no index is in range");
  if (keyword == "gather") shape.resize(m.number(0, 2));
  for (size_t i = 0; i < shape.size(); ++i)
    shape[i] = keyword == "gather" || i == indexed ? m.size() : m.chance(70) ? shape[i] : (shape[i] + 1) / 2;
  const Type type = m.chance(50) ? Type::s32 : Type::s64;
  TensorId indices = 0;
  if (is_fixed(shape) && m.chance(25)) {
    indices =
        m.add("literal", {},
              fmt::format("value={} shape={} dtype={}", m.number(-least, least - 1), shape_text(shape), name(type)));
  } else if (m.chance(20)) {
    indices = m.add("transpose", {m.input(type, Shape(shape.rbegin(), shape.rend()))});
  } else {
    indices = is_fixed(shape) && m.chance(30) ? m.constant(type, shape) : m.input(type, shape);
  }
  return m.add(keyword, {x, indices}, fmt::format("axis={}", axis));
}

// A new kind of operation fails to compile until it has a line here.
struct RandomOperation {
  GraphMaker& m;
  std::string_view keyword;

  TensorId operator()(const LiteralOp& /*op*/) const {
    const Type type = m.type(MakerKind::any);
    return m.add(keyword, {},
                 fmt::format("dtype={} value={}", name(type), is_integer(type) ? "1,0,1" : "0.1,-inf,nan"));
  }
  TensorId operator()(const IotaOp& /*op*/) const {
    const Size count = m.size(), start = m.size() - 3;
    return m.add(keyword, {}, fmt::format("count={} start={}", count.text(), start.text()));
  }
  TensorId operator()(const ConvOp& op) const { return add_random_conv(m, m.image(), op.transposed); }
  TensorId operator()(const FilterGradientOp& /*op*/) const { return random_filter_gradient(m, keyword); }
  TensorId operator()(const MatmulOp& /*op*/) const { return random_matmul(m, keyword); }
  TensorId operator()(const AttentionOp& /*op*/) const { return random_attention(m, keyword); }
  TensorId operator()(const PointwiseOp& op) const { return random_pointwise(m, op, keyword); }
  TensorId operator()(const PoolOp& /*op*/) const { return random_pool(m, keyword); }
  TensorId operator()(const GlobalPoolOp& /*op*/) const { return random_pool(m, keyword); }
  TensorId operator()(const ResizeOp& /*op*/) const { return random_resize(m, keyword); }
  TensorId operator()(const ReduceOp& /*op*/) const { return random_reduce(m, keyword); }
  TensorId operator()(const SoftmaxOp& /*op*/) const { return random_softmax(m, keyword); }
  TensorId operator()(const LayerNormOp& /*op*/) const { return random_norm(m, keyword); }
  TensorId operator()(const GroupNormOp& /*op*/) const { return random_norm(m, keyword); }
  TensorId operator()(const BatchNormOp& /*op*/) const { return random_norm(m, keyword); }
  TensorId operator()(const ReshapeOp& /*op*/) const { return random_reshape(m, keyword); }
  TensorId operator()(const TransposeOp& /*op*/) const { return random_transpose(m, keyword); }
  TensorId operator()(const BroadcastOp& /*op*/) const { return random_broadcast(m, keyword); }
  TensorId operator()(const SliceOp& /*op*/) const { return random_slice(m, keyword); }
  TensorId operator()(const SplitOp& /*op*/) const { return random_split(m, keyword); }
  TensorId operator()(const ConcatOp& /*op*/) const { return random_concat(m, keyword); }
  TensorId operator()(const PadOp& /*op*/) const { return random_pad(m, keyword); }
  TensorId operator()(const GatherOp& /*op*/) const { return random_gather(m, keyword); }
  TensorId operator()(const QuantizeOp& /*op*/) const { return add_random_quantize(m); }
  TensorId operator()(const DequantizeOp& /*op*/) const { return add_random_dequantize(m); }
  TensorId operator()(const IntegerConvOp& /*op*/) const { return add_random_integer_conv(m); }
  TensorId operator()(const IntegerMatmulOp& /*op*/) const { return add_random_integer_matmul(m); }
  TensorId operator()(const GroupedMatmulOp& /*op*/) const { return add_random_grouped_matmul(m); }
};

}  // namespace

RandomConvolution random_convolution(GraphMaker& m, TensorId x, bool transposed) {
  const size_t axes = m.shape_of(x).size() - 2;
  const int64_t channels = std::max<int64_t>(m.shape_of(x)[1].most(), 1);
  const int64_t groups = m.chance(65) ? 1 : m.chance(50) ? channels : std::gcd(channels, m.number(2, 4));
  const int64_t outputs = groups * (groups == 1 ? m.fixed_size() : m.one_of({1, 1, 2, 3}));
  Shape filter = transposed ? Shape{channels, outputs / groups} : Shape{outputs, channels / groups};
  const int64_t taps = m.one_of({1, 3, 3, 0});
  for (size_t axis = 0; axis < axes; ++axis) filter.emplace_back(taps == 0 ? m.number(1, 4) : taps);
  std::string words = m.chance(40) ? fmt::format("pad={}", taps / 2) : window_words(m, axes, m.chance(10) ? -1 : 0);
  if (transposed && m.chance(40)) words += " output_pad=" + m.numbers(axes, 0, 1);
  return {filter, outputs, fmt::format("{} groups={}", words, groups)};
}

TensorId add_random_conv(GraphMaker& m, TensorId x, bool transposed) {
  const auto [filter, outputs, attributes] = random_convolution(m, x, transposed);
  std::vector inputs{x, m.weight(m.type_of(x), filter)};
  if (m.chance(50)) inputs.push_back(m.weight(m.type_of(x), {outputs}));
  return m.add(transposed ? "conv_transpose" : "conv", inputs, attributes);
}

TensorId add_random_operation(GraphMaker& maker, std::string_view keyword) {
  return std::visit(RandomOperation{maker, keyword}, op_named(keyword));
}

}  // namespace hone::impl
