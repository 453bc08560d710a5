// The paths of the engine `stem` that random problems seldom reach.
#include <fmt/format.h>

#include "ops/text.h"
#include "support/conformance.h"
#include "support/expect.h"

namespace hone::impl {
namespace {

void check_stem_gradients(const std::vector<std::string>& problems) {
  for (const cpu::Machine& machine : every_machine(3)) {
    Conformance conformance({machine});
    for (const std::string& keys : problems)
      conformance.check_engine(parse_problem("conv dir=wgrad " + keys), "stem", 5);
  }
}

TEST(Stem, BlocksArePiecesOfLinesOrWholeLinesPlanesOrImages) {
  std::vector<std::string> problems;
  for (const char* image : {"n=2 in=2x1301", "n=2 in=61x23", "n=2 in=19x5x6", "n=53 in=5x4"}) {
    for (const char* window : {"filter=3 pad=1", "filter=2", "filter=3 stride=2 pad=2 dilation=2 flip=1"})
      problems.push_back(fmt::format("c=3 k=8 {} {}", image, window));
  }
  check_stem_gradients(problems);
}

TEST(Stem, EveryKindOfLastPanel) {
  std::vector<std::string> problems;
  for (const int features : {1, 7, 16, 24, 35, 80, 97})
    problems.push_back(fmt::format("c=2 k={} in=15x14 filter=3x2 pad=1", features));
  check_stem_gradients(problems);
}

TEST(Stem, OtherWindowsPitchesAndTypes) {
  check_stem_gradients({"c=3 k=16 in=40x38 filter=7 stride=2 pad=3", "c=3 k=16 in=64x66 filter=4 stride=4 ldb=5",
                        "c=1 k=9 in=900 filter=5 stride=7 pad=600 pad_end=-9", "n=3 c=4 k=16 in=9x20 filter=1",
                        "c=3 k=10 in=20x20 filter=3 pad=1 lda=13 ldb=4 alpha=2 beta=1",
                        "c=3 k=10 in=20x20 filter=3 pad=1 dtype=f64", "c=16 k=8 in=9x20 filter=3 pad=1 dtype=bf16"});
}

}  // namespace
}  // namespace hone::impl
