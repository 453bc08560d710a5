// How the engine `overlap_add` divides a data gradient, which is a transposed convolution.
//
// Along x, each input is multiplied by a whole line of taps: a dense product whose columns are (tap, feature). The rows
// of that product start one stride apart in the output, and are added up where they overlap. So the product is wide
// even if there is only one feature, and no phase of the stride needs a pass of its own. The outer axes still go by
// phases, and their taps are part of the product's sum, so each line of outputs is complete by itself.
//
// A frame is the outputs of one stride. A band is the frames whose products are held at once: those of a few lines, or
// of a piece of one.
//
// A short sum does not repay storing its products and adding them up. There the overlap is folded into the sum: a row
// of the product is one frame, with the columns (phase, feature), and sums over the inputs that reach it.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "backends/cpu/engines/algorithm.h"

namespace hone::impl::cpu {

// The first knob says who works on a band. One thread keeps it in its own cache; the team can also divide its columns.
// The knobs of `implicit` follow, for the product. For a band of one thread, their `rows` is the size of the band.
inline constexpr std::array<std::string_view, 2> kBandNames{"thread", "team"};

const Algorithm& band_algorithm();

// The product for `rows` inputs. Unless it reads A `in_place`, each of its outer taps has a dense copy of those inputs.
Correlation band_product(const Correlation& lines, Arithmetic arithmetic, int64_t rows, bool in_place);

struct Bands {
  // `lines` is one of line_correlations_of().
  Bands(const Setting& setting, const Correlation& lines, const Config& config);

  struct Band {
    Range lines, frames;
    int64_t first_input;  // Of the `segment` inputs of each line that are multiplied. If folded, some may be padding.
  };
  Band band(int64_t index) const;
  int64_t count() const { return line_blocks * pieces; }
  int64_t rows() const { return block_lines * segment; }

  // The taps of a flipped filter are stored backwards. They run forwards if inputs and outputs are both counted from
  // the other end, as they then are here.
  bool mirrored;
  Axis x;
  int64_t overlap;  // The most inputs that reach one frame.
  Range frames;     // Frame q starts at the output x.position(q).
  int64_t line_count, line_blocks, block_lines, pieces, segment;
  bool by_team, folded, in_place;
  int64_t threads;
  Correlation product;
  Config product_config{};
};

}  // namespace hone::impl::cpu
