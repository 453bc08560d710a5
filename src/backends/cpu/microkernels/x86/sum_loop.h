// Generates the inner loops of an outer-product micro-kernel: those over a row tile's segments and their words.
#pragma once

#include <array>
#include <vector>

#include "backends/cpu/microkernels/microkernel.h"
#include "backends/cpu/microkernels/x86/values.h"

namespace hone::impl::cpu::x86 {

// One kernel of a description: that for row tiles of this height.
struct TileDescription : MicrokernelDescription {
  int64_t mr;
};

// The words of a sum that is so short that it needs no loop; else 0.
int64_t unrolled_sum(const TileDescription& description);

class SumLoop {
  // The variables from which a tile's addresses follow are in registers unless the rows need those, and else on the
  // stack. A processor that may not load ahead of earlier stores would wait for them at every tile.
  const std::array<Address, 4> slots_;
  const Operand& variable(const Reg64& unless_taken, size_t slot, const TileDescription& description) const;

 public:
  SumLoop(Assembler& code, const TileDescription& description);

  // Multiplies one row tile by one panel, and returns the sums row by row. It loses every general register but those of
  // the cursors and variables.
  std::vector<Value> emit();

  // What the code round it must set.
  struct Cursor {
    Reg64 next;
    Address step;  // For each turn of the unrolled loop.
  };
  const Cursor next_a, next_b;
  const Address segments, segments_end, word_offsets, marks;
  const Operand &a_offset, &panel;
  // Two more variables for that code to use.
  const Operand &first_spare, &second_spare;

 private:
  // A marked word is taken twice: its even bytes and then its odd ones, each widened to 16 bits.
  enum class Bytes { all, even, odd };

  void add_segments();
  void add_unrolled_sum(int words);
  void add_segment(bool indirect);
  void start_rows(bool indirect);
  void add_single_word(bool indirect);
  void add_word(int word, bool indirect, Bytes bytes = Bytes::all);
  void add_word_by_columns(int word, bool indirect);
  Value column_of(int word, int v);
  Value broadcast(const RegExp& word);
  void step(int words);
  void prefetch(int word, int count);
  RegExp word_of_row(int row, int word, bool indirect);
  Value widened(Value weights, Bytes bytes);
  void add_product(Arithmetic arithmetic, const Xmm& sum, const Xmm& a, Value column);

  Assembler& code_;
  const TileDescription& d_;
  const RegExp spilled_rows_;  // The addresses of the indirect rows for which there are no registers.
  const bool marked_;          // Whether B has marks.
  const int row_registers_;
  std::vector<Value> sums_;
  Value ones_;  // For byte_pairs, in each 16 bits.
};

}  // namespace hone::impl::cpu::x86
