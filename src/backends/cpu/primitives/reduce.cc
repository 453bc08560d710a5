#include <cmath>
#include <cstring>

#include "backends/cpu/primitives/kernel_table.h"
#include "backends/cpu/primitives/sets.h"

namespace hone::impl::cpu::primitives {
namespace {

Fold fold_of(Reduction kind) {
  if (kind == Reduction::max || kind == Reduction::min) return kind == Reduction::max ? Fold::max : Fold::min;
  return kind == Reduction::product ? Fold::product : Fold::sum;
}

// The result for a set without elements.
std::array<std::byte, 8> empty_result(Reduction kind, Type type, Type held) {
  const Fold fold = fold_of(kind);
  double value = fold == Fold::product ? 1 : 0;
  if (fold == Fold::max) value = is_integer(type) ? info(type).lowest : -HUGE_VAL;
  if (fold == Fold::min) value = is_integer(type) ? info(type).highest : HUGE_VAL;
  std::array<std::byte, 8> bytes{};
  store_part(held, bytes.data(), 0, value);
  constexpr int64_t kHighest = INT64_MAX;  // No double holds it.
  if (fold == Fold::min && type == Type::s64) std::memcpy(bytes.data(), &kHighest, sizeof kHighest);
  return bytes;
}

class ReduceKernel final : public StepKernel {
 public:
  ReduceKernel(Reduction kind, const Primitive& primitive, Type held, const Processor& processor)
      : StepKernel(primitive, processor),
        sets_(primitive, primitive.output.extents.size(), held, false, processor),
        folder_(sets_.folder(fold_of(kind))),
        divide_(kind == Reduction::mean ? function_kernel(processor.isa, Function::div, held) : nullptr),
        set_size_(held, double(sets_.set_size())),
        output_(processor.isa, primitive.output.type, held, 0, sets_.stride(0), {1, SetValues::kBytes}, Need::varying),
        empty_(empty_result(kind, primitive.output.type, held)),
        value_bytes_(bytes_of(held, 1)) {}

 private:
  void run_on(const Pointers& tensors, const Team& team) const override {
    sets_.for_each_tile(tensors, team, [&](const Sets::Tile& tile) {
      SetValues results;
      if (sets_.set_size() > 0) {
        sets_.fold(tile, folder_, nullptr, results, [&](const Pointers& at, BlockShape shape, std::byte* buffer) {
          return sets_.access(1).read(at[1], shape, buffer);
        });
      } else {
        for (int64_t i = 0; i < tile.size; ++i)
          std::memcpy(results.data + i * value_bytes_, empty_.data(), value_bytes_);
      }
      if (divide_ != nullptr) update_row(divide_, results.data, tile.size, set_size_.operand());
      output_.write_from(tile.at[0], {1, tile.size}, results.data);
    });
  }

  Sets sets_;
  Sets::Folder folder_;
  BlockKernel divide_;
  HeldNumber set_size_;
  Access output_;
  std::array<std::byte, 8> empty_;
  int64_t value_bytes_;
};

}  // namespace

std::unique_ptr<Kernel> kernel_for(const ReduceStep& step, const Primitive& primitive, const Processor& processor) {
  const Type type = primitive.output.type;
  const bool may_wrap = is_integer(type) && step.kind != Reduction::max && step.kind != Reduction::min;
  return std::make_unique<ReduceKernel>(step.kind, primitive, may_wrap ? Type::s64 : held_as(type), processor);
}

}  // namespace hone::impl::cpu::primitives
