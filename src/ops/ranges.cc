#include "ops/ranges.h"

#include <cmath>

#include "base/fail.h"
#include "ops/tensors.h"
#include "ops/text.h"

namespace hone::impl {
namespace {

int rank_of(const Problem& problem) { return problem.is_conv() ? problem.conv.rank : 1; }

RuntimeSizes least_of(const Problem& problem) { return problem.least.value_or(runtime_sizes(problem)); }

Problem unchecked_at(Problem problem, const RuntimeSizes& sizes) {
  problem.least.reset();
  if (problem.is_conv()) {
    problem.conv.n = sizes[0];
    problem.conv.in = {sizes[1], sizes[2], sizes[3]};
  } else {
    problem.gemm.batch = sizes[0];
    problem.gemm.m = sizes[kAxes];
  }
  return problem;
}

std::string batch_text(const Problem& problem) { return size_text(least_of(problem)[0], runtime_sizes(problem)[0]); }

// Which of the two runtime keys have a range.
std::array<bool, 2> ranged_keys(const Problem& problem) {
  const RuntimeSizes least = least_of(problem), most = runtime_sizes(problem);
  return {least[0] != most[0], !std::equal(least.begin() + 1, least.end(), most.begin() + 1)};
}

std::string word_of(const Problem& problem, size_t key) {
  return fmt::format("{}={}", runtime_keys(problem)[key],
                     key == 0 ? batch_text(problem) : axes_text(problem, rank_of(problem)));
}

}  // namespace

RuntimeSizes runtime_sizes(const Problem& p) {
  if (p.is_conv()) return {p.conv.n, p.conv.in[0], p.conv.in[1], p.conv.in[2]};
  return {p.gemm.batch, 1, 1, p.gemm.m};
}

std::array<std::string_view, 2> runtime_keys(const Problem& problem) {
  if (problem.is_conv()) return {"n", "in"};
  return {"batch", "m"};
}

Problem at_sizes(Problem problem, const RuntimeSizes& sizes) {
  problem = unchecked_at(std::move(problem), sizes);
  validate(problem);
  return problem;
}

Problem with_ranges(const Problem& given, const RuntimeSizes& least) {
  const RuntimeSizes most = runtime_sizes(given);
  Problem ranged = at_sizes(given, most);
  if (least == most) return ranged;
  const Problem smallest = at_place("at the lower ends of the ranges", [&] { return at_sizes(given, least); });
  if (given.const_b && tensor_of(smallest, uid::b).span() != tensor_of(ranged, uid::b).span())
    invalid("const=b: B would have another size for each size of the ranges, and so cannot be one constant");
  // A stride that leaves no gap at the upper ends still leaves one below them.
  const Problem shortest = at_sizes(given, {most[0], least[1], least[2], least[3]});
  for (const auto stride : {&Problem::lda, &Problem::ldb, &Problem::ldd})
    ranged.*stride = std::max(ranged.*stride, shortest.*stride);
  for (const auto stride : {&GemmShape::stride_a, &GemmShape::stride_b, &GemmShape::stride_d})
    ranged.gemm.*stride = std::max(ranged.gemm.*stride, shortest.gemm.*stride);
  ranged.least = least;
  return ranged;
}

bool covers(const Problem& outer, const Problem& inner) {
  return std::ranges::equal(least_of(outer), least_of(inner), std::less_equal()) &&
         std::ranges::equal(runtime_sizes(outer), runtime_sizes(inner), std::greater_equal());
}

std::string size_text(int64_t least, int64_t most) {
  return least == most ? std::to_string(most) : fmt::format("{}..{}", least, most);
}

std::string axes_text(const Problem& problem, int rank) {
  const RuntimeSizes least = least_of(problem), most = runtime_sizes(problem);
  std::string text;
  for (size_t i = most.size() - rank; i < most.size(); ++i)
    text += (text.empty() ? "" : "x") + size_text(least[i], most[i]);
  return text;
}

std::string sizes_text(const Problem& ranged, const Problem& problem) {
  const auto [batch, axes] = ranged_keys(ranged);
  return (batch ? word_of(problem, 0) : "") + (batch && axes ? " " : "") + (axes ? word_of(problem, 1) : "");
}

RuntimeSizes parse_sizes(const Problem& ranged, std::string_view text) {
  const std::array<std::string_view, 2> keys = runtime_keys(ranged);
  const RuntimeSizes least = least_of(ranged), most = runtime_sizes(ranged);
  RuntimeSizes sizes = most;
  std::array<bool, 2> given{};
  for (const std::string& each : split_words(text)) {
    const Word word = to_word(each);
    const size_t key = std::ranges::find(keys, word.key) - keys.begin();
    if (key == keys.size()) word.refuse(fmt::format("only {} and {} can be given at run time", keys[0], keys[1]));
    if (std::exchange(given[key], true)) invalid("the key '{}' is given twice", word.key);
    const size_t count = key == 0 ? 1 : rank_of(ranged), first = key == 0 ? 0 : sizes.size() - count;
    const std::vector<std::string> parts = split(word.value, 'x');
    for (size_t i = 0; i < count; ++i) {
      const auto size = parts.size() == 1 || parts.size() == count ? to_integer(parts[i % parts.size()]) : std::nullopt;
      if (!size) word.refuse(fmt::format("expected a whole number for each size of {}", word_of(ranged, key)));
      if (*size < least[first + i] || *size > most[first + i])
        invalid("{}={} lies outside the plan's {}", word.key, printable(word.value), word_of(ranged, key));
      sizes[first + i] = *size;
    }
  }
  for (size_t key = 0; key < keys.size(); ++key) {
    if (ranged_keys(ranged)[key] && !given[key]) invalid("no size is given for the plan's {}", word_of(ranged, key));
  }
  return sizes;
}

bool same_constant(const Problem& one, const Problem& other) {
  const auto use_of_b = [](const Problem& problem) {
    Problem bare = unchecked_at(without_epilogue(problem), {1, 1, 1, 1});
    bare.lda = bare.ldd = bare.gemm.stride_a = bare.gemm.stride_d = bare.gemm.stride_b = kDense;
    bare.gemm.a = bare.gemm.d = Order::row;
    return std::pair(canonical_text(bare), tensor_of(problem, uid::b).runs());
  };
  return one.const_b && use_of_b(one) == use_of_b(other);
}

double distance(const RuntimeSizes& one, const RuntimeSizes& other) {
  double work = 0, axes = 0;
  for (size_t i = 0; i < one.size(); ++i) {
    const double ratio = std::log((double(one[i]) + 0.01) / (double(other[i]) + 0.01));
    work += ratio;
    axes += std::abs(ratio);
  }
  return 0.8 * std::abs(work) + 0.2 * axes;
}

}  // namespace hone::impl
