#include <cstdlib>
#include <numeric>
#include <optional>

#include "backends/cpu/primitives/access.h"
#include "backends/cpu/primitives/kernel_table.h"
#include "backends/cpu/primitives/map_program.h"
#include "backends/cpu/primitives/step_kernel.h"

namespace hone::impl::cpu::primitives {
namespace {

// The blocks of a map. Columns follow the output's memory. Rows follow that of an input which is transposed, if any is.
class MapBlocks {
 public:
  // A block has at most `most` elements.
  MapBlocks(const Primitive& primitive, int64_t most, int64_t work_each, const Processor& processor)
      : nest_(nest_of(primitive, {0, int64_t(primitive.output.extents.size())}, 0)) {
    const int64_t work = steps_of(nest_) * work_each, threads = threads_for(work, processor);
    columns_ = take_loop(nest_, 0);
    const std::optional<size_t> transposed = transposed_loop(primitive);
    const size_t row_place = transposed ? *transposed : loop_for_rows(nest_, columns_.extent);
    rows_ = take_loop(nest_, row_place);
    // Both sides of a transposed block cover whole cache lines.
    const int64_t least_rows = transposed ? std::min(rows_.extent, kLineOfFloats) : 1;
    const auto shares_within = [&](int64_t blocks) {
      return blocks >= kManyShares * threads ? 1 : threads / std::gcd(blocks, threads);
    };
    const int64_t outer = steps_of(nest_);
    most_.columns = block_size(columns_.extent, most / least_rows, kLineOfFloats,
                               rows_.extent >= threads * least_rows ? 1 : shares_within(outer));
    most_.rows = block_size(rows_.extent, most / most_.columns, transposed ? kLineOfFloats : 1,
                            shares_within(outer * ceil_div(columns_.extent, most_.columns)));
    nest_.insert(nest_.begin() + int64_t(row_place), rows_.in_blocks(most_.rows));
    nest_.insert(nest_.begin(), columns_.in_blocks(most_.columns));
    row_loop_ = row_place + 1;
    shares_ = Shares(steps_of(nest_), work, processor);
  }

  BlockShape most() const { return most_; }
  int64_t row_stride(size_t tensor) const { return rows_.strides[tensor]; }
  int64_t column_stride(size_t tensor) const { return columns_.strides[tensor]; }
  BlockShape extents() const { return {rows_.extent, columns_.extent}; }
  const Shares& shares() const { return shares_; }

  // Calls visit(pointers, shape).
  template <class Visit>
  void for_each(const Pointers& tensors, Range blocks, const Visit& visit) const {
    Cursor cursor(nest_, tensors, blocks.begin);
    for (int64_t left = blocks.size(); left > 0; cursor.advance()) {
      visit(cursor.at(), BlockShape{block_of(rows_.extent, most_.rows, cursor.index(row_loop_)).size(),
                                    block_of(columns_.extent, most_.columns, cursor.index(0)).size()});
      if (--left == 0) return;
    }
  }

 private:
  static constexpr int64_t kLineOfFloats = kCacheLine / sizeof(float);
  // With this many for each thread, it hardly matters that one thread has a block more.
  static constexpr int64_t kManyShares = 8;

  std::optional<size_t> transposed_loop(const Primitive& primitive) const {
    for (size_t id = 1; id <= primitive.inputs.size(); ++id) {
      const int64_t size = bytes_of(primitive.inputs[id - 1].type, 1);
      if (std::abs(columns_.strides[id]) <= size) continue;
      for (size_t loop = 0; loop < nest_.size(); ++loop) {
        if (nest_[loop].strides[id] == size && nest_[loop].extent * columns_.extent >= kLineOfFloats) return loop;
      }
    }
    return std::nullopt;
  }

  Nest nest_;
  Loop rows_, columns_;
  size_t row_loop_;
  BlockShape most_{};
  Shares shares_;
};

class CopyKernel final : public StepKernel {
 public:
  CopyKernel(const Primitive& primitive, const Processor& processor)
      : StepKernel(primitive, processor),
        blocks_(primitive, 2 * kBlockBytes / bytes_of(primitive.output.type, 1), 1, processor),
        copy_(rectangle_copy(processor.isa, bytes_of(primitive.output.type, 1))) {}

 private:
  void run_on(const Pointers& tensors, const Team& team) const override {
    if (tensors[0] == tensors[1]) return;
    blocks_.shares().for_each(team, [&](Range share) {
      blocks_.for_each(tensors, share, [&](const Pointers& at, BlockShape shape) {
        copy_({at[1], blocks_.row_stride(1), blocks_.column_stride(1), at[0], blocks_.row_stride(0),
               blocks_.column_stride(0), shape.rows, shape.columns});
      });
    });
  }

