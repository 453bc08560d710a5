// The stages of reductions and normalisations, in which teams of work-items share out the terms of rows.
#include <algorithm>
#include <bit>
#include <cmath>

#include "backends/gpu/formulas.h"
#include "backends/gpu/macros.h"
#include "backends/gpu/primitives/joint_axes.h"
#include "backends/gpu/primitives/primitive_recipe.h"
#include "backends/gpu/primitives/vectors.h"
#include "engine/device.h"

namespace hone::impl::gpu {
namespace {

// The terms of one member of a team, each a vector. With fewer than the first number, the tree costs more than the
// terms do. With fewer than the second, splitting a row is not worth another launch. Beyond the third, a sum in f32 may
// lose more than its bound allows.
constexpr int64_t kFewestTerms = 4, kFewestSplitTerms = 32, kMostTerms = 256;
// Neighbouring work-items should read so many neighbouring elements.
constexpr int64_t kWarpLanes = 32;
// The numbers that a normalisation keeps for each run.
constexpr int64_t kStatistics = 3;
// The elements that a member of a normalisation may keep in registers.
constexpr int64_t kMostHeld = 32;

int64_t power_of_two_for(int64_t count, int64_t most) {
  return int64_t(std::bit_ceil(uint64_t(std::clamp<int64_t>(count, 1, most))));
}

// As kernels/primitive.cl describes them. They follow the memory of tensor 1.
struct Teams {
  Teams(JointAxes row_axes, JointAxes term_axes, const std::vector<StageTensor>& tensors, const Traits& traits,
        int64_t most_items)
      : rows(std::move(row_axes)), terms(std::move(term_axes)) {
    const auto least_stride = [](const JointAxes& axes) {
      return axes.empty() || axes.back().strides[1] == 0 ? INT64_MAX : axes.back().strides[1];
    };
    interleaved = least_stride(rows) < least_stride(terms);
    width = interleaved ? vector_width(rows, terms, tensors, 1) : vector_width(terms, rows, tensors, 1);
    const int64_t abreast =
        interleaved ? power_of_two_for(rows.back().extent / width, std::min(kWarpLanes / width, most_items)) : 1;
    const int64_t count = count_of(rows) / (interleaved ? width : 1),
                  length = count_of(terms) / (interleaved ? 1 : width);
    members = power_of_two_for(ceil_div(length, kFewestTerms), most_items / abreast);
    const int64_t teams = power_of_two_for(count, most_items / members);
    const int64_t unsplit = ceil_div(count, teams), of_a_member = std::max<int64_t>(ceil_div(length, members), 1);
    const int64_t for_units = std::min(kGroupsOfAUnit * traits.units / unsplit, of_a_member / kFewestSplitTerms);
    const int64_t in_a_run = std::min(kMostTerms, ceil_div(of_a_member, std::max<int64_t>(for_units, 1)));
    run = in_a_run * members;
    splits = ceil_div(of_a_member, in_a_run);
    groups = unsplit * splits;
    items = teams * members;
  }

  std::string macros(const std::vector<StageTensor>& tensors) const {
    JointAxes across = rows, along = terms;
    const std::string vectors =
        interleaved ? take_vectors(across, along, tensors, width) : take_vectors(along, across, tensors, width);
    return vectors + place_macros("ROW", across, tensors.size()) + place_macros("TERM", along, tensors.size()) +
           define("ROWS", count_of(across)) + define("TERMS", count_of(along)) + define("TEAM", members) +
           define("INTERLEAVED", interleaved) + define("SPLITS", splits) + define("RUN", run);
  }

  double reach() const {
    return std::max({reach_of(rows) + reach_of(terms), double(splits * run * width),
                     double(kStatistics * count_of(rows) * splits)});
  }

