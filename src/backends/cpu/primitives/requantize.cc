// The maps that quantise a tensor, or the sum of two quantised ones. They take one pass in registers.
#include <cmath>
#include <optional>

#include "backends/cpu/microkernels/scaled_sum.h"
#include "backends/cpu/primitives/step_kernel.h"

namespace hone::impl::cpu::primitives {
namespace {

// Each is the uid of an input.
struct QuantizedTerm {
  size_t x, scale = 0, zero = 0;
};

struct Requantization {
  std::vector<QuantizedTerm> terms;
  size_t scale, zero;
  double low = -HUGE_VAL, high = HUGE_VAL;
};

// Reads a program from its end, in the form in which the partitioner writes `quantize` and `dequantize`.
class RequantizationReader {
 public:
  RequantizationReader(const MapStep& step, const Primitive& primitive) : step_(step), inputs_(primitive.inputs) {}

  std::optional<Requantization> read() const {
    const auto sum = operands_of(operand_of_cast(inputs_.size() + step_.program.size() - 1), Function::add);
    const auto rounded = operands_of(sum[0], Function::round);
    const auto [x, scale] = operands_of(rounded[0], Function::div);
    Requantization found{{}, scalar(scale), scalar(operand_of_cast(sum[1]))};
    if (found.scale == 0 || found.zero == 0 || inputs_[found.zero - 1].type != step_.program.back().type)
      return std::nullopt;
    if (x < inputs_.size()) return found.terms.push_back({x + 1}), found;
    size_t value = x;
    if (const auto* activation = function_of<Pointwise>(value);
        activation != nullptr && activation->profile().is_clamp) {
      found.low = activation->profile().low, found.high = activation->profile().high;
      value = instruction(value).operands[0];
    }
    const auto terms = operands_of(value, Function::add);
    for (const size_t term : terms[0] == kNone ? std::span<const size_t>(&value, 1) : terms) {
      const auto [centred, factor] = operands_of(term, Function::mul);
      const auto [integers, zero] = operands_of(centred, Function::sub);
      const size_t tensor = operand_of_cast(integers);
      const QuantizedTerm& added =
          found.terms.emplace_back(QuantizedTerm{tensor + 1, scalar(factor), scalar(operand_of_cast(zero))});
      if (tensor >= inputs_.size() || !is_byte(inputs_[tensor].type) || added.scale == 0 || added.zero == 0)
        return std::nullopt;
      if (inputs_[added.zero - 1].type != inputs_[tensor].type) return std::nullopt;
    }
    return found;
  }

 private:
  static constexpr size_t kNone = SIZE_MAX;

  const MapStep::Instruction& instruction(size_t value) const { return step_.program[value - inputs_.size()]; }

  template <class Kind>
  const Kind* function_of(size_t value) const {
    return value == kNone || value < inputs_.size() ? nullptr : std::get_if<Kind>(&instruction(value).op.function);
  }

  std::array<size_t, 2> operands_of(size_t value, Function function) const {
    const auto* own = function_of<Function>(value);
    if (own == nullptr || *own != function || instruction(value).type != Type::f32) return {kNone, kNone};
    return {instruction(value).operands[0], instruction(value).operands[1]};
  }

  size_t operand_of_cast(size_t value) const {
    return function_of<Cast>(value) != nullptr ? instruction(value).operands[0] : kNone;
  }

  // The uid of an input that has one element, or else 0.
  size_t scalar(size_t value) const {
    if (value >= inputs_.size()) return 0;
    for (size_t axis = 0; axis < inputs_[value].extents.size(); ++axis) {
      if (inputs_[value].extents[axis] > 1 && inputs_[value].strides[axis] != 0) return 0;
    }
    return value + 1;
  }

