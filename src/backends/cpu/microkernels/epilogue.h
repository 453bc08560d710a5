// From finished sums to D: scale, C, bias, activation, side outputs, rounding. Every engine ends here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "backends/cpu/machine/machine.h"
#include "ops/problem.h"

namespace hone::impl::cpu {

// A rectangle of sums. Its row r, column j is element offsets[r] + column + j of D, in channel `channel` + j.
struct Sums {
  const void* data = nullptr;
  int64_t pitch = 0;  // Elements from row to row.
  int64_t rows = 0;
  int64_t columns = 0;
  const int64_t* offsets = nullptr;
  int64_t column = 0;
  int64_t channel = 0;
};

// What a problem does to its sums.
struct Epilogue {
  Epilogue(const Problem& problem, Type sums);

  // All that generated code depends on.
  std::string text() const;

  Type sum_type, type;
  int64_t element_bytes;
  PointwiseChain act;
  // With `rounds_inner`, the scaled sums and the bias are rounded, clamped and multiplied by `inner_factor`.
  bool rounds_inner;
  double inner_low, inner_high, inner_factor;
  double alpha, beta, out_scale, zero, zero_c;
  bool has_scale, has_bias, has_c, has_side_outputs, changes_sums;
  bool of_integers;  // Whether the sums are whole numbers and exact, even if their type is f32.
  bool clamps;       // Whether `act` only clamps to [low, high].
  double low, high;
  // f32 throughout, with no more than alpha, beta, bias and a clamp: portable kernels apply it in registers.
  bool plain;
  float plain_alpha, plain_beta, plain_low, plain_high;
};

struct Output;

// The part of an Output that generated code reads. Null tensors are absent.
struct OutputTensors {
  using Finisher = void (*)(const Output&, const Sums&);

  Finisher finish_rows;
  const void* bias = nullptr;
  const void* scale = nullptr;
  const void* c = nullptr;
  void* d = nullptr;
  void* pre_act = nullptr;
  double* totals = nullptr;  // The running sum of act(Z) for each channel. No other task may add to the same ones.
};

// A problem's epilogue and, during a run, the tensors that it reads and writes. Those come first, at its own address.
struct Output : OutputTensors, Epilogue {
  Output(const Problem& problem, Type sums, Isa isa);

  void finish(const Sums& sums) const { finish_rows(*this, sums); }
};

}  // namespace hone::impl::cpu
