#include "blocks.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "copy_engine.h"
#include "mock.h"

namespace mock {
namespace {

// An address in shared memory has the rank of its block in the bits from here on.
constexpr unsigned kSharedWindow = 1U << 24U;

struct Barrier {
  size_t arrived = 0, passed = 0;
};

// An mbarrier.
struct SharedBarrier : Barrier {
  size_t count = 0;
  int64_t bytes = 0;  // That are expected, and have not been sent.
  std::vector<std::function<void()>> arrivals = {};
};

// Asynchronous work, by group.
class Groups {
 public:
  void add(std::function<void()> work) { groups_.back().push_back(std::move(work)); }
  void commit() { groups_.emplace_back(); }
  bool is_empty() const {
    return std::ranges::all_of(groups_, [](const auto& group) { return group.empty(); });
  }

  void finish(size_t groups_left) {
    for (; groups_.size() > groups_left + 1; groups_.pop_front()) {
      for (const auto& work : groups_.front()) work();
    }
  }

 private:
  std::deque<std::vector<std::function<void()>>> groups_{1};  // The last is still open.
};

struct Warp {
  Barrier barrier;
  std::array<std::array<std::array<unsigned, 8>, 32>, 2> offered;  // Two, as a lane may be one exchange ahead.
};

struct Block {
  size_t threads;
  std::vector<unsigned> shared;
  std::vector<Warp> warps;
  Barrier barrier = {};
  std::map<unsigned, SharedBarrier> shared_barriers = {};
  size_t ended = 0;  // Threads.
};

// The blocks that run together.
struct Cluster {
  Entry* entry;
  void** arguments;
  std::vector<Block> blocks;
  Barrier barrier = {};
  size_t releases = 0;  // How often a barrier of more than a warp has let threads go on.
  ucontext_t scheduler = {};
  Thread* current = nullptr;
  const char* complaint = nullptr;
};

Cluster* running = nullptr;  // The driver runs one launch at a time.

struct Fiber final : Thread {
  static constexpr size_t kStack = 128 << 10;

  void pause() { swapcontext(&context, &running->scheduler); }
  bool can_run() const { return !done && (waiting_at == nullptr || waiting_at->passed > waiting_since); }

  void wait(Barrier& barrier, size_t count) {
    waiting_at = &barrier;
    waiting_since = barrier.passed;
    if (++barrier.arrived == count) {
      barrier = {0, barrier.passed + 1};
      running->releases += &barrier != &warp->barrier ? 1 : 0;
    }
    pause();
  }

  void require(bool condition, const char* complaint) override {
    if (condition) return;
    running->complaint = complaint;
    pause();
  }

  void wait_for_block() override { wait(own_block->barrier, own_block->threads); }
  void wait_for_cluster() override { wait(running->barrier, running->blocks.size() * own_block->threads); }

  void gather(const unsigned* own, int words, unsigned* all) override {
    auto& offered = warp->offered[warp->barrier.passed % 2];
    std::copy_n(own, words, offered[lane].begin());
    wait(warp->barrier, 32);
    for (const auto& each : offered) all = std::copy_n(each.begin(), words, all);
  }

  unsigned* shared(unsigned address) override {
    address %= kSharedWindow;
    require(address % 16 == 0 && address / 4 + 4 <= own_block->shared.size(),
            "an address in shared memory is misaligned or out of range");
    return &own_block->shared[address / 4];
  }

  void copy_later(unsigned to, const void* from) override {
    require(from == nullptr || Array{hone::impl::Type::u8, const_cast<void*>(from)}.holds(16, 16),
            "cp.async reads misaligned or foreign memory");
    std::memset(shared(to), 0xFF, 16);
    copies.add([=, this] { from != nullptr ? std::memcpy(shared(to), from, 16) : std::memset(shared(to), 0, 16); });
  }

  void commit_copies() override { copies.commit(); }
  void wait_for_copies(unsigned groups_left) override { copies.finish(groups_left); }

  static std::span<std::byte> bytes_of(Block& block) { return std::as_writable_bytes(std::span(block.shared)); }
  Block& block_at(int rank) const { return rank == kOwnBlock ? *own_block : running->blocks.at(rank); }

  SharedBarrier& barrier_at(Block& holder, unsigned address) {
    address %= kSharedWindow;
    require(holder.ended < holder.threads, "a barrier is used after its block has ended");
    require(holder.shared_barriers.contains(address), "a barrier is used before it is made");
    return holder.shared_barriers[address];
  }

  static void end_phase_if_due(SharedBarrier& barrier) {
    if (barrier.arrived != barrier.count || barrier.bytes != 0) return;
    barrier.arrived = 0;
    ++barrier.passed, ++running->releases;
  }

  void make_barrier(unsigned address, int count) override {
    shared(address / 16 * 16);
    own_block->shared_barriers[address % kSharedWindow].count = count;
  }

  void arrive(int rank, unsigned address, int expected_bytes) override {
    SharedBarrier& barrier = barrier_at(block_at(rank), address);
    require(++barrier.arrived <= barrier.count, "too many threads arrive at a barrier");
    barrier.bytes += expected_bytes;
    end_phase_if_due(barrier);
  }

  void wait_for_end(unsigned address, unsigned parity) override {
    SharedBarrier& barrier = barrier_at(*own_block, address);
    while (barrier.passed % 2 == parity) {
      waiting_at = &barrier;
      waiting_since = barrier.passed;
      pause();
    }
    for (const auto& arrival : std::exchange(barrier.arrivals, {})) arrival();
  }

