#include "graph/gpu_primitive_cases.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace hone::impl {
namespace {

using Instruction = MapStep::Instruction;
// Its operands are the values 0 and 1. One of kNext is the result of the instruction before it.
using Formula = std::vector<Instruction>;
constexpr size_t kNext = 99;

Instruction cast_to(Type type, size_t operand = kNext) { return {{Cast{type}}, type, {operand}}; }

// Programs in which boolean inputs select which of several formulas gives each element.
void add_selections(std::vector<GpuCase>& cases, Type in, Type out, const std::vector<Formula>& formulas) {
  constexpr int64_t kElements = 700;
  for (size_t next = 0; next < formulas.size();) {
    std::vector<Strided> inputs(MapStep::kMostInputs, laid_out(Type::boolean, {kElements}));
    inputs[0] = inputs[1] = laid_out(in, {kElements});
    MapStep step;
    const auto last = [&] { return inputs.size() + step.program.size() - 1; };
    for (size_t condition = 1; condition < inputs.size() && next < formulas.size(); ++condition, ++next) {
      if (step.program.size() + formulas[next].size() >= MapStep::kMostInstructions) break;
      const size_t so_far = last();
      for (Instruction instruction : formulas[next]) {
        std::ranges::replace(instruction.operands, kNext, last());
        step.program.push_back(instruction);
      }
      if (condition > 1) step.program.push_back({{Select{}}, out, {condition, last(), so_far}});
    }
    cases.push_back({fmt::format("{} to {}, up to formula {}", name(in), name(out), next),
                     {step, inputs, laid_out(out, {kElements})},
                     4});
  }
}

std::vector<Formula> functions_of(Type type) {
  std::vector<Formula> formulas;
  for (size_t row = 0; row < kFunctions.size(); ++row) {
    const Signature signature = kFunctions[row].signature;
    const PointwiseOp op{Function(row)};
    if ((signature == Signature::logic) != (type == Type::boolean)) continue;
    if (signature == Signature::comparison) {
      formulas.push_back({{op, Type::boolean, {0, 1}}, cast_to(type)});
    } else if (signature != Signature::reals || !is_integer(type)) {
      formulas.push_back({{op, type, {0, 1}}});
    }
  }
  return formulas;
}

Strided with_strides(Strided tensor, std::vector<int64_t> strides) {
  tensor.strides = std::move(strides);
  return tensor;
}

GpuCase reduction(std::string name, Reduction kind, const Strided& input, size_t rank, int extremes = 0,
                  double mean = 0) {
  const std::vector<int64_t> kept(input.extents.begin(), input.extents.begin() + int64_t(rank));
  return {std::move(name), {ReduceStep{kind}, {input}, laid_out(input.type, kept)}, extremes, mean};
}

Strided channels_last(Type type, const std::vector<int64_t>& extents) {
  std::vector<size_t> order(extents.size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return laid_out(type, extents, order);
}

Strided aligned(Strided tensor, int64_t alignment = 16) {
  tensor.alignment = alignment;
  return tensor;
}

}  // namespace

Strided laid_out(Type type, const std::vector<int64_t>& extents, std::vector<size_t> order) {
  while (order.size() < extents.size()) order.push_back(order.size());
  Strided tensor{type, extents, extents};
  int64_t stride = 1;
  for (size_t i = order.size(); i-- > 0; stride *= extents[order[i]]) tensor.strides[order[i]] = stride;
  return tensor;
}

std::vector<GpuCase> gpu_function_cases() {
  std::vector<GpuCase> cases;
  for (const Type type : {Type::f32, Type::f64, Type::s64, Type::s32, Type::s8, Type::boolean})
    add_selections(cases, type, type, functions_of(type));
  for (const Type from : {Type::f64, Type::f32, Type::s64}) {
    std::vector<Formula> casts;
    for (const Type to : {Type::f32, Type::f16, Type::bf16, Type::s64, Type::s32, Type::s8, Type::u8, Type::boolean})
      casts.push_back({cast_to(to, 0), cast_to(Type::f64)});
    add_selections(cases, from, Type::f64, casts);
  }
  return cases;
}

std::vector<GpuCase> gpu_map_cases(int64_t units) {
  const Strided image = laid_out(Type::f16, {2, 19, 5, 7}), flat = laid_out(Type::u8, {4096 * units + 301});
  const MapStep scale_and_clip{{{{Function::mul}, Type::f16, {0, 1}},
                                {{Function::add}, Type::f16, {3, 2}},
                                {{Pointwise(Activation::hard_swish)}, Type::f16, {4}},
                                cast_to(Type::bf16, 5)}};
  return {{"a transposition with ragged tiles", {MapStep{}, {image}, channels_last(Type::f16, image.extents)}, 9},
          {"a reversed slice into gaps",
           {MapStep{},
            {with_strides(laid_out(Type::f64, {3, 1, 40}), {-100, 7, -2})},
            with_strides(laid_out(Type::f64, {3, 1, 40}), {45, 0, 1})},
           9},
          {"broadcasts, in place",
           {scale_and_clip,
            {image, with_strides(image, {0, 1, 0, 0}), with_strides(image, {0, 0, 0, 0})},
            laid_out(Type::bf16, image.extents)},
           20,
           0,
           true},
          {"several elements for a work-item",
           {MapStep{{{{Function::sub}, Type::u8, {0, 1}}}}, {flat, flat}, flat},
           9,
           0,
           true}};
}

std::vector<GpuCase> gpu_reduce_cases() {
  return {reduction("short rows", Reduction::max, laid_out(Type::f32, {70, 13}), 1, 40),
          reduction("a global pooling", Reduction::mean, channels_last(Type::f16, {2, 37, 5, 9}), 2),
          reduction("a row in runs", Reduction::mean, laid_out(Type::f32, {70001}), 0, 0, 100),
          reduction("columns in runs", Reduction::sum, laid_out(Type::s8, {33, 2100}, {1, 0}), 1),
          reduction("scattered axes", Reduction::product, laid_out(Type::s64, {2, 3, 4, 5}, {2, 0, 3, 1}), 2),
          reduction("no terms", Reduction::min, laid_out(Type::s32, {5, 0, 3}), 1)};
}

std::vector<GpuCase> gpu_normalize_cases() {
  using Kind = NormalizeStep::Kind;
  const Strided rows = laid_out(Type::f32, {21, 45}), columns = laid_out(Type::f64, {2, 35, 11}, {0, 2, 1});
  const Strided groups = laid_out(Type::f32, {2, 3, 4, 30}, {0, 3, 1, 2}), half = laid_out(Type::bf16, {5, 3});
  const Strided of_channels = with_strides(groups, {0, 4, 1, 0}), row = laid_out(Type::f32, {66001});
  const Strided long_columns = laid_out(Type::f32, {17, 2100}, {1, 0});
  return {{"a softmax in place", {NormalizeStep{Kind::softmax, 1}, {rows}, rows}, 60, 200, true},
          {"a log-softmax across memory",
           {NormalizeStep{Kind::log_softmax, 1}, {columns}, laid_out(Type::f64, columns.extents)},
           40},
          {"a group norm, channels last",
           {NormalizeStep{Kind::layer, 2, 1e-5, Activation::silu}, {groups, of_channels, of_channels}, groups},
           0,
           1e4},
          {"an RMS norm", {NormalizeStep{Kind::rms, 1, 0.5}, {half, with_strides(half, {0, 1})}, half}},
          {"a layer norm in runs", {NormalizeStep{Kind::layer, 1, 1e-5}, {row}, row}, 0, 1e4, true},
          {"a softmax in runs", {NormalizeStep{Kind::softmax, 1}, {long_columns}, long_columns}, 3000}};
}

std::vector<GpuCase> gpu_image_cases() {
  const auto image = [](std::string name, PrimitiveKind kind, Type type, const std::vector<int64_t>& from,
                        const std::vector<int64_t>& to, int extremes = 0) {
    return GpuCase{std::move(name), {std::move(kind), {channels_last(type, from)}, channels_last(type, to)}, extremes};
  };
  using Blend = Resampling::Mode;
  return {image("a maximum", PoolStep{{Pooling::max, {3}, {{2}, {1}, {1}, {1}}}}, Type::f16, {2, 5, 9, 8}, {2, 5, 5, 4},
                40),
          image("an average that counts the padding",
                PoolStep{{Pooling::average, {2, 3, 3}, {{1, 2, 2}, {2, 1, 1}, {1}, {0, 0, 1}}, true, true}}, Type::f32,
                {1, 3, 4, 5, 6}, {1, 3, 3, 3, 4}),
          image("windows in the padding", PoolStep{{Pooling::average, {2}, {{1}, {2}, {4}, {4}}}}, Type::f64, {2, 1, 5},
                {2, 1, 11}),
          image("the nearest", ResizeStep{{Blend::nearest}}, Type::bf16, {2, 3, 4, 9}, {2, 3, 10, 6}, 9),
          image("a trilinear resize", ResizeStep{{Blend::linear, Resampling::Coordinates::align_corners}}, Type::f32,
                {1, 2, 3, 4, 5}, {1, 2, 5, 3, 8}),
          image("a bicubic resize", ResizeStep{{Blend::cubic}}, Type::f64, {1, 3, 4, 7}, {1, 3, 9, 5})};
}

std::vector<GpuCase> gpu_vector_cases() {
  using Kind = NormalizeStep::Kind;
  const auto dense = [](Type type, const std::vector<int64_t>& extents) { return aligned(laid_out(type, extents)); };
  const auto image = [](Type type, const std::vector<int64_t>& extents) {
    return aligned(channels_last(type, extents));
  };
  const Strided half = dense(Type::f16, {5, 24}), bytes = dense(Type::s8, {3, 32}), rows = dense(Type::bf16, {9, 72});
  const Strided truths = dense(Type::boolean, {3, 32}), planes = dense(Type::f32, {2, 12, 5});
  const Strided columns = aligned(laid_out(Type::f64, {32, 1040}, {1, 0})), row = dense(Type::f64, {33000});
  const MapStep add_and_scale{{cast_to(Type::f32, 0),
                               {{Function::add}, Type::f32, {4, 1}},
                               cast_to(Type::f16, 5),
                               {{Function::mul}, Type::f16, {6, 2}},
                               {{Function::sub}, Type::f16, {7, 3}}}};
  const MapStep compare{{{{Function::less}, Type::boolean, {0, 1}}, {{Function::logical_xor}, Type::boolean, {3, 2}}}};
  return {
      {"a map with a wider bias, a repeated and a reversed input",
       {add_and_scale,
        {half, with_strides(dense(Type::f32, half.extents), {0, 1}), with_strides(half, {1, 0}),
         with_strides(half, {24, -1})},
        half},
       20,
       0,
       true},
      {"bytes that are less aligned", {compare, {aligned(bytes, 4), with_strides(bytes, {34, 1}), truths}, truths}},
      {"a copy into rows that are less aligned", {MapStep{}, {half}, with_strides(half, {28, 1})}},
      {"a transposition", {MapStep{}, {dense(Type::f16, {2, 24, 19})}, image(Type::f16, {2, 24, 19})}, 9},
      {"sums along rows", {ReduceStep{Reduction::sum}, {bytes}, dense(Type::s8, {3})}},
      {"means of columns in runs",
       {ReduceStep{Reduction::mean}, {image(Type::f16, {1, 32, 4100})}, dense(Type::f16, {1, 32})},
       0,
       10},
      {"a global maximum", {ReduceStep{Reduction::max}, {image(Type::f32, {3, 20, 7})}, dense(Type::f32, {3, 20})}, 40},
      {"a softmax in registers", {NormalizeStep{Kind::softmax, 1}, {rows}, rows}, 300, 0, true},
      {"a layer norm across memory, into other strides",
       {NormalizeStep{Kind::layer, 1, 1e-5}, {aligned(laid_out(Type::f32, planes.extents, {0, 2, 1}))}, planes}},
      {"a layer norm of a row in runs", {NormalizeStep{Kind::layer, 1, 1e-5}, {row}, row}, 0, 1e4},
      {"a softmax of columns in runs", {NormalizeStep{Kind::softmax, 1}, {columns}, columns}},
      {"an average of windows",
       {PoolStep{{Pooling::average, {3}, {{2}, {1}, {1}, {1}}}},
        {with_strides(image(Type::f16, {2, 16, 5, 4}), {400, 1, 80, 20})},
        image(Type::f16, {2, 16, 3, 2})}},
      {"a bilinear resize",
       {ResizeStep{{Resampling::Mode::linear}}, {image(Type::f32, {1, 8, 3, 4})}, image(Type::f32, {1, 8, 5, 7})}},
      {"a layer norm in registers",
       {NormalizeStep{Kind::layer, 1, 1e-5},
        {rows, with_strides(rows, {0, 1}), aligned(with_strides(rows, {0, 1}), 8)},
        rows},
       0,
       10}};
}

}  // namespace hone::impl
