#include "partition/schedule.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/fail.h"
#include "base/words.h"
#include "ops/operation.h"
#include "ops/ranges.h"
#include "ops/text.h"

namespace hone::impl {
namespace {

Problem at_upper_bounds(const ScheduledStep& step) {
  return std::get<ProblemRule>(step.work)(
      [](const Size& size, int64_t least) { return size.is_open() ? kOpenEnd : std::max(size.most(), least); });
}

// A step does not run where it is empty, so named sizes that start at 0 give the problem of those that start at 1.
Problem at_lower_bounds(const ScheduledStep& step) {
  return std::get<ProblemRule>(step.work)([](const Size& size, int64_t least) {
    if (least > 0) return std::max({size.least(), std::min(size.common_factor(), size.most()), least});
    return size.is_open() && size.least() <= 1 ? least : std::max(size.least(), least);
  });
}

}  // namespace

std::string StepLabel::text() const { return fmt::format("{} '{}'", operations, printable(name, 200)); }

std::vector<std::byte> consecutive_numbers(int64_t start, int64_t count) {
  std::vector<std::byte> bytes(bytes_of(Type::s64, count));
  for (size_t at = 0; at < bytes.size(); at += sizeof(start), ++start) std::memcpy(&bytes[at], &start, sizeof(start));
  return bytes;
}

Problem problem_at(const ScheduledStep& step, const SizeValues& sizes) {
  Problem problem = std::get<ProblemRule>(step.work)([&](const Size& size, int64_t least) {
    const int64_t value = size.at(sizes);
    if (value < least) fail(Status::unsupported, "its input is empty at these sizes, but its output is not");
    return value;
  });
  validate(problem);
  return problem;
}

Primitive primitive_at(const ScheduledStep& step, const SizeValues& sizes, int64_t alignment) {
  const auto strided = [&](const View& view) {
    return Strided{view.type, evaluate(view.shape, sizes), evaluate(view.strides, sizes),
                   std::gcd(alignment, bytes_of(view.type, view.offset.at(sizes)))};
  };
  Primitive primitive{std::get<PrimitiveKind>(step.work), {}, strided(step.output.view)};
  for (const StepOperand& input : step.inputs) primitive.inputs.push_back(strided(input.view));
  return primitive;
}

bool is_empty_at(const ScheduledStep& step, const SizeValues& sizes) {
  return std::ranges::any_of(step.output.view.shape, [&](const Size& size) { return size.at(sizes) <= 0; });
}

std::optional<Problem> ranged_problem(const ScheduledStep& step) {
  const Problem largest = at_upper_bounds(step);
  const Problem smallest = at_lower_bounds(step);
  const RuntimeSizes least = runtime_sizes(smallest);
  Problem lowered = largest;
  definition_of(lowered).set_runtime_sizes(lowered, least);
  if (canonical_text(lowered) != canonical_text(smallest)) return std::nullopt;
  return with_ranges(largest, least);
}

Problem largest_problem(const ScheduledStep& step) {
  Problem problem = at_upper_bounds(step);
  validate(problem);
  return problem;
}

}  // namespace hone::impl
