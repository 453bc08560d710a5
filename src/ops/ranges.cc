#include "ops/ranges.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <utility>

#include "base/fail.h"
#include "ops/operation.h"
#include "ops/strides.h"
#include "ops/tensors.h"
#include "ops/text.h"

namespace hone::impl {
namespace {

RuntimeSizes least_of(const Problem& problem) { return problem.least.value_or(runtime_sizes(problem)); }

Problem unchecked_at(Problem problem, const RuntimeSizes& sizes) {
  problem.least.reset();
  problem.open = {};
  definition_of(problem).set_runtime_sizes(problem, sizes);
  return problem;
}

// Which of the two runtime keys have a range.
std::array<bool, 2> ranged_keys(const Problem& problem) {
  const RuntimeSizes least = least_of(problem), most = runtime_sizes(problem);
  return {least[0] != most[0], !std::equal(least.begin() + 1, least.end(), most.begin() + 1)};
}

std::string word_of(const Problem& problem, size_t key) {
  return fmt::format("{}={}", runtime_keys(problem)[key],
                     key == 0 ? batch_text(problem) : axes_text(problem, runtime_rank(problem)));
}

// The layout of B, in which a matrix that a whole batch shares counts once, however large the batch is.
Tensor distinct_b(const Problem& problem) {
  Tensor b = tensor_of(problem, uid::b);
  if (Dim& outer = b.dims[Tensor::kOuter]; outer.extent == 1 || outer.stride == 0) outer = {};
  return b;
}

}  // namespace

RuntimeSizes runtime_sizes(const Problem& problem) { return definition_of(problem).runtime_sizes(problem); }

RuntimeSizes upper_ends(const Problem& problem) {
  RuntimeSizes ends = runtime_sizes(problem);
  for (size_t i = 0; i < ends.size(); ++i) ends[i] = problem.open[i] ? kOpenEnd : ends[i];
  return ends;
}

bool has_open_end(const Problem& problem) { return std::ranges::count(problem.open, true) > 0; }

int runtime_rank(const Problem& problem) { return definition_of(problem).runtime_rank(problem); }

std::array<std::string_view, 2> runtime_keys(const Problem& problem) { return definition_of(problem).runtime_keys(); }

Problem at_sizes(Problem problem, const RuntimeSizes& sizes) {
  problem = unchecked_at(std::move(problem), sizes);
  validate(problem);
  return problem;
}

Problem with_ranges(const Problem& given, const RuntimeSizes& least) {
  constexpr RuntimeSizes kForOpenEnds{16, 64, 64, 64};
  RuntimeSizes most = upper_ends(given);
  decltype(given.open) open{};
  for (size_t i = 0; i < most.size(); ++i) {
    open[i] = most[i] == kOpenEnd && least[i] < kOpenEnd;
    if (open[i]) most[i] = std::max(kForOpenEnds[i], least[i] + 1);
  }
  Problem ranged = at_sizes(given, most);
  if (least == most) return ranged;
  // An empty batch reads nothing, so it goes with any constant.
  RuntimeSizes least_read = least;
  least_read[0] = std::min(std::max<int64_t>(least[0], 1), most[0]);
  const Problem smallest = at_place("at the lower ends of the ranges", [&] { return at_sizes(given, least_read); });
  if (given.const_b && distinct_b(smallest) != distinct_b(ranged))
    invalid("const=b: B would have another size for each size of the ranges, and so cannot be one constant");
  // Validation has dropped the strides that leave no gap at the upper ends, but they may leave one on shorter axes.
  const Problem shortest = at_sizes(given, {most[0], least[1], least[2], least[3]});
  for (const LeadingDimension& ld : kLeadingDimensions) {
    if (ranged.*ld.value == kDense) ranged.*ld.value = shortest.*ld.value;
  }
  definition_of(ranged).adopt_strides(ranged, shortest);
  ranged.least = least;
  ranged.open = open;
  return ranged;
}

bool covers(const Problem& outer, const Problem& inner) {
  return std::ranges::equal(least_of(outer), least_of(inner), std::less_equal()) &&
         std::ranges::equal(upper_ends(outer), upper_ends(inner), std::greater_equal());
}

std::string batch_text(const Problem& problem) { return size_text(least_of(problem)[0], upper_ends(problem)[0]); }

std::string axes_text(const Problem& problem, int rank) {
  const RuntimeSizes least = least_of(problem), most = upper_ends(problem);
  std::string text;
  for (size_t i = most.size() - rank; i < most.size(); ++i)
    text += (text.empty() ? "" : "x") + size_text(least[i], most[i]);
  return text;
}

std::string sizes_text(const Problem& ranged, const Problem& sized) {
  const auto [batch, axes] = ranged_keys(ranged);
  return (batch ? word_of(sized, 0) : "") + (batch && axes ? " " : "") + (axes ? word_of(sized, 1) : "");
}

RuntimeSizes parse_sizes(const Problem& ranged, std::string_view text) {
  const std::array<std::string_view, 2> keys = runtime_keys(ranged);
  const RuntimeSizes least = least_of(ranged), most = upper_ends(ranged);
  RuntimeSizes sizes = most;
  std::array<bool, 2> given{};
  for (const std::string& each : split_words(text)) {
    const Word word = to_word(each);
    const size_t key = std::ranges::find(keys, word.key) - keys.begin();
    if (key == keys.size()) word.refuse(fmt::format("only {} and {} can be given at run time", keys[0], keys[1]));
    if (std::exchange(given[key], true)) invalid("the key '{}' is given twice", word.key);
    const size_t count = key == 0 ? 1 : runtime_rank(ranged), first = key == 0 ? 0 : sizes.size() - count;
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
    bare.lda = bare.ldd = kDense;
    definition_of(bare).reset_storage(bare);
    return std::pair(canonical_text(bare), distinct_b(problem));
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
