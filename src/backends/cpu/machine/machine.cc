#include "backends/cpu/machine/machine.h"

#include <cpuinfo.h>
#include <fmt/format.h>
#include <hwy/detect_targets.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/host.h"
#include "base/once.h"
#include "base/words.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace hone::impl::cpu {
namespace {

constexpr std::array<std::string_view, 5> kIsaNames{"portable", "sse4", "avx2", "avx512", "neon"};

// Highway's targets whose instructions the kernels can run here. Highway's own answer also asks for AES and PCLMULQDQ,
// which no kernel uses, and which many virtual processors and some ARM boards lack.
int64_t runnable_targets() {
#if defined(__x86_64__)
  __builtin_cpu_init();  // A program's static constructor may get here before the compiler's own has run.
  if (!__builtin_cpu_supports("ssse3") || !__builtin_cpu_supports("sse4.1") || !__builtin_cpu_supports("sse4.2"))
    return 0;
  std::array<unsigned, 4> registers{};
  auto& [a, b, c, d] = registers;
  const bool has_f16c = __get_cpuid(1, &a, &b, &c, &d) != 0 && (c & bit_F16C) != 0;  // Clang 14 has no name for it.
  if (!has_f16c || !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2"))
    return HWY_SSE4;
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512cd") ||
      !__builtin_cpu_supports("avx512vl") || !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512bw"))
    return HWY_SSE4 | HWY_AVX2;
  return HWY_SSE4 | HWY_AVX2 | HWY_AVX3;
#elif defined(__aarch64__)
  return HWY_NEON;  // Linux's ABI for AArch64 requires it.
#else
  return 0;
#endif
}

CoreCaches caches_of_a_core(CoreCaches unless_known) {
#if defined(__x86_64__)
  // On x86, cpuinfo gives every core the caches of the one that it happened to run on.
  if (const auto& hybrid = made_once([] { return hybrid_caches(); })) return *hybrid;
#endif
  const cpuinfo_cache *l1 = cpuinfo_get_l1d_cache(0), *l2 = cpuinfo_get_l2_cache(0);
  return {l1 != nullptr ? l1->size : unless_known.l1, l2 != nullptr ? l2->size : unless_known.l2};
}

}  // namespace

std::string_view name(Isa isa) { return kIsaNames[static_cast<size_t>(isa)]; }

std::string Machine::fingerprint() const {
  return fmt::format("cpu: {}, {}{}{}, L2 {} KiB", model, name(isa), byte_dots ? "+dot8" : "", bf16_dots ? "+bf16" : "",
                     l2 >> 10);
}

std::vector<Isa> available_isas() {
  const int64_t targets = runnable_targets() & HWY_TARGETS;
  std::vector<Isa> isas;
  for (const auto& [target, isa] :
       {std::pair{HWY_AVX3, Isa::avx512}, {HWY_AVX2, Isa::avx2}, {HWY_SSE4, Isa::sse4}, {HWY_NEON, Isa::neon}}) {
    if ((targets & target) != 0) isas.push_back(isa);
  }
  isas.push_back(Isa::portable);
  return isas;
}

Isa default_isa() {
  const std::vector<Isa> isas = available_isas();
  const char* cap = std::getenv("HONE_MAX_ISA");
  if (cap == nullptr || *cap == '\0') return isas.front();
  const auto most = static_cast<Isa>(Word{"HONE_MAX_ISA", cap}.choice(kIsaNames));
  return *std::ranges::find_if(isas, [&](Isa isa) { return isa <= most; });
}

Machine detect_machine(Isa isa, int threads) {
  Machine machine{.model = "unknown processor", .isa = isa, .threads = threads};
  if (!cpuinfo_initialize()) return machine;
  if (const cpuinfo_package* package = cpuinfo_get_package(0); package != nullptr && package->name[0] != '\0') {
    machine.model = package->name;
  }
  // Virtual machines give one name to several generations, so the identifier register goes in too.
  if (const cpuinfo_core* core = cpuinfo_get_core(0)) {
#if CPUINFO_ARCH_X86_64
    machine.model += fmt::format(" ({:x})", core->cpuid);
    machine.spare_adders = isa == Isa::avx512 && core->vendor == cpuinfo_vendor_amd;
    constexpr uint32_t kZen4ExtendedFamily = 0xA;
    if (machine.spare_adders && (core->cpuid >> 20 & 0xFF) == kZen4ExtendedFamily) machine.vector_cycles = 2;
#elif CPUINFO_ARCH_ARM64
    machine.model += fmt::format(" ({:x})", core->midr);
#endif
  }
  const CoreCaches caches = caches_of_a_core({machine.l1, machine.l2});
  machine.l1 = std::max<int64_t>(caches.l1, 16 << 10);
  machine.l2 = std::clamp<int64_t>(caches.l2, 128 << 10, 2 << 20);
  machine.byte_dots =
      (isa == Isa::avx512 && cpuinfo_has_x86_avx512vnni()) || (isa == Isa::neon && cpuinfo_has_arm_neon_dot());
  machine.bf16_dots = isa == Isa::avx512 && cpuinfo_has_x86_avx512bf16();
  return machine;
}

}  // namespace hone::impl::cpu
