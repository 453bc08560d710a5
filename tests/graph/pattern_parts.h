// The small steps from which random patterns are made. Each may go slightly wrong, so that the pattern is a near miss.
#pragma once

#include <string_view>
#include <vector>

#include "graph/graph_maker.h"

namespace hone::impl {

struct PatternParts {
  explicit PatternParts(GraphMaker& maker) : m(maker), misses(maker.chance(35)) {}

  bool miss() { return misses && m.chance(12); }

  TensorId op(std::string_view keyword, std::vector<TensorId> inputs, std::string_view attributes = "") {
    const TensorId y = m.add(keyword, std::move(inputs), attributes);
    if (misses && m.chance(5)) m.add_output(y);
    return y;
  }

  TensorId commuted(std::string_view keyword, TensorId x, TensorId y) {
    return op(miss() ? "sub" : keyword, m.chance(50) ? std::vector{x, y} : std::vector{y, x});
  }

  TensorId with(std::string_view keyword, TensorId x, double number) {
    TensorId y = m.scalar(x, miss() ? number * m.one_of({1.01, 2.0, -1.0}) : number);
    // Exporters often compute such a number.
    if (keyword != "pow" && m.chance(8))
      y = m.chance(50) ? op("sqrt", {op("mul", {y, y})}) : op("reshape", {y}, "shape=1");
    return keyword == "add" || keyword == "mul" ? commuted(keyword, x, y)
                                                : op(keyword, miss() ? std::vector{y, x} : std::vector{x, y});
  }

  TensorId same_size_conv(TensorId x, const Size& outputs) {
    const int64_t taps = m.chance(50) ? 1 : 3;
    Shape filter(m.shape_of(x).size(), taps);
    filter[0] = outputs, filter[1] = m.shape_of(x)[1];
    std::vector inputs{x, m.weight(m.type_of(x), filter)};
    if (m.chance(50)) inputs.push_back(m.weight(m.type_of(x), {outputs}));
    return op("conv", inputs, fmt::format("pad={}", taps / 2));
  }

  TensorId batch_norm(TensorId x) {
    const Shape channels{m.shape_of(x)[1]};
    std::vector inputs{x};
    const Type type = m.type_of(x) != Type::f64 && m.chance(50) ? Type::f32 : m.type_of(x);
    while (inputs.size() < 5) inputs.push_back(miss() ? m.input(type, channels) : m.constant(type, channels));
    return op("batch_norm", inputs);
  }

  TensorId linear(TensorId x, const Size& outputs) {
    const Type type = m.type_of(x);
    const Size inputs = m.shape_of(x).back();
    const TensorId y = op("matmul", {x, m.chance(30) ? op("transpose", {m.weight(type, {outputs, inputs})})
                                                     : m.weight(type, {inputs, outputs})});
    return m.chance(60) ? commuted("add", y, m.weight(type, {outputs})) : y;
  }

  GraphMaker& m;
  bool misses;  // Whether this pattern may have near misses.
};

}  // namespace hone::impl
