#include "backends/cpu/engines/dense/columns.h"

namespace hone::impl::cpu {

ColumnSource::ColumnSource(const Setting& setting, const Correlation& correlation, TileKind kind, const Blocking& cut)
    : c_(correlation),
      cut_(cut),
      along_(kind == TileKind::along),
      pairing_(kind == TileKind::paired ? &pairing(setting.machine.isa) : nullptr),
      word_(word_bytes(setting.arithmetic)),
      unit_(cut.panel / cut.width),
      padded_columns_(round_up(cut.columns, unit_)),
      spare_words_(pairing_ != nullptr ? kBalanceWords : 0),
      factor_bytes_(pairing_ != nullptr ? factor_count(cut.depth_block) * word_ : 0),
      packer_(setting, correlation, unit_, cut.panel, spare_words_) {}

int64_t ColumnSource::scratch_bytes() const {
  int64_t panels = cut_.b_source == BSource::block ? ceil_div(cut_.panels, cut_.column_blocks) : 0;
  // Of a B that is read in place, only a last panel that ends within a vector is packed.
  if (cut_.b_source == BSource::direct && padded_columns_ > cut_.columns) panels = 1;
  return panels == 0 ? 0 : factor_bytes_ + panels * cut_.panel * stored_depth(0) * word_;
}

int64_t ColumnSource::packed_bytes() const {
  return cut_.b_source == BSource::whole ? factors_offset(cut_.groups, 0, 0) : 0;
}

int64_t ColumnSource::panels_offset(int64_t group, int64_t block, int64_t column) const {
  if (along_) return ((group * cut_.columns + column) * cut_.depth + block * cut_.depth_block) * word_;
  const int64_t before = group * (cut_.depth + cut_.depth_blocks * spare_words_) + block * stored_depth(0);
  return (before * padded_columns_ + column * stored_depth(block)) * word_;
}

int64_t ColumnSource::factors_offset(int64_t group, int64_t block, int64_t column_block) const {
  return panels_offset(cut_.groups, 0, 0) +
         ((group * cut_.depth_blocks + block) * cut_.column_blocks + column_block) * factor_bytes_;
}

void ColumnSource::pack_block(const std::byte* b, int64_t group, int64_t block, Range panels, std::byte* to,
                              std::byte* factors) const {
  const Range depth = cut_.depth_of(block), columns = cut_.columns_of(panels);
  packer_.pack(b, group, depth, columns, to);
  if (pairing_ == nullptr) return;
  pairing_->balance_panels(reinterpret_cast<float*>(to), depth.size(), columns.size(), cut_.panel,
                           reinterpret_cast<float*>(factors));
}

void ColumnSource::pack(const std::byte* b, std::byte* packed, const Team& team) const {
  constexpr int64_t kPanelsAtOnce = 8;
  const int64_t blocks = along_ ? 1 : cut_.depth_blocks;
  const int64_t parts = pairing_ != nullptr ? cut_.column_blocks : ceil_div(cut_.panels, kPanelsAtOnce);
  team.for_each(cut_.groups * blocks * parts, [&](int64_t index, int64_t /*worker*/) {
    const int64_t group = index / parts / blocks, block = index / parts % blocks;
    const Range panels = share_of(cut_.panels, parts, index % parts), columns = cut_.columns_of(panels);
    if (!along_) {
      return pack_block(b, group, block, panels, packed + panels_offset(group, block, columns.begin),
                        packed + factors_offset(group, block, index % parts));
    }
    for (int64_t j = columns.begin; j < columns.end; ++j) {
      packer_.pack_column(b, group, j, packed + panels_offset(group, 0, j));
    }
  });
}

const float* ColumnSource::open(const std::byte* b, const Blocking::Task& task, int64_t block,
                                std::byte* scratch) const {
  if (cut_.b_source == BSource::block) pack_block(b, task.group, block, task.panels, scratch + factor_bytes_, scratch);
  if (pairing_ == nullptr) return nullptr;
  return reinterpret_cast<const float*>(
      cut_.b_source == BSource::block ? scratch : b + factors_offset(task.group, block, task.column_block));
}

void ColumnSource::point(Tile& tile, const std::byte* b, const Blocking::Task& task, int64_t block, Range columns,
                         int64_t width, std::byte* scratch) const {
  tile.b_step = (along_ ? cut_.depth : width * unit_) * word_;
  tile.panel_pitch = (along_ ? width : stored_depth(block)) * tile.b_step;
  if (cut_.b_source == BSource::whole) {
    tile.b = b + panels_offset(task.group, block, columns.begin);
  } else if (cut_.b_source == BSource::block) {
    tile.b = scratch + factor_bytes_ + (columns.begin - task.panels.begin * cut_.panel) * stored_depth(block) * word_;
  } else if (columns.size() < width * unit_) {
    packer_.pack(b, task.group, cut_.depth_of(block), columns, scratch);
    tile.b = scratch;
  } else {
    const int64_t first = block * cut_.depth_block * c_.b_channel + columns.begin * c_.b_feature;
    tile.b = b + (task.group * c_.b_group + c_.b_origin + first) * word_;
    tile.b_step = (along_ ? c_.b_feature : c_.b_channel) * word_;
    tile.panel_pitch = cut_.panel * c_.b_feature * word_;
  }
}

std::span<const std::byte> ColumnSource::sweep_at(const std::byte* b, const Blocking::Task& task, int64_t block,
                                                  int64_t first) const {
  const Range columns = cut_.columns_of({first, std::min(task.panels.end, first + cut_.sweep)});
  return {b + panels_offset(task.group, block, columns.begin), size_t(columns.size() * stored_depth(block) * word_)};
}

std::span<const std::byte> ColumnSource::sweep_after(const std::byte* b, int64_t index, const Blocking::Task& task,
                                                     int64_t block, int64_t first) const {
  if (cut_.b_source != BSource::whole || (along_ && cut_.depth_blocks > 1)) return {};
  if (first + cut_.sweep < task.panels.end) return sweep_at(b, task, block, first + cut_.sweep);
  if (block + 1 < task.depth_blocks.end) return sweep_at(b, task, block + 1, task.panels.begin);
  if (index + 1 == cut_.tasks()) return {};
  const Blocking::Task next = cut_.task(index + 1);
  return sweep_at(b, next, next.depth_blocks.begin, next.panels.begin);
}

}  // namespace hone::impl::cpu
