// A generated kernel for a batch of products whose rows are too short to fill a vector.
//
// Its lanes are elements of D in the order of memory: those of one row, of several, or of several products. For each
// term of the sum, the lanes' elements of A and of B are picked out of a few windows, each of which is one load.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "backends/cpu/machine/generated_code.h"
#include "backends/cpu/microkernels/correlation.h"
#include "backends/cpu/microkernels/epilogue.h"

namespace hone::impl::cpu {

// One load, and the lanes that it serves.
struct ProductWindow {
  int64_t first, count;           // The elements that are loaded. A single one is broadcast.
  uint16_t lanes;                 // A bit for each.
  std::array<int32_t, 16> order;  // Which of the elements each lane takes.
  bool permutes;                  // Whether that is needed.

  bool operator==(const ProductWindow&) const = default;
};

// The products that one turn of the kernel's loop computes. They are in f32, and D is dense.
//
// Their rows are divided into runs, each of which starts a new vector.
struct ProductStep {
  // Pitches in elements. A has none for columns, and B none for rows.
  struct Factor {
    int64_t product, row, column, term;
  };

  // A step of one product that touches nothing else. There is none if the products are too large, or if there are gaps
  // between the elements of a tensor, since a window must not meet one.
  static std::optional<ProductStep> single(const Correlation& batch, int64_t lanes);
  // The fastest step for the same batch. It overruns.
  ProductStep fastest() const;

  int64_t outputs() const { return products * m * n; }
  int64_t run_length() const { return run_rows * n; }
  int64_t vectors_in_a_run() const { return ceil_div(run_length(), lanes); }
  int64_t vectors() const { return products * m / run_rows * vectors_in_a_run(); }
  // The products that must follow a step that overruns.
  int64_t margin() const { return ceil_div(lanes, std::min({m * n, m * k, k * n})); }

  // The loads that give a vector the elements of a factor for one term.
  std::vector<ProductWindow> windows(const Factor& factor, int64_t vector, int64_t term) const;
  double cycles_per_product() const;

  int64_t lanes, products, run_rows, m, n, k;
  Factor a, b;
  // Whether it may read beyond its products, and write garbage beyond them, so as to need no partial loads and stores.
  bool overruns;

 private:
  // The elements of a factor that belong to the step.
  int64_t extent(const Factor& factor) const;
};

// The fewest lanes, from `count` on, that one instruction loads or stores without a mask.
inline int64_t whole_lanes(int64_t count) { return int64_t(std::bit_ceil(uint64_t(count))); }

// Takes `steps` steps, at least one, whose results start at element `d_offset` of D. The bias and the scale of `output`
// are repeated for every row of a step.
using WholeProductKernel = void (*)(const std::byte* a, const std::byte* b, int64_t steps, const Output* output,
                                    int64_t d_offset);

// Empty if the machine generates no code, or if the system refuses it.
GeneratedCode whole_product_code(const Machine& machine, const ProductStep& step, const Epilogue& epilogue);

}  // namespace hone::impl::cpu
