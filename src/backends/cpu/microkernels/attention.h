// The micro-kernels of attention, for sums in f32 or f64.
//
// They take a block of keys into a running softmax. For each query that holds the highest score so far, the total of
// the weights exp(score - highest), and the sum of the values times those weights. When the highest score rises, the
// total and the sum shrink by a factor. The highest score starts as the lowest finite number, so that a score of -inf
// gets the weight 0, while a NaN or +inf makes the total NaN.
//
// Scores stay in their own units until the highest has been subtracted. So a mask of -FLT_MAX cannot overflow.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "backends/cpu/machine/machine.h"
#include "graph/types.h"
#include "ops/attention/attributes.h"

namespace hone::impl::cpu {

// Some tokens of K or V.
struct Tokens {
  const std::byte* data;
  int64_t pitch;  // In bytes.
  int64_t count, features;

  Tokens part(int64_t first, int64_t tokens) const { return {data + first * pitch, pitch, tokens, features}; }
};

// Tokens that will soon be needed. They lie too far apart for the hardware to prefetch them, so each register tile
// prefetches as many as it has rows, in the order in which they were added.
class UpcomingTokens {
 public:
  struct Run {
    const std::byte* data;
    int64_t pitch, left, bytes;
    bool is_written = false;
  };

  void add(const Run& run) {
    if (run.left > 0 && added_ < kMostRuns) runs_[added_++] = run;
  }

  void prefetch(int64_t tokens) {
    if (current_ == added_) return;
    Run& run = runs_[current_];
    tokens = std::min(tokens, run.left);
    for (int64_t at = 0; at < run.bytes; at += kCacheLine) {
      for (int64_t i = 0; i < tokens; ++i) prefetch_line(run.data + i * run.pitch + at, run.is_written);
    }
    run.data += tokens * run.pitch;
    if ((run.left -= tokens) == 0) ++current_;
  }

 private:
  static constexpr size_t kMostRuns = 5;

  static void prefetch_line(const std::byte* line, bool is_written) {
    if (!is_written) return __builtin_prefetch(line, 0, 2);
#if defined(__x86_64__)
    asm volatile("prefetchw (%0)" ::"r"(line));  // The builtin gives this only for targets that name the extension.
#else
    __builtin_prefetch(line, 1);
#endif
  }

  std::array<Run, kMostRuns> runs_{};
  size_t current_ = 0, added_ = 0;
};

// What excludes keys from a panel, or shifts their scores.
template <class T>
struct PanelMask {
  MaskKind kind;
  const T* values;     // One for each score, or for each key. A boolean mask is 0 where it excludes.
  bool per_query;      // Whether there is one for each score.
  const T* last_keys;  // Null, or for each query the index of the last key that it sees.
};

// A panel is nr queries, which lie in the lanes of a few vectors. Its matrices have a column for each query, and rows
// of nr adjacent elements. The elements of K and V are broadcast from where they lie, so neither needs to be packed, a
// head may have any size, and the softmax never adds across lanes. K and V have the type T.
template <class T>
struct PanelKernels {
  int64_t mr;  // The keys, or the features of V, in a register tile.
  // scores = K * queries. It raises `highest` to the highest of them.
  void (*score)(const Tokens& keys, const T* queries, T* scores, T* highest, UpcomingTokens& upcoming);
  // Masks the scores of `count` keys, and raises `highest` to the highest of what results.
  void (*mask)(const PanelMask<T>& mask, int64_t count, T* scores, T* highest);
  // Turns the scores into weights. `highest` becomes `raised`, and `factors` receives what the sums must shrink by.
  void (*weigh)(int64_t count, T* scores, const T* raised, T* highest, T* totals, T* factors);
  // sums = sums * factors + V^T * weights. Without factors, the sums are not read.
  void (*gather)(const Tokens& values, const T* weights, const T* factors, T* sums, UpcomingTokens& upcoming);
  // Multiplies each column by its factor.
  void (*scale)(int64_t rows, const T* factors, T* matrix);
};

// A matrix with a row for each query. Its rows are padded to whole vectors.
template <class T>
struct QueryRows {
  T* data;
  int64_t pitch;  // In elements.

  T* operator[](int64_t row) const { return data + row * pitch; }
};

// For queries that are too few to fill a vector. Vectors lie along the features or along the keys. K, V and an additive
// mask are read in place, in the type that the kernels were chosen for.
template <class T>
struct RowKernels {
  // scores = queries * K^T. The padding of the queries must be zero. This and `gather` prefetch as many
  // of the `next` tokens as they take themselves, unless those have no features.
  void (*score)(const Tokens& keys, const Tokens& next, int64_t rows, QueryRows<T> queries, QueryRows<T> scores);
  void (*mask)(MaskKind kind, const std::byte* mask, int64_t count, T* scores);
  // Turns one query's scores into weights, and returns what its sums must shrink by.
  T (*weigh)(int64_t count, T* scores, T& highest, T& total);
  // sums = sums * factors + weights * V.
  void (*gather)(const Tokens& values, const Tokens& next, int64_t rows, QueryRows<T> weights, const T* factors,
                 QueryRows<T> sums);
  void (*scale)(int64_t count, T factor, T* row);
};

template <class T>
struct PanelKernelSet {
  int64_t lanes, most_vectors;
  std::array<PanelKernels<T>, 4> by_vectors;  // Indexed by the vectors in a panel, less one.
};

template <class T>
const PanelKernelSet<T>& panel_kernels(Isa isa);
// `stored` is f64 if T is double, and otherwise f32, f16 or bf16.
template <class T>
const RowKernels<T>& row_kernels(Isa isa, Type stored);

}  // namespace hone::impl::cpu
