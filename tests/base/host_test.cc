#include "base/host.h"

#include <sched.h>

#include <array>
#include <map>

#include "plan/context.h"
#include "support/expect.h"

namespace hone::impl {
namespace {

void make_kernel_file(const std::filesystem::path& path, const std::string& text) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path) << text << '\n';
}

// Of a machine with these files in /sys/fs/cgroup.
std::pair<int64_t, int64_t> limits_with(const std::string& memberships,
                                        const std::map<std::string, std::string>& files) {
  const TemporaryFolder root;
  make_kernel_file(root / "proc/self/cgroup", memberships);
  for (const auto& [name, text] : files) make_kernel_file(root / ("sys/fs/cgroup/" + name), text);
  const HostLimits limits = cgroup_limits(root / "");
  return {limits.cpus, limits.bytes};
}

using Limits = std::pair<int64_t, int64_t>;

TEST(Host, TheTightestCgroupAboveTheProcessCounts) {
  EXPECT_EQ(limits_with("0::/jobs/7:1", {{"jobs/cpu.max", "250000 100000"},
                                         {"jobs/memory.max", "4096"},
                                         {"jobs/7:1/cpu.max", "max 100000"},
                                         {"jobs/7:1/memory.max", "1024"},
                                         {"others/cpu.max", "1 100000"}}),
            Limits(3, 1024));
}

TEST(Host, AContainerSeesItsCgroupAtTheTop) {
  EXPECT_EQ(limits_with("0::/", {{"cpu.max", "50000 100000"}, {"memory.max", "max"}}), Limits(1, INT64_MAX));
  EXPECT_EQ(limits_with("5:memory:/docker/1f\n4:cpu,cpuacct:/docker/1f\n3:cpuset:/",
                        {{"cpu/cpu.cfs_quota_us", "400000"},
                         {"cpu/cpu.cfs_period_us", "100000"},
                         {"memory/memory.limit_in_bytes", "8192"}}),
            Limits(4, 8192));
}

TEST(Host, ASubgroupOfAContainerCounts) {
  EXPECT_EQ(limits_with("5:memory:/docker/1f/jobs/7\n4:cpu,cpuacct:/docker/1f/jobs/7",
                        {{"cpu/cpu.cfs_quota_us", "400000"},
                         {"cpu/cpu.cfs_period_us", "100000"},
                         {"cpu/jobs/7/cpu.cfs_quota_us", "200000"},
                         {"cpu/jobs/7/cpu.cfs_period_us", "100000"},
                         {"memory/memory.limit_in_bytes", "8192"},
                         {"memory/jobs/memory.limit_in_bytes", "4096"},
                         {"memory/jobs/7/memory.limit_in_bytes", "9223372036854771712"},
                         {"memory/docker/memory.limit_in_bytes", "1024"}}),  // Of containers within this one.
            Limits(2, 4096));
}

TEST(Host, ALimitAboveAContainerCounts) {
  EXPECT_EQ(limits_with("5:memory:/task/1f", {{"memory/memory.limit_in_bytes", "9223372036854771712"},
                                              {"memory/memory.stat", "cache 7\nhierarchical_memory_limit 2048"}}),
            Limits(INT64_MAX, 2048));
}

TEST(Host, TheMemoryAboveWhichACgroupIsThrottledCounts) {
  EXPECT_EQ(limits_with("0::/job", {{"job/memory.max", "max"}, {"job/memory.high", "4096"}}), Limits(INT64_MAX, 4096));
}

TEST(Host, NoQuotaIsNoLimit) {
  EXPECT_EQ(limits_with("4:cpu:/", {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}}),
            Limits(INT64_MAX, INT64_MAX));
  EXPECT_EQ(limits_with("", {}), Limits(INT64_MAX, INT64_MAX));
}

TEST(Host, TheDefaultThreadsFollowTheAffinity) {
  cpu_set_t all, one;
  ASSERT_EQ(sched_getaffinity(0, sizeof all, &all), 0);
  EXPECT_EQ(Context("db=none").device->threads(), std::min<int64_t>(CPU_COUNT(&all), cgroup_limits().cpus));
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_EQ(Context("db=none").device->threads(), 1);
  sched_setaffinity(0, sizeof all, &all);
}

TEST(Host, TheDefaultThreadsFollowOpenMpsVariable) {
  const int all = usable_cpus();
  for (const auto& [value, threads] :
       std::map<std::string, int>{{"1", 1}, {" 1 ,4", 1}, {"4096", all}, {"0", all}, {"", all}, {"many", all}}) {
    const Variable variable("OMP_NUM_THREADS", value);
    EXPECT_EQ(Context("db=none").device->threads(), threads) << value;
    EXPECT_EQ(Context("db=none threads=3").device->threads(), 3);
  }
}

// Of a machine whose CPUs have these sizes of L1 and L2.
std::optional<CoreCaches> hybrid_caches_with(const std::vector<std::array<std::string, 2>>& cpus) {
  const TemporaryFolder root;
  for (size_t i = 0; i < cpus.size(); ++i) {
    const std::string caches = root / ("sys/devices/system/cpu/cpu" + std::to_string(i) + "/cache/");
    make_kernel_file(caches + "index0/size", cpus[i][0]);
    make_kernel_file(caches + "index2/size", cpus[i][1]);
  }
  make_kernel_file(root / "sys/devices/system/cpu/cpu99/online", "0");
  return hybrid_caches(root / "");
}

TEST(Host, AHybridProcessorHasTheCachesOfItsPerformanceCores) {
  const std::array<std::string, 2> performance{"48K", "1280K"}, efficiency{"32K", "2048K"};
  const CoreCaches expected{48 << 10, 1280 << 10};
  EXPECT_EQ(hybrid_caches_with({performance, efficiency, efficiency}), expected);
  EXPECT_EQ(hybrid_caches_with({efficiency, performance}), expected);
  EXPECT_EQ(hybrid_caches_with({performance, performance}), std::nullopt);
  EXPECT_EQ(hybrid_caches_with({}), std::nullopt);
}

}  // namespace
}  // namespace hone::impl
