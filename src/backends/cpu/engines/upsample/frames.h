// How the engine `upsample` lays out its work.
//
// A frame is the outputs of one stride along x, in all groups. They are adjacent in D and meet the same few inputs, so
// the vectors lie along the frame, however few features a pixel has. Each input is first spread into the pattern in
// which the lanes need it. The phases of the outer axes run in the same tasks, where they share the spread inputs.
#pragma once

#include <algorithm>
#include <cstdint>

#include "backends/cpu/engines/cost.h"
#include "backends/cpu/microkernels/upsample.h"

namespace hone::impl::cpu {

// What all phases have in common. Sizes are in floats.
struct FrameLayout {
  FrameLayout(const Setting& s, const Correlation& lines)
      : x(lines.axes[kX]),
        lanes(outer_products_of(s).lanes),
        period(lines.groups * lines.features),
        hop(x.stride * period),
        overlap(x.taps / x.stride),
        taps_together(overlap % 2 == 0 ? 2 : 1),
        slot(kVectorsInASlot * lanes),
        slots(lines.groups == 1 ? 1 : ceil_div(period, lanes)),
        filled(lines.groups == 1 || period % lanes == 0 ? lanes : slot),
        weight_pitch(round_up(hop, lanes)),
        frames{floor_div(-x.origin, x.stride), floor_div(x.out - 1 - x.origin, x.stride) + 1} {
    const Epilogue epilogue(s.problem, Type::f32);
    writes_d = epilogue.plain && !epilogue.has_c && x.d_pitch == period;
  }

  static int64_t outer_taps(const Correlation& phase) { return phase.axes[kZ].taps * phase.axes[kY].taps; }
  // Of the sum, for each input along x.
  static int64_t terms(const Correlation& phase) { return outer_taps(phase) * phase.channels; }
  int64_t weights(const Correlation& phase) const { return overlap * terms(phase) * weight_pitch; }

  // A line is done in pieces. They are as short as keeps their spread inputs and sums in L1, down to the length that
  // repays starting one.
  static constexpr int64_t kFewestFrames = 48;
  int64_t longest_piece(const Machine& machine, const Correlation& phase) const {
    const int64_t each = (terms(phase) * slots * slot + (writes_d ? 0 : hop)) * kFloat;
    return std::min(frames.size(), std::max(kFewestFrames, machine.l1 / 2 / each));
  }
  int64_t pieces(const Machine& machine, const Correlation& phase) const {
    return ceil_div(frames.size(), longest_piece(machine, phase));
  }

  // Each task starts by spreading inputs that the one before it had, so they are few.
  static int64_t tasks_for(int64_t units, int64_t threads) { return std::min(units, threads == 1 ? 1 : 4 * threads); }

  Axis x;
  int64_t lanes;
  int64_t period, hop;    // The outputs of a pixel, and of a frame.
  int64_t overlap;        // The inputs along x that reach one frame.
  int64_t taps_together;  // The kernel loads an input once for this many taps.
  int64_t slot, slots;    // The size of a slot, and how many an input needs for each term.
  int64_t filled;         // Of a slot. Only vectors that start between two others need its second half.
  int64_t weight_pitch;
  Range frames;   // Frame q starts at the output x.position(q).
  bool writes_d;  // Whether the kernel's own epilogue is enough. Otherwise its sums are finished later.
};

}  // namespace hone::impl::cpu
