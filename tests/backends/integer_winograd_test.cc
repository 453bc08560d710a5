// Winograd in integers is exact on all data, or else the tile is not offered.
#include <map>
#include <random>

#include "backends/cpu/cpu_device.h"
#include "ops/text.h"
#include "plan/filter.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "verify/reference.h"

namespace hone::impl {
namespace {

enum class Extremes { largest_products, at_random };

std::vector<std::byte> extreme_values(const Tensor& tensor, int64_t zero, Extremes extremes) {
  const TypeInfo& type = info(tensor.type);
  const bool lowest_is_farther = double(zero) - type.lowest > type.highest - double(zero);
  std::mt19937 random(5);
  std::vector<std::byte> bytes(tensor.bytes());
  for (int64_t i = 0; i < tensor.span(); ++i) {
    const bool low = extremes == Extremes::at_random ? random() % 2 == 0 : lowest_is_farther;
    store_part(tensor.type, bytes.data(), i, low ? type.lowest : type.highest);
  }
  return bytes;
}

// The model's favourite for each size of tile, by the knobs that name that size.
std::map<std::string, Candidate> by_tile(const Catalogue& catalogue) {
  std::map<std::string, Candidate> found;
  for (const Candidate& candidate : catalogue.list()) {
    const std::string tag = catalogue.tag(candidate);
    std::string tile;
    for (const std::string& knob : split(tag.substr(tag.find(':') + 1), ',')) tile += knob.find('=') == 1 ? knob : "";
    found.emplace(tile, candidate);
  }
  return found;
}

// Returns the sizes of tile that were offered.
std::vector<std::string> expect_exact(const Device& device, const std::string& text) {
  const Problem problem = parse_problem("conv out=s32 " + text);
  const Catalogue catalogue = catalogue_for_tag(device, problem, "integer_winograd");
  std::vector<std::string> tiles;
  for (const Extremes extremes : {Extremes::largest_products, Extremes::at_random}) {
    std::vector a = extreme_values(tensor_of(problem, uid::a), problem.zero_a, extremes);
    std::vector b = extreme_values(tensor_of(problem, uid::b), problem.zero_b, extremes);
    std::vector<std::byte> expected(tensor_of(problem, uid::d).bytes());
    HostTensors host{};
    host[uid::a] = a.data(), host[uid::b] = b.data(), host[uid::d] = expected.data();
    compute_reference(problem, host, device);
    tiles.clear();
    for (const auto& [tile, candidate] : by_tile(catalogue)) {
      const auto kernel = catalogue.build(candidate).kernel;
      const Buffer workspace(device, kernel->workspace_size());
      std::vector<std::byte> got(expected.size());
      Launch launch{.workspace = {workspace.data()}};
      launch.tensors[uid::a] = {a.data()}, launch.tensors[uid::b] = {b.data()}, launch.tensors[uid::d] = {got.data()};
      kernel->run(launch);
      EXPECT_TRUE(got == expected) << text << " with " << catalogue.tag(candidate) << " on " << device.fingerprint();
      tiles.push_back(tile);
    }
  }
  return tiles;
}

using testing::Contains, testing::IsEmpty, testing::Not;

TEST(IntegerWinograd, TransformedOperandsStayWithinSixteenBits) {
  for (const cpu::Machine& machine : every_machine(2)) {
    const auto device = cpu::make_device(machine);
    const auto tiles = [&](const std::string& keys) {
      return expect_exact(*device, "c=34 k=5 filter=3 pad=1 " + keys);
    };
    for (const char* types : {"dtype=u8:s8", "dtype=s8", "dtype=u8:s8 zero_a=255", "dtype=s8 zero_a=-128"})
      EXPECT_THAT(tiles(fmt::format("in=12x12 {}", types)), Contains("y=4x=4")) << types;
    EXPECT_THAT(tiles("in=12x12 dtype=u8:s8 zero_b=127"), testing::AllOf(Not(IsEmpty()), Not(Contains("y=4x=4"))));
    EXPECT_THAT(tiles("in=8x8x8 dtype=u8:s4"), Not(IsEmpty()));
  }
}

TEST(IntegerWinograd, TheLongestSumsAreRecoveredFromTheirMultiples) {
  // Two bits are lost, and 1,827 channels of nine products of 255 and -128 just fit in the other thirty.
  EXPECT_THAT(expect_exact(host(), "c=1826 k=4 in=6x6 filter=3 dtype=u8:s8"), Contains("y=4x=4"));
  EXPECT_THAT(expect_exact(host(), "c=1828 k=4 in=6x6 filter=3 dtype=u8:s8"), Not(Contains("y=4x=4")));
}

TEST(IntegerWinograd, ServesEveryLayoutAndEpilogue) {
  for (const cpu::Machine& machine : every_machine(2)) {
    Conformance conformance({machine});
    for (const char* keys :
         {"n=2 c=35 k=83 in=13x12 pad=1 dtype=u8:s8 out=u8 alpha=0.001 bias=1 beta=1 act=relu const=b",
          "c=68 k=40 groups=2 in=11x17 dilation=2x3 pad=2 dtype=s8 out=f32 scale=1 flip=1 reduce=1",
          "c=32 k=9 in=50 dtype=u8 zero_a=3 zero_b=140 layout=nchw const=b",
          "dir=dgrad c=20 k=48 in=9x14 pad=1 dtype=u8:s8 zero_a=128 out=s8 alpha=0.001 const=b"})
      conformance.check_engine(parse_problem(fmt::format("conv filter=3 {}", keys)), "integer_winograd", 4);
  }
}

}  // namespace
}  // namespace hone::impl
