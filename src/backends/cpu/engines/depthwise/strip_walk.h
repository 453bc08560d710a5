// The kernels for the strips of a correlation, and the loops that take a task through them.
//
// A kernel is generated for each kind of strip, which usually means the first of a line, the last, and those between.
// It knows which inputs lie in the padding, holds the epilogue, and converts a narrow A as it loads it. Heights and
// batch sizes are arguments, so a new size needs at most new kinds of strip. Portable kernels serve f64, very long
// filters and strides, and machines without generated code.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "backends/cpu/engines/depthwise/blocking.h"
#include "backends/cpu/machine/generated_code.h"
#include "backends/cpu/microkernels/strips.h"

namespace hone::impl::cpu {

class StripWalk {
 public:
  StripWalk(const Setting& setting, const Correlation& given, const Config& config);
  StripWalk(const StripWalk&) = delete;
  StripWalk& operator=(const StripWalk&) = delete;

  const StripBlocking& blocking() const { return blocking_; }
  int64_t scratch_bytes() const { return scratch_.size(); }

  // Those of a forward pass have an `output`, and those of a filter gradient have `dy`.
  struct Tensors {
    const std::byte *a, *b;
    const Output* output;
    const float* dy;
  };
  // `vectors` are those of a block.
  void run(const Tensors& tensors, Range vectors, Range columns, std::byte* scratch) const;

 private:
  struct Kernel {
    StripShape shape;
    GeneratedCode code;
    StripKernel entry = nullptr;
  };
  // Neighbouring strips that have the same length and the same edges share their kernels.
  struct Kind {
    Kernel whole, last;  // The second is for a last tile with fewer groups.
  };
  struct Row {
    const FilterLine *lines, *lines_end;
    int64_t column;
    int64_t count;           // Of the rows from this one on that a call takes together.
    int64_t next_a, next_d;  // In bytes.
  };

  // False if a kernel cannot be generated.
  bool make_kernels(const Setting& setting, bool gradient, bool generated);
  int64_t list_rows(int64_t band, Row* rows, FilterLine* lines) const;

  const Correlation c_;
  StripBlocking blocking_;
  const int64_t a_bytes_, b_bytes_, d_bytes_;
  std::vector<int32_t> shuffles_;
  std::vector<Kind> kinds_;
  std::vector<uint32_t> kind_of_strip_;
  Regions scratch_;
  int64_t lines_at_ = 0, copies_at_ = 0;
};

}  // namespace hone::impl::cpu
