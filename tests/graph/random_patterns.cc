// Runs of operations that the partitioner fuses or rewrites, as exporters spell them. Now and then one is a near miss,
// with a wrong constant, a wrong axis or an intermediate result that is an output.
#include <cmath>
#include <numbers>
#include <numeric>

#include "graph/graph_maker.h"

namespace hone::impl {
namespace {

class PatternMaker {
 public:
  explicit PatternMaker(GraphMaker& maker) : m_(maker), misses_(maker.chance(35)) {}

  void conv_chain() {
    TensorId x = m_.image();
    if (m_.chance(15)) {
      Shape widths(m_.shape_of(x).size(), 1);
      widths[0] = 0, widths[1] = miss() ? 1 : 0;
      x = op("pad", {x}, fmt::format("before={0} after={0} value={1}", shape_text(widths), miss() ? 1 : 0));
    }
    TensorId y = add_random_conv(m_, x, m_.chance(12));
    if (m_.chance(50)) y = batch_norm(y);
    epilogue(y, 1);
  }

  void residual_block() {
    const TensorId x = m_.chance(50) ? op(m_.activation(), {m_.image()}) : m_.image();
    TensorId y = same_size_conv(x, m_.fixed_size());
    y = op(m_.activation(), {m_.chance(50) ? batch_norm(y) : y});
    y = same_size_conv(y, m_.shape_of(x)[1]);
    const TensorId skip = m_.chance(70) ? x : same_size_conv(x, m_.shape_of(x)[1]);
    y = commuted("add", m_.chance(50) ? batch_norm(y) : y, skip);
    if (m_.chance(70)) op(m_.activation(), {y});
  }

  void linear_chain() {
    TensorId x = m_.pick(GraphMaker::Kind::real, 2, 4);
    for (int64_t layers = m_.number(1, 2); layers > 0; --layers) {
      const TensorId y = linear(x, m_.chance(40) ? m_.shape_of(x).back() : m_.fixed_size());
      const TensorId z = epilogue(y, m_.shape_of(y).size() - 1);
      x = m_.shape_of(z) == m_.shape_of(x) && m_.chance(70) ? commuted("add", z, x) : z;
    }
  }

  void squeeze_and_excite() {
    const TensorId x = m_.image();
    const TensorId mean = m_.chance(50) ? op("global_average_pool", {x}) : op("reduce_mean", {x}, "axes=2,3 keep=1");
    commuted("mul", x, op("sigmoid", {same_size_conv(mean, m_.shape_of(x)[1])}));
  }

  // Branches that are joined, and joined again.
  void concatenations() {
    const TensorId x = m_.image();
    const int64_t axis = m_.chance(70) ? 1 : m_.axis(x);
    TensorId joined = x;
    for (int64_t levels = m_.number(1, 3); levels > 0; --levels) {
      std::vector<TensorId> parts;
      if (joined != x || m_.chance(40)) parts.push_back(joined);
      for (int64_t more = m_.number(1, 2); more > 0; --more) {
        const TensorId from = axis == 1 && m_.chance(50) ? joined : x;
        TensorId part = m_.chance(60)   ? same_size_conv(from, axis == 1 ? m_.fixed_size() : m_.shape_of(x)[1])
                          : m_.chance(50) ? op("max_pool", {from}, "filter=3 pad=1")
                                        : from;
        if (m_.chance(50)) part = op(m_.activation(), {part});
        parts.insert(parts.begin() + m_.number(0, std::ssize(parts)), m_.chance(10) ? 2 : 1, part);
      }
      joined = op("concat", parts, fmt::format("axis={}", miss() ? m_.axis(x) : axis));
    }
  }

  // Each concatenation lists all the features so far.
  void dense_block() {
    std::vector features{m_.image()};
    TensorId joined = features[0];
    for (int64_t layers = m_.number(2, 4); layers > 0; --layers) {
      features.push_back(same_size_conv(op(m_.activation(), {joined}), m_.shape_of(features[0])[1]));
      if (miss()) std::swap(features.front(), features.back());
      joined = op("concat", features, miss() ? "axis=0" : "axis=1");
    }
  }

