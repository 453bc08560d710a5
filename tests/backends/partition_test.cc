// Whether the heuristic plans deal their work out evenly to many threads. It is counted, not timed.
#include <algorithm>
#include <numeric>

#include "backends/cpu/cpu_device.h"
#include "backends/cpu/engines/dense/blocking.h"
#include "backends/cpu/engines/winograd/passes.h"
#include "ops/text.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "tune/search/catalogue.h"

namespace hone::impl::cpu {
namespace {

// The share of the threads' time that is spent working, if each takes the next task when it is free.
double efficiency(const std::vector<double>& tasks, int threads) {
  std::vector<double> loads(threads);
  for (const double task : tasks) *std::ranges::min_element(loads) += task;
  return std::reduce(tasks.begin(), tasks.end()) / (std::ranges::max(loads) * threads);
}

std::vector<double> dense_tasks(const Correlation& c, const MicrokernelSet& set, const Config& config) {
  const Blocking blocking(c, Arithmetic::f32, set, config);
  std::vector<double> tasks;
  for (int64_t index = 0; index < blocking.tasks(); ++index) {
    const Blocking::Task task = blocking.task(index);
    tasks.push_back(double(task.rows.size() * blocking.columns_of(task.panels).size() * task.depth_blocks.size()));
  }
  return tasks;
}

std::vector<double> winograd_tasks(const Setting& setting, const Correlation& c, const Config& config) {
  int64_t tiles = c.axes[0].out;
  for (int i = 0; i < kAxes; ++i) tiles *= tiles_along(c.axes[i + 1], config[kTileZ + i]);
  const WinogradBlocking blocking(setting, c, tiles, config);
  std::vector<double> tasks;
  tasks.reserve(blocking.tasks());
  for (int64_t index = 0; index < blocking.tasks(); ++index) {
    tasks.push_back(double(share_of(blocking.row_tiles, blocking.tile_blocks, index % blocking.tile_blocks).size() *
                           share_of(blocking.chunks, blocking.column_blocks, index / blocking.tile_blocks).size()));
  }
  return tasks;
}

// The plans depend on the processor, so the test must not take this one's word.
std::vector<Machine> usual_machines(int threads) {
  std::vector<Machine> machines;
  for (const Isa isa : available_isas()) {
    const auto add = [&](int64_t l1, int64_t l2, bool zen, double vector_cycles) {
      const bool wide = isa == Isa::avx512;
      machines.push_back({.model = "",
                          .isa = isa,
                          .spare_adders = wide && zen,
                          .vector_cycles = wide ? vector_cycles : 1,
                          .l1 = l1 << 10,
                          .l2 = l2 << 10,
                          .threads = threads});
    };
    if (isa == Isa::portable) continue;
    add(32, 512, false, 1);   // Zen 3.
    add(32, 1024, true, 2);   // Zen 4.
    add(48, 1024, true, 1);   // Zen 5.
    add(32, 1024, false, 1);  // Skylake.
    add(48, 1280, false, 1);  // Ice Lake.
    add(48, 2048, false, 1);  // Sapphire Rapids.
  }
  return machines;
}

TEST(Partition, IsBalancedOnManyThreads) {
  for (const int threads : {16, 64}) {
    for (const Machine& machine : usual_machines(threads)) {
      const auto device = make_device(machine);
      for (const char* text :
           {"conv c=96 k=96 in=112x112 filter=3 pad=1 const=b", "conv c=320 k=320 in=40x40 filter=3 pad=1 const=b",
            "conv c=192 k=768 in=40x40 const=b", "conv c=1536 k=3072 in=7x7 const=b", "gemm m=1500 n=1100 k=900",
            "conv n=4 c=3 k=48 in=200x200 filter=7 stride=2 pad=3 const=b", "gemm m=64 n=64 k=200000",
            "conv dir=wgrad n=16 c=128 k=256 in=28x28", "gemm batch=96 m=128 n=128 k=64 b=col"}) {
        const Problem problem = parse_problem(text);
        const Catalogue catalogue(device->engines(false).engines, problem, problem.const_b);
        const Candidate best = catalogue.list().front();
        const std::string& engine = catalogue.info(best.engine).name;
        const MicrokernelKind kind = engine == "paired" ? MicrokernelKind::paired
                                     : engine == "dot"  ? MicrokernelKind::dot_product
                                                        : MicrokernelKind::outer_product;
        const Correlation c = correlations_of(problem).front();
        const std::vector<double> tasks =
            engine.starts_with("winograd")
                ? winograd_tasks({machine, problem, Arithmetic::f32}, c, best.config)
                : dense_tasks(c, microkernel_set(kind, Arithmetic::f32, machine.isa), best.config);
        EXPECT_GT(efficiency(tasks, threads), 0.7)
            << text << ": " << catalogue.tag(best) << ", " << threads << " threads, " << machine.fingerprint();
      }
    }
  }
}

}  // namespace
}  // namespace hone::impl::cpu
