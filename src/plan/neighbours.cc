#include "plan/neighbours.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/fail.h"
#include "ops/attention/attention.h"
#include "ops/operation.h"
#include "ops/ranges.h"
#include "ops/text.h"
#include "plan/tuning_record.h"

namespace hone::impl {
namespace {

// Of "cpu: MODEL, INSTRUCTION SET, L2 SIZE", the instruction set. Of "KIND: MODEL, N units, driver VERSION", the model.
std::string_view family_of(std::string_view fingerprint) {
  if (!fingerprint.starts_with("cpu: "))
    return fingerprint.substr(0, fingerprint.rfind(", ", fingerprint.find(" units, ")));
  fingerprint = fingerprint.substr(0, fingerprint.rfind(", "));
  return fingerprint.substr(fingerprint.rfind(' ') + 1);
}

// The sizes that may be given at run time, and the strides that the text leaves out at some sizes only.
bool varies_with_size(const Problem& problem, std::string_view word) {
  const std::string_view key = word.substr(0, word.find('='));
  return key == "lda" || key == "ldd" || std::ranges::count(runtime_keys(problem), key) > 0 ||
         std::ranges::count(definition_of(problem).stride_keys(), key) > 0;
}

// Whether `inner` is `outer` at some of its sizes.
bool is_within(const Problem& inner, const Problem& outer) {
  const auto agree_at = [&](const RuntimeSizes& sizes) {
    return key_text(at_sizes(inner, sizes)) == key_text(at_sizes(outer, sizes));
  };
  return covers(outer, inner) && agree_at(runtime_sizes(inner)) && (!inner.least || agree_at(*inner.least));
}

// The words of a problem's text, with only `key=` for each that varies with its size.
std::vector<std::string> without_sizes(Problem problem, std::string (*text_of)(const Problem&)) {
  problem.least = RuntimeSizes{-1};  // As a range, even a batch of 1 is written.
  if (problem.is_product()) problem.lda = problem.ldd = 0;
  definition_of(problem).zero_strides(problem);
  std::vector<std::string> words = split(text_of(problem), ' ');
  for (std::string& word : words) {
    if (varies_with_size(problem, word)) word.resize(word.find('=') + 1);
  }
  return words;
}

// The problem with the sizes of a stored key, whose other words may not parse. Nothing if the two do not go together.
std::optional<Problem> with_sizes_of(const std::string& stored, const Problem& problem,
                                     const std::vector<std::string>& own_words) {
  std::string text;
  for (const std::string& word : own_words) text += word.ends_with('=') ? "" : word + ' ';
  for (const std::string& word : split(stored, ' ')) {
    if (varies_with_size(problem, word)) text += word + ' ';
  }
  try {
    Problem other = parse_problem(text);
    return runtime_rank(other) == runtime_rank(problem) ? std::optional(std::move(other)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

// The pattern that matches the keys of all alike problems.
std::vector<std::string> alike_pattern(Problem problem) {
  // Each of these gets a value for which the text has its key.
  constexpr std::array<std::string_view, 14> kFreeKeys{
      "a", "b", "d", "layout", "ldb", "align", "alpha", "beta", "bias", "scale", "act", "mask", "undefined", "causal"};
  problem.align = 1;
  if (problem.is_product()) {
    problem.gemm.a = problem.gemm.b = problem.gemm.d = Order::col;
    problem.conv.layout = Layout::nchw;
    problem.ldb = 0;
    problem.alpha = problem.beta = 2;
    problem.bias = problem.scale = true;
    problem.act = Activation::relu;
  } else {
    AttentionShape& attention = problem.attention;
    attention.q.token = attention.k.token = attention.v.token = attention.d.token = 0;
    attention.mask = MaskKind::additive;
    attention.undefined = UndefinedRows::nan;
    attention.causal = true;
  }
  std::vector<std::string> words = without_sizes(problem, key_text);
  for (std::string& word : words) {
    const std::string key = word.substr(0, word.find('='));
    const auto is_token_stride = [&](const AttentionOperand& operand) { return operand.token_key == key; };
    if (std::ranges::count(kFreeKeys, key) > 0 || std::ranges::any_of(kAttentionOperands, is_token_stride))
      word = key + '=';
  }
  return words;
}

// The words of a key that give its sizes.
std::string runtime_words(const Problem& problem, const std::string& key) {
  std::string text;
  for (const std::string& word : split(key, ' ')) {
    if (std::ranges::count(runtime_keys(problem), word.substr(0, word.find('='))) > 0) text += word + ' ';
  }
  return text;
}

// The words that only one of the keys has, but for those that vary with the size.
int64_t differences(const Problem& problem, const std::string& one, const std::string& other) {
  const std::vector<std::string> words = split(one + ' ' + other, ' ');
  return std::ranges::count_if(words, [&](const std::string& word) {
    return !varies_with_size(problem, word) && std::ranges::count(words, word) == 1;
  });
}

}  // namespace

std::optional<Problem> valid_at(const Problem& problem, const RuntimeSizes& sizes) try {
  return at_sizes(problem, sizes);
} catch (const Error&) {
  return std::nullopt;
}

std::vector<StoreKey> like_keys(Store& store, const StoreKey& key) {
  std::vector<StoreKey> keys = store.keys_of(key.problem);
  std::erase_if(keys, [&](const StoreKey& other) {
    return other == key || other.cache != key.cache || family_of(other.device) != family_of(key.device);
  });
  // Among equals, the later name is mostly the later driver.
  std::ranges::reverse(keys);
  std::ranges::stable_sort(keys, {}, [&](const StoreKey& other) {
    return std::pair(other.device != key.device,
                     std::abs(std::log(double(other.threads + 1) / double(key.threads + 1))));
  });
  return keys;
}

StoredSizes::StoredSizes(Context& context, const Problem& problem, const Options& options) {
  const std::vector<std::string> own_words = without_sizes(problem, canonical_text);
  const StoreKey key = store_key(problem, *context.device, options);
  for (const std::string& stored : context.store.problems_matching(without_sizes(problem, key_text), key)) {
    std::optional<Problem> other = with_sizes_of(stored, problem, own_words);
    if (other && !other->least) sizes.push_back(*other);
    if (other && other->least && is_within(problem, *other) && (!covering || covers(*covering, *other)))
      covering = std::move(other);
  }
  std::ranges::stable_sort(sizes, {},
                           [&](const Problem& each) { return distance(runtime_sizes(each), runtime_sizes(problem)); });
}

std::vector<AlikeSize> alike_sizes(Context& context, const Problem& problem, const Options& options, bool any_size) {
  const std::vector<std::string> own_words = without_sizes(problem, canonical_text);
  const StoreKey key = store_key(problem, *context.device, options);
  // Both go by the number of differences.
  std::map<int64_t, std::vector<AlikeSize>> found;
  std::set<int64_t> serving;
  for (const std::string& stored : context.store.problems_matching(alike_pattern(problem), key)) {
    const std::optional<Problem> sizes = with_sizes_of(runtime_words(problem, stored), problem, own_words);
    if (!sizes) continue;
    const int64_t unlikeness = differences(problem, key.problem, stored);
    if (any_size || covers(*sizes, problem)) serving.insert(unlikeness);
    if (auto wanted = sizes->least ? std::nullopt : valid_at(problem, runtime_sizes(*sizes)))
      found[unlikeness].push_back({std::move(*wanted), stored});
  }
  const auto best = std::ranges::find_if(found, [&](const auto& each) { return serving.contains(each.first); });
  if (best == found.end()) return {};
  std::ranges::stable_sort(best->second, {}, [&](const AlikeSize& each) {
    return distance(runtime_sizes(each.wanted), runtime_sizes(problem));
  });
  return std::move(best->second);
}

std::vector<Sample> stored_samples(Context& context, const Selector& selector, const Options& options, size_t most,
                                   const std::string& alike) {
  const Catalogue& catalogue = selector.catalogue();
  StoreKey key = store_key(selector.problem(), *context.device, options);
  if (!alike.empty()) key.problem = alike;
  const TuningRecord tuning_record(context.store, key, catalogue, selector.filter(), 0);
  // Among results this close, noise picks the winner. Other sizes take the one that the cost model rates best.
  constexpr double kNearTie = 1.05;
  struct Best {
    std::string format;
    Measurement fastest;
    Candidate for_others;
  };
  std::vector<Best> bests;
  std::vector<Measurement> ranking = tuning_record.load().ranking;
  // With another layout, the winner's tag may name no candidate here.
  if (!alike.empty() && !ranking.empty() && !catalogue.find(ranking.front().tag)) {
    if (const auto fitted = selector.fit({ranking.front().tag}, selector.avoiding()))
      ranking.front().tag = catalogue.tag(*fitted);
  }
  for (const Measurement& result : selector.preferred(std::move(ranking))) {
    if (!result.ok() || tuning_record.is_outdated(result)) break;
    if (bests.size() == most && result.seconds > kNearTie * bests.back().fastest.seconds) break;
    if (!tuning_record.admits(result)) continue;
    const Candidate candidate = catalogue.find(result.tag).value();
    std::string format = catalogue.format_of(candidate);
    const auto best = std::ranges::find(bests, format, &Best::format);
    if (best == bests.end()) {
      if (bests.size() < most) bests.push_back({std::move(format), result, candidate});
    } else if (result.seconds <= kNearTie * best->fastest.seconds && candidate.engine == best->for_others.engine &&
               candidate.estimate < best->for_others.estimate) {
      best->for_others = candidate;
    }
  }
  std::vector<Sample> samples;
  samples.reserve(bests.size());
  for (const Best& best : bests) samples.push_back(selector.sample_of(best.for_others, best.fastest));
  return samples;
}

}  // namespace hone::impl
