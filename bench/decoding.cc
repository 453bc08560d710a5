// How near one row times weights of 4 bits comes to the speed at which memory can be read.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <hone/hone.hpp>
#include <thread>
#include <vector>

namespace {

constexpr int64_t kBytes = int64_t{1} << 30;  // Far more than any cache holds.
constexpr int kRounds = 7;

template <class Action>
double seconds_of(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Each thread reads a word of every cache line in its part, from several places at once.
void read_all(const std::byte* memory, int threads, int64_t streams, int64_t ahead) {
  constexpr int64_t kLine = 64;
  const int64_t length = kBytes / threads / streams / kLine * kLine;
  std::vector<std::jthread> readers;
  readers.reserve(threads);
  for (int thread = 0; thread < threads; ++thread) {
    readers.emplace_back([=] {
      for (int64_t at = 0; at < length; at += kLine) {
        for (int64_t stream = 0; stream < streams; ++stream) {
          const std::byte* line = memory + (thread * streams + stream) * length + at;
          if (ahead > 0) __builtin_prefetch(line + ahead);
          static_cast<void>(*reinterpret_cast<const volatile int64_t*>(line));
        }
      }
    });
  }
}

// In bytes a second, by the fastest way of reading.
double bandwidth_of(const std::byte* memory, int threads) {
  double least = HUGE_VAL;
  for (const int64_t streams : {1, 2, 4, 8}) {
    for (const int64_t ahead : {0, 2048})
      least = std::min(least, seconds_of([&] { read_all(memory, threads, streams, ahead); }));
  }
  return double(kBytes) / least;
}

struct Layer {
  hone::Plan plan;
  hone::Buffer scales;
};

void measure(const hone::Context& context, int64_t size, int64_t group, const char* math, const std::byte* memory,
             int threads) {
  const std::string problem =
      fmt::format("gemm m=1 n={0} k={0} b=col dtype=f32:u4 zero_b=8 group={1} const=b", size, group);
  const std::vector<std::byte> codes(size * size / 2, std::byte{0x5A});
  const std::vector<float> scales(size * size / group, 0.5F);
  const size_t scale_bytes = scales.size() * sizeof(float), bytes = codes.size() + scale_bytes;
  std::vector<Layer> layers;
  while (layers.size() * bytes < kBytes) {
    Layer& layer =
        layers.emplace_back(Layer{{context, problem, fmt::format("mode=tune math={}", math)}, {context, scale_bytes}});
    layer.plan.set_constant(hone::uid::b, codes.data());
    std::memcpy(layer.scales.data(), scales.data(), scale_bytes);
  }
  const hone::Buffer workspace(context, layers[0].plan.workspace_size());
  std::vector<float> row(size, 1), result(size);
  std::vector<std::pair<double, double>> rounds;  // The share, and the bandwidth.
  for (int round = 0; round < kRounds; ++round) {
    const double bandwidth = bandwidth_of(memory, threads),
                 seconds = seconds_of([&] {
                   for (const Layer& layer : layers) {
                     layer.plan.execute(hone::VariantPack({{hone::uid::a, row.data()},
                                                           {hone::uid::group_scale, layer.scales.data()},
                                                           {hone::uid::d, result.data()}},
                                                          workspace.data()));
                   }
                 });
    rounds.emplace_back(double(layers.size() * bytes) / seconds / bandwidth, bandwidth);
  }
  std::ranges::sort(rounds);
  const auto [share, bandwidth] = rounds[kRounds / 2];
  fmt::print("{0} x {0}, group={1}, math={2}: {3:.2f} of {4:.1f} GB/s\n", size, group, math, share, bandwidth / 1e9);
}

}  // namespace

int main() try {
  const int threads = int(std::thread::hardware_concurrency());
  const hone::Context context(fmt::format("db=none threads={}", threads));
  const hone::Buffer memory(context, kBytes);
  std::memset(memory.data(), 1, kBytes);
  for (const char* math : {"exact", "int8"}) {
    for (const int64_t group : {32, 128})
      measure(context, 4096, group, math, static_cast<const std::byte*>(memory.data()), threads);
  }
} catch (const hone::Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
