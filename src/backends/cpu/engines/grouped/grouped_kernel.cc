// A product with grouped weights. A is first copied into blocks, and then each task takes its panels one by one.
#include <fmt/format.h>

#include <cstring>

#include "backends/cpu/engines/grouped/grouped.h"
#include "backends/cpu/machine/cache_lines.h"
#include "backends/cpu/microkernels/epilogue.h"
#include "backends/cpu/microkernels/movers.h"
#include "ops/point.h"

namespace hone::impl::cpu {
namespace {

class GroupedKernel final : public CpuKernel {
 public:
  GroupedKernel(const Problem& problem, const Machine& machine, const GroupedBlocking& blocking, const Team& team)
      : CpuKernel(team),
        problem_(problem),
        shape_(problem.gemm),
        blocking_(blocking),
        a_(tensor_of(problem, uid::a)),
        b_(tensor_of(problem, uid::b)),
        d_(tensor_of(problem, uid::d)),
        kernels_(grouped_kernels(machine.isa)),
        tiles_(grouped_tiles(problem, machine, blocking.rounds_a)),
        movers_(movers(machine.isa)),
        output_(problem, Type::f32, machine.isa),
        format_(grouped_format(problem, machine)),
        lowest_(int32_t(info(problem.type_b).lowest)),
        band_rows_(blocking.rows == 0
                       ? 0
                       : ceil_div(blocking.tiles, blocking.bands) * ceil_div(blocking.rows, blocking.tiles)),
        run_columns_(ceil_div(blocking.panels, blocking.runs) * blocking.width) {
    Regions scratch, workspace;
    scratch.add(kFloat * std::max(band_rows_ * run_columns_, blocking.blocks * blocking.block_terms));
    scales_at_ = scratch.add(kFloat * shape_.groups() * blocking.width);
    offsets_at_ = scratch.add(shape_.offset ? kFloat * shape_.groups() * blocking.width : 0);
    rows_at_ = scratch.add(band_rows_ * int64_t{sizeof(int64_t)});
    scratch_pitch_ = scratch.size() + kPrefetchGap;
    workspace.add(blocking.threads * scratch_pitch_);
    blocks_at_ = workspace.add(blocking.rows * blocking.blocks * blocking.block_bytes);
    packed_at_ = workspace.add(problem.const_b ? 0 : int64_t(constant_size(uid::b)));
    workspace_ = workspace.size();
  }

  size_t workspace_size() const override { return workspace_; }
  std::string constant_format() const override { return format_; }
  size_t constant_size(int64_t /*uid*/) const override { return blocking_.panels * blocking_.panel_bytes; }
  void pack_b(const std::byte* b, std::byte* packed) const override { pack_on(team(), b, packed); }

  void run_on(const Launch& launch, const Team& whole_team) const override {
    const GroupedBlocking& b = blocking_;
    if (b.rows == 0) return;
    const Team team = whole_team.limited_to(b.threads);
    std::byte* const workspace = launch.workspace.pointer();
    const auto tensor = [&](int64_t id) { return uses(problem_, id) ? launch.tensors[id].pointer() : nullptr; };
    if (!problem_.const_b) pack_on(team, tensor(uid::b), workspace + packed_at_);

    constexpr int64_t kTaskTerms = 1 << 14;  // So that a task repays its hand-off.
    const int64_t tasks = std::min(b.tiles, ceil_div(b.rows * shape_.k, kTaskTerms));
    team.for_each(tasks, [&](int64_t task, int64_t worker) {
      const Range own = share_of(b.tiles, tasks, task);
      for (int64_t tile = own.begin; tile < own.end; ++tile)
        copy_rows(tensor(uid::a), b.rows_of(tile), workspace + blocks_at_, workspace + worker * scratch_pitch_);
    });

    Output output = output_;
    output.bias = tensor(uid::bias), output.scale = tensor(uid::scale), output.c = tensor(uid::c);
    output.d = tensor(uid::d), output.pre_act = tensor(uid::pre_act);
    const Factors factors{workspace + blocks_at_, problem_.const_b ? tensor(uid::b) : workspace + packed_at_,
                          tensor(uid::group_scale), tensor(uid::group_offset)};
    team.for_each(b.bands * b.runs, [&](int64_t task, int64_t worker) {
      multiply(factors, share_of(b.tiles, b.bands, task / b.runs), share_of(b.panels, b.runs, task % b.runs), output,
               workspace + worker * scratch_pitch_);
    });
  }