  void gated_halves() {
    const TensorId x = m_.pick(GraphMaker::Kind::real, 2, 4);
    const int64_t half = m_.fixed_size();
    const TensorId first = op("split", {linear(x, 2 * half)}, fmt::format("axis=-1 sizes={0},{0}", half));
    commuted("mul", spelled_activation(first), first + 1);
  }

  TensorId spelled_activation(TensorId x) {
    const auto other = [&] { return miss() ? m_.operand(m_.type_of(x), m_.shape_of(x)) : x; };
    if (m_.chance(30)) return commuted("mul", op(m_.one_of({"sigmoid", "sigmoid", "hard_sigmoid"}), {x}), other());
    if (m_.chance(15)) {
      const TensorId ramp = op(m_.one_of({"relu6", "clip:0:6"}), {with("add", x, 3)});
      return m_.chance(50) ? with("div", commuted("mul", ramp, other()), 6)
                           : commuted("mul", with("div", ramp, 6), other());
    }
    TensorId curve = 0;
    if (m_.chance(60)) {
      curve =
          op("erf", {m_.chance(50) ? with("div", x, std::numbers::sqrt2) : with("mul", x, 1 / std::numbers::sqrt2)});
    } else {
      const TensorId cube = m_.chance(50) ? with("pow", x, 3) : commuted("mul", op("mul", {x, x}), x);
      curve =
          op("tanh", {with("mul", commuted("add", with("mul", cube, 0.044715), x), std::sqrt(2 / std::numbers::pi))});
    }
    curve = with("add", curve, 1);
    if (m_.chance(33)) return with("mul", commuted("mul", curve, other()), 0.5);
    return m_.chance(50) ? commuted("mul", with("mul", other(), 0.5), curve)
                         : commuted("mul", with("mul", curve, 0.5), other());
  }

  void spelled_norm() {
    const TensorId x = m_.pick(GraphMaker::Kind::real, 1, 4);
    const std::string axes = m_.one_of({"-1", "-1", "-1", "-2,-1", "1"});
    const auto mean = [&](TensorId of) {
      return op("reduce_mean", {of}, fmt::format("axes={} keep={}", miss() ? "0" : axes, miss() ? 0 : 1));
    };
    const bool rms = m_.chance(40);
    const TensorId centred = rms ? x : op("sub", {x, mean(x)});
    const TensorId square = m_.chance(50) ? with("pow", centred, 2) : op("mul", {centred, miss() ? x : centred});
    const TensorId variance = with("add", mean(square), m_.one_of({1e-5, 1e-3, 0.1}));
    const TensorId top = miss() ? x : rms || m_.chance(80) ? centred : op("sub", {x, mean(x)});
    TensorId y = m_.chance(50)   ? op("div", {top, op("sqrt", {variance})})
                 : m_.chance(50) ? commuted("mul", top, op("rsqrt", {variance}))
                                 : commuted("mul", top, op("reciprocal", {op("sqrt", {variance})}));
    for (const char* keyword : {"mul", "add"}) {
      if (m_.chance(65))
        y = commuted(keyword, y,
                     m_.weight(m_.type_of(x), miss() ? m_.narrowed(m_.shape_of(x)) : Shape{m_.shape_of(x).back()}));
    }
    if (m_.chance(25)) op(m_.activation(), {y});
  }

  // An instance norm between two reshapes.
  void spelled_group_norm() {
    const TensorId x = m_.image();
    const Shape shape = m_.shape_of(x);
    const int64_t groups = miss() ? m_.number(1, 4) : std::gcd(shape[1].most(), m_.one_of({2, 3, 4, 48}));
    std::vector inputs{op("reshape", {x}, "shape=" + shape_text({miss() ? 1 : shape[0], groups, -1}))};
    for (int value = 1; value >= 0 && m_.chance(85); --value)
      inputs.push_back(op("literal", {},
                          fmt::format("value={} shape={} dtype={}", miss() ? 2 : value, groups, name(m_.type_of(x)))));
    const TensorId y = op("group_norm", inputs, fmt::format("groups={}", miss() ? 1 : groups));
    epilogue(op("reshape", {y}, "shape=" + shape_text(shape)), 1);
  }