  const MapStep& step_;
  const std::vector<Strided>& inputs_;
};

class RequantizeKernel final : public StepKernel {
 public:
  RequantizeKernel(Requantization form, ScaledSumKernel kernel, Nest nest, const Primitive& primitive,
                   const Processor& processor, std::unique_ptr<StepKernel> general)
      : StepKernel(primitive, processor),
        form_(std::move(form)),
        kernel_(kernel),
        from_(primitive.inputs[form_.terms[0].x - 1].type),
        to_(primitive.output.type),
        rows_(std::move(nest)),
        row_(take_loop(rows_, 0)),
        lines_(ceil_div(row_.extent, kCacheLine)),
        shares_(steps_of(rows_) * lines_, steps_of(rows_) * row_.extent, processor),
        general_(std::move(general)) {}

 private:
  void run_on(const Pointers& tensors, const Team& team) const override {
    const auto number = [&](size_t id, Type type) { return load_part(type, tensors[id], 0); };
    const double scale = number(form_.scale, Type::f32);
    ScaledSum sum{{}, {float(scale)}, 0, -HUGE_VALF, HUGE_VALF, float(number(form_.zero, to_)), nullptr, 0};
    if (from_ != Type::f32) {
      double bias = 0;
      for (size_t i = 0; i < form_.terms.size(); ++i) {
        const double real_scale = number(form_.terms[i].scale, Type::f32);
        // With stranger scales, the program's own order of operations decides what overflows.
        if (!(scale > 0x1p-60 && scale < 0x1p60 && std::abs(real_scale) < 0x1p50))
          return general_->run_on(tensors, team);
        sum.factors[i] = float(real_scale / scale);
        bias -= sum.factors[i] * number(form_.terms[i].zero, from_);
      }
      sum.bias = float(bias), sum.low = float(form_.low / scale), sum.high = float(form_.high / scale);
    }
    shares_.for_each(team, [&](Range share) { run_lines(sum, tensors, share); });
  }

  void run_lines(ScaledSum sum, const Pointers& tensors, Range lines) const {
    Cursor row(rows_, tensors, lines.begin / lines_);
    for (int64_t line = lines.begin; line < lines.end; line += lines_ - line % lines_, row.advance()) {
      const int64_t first = line % lines_ * kCacheLine;
      for (size_t i = 0; i < form_.terms.size(); ++i) sum.from[i] = row.at()[form_.terms[i].x] + bytes_of(from_, first);
      sum.to = row.at()[0] + first;
      sum.count = std::min(row_.extent - first, (lines.end - line) * kCacheLine);
      kernel_(sum);
    }
  }

  const Requantization form_;
  const ScaledSumKernel kernel_;
  const Type from_, to_;
  Nest rows_;
  const Loop row_;
  const int64_t lines_;  // Of the cache, in a row of the output.
  const Shares shares_;
  const std::unique_ptr<StepKernel> general_;
};

}  // namespace

std::unique_ptr<StepKernel> requantizing_or(std::unique_ptr<StepKernel> general, const MapStep& step,
                                            const Primitive& primitive, const Processor& processor) {
  constexpr int64_t kShortestRow = 16;
  if (!is_byte(primitive.output.type) || step.program.back().type != primitive.output.type) return general;
  std::optional<Requantization> form = RequantizationReader(step, primitive).read();
  Nest nest = nest_of(primitive, {0, std::ssize(primitive.output.extents)}, 0);
  if (!form || nest.empty() || nest[0].extent < kShortestRow || nest[0].strides[0] != 1) return general;
  const Type from = primitive.inputs[form->terms[0].x - 1].type;
  for (const QuantizedTerm& term : form->terms) {
    if (primitive.inputs[term.x - 1].type != from || nest[0].strides[term.x] != bytes_of(from, 1)) return general;
  }
  const ScaledSumKernel kernel = scaled_sum_kernel(processor.isa, from, primitive.output.type, form->terms.size());
  if (kernel == nullptr) return general;
  return std::make_unique<RequantizeKernel>(std::move(*form), kernel, std::move(nest), primitive, processor,
                                            std::move(general));
}

}  // namespace hone::impl::cpu::primitives
