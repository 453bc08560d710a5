#include "backends/gpu/macros.h"

#include <algorithm>
#include <cmath>

#include "backends/gpu/formulas.h"
#include "backends/gpu/traits.h"

namespace hone::impl::gpu {
namespace {

bool sums_in_halves(const Nest& nest) { return nest.sums_in_halves && nest.b; }

std::string operand_macros(const Problem& p, const Nest& nest, std::string_view name, const Operand& x, int64_t width) {
  const std::string row = x.rows_a_round == 0 ? "row" : fmt::format("(row) + (Index)round * {}", x.rows_a_round);
  const auto terms = [&](const Loops& loops, const Affine& affine, std::string_view index) {
    return terms_of(nest.digits(loops, affine), index);
  };
  const auto value = [&](const Affine& affine) {
    return fmt::format("((Index){}{}{}{})", affine.origin, terms(nest.batch, affine, "z"), terms(nest.row, affine, row),
                       terms(name == "D" ? nest.cell_tap : nest.tap, affine, "tap"));
  };
  std::string at = value(x.at), inside = "true";
  for (const auto& [position, size, divisor, pitch] : x.bounds) {
    inside += fmt::format(" & ((Unsigned){} < {})", value(position), size * divisor);
    if (divisor == 1) continue;
    inside += fmt::format(" & ((Unsigned){} % {} == 0)", value(position), divisor);
    at += fmt::format(" + (Index)((Unsigned){} / {}) * {}", value(position), divisor, pitch);
  }
  const int64_t columns = nest.count(nest.column);
  const std::string column =
      x.panel == 0
          ? "0" + terms(nest.column, x.at, "j")
          : fmt::format("(Index)((Unsigned)(j) / {0}) * {1} + (Index)((Unsigned)(j) % {0})", x.panel, x.panel_pitch);
  const auto own = [&](std::string_view suffix, const auto& meaning) {
    return define(fmt::format("{}_{}", name, suffix), meaning);
  };
  const bool as_halves = sums_in_halves(nest) && (name == "A" || name == "B");
  const Storage storage = as_halves ? Storage{"half", "plain"} : storage_of(x.type).value();
  return own("TYPE", storage.type) + own("KIND", storage.kind) + own("ZERO", fmt::format("({})", x.zero)) +
         own("VECTOR_ALIGNMENT", vector_alignment(p, nest, x, nest.column, width)) +
         own("AT(z, row, tap)", '(' + at + ')') + own("INSIDE(z, row, tap)", '(' + inside + ')') +
         own("COLUMN(j)", '(' + column + ')') +
         own("CHANNEL", fmt::format("((Index){})", nest.channel.empty() ? 0 : x.at.steps[nest.channel[0]])) +
         own("COLUMNS", x.panel == 0 ? columns : round_up(columns, x.panel)) +
         own("ADJACENT", x.panel == 0 ? nest.adjacent(nest.column, x, width) : x.panel % width == 0) +
         own("ALONG_SUM", along_sum(nest, x));
}

// Each function is a statement of its own, since a formula repeats its argument.
std::string activation_macros(const PointwiseChain& act, bool doubles) {
  std::string text, steps;
  for (size_t i = 0; i < act.functions().size(); ++i) {
    text += define(fmt::format("ACT_{}(z)", i), pointwise_source(act.functions()[i], "(z)", doubles));
    steps += fmt::format("values = LANEWISE(ACT_{}, values); ", i);
  }
  return text + define("ACTIVATE(values)", steps);
}

bool fits_in_ints(const Nest& nest) {
  const auto fits = [&](const Affine& affine, int64_t more) {
    double reach = std::abs(double(affine.origin)) + double(more);
    for (size_t i = 0; i < kLoopCount; ++i) reach += double(nest.extents[i]) * std::abs(double(affine.steps[i]));
    return reach < kNarrowReach;
  };
  const Sizes sizes = sizes_of(nest);
  bool all = double(std::max({sizes.batches, nest.count(nest.row), sizes.columns, sizes.terms()})) < kNarrowReach;
  for (const Operand& x : {nest.a, nest.b.value_or(nest.a), nest.d}) {
    int64_t more = x.panel == 0 ? 0 : ceil_div(sizes.columns, x.panel) * x.panel_pitch;
    for (const Bound& bound : x.bounds) {
      all = all && fits(bound.position, bound.size * bound.divisor);
      more += bound.size * bound.pitch;
    }
    all = all && fits(x.at, more);
  }
  return all;
}

}  // namespace

std::string terms_of(const std::vector<Dim>& digits, std::string_view index) {
  std::string text;
  int64_t inner = 1;
  for (size_t i = digits.size(); i-- > 0; inner *= digits[i].extent) {
    if (digits[i].stride == 0) continue;
    const std::string digit = digits.size() == 1 ? fmt::format("(Index)({})", index)
                                                 : fmt::format("(Index)((Unsigned)({}) / {}{})", index, inner,
                                                               i == 0 ? "" : fmt::format(" % {}", digits[i].extent));
    text += fmt::format(" + {} * {}", digit, digits[i].stride);
  }
  return text;
}

std::string index_macros(bool narrow) {
  return define("Index", narrow ? "int" : "long") + define("Unsigned", narrow ? "uint" : "ulong");
}

std::string shape_macros(const Problem& p, const Nest& nest, int64_t width) {
  const Sizes sizes = sizes_of(nest);
  // Integer sums wrap, which only unsigned ones may.
  const Type sum = sum_type(p, nest);
  const std::string_view signed_sum = storage_of(sum)->type;
  const bool narrow = fits_in_ints(nest) && (!nest.direct || fits_in_ints(*nest.direct));
  return index_macros(narrow) +
         define("Sum", sums_in_halves(nest) ? "half"
                       : sum == Type::s32   ? "uint"
                                            : signed_sum) +
         define("SignedSum", signed_sum) + define("WIDTH", width) + define("ROWS", sizes.rows) +
         define("COLUMNS", sizes.columns) + define("TAPS", sizes.taps) + define("CHANNELS", sizes.channels) +
         define("HAS_B", nest.b.has_value()) + operand_macros(p, nest, "A", nest.a, width) +
         operand_macros(p, nest, "B", nest.b.value_or(nest.a), width) + operand_macros(p, nest, "D", nest.d, width);
}

std::string epilogue_macros(const Problem& problem, const Nest& nest, int64_t width) {
  const Problem& p = nest.final ? problem : Problem{};
  const bool doubles = nest.final && finishes_in_doubles(p), as_summed = !nest.final || is_bare(p);
  const auto real = [&](double value) { return real_literal(value, doubles); };
  const Operand bias{.slot = {uid::bias}, .type = tensor_of(problem, uid::bias).type, .at = nest.bias};
  const TypeInfo& out = info(is_integer(p.type_d) ? p.type_d : Type::s8);
  return define("Real", as_summed ? "SignedSum"
                        : doubles ? "double"
                                  : "float") +
         operand_macros(problem, nest, "BIAS", bias, width) + define("ALPHA", real(p.alpha.real())) +
         define("BETA", real(p.beta.real())) + define("HAS_C", p.beta != 0.0) + define("HAS_BIAS", p.bias) +
         define("HAS_SCALE", p.scale) + define("HAS_PRE_ACT", p.pre_act) + define("HAS_UNROUNDED", p.reduce) +
         activation_macros(p.act, doubles) + define("ROUNDS_TO_INTEGER", is_integer(p.type_d) && !as_summed) +
         define("OUT_SCALE", real(p.out_scale)) + define("D_LOWEST", real(out.lowest)) +
         define("D_HIGHEST", real(out.highest));
}

std::string direct_macros(const Problem& problem, const Nest& nest, int64_t width) {
  if (!nest.direct) return "";
  const Nest& direct = *nest.direct;
  return define("DIRECT_TAPS", direct.count(kTapLoops)) + define("DIRECT_CHANNELS", direct.count(direct.channel)) +
         operand_macros(problem, direct, "X", direct.a, width) +
         operand_macros(problem, direct, "W", direct.b.value(), width);
}

}  // namespace hone::impl::gpu
