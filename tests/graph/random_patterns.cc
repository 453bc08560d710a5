// Runs of operations that the partitioner fuses or rewrites, as exporters spell them. Now and then one is a near miss,
// with a wrong constant, a wrong axis or an intermediate result that is an output.
#include <cmath>
#include <numbers>
#include <numeric>

#include "graph/pattern_parts.h"

namespace hone::impl {
namespace {

class PatternMaker : PatternParts {
 public:
  explicit PatternMaker(GraphMaker& maker) : PatternParts(maker) {}

  void conv_chain() {
    TensorId x = m.image();
    if (m.chance(15)) {
      Shape widths(m.shape_of(x).size(), 1);
      widths[0] = 0, widths[1] = miss() ? 1 : 0;
      x = op("pad", {x}, fmt::format("before={0} after={0} value={1}", shape_text(widths), miss() ? 1 : 0));
    }
    TensorId y = add_random_conv(m, x, m.chance(12));
    if (m.chance(50)) y = batch_norm(y);
    epilogue(y, 1);
  }

  void residual_block() {
    const TensorId x = m.chance(50) ? op(m.activation(), {m.image()}) : m.image();
    TensorId y = same_size_conv(x, m.fixed_size());
    y = op(m.activation(), {m.chance(50) ? batch_norm(y) : y});
    y = same_size_conv(y, m.shape_of(x)[1]);
    const TensorId skip = m.chance(70) ? x : same_size_conv(x, m.shape_of(x)[1]);
    y = commuted("add", m.chance(50) ? batch_norm(y) : y, skip);
    if (m.chance(70)) op(m.activation(), {y});
  }

  void linear_chain() {
    TensorId x = m.pick(GraphMaker::Kind::real, 2, 4);
    for (int64_t layers = m.number(1, 2); layers > 0; --layers) {
      const TensorId y = linear(x, m.chance(40) ? m.shape_of(x).back() : m.fixed_size());
      const TensorId z = epilogue(y, m.shape_of(y).size() - 1);
      x = m.shape_of(z) == m.shape_of(x) && m.chance(70) ? commuted("add", z, x) : z;
    }
  }

  void squeeze_and_excite() {
    const TensorId x = m.image();
    const TensorId mean = m.chance(50) ? op("global_average_pool", {x}) : op("reduce_mean", {x}, "axes=2,3 keep=1");
    commuted("mul", x, op("sigmoid", {same_size_conv(mean, m.shape_of(x)[1])}));
  }

  // Branches that are joined, and joined again.
  void concatenations() {
    const TensorId x = m.image();
    const int64_t axis = m.chance(70) ? 1 : m.axis(x);
    TensorId joined = x;
    for (int64_t levels = m.number(1, 3); levels > 0; --levels) {
      std::vector<TensorId> parts;
      if (joined != x || m.chance(40)) parts.push_back(joined);
      for (int64_t more = m.number(1, 2); more > 0; --more) {
        const TensorId from = axis == 1 && m.chance(50) ? joined : x;
        TensorId part = m.chance(60)   ? same_size_conv(from, axis == 1 ? m.fixed_size() : m.shape_of(x)[1])
                          : m.chance(50) ? op("max_pool", {from}, "filter=3 pad=1")
                                       : from;
        if (m.chance(50)) part = op(m.activation(), {part});
        parts.insert(parts.begin() + m.number(0, std::ssize(parts)), m.chance(10) ? 2 : 1, part);
      }
      joined = op("concat", parts, fmt::format("axis={}", miss() ? m.axis(x) : axis));
    }
  }

  // Each concatenation lists all the features so far.
  void dense_block() {
    std::vector features{m.image()};
    TensorId joined = features[0];
    for (int64_t layers = m.number(2, 4); layers > 0; --layers) {
      features.push_back(same_size_conv(op(m.activation(), {joined}), m.shape_of(features[0])[1]));
      if (miss()) std::swap(features.front(), features.back());
      joined = op("concat", features, miss() ? "axis=0" : "axis=1");
    }
  }

