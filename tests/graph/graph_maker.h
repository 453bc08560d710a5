// The dice and the growing graph from which random graphs are made.
#pragma once

#include <fmt/format.h>

#include <initializer_list>
#include <string>
#include <vector>

#include "graph/random_graphs.h"
#include "ops/graph/shape_rule.h"
#include "ops/test_inputs.h"

namespace hone::impl {

// Whatever the graph or the recipe refuses throws an Error, and the caller tries again with a copy from before.
class GraphMaker {
 public:
  enum class Kind { any, real, number, boolean };

  GraphMaker(uint64_t seed, const GraphRecipe& recipe);

  // Both ends are included.
  int64_t number(int64_t least, int64_t most) {
    return least + int64_t(scrambled(++dice_) % uint64_t(most - least + 1));
  }
  bool chance(int percent) { return number(0, 99) < percent; }
  template <class Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[number(0, std::ssize(values) - 1)];
  }
  // One number, or one for each of the axes.
  std::string numbers(size_t axes, int64_t least, int64_t most);
  // Of a tensor, often counted from the end.
  int64_t axis(TensorId x);
  // Mostly small, and now and then beside a multiple of a vector's length.
  int64_t fixed_size();
  // It may also be named or 0.
  Size size();
  Type type(Kind kind);
  std::string activation();

  // A copy, as the graph moves its tensors when it grows.
  Shape shape_of(TensorId x) const { return graph_.tensor(x).shape; }
  Type type_of(TensorId x) const { return graph_.tensor(x).type; }
  // A shape that broadcasts to this one.
  Shape narrowed(Shape shape);

  // Mostly the latest tensor that fits, and otherwise an earlier or a new one.
  TensorId pick(Kind kind, size_t least_rank = 0, size_t most_rank = kMostAxes);
  // [N, C, axes] of reals with a fixed C.
  TensorId image();
  // A tensor of the graph, or a new one.
  TensorId operand(Type type, const Shape& shape);
  // A new tensor, which is mostly constant, and may come from operations on constants.
  TensorId weight(Type type, const Shape& shape);
  TensorId input(Type type, const Shape& shape);
  TensorId constant(Type type, const Shape& shape);
  TensorId scalar(TensorId like, double value);

  // Returns the first output.
  TensorId add(std::string_view keyword, std::vector<TensorId> inputs, std::string_view attributes = "");
  void add_output(TensorId x);

  // Runs a step, or leaves the graph as it was if the step is refused.
  bool attempt(const std::function<void()>& step);
  // Makes outputs of what nothing reads, and of a few other tensors.
  Graph finish();

 private:
  Shape strides(const Shape& shape, bool is_output);
  TensorId admitted(TensorId x);

  const GraphRecipe* recipe_;
  uint64_t dice_;
  Type usual_real_ = Type::f32;
  std::vector<Size> named_;
  Graph graph_;
  std::vector<TensorId> pool_;  // What later operations may read.
};

// In random_operations.cc. Each returns its result.
TensorId add_random_operation(GraphMaker& maker, std::string_view keyword);
TensorId add_random_conv(GraphMaker& maker, TensorId x, bool transposed);
struct RandomConvolution {
  Shape filter;
  int64_t outputs;
  std::string attributes;
};
RandomConvolution random_convolution(GraphMaker& maker, TensorId x, bool transposed);
// In random_quantized.cc.
TensorId add_random_quantize(GraphMaker& maker);
TensorId add_random_dequantize(GraphMaker& maker);
TensorId add_random_integer_conv(GraphMaker& maker);
TensorId add_random_integer_matmul(GraphMaker& maker);
TensorId add_random_grouped_matmul(GraphMaker& maker);
void add_random_quantized_layers(GraphMaker& maker);
// In random_patterns.cc.
void add_random_pattern(GraphMaker& maker);

}  // namespace hone::impl