  void repeated_key_heads() {
    const Type type = m_.type(GraphMaker::Kind::real);
    const Size batch = m_.size(), tokens = m_.size(), features = m_.fixed_size();
    const int64_t heads = m_.number(1, 3), repeats = m_.number(1, 3);
    const Shape shape{batch, heads * repeats, tokens, features};
    std::vector inputs{m_.operand(type, shape)};
    while (inputs.size() < 3) {
      const TensorId few = m_.operand(
          type, miss() ? Shape{batch, 1, repeats, tokens, features} : Shape{batch, heads, 1, tokens, features});
      const TensorId many = op("broadcast", {few}, "shape=" + shape_text({batch, heads, repeats, tokens, features}));
      inputs.push_back(op("reshape", {many}, "shape=" + shape_text(shape)));
    }
    op("attention", inputs, m_.chance(50) ? "causal=1" : "");
  }

  // Views of views, and of what is computed in place between them.
  void layout_chain() {
    for (int64_t steps = m_.number(3, 8); steps > 0; --steps) {
      const char* keyword = m_.one_of({"reshape", "reshape", "transpose", "transpose", "slice", "split", "concat",
                                       "concat", "broadcast", "pad", "relu", "add", "matmul", "softmax"});
      m_.attempt([&] { add_random_operation(m_, keyword); });
    }
  }

  void spelled_attention() {
    const TensorId x = m_.pick(GraphMaker::Kind::real, 3, 3);
    const Size batch = m_.shape_of(x)[0], tokens = m_.shape_of(x)[1];
    const int64_t heads = m_.number(1, 3), features = m_.fixed_size(), width = heads * features;
    const bool has_heads = m_.chance(85), is_one_product = m_.chance(30);
    const TensorId parts =
        is_one_product ? op("split", {linear(x, 3 * width)}, fmt::format("axis=2 sizes={0},{0},{0}", width)) : 0;
    const auto projected = [&](size_t which, const char* order) {
      const TensorId y = is_one_product ? parts + which : linear(x, width);
      if (!has_heads) return y;
      const TensorId split = op("reshape", {y}, "shape=" + shape_text({batch, tokens, heads, features}));
      return op("transpose", {split}, fmt::format("order={}", order));
    };
    TensorId q = projected(0, "0,2,1,3");
    const bool is_turned = has_heads && m_.chance(50);
    TensorId k = projected(1, is_turned ? "0,2,3,1" : "0,2,1,3");
    if (!is_turned && has_heads && m_.chance(40)) {
      k = op("transpose", {op("reshape", {k}, "shape=" + shape_text({batch * heads, tokens, features}))},
             "order=0,2,1");
      k = op("reshape", {k}, "shape=" + shape_text({batch, heads, features, tokens}));
    } else if (!is_turned) {
      k = op("transpose", {k}, has_heads ? "order=0,1,3,2" : "order=0,2,1");
    }
    const TensorId v = projected(2, "0,2,1,3");
    const double scale = 1 / std::sqrt(double(features));
    const int64_t scaled = m_.number(0, 4);
    if (scaled == 0) q = with("mul", q, scale);
    if (scaled == 1) q = with("mul", q, std::sqrt(scale)), k = with("mul", k, std::sqrt(scale));
    TensorId scores = op("matmul", {q, k});
    if (scaled == 2) scores = with("mul", scores, scale);
    if (scaled == 3) scores = with("div", scores, 1 / scale);
    TensorId weights = op("softmax", {masked(scores)}, miss() ? "axis=-2" : "axis=-1");
    if (m_.chance(35)) weights = op("select", {op("is_nan", {weights}), m_.scalar(x, miss() ? 1 : 0), weights});
    const TensorId y = op("matmul", {weights, v});
    if (!has_heads || m_.chance(20)) return;
    const TensorId joined =
        op("reshape", {op("transpose", {y}, "order=0,2,1,3")}, "shape=" + shape_text({batch, tokens, width}));
    if (m_.chance(50)) commuted("add", linear(joined, m_.shape_of(x)[2]), x);
  }

 private:
  bool miss() { return misses_ && m_.chance(12); }

