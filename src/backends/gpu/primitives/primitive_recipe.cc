#include "backends/gpu/primitives/primitive_recipe.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "backends/gpu/macros.h"
#include "engine/device.h"

namespace hone::impl::gpu {

static_assert(MapStep::kMostInputs < kArgumentCount);

std::vector<StageTensor> tensors_of(const Primitive& primitive) {
  std::vector<StageTensor> tensors{{0, {kPrimitiveOutput}, primitive.output.type, primitive.output.alignment}};
  for (const Strided& input : primitive.inputs)
    tensors.push_back({tensors.size(), {std::ssize(tensors)}, input.type, input.alignment});
  return tensors;
}

PrimitiveRecipe::PrimitiveRecipe(const Primitive& primitive, const Traits& traits, int64_t most_items)
    : traits_(traits), most_items_(most_items) {
  for (const StageTensor& tensor : tensors_of(primitive)) {
    if (!storage_of(tensor.type)) fail(Status::unsupported, "this device lacks the type {}", name(tensor.type));
  }
  std::visit([&, this](const auto& step) { this->write(primitive, step); }, primitive.kind);
}

void PrimitiveRecipe::write(const Primitive& /*primitive*/, const GatherStep& /*step*/) {
  fail(Status::unsupported, "this device lacks gather, as a run that is only enqueued cannot report a bad index");
}

Type PrimitiveRecipe::value_type(Type type) const {
  if (type == Type::f64 && !traits_.doubles) fail(Status::unsupported, "this device lacks the type f64 (cl_khr_fp64)");
  return bits(type) == 64 ? type : is_integer(type) ? Type::s32 : Type::f32;
}

std::string_view PrimitiveRecipe::value_source(Type type) const { return storage_of(value_type(type))->type; }

PrimitiveRecipe::Line PrimitiveRecipe::line_for(int64_t count, int64_t each) const {
  const int64_t items = std::min(most_items_, int64_t(std::bit_ceil(uint64_t(count))));
  return {ceil_div(count, items * each), items};
}

Slot PrimitiveRecipe::reserve(Type type, int64_t count) {
  const int64_t start = round_up(reserved_, kAlignment);
  reserved_ = start + bytes_of(type, count);
  workspace = std::max(workspace, reserved_);
  return {kPartialsUid, start};
}

void PrimitiveRecipe::add(std::string_view kind, std::string macros, const std::vector<StageTensor>& tensors, Line line,
                          double reach) {
  Stage& stage = stages.emplace_back(Stage{.kind = std::string(kind),
                                           .id = "",
                                           .macros = std::move(macros),
                                           .kernel = kernel_source(fmt::format("{}.cl", kind)),
                                           .range = {size_t(line.groups * line.items), 1, 1},
                                           .local = {size_t(line.items), 1, 1},
                                           .shared_bytes = 0,
                                           .slots = {},
                                           .common = "primitive.cl"});
  stage.macros += index_macros(std::max(reach, double(stage.range[0])) < kNarrowReach) +
                  define("NAME", kernel_name(kind)) + define("ITEMS", line.items) + define("RANGE_0", stage.range[0]) +
                  define("RANGE_1", 1);
  for (const StageTensor& tensor : tensors) {
    const auto own = [&](std::string_view name, const auto& meaning) {
      return define(fmt::format("{}_{}", name, tensor.argument), meaning);
    };
    const Storage storage = storage_of(tensor.type).value();
    stage.macros += own("TYPE", storage.type) + own("KIND", storage.kind) + own("VALUE", value_source(tensor.type)) +
                    own("IS_TRUTH", tensor.type == Type::boolean);
    stage.slots.at(tensor.argument) = tensor.slot;
  }
}

}  // namespace hone::impl::gpu
