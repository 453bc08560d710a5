// The stage of a MapStep, for kernels/map.cl.
#include <algorithm>
#include <cmath>
#include <optional>

#include "backends/gpu/formulas.h"
#include "backends/gpu/macros.h"
#include "backends/gpu/primitives/joint_axes.h"
#include "backends/gpu/primitives/primitive_recipe.h"
#include "backends/gpu/primitives/vectors.h"

namespace hone::impl::gpu {
namespace {

// The side of a tile in a transposition, in elements. Sixteen floats are two of a GPU's sectors.
constexpr int64_t kTileSide = 16;
// One element for each work-item is too little to keep a GPU's memory busy.
constexpr int64_t kElementsOfAnItem = 4;

// The axis along which some input lies in memory, if that is not the output's.
std::optional<size_t> transposed_axis(const JointAxes& axes) {
  for (size_t k = 1; !axes.empty() && k < axes[0].strides.size(); ++k) {
    size_t least = axes.size() - 1;
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      const int64_t stride = std::abs(axes[axis].strides[k]);
      if (stride != 0 && stride < std::abs(axes[least].strides[k])) least = axis;
    }
    if (least != axes.size() - 1) return least;
  }
  return std::nullopt;
}

// Makes the index walk two axes in tiles, so that a work-group uses whole cache lines both of an input that lies along
// the one and of the output, which lies along the other. Returns the conditions that keep out what hangs over an edge.
std::string walk_in_tiles(JointAxes& axes, size_t transposed, int64_t width) {
  std::vector<std::pair<size_t, int64_t>> bounds;
  for (const auto& [axis, most] : {std::pair(transposed, kTileSide), std::pair(axes.size() - 1, kTileSide / width)}) {
    const int64_t extent = axes[axis].extent, tiles = ceil_div(extent, most), side = ceil_div(extent, tiles);
    // The position along the axis is the place in a further tensor.
    if (tiles * side > extent) bounds.emplace_back(axes[0].strides.size(), extent);
    for (size_t each = 0; each < axes.size(); ++each) axes[each].strides.push_back(each == axis ? 1 : 0);
    axes.push_back({side, axes[axis].strides});
    axes[axis].extent = tiles;
    for (int64_t& stride : axes[axis].strides) stride *= side;
  }
  std::string inside;
  for (const auto& [position, extent] : bounds)
    inside += fmt::format(" && {} < {}", place_source(axes, position), extent);
  return inside;
}

Type bytes_like(Type type) {
  return bits(type) == 8 ? Type::u8 : bits(type) == 16 ? Type::s16 : bits(type) == 32 ? Type::s32 : Type::s64;
}

// Its `Real` is the type of x.
std::string cast_source(const std::string& x, Type from, Type to) {
  if (to == Type::boolean) return x + " != 0";
  const Storage storage = storage_of(to).value();
  if (!is_integer(to) && bits(to) == 16) {
    return fmt::format("float_of_{0}({0}_of_float({1}({2})))", storage.kind,
                       from == Type::f64 ? "odd_float" : "(float)", x);
  }
  if (!is_integer(to) || is_integer(from)) return fmt::format("({}){}", storage.type, x);
  // Both bounds are powers of two, or 0, and so are exact as reals.
  const double lowest = info(to).lowest, beyond = lowest + std::exp2(bits(to));
  return fmt::format("{0} != {0} ? 0 : {0} <= {1} ? {2} : {0} >= {3} ? {4} : ({5}){0}", x,
                     real_literal(lowest, from == Type::f64), lowest_source(to),
                     real_literal(beyond, from == Type::f64), highest_source(to), storage.type);
}

// `operand` is the type of the first operand, and the expression's `Real` is the type that holds it.
std::string instruction_source(const MapStep::Instruction& instruction, Type operand) {
  const auto value = [&](size_t i) { return fmt::format("value_{}", instruction.operands[i]); };
  const auto& function = instruction.op.function;
  if (const auto* row = std::get_if<Function>(&function))
    return function_source(*row, operand, value(0), value(info(*row).arity - 1));
  if (const auto* activation = std::get_if<Pointwise>(&function))
    return pointwise_source(*activation, value(0), operand == Type::f64);
  if (std::holds_alternative<Select>(function)) return fmt::format("{} != 0 ? {} : {}", value(0), value(1), value(2));
  return cast_source(value(0), operand, std::get<Cast>(function).to);
}

}  // namespace

void PrimitiveRecipe::write(const Primitive& primitive, const MapStep& step) {
  std::vector<StageTensor> tensors = tensors_of(primitive);
  if (step.program.empty()) {
    for (StageTensor& tensor : tensors) tensor.type = bytes_like(tensor.type);
  }
  std::vector<Type> types;
  std::string fields, reads, compute;
  for (size_t k = 1; k < tensors.size(); ++k) {
    const std::string_view held = value_source(types.emplace_back(tensors[k].type));
    fields += fmt::format("{} input_{}[WIDTH]; ", held, k);
    reads += fmt::format("GET_LANES({0}, PLACE_{0}(i), (inputs).input_{0}); ", k);
    compute += fmt::format("const {} value_{} = (inputs).input_{}[e]; ", held, k - 1, k);
  }
  for (const MapStep::Instruction& instruction : step.program) {
    const Type operand = types.at(instruction.operands[0]), result = instruction.type;
    // A narrow integer wraps round after each instruction.
    const std::string_view wrapped = is_integer(result) ? storage_of(result)->type : value_source(result);
    compute += fmt::format("{0} value_{1}; {{ typedef {2} Real; value_{1} = ({3})({4}); }} ", value_source(result),
                           types.size(), value_source(operand), wrapped, instruction_source(instruction, operand));
    types.push_back(result);
  }

  JointAxes axes = joint_axes(primitive, {0, std::ssize(primitive.output.extents)}, 0);
  const std::optional<size_t> transposed = transposed_axis(axes);
  const int64_t width = vector_width(axes, {}, tensors, 0);
  const std::string vectors = take_vectors(axes, {}, tensors, width);
  const std::string edges = transposed ? walk_in_tiles(axes, *transposed, width) : "";
  const int64_t count = count_of(axes);
  // Until every unit has several work-groups, more work-items are worth more than longer ones.
  const int64_t most_each = ceil_div(kElementsOfAnItem, width);
  const int64_t each = count / (most_items_ * most_each) >= kGroupsOfAUnit * traits_.units ? most_each : 1;
  add("map",
      vectors + place_macros("PLACE", axes, tensors.size()) + define("EACH", each) +
          define("INSIDE(i)", fmt::format("((i) < {}{})", count, edges)) + define("INPUT_FIELDS", fields) +
          define("READ_INPUTS(inputs, i)", reads) + define("COMPUTE(inputs, e)", compute) +
          define("RESULT", fmt::format("value_{}", types.size() - 1)) +
          define("HAS_DOUBLES", std::ranges::count(types, Type::f64) > 0),
      tensors, line_for(count, each), std::max(reach_of(axes), double(count)));
}

}  // namespace hone::impl::gpu