  TensorId op(std::string_view keyword, std::vector<TensorId> inputs, std::string_view attributes = "") {
    const TensorId y = m_.add(keyword, std::move(inputs), attributes);
    if (misses_ && m_.chance(5)) m_.add_output(y);
    return y;
  }

  TensorId commuted(std::string_view keyword, TensorId x, TensorId y) {
    return op(miss() ? "sub" : keyword, m_.chance(50) ? std::vector{x, y} : std::vector{y, x});
  }

  TensorId with(std::string_view keyword, TensorId x, double number) {
    TensorId y = m_.scalar(x, miss() ? number * m_.one_of({1.01, 2.0, -1.0}) : number);
    // Exporters often compute such a number.
    if (keyword != "pow" && m_.chance(8))
      y = m_.chance(50) ? op("sqrt", {op("mul", {y, y})}) : op("reshape", {y}, "shape=1");
    return keyword == "add" || keyword == "mul" ? commuted(keyword, x, y)
                                                : op(keyword, miss() ? std::vector{y, x} : std::vector{x, y});
  }

  TensorId same_size_conv(TensorId x, const Size& outputs) {
    const int64_t taps = m_.chance(50) ? 1 : 3;
    Shape filter(m_.shape_of(x).size(), taps);
    filter[0] = outputs, filter[1] = m_.shape_of(x)[1];
    std::vector inputs{x, m_.weight(m_.type_of(x), filter)};
    if (m_.chance(50)) inputs.push_back(m_.weight(m_.type_of(x), {outputs}));
    return op("conv", inputs, fmt::format("pad={}", taps / 2));
  }

  TensorId batch_norm(TensorId x) {
    const Shape channels{m_.shape_of(x)[1]};
    std::vector inputs{x};
    const Type type = m_.type_of(x) != Type::f64 && m_.chance(50) ? Type::f32 : m_.type_of(x);
    while (inputs.size() < 5) inputs.push_back(miss() ? m_.input(type, channels) : m_.constant(type, channels));
    return op("batch_norm", inputs);
  }

  TensorId linear(TensorId x, const Size& outputs) {
    const Type type = m_.type_of(x);
    const Size inputs = m_.shape_of(x).back();
    const TensorId y = op("matmul", {x, m_.chance(30) ? op("transpose", {m_.weight(type, {outputs, inputs})})
                                                      : m_.weight(type, {inputs, outputs})});
    return m_.chance(60) ? commuted("add", y, m_.weight(type, {outputs})) : y;
  }

  // Swaps or joins two axes, and follows the channels, unless it is to miss.
  TensorId rearranged(TensorId y, size_t& channel_axis) {
    Shape shape = m_.shape_of(y);
    if (shape.size() < 2) return y;
    const auto first = size_t(m_.number(0, std::ssize(shape) - 2));
    if (m_.chance(50)) {
      std::vector<size_t> order(shape.size());
      std::iota(order.begin(), order.end(), 0);
      const auto second = size_t(m_.number(int64_t(first) + 1, std::ssize(shape) - 1));
      std::swap(order[first], order[second]);
      if (!miss()) channel_axis = order[channel_axis];
      return op("transpose", {y}, fmt::format("order={}", fmt::join(order, ",")));
    }
    shape[first] = shape[first] * shape[first + 1];
    shape.erase(shape.begin() + int64_t(first) + 1);
    if (channel_axis > first) --channel_axis;
    return op("reshape", {y}, "shape=" + shape_text(shape));
  }