  void gated_halves() {
    const TensorId x = m.pick(GraphMaker::Kind::real, 2, 4);
    const int64_t half = m.fixed_size();
    const TensorId first = op("split", {linear(x, 2 * half)}, fmt::format("axis=-1 sizes={0},{0}", half));
    commuted("mul", spelled_activation(first), first + 1);
  }

  TensorId spelled_activation(TensorId x) {
    const auto other = [&] { return miss() ? m.operand(m.type_of(x), m.shape_of(x)) : x; };
    if (m.chance(30)) return commuted("mul", op(m.one_of({"sigmoid", "sigmoid", "hard_sigmoid"}), {x}), other());
    if (m.chance(15)) {
      const TensorId ramp = op(m.one_of({"relu6", "clip:0:6"}), {with("add", x, 3)});
      return m.chance(50) ? with("div", commuted("mul", ramp, other()), 6)
                          : commuted("mul", with("div", ramp, 6), other());
    }
    TensorId curve = 0;
    if (m.chance(60)) {
      curve = op("erf", {m.chance(50) ? with("div", x, std::numbers::sqrt2) : with("mul", x, 1 / std::numbers::sqrt2)});
    } else {
      const TensorId cube = m.chance(50) ? with("pow", x, 3) : commuted("mul", op("mul", {x, x}), x);
      curve =
          op("tanh", {with("mul", commuted("add", with("mul", cube, 0.044715), x), std::sqrt(2 / std::numbers::pi))});
    }
    curve = with("add", curve, 1);
    if (m.chance(33)) return with("mul", commuted("mul", curve, other()), 0.5);
    return m.chance(50) ? commuted("mul", with("mul", other(), 0.5), curve)
                        : commuted("mul", with("mul", curve, 0.5), other());
  }

  void spelled_norm() {
    const TensorId x = m.pick(GraphMaker::Kind::real, 1, 4);
    const std::string axes = m.one_of({"-1", "-1", "-1", "-2,-1", "1"});
    const auto mean = [&](TensorId of) {
      return op("reduce_mean", {of}, fmt::format("axes={} keep={}", miss() ? "0" : axes, miss() ? 0 : 1));
    };
    const bool rms = m.chance(40);
    const TensorId centred = rms ? x : op("sub", {x, mean(x)});
    const TensorId square = m.chance(50) ? with("pow", centred, 2) : op("mul", {centred, miss() ? x : centred});
    const TensorId variance = with("add", mean(square), m.one_of({1e-5, 1e-3, 0.1}));
    const TensorId top = miss() ? x : rms || m.chance(80) ? centred : op("sub", {x, mean(x)});
    TensorId y = m.chance(50)   ? op("div", {top, op("sqrt", {variance})})
                 : m.chance(50) ? commuted("mul", top, op("rsqrt", {variance}))
                                : commuted("mul", top, op("reciprocal", {op("sqrt", {variance})}));
    for (const char* keyword : {"mul", "add"}) {
      if (m.chance(65))
        y = commuted(keyword, y,
                     m.weight(m.type_of(x), miss() ? m.narrowed(m.shape_of(x)) : Shape{m.shape_of(x).back()}));
    }
    if (m.chance(25)) op(m.activation(), {y});
  }

  // An instance norm between two reshapes.
  void spelled_group_norm() {
    const TensorId x = m.image();
    const Shape shape = m.shape_of(x);
    const int64_t groups = miss() ? m.number(1, 4) : std::gcd(shape[1].most(), m.one_of({2, 3, 4, 48}));
    std::vector inputs{op("reshape", {x}, "shape=" + shape_text({miss() ? 1 : shape[0], groups, -1}))};
    for (int value = 1; value >= 0 && m.chance(85); --value)
      inputs.push_back(
          op("literal", {}, fmt::format("value={} shape={} dtype={}", miss() ? 2 : value, groups, name(m.type_of(x)))));
    const TensorId y = op("group_norm", inputs, fmt::format("groups={}", miss() ? 1 : groups));
    epilogue(op("reshape", {y}, "shape=" + shape_text(shape)), 1);
  }

