// Symbolic sizes against plain integers.
#include "graph/size.h"

#include <gtest/gtest.h>

#include <random>

#include "base/integers.h"
#include "support/conformance.h"
#include "support/expect.h"

namespace hone::impl {
namespace {

std::vector<NamedSize> three_sizes() { return {{"a", 0, 4}, {"b", 1, 5}, {"c", 7, 10}}; }
Size size_of(std::string_view text) { return parse_size_list(text, three_sizes()).at(0); }

std::vector<SizeValues> every_value_of_three() {
  std::vector<SizeValues> all(100);
  for (int64_t i = 0; i < 100; ++i) all[i] = {i % 5, 1 + i / 5 % 5, 7 + i / 25};
  return all;
}

// An expression, and its value in plain integers for each of every_value_of_three().
struct TrackedSize {
  Size size;
  std::vector<int64_t> values;
};

TrackedSize combined_sizes(const TrackedSize& x, const TrackedSize& y, uint64_t choice) {
  const auto apply = [&](const Size& size, const auto& function) {
    TrackedSize result{size, x.values};
    for (size_t i = 0; i < x.values.size(); ++i) result.values[i] = function(x.values[i], y.values[i]);
    return result;
  };
  if (choice < 2) return apply(x.size + y.size, std::plus<>());
  if (choice == 2) return apply(x.size - y.size, std::minus<>());
  if (choice < 5) return apply(x.size * y.size, std::multiplies<>());
  if (choice == 5) return apply(smaller(x.size, y.size), [](int64_t p, int64_t q) { return std::min(p, q); });
  if (choice == 6) return apply(larger(x.size, y.size), [](int64_t p, int64_t q) { return std::max(p, q); });
  return std::ranges::min(y.values) > 0 ? apply(x.size / y.size, floor_div) : x;
}

TEST(Size, AgreesWithPlainIntegersOnRandomExpressions) {
  const std::vector<SizeValues> all = every_value_of_three();
  std::mt19937_64 dice(1);
  for (int round = 0; round < random_count(150); ++round) {
    std::vector<TrackedSize> pool;
    for (size_t i = 0; i < 3; ++i) {
      TrackedSize& named = pool.emplace_back(TrackedSize{Size(three_sizes()[i], i), {}});
      for (const SizeValues& values : all) named.values.push_back(values[i]);
      const int64_t number = int64_t(dice() % 9) - 2;
      pool.push_back({number, std::vector(all.size(), number)});
    }
    for (int step = 0; step < 10; ++step) {
      const size_t first = dice() % 2 == 0 ? pool.size() - 1 : dice() % pool.size(), second = dice() % pool.size();
      const TrackedSize next = combined_sizes(pool[first], pool[second], dice() % 10);
      const Size& size = next.size;
      SCOPED_TRACE(size.text());
      for (size_t i = 0; i < all.size(); ++i) {
        ASSERT_EQ(size.at(all[i]), next.values[i]);
        ASSERT_EQ(size.common_factor() == 0 ? next.values[i] : next.values[i] % size.common_factor(), 0);
      }
      ASSERT_LE(size.least(), std::ranges::min(next.values));
      ASSERT_GE(size.most(), std::ranges::max(next.values));
      ASSERT_EQ(size_of(size.text()).text(), size.text());
      if (size.text().size() < 100 && std::max(-size.least(), size.most()) < 100'000) pool.push_back(next);
    }
  }
}

TEST(Size, SimplifiesWhatNetworksNeed) {
  for (const auto& [text, simple] :
       std::initializer_list<std::pair<const char*, const char*>>{{"b*c*768/(12*b)", "64*c"},
                                                                  {"((b*c-1)/2+1-1)/2+1", "(b*c+3)/4"},
                                                                  {"(b*c+b)/(c+1)", "b"},
                                                                  {"(a+1)*(c+1)*(b+2)/((c+1)*(b+2))", "a+1"},
                                                                  {"min(c,512)", "c"},
                                                                  {"max(b-1,0)", "b-1"},
                                                                  {"min(3,b)-min(b,3)", "0"}}) {
    EXPECT_EQ(size_of(text).text(), simple) << text;
  }
}

TEST(Size, RefusesWhatItCannotReadOrHold) {
  for (const auto& [text, message] :
       std::initializer_list<std::pair<std::string, const char*>>{{"d", "no size named 'd'"},
                                                                  {"3x3", "commas"},
                                                                  {"(a", "expected ')'"},
                                                                  {"a+", "expected a size"},
                                                                  {"a/0", "divided by 0"},
                                                                  {"4294967296*4294967296", "too large"},
                                                                  {"-9223372036854775807-1", "too large"},
                                                                  {std::string(100, '('), "deep"}}) {
    EXPECT_THAT([&text = text] { size_of(text); }, Fails(Status::invalid, message)) << text;
  }
}

}  // namespace
}  // namespace hone::impl
