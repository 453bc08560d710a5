#include "graph/graph_maker.h"

#include <algorithm>
#include <numeric>

#include "ops/graph/text.h"

namespace hone::impl {
namespace {

bool is_of_kind(Type type, GraphMaker::Kind kind) {
  using Kind = GraphMaker::Kind;
  if (kind == Kind::real) return !is_integer(type);
  return kind == Kind::any || (kind == Kind::boolean) == (type == Type::boolean);
}

}  // namespace

GraphMaker::GraphMaker(uint64_t seed, const GraphRecipe& recipe) : recipe_(&recipe), dice_(scrambled(seed + 1)) {
  if (std::ranges::count(recipe.types, Type::f32) == 0 || chance(35)) {
    std::vector<Type> reals = recipe.types;
    std::erase_if(reals, is_integer);
    if (!reals.empty()) usual_real_ = reals[number(0, std::ssize(reals) - 1)];
  }
  if (!recipe.ranges || !chance(35)) return;
  named_.push_back(graph_.add_size({"n", recipe.empty_tensors && chance(25) ? 0 : 1, number(2, 4)}));
  if (chance(60)) named_.push_back(graph_.add_size({"t", number(1, 4), number(5, 19)}));
}

std::string GraphMaker::numbers(size_t axes, int64_t least, int64_t most) {
  std::vector<int64_t> list(chance(50) ? 1 : axes);
  for (int64_t& each : list) each = number(least, most);
  return fmt::format("{}", fmt::join(list, ","));
}

int64_t GraphMaker::axis(TensorId x) {
  const auto rank = std::max<int64_t>(std::ssize(shape_of(x)), 1);
  return chance(30) ? -1 : number(-rank, rank - 1);
}

int64_t GraphMaker::fixed_size() {
  if (recipe_->large && chance(30)) return number(20, 200);
  if (chance(75)) return number(1, 6);
  const auto length = one_of<int64_t>({8, 8, 16, 16, 32, 64});
  return length + one_of({-1, 0, 0, 1, 3});
}

Size GraphMaker::size() {
  if (!named_.empty() && chance(30)) {
    const Size& named = named_[number(0, std::ssize(named_) - 1)];
    return chance(85) ? named : one_of<Size>({named * 2, named + 1, (named + 1) / 2});
  }
  return recipe_->empty_tensors && chance(2) ? 0 : fixed_size();
}

Type GraphMaker::type(Kind kind) {
  if (is_of_kind(usual_real_, kind) && chance(kind == Kind::real ? 95 : 55)) return usual_real_;
  std::vector<Type> types = recipe_->types;
  std::erase_if(types, [&](Type each) { return !is_of_kind(each, kind); });
  if (types.empty()) invalid("the recipe has no such type");
  return types[number(0, std::ssize(types) - 1)];
}

std::string GraphMaker::activation() {
  if (chance(25)) return one_of({"clip:-0.3:0.7", "clip:0:6", "clip:-inf:1", "leaky_relu:0.2", "hard_sigmoid:0.2:0.5"});
  return chance(30) ? "relu" : std::string(pointwise_names()[number(0, std::ssize(pointwise_names()) - 1)]);
}

Shape GraphMaker::narrowed(Shape shape) {
  if (chance(35)) return shape;
  if (chance(40)) shape.erase(shape.begin(), shape.begin() + number(0, std::ssize(shape)));
  for (Size& each : shape) each = chance(45) ? 1 : each;
  return shape;
}

TensorId GraphMaker::pick(Kind kind, size_t least_rank, size_t most_rank) {
  std::vector<TensorId> fit = pool_;
  std::erase_if(fit, [&](TensorId x) {
    return !is_of_kind(type_of(x), kind) || shape_of(x).size() < least_rank || shape_of(x).size() > most_rank;
  });
  if (!fit.empty() && chance(93)) return chance(70) ? fit.back() : fit[number(0, std::ssize(fit) - 1)];
  const int64_t rank = chance(8) ? number(0, kMostAxes) : number(1, 4);
  Shape shape(std::clamp<size_t>(rank, least_rank, most_rank));
  for (Size& each : shape) each = shape.size() > 5 ? number(1, 3) : size();
  const Type chosen = type(kind);
  return pool_.emplace_back(is_fixed(shape) && chance(10) ? constant(chosen, shape) : input(chosen, shape));
}

TensorId GraphMaker::image() {
  for (size_t i = pool_.size(); i-- > 0;) {
    const TensorId x = pool_[i];
    const Shape shape = shape_of(x);
    if (!is_integer(type_of(x)) && shape.size() >= 3 && shape.size() <= 5 && shape[1].fixed() && chance(80)) return x;
  }
  Shape shape{!named_.empty() && chance(70) ? named_[0] : number(1, 2), fixed_size()};
  for (int axes = one_of({1, 2, 2, 2, 2, 3}); axes > 0; --axes)
    shape.push_back(named_.size() > 1 && chance(40) ? named_[1] : number(1, recipe_->large ? 40 : 11));
  return pool_.emplace_back(input(type(Kind::real), shape));
}

TensorId GraphMaker::operand(Type type, const Shape& shape) {
  for (const TensorId x : pool_) {
    if (type_of(x) == type && shape_of(x) == shape && chance(45)) return x;
  }
  return chance(50) ? weight(type, shape) : input(type, shape);
}

TensorId GraphMaker::weight(Type type, const Shape& shape) {
  if (!is_fixed(shape) || chance(12)) return input(type, shape);
  if (chance(80)) return constant(type, shape);
  const size_t pooled = pool_.size();
  TensorId x = 0;
  if (chance(40) && product(shape).most() <= 64) {
    std::vector<double> values(chance(30) ? 1 : std::max<int64_t>(product(shape).most(), 1));
    for (double& value : values) value = is_integer(type) ? double(number(0, 1)) : double(number(-12, 12)) / 10;
    x = add("literal", {},
            fmt::format("value={} shape={} dtype={}", fmt::join(values, ","), shape_text(shape), name(type)));
  } else if (chance(30)) {
    x = add("transpose", {constant(type, Shape(shape.rbegin(), shape.rend()))});
  } else if (chance(30)) {
    x = add("reshape", {constant(type, {product(shape)})}, "shape=" + shape_text(shape));
  } else if (chance(40) && !is_integer(type)) {
    x = add("cast", {constant(this->type(Kind::real), shape)}, fmt::format("dtype={}", name(type)));
  } else {
    x = add(type == Type::boolean ? "logical_or" : "mul", {constant(type, shape), constant(type, narrowed(shape))});
  }
  pool_.resize(pooled);
  return x;
}

Shape GraphMaker::strides(const Shape& shape, bool is_output) {
  if (!recipe_->strides || shape.empty() || chance(65)) return {};
  if (shape.size() >= 3 && chance(50)) return channels_last_strides(shape);
  std::vector<size_t> order(shape.size());
  std::iota(order.rbegin(), order.rend(), size_t{0});
  for (size_t i = chance(50) ? order.size() : 0; i > 1; --i) std::swap(order[i - 1], order[number(0, int64_t(i) - 1)]);
  Shape result(shape.size());
  Size span = chance(20) ? 2 : 1;
  for (const size_t each : order) {
    result[each] = !is_output && chance(6) ? 0 : span;
    span = span * shape[each] + (chance(35) ? number(1, 5) : 0);
  }
  return result;
}

TensorId GraphMaker::admitted(TensorId x) {
  if (std::ranges::count(recipe_->types, type_of(x)) == 0) invalid("the recipe lacks the type");
  const Size elements = product(shape_of(x));
  if (elements.most() > (recipe_->large ? 300'000 : 8000)) invalid("the tensor is too large");
  if (elements.least() <= 0 && !recipe_->empty_tensors) invalid("the tensor may be empty");
  return x;
}

TensorId GraphMaker::input(Type type, const Shape& shape) {
  return admitted(graph_.add_input("", {type, shape}, {strides(shape, false), chance(10) ? number(1, 1000) : 0}));
}

TensorId GraphMaker::constant(Type type, const Shape& shape) {
  return admitted(graph_.add_constant("", {type, shape}, {chance(40) ? strides(shape, false) : Shape()}));
}

TensorId GraphMaker::scalar(TensorId like, double value) {
  return graph_.add(scalar_literal(type_of(like), value), {});
}

TensorId GraphMaker::add(std::string_view keyword, std::vector<TensorId> inputs, std::string_view attributes) {
  if (keyword != "literal" && !recipe_->allows(keyword.substr(0, keyword.find(':')))) invalid("the recipe lacks it");
  const std::vector<TensorId> outputs = add_from_text(graph_, keyword, std::move(inputs), attributes);
  for (const TensorId x : outputs) pool_.push_back(admitted(x));
  return outputs[0];
}

void GraphMaker::add_output(TensorId x) { graph_.add_output(x, "", {strides(shape_of(x), true)}); }

bool GraphMaker::attempt(const std::function<void()>& step) {
  Graph graph = graph_;
  std::vector<TensorId> pool = pool_;
  try {
    step();
    SizeValues least, most;
    for (const NamedSize& each : graph_.sizes()) least.push_back(each.least), most.push_back(each.most);
    graph_.require_valid(least);
    graph_.require_valid(most);
    return true;
  } catch (const Error&) {
    graph_ = std::move(graph);
    pool_ = std::move(pool);
    return false;
  }
}

Graph GraphMaker::finish() {
  std::vector<bool> is_read(graph_.tensors().size());
  for (const GraphNode& node : graph_.nodes()) {
    for (const TensorId x : node.inputs) is_read[x] = true;
  }
  for (const TensorId x : pool_) {
    if (x != pool_.back() && !chance(is_read[x] ? 4 : 90)) continue;
    do add_output(x);
    while (chance(4));
  }
  return std::move(graph_);
}

}  // namespace hone::impl