  MapBlocks blocks_;
  RectangleCopy copy_;
};

class MapKernel final : public StepKernel {
 public:
  MapKernel(const MapStep& step, const Primitive& primitive, const Processor& processor)
      : StepKernel(primitive, processor),
        program_(step, primitive, processor.isa),
        inputs_(primitive.inputs.size()),
        buffer_bytes_(
            std::min(kBlockBytes, kScratchBytes / kCacheLine / (int64_t(inputs_) + program_.buffers) * kCacheLine)),
        blocks_(primitive, buffer_bytes_ / program_.widest, program_.work, processor),
        flat_(joins_rows(primitive)) {
    for (size_t id = 0; id <= inputs_; ++id) {
      const Type type = id == 0 ? primitive.output.type : primitive.inputs[id - 1].type;
      accesses_[id] = Access(processor.isa, type, held_as(type), blocks_.row_stride(id), blocks_.column_stride(id),
                             blocks_.most(), flat_ ? Need::flat : Need::any);
    }
  }

 private:
  // The first cache has room for the blocks of the tensors beside this.
  static constexpr int64_t kScratchBytes = 16 << 10;

  // Short rows waste lanes, and spend their time in starting loops. The shortest are joined even if that takes copies.
  // Others are if the only copies are of rows that repeat, such as a bias, since those serve many blocks.
  bool joins_rows(const Primitive& primitive) const {
    constexpr int64_t kShortestRow = 16, kShortRow = 256, kManyBlocks = 8;
    const auto [rows, columns] = blocks_.most();
    if (columns != blocks_.extents().columns) return false;
    if (columns < kShortestRow) return true;
    for (size_t id = 0; id <= inputs_; ++id) {
      const int64_t size = bytes_of(id == 0 ? primitive.output.type : primitive.inputs[id - 1].type, 1);
      if (blocks_.row_stride(id) != 0 && blocks_.row_stride(id) != columns * size) return false;
    }
    return columns < kShortRow && blocks_.extents().rows >= kManyBlocks * rows;
  }

  void run_on(const Pointers& tensors, const Team& team) const override {
    blocks_.shares().for_each(team, [&](Range share) { run_share(tensors, share); });
  }

  void run_share(const Pointers& tensors, Range share) const {
    alignas(kCacheLine) std::byte scratch[kScratchBytes];
    std::byte* const buffers = scratch + int64_t(inputs_) * buffer_bytes_;
    std::array<BlockOperand, MapProgram::kMostValues> values;
    for (size_t i = 0; i < MapProgram::kConstants.size(); ++i) {
      values[MapProgram::kZero + i] = {reinterpret_cast<const std::byte*>(&MapProgram::kConstants[i]), 0, false};
    }
    Pointers last_at{};
    BlockShape last_shape{};
    blocks_.for_each(tensors, share, [&](const Pointers& at, BlockShape shape) {
      for (size_t id = 1; id <= inputs_; ++id) {
        // An input that repeats is still in its buffer.
        if (at[id] == last_at[id] && shape.columns == last_shape.columns && shape.rows <= last_shape.rows) continue;
        values[id - 1] = accesses_[id].read(at[id], shape, scratch + int64_t(id - 1) * buffer_bytes_);
        last_at[id] = at[id];
      }
      last_shape = shape;
      BlockCall call;
      call.rows = flat_ ? 1 : shape.rows;
      call.columns = flat_ ? shape.rows * shape.columns : shape.columns;
      size_t number = MapProgram::kFirstResult;
      for (const MapProgram::Call& each : program_.calls) {
        for (size_t index = 0; index < each.arity; ++index) call.operands[index] = values[each.operands[index]];
        call.to = buffers + each.buffer * buffer_bytes_;
        call.to_pitch = call.columns * each.result_bytes;
        call.a = each.a;
        call.b = each.b;
        if (&each == &program_.calls.back()) accesses_[0].aim(call, at[0], shape, call.to);
        each.kernel(call);
        values[number++] = {call.to, call.to_pitch, true};
      }
      accesses_[0].write(at[0], shape, call.to);
    });
  }

  MapProgram program_;
  size_t inputs_;
  int64_t buffer_bytes_;
  MapBlocks blocks_;
  bool flat_;
  std::array<Access, kMostTensors> accesses_;
};

}  // namespace

std::unique_ptr<Kernel> kernel_for(const MapStep& step, const Primitive& primitive, const Processor& processor) {
  if (step.program.empty()) return std::make_unique<CopyKernel>(primitive, processor);
  return requantizing_or(std::make_unique<MapKernel>(step, primitive, processor), step, primitive, processor);
}

}  // namespace hone::impl::cpu::primitives
