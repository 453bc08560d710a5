// The maps that quantise a tensor, or the sum or the product of two quantised ones. They take one pass in registers.
#include <cmath>
#include <optional>

#include "backends/cpu/microkernels/bytes.h"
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
  ByteFormula formula = ByteFormula::quotient;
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
    auto terms = operands_of(value, Function::add);
    found.formula = ByteFormula::sum;
    if (terms[0] == kNone) {
      terms = operands_of(value, Function::mul);
      found.formula = scalar(terms[1]) != 0 ? ByteFormula::scaled : ByteFormula::product;
    }
    for (const size_t term : found.formula == ByteFormula::scaled ? std::span<const size_t>(&value, 1) : terms) {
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
  RequantizeKernel(Requantization form, Nest nest, const Primitive& primitive, const Processor& processor,
                   std::unique_ptr<StepKernel> general)
      : StepKernel(primitive, processor),
        form_(std::move(form)),
        type_(primitive.output.type),
        kernel_(byte_kernel(processor.isa, form_.formula, type_)),
        planes_(std::move(nest)),
        columns_(take_loop(planes_, 0)),
        rows_(take_loop(planes_, 0)),
        lines_(ceil_div(columns_.extent, kCacheLine)),
        shares_(steps_of(planes_) * rows_.extent * lines_, steps_of(planes_) * rows_.extent * columns_.extent,
                processor),
        general_(std::move(general)) {}

 private:
  void run_on(const Pointers& tensors, const Team& team) const override {
    const std::optional<BytePass> pass = pass_with(tensors);
    if (!pass) return general_->run_on(tensors, team);
    shares_.for_each(team, [&](Range share) { run_lines(*pass, tensors, share); });
  }

  // Nothing if the scales are so strange that the program's own order of operations decides what overflows.
  std::optional<BytePass> pass_with(const Pointers& tensors) const {
    const auto scale_in = [&](size_t id) { return load_part(Type::f32, tensors[id], 0); };
    const auto zero_in = [&](size_t id) { return load_part(type_, tensors[id], 0); };
    const auto is_tame = [](double scale) { return scale > 0x1p-36 && scale < 0x1p36; };
    const QuantizedTerm &a = form_.terms.front(), &b = form_.terms.back();
    const double scale = scale_in(form_.scale);
    BytePass pass{};
    pass.from_pitches = {rows_.strides[a.x], rows_.strides[b.x]};
    pass.to_pitch = rows_.strides[0];
    pass.zero = float(zero_in(form_.zero));
    pass.factors = {float(scale)}, pass.low = -HUGE_VALF, pass.high = HUGE_VALF;
    if (form_.formula == ByteFormula::quotient) return pass;
    if (!is_tame(scale) || !is_tame(scale_in(a.scale)) || !is_tame(scale_in(b.scale))) return std::nullopt;
    pass.low = float(form_.low / scale), pass.high = float(form_.high / scale);
    if (form_.formula == ByteFormula::product) {
      pass.factors = {float(scale_in(a.scale) * scale_in(b.scale) / scale)};
      pass.offsets = {-float(zero_in(a.zero)), -float(zero_in(b.zero))};
    } else {
      pass.factors = {float(scale_in(a.scale) / scale),
                      form_.formula == ByteFormula::sum ? float(scale_in(b.scale) / scale) : 0};
      pass.offsets = {-float(pass.factors[0] * zero_in(a.zero) + pass.factors[1] * zero_in(b.zero))};
    }
    return pass;
  }

  // It takes whole rows together, and those at the ends of the share in part.
  void run_lines(BytePass pass, const Pointers& tensors, Range lines) const {
    for (int64_t line = lines.begin; line < lines.end;) {
      const int64_t column = line % lines_ * kCacheLine, row = line / lines_ % rows_.extent, left = lines.end - line;
      const Cursor plane(planes_, tensors, line / lines_ / rows_.extent);
      const auto start_of = [&](size_t id) {
        return plane.at()[id] + row * rows_.strides[id] + column * columns_.strides[id];
      };
      pass.from = {start_of(form_.terms.front().x), start_of(form_.terms.back().x)};
      pass.to = start_of(0);
      pass.rows = column == 0 ? std::clamp<int64_t>(left / lines_, 1, rows_.extent - row) : 1;
      pass.columns = std::min(columns_.extent - column, left * kCacheLine);
      kernel_(pass);
      line += pass.rows * ceil_div(pass.columns, kCacheLine);
    }
  }

  const Requantization form_;
  const Type type_;
  const ByteKernel kernel_;
  Nest planes_;
  const Loop columns_, rows_;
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
  const Type from = form->formula == ByteFormula::quotient ? Type::f32 : primitive.output.type;
  for (const QuantizedTerm& term : form->terms) {
    if (primitive.inputs[term.x - 1].type != from || nest[0].strides[term.x] != bytes_of(from, 1)) return general;
  }
  return std::make_unique<RequantizeKernel>(std::move(*form), std::move(nest), primitive, processor,
                                            std::move(general));
}

}  // namespace hone::impl::cpu::primitives
