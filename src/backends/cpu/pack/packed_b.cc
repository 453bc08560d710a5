#include "backends/cpu/pack/packed_b.h"

namespace hone::impl::cpu {

bool readable_in_place(const Correlation& c, Arithmetic arithmetic, MicrokernelKind kind) {
  if (kind == MicrokernelKind::paired || elements_per_word(arithmetic) > 1 ||
      (c.is_filter_gradient() && !c.forward->flat()))
    return false;
  int64_t pitch = c.channels * c.b_channel;
  for (int i = kX; i > 0; pitch *= c.axes[i--].taps) {
    if (c.axes[i].taps > 1 && c.axes[i].b_pitch != pitch) return false;
  }
  return (kind == MicrokernelKind::dot_product ? c.b_channel : c.b_feature) == 1;
}

PackedB::PackedB(const Correlation& correlation, Arithmetic arithmetic, Isa isa, MicrokernelKind kind,
                 const BlockingOfB& blocking)
    : c_(correlation),
      blocking_(blocking),
      dot_(kind == MicrokernelKind::dot_product),
      marked_(arithmetic == Arithmetic::byte_pairs),
      pairing_(kind == MicrokernelKind::paired ? &pairing(isa) : nullptr),
      word_(word_bytes(arithmetic)),
      unit_(blocking.nr / blocking.width),
      padded_columns_(round_up(blocking.columns, unit_)),
      spare_words_(pairing_ != nullptr ? kBalanceWords
                   : marked_           ? ceil_div(blocking.kc, unit_ * word_)
                                       : 0),
      factor_bytes_(pairing_ != nullptr ? factor_count(blocking.kc) * word_ : 0),
      packer_(correlation, arithmetic, isa, unit_, blocking.nr, spare_words_) {}

int64_t PackedB::scratch_bytes() const {
  int64_t panels = blocking_.b_source == BSource::block ? ceil_div(blocking_.panels, blocking_.column_blocks) : 0;
  // Of a B that is read in place, only a last panel that ends within a vector is packed.
  if (blocking_.b_source == BSource::direct && padded_columns_ > blocking_.columns) panels = 1;
  return panels == 0 ? 0 : factor_bytes_ + panels * blocking_.nr * stored_depth(0) * word_;
}

int64_t PackedB::packed_bytes() const {
  return blocking_.b_source == BSource::whole ? factors_offset(blocking_.groups, 0, 0) : 0;
}

int64_t PackedB::panels_offset(int64_t group, int64_t block, int64_t column) const {
  if (dot_) return ((group * blocking_.columns + column) * blocking_.depth + block * blocking_.kc) * word_;
  const int64_t before = group * (blocking_.depth + blocking_.depth_blocks * spare_words_) + block * stored_depth(0);
  return (before * padded_columns_ + column * stored_depth(block)) * word_;
}

int64_t PackedB::factors_offset(int64_t group, int64_t block, int64_t column_block) const {
  return panels_offset(blocking_.groups, 0, 0) +
         ((group * blocking_.depth_blocks + block) * blocking_.column_blocks + column_block) * factor_bytes_;
}

void PackedB::pack_block(const std::byte* b, int64_t group, int64_t block, Range panels, std::byte* to,
                         std::byte* factors) const {
  const Range depth = blocking_.depth_of(block), columns = blocking_.columns_of(panels);
  packer_.pack(b, group, depth, columns, to);
  if (marked_) mark_panels(to, block, columns.size());
  if (pairing_ == nullptr) return;
  pairing_->balance_panels(reinterpret_cast<float*>(to), depth.size(), columns.size(), blocking_.nr,
                           reinterpret_cast<float*>(factors));
}

void PackedB::mark_panels(std::byte* panels, int64_t block, int64_t columns) const {
  const int64_t depth = blocking_.depth_of(block).size();
  for (auto* weights = reinterpret_cast<int8_t*>(panels); columns > 0; columns -= blocking_.nr) {
    const int64_t pitch = stride(std::min(columns, blocking_.nr));
    int8_t* const marks = weights + depth * pitch;
    std::fill_n(marks, spare_words_ * pitch, 0);
    for (int64_t word = 0; word < depth; ++word, weights += pitch) {
      int saturating = 0;
      for (int64_t i = 0; i < pitch; i += 2) saturating += can_saturate(weights[i], weights[i + 1]) ? 1 : 0;
      marks[word] = saturating > 0 ? 1 : 0;
    }
    weights += spare_words_ * pitch;
  }
}

void PackedB::pack(const std::byte* b, std::byte* packed, const Team& team) const {
  constexpr int64_t kPanelsAtOnce = 8;
  const int64_t blocks = dot_ ? 1 : blocking_.depth_blocks;
  const int64_t parts = pairing_ != nullptr ? blocking_.column_blocks : ceil_div(blocking_.panels, kPanelsAtOnce);
  team.for_each(blocking_.groups * blocks * parts, [&](int64_t index, int64_t /*worker*/) {
    const int64_t group = index / parts / blocks, block = index / parts % blocks;
    const Range panels = share_of(blocking_.panels, parts, index % parts), columns = blocking_.columns_of(panels);
    if (!dot_) {
      return pack_block(b, group, block, panels, packed + panels_offset(group, block, columns.begin),
                        packed + factors_offset(group, block, index % parts));
    }
    for (int64_t j = columns.begin; j < columns.end; ++j) {
      packer_.pack_column(b, group, j, packed + panels_offset(group, 0, j));
    }
  });
}

const float* PackedB::start_block(const std::byte* b, const Block& block, std::byte* scratch) const {
  const bool own = blocking_.b_source == BSource::block;
  if (own) pack_block(b, block.group, block.depth_block, block.panels, scratch + factor_bytes_, scratch);
  if (pairing_ == nullptr) return nullptr;
  return reinterpret_cast<const float*>(own ? scratch
                                            : b + factors_offset(block.group, block.depth_block, block.column_block));
}

int64_t PackedB::stride(int64_t columns) const {
  if (is_in_place(columns)) return (dot_ ? c_.b_feature : c_.b_channel) * word_;
  return (dot_ ? blocking_.depth : round_up(columns, unit_)) * word_;
}

void PackedB::locate(MicrokernelArgs& args, const std::byte* b, const Block& block, Range columns, int64_t width,
                     std::byte* scratch) const {
  const int64_t depth = stored_depth(block.depth_block);
  args.b_panel_stride = width * (dot_ ? blocking_.depth : depth * unit_) * word_;
  args.b_tile_stride = 0;
  args.b_marks = (depth - spare_words_) * width * unit_ * word_;
  if (blocking_.b_source == BSource::whole) {
    args.b = b + panels_offset(block.group, block.depth_block, columns.begin);
  } else if (blocking_.b_source == BSource::block) {
    args.b = scratch + factor_bytes_ + (columns.begin - block.panels.begin * blocking_.nr) * depth * word_;
  } else if (!is_in_place(columns.size())) {
    packer_.pack(b, block.group, blocking_.depth_of(block.depth_block), columns, scratch);
    args.b = scratch;
  } else {
    const int64_t first = block.depth_block * blocking_.kc * c_.b_channel + columns.begin * c_.b_feature;
    args.b = b + (block.group * c_.b_group + c_.b_origin + first) * word_;
    args.b_panel_stride = blocking_.nr * c_.b_feature * word_;
  }
}

std::span<const std::byte> PackedB::memory_of(const std::byte* b, int64_t group, int64_t block, Range panels) const {
  const Range columns = blocking_.columns_of(panels);
  return {b + panels_offset(group, block, columns.begin), size_t(columns.size() * stored_depth(block) * word_)};
}

}  // namespace hone::impl::cpu