  void repeated_key_heads() {
    const Type type = m.type(GraphMaker::Kind::real);
    const Size batch = m.size(), tokens = m.size(), features = m.fixed_size();
    const int64_t heads = m.number(1, 3), repeats = m.number(1, 3);
    const Shape shape{batch, heads * repeats, tokens, features};
    std::vector inputs{m.operand(type, shape)};
    while (inputs.size() < 3) {
      const TensorId few = m.operand(
          type, miss() ? Shape{batch, 1, repeats, tokens, features} : Shape{batch, heads, 1, tokens, features});
      const TensorId many = op("broadcast", {few}, "shape=" + shape_text({batch, heads, repeats, tokens, features}));
      inputs.push_back(op("reshape", {many}, "shape=" + shape_text(shape)));
    }
    op("attention", inputs, m.chance(50) ? "causal=1" : "");
  }

  // Views of views, and of what is computed in place between them.
  void layout_chain() {
    for (int64_t steps = m.number(3, 8); steps > 0; --steps) {
      const char* keyword = m.one_of({"reshape", "reshape", "transpose", "transpose", "slice", "split", "concat",
                                      "concat", "broadcast", "pad", "relu", "add", "matmul", "softmax"});
      m.attempt([&] { add_random_operation(m, keyword); });
    }
  }

  void spelled_attention() {
    const TensorId x = m.pick(GraphMaker::Kind::real, 3, 3);
    const Size batch = m.shape_of(x)[0], tokens = m.shape_of(x)[1];
    const int64_t heads = m.number(1, 3), features = m.fixed_size(), width = heads * features;
    const bool has_heads = m.chance(85), is_one_product = m.chance(30);
    const TensorId parts =
        is_one_product ? op("split", {linear(x, 3 * width)}, fmt::format("axis=2 sizes={0},{0},{0}", width)) : 0;
    const auto projected = [&](size_t which, const char* order) {
      const TensorId y = is_one_product ? parts + which : linear(x, width);
      if (!has_heads) return y;
      const TensorId split = op("reshape", {y}, "shape=" + shape_text({batch, tokens, heads, features}));
      return op("transpose", {split}, fmt::format("order={}", order));
    };
    TensorId q = projected(0, "0,2,1,3");
    const bool is_turned = has_heads && m.chance(50);
    TensorId k = projected(1, is_turned ? "0,2,3,1" : "0,2,1,3");
    if (!is_turned && has_heads && m.chance(40)) {
      k = op("transpose", {op("reshape", {k}, "shape=" + shape_text({batch * heads, tokens, features}))},
             "order=0,2,1");
      k = op("reshape", {k}, "shape=" + shape_text({batch, heads, features, tokens}));
    } else if (!is_turned) {
      k = op("transpose", {k}, has_heads ? "order=0,1,3,2" : "order=0,2,1");
    }
    const TensorId v = projected(2, "0,2,1,3");
    const double scale = 1 / std::sqrt(double(features));
    const int64_t scaled = m.number(0, 4);
    if (scaled == 0) q = with("mul", q, scale);
    if (scaled == 1) q = with("mul", q, std::sqrt(scale)), k = with("mul", k, std::sqrt(scale));
    TensorId scores = op("matmul", {q, k});
    if (scaled == 2) scores = with("mul", scores, scale);
    if (scaled == 3) scores = with("div", scores, 1 / scale);
    TensorId weights = op("softmax", {masked(scores)}, miss() ? "axis=-2" : "axis=-1");
    if (m.chance(35)) weights = op("select", {op("is_nan", {weights}), m.scalar(x, miss() ? 1 : 0), weights});
    const TensorId y = op("matmul", {weights, v});
    if (!has_heads || m.chance(20)) return;
    const TensorId joined =
        op("reshape", {op("transpose", {y}, "order=0,2,1,3")}, "shape=" + shape_text({batch, tokens, width}));
    if (m.chance(50)) commuted("add", linear(joined, m.shape_of(x)[2]), x);
  }