  void load_box(int rank, unsigned to, unsigned address, const TensorMap& map, Corner corner,
                const int* taps) override {
    const std::vector<int> own_taps = taps != nullptr ? std::vector(taps, taps + 2) : std::vector<int>();
    const std::span<std::byte> memory = bytes_of(block_at(rank));
    to %= kSharedWindow;
    require(to + box_bytes(map) <= memory.size(), "a box lies beyond shared memory");
    std::memset(&memory[to], 0xFF, box_bytes(map));
    SharedBarrier& barrier = barrier_at(block_at(rank), address);
    barrier.arrivals.emplace_back([=] {
      running->current->require(mock::load_box(map, corner, own_taps.empty() ? nullptr : own_taps.data(), memory, to),
                                "a box cannot be loaded");
    });
    barrier.bytes -= int64_t(box_bytes(map));
    end_phase_if_due(barrier);
  }

  void store_box_later(unsigned from, const TensorMap& map, Corner corner) override {
    copies.add([=, this] {
      require(store_box(map, corner, bytes_of(*own_block), from % kSharedWindow), "a box cannot be stored");
    });
    copies.commit();
  }

  void multiply_later(Product* product, float* sums, unsigned long a, unsigned long b, bool add) override {
    products.add([=] { product(sums, a, b, add); });
  }

  void commit_products() override { products.commit(); }
  void wait_for_products(unsigned groups_left) override { products.finish(groups_left); }

  void start(char* stack) {
    getcontext(&context);
    context.uc_stack = {.ss_sp = stack, .ss_flags = 0, .ss_size = kStack};
    context.uc_link = &running->scheduler;
    makecontext(
        &context,
        [] {
          running->entry(&running->current, running->arguments);
          auto* fiber = static_cast<Fiber*>(running->current);
          fiber->done = true;
          ++fiber->own_block->ended;
        },
        0);
  }

  Block* own_block = nullptr;
  Warp* warp = nullptr;
  ucontext_t context{};
  const Barrier* waiting_at = nullptr;
  size_t waiting_since = 0;
  bool done = false;
  Groups copies, products;
};

// The lowest warp that can run always does, so it gets as far ahead as a missing barrier would let it.
void run_cluster(Cluster& cluster, std::vector<Fiber>& fibers) {
  for (size_t first = 0; first < fibers.size() && cluster.complaint == nullptr;) {
    const size_t releases = cluster.releases;
    bool ran = false;
    for (size_t i = first; i < std::min(fibers.size(), first + 32) && cluster.complaint == nullptr; ++i) {
      if (!fibers[i].can_run()) continue;
      ran = true;
      cluster.current = &fibers[i];
      swapcontext(&cluster.scheduler, &fibers[i].context);
    }
    first = cluster.releases != releases ? 0 : ran ? first : first + 32;
  }
  if (cluster.complaint == nullptr && !std::ranges::all_of(fibers, &Fiber::done))
    cluster.complaint = "not every thread reaches a barrier";
  const auto is_busy = [](const Fiber& fiber) { return !fiber.copies.is_empty() || !fiber.products.is_empty(); };
  const auto is_awaited = [](const Block& block) {
    return std::ranges::any_of(block.shared_barriers, [](const auto& each) { return !each.second.arrivals.empty(); });
  };
  if (cluster.complaint == nullptr &&
      (std::ranges::any_of(fibers, is_busy) || std::ranges::any_of(cluster.blocks, is_awaited)))
    cluster.complaint = "a block ends while its shared memory is in use";
}

Index3 place_of(unsigned number, Index3 sizes) {
  return {number % sizes.x, number / sizes.x % sizes.y, number / sizes.x / sizes.y};
}

}  // namespace

bool run_grid(Entry* entry, Index3 grid, unsigned together, Index3 size, size_t shared_bytes, void** arguments,
              bool starts_early) {
  const unsigned threads = size.x * size.y * size.z;
  const auto stacks = std::make_unique_for_overwrite<char[]>(size_t{together} * threads * Fiber::kStack);
  for (unsigned number = 0; number < grid.x * grid.y * grid.z; number += together) {
    const Block fresh{threads, std::vector(shared_bytes / 4, ~0U), std::vector<Warp>((threads + 31) / 32)};
    Cluster cluster{entry, arguments, std::vector(together, fresh)};
    running = &cluster;
    std::vector<Fiber> fibers(size_t{together} * threads);
    for (unsigned i = 0; i < fibers.size(); ++i) {
      Fiber& fiber = fibers[i];
      fiber.index = place_of(i % threads, size), fiber.block = place_of(number + i / threads, grid);
      fiber.block_size = size, fiber.grid_size = grid;
      fiber.shared_start = i / threads * kSharedWindow;
      fiber.own_block = &cluster.blocks[i / threads];
      fiber.lane = i % 32, fiber.warp = &fiber.own_block->warps[i % threads / 32];
      fiber.start(stacks.get() + i * Fiber::kStack);
    }
    run_cluster(cluster, fibers);
    running = nullptr;
    if (cluster.complaint == nullptr && starts_early && !std::ranges::all_of(fibers, &Fiber::has_awaited))
      cluster.complaint = "a kernel that may start early does not wait for the one ahead of it";
    if (cluster.complaint == nullptr) continue;
    std::fprintf(stderr, "in block %u: %s\n", number, cluster.complaint);
    return false;
  }
  return true;
}

}  // namespace mock
