// Generated code: its memory, its cache, what stands in for it, and the parts of it that random problems seldom reach.
#include "backends/cpu/machine/generated_code.h"

#include <gmock/gmock.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <cerrno>
#include <fstream>
#include <random>

#include "backends/cpu/cpu_device.h"
#include "backends/cpu/microkernels/arithmetic.h"
#include "base/fail.h"
#include "ops/text.h"
#include "support/child.h"
#include "support/conformance.h"
#include "tune/search/catalogue.h"

namespace hone::impl::cpu {
namespace {

class Generated : public testing::Test {
 protected:
  void SetUp() override {
    if (!machine.generates_code()) GTEST_SKIP() << "code is generated only for AVX2 and AVX-512";
  }

  // The lines of /proc/self/maps.
  static std::vector<std::string> mappings_named(const std::string& name) {
    std::vector<std::string> found;
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
      if (line.find("memfd:hone:") != std::string::npos && line.find(name) != std::string::npos) found.push_back(line);
    }
    return found;
  }

  GeneratedCode returning(uint8_t number, const std::string& description) {
    return {description, [&] {
              ++generations;
              return MachineCode{0xB8, number, 0, 0, 0, 0xC3};  // mov eax, number; ret
            }};
  }

  const Machine machine = every_machine(1).front();
  int generations = 0;
};

TEST_F(Generated, CodeIsNamedAndNeverWritable) {
  Conformance({machine}).check(parse_problem("gemm m=40 n=64 k=30 alpha=0.71875 act=relu6"));
  const auto mappings = mappings_named("alpha=0.71875,relu6");
  ASSERT_FALSE(mappings.empty());
  EXPECT_THAT(mappings,
              testing::Each(testing::AllOf(testing::HasSubstr(" r-xp "), testing::HasSubstr("outer_product"))));
}

TEST_F(Generated, TheBytesBeforeAnEntryBelongToItsMapping) {
  const GeneratedCode code = returning(5, "preceded");
  const auto mappings = mappings_named("preceded");
  ASSERT_EQ(mappings.size(), 1);
  EXPECT_GE(reinterpret_cast<uintptr_t>(code.entry<int (*)()>()), std::stoull(mappings[0], nullptr, 16) + 8);
}

TEST_F(Generated, TheCacheIsBoundedAndKeepsWhatIsInUse) {
  const GeneratedCode held = returning(7, "cached,held");
  returning(8, "cached,unused");
  EXPECT_EQ(returning(8, "cached,unused").entry<int (*)()>()(), 8);
  EXPECT_EQ(generations, 2);
  for (size_t i = 0; i < GeneratedCode::kKeptUnused + 10; ++i) returning(9, "cached," + std::to_string(i));
  EXPECT_EQ(mappings_named("cached,").size(), GeneratedCode::kKeptUnused + 1);
  generations = 0;
  EXPECT_EQ(returning(7, "cached,held").entry<int (*)()>(), held.entry<int (*)()>());
  EXPECT_EQ(generations, 0);
  returning(8, "cached,unused");
  EXPECT_EQ(generations, 1);
}

TEST_F(Generated, NewRowsAndImageSizesNeedNoNewCode) {
  const auto device = make_device(machine);
  const auto code_after = [&](const std::string& size) {
    const Problem problem = parse_problem("conv c=48 k=64 filter=3 pad=1 alpha=0.84375 const=b " + size);
    const Catalogue catalogue(device->engines(false).engines, problem, true);
    const std::string tag = catalogue.tag(catalogue
                                              .descent_from("implicit:width=2,rows=192,columns=64,sweep=64,depth=432",
                                                            [](const Candidate&) { return true; })
                                              .front());
    catalogue.build(catalogue.find(tag).value());
    return mappings_named("alpha=0.84375").size();
  };
  const size_t first = code_after("in=53x53");
  EXPECT_GT(first, 0U);
  for (const char* size : {"in=54x61", "n=3 in=40x77", "in=199x101"}) EXPECT_EQ(code_after(size), first) << size;
}

// As a sandbox would, makes a system call fail for the rest of this process if one argument has one of `bits`.
void refuse_system_call(uint32_t call, uint32_t argument, uint32_t bits) {
  std::array<sock_filter, 6> steps{
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
       BPF_STMT(BPF_LD | BPF_W | BPF_ABS, uint32_t(offsetof(seccomp_data, args)) + 8 * argument),
       BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, bits, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{steps.size(), steps.data()};
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

TEST_F(Generated, PortableKernelsServeWhereExecutableMemoryIsRefused) {
  const auto check = [&] {
    refuse_system_call(SYS_mmap, 2, PROT_EXEC);
    refuse_system_call(SYS_mprotect, 2, PROT_EXEC);
    EXPECT_EQ(returning(1, "refused").entry<int (*)()>(), nullptr);
    Conformance conformance({machine});
    for (const char* text :
         {"gemm m=75 n=50 k=33 act=gelu", "gemm batch=90 m=3 n=3 k=3", "conv c=16 k=24 in=9x20 filter=3 pad=1",
          "conv c=20 k=20 groups=20 in=9x20 filter=3 pad=1 stride=2",
          "conv c=16 k=40 in=9x9 dtype=u8:s8 out=u8 const=b"})
      conformance.check(parse_problem(std::string(text) + " alpha=0.0029296875"));
    EXPECT_THAT(mappings_named("alpha=0.0029296875"), testing::IsEmpty());
  };
  EXPECT_EQ(in_child(check), 0);
}

TEST_F(Generated, CodeNeedsNeitherADescriptorNorTheRightToWriteFiles) {
  for (const auto resource : {RLIMIT_NOFILE, RLIMIT_FSIZE}) {
    const auto check = [&] {
      const rlimit none{};
      setrlimit(resource, &none);
      const GeneratedCode code = returning(3, "limited");
      _exit(code.entry<int (*)()>() != nullptr && code.entry<int (*)()>()() == 3 ? 0 : 1);
    };
    EXPECT_EQ(in_child(check), 0) << resource;
  }
}

TEST_F(Generated, EveryFunctionMeetsEveryTypeAndEndOfARow) {
  Conformance conformance({machine});
  int columns = 0;
  for (const std::string_view function : pointwise_names()) {
    for (const char* types : {"dtype=f32", "dtype=f16", "dtype=bf16", "dtype=u8:s8 out=f32 alpha=0.0001",
                              "dtype=u8:s8 out=u8 alpha=0.0001 out_scale=20 zero_d=100",
                              "dtype=u8:s8 out=s8 alpha=0.0001 out_scale=20 zero_d=-9"}) {
      columns = (columns + 11) % 80 + 1;
      conformance.check(parse_problem(fmt::format("gemm m=29 n={} k=12 {} act={} bias=1 scale={} beta={} const=b",
                                                  columns, types, function, columns % 2, columns % 3 * 0.5)));
    }
  }
}

// The kernels are only built, and nothing runs.
TEST_F(Generated, ActivationsOfFullTilesFitIntoTheRegistersAndTheFrame) {
  for (const Isa isa : available_isas()) {
    const auto device = make_device(detect_machine(isa, machine.threads));
    for (const Engine* engine : device->engines(false).engines) {
      for (const char* shape : {"conv c=64 k=64 groups=64 in=4x56 filter=3 pad=1", "gemm m=840 n=61 k=12"}) {
        for (const char* keys : {"act=silu", "act=gelu beta=1", "act=hard_swish dtype=bf16",
                                 "act=gelu,tanh,leaky_relu:-3,silu dtype=u8:s8 out=s8 beta=0.5"}) {
          const auto family = engine->family(parse_problem(fmt::format("{} {} bias=1 const=b", shape, keys)));
          const auto config = family ? family->default_config(true, [](const Config&) { return true; }) : std::nullopt;
          if (!config) continue;
          EXPECT_NO_THROW(family->build(*config)) << shape << ' ' << keys << ' ' << name(isa);
        }
      }
    }
  }
}

TEST(IntegerDepthwise, ASumMeetsItsBiasOnlyWhenItIsComplete) {
  const Problem problem = parse_problem("conv c=8 k=8 groups=8 in=2 filter=2 dtype=s8 out=f32 bias=1");
  std::vector<int8_t> a(16, 127), b(16, 127);
  for (size_t i = 1; i < b.size(); i += 2) b[i] = -127;
  std::vector<float> bias(8, 0.001F), d(8);
  for (const Machine& machine : every_machine(1)) {
    const auto device = make_device(machine);
    const Catalogue catalogue(device->engines(false).engines, problem, false);
    const Built built =
        catalogue.build(catalogue.descent_from("depthwise", [](const Candidate&) { return true; }).at(0));
    std::vector<std::byte> workspace(built.kernel->workspace_size());
    Launch launch{.workspace = {workspace.data()}};
    launch.tensors[uid::a] = {a.data()};
    launch.tensors[uid::b] = {b.data()};
    launch.tensors[uid::bias] = {bias.data()};
    launch.tensors[uid::d] = {d.data()};
    built.kernel->run(launch);
    EXPECT_EQ(d, bias) << machine.fingerprint();
  }
}

TEST(BytePairs, ThePairsThatCanSaturateAreKnown) {
  for (int first = INT8_MIN; first <= INT8_MAX; ++first) {
    for (int second = INT8_MIN; second <= INT8_MAX; ++second) {
      const int most = UINT8_MAX * (std::max(first, 0) + std::max(second, 0)),
                least = UINT8_MAX * (std::min(first, 0) + std::min(second, 0));
      ASSERT_EQ(can_saturate(int8_t(first), int8_t(second)), most > INT16_MAX || least < INT16_MIN);
    }
  }
}

// Small weights with a few large pairs among them, which only this mixture takes through every way round the loops.
TEST(BytePairs, SumsAreExactWhereverLargeWeightsLie) {
  constexpr int64_t kWidth = 33, kChannels = 148, kFeatures = 53, kTaps = 3, kTerms = kTaps * kChannels;
  const Problem problem = parse_problem(
      fmt::format("conv c={} k={} in={} filter=3 pad=1 dtype=u8:s8 out=s32 const=b", kChannels, kFeatures, kWidth));
  std::mt19937 random(1);
  std::vector<uint8_t> a(kWidth * kChannels);
  std::vector<int8_t> b(kFeatures * kTerms);
  for (uint8_t& each : a) each = uint8_t(255 - random() % 3);
  for (int8_t& each : b) each = int8_t(int(random() % 129) - 64);
  for (int i = 0; i < 50; ++i) std::fill_n(&b[random() % (b.size() / 2) * 2], 2, int8_t(i % 2 == 0 ? 127 : -128));
  std::vector<int32_t> expected(kWidth * kFeatures);
  for (int64_t i = 0; i < std::ssize(expected); ++i) {
    for (int64_t term = 0; term < kTerms; ++term) {
      const int64_t at = (i / kFeatures - 1) * kChannels + term;
      if (at >= 0 && at < std::ssize(a)) expected[i] += a[at] * b[i % kFeatures * kTerms + term];
    }
  }
  for (Machine machine : every_machine(1)) {
    machine.byte_dots = false;
    const auto device = make_device(machine);
    const Catalogue catalogue(device->engines(false).engines, problem, true);
    for (const char* knobs :
         {"width=1,unroll=8,depth=48", "width=2,unroll=4", "width=3,unroll=2,depth=64", "width=4,unroll=8"}) {
      const auto path = catalogue.descent_from(std::string("implicit:") + knobs, [](const Candidate&) { return true; });
      const Built built = catalogue.build(path.front());
      std::vector<std::byte> packed(built.kernel->constant_size(uid::b)), workspace(built.kernel->workspace_size());
      std::vector<int32_t> sums(expected.size());
      built.kernel->pack_constant(uid::b, b.data(), packed.data());
      Launch launch{.workspace = {workspace.data()}};
      launch.tensors[uid::a] = {a.data()};
      launch.tensors[uid::b] = {packed.data()};
      launch.tensors[uid::d] = {sums.data()};
      built.kernel->run(launch);
      EXPECT_EQ(sums, expected) << catalogue.tag(path.front()) << " on " << machine.fingerprint();
    }
  }
}

}  // namespace
}  // namespace hone::impl::cpu