 private:
  // Swaps or joins two axes, and follows the channels, unless it is to miss.
  TensorId rearranged(TensorId y, size_t& channel_axis) {
    Shape shape = m.shape_of(y);
    if (shape.size() < 2) return y;
    const auto first = size_t(m.number(0, std::ssize(shape) - 2));
    if (m.chance(50)) {
      std::vector<size_t> order(shape.size());
      std::iota(order.begin(), order.end(), 0);
      const auto second = size_t(m.number(int64_t(first) + 1, std::ssize(shape) - 1));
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
    for (int steps = m.one_of({0, 1, 1, 2, 2, 3, 6}); steps > 0; --steps) {
      if (m.chance(20)) y = rearranged(y, channel_axis);
      if (channel_axis == 1 && m.shape_of(y)[1].fixed() && m.chance(8)) y = batch_norm(y);
      const Shape shape = m.shape_of(y);
      Shape per_channel(shape.size() - channel_axis, 1);
      per_channel[0] = shape[channel_axis];
      const char* keyword = m.one_of({"add", "add", "add", "mul", "mul", "sub"});
      const int64_t kind = m.number(0, 9);
      if (kind < 4) y = op(m.activation(), {y});
      if (kind == 4) y = spelled_activation(y);
      if (kind == 5) y = with(m.one_of({"add", "mul", "div", "max", "min"}), y, m.one_of({0.5, 2.0, -1.0, 6.0}));
      if (kind == 6 || kind == 7)
        y = commuted(keyword, y, m.weight(m.type_of(y), miss() ? m.narrowed(shape) : per_channel));
      if (kind == 8) y = commuted(keyword, y, m.operand(m.type_of(y), shape));
      if (kind == 9 && m.chance(40)) y = op("cast", {y}, fmt::format("dtype={}", m.one_of({"f32", "f16", "bf16"})));
    }
    return y;
  }

  // A comparison that is often the same for all keys, and sometimes only just not.
  TensorId counted_mask(TensorId scores) {
    const auto number = [&] { return op("literal", {}, fmt::format("value={} dtype=s64", m.number(-1, 1))); };
    const TensorId places = op("iota", {}, "count=" + m.shape_of(scores).back().text());
    TensorId left = m.chance(70) ? places : number(), right = number();
    if (m.chance(30)) std::swap(left, right);
    TensorId mask = op(m.one_of({"greater_equal", "greater_equal", "greater", "less", "less_equal"}), {left, right});
    if (m.chance(25)) {
      const TensorId real = op("cast", {mask}, fmt::format("dtype={}", name(m.type_of(scores))));
      mask = op("cast", {op(m.one_of({"sub", "mul"}), {m.scalar(scores, double(m.number(0, 1))), real})}, "dtype=bool");
    }
    return m.chance(20) ? op("logical_not", {mask}) : mask;
  }

  TensorId masked(TensorId scores) {
    const Shape shape = m.narrowed(m.shape_of(scores));
    if (m.chance(35)) return scores;
    if (m.chance(15)) {
      // Swin's mask for each window, which it adds between two reshapes.
      Shape windows = m.shape_of(scores);
      const int64_t count = std::gcd(windows[0].common_factor(), m.one_of({2, 3, 6}));
      windows[0] = windows[0] / count;
      windows.insert(windows.begin() + 1, count);
      const TensorId apart = op("reshape", {scores}, "shape=" + shape_text(windows));
      const TensorId sum = commuted("add", apart, m.weight(m.type_of(scores), m.narrowed(windows)));
      return op("reshape", {sum}, "shape=" + shape_text(m.shape_of(scores)));
    }
    if (m.chance(35)) return commuted("add", scores, m.operand(m.type_of(scores), shape));
    TensorId mask = m.operand(Type::boolean, shape);
    if (m.chance(40)) mask = m.chance(50) ? counted_mask(scores) : op("logical_and", {counted_mask(scores), mask});
    const TensorId low = m.scalar(scores, m.one_of({-HUGE_VAL, -HUGE_VAL, info(m.type_of(scores)).lowest, -1e4}));
    if (m.chance(50))
      return op("select", m.chance(50) ? std::vector{mask, scores, low} : std::vector{mask, low, scores});
    return commuted("add", scores, op("select", {mask, m.scalar(scores, miss() ? 1 : 0), low}));
  }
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
