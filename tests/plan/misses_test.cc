#include "plan/misses.h"

#include <sys/stat.h>

#include <fstream>
#include <thread>

#include "base/files.h"
#include "base/lines.h"
#include "ops/text.h"
#include "support/captured_log.h"
#include "support/planted.h"

namespace hone::impl {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;

class Recording : public ::testing::Test {
 protected:
  void plan(const std::string& problem, const std::string& options = "") const {
    planner_for(context, problem, options).plan();
  }
  std::vector<std::string> recorded() const { return lines_of(bytes_in(path)); }

  TemporaryFolder folder;
  const std::string path = folder / "misses";
  const Variable variable{"HONE_RECORD", path};
  const std::vector<Plant> plants{{"plain", {1e-3}}};
  const std::shared_ptr<Context> context = planted_context(plants);
};

TEST_F(Recording, ListsOnlyWhatMissedTheStore) {
  plan("gemm m=1 n=8 k=8", "mode=tune");
  plan("gemm m=1 n=8 k=8");
  plan("gemm m=2 n=8 k=8", "mode=heuristic");
  plan("gemm m=3 n=8 k=8 alpha=2 name=\"two\nlines\"");
  plan("gemm m=3 n=8 k=8 alpha=3");
  EXPECT_THAT([&] { plan("gemm m=4 n=8 k=8", "mode=frozen"); }, Fails(Status::no_plan, "mode=frozen"));
  EXPECT_THAT(recorded(), ElementsAre("gemm m=3 n=8 k=8 alpha=2 name=two\\x0alines", "gemm m=4 n=8 k=8"));
}

TEST_F(Recording, GoesOnFromAnEarlierList) {
  std::ofstream(path) << "gemm m=1 n=8 k=8\n# no line end";
  for (const char* problem : {"gemm m=1 n=8 k=8", "gemm m=2 n=8 k=8", "gemm m=3 n=8 k=8"}) plan(problem);
  EXPECT_THAT(recorded(), ElementsAre("gemm m=1 n=8 k=8", "# no line end", "gemm m=2 n=8 k=8", "gemm m=3 n=8 k=8"));
}

TEST_F(Recording, ThreadsWriteEachProblemOnce) {
  std::vector<std::string> problems;
  for (int m = 1; m <= 200; ++m) problems.push_back("gemm m=" + std::to_string(m) + " n=8 k=8");
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (const std::string& problem : problems) record_miss(parse_problem(problem));
    });
  }
  threads.clear();
  EXPECT_EQ(recorded(), problems);
}

TEST_F(Recording, AListThatCannotBeWrittenCostsOneWarning) {
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  for (const std::string& bad : {folder / "absent/misses", folder / ".", folder / "pipe"}) {
    const Variable other("HONE_RECORD", bad);
    const CapturedLog log;
    plan("gemm m=1 n=8 k=8");
    plan("gemm m=2 n=8 k=8");
    EXPECT_THAT(log.lines, ElementsAre(HasSubstr("$HONE_RECORD: cannot write " + bad)));
  }
}

TEST(Miss, NamesWhatDiffersFromTheStoredKeys) {
  const StoreKey ours{"p", "cpu: Some Chip, 8 cores, avx2, L2 512 KiB", 2, "hot"};
  const auto beside = [&](const std::vector<StoreKey>& keys) {
    Store store("");
    for (const StoreKey& key : keys) store.update(key, [](const Record&) { return Record{{{"e", Outcome::ok}}, {}}; });
    return explain_miss(store, ours);
  };
  EXPECT_EQ(beside({{"q", ours.device, 4, "hot"}}), "the store has no plan for it");
  EXPECT_THAT(beside({{"p", ours.device, 4, "hot"}}), EndsWith(", but has one with threads=4 in place of threads=2"));
  EXPECT_THAT(
      beside({{"p", "cpu: Some Chip, 8 cores, avx512+dot8, L2 512 KiB", 2, "cold"}}),
      EndsWith(
          "with cache=cold and the instruction set avx512+dot8 in place of cache=hot and the instruction set avx2"));
  EXPECT_THAT(beside({{"p", "cpu: Other, avx2, L2 1024 KiB", 2, "hot"}}),
              EndsWith("'Other' and L2 1024 KiB in place of the processor 'Some Chip, 8 cores' and L2 512 KiB"));
  EXPECT_THAT(beside({{"p", "a: GPU, 4 units, driver 1", 0, "hot"}, {"p", ours.device, 2, "cold"}}),
              HasSubstr("cache=cold in place of cache=hot, and one with the device 'a: GPU, 4 units, driver 1'"));
}

}  // namespace
}  // namespace hone::impl
