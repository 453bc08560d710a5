#include "tune/measure/cache_state.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "ops/text.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "support/planted.h"
#include "tune/search/search.h"

namespace hone::impl {
namespace {

// A private mapping of a file. A page that has been written no longer follows the file, which shows the write even
// if it changed no value.
class MappedFile : Scoped {
 public:
  static constexpr size_t kBytes = 5 << 16;

  explicit MappedFile(int protection) {
    fill('a');
    data_ = static_cast<char*>(mmap(nullptr, kBytes, protection, MAP_PRIVATE, file_, 0));
  }
  ~MappedFile() {
    munmap(data_, kBytes);
    close(file_);
  }

  MemoryRegion region() const { return {{data_}, kBytes}; }
  // Those that still have their first value, and lie in a page that was written.
  size_t rewritten_bytes() const {
    fill('b');
    return std::count(data_, data_ + kBytes, 'a');
  }

 private:
  void fill(char value) const {
    EXPECT_EQ(pwrite(file_, std::string(kBytes, value).data(), kBytes, 0), ssize_t(kBytes));
  }

  int file_ = memfd_create("tensor", MFD_CLOEXEC);
  char* data_;
};

TEST(CacheState, OnlyTheInputIsWrittenAndItKeepsItsValues) {
  const MappedFile input(PROT_READ | PROT_WRITE), output(PROT_READ | PROT_WRITE);
  arrange_caches(host(), input.region(), InputAccess::rewrite, std::vector{output.region()});
  EXPECT_EQ(input.rewritten_bytes(), MappedFile::kBytes);
  EXPECT_EQ(output.rewritten_bytes(), 0U);
}

TEST(CacheState, ACallersInputIsNeverWritten) {
  const MappedFile input(PROT_READ | PROT_WRITE);
  std::vector<float> output(MappedFile::kBytes);
  Launch callers;
  callers.tensors[uid::a] = input.region().address;
  callers.tensors[uid::d] = {output.data()};
  const auto context = std::make_shared<Context>("db=none");
  planner_for(context, "gemm m=64 n=8 k=64 const=b", "mode=tune max_plans=1", {.callers_tensors = &callers}).plan();
  EXPECT_NE(output.front(), 0);
  EXPECT_EQ(input.rewritten_bytes(), 0U);
}

// The names of the tensors that were evicted before the last run of a tuning.
std::set<std::string> evicted_tensors(const std::string& options) {
  const std::string text = "gemm m=8 n=8 k=8 bias=1 const=b";
  const TensorTable tensors = tensors_of(parse_problem(text));
  std::set<std::string> names;
  const auto look = [&](const Kernel& real, const Launch& launch) {
    names.clear();
    for (const TensorEntry& entry : tensors) {
      const auto found = planted_evictions.find(launch.tensors[entry.uid].pointer());
      if (found != planted_evictions.end() && found->second >= size_t(entry.tensor.bytes())) names.insert(entry.name);
    }
    planted_evictions.clear();
    real.run(launch);
  };
  planner_for(planted_context({{"only", {1e-3}, look}}), text, options).find();
  return names;
}

TEST(CacheState, AColdSampleFindsEverythingButItsInputEvicted) {
  EXPECT_THAT(evicted_tensors("cache=cold"), ::testing::UnorderedElementsAre("B", "BIAS", "D"));
  EXPECT_THAT(evicted_tensors("cache=hot"), ::testing::IsEmpty());
}

TEST(CacheState, ARaceOfDepthwiseLayersJudgesPrefetching) {
  for (const char* shape : {"c=32 k=32 groups=32 in=112x112", "c=144 k=144 groups=144 in=56x56 stride=2",
                            "c=384 k=384 groups=384 in=14x14"}) {
    const Problem problem = parse_problem(std::string("conv n=1 filter=3x3 pad=1 const=b ") + shape);
    const Catalogue catalogue(permitted_engines(host(), context_options("engines=depthwise")), problem, true);
    const std::vector<std::string> tags =
        Search(catalogue, Strategy::guided, [](const Candidate&) { return true; }).next({});
    for (const char* knob : {"prefetch=0", "prefetch=1"})
      EXPECT_THAT(tags, ::testing::Contains(::testing::HasSubstr(knob))) << shape;
  }
}

}  // namespace
}  // namespace hone::impl
