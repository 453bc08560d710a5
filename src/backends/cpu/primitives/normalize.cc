#include <cmath>
#include <cstring>

#include "backends/cpu/primitives/kernel_table.h"
#include "backends/cpu/primitives/sets.h"

namespace hone::impl::cpu::primitives {
namespace {

// Two passes over a tile find a centre and a factor for each set, and a third applies them.
class NormalizeKernel final : public StepKernel {
 public:
  NormalizeKernel(const NormalizeStep& step, const Primitive& primitive, const Processor& processor)
      : StepKernel(primitive, processor),
        step_(step),
        isa_(processor.isa),
        held_(held_as(primitive.output.type)),
        value_bytes_(bytes_of(held_, 1)),
        inputs_(primitive.inputs.size()),
        sets_(primitive, primitive.output.extents.size() - step.axes, held_, true, processor),
        kernels_(fold_kernels(isa_, held_)),
        sum_(sets_.folder(Fold::sum)),
        max_(sets_.folder(Fold::max)),
        deviations_(sets_.folder(Fold::deviations)),
        squares_(sets_.folder(Fold::squares)),
        set_size_(held_, double(sets_.set_size())),
        epsilon_(held_, step.epsilon),
        zero_(held_, -0.0),
        one_(held_, 1),
        activate_(step.activation == Activation::none ? nullptr
                                                      : activation_kernel(isa_, step.activation.function(), held_)) {}

 private:
  using Kind = NormalizeStep::Kind;
  using Tile = Sets::Tile;

  // The blocks of a tile's input. Where there is only one, it is converted once for all passes.
  class Input {
   public:
    explicit Input(const Sets& sets) : sets_(sets) {}

    BlockOperand operator()(const Pointers& at, BlockShape shape, std::byte* buffer) const {
      if (!sets_.has_one_block()) return sets_.access(1).read(at[1], shape, buffer);
      if (only_.data == nullptr) only_ = sets_.access(1).read(at[1], shape, kept_);
      return only_;
    }

   private:
    alignas(kCacheLine) mutable std::byte kept_[kBlockBytes];
    const Sets& sets_;
    mutable BlockOperand only_{};
  };

  void run_on(const Pointers& tensors, const Team& team) const override {
    const bool is_softmax = step_.kind == Kind::softmax || step_.kind == Kind::log_softmax;
    sets_.for_each_tile(tensors, team, [&](const Tile& tile) { is_softmax ? softmax(tile) : standardize(tile); });
  }

  void update(Function function, const Tile& tile, SetValues& values, const BlockOperand& second = {}) const {
    update_row(function_kernel(isa_, function, held_), values.data, tile.size, second);
  }

  BlockOperand read(size_t tensor, const Pointers& at, BlockShape shape, std::byte* buffer) const {
    return sets_.access(tensor).read(at[tensor], shape, buffer);
  }

  // Calls a kernel on the operands, and returns the results: in the output if `in_output`, or else in the buffer.
  BlockOperand compute(BlockKernel kernel, BlockCall& call, const Pointers& at, BlockShape shape, std::byte* buffer,
                       bool in_output) const {
    call.rows = shape.rows;
    call.columns = shape.columns;
    call.to = buffer;
    call.to_pitch = shape.columns * value_bytes_;
    if (in_output) sets_.access(0).aim(call, at[0], shape, buffer);
    kernel(call);
    return {call.to, call.to_pitch, true};
  }

  void finish(BlockKernel kernel, BlockCall& call, const Pointers& at, BlockShape shape) const {
    alignas(kCacheLine) std::byte results[kBlockBytes];
    call.a = -HUGE_VAL;
    call.b = HUGE_VAL;
    call.operands[0] = compute(kernel, call, at, shape, results, true);
    if (activate_ != nullptr) {
      call.a = step_.activation.a();
      call.b = step_.activation.b();
      activate_(call);
    }
    sets_.access(0).write(at[0], shape, results);
  }

  // They include epsilon.
  void find_variances(const Tile& tile, const Input& input, const SetValues& means, SetValues& variances) const {
    sets_.fold(tile, squares_, &means, variances, input);
    update(Function::div, tile, variances, set_size_.operand());
    update(Function::add, tile, variances, epsilon_.operand());
  }

