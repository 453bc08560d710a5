// Generates the epilogue for sums that are still in registers.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "backends/cpu/microkernels/epilogue.h"
#include "backends/cpu/microkernels/x86/values.h"

namespace hone::impl::cpu::x86 {

// Where a tile of sums goes. None of its registers may be rax, or r12 to r15.
struct TileOfD {
  int width;              // Vectors in a row.
  int columns;            // Lanes in a row that count. Only the last vector may have others.
  const Operand& output;  // A pointer to the Output.
  // The first of each, as in Sums.
  const Operand& column;
  const Operand& channel;
  // The register points at the offset of each row, as in Sums. Without one, the rows are `pitch` elements apart.
  std::optional<Reg64> offsets;
  int64_t pitch = 0;
};

// Whether finish_tile() generates the steps of this epilogue, and so does no others.
bool finishes_inline(const Epilogue& e);

// Finishes `sums`, which are row by row and the sole users of their registers. At least two more vector registers must
// be free, and no other may hold anything that is needed afterwards. Of the general registers, rax and r12 to r15 are
// lost. An epilogue that is rare in networks is left to Output::finish(). Any other stores the rows in rising order, so
// they may overlap.
void finish_tile(Assembler& code, const Epilogue& epilogue, const TileOfD& tile, std::vector<Value> sums);

}  // namespace hone::impl::cpu::x86