  // What may follow a product whose channels lie along that axis.
  TensorId epilogue(TensorId y, size_t channel_axis) {
    for (int steps = m_.one_of({0, 1, 1, 2, 2, 3, 6}); steps > 0; --steps) {
      if (m_.chance(20)) y = rearranged(y, channel_axis);
      if (channel_axis == 1 && m_.shape_of(y)[1].fixed() && m_.chance(8)) y = batch_norm(y);
      const Shape shape = m_.shape_of(y);
      Shape per_channel(shape.size() - channel_axis, 1);
      per_channel[0] = shape[channel_axis];
      const char* keyword = m_.one_of({"add", "add", "add", "mul", "mul", "sub"});
      const int64_t kind = m_.number(0, 9);
      if (kind < 4) y = op(m_.activation(), {y});
      if (kind == 4) y = spelled_activation(y);
      if (kind == 5) y = with(m_.one_of({"add", "mul", "div", "max", "min"}), y, m_.one_of({0.5, 2.0, -1.0, 6.0}));
      if (kind == 6 || kind == 7)
        y = commuted(keyword, y, m_.weight(m_.type_of(y), miss() ? m_.narrowed(shape) : per_channel));
      if (kind == 8) y = commuted(keyword, y, m_.operand(m_.type_of(y), shape));
      if (kind == 9 && m_.chance(40)) y = op("cast", {y}, fmt::format("dtype={}", m_.one_of({"f32", "f16", "bf16"})));
    }
    return y;
  }

  // A comparison that is often the same for all keys, and sometimes only just not.
  TensorId counted_mask(TensorId scores) {
    const auto number = [&] { return op("literal", {}, fmt::format("value={} dtype=s64", m_.number(-1, 1))); };
    const TensorId places = op("iota", {}, "count=" + m_.shape_of(scores).back().text());
    TensorId left = m_.chance(70) ? places : number(), right = number();
    if (m_.chance(30)) std::swap(left, right);
    TensorId mask = op(m_.one_of({"greater_equal", "greater_equal", "greater", "less", "less_equal"}), {left, right});
    if (m_.chance(25)) {
      const TensorId real = op("cast", {mask}, fmt::format("dtype={}", name(m_.type_of(scores))));
      mask =
          op("cast", {op(m_.one_of({"sub", "mul"}), {m_.scalar(scores, double(m_.number(0, 1))), real})}, "dtype=bool");
    }
    return m_.chance(20) ? op("logical_not", {mask}) : mask;
  }

  TensorId masked(TensorId scores) {
    const Shape shape = m_.narrowed(m_.shape_of(scores));
    if (m_.chance(35)) return scores;
    if (m_.chance(15)) {
      // Swin's mask for each window, which it adds between two reshapes.
      Shape windows = m_.shape_of(scores);
      const int64_t count = std::gcd(windows[0].common_factor(), m_.one_of({2, 3, 6}));
      windows[0] = windows[0] / count;
      windows.insert(windows.begin() + 1, count);
      const TensorId apart = op("reshape", {scores}, "shape=" + shape_text(windows));
      const TensorId sum = commuted("add", apart, m_.weight(m_.type_of(scores), m_.narrowed(windows)));
      return op("reshape", {sum}, "shape=" + shape_text(m_.shape_of(scores)));
    }
    if (m_.chance(35)) return commuted("add", scores, m_.operand(m_.type_of(scores), shape));
    TensorId mask = m_.operand(Type::boolean, shape);
    if (m_.chance(40)) mask = m_.chance(50) ? counted_mask(scores) : op("logical_and", {counted_mask(scores), mask});
    const TensorId low = m_.scalar(scores, m_.one_of({-HUGE_VAL, -HUGE_VAL, info(m_.type_of(scores)).lowest, -1e4}));
    if (m_.chance(50))
      return op("select", m_.chance(50) ? std::vector{mask, scores, low} : std::vector{mask, low, scores});
    return commuted("add", scores, op("select", {mask, m_.scalar(scores, miss() ? 1 : 0), low}));
  }

  GraphMaker& m_;
  bool misses_;
};

}  // namespace

void add_random_pattern(GraphMaker& maker) {
  PatternMaker patterns(maker);
  if (maker.chance(12)) {
    patterns.spelled_activation(maker.pick(GraphMaker::Kind::real));
    return;
  }
  using P = PatternMaker;
  (patterns.*maker.one_of({&P::conv_chain, &P::conv_chain, &P::residual_block, &P::linear_chain, &P::linear_chain,
                           &P::squeeze_and_excite, &P::concatenations, &P::dense_block, &P::gated_halves,
                           &P::spelled_norm, &P::spelled_norm, &P::spelled_attention, &P::spelled_attention,
                           &P::spelled_group_norm, &P::repeated_key_heads, &P::layout_chain, &P::layout_chain}))();
}

}  // namespace hone::impl
