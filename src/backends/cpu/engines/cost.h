// The terms of the CPU engines' cost models, in cycles of one core.
//
// Each term has a physical cause. The factors, here and in the engines' models, are a rounded fit to the times of some
// 12,000 candidates of 250 problems, with AVX-512 and AVX2 on Zen 4. They only have to order candidates.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "backends/cpu/engines/algorithm.h"
#include "backends/cpu/machine/machine.h"
#include "backends/cpu/microkernels/microkernel.h"
#include "base/integers.h"

namespace hone::impl::cpu {

constexpr double kCyclesPerSecond = 3e9;
// For each byte. The first two are what remains visible of a transfer that runs beside multiply-adds.
constexpr double kFromL2 = 1.0 / 400, kFromL3 = 1.0 / 32, kFromMemory = 1.0 / 6, kCopy = 1.0 / 6;
constexpr double kHandOff = 2000;  // To start helpers and to hear back from them.
constexpr double kTask = 150;      // To claim a task and to set it up.
// To balance a row of A for the paired micro-kernels: once, and for each of its vectors.
constexpr double kBalanceRow = 25, kBalanceVector = 12;

inline const MicrokernelSet& outer_products_of(const Setting& s) {
  return microkernel_set(MicrokernelKind::outer_product, s.arithmetic, s.machine.isa);
}

// One word of the sum in a micro-kernel: two multiply-adds or two loads a cycle, and four cycles of latency.
inline double step_cycles(const Machine& machine, double mr, double width) {
  const double products = mr * width / 2, loads = (mr + width) / 1.8;
  return std::max(machine.vector_cycles * (std::max(products, loads) + 0.05 * loads), 4.0);
}

// The time of a word's product, relative to that of a fused multiply-add. Each further instruction adds about half.
inline double product_cost(Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::byte_pairs) return 2;
  return arithmetic == Arithmetic::s16_pairs || arithmetic == Arithmetic::s32 ? 1.5 : 1;
}

// One word of the sum for a whole matrix, with micro-kernels of this `width` and at most `height` rows.
inline double matrix_step_cycles(const Machine& machine, const MicrokernelSet& set, int64_t rows, int64_t columns,
                                 int64_t width, int64_t height = kMaxMr) {
  const int64_t tiles = ceil_div(rows, std::min(height, set.max_mr(width))), units = ceil_div(columns, set.unit);
  const double mr = double(rows) / double(tiles);
  const int64_t full = units / width;
  const double rest = units % width == 0 ? 0 : step_cycles(machine, mr, double(units % width));
  // Pairing saves a third at best; less where another thread shares the core, and with the small mr of kMaxWidth.
  return double(tiles) *
         (!set.paired          ? 1
          : width == kMaxWidth ? 0.8
                               : 0.73) *
         (double(full) * step_cycles(machine, mr, double(width)) + rest);
}

// The share of its taps that an average row tile does not skip.
inline double share_of_taps(const Correlation& c) {
  double share = 1;
  for (const Axis& axis : c.axes) share *= std::min(1.0, double(axis.in + 4) / double(axis.taps));
  return share;
}

// What one more reading of a byte costs, where `footprint` bytes are touched between readings.
inline double reread(const Machine& machine, double footprint) {
  if (footprint <= 0.75 * double(machine.l1)) return 0;
  const double spilled = std::clamp(footprint / double(machine.l2) * 0.5 - 0.16, 0.0, 1.0);
  return kFromL2 + spilled * (kFromL3 - kFromL2);
}

// Memory that is read a few bytes from each of many rows uses only some of a cache's sets if the pitch is a multiple of
// a large power of two. This is the size of the contiguous block that would be as hard to keep.
inline double strided_footprint(double rows, double row_bytes, int64_t pitch) {
  const int64_t alias = std::min<int64_t>(int64_t{1} << std::countr_zero(uint64_t(pitch)), kPage);
  return rows * std::min(double(pitch), std::max({row_bytes, double(kCacheLine), double(alias)}));
}

// The time of `work` cycles in equal tasks. The others cannot take over the task of a thread that is late, which costs
// a small part of one task.
inline double parallel_cycles(double work, int64_t tasks, int64_t threads) {
  const double each = work / double(tasks) + kTask;
  if (threads == 1 || tasks == 1) return each * double(tasks);
  return each * (double(ceil_div(tasks, threads)) + 0.07) + kHandOff;
}

// What parallel_cycles() leaves out if `units` do not divide evenly among `parts`: all threads but one wait for the
// last of the larger tasks. The fitted factors already hold what two threads lose so.
inline double unevenness(double work, int64_t tasks, int64_t threads, int64_t units, int64_t parts) {
  const double excess = double(ceil_div(units, parts) * parts) / double(units) - 1;
  return work / double(tasks) * excess * std::max(0.0, 1 - 2 / double(threads));
}

// Reading from memory, which a few cores saturate.
inline double stream_cycles(double bytes, int64_t cores) {
  return bytes * kFromMemory / double(std::min<int64_t>(cores, 6));
}

// Computing while `bytes` stream from memory. They come in `parts` that different threads
// can take, and are used `uses` times; only the first use can hide them, and not entirely.
inline double with_stream(double cycles, double bytes, int64_t threads, int64_t parts, int64_t uses) {
  parts = std::min(parts, threads);
  const double stream = stream_cycles(bytes, parts);
  const double first = cycles * std::min(1.0, double(threads) / double(parts * uses));
  return cycles - first + std::max(first, stream) + 0.33 * std::min(first, stream);
}

// The thread counts worth trying on about `work` cycles.
inline std::vector<int64_t> thread_counts(const Machine& machine, double work) {
  std::vector<int64_t> counts{machine.threads};
  while (counts.back() > 1 && work / double(counts.back()) < 20 * kHandOff)
    counts.push_back(ceil_div(counts.back(), 3));
  if (counts.size() > 3) counts.erase(counts.begin(), counts.end() - 3);
  return counts;
}

// `sizes` in rising order, with all those above four fifths of `limit` replaced by it.
inline std::vector<int64_t> up_to(int64_t limit, std::vector<int64_t> sizes) {
  for (int64_t& size : sizes) size = size * 5 > limit * 4 ? limit : size;
  return sizes;
}

}  // namespace hone::impl::cpu
