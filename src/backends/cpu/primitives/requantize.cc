// The maps that quantise a tensor, or the sum or the product of a quantised one and another. They take one pass in
// registers.
#include <cmath>
#include <optional>

#include "backends/cpu/microkernels/bytes.h"
#include "backends/cpu/primitives/step_kernel.h"

namespace hone::impl::cpu::primitives {
namespace {

// Each is the uid of an input, or 0. A term of f32 has no scale and no zero point.
struct QuantizedTerm {
  size_t x = 0, scale = 0, zero = 0;

  bool is_real() const { return scale == 0; }
};

struct Requantization {
  QuantizedTerm a, b, result;
  bool multiplies = false, is_b_scalar = false;
  double low = -HUGE_VAL, high = HUGE_VAL;

  ByteFormula formula() const {
    if (b.x == 0 || is_b_scalar) return a.is_real() ? ByteFormula::quotient : ByteFormula::scaled;
    return multiplies ? ByteFormula::product : ByteFormula::sum;
  }
};

// Reads a program from its end, in the form in which the partitioner writes `quantize` and `dequantize`.
class RequantizationReader {
 public:
  RequantizationReader(const MapStep& step, const Primitive& primitive) : step_(step), inputs_(primitive.inputs) {}

  std::optional<Requantization> read() const {
    const auto sum = operands_of(operand_of_cast(inputs_.size() + step_.program.size() - 1), Function::add);
    const auto rounded = operands_of(sum[0], Function::round);
    const auto [x, scale] = operands_of(rounded[0], Function::div);
    Requantization found;
    found.result = {0, scalar(scale), scalar(operand_of_cast(sum[1]))};
    if (found.result.scale == 0 || !is_of_output_type(found.result.zero)) return std::nullopt;
    size_t value = x;
    if (const auto* activation = function_of<Pointwise>(value);
        activation != nullptr && activation->profile().is_clamp) {
      found.low = activation->profile().low, found.high = activation->profile().high;
      value = instruction(value).operands[0];
    }
    found.a = term_of(value);
    if (found.a.x != 0) return found.a.is_real() && value != x ? std::nullopt : std::optional(found);
    found.multiplies = operands_of(value, Function::add)[0] == kNone;
    const auto [left, right] = operands_of(value, found.multiplies ? Function::mul : Function::add);
    found.a = term_of(left), found.b = term_of(right);
    if (found.a.is_real()) std::swap(found.a, found.b);
    if (found.a.is_real() || found.b.x == 0) return std::nullopt;
    found.is_b_scalar = found.b.is_real() && scalar(found.b.x - 1) != 0;
    return found;
  }

 private:
  static constexpr size_t kNone = SIZE_MAX;

  bool is_of_output_type(size_t id) const { return id != 0 && inputs_[id - 1].type == step_.program.back().type; }

  // It has no x unless the value is an input of f32, or one that is dequantised.
  QuantizedTerm term_of(size_t value) const {
    if (value < inputs_.size()) return {inputs_[value].type == Type::f32 ? value + 1 : 0};
    const auto [centred, factor] = operands_of(value, Function::mul);
    const auto [integers, zero] = operands_of(centred, Function::sub);
    const size_t tensor = operand_of_cast(integers);
    const QuantizedTerm term{tensor < inputs_.size() ? tensor + 1 : 0, scalar(factor), scalar(operand_of_cast(zero))};
    return term.scale != 0 && is_of_output_type(term.x) && is_of_output_type(term.zero) ? term : QuantizedTerm{};
  }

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
  RequantizeKernel(const Requantization& form, Nest nest, const Primitive& primitive, const Processor& processor,
                   std::unique_ptr<StepKernel> general)
      : StepKernel(primitive, processor),
        form_(form),
        type_(primitive.output.type),
        kernel_(byte_kernel(processor.isa, form_.formula(), type_, form_.b.is_real())),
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

  // Nothing if the numbers are so far apart that the program's own order of operations decides what overflows, or
  // what a zero point cancels.
  std::optional<BytePass> pass_with(const Pointers& tensors) const {
    constexpr double kLargestFactor = 64;
    const auto real_in = [&](size_t id) { return id == 0 ? 1 : load_part(Type::f32, tensors[id], 0); };
    const auto zero_of = [&](const QuantizedTerm& term) {
      return term.is_real() ? 0 : load_part(type_, tensors[term.zero], 0);
    };
    const auto is_tame = [](double scale) { return scale > 0x1p-36 && scale < 0x1p36; };
    const auto& [a, b, result, multiplies, is_b_scalar, low, high] = form_;
    const double scale = real_in(result.scale), of_a = real_in(a.scale), of_b = real_in(is_b_scalar ? b.x : b.scale);
    BytePass pass{};
    pass.from_pitches = {rows_.strides[a.x], rows_.strides[b.x]};
    pass.to_pitch = rows_.strides[0];
    pass.zero = float(zero_of(result));
    pass.factors = {float(scale)}, pass.low = -HUGE_VALF, pass.high = HUGE_VALF;
    if (a.is_real()) return pass;
    if (!is_tame(scale) || !is_tame(of_a) || !is_tame(std::abs(of_b))) return std::nullopt;
    pass.low = float(low / scale), pass.high = float(high / scale);
    pass.factors = {float(of_a * (multiplies ? of_b : 1) / scale), float(of_b / scale)};
    if (form_.formula() == ByteFormula::product) {
      pass.offsets = {-float(zero_of(a)), -float(zero_of(b))};
      return pass;
    }
    const double added = is_b_scalar && !multiplies ? of_b / scale : -pass.factors[1] * zero_of(b);
    pass.offsets = {float(added - pass.factors[0] * zero_of(a))};
    const bool cancels =
        std::abs(pass.factors[0]) > kLargestFactor || (!b.is_real() && std::abs(pass.factors[1]) > kLargestFactor);
    return cancels ? std::nullopt : std::optional(pass);
  }

  // It takes whole rows together, and those at the ends of the share in part.
  void run_lines(BytePass pass, const Pointers& tensors, Range lines) const {
    for (int64_t line = lines.begin; line < lines.end;) {
      const int64_t column = line % lines_ * kCacheLine, row = line / lines_ % rows_.extent, left = lines.end - line;
      const Cursor plane(planes_, tensors, line / lines_ / rows_.extent);
      const auto start_of = [&](size_t id) {
        return plane.at()[id] + row * rows_.strides[id] + column * columns_.strides[id];
      };
      pass.from = {start_of(form_.a.x), start_of(form_.b.x)};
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
  const auto is_adjacent = [&](size_t id) { return nest[0].strides[id] == bytes_of(primitive.inputs[id - 1].type, 1); };
  if (!is_adjacent(form->a.x) || (form->b.x != 0 && !form->is_b_scalar && !is_adjacent(form->b.x))) return general;
  return std::make_unique<RequantizeKernel>(*form, std::move(nest), primitive, processor, std::move(general));
}

}  // namespace hone::impl::cpu::primitives
