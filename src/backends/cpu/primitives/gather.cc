#include <atomic>
#include <cstring>

#include "backends/cpu/microkernels/bytes.h"
#include "backends/cpu/microkernels/rectangles.h"
#include "backends/cpu/primitives/step_kernel.h"
#include "base/fail.h"

namespace hone::impl::cpu::primitives {
namespace {

class GatherKernel final : public StepKernel {
 public:
  GatherKernel(const Primitive& primitive, const Processor& processor)
      : StepKernel(primitive, processor),
        nest_(nest_of(primitive, {0, int64_t(primitive.output.extents.size())}, 0)),
        element_bytes_(bytes_of(primitive.output.type, 1)),
        extent_(primitive.inputs[0].extents.back()),
        stride_(primitive.inputs[0].strides.back() * element_bytes_),
        index_type_(primitive.inputs[1].type),
        copy_(rectangle_copy(processor.isa, element_bytes_)) {
    const int64_t work = steps_of(nest_);
    if (!nest_.empty() && nest_[0].strides[kIndices] == 0) row_ = take_loop(nest_, 0);
    line_ = take_loop(nest_, 0);
    const bool has_whole_table = is_byte(index_type_) && extent_ == 256 && stride_ == 1 && element_bytes_ == 1;
    if (has_whole_table && row_.extent == 1 && line_.strides[0] == 1 && line_.strides[kIndices] == 1 &&
        line_.strides[kData] == 0)
      look_up_ = lookup_kernel(processor.isa);
    length_ = block_size(line_.extent, kTaskWork / 4 / row_.extent, look_up_ != nullptr ? kCacheLine : 1);
    nest_.insert(nest_.begin(), line_.in_blocks(length_));
    shares_ = Shares(steps_of(nest_), work, processor);
  }

 private:
  static constexpr size_t kData = 1, kIndices = 2;

  void run_on(const Pointers& tensors, const Team& team) const override {
    // Of the indices that are out of range, the first in memory is shown, whichever thread finds one first.
    std::atomic<const std::byte*> wrong = nullptr;
    shares_.for_each(team, [&](Range share) {
      Cursor cursor(nest_, tensors, share.begin);
      for (int64_t block = share.begin; block < share.end; ++block, cursor.advance()) {
        const std::byte* found = gather(cursor.at(), block_of(line_.extent, length_, cursor.index(0)).size());
        const std::byte* known = found != nullptr ? wrong.load() : nullptr;
        while (found != nullptr && (known == nullptr || found < known) && !wrong.compare_exchange_weak(known, found)) {
        }
      }
    });
    if (wrong != nullptr) invalid("gather: index {} is out of range for an axis of size {}", index_at(wrong), extent_);
  }

  int64_t index_at(const std::byte* at) const {
    if (index_type_ == Type::s64) return *reinterpret_cast<const int64_t*>(at);
    return index_type_ == Type::s32 ? *reinterpret_cast<const int32_t*>(at) : int64_t(load_part(index_type_, at, 0));
  }

  // Returns the first index that is out of range, if any is.
  const std::byte* gather(const Pointers& at, int64_t count) const {
    if (look_up_ != nullptr) {
      const auto bytes = [&](size_t id) { return reinterpret_cast<uint8_t*>(at[id]); };
      look_up_(bytes(kData), bytes(kIndices), bytes(0), count);
      return nullptr;
    }
    if (row_.extent > 1) {
      return for_each_index(at, count, [&](std::byte* to, const std::byte* from) {
        copy_({from, 0, row_.strides[kData], to, 0, row_.strides[0], 1, row_.extent});
      });
    }
    if (element_bytes_ <= 2) return element_bytes_ == 1 ? gather_singly<1>(at, count) : gather_singly<2>(at, count);
    return element_bytes_ == 4 ? gather_singly<4>(at, count) : gather_singly<8>(at, count);
  }

  template <size_t kBytes>
  const std::byte* gather_singly(const Pointers& at, int64_t count) const {
    return for_each_index(at, count, [](std::byte* to, const std::byte* from) { std::memcpy(to, from, kBytes); });
  }

  template <class Copy>
  const std::byte* for_each_index(const Pointers at, int64_t count, const Copy& copy) const {
    const int64_t to_step = line_.strides[0], data_step = line_.strides[kData], index_step = line_.strides[kIndices];
    const int64_t extent = extent_, stride = stride_;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index = index_at(at[kIndices] + i * index_step);
      if (index < -extent || index >= extent) return at[kIndices] + i * index_step;
      copy(at[0] + i * to_step, at[kData] + i * data_step + (index < 0 ? index + extent : index) * stride);
    }
    return nullptr;
  }

  Nest nest_;
  Loop row_, line_;  // The elements that one index fetches, and the innermost loop round those.
  int64_t length_;   // How many steps of that a block has.
  int64_t element_bytes_, extent_, stride_;
  Type index_type_;
  RectangleCopy copy_;
  LookupKernel look_up_ = nullptr;  // If bytes choose among 256 bytes.
  Shares shares_;
};

}  // namespace

std::unique_ptr<Kernel> kernel_for(const GatherStep& /*step*/, const Primitive& primitive, const Processor& processor) {
  return std::make_unique<GatherKernel>(primitive, processor);
}

}  // namespace hone::impl::cpu::primitives
