#include "tools/formats/lists/shapes.h"

#include <re2/re2.h>

#include <algorithm>

#include "ops/text.h"
#include "tools/formats/lists/reading.h"

namespace hone::impl::lists {

void fit_pad_end(ConvShape& shape, int axis, int64_t out) {
  const int64_t least = (out - 1) * shape.stride[axis] + shape.reach(axis) - shape.in[axis] - shape.pad[axis];
  const auto fits = [&](int64_t pad) { return least <= pad && pad < least + shape.stride[axis]; };
  shape.pad_end[axis] = fits(shape.pad[axis]) ? shape.pad[axis] : fits(0) ? 0 : least;
}

bool is_foreign_type(std::string_view text) {
  // Floats of 8 bits or fewer, and integers of other widths, as oneDNN, CUTLASS and PyTorch spell them.
  static const RE2 foreign(R"((f|fp|bf|bfp|float)[468](_.*)?|f?u?e\dm\d.*|b1|c?[su](2|4|8|16|32|64)|u?int(16|64))");
  return std::ranges::count(type_names(), text) == 0 && RE2::FullMatch(std::string(text), foreign);
}

Type type_named(std::string_view option, std::string_view text) {
  if (is_foreign_type(text)) fail(Status::unsupported, "hone has no type {}", printable(text));
  return static_cast<Type>(Word{std::string(option), std::string(text)}.choice(type_names()));
}

void set_types(Problem& problem, std::optional<Type> input, std::optional<Type> filter, std::optional<Type> output) {
  std::optional<Type> a = input, b = filter, d = output;
  if (problem.is_conv() && problem.conv.dir == Direction::dgrad) a = output, d = input;
  if (problem.is_wgrad()) a = output, b = input, d = filter;
  // A command that names only the activations or the filter means that type for the gradients too.
  const bool is_gradient = problem.is_conv() && problem.conv.dir != Direction::fprop;
  problem.type_a = a.value_or(b.value_or(is_gradient ? d.value_or(Type::f32) : Type::f32));
  problem.type_b = b.value_or(problem.type_a);
  problem.type_d = d.value_or(default_out(problem.type_a, problem.type_b));
  problem.acc = default_acc(problem.type_a, problem.type_b);
}

Problem checked(const Problem& problem) {
  Problem result = parse_problem(canonical_text(problem));
  result.name = problem.name;
  result.count = problem.count;
  return result;
}

}  // namespace hone::impl::lists
