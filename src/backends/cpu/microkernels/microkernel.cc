#include "backends/cpu/microkernels/microkernel.h"

#include "backends/cpu/microkernels/x86/outer_product.h"

namespace hone::impl::cpu {

Microkernels::Microkernels(const Machine& machine, const MicrokernelDescription& description,
                           std::span<const int64_t> mr_values)
    : description_(description),
      portable_(
          microkernel_set(description.kind, description.arithmetic, machine.isa).portable[description.width - 1]) {
  if constexpr (kHasGenerators) {
    if (!machine.generates_code() || description.kind != MicrokernelKind::outer_product) return;
    for (const int64_t mr : mr_values) {
      if (is_generated(mr)) continue;
      generated_[mr] = code_.emplace_back(x86::outer_product(machine.isa, description, mr)).entry<Generated>();
    }
    if (description.adjacent_panels && !description.one_panel && std::ranges::max(mr_values) == 1) {
      MicrokernelDescription doubled = description;
      doubled.width *= 2;
      doubled.last_columns *= 2;
      doubled.schedule.next_a_step = doubled.schedule.next_b_step = 0;
      two_panels_ = code_.emplace_back(x86::outer_product(machine.isa, doubled, 1)).entry<Generated>();
    }
  }
}

void Microkernels::multiply(std::span<const RowTiles> runs, MicrokernelArgs& args) const {
  const RowTiles* const end = runs.data() + runs.size();
  if (two_panels_ != nullptr && args.columns % (2 * description_.last_columns) == 0) {
    MicrokernelArgs doubled = args;
    doubled.b_panel_stride *= 2;
    return two_panels_(runs.data(), end, doubled);
  }
  for (const RowTiles *first = runs.data(), *last = first + 1; first != end; first = last++) {
    if (!is_generated(first->mr)) {
      multiply_portably(*first, args);
      continue;
    }
    while (last != end && last->mr == first->mr) ++last;
    generated_[first->mr](first, last, args);
  }
}

void Microkernels::multiply_portably(const RowTiles& run, MicrokernelArgs& args) const {
  const int64_t* const d_offsets = run.d_offsets != nullptr ? run.d_offsets : args.d_row_offsets;
  for (int64_t t = 0; t < run.count; ++t) {
    const int64_t a_offset = args.a_offset + t * run.a_tile_stride;
    if (args.a_stream_step != 0 && run.segment_count > 0) {
      const Segment& last = run.segments[run.segment_count - 1];
      args.next_a.next = last.row(run.mr - 1, description_.a_row_stride) + a_offset +
                         last.length * word_bytes(description_.arithmetic);
      args.next_a.step = args.a_stream_step;
    }
    const int64_t column = args.column + run.d_offset + t * args.d_row_offsets[run.mr];
    for (int64_t first = 0; first < run.mr; first += std::ssize(portable_)) {
      std::byte* partial = args.partial + (run.first_row + t * run.mr + first) * args.partial_stride;
      portable_[std::min(run.mr - first, std::ssize(portable_)) - 1](
          description_, args,
          {run.segments, run.segment_count, first, a_offset, args.b + t * args.b_tile_stride, partial,
           d_offsets + first, column});
    }
  }
}

}  // namespace hone::impl::cpu