 private:
  struct Factors {
    const std::byte *blocks, *codes, *scales, *offsets;
  };

  int64_t row_in(const Tensor& tensor, int64_t row) const {
    return offset_of(tensor, row / shape_.m, {0, 0, row % shape_.m});
  }

  // The codes of one column from `term` on, as a lane holds them. Those beyond B only meet zeros of A.
  uint32_t word_of(const std::byte* b, int64_t column, int64_t term) const {
    const int width = bits(b_.type);
    const int64_t start = b_.channel_offset(column), step = b_.dims[Tensor::kRow].stride;
    uint32_t word = 0;
    if (step == 1 && term + 32 / width <= shape_.k && start * width % 8 == 0) {
      std::memcpy(&word, b + (start + term) * width / 8, sizeof word);
    } else {
      for (int i = 0; i < 32 / width && term + i < shape_.k; ++i) {
        const int64_t bit = (start + (term + i) * step) * width;
        word |= (uint32_t(b[bit / 8]) >> bit % 8 & ((1U << width) - 1)) << i * width;
      }
    }
    if (lowest_ < 0) word ^= width == 4 ? 0x88888888U : 0x80808080U;
    if (width == 8) return word;
    const auto spread = [](uint32_t four) {
      four = (four | four << 8U) & 0x00FF00FFU;
      return (four | four << 4U) & 0x0F0F0F0FU;
    };
    return spread(word & 0xFFFFU) | spread(word >> 16U) << 4U;
  }

  void pack_on(const Team& team, const std::byte* b, std::byte* packed) const {
    const int64_t width = blocking_.width, terms = 32 / bits(b_.type), words = blocking_.panel_bytes / 4 / width;
    team.for_each(blocking_.panels, [&](int64_t panel, int64_t /*worker*/) {
      auto* const to = reinterpret_cast<uint32_t*>(packed + panel * blocking_.panel_bytes);
      for (int64_t lane = 0; lane < width; ++lane) {
        const int64_t column = panel * width + lane;
        for (int64_t i = 0; i < words; ++i)
          to[i * width + lane] = column < shape_.n ? word_of(b, column, i * terms) : 0;
      }
    });
  }

  // Into the blocks of one tile, by way of a row of floats.
  void copy_rows(const std::byte* a, Range rows, std::byte* blocks, std::byte* scratch) const {
    const GroupedBlocking& b = blocking_;
    const int64_t element = bytes_of(a_.type, 1), step = a_.dims[Tensor::kChannel].stride;
    auto* const line = reinterpret_cast<float*>(scratch);
    const bool is_readable = a_.type == Type::f32 && step == 1 && shape_.k % b.block_terms == 0;
    std::fill(line + shape_.k, line + b.blocks * b.block_terms, 0);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const std::byte* const from = a + row_in(a_, row) * element;
      if (!is_readable) {
        movers_.convert(
            step == 1 ? Move{from, 0, line, 0, 1, shape_.k} : Move{from, step * element, line, kFloat, shape_.k, 1},
            a_.type, Type::f32, 0);
      }
      const float* const values = is_readable ? reinterpret_cast<const float*>(from) : line;
      std::byte* const to = blocks + (rows.begin * b.blocks + row - rows.begin) * b.block_bytes;
      if (b.rounds_a) {
        kernels_.round_row(values, b.blocks, b.block_terms, zero(), reinterpret_cast<Int8Block*>(to), rows.size());
      } else {
        movers_.copy({values, b.block_bytes, to, rows.size() * b.block_bytes, b.blocks, b.block_bytes});
      }
    }
  }