  JointAxes rows, terms;  // They count elements, and a run counts vectors.
  bool interleaved;
  int64_t width, members, run, splits, groups, items;
};

// The bytes of partial results that these rows and terms, or any fewer, can need with vectors of any width. Fewer rows
// are split further, and a plan with ranges asks only its largest sizes for their workspace.
int64_t workspace_bound(const Teams& teams, Type held, const Traits& traits, int64_t most_items) {
  const int64_t rows = count_of(teams.rows);
  const int64_t of_a_member = ceil_div(count_of(teams.terms), ceil_div(most_items, kWarpLanes));
  if (of_a_member < 2 * kFewestSplitTerms) return 0;
  const int64_t for_units =
      std::min(kGroupsOfAUnit * traits.units * kWarpLanes, rows * (of_a_member / kFewestSplitTerms));
  const int64_t for_precision = of_a_member > kMostTerms ? rows * ceil_div(of_a_member, kMostTerms) : 0;
  // That is also enough for all the stages of a reduction, each of which is aligned.
  return kStatistics * (bytes_of(held, std::max(for_units, for_precision)) + int64_t{kAlignment});
}

// Makes a tensor one that holds `count` elements for each row, without gaps.
JointAxes with_dense_rows(JointAxes rows, size_t tensor, int64_t count) {
  for (size_t axis = rows.size(); axis-- > 0; count *= rows[axis].extent) rows[axis].strides[tensor] = count;
  return rows;
}

std::string reduction_macros(Reduction kind, Type type) {
  const auto macros = [&](Function function, const std::string& identity) {
    return define("COMBINE(x, y)", function_source(function, type, "(x)", "(y)")) + define("IDENTITY", identity);
  };
  switch (kind) {
    case Reduction::sum:
    case Reduction::mean:
      return macros(Function::add, "0");
    case Reduction::product:
      return macros(Function::mul, "1");
    case Reduction::max:
      return macros(Function::max, lowest_source(type));
    case Reduction::min:
      return macros(Function::min, highest_source(type));
  }
  __builtin_unreachable();
}

}  // namespace

void PrimitiveRecipe::write(const Primitive& primitive, const ReduceStep& step) {
  const Strided& input = primitive.inputs.at(0);
  const int64_t rank = std::ssize(primitive.output.extents);
  JointAxes rows = joint_axes(primitive, {0, rank}, 1),
            terms = joint_axes(primitive, {rank, std::ssize(input.extents)}, 1);
  const Type held = value_type(input.type);
  const std::string macros = define("Real", value_source(held)) + reduction_macros(step.kind, input.type);
  const std::string finished = step.kind == Reduction::mean
                                   ? fmt::format("((x) / {})", real_literal(double(count_of(terms)), held == Type::f64))
                                   : "(x)";
  std::vector<StageTensor> tensors = tensors_of(primitive);
  // The results of the runs of one stage are the terms of the next.
  for (;;) {
    Teams teams(rows, terms, tensors, traits_, most_items_);
    workspace = std::max(workspace, workspace_bound(teams, held, traits_, most_items_));
    const bool last = teams.splits == 1;
    const StageTensor result =
        last ? tensors[0] : StageTensor{0, reserve(held, count_of(rows) * teams.splits), held, kAlignment};
    if (!last) teams.rows = with_dense_rows(rows, 0, teams.splits);
    add("reduce", macros + teams.macros({result, tensors[1]}) + define("FINISH(x)", last ? finished : "(x)"),
        {result, tensors[1]}, {teams.groups, teams.items}, teams.reach());
    if (last) return;
    tensors[1] = {1, result.slot, held, result.alignment};
    rows = with_dense_rows(rows, 1, teams.splits);
    terms = {{teams.splits, {0, 1}}};
  }
}

void PrimitiveRecipe::write(const Primitive& primitive, const NormalizeStep& step) {
  using Kind = NormalizeStep::Kind;
  const int64_t rank = std::ssize(primitive.output.extents), first_term = rank - int64_t(step.axes);
  std::vector<StageTensor> tensors = tensors_of(primitive);
  const Teams teams(joint_axes(primitive, {0, first_term}, 1), joint_axes(primitive, {first_term, rank}, 1), tensors,
                    traits_, most_items_);
  const Type held = value_type(primitive.output.type);
  const int64_t turns = teams.run / teams.members;
  const std::string macros =
      teams.macros(tensors) + define("HELD", turns * teams.width <= kMostHeld ? turns : 0) +
      define("Real", value_source(held)) +
      define("IS_SOFTMAX", step.kind == Kind::softmax || step.kind == Kind::log_softmax) +
      define("IS_LOG", step.kind == Kind::log_softmax) + define("IS_CENTRED", step.kind == Kind::layer) +
      define("HAS_SCALE", primitive.inputs.size() > 1) + define("HAS_BIAS", primitive.inputs.size() > 2) +
      define("EPSILON", real_literal(step.epsilon, held == Type::f64)) + define("LOWEST", lowest_source(held)) +
      define("LARGER(x, y)", function_source(Function::max, held, "(x)", "(y)")) +
      define("ACTIVATED(y)", pointwise_source(step.activation, "(y)", held == Type::f64));
  const auto add_stage = [&](bool measures, bool writes) {
    // Left to choose how many work-groups share a unit, NVIDIA's compiler would spill a few registers to fit one more.
    add("normalize", macros + define("MEASURES", measures) + define("WRITES", writes) + define("GROUPS_AT_ONCE", 1),
        tensors, {teams.groups, teams.items}, teams.reach());
  };
  workspace = workspace_bound(teams, held, traits_, most_items_);
  if (teams.splits == 1) return add_stage(true, true);
  tensors.push_back({4, reserve(held, count_of(teams.rows) * teams.splits * kStatistics), held});
  add_stage(true, false);
  add_stage(false, true);
}

}  // namespace hone::impl::gpu
