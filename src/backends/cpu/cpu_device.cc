#include "backends/cpu/cpu_device.h"

#include <sys/mman.h>

#include <atomic>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <functional>

#include "backends/cpu/engines/attention/flash.h"
#include "backends/cpu/engines/cpu_engine.h"
#include "backends/cpu/engines/grouped/grouped.h"
#include "backends/cpu/machine/huge_page_heap.h"
#include "backends/cpu/microkernels/arithmetic.h"
#include "backends/cpu/microkernels/peak.h"
#include "backends/cpu/primitives/primitives.h"
#include "base/fail.h"
#include "base/host.h"
#include "base/integers.h"
#include "base/once.h"
#include "base/parallel.h"
#include "base/stopwatch.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace hone::impl::cpu {
namespace {

// A sanitizer sees overruns only of the blocks that it hands out itself.
#ifdef HONE_SANITIZED
constexpr bool kSharesPages = false;
#else
constexpr bool kSharesPages = true;
#endif

void flush_lines(const std::byte* begin, const std::byte* end) {
#if defined(__x86_64__)
  const bool unordered = made_once([] {
    std::array<unsigned, 4> registers{};
    auto& [a, b, c, d] = registers;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 && (b & bit_CLFLUSHOPT) != 0;
  });
  for (; unordered && begin < end; begin += kCacheLine) asm volatile("clflushopt %0" ::"m"(*begin));
  for (; begin < end; begin += kCacheLine) asm volatile("clflush %0" ::"m"(*begin));
  asm volatile("mfence" ::: "memory");
#elif defined(__aarch64__)
  for (; begin < end; begin += kCacheLine) asm volatile("dc civac, %0" ::"r"(begin) : "memory");
  asm volatile("dsb ish" ::: "memory");
#endif
}

class CpuDevice final : public Device {
 public:
  CpuDevice(const Machine& machine, const std::vector<Vendor>& vendors)
      : machine_(machine), pool_(machine.threads), team_(pool_, machine.threads) {
    engines_.add(make_product_engines(machine, team_));
    engines_.add(make_attention_engines(machine, team_));
    engines_.add(make_grouped_engines(machine, team_));
    for (const Vendor& vendor : vendors)
      engines_.add_vendor(vendor.name, std::bind_front(vendor.load, machine.threads));
  }

  void end_threads() { pool_.end_threads(); }

  Type byte_type() const override { return operand_types(Arithmetic::byte_quads, machine_.isa).a; }
  std::string fingerprint() const override { return machine_.fingerprint(); }
  int threads() const override { return machine_.threads; }
  bool vendors_by_default() const override { return false; }
  int64_t default_alignment() const override { return 1; }
  bool shares_host_memory() const override { return true; }
  size_t memory_size() const override { return memory_size_; }

  EngineList engines(bool with_vendors) const override { return engines_.list(with_vendors); }
  std::unique_ptr<Kernel> build(const Primitive& primitive) const override {
    return primitives::build(primitive, {machine_.isa, machine_.threads, team_});
  }

  // Large blocks get huge pages where the system grants them: weights stream faster without a TLB miss every 4 KiB.
  void* allocate(size_t bytes) const override {
    if (void* block = kSharesPages ? heap_.allocate(bytes) : nullptr) return block;
    const size_t alignment = bytes >= kHugePage ? kHugePage : kAlignment;
    void* memory = nullptr;
    if (bytes > memory_size_ || posix_memalign(&memory, alignment, std::max<size_t>(bytes, 1)) != 0) {
      fail(Status::out_of_memory, "cannot allocate {} bytes; the process may use {} in all", bytes, memory_size_);
    }
    if (alignment == kHugePage) madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
    return memory;
  }

  void release(void* memory) const noexcept override {
    if (!heap_.release(memory)) std::free(memory);
  }
  void upload(Address to, const void* from, size_t bytes) const override { std::memmove(to.pointer(), from, bytes); }
  void download(void* to, Address from, size_t bytes) const override { std::memmove(to, from.pointer(), bytes); }
  void synchronize() const override {}

  void evict(Address memory, size_t bytes) const override {
    constexpr int64_t kPiece = 1 << 18;
    team_.for_each(ceil_div(int64_t(bytes), kPiece), [&](int64_t piece, int64_t /*worker*/) {
      const Range range = block_of(int64_t(bytes), kPiece, piece);
      flush_lines(memory.pointer() + range.begin, memory.pointer() + range.end);
    });
  }

  double time(const std::function<void()>& work) const override {
    const Stopwatch watch;
    work();
    return watch.seconds();
  }

  void warm_up() const override {
    // Each worker waits a little for the others, so that the caller does not finish before a sleeper has woken.
    std::atomic<int> arrived = 0;
    const Stopwatch watch;
    team_.for_each(machine_.threads, [&](int64_t /*index*/, int64_t /*worker*/) {
      for (++arrived; arrived < machine_.threads && watch.seconds() < 3e-4;) std::this_thread::yield();
    });
  }

  double measure_peak() const override {
    constexpr int64_t kTrials = 20, kRounds = 100'000;
    const int64_t tasks = int64_t{8} * machine_.threads;
    const double flops = spin_multiply_adds(machine_.isa, kRounds) * double(tasks);
    constexpr double kMostSeconds = 0.25;  // With more threads than cores, a trial takes long.
    const Stopwatch watch;
    double best = 0;
    for (int64_t trial = 0; trial < kTrials && (trial == 0 || watch.seconds() < kMostSeconds); ++trial) {
      const auto spin = [&](int64_t /*index*/, int64_t /*worker*/) { spin_multiply_adds(machine_.isa, kRounds); };
      best = std::max(best, flops / time([&] { team_.for_each(tasks, spin); }));
    }
    return best;
  }

  // Reading is what a layer mostly does with memory, and a comparison reads as fast as anything.
  double measure_bandwidth() const override {
    constexpr int64_t kPiece = 1 << 20, kPieces = 256, kTrials = 5;
    const Buffer memory(*this, kPiece * kPieces);
    auto* start = static_cast<char*>(std::memset(memory.data(), 1, memory.size()));
    std::atomic<int> differences = 0;
    double best = HUGE_VAL;
    for (int64_t trial = 0; trial < kTrials; ++trial) {
      best = std::min(best, time([&] {
                        team_.for_each(kPieces / 2, [&](int64_t i, int64_t /*worker*/) {
                          differences += std::memcmp(start + 2 * i * kPiece, start + (2 * i + 1) * kPiece, kPiece);
                        });
                      }));
    }
    return double(memory.size()) / best;
  }

  void host_parallel(int64_t count, const std::function<void(int64_t)>& task) const override {
    FirstFailure failure;
    team_.for_each(count, [&](int64_t index, int64_t /*worker*/) { failure.run(task, index); });
    failure.pass_on();
  }

 private:
  const Machine machine_;
  const size_t memory_size_ = usable_memory();
  mutable HugePageHeap heap_{kAlignment};
  ThreadPool pool_;
  const Team team_;
  EngineSet engines_;
};

}  // namespace

std::unique_ptr<Device> make_device(const Machine& machine, const std::vector<Vendor>& vendors) {
  return std::make_unique<CpuDevice>(machine, vendors);
}

void end_threads(Device& processor) { dynamic_cast<CpuDevice&>(processor).end_threads(); }

}  // namespace hone::impl::cpu
