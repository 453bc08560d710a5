// The types, fills and tolerances of a user's kernel's arguments.
#include <cmath>

#include "support/expect.h"
#include "tools/kernel_tuner/kernel/judge.h"

namespace hone::impl {
namespace {

using ::testing::HasSubstr;

Argument vector_of(std::string_view type, size_t count) {
  return {.place = "", .name = "y", .type = element_type_named(type), .memory = Argument::vector, .count = count};
}

Bytes bytes_for(const Argument& argument, const std::vector<long double>& values) {
  Bytes bytes(argument.bytes());
  for (size_t i = 0; i < values.size(); ++i) argument.type.store(bytes.data(), i, values[i]);
  return bytes;
}

std::string fault_of(std::string_view type, const std::vector<long double>& got, const std::vector<long double>& wanted,
                     Tolerance tolerance = {}) {
  const Argument argument = vector_of(type, got.size());
  return judge(argument, bytes_for(argument, got).data(), bytes_for(argument, wanted).data(), tolerance).fault;
}

TEST(KernelArguments, IntegersKeepTheirWholeRangeAndNoMore) {
  for (const auto& [name, lowest, highest] :
       std::vector<std::tuple<std::string, long double, long double>>{{"bool", 0, 1},
                                                                      {"int8", -128, 127},
                                                                      {"uint16", 0, 65535},
                                                                      {"int64", INT64_MIN, INT64_MAX},
                                                                      {"uint64", 0, UINT64_MAX}}) {
    const Argument argument = vector_of(name, 2);
    const Bytes bytes = bytes_for(argument, {lowest, highest});
    EXPECT_EQ(argument.type.load(bytes.data(), 0), lowest);
    EXPECT_EQ(argument.type.load(bytes.data(), 1), highest);
    for (const long double beyond : {lowest - 1, highest + 1, 0.5L})
      EXPECT_THAT([&] { bytes_for(argument, {beyond}); }, Fails(Status::invalid, "cannot hold"));
  }
  EXPECT_EQ(element_type_named("half16").bytes(), 32);
}

TEST(KernelArguments, RandomFillsFollowTheirSeedAndStayBelowTheirBound) {
  const Argument argument = vector_of("int16", 500);
  const Fill fill{.place = "", .kind = Fill::random, .value = 3, .seed = 1};
  Fill other = fill;
  ++other.seed;
  const Bytes bytes = contents_of(fill, argument);
  EXPECT_EQ(bytes, contents_of(fill, argument));
  EXPECT_NE(bytes, contents_of(other, argument));
  std::set<long double> seen;
  for (size_t i = 0; i < argument.count; ++i) seen.insert(argument.type.load(bytes.data(), i));
  EXPECT_THAT(seen, ::testing::ElementsAre(0, 1, 2));
}

TEST(KernelArguments, TheUsualToleranceGoesByTypeAndMagnitude) {
  EXPECT_EQ(fault_of("float", {1000.01, 0.001}, {1000, 0}), "");
  EXPECT_THAT(fault_of("float", {1000, 1}, {1000, 0}), HasSubstr("y[1] is 1, and should be 0; 1 of 2"));
  EXPECT_NE(fault_of("float", {2e-20}, {1e-20}), "");
  EXPECT_NE(fault_of("double", {1000.01}, {1000}), "");
  EXPECT_NE(fault_of("int64", {INT64_MAX}, {INT64_MAX - 1}), "");
}

TEST(KernelArguments, EachMethodMeansItsOwn) {
  const std::vector<long double> got{10.25, 100.25}, wanted{10, 100};
  EXPECT_EQ(fault_of("float", got, wanted, {Tolerance::each, 0.3}), "");
  EXPECT_NE(fault_of("float", got, wanted, {Tolerance::each, 0.2}), "");
  EXPECT_EQ(fault_of("float", got, wanted, {Tolerance::total, 0.5}), "");
  EXPECT_THAT(fault_of("float", got, wanted, {Tolerance::total, 0.3}), HasSubstr("add up to 0.5"));
  EXPECT_EQ(fault_of("float", got, wanted, {Tolerance::each_relative, 0.03}), "");
  EXPECT_THAT(fault_of("float", got, wanted, {Tolerance::each_relative, 0.02}), HasSubstr("1 of 2"));
}

TEST(KernelArguments, NoToleranceForgivesANaNOrAnInfinity) {
  for (const Tolerance::Method method :
       {Tolerance::usual, Tolerance::each, Tolerance::each_relative, Tolerance::total}) {
    EXPECT_NE(fault_of("float", {NAN}, {1}, {method, 1e30}), "");
    EXPECT_NE(fault_of("float", {1}, {INFINITY}, {method, 1e30}), "");
    EXPECT_EQ(fault_of("float", {NAN, INFINITY, -0.0}, {-NAN, INFINITY, 0}, {method, 0}), "");
  }
}

}  // namespace
}  // namespace hone::impl