  // A sum's rounding errors follow the size of the mean. Where that is large beside the spread, as in a flat part of an
  // image, they would be magnified, and so the mean of the deviations is added.
  template <class T>
  void refine(const Tile& tile, const Input& input, SetValues& means, SetValues& variances) const {
    T* mean = reinterpret_cast<T*>(means.data);
    const T* variance = reinterpret_cast<const T*>(variances.data);
    const auto is_large = [&](int64_t set) { return mean[set] * mean[set] > 4 * variance[set]; };
    int64_t set = 0;
    while (set < tile.size && !is_large(set)) ++set;
    if (set == tile.size) return;
    SetValues deviations;
    sets_.fold(tile, deviations_, &means, deviations, input);
    for (; set < tile.size; ++set) {
      if (is_large(set)) mean[set] += reinterpret_cast<const T*>(deviations.data)[set] / T(sets_.set_size());
    }
    find_variances(tile, input, means, variances);
  }

  void standardize(const Tile& tile) const {
    const Input input(sets_);
    SetValues means, factors;
    if (step_.kind == Kind::layer) {
      sets_.fold(tile, sum_, nullptr, means, input);
      update(Function::div, tile, means, set_size_.operand());
    } else {
      std::memset(means.data, 0, tile.size * value_bytes_);
    }
    find_variances(tile, input, means, factors);
    if (step_.kind == Kind::layer) {
      held_ == Type::f32 ? refine<float>(tile, input, means, factors) : refine<double>(tile, input, means, factors);
    }
    update(Function::rsqrt, tile, factors);
    sets_.for_each_block(tile, [&](const Pointers& at, BlockShape shape, std::byte* buffer) {
      alignas(kCacheLine) std::byte scale[kBlockBytes], bias[kBlockBytes];
      BlockCall call;
      call.operands = {input(at, shape, buffer), sets_.operand(means), sets_.operand(factors),
                       inputs_ > 2 ? read(3, at, shape, bias) : zero_.operand(),
                       inputs_ > 1 ? read(2, at, shape, scale) : one_.operand()};
      finish(inputs_ > 1 ? kernels_.scaled_affine : kernels_.affine, call, at, shape);
    });
  }

  void softmax(const Tile& tile) const {
    const Input input(sets_);
    SetValues maxima, sums;
    sets_.fold(tile, max_, nullptr, maxima, input);
    // Until their sum is known, the exponentials wait in the output or in a buffer. If neither can hold them, they are
    // computed again.
    const bool in_output = step_.kind == Kind::softmax && sets_.access(0).is_direct();
    alignas(kCacheLine) std::byte kept[kBlockBytes];
    const auto exponentials = [&](const Pointers& at, BlockShape shape, std::byte* buffer) {
      alignas(kCacheLine) std::byte converted[kBlockBytes];
      BlockCall call;
      call.operands[0] = input(at, shape, converted);
      call.operands[1] = sets_.operand(maxima);
      return compute(kernels_.exp_below, call, at, shape, sets_.has_one_block() ? kept : buffer, in_output);
    };
    sets_.fold(tile, sum_, nullptr, sums, exponentials);
    if (step_.kind == Kind::softmax) {
      update(Function::reciprocal, tile, sums);
    } else {
      update(Function::log, tile, sums);
      update(Function::neg, tile, sums);
    }
    sets_.for_each_block(tile, [&](const Pointers& at, BlockShape shape, std::byte* buffer) {
      BlockCall call;
      if (step_.kind == Kind::log_softmax) {
        call.operands = {input(at, shape, buffer), sets_.operand(maxima), one_.operand(), sets_.operand(sums)};
        return finish(kernels_.affine, call, at, shape);
      }
      call.operands[0] = in_output               ? read(0, at, shape, buffer)
                         : sets_.has_one_block() ? BlockOperand{kept, shape.columns * value_bytes_, true}
                                                 : exponentials(at, shape, buffer);
      call.operands[1] = sets_.operand(sums);
      finish(function_kernel(isa_, Function::mul, held_), call, at, shape);
    });
  }

  NormalizeStep step_;
  Isa isa_;
  Type held_;
  int64_t value_bytes_;
  size_t inputs_;
  Sets sets_;
  const FoldKernels& kernels_;
  Sets::Folder sum_, max_, deviations_, squares_;
  HeldNumber set_size_, epsilon_, zero_, one_;
  BlockKernel activate_;
};

}  // namespace

std::unique_ptr<Kernel> kernel_for(const NormalizeStep& step, const Primitive& primitive, const Processor& processor) {
  return std::make_unique<NormalizeKernel>(step, primitive, processor);
}

}  // namespace hone::impl::cpu::primitives
