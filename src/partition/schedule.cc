#include "partition/schedule.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/fail.h"
#include "base/words.h"
#include "ops/ranges.h"
#include "ops/text.h"

namespace hone::impl {
namespace {

Problem at_upper_bounds(const ScheduledStep& step) {
  return std::get<ProblemRule>(step.work)([](const Size& size, int64_t least) { return std::max(size.most(), least); });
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
  Problem smallest =
      std::get<ProblemRule>(step.work)([](const Size& size, int64_t least) { return std::max(size.least(), least); });
  const RuntimeSizes least = runtime_sizes(smallest);
  validate(smallest);
  if (canonical_text(at_sizes(largest, least)) != canonical_text(smallest)) return std::nullopt;
  return with_ranges(largest, least);
}

Problem largest_problem(const ScheduledStep& step) {
  Problem problem = at_upper_bounds(step);
  validate(problem);
  return problem;
}

}  // namespace hone::impl