  int32_t zero() const { return int32_t(problem_.zero_b) - lowest_; }

  // The scales or the offsets of a panel, with those of each group side by side.
  const float* transposed(const std::byte* numbers, Range columns, std::byte* to) const {
    const int64_t groups = shape_.groups(), pitch = kFloat * blocking_.width;
    if (numbers == nullptr) return nullptr;
    if (columns.size() < blocking_.width) std::memset(to, 0, groups * pitch);
    movers_.transpose({numbers + columns.begin * groups * kFloat, groups * kFloat, to, pitch, columns.size(), groups},
                      kFloat);
    return reinterpret_cast<const float*>(to);
  }

  void multiply(const Factors& factors, Range tiles, Range panels, const Output& output, std::byte* scratch) const {
    const GroupedBlocking& b = blocking_;
    const Range rows{b.rows_of(tiles.begin).begin, b.rows_of(tiles.end - 1).end};
    auto* const sums = reinterpret_cast<float*>(scratch);
    const int64_t column_bytes = kFloat * shape_.groups();
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const Range columns = block_of(shape_.n, b.width, panel);
      GroupedTile work{.a = nullptr,
                       .codes = factors.codes + panel * b.panel_bytes,
                       .scales = transposed(factors.scales, columns, scratch + scales_at_),
                       .offsets = transposed(factors.offsets, columns, scratch + offsets_at_),
                       .blocks = b.blocks,
                       .blocks_of_a_group = ceil_div(shape_.group, b.block_terms),
                       .zero = zero(),
                       .block_terms = int32_t(b.block_terms),
                       .sums = nullptr,
                       .pitch = run_columns_,
                       .ahead = factors.scales + columns.end * column_bytes,
                       .bytes_ahead = std::min(b.width, shape_.n - columns.end) * column_bytes / b.blocks};
      for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
        const Range own = b.rows_of(tile);
        work.a = factors.blocks + own.begin * b.blocks * b.block_bytes;
        work.sums = sums + (own.begin - rows.begin) * run_columns_ + (panel - panels.begin) * b.width;
        tiles_[own.size() - 1](work);
        work.bytes_ahead = 0;
      }
    }
    auto* const places = reinterpret_cast<int64_t*>(scratch + rows_at_);
    for (int64_t row = rows.begin; row < rows.end; ++row) places[row - rows.begin] = row_in(d_, row);
    const int64_t first = panels.begin * b.width;
    output.finish(
        {sums, run_columns_, rows.size(), std::min(panels.end * b.width, shape_.n) - first, places, first, first});
  }

  const Problem problem_;
  const GemmShape shape_;
  const GroupedBlocking blocking_;
  const Tensor a_, b_, d_;
  const GroupedKernels& kernels_;
  const std::array<GroupedKernels::Kernel, kMostGroupedRows>& tiles_;
  const Movers& movers_;
  const Output output_;
  const std::string format_;
  const int32_t lowest_;  // Of B's type. Packing takes it off, so that all codes are unsigned.
  const int64_t band_rows_, run_columns_;
  int64_t scales_at_, offsets_at_, rows_at_, scratch_pitch_, blocks_at_, packed_at_, workspace_;
};

}  // namespace

std::string grouped_format(const Problem& problem, const Machine& machine) {
  return problem.const_b ? fmt::format("{}-{}/grouped", name(machine.isa), name(problem.type_b))
                         : std::string(kPlainFormat);
}

std::unique_ptr<Kernel> make_grouped_kernel(const Problem& problem, const Machine& machine,
                                            const GroupedBlocking& blocking, const Team& team) {
  return std::make_unique<GroupedKernel>(problem, machine, blocking, team);
}

}  // namespace hone::impl::cpu
