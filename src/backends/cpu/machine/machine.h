// What the CPU engines know of the processor.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hone::impl::cpu {

constexpr int64_t kCacheLine = 64, kPage = 4096;

// Whether this build has the generators of microkernels/x86.
#if defined(__x86_64__)
constexpr bool kHasGenerators = true;
#else
constexpr bool kHasGenerators = false;
#endif

enum class Isa { portable, sse4, avx2, avx512, neon };

constexpr bool has_generator(Isa isa) { return isa == Isa::avx2 || isa == Isa::avx512; }

struct Machine {
  std::string model;
  Isa isa = Isa::portable;
  bool byte_dots = false;     // Four 8-bit products in a lane: AVX-512 VNNI, or NEON's dot product.
  bool bf16_dots = false;     // Two bf16 products in a lane: AVX-512 BF16.
  bool spare_adders = false;  // AVX-512 with adders beside the multipliers, on ports of their own: AMD's Zen.
  double vector_cycles = 1;   // 2 where a vector goes through its unit in halves: AVX-512 on Zen 4.
  int64_t l1 = 32 << 10;      // Bytes of cache that one core has to itself.
  int64_t l2 = 512 << 10;
  int threads = 1;
  bool portable_only = false;  // Whether to do without generated code, as if the system refused it.

  std::string fingerprint() const;
  bool generates_code() const { return !portable_only && has_generator(isa); }
  int registers() const { return isa == Isa::avx512 || isa == Isa::neon ? 32 : 16; }
};

std::string_view name(Isa isa);
// Those that both this build and this processor have, best first.
std::vector<Isa> available_isas();
// This processor, limited to `isa`.
Machine detect_machine(Isa isa, int threads);
// The best instruction set that $HONE_MAX_ISA permits.
Isa default_isa();

}  // namespace hone::impl::cpu
