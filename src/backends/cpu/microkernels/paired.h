// Winograd's inner product, for processors whose adders stand idle beside their multipliers:
//
//   a1 b1 + a2 b2 = (a1 + b2) (a2 + b1) - a1 a2 - b1 b2
//
// The last two terms belong to a row of A and to a column of B, and are summed once for each. Of every six words of the
// sum, the first four are taken as two such pairs and the others as usual. That is four multiply-adds and four
// additions in place of six multiply-adds, and both kinds of unit are always busy.
//
// Adding A to B loses the smaller of the two, so both are first balanced, by powers of two:
//
//   1. Each row of B is divided by its geometric mean, and A's column is multiplied by it. Half the rows also change
//      sign, so that the terms a1 a2 cancel where A is positive.
//   2. Each column of B, and each row of A, is divided by its largest element.
//
// If a row of B is still small after that, or anything is not finite, the words are not paired at all.
#pragma once

#include <cstdint>
#include <span>

#include "backends/cpu/microkernels/microkernel.h"
#include "base/integers.h"

namespace hone::impl::cpu {

// An output's error follows the length of its balanced row of A times that of its column of B, and not its own terms.
// So it can pass the usual bound where one channel is scaled unlike the others, and a product with the identity is not
// exact. That is why the method needs math=fast.
//
// A balanced row or column has two more words: the sum of its pairs' products, and what it was divided by.
constexpr int64_t kBalanceWords = 2;
constexpr int64_t kPairingPeriod = 6;
// Longer sums go in blocks of about this many words, since rounding errors grow with the length.
constexpr int64_t kLongestPairedSum = 1056;

// The room for the factors of A's columns. Like all sizes in this file, it is counted in floats.
constexpr int64_t factor_count(int64_t depth) { return 2 * round_up(depth, 16) + 16; }

// Rows of A, addressed as in microkernel.h.
struct SourceRows {
  std::span<const Segment> segments;
  int64_t row_stride, offset;
};

struct Pairing {
  // Balances packed panels in place, and writes the factors. Each panel must have room for kBalanceWords more words.
  void (*balance_panels)(float* panels, int64_t depth, int64_t columns, int64_t nr, float* factors);
  // Gathers and balances `count` rows, which may already be at `to`. Words that no segment covers become zero.
  void (*balance_rows)(const SourceRows& source, int64_t count, int64_t depth, const float* factors, float* to,
                       int64_t pitch);
  // They take one segment of balanced rows, whose words are adjacent.
  MicrokernelSet microkernels;
};

// Only for a machine with `spare_adders`.
const Pairing& pairing(Isa isa);

}  // namespace hone::impl::cpu
