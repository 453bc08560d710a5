#include "backends/gpu/recipe.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "backends/gpu/macros.h"
#include "base/digest.h"
#include "engine/device.h"

namespace hone::impl::gpu {
namespace {

// A CPU wants many work-groups that each stay on one piece of memory. A GPU wants a few warps, long in the first axis.
WorkSize default_local_size(const Traits& traits, const WorkSize& range, bool heavy) {
  const auto groups = double(range[0]) * double(range[1]) * double(range[2]) / double(traits.units * 8);
  size_t left = std::min<size_t>(traits.is_cpu ? std::clamp(groups, 1.0, heavy ? 8.0 : 256.0) : 128, traits.most_items);
  WorkSize local{};
  for (const int axis : traits.is_cpu&& heavy ? std::array{1, 0, 2} : std::array{0, 1, 2}) {
    const size_t most = std::min({axis == 0 && heavy && range[1] > 2 ? 16 : left, left, traits.most_sizes[axis]});
    // Even groups on a CPU; whole warps on a GPU.
    local[axis] =
        traits.is_cpu ? ceil_div(range[axis], ceil_div(range[axis], most)) : std::min(most, std::bit_ceil(range[axis]));
    left = std::max<size_t>(1, left / local[axis]);
  }
  return local;
}

}  // namespace

int64_t run_length(const Sizes& sizes, int64_t splits) {
  if (sizes.terms() == 0) return 0;
  // A run is whole taps, or else a multiple of every kernel's depth. Either way it does not cut a vector of terms.
  const int64_t unit = sizes.taps == 1 ? 128 : std::lcm(sizes.channels, std::gcd(sizes.terms(), 16));
  return std::min(sizes.terms(), round_up(ceil_div(sizes.terms(), splits), unit));
}

Slot Recipe::reserve(int64_t bytes) {
  return {Slot::kWorkspace, std::exchange(workspace, workspace + round_up(bytes, kAlignment))};
}

Operand Recipe::scratch(Type type, const Nest& nest, const Loops& order) {
  return {.slot = reserve(bytes_of(type, nest.count(order))), .type = type, .at = nest.dense(order)};
}

int64_t Recipe::width_for(const Nest& nest) const {
  const auto width =
      std::min<int64_t>(std::max<int64_t>(traits_.native_width, 4), std::bit_floor(uint64_t(nest.count(nest.column))));
  return nest.adjacent(nest.column, nest.a, width) || nest.adjacent(nest.column, nest.d, width) ? width : 1;
}

void Recipe::add_stage(std::string_view kind, const Nest& nest, const Method& method, int64_t run) {
  const Sizes sizes = sizes_of(nest);
  const bool fixed = method.items > 0;
  const bool rows_first = !fixed && !nest.adjacent(nest.column, nest.d, 1) && nest.adjacent(nest.row, nest.d, 1);
  WorkSize range{size_t(ceil_div(sizes.columns, method.columns) * (fixed ? method.items : 1)),
                 size_t(ceil_div(sizes.rows, method.rows)), size_t(sizes.batches)};
  if (rows_first) std::swap(range[0], range[1]);
  const std::string line = method.groups != 0 && !fixed ? define("SPAN_0", range[0]) + define("SPAN_1", range[1]) : "";
  if (method.groups != 0) range = {method.groups > 0 ? size_t(method.groups * method.items) : items_in(range), 1, 1};
  std::string macros = shape_macros(problem_, nest, method.width) + method.macros + line +
                       define("NAME", kernel_name(kind)) + define("ON_CPU", traits_.is_cpu) +
                       define("TILE_ROWS", method.rows) + define("TILE_COLUMNS", method.columns) +
                       define("DEPTH", method.depth) + define("ITEMS", method.items) +
                       define("UNROLLED_BY_DEPTH", fmt::format("_Pragma(\"unroll {}\")", method.depth)) +
                       define("SPLITS", nest.extents[kSplit] > 1 && run < sizes.terms() ? nest.extents[kSplit] : 1) +
                       define("RUN", run) + define("ROWS_FIRST", rows_first);
  for (size_t axis = 0; axis < range.size(); ++axis) macros += define(fmt::format("RANGE_{}", axis), range[axis]);
  // The epilogue is left out, so that stages which differ only there share their local size.
  const std::string id =
      fmt::format("{}_{}_{}_{}_{}_{}_{}x{}_{}", kind, name(nest.a.type), sizes.rows, sizes.columns, sizes.terms(),
                  sizes.batches, method.rows, method.columns, digest_of(macros).substr(0, 8));
  Stage& stage = stages.emplace_back(
      Stage{std::string(kind),
            fixed ? "" : id,
            macros + epilogue_macros(problem_, nest, method.width) + direct_macros(problem_, nest, method.width),
            method.kernel,
            range,
            fixed ? WorkSize{size_t(method.items), 1, 1}
                  : default_local_size(traits_, range, nest.b && !nest.channel.empty()),
            method.shared_bytes,
            {nest.a.slot, nest.b ? std::optional(nest.b->slot) : std::nullopt, std::nullopt, nest.d.slot}});
  stage.maps = method.maps;
  stage.prelude = method.prelude;
  if (nest.direct) {
    stage.slots[kDirectA] = nest.direct->a.slot;
    stage.slots[kB] = nest.direct->b->slot;
  }
  if (!nest.final) return;
  for (const auto& [argument, id_of_tensor] :
       {std::pair{kC, uid::c}, {kBias, uid::bias}, {kScale, uid::scale}, {kPreAct, uid::pre_act}}) {
    if (uses(problem_, id_of_tensor)) stage.slots[argument] = Slot{id_of_tensor};
  }
  if (problem_.reduce)
    stage.slots[kUnrounded] = unrounded_ = reserve(bytes_of(Type::f32, tensor_of(problem_, uid::d).span()));
}

// NOLINTNEXTLINE(misc-no-recursion)
void Recipe::add(std::string_view kind, const Nest& nest, const Method& method) {
  add(kind, nest, method.splits, [&](const Nest&) { return method; });
}

// NOLINTNEXTLINE(misc-no-recursion): a join is never split, so this is two deep at most.
void Recipe::add(std::string_view kind, Nest nest, int64_t splits,
                 const std::function<Method(const Nest&)>& method_for) {
  const Sizes sizes = sizes_of(nest);
  if (sizes.batches * sizes.rows == 0) return;
  const int64_t run = run_length(sizes, splits);
  if (run == sizes.terms()) return add_stage(kind, nest, method_for(nest), run);
  nest.extents[kSplit] = ceil_div(sizes.terms(), run);
  Nest join = nest;
  join.a = nest.d = scratch(sum_type(problem_, nest), nest, Loops{kSplit} + nest.batch + nest.row + nest.column);
  join.b.reset();
  join.tap = {kSplit};
  join.channel = {};
  nest.batch.push_back(kSplit);
  nest.final = false;
  add_stage(kind, nest, method_for(nest), run);
  add_sum("join", join);
}

// NOLINTNEXTLINE(misc-no-recursion)
void Recipe::add_sum(std::string_view kind, const Nest& nest, int64_t splits) {
  const int64_t width = width_for(nest);
  add(kind, nest, {.kernel = kernel_source("lanes.cl"), .columns = width, .width = width, .splits = splits});
}

void Recipe::add_transform(std::string_view kind, const Nest& nest, const Matrix& matrix) {
  std::string rows;
  for (int i = 0; i < matrix.rows; ++i) {
    rows += '{';
    for (int j = 0; j < matrix.columns; ++j) rows += fmt::format("{:a}f, ", float(matrix.at[i][j]));
    rows += "}, ";
  }
  // A GPU's work-item has no registers for a square of vectors.
  const int64_t width = traits_.is_cpu ? width_for(nest) : 1;
  add(kind, nest,
      {.kernel = kernel_source("transform.cl"),
       .columns = width,
       .width = width,
       .macros = define("FROM", matrix.columns) + define("TO", matrix.rows) + define("MATRIX", '{' + rows + '}')});
}

void Recipe::pack_b(Nest& product, int64_t panel, const Nest* source, const Matrix* transform) {
  Nest copy = source != nullptr ? *source : product;
  copy.a = copy.b.value();
  copy.b.reset();
  copy.final = false;
  copy.rows_at_once.reset();
  std::erase_if(copy.batch, [&](Loop loop) { return copy.a.at.steps[loop] == 0; });
  const Loops sum = product.tap + product.channel;
  copy.row = sum;
  copy.channel = {};
  copy.cell_tap = transform != nullptr ? Loops{kPointY, kPointX} : Loops{};
  if (transform == nullptr) copy.tap = {};

  Operand packed{.type = transform != nullptr ? Type::f32 : copy.a.type, .panel = panel};
  const int64_t terms = copy.count(sum), columns = copy.count(copy.column);
  const int64_t matrix = terms * (panel == 0 ? columns : round_up(columns, panel));
  packed.panel_pitch = terms * panel;
  packed.at.add(copy.dense(copy.cell_tap + copy.batch), matrix);
  packed.at.add(copy.dense(panel == 0 ? copy.column + sum : sum), std::max<int64_t>(panel, 1));
  const int64_t bytes = bytes_of(packed.type, copy.count(copy.cell_tap + copy.batch) * matrix);
  const bool constant = is_constant(problem_, copy.a);
  packed.slot = constant ? copy.a.slot : reserve(bytes);
  copy.d = packed;
  packed.zero = std::exchange(copy.a.zero, 0);
  product.b = packed;
  if (constant) {
    packing = {copy, transform != nullptr ? std::optional(*transform) : std::nullopt, bytes};
  } else {
    transform != nullptr ? add_transform("winograd_filter", copy, *transform) : add_sum("pack", copy);
  }
}

// The format is the copy that packs B, as far as it has to do with B alone.
std::string Recipe::constant_format() const {
  if (!packing) return std::string(kPlainFormat);
  const Nest& copy = packing->nest;
  std::string text = fmt::format("{} {} {} {}", name(copy.d.type), copy.d.panel, copy.a.at.origin, packing->bytes);
  for (const Loop loop : copy.batch + copy.row + copy.column + copy.tap + copy.cell_tap) {
    if (copy.extents[loop] > 1)
      text += fmt::format(" {}:{}:{}", copy.extents[loop], copy.a.at.steps[loop], copy.d.at.steps[loop]);
  }
  return digest_of(text);
}

Slot Recipe::given_b() {
  if (!packing) return {uid::b};
  if (!packing->given_at) {
    packing->given_at = round_up(packing->bytes, kAlignment);
    packing->bytes = *packing->given_at + tensor_of(problem_, uid::b).bytes();
  }
  return {uid::b, *packing->given_at};
}

void Recipe::end_rounds(int64_t times) {
  repeated.end = std::ssize(stages);
  rounds = times;
}

void Recipe::add_totals() {
  if (!problem_.reduce) return;
  const Tensor d = tensor_of(problem_, uid::d);
  Nest nest;
  nest.column = {kFeature};
  nest.tap = kPixelLoops;
  nest.a.slot = unrounded_.value_or(Slot{uid::reduced});  // If D is empty, nothing is read.
  for (const Loop loop : nest.tap + nest.column) {
    const Dim& dim = d.dims[loop == kFeature ? Tensor::kChannel : int{loop}];
    nest.extents[loop] = dim.extent;
    nest.a.at.steps[loop] = dim.stride;
  }
  nest.d = {.slot = {uid::reduced}, .at = nest.dense(nest.column)};
  add_sum("totals", nest, std::bit_floor(uint64_t(std::sqrt(double(nest.count(nest.tap))) / 2 + 1)));
}

}  // namespace hone::impl::gpu
