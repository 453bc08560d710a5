#include "backends/cpu/primitives/map_program.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "backends/cpu/primitives/kernel_table.h"

namespace hone::impl::cpu::primitives {
namespace {

// About how many simple kernels take as long as a polynomial's, or a loop over single values.
constexpr int64_t kSlowKernel = 4;

// Consecutive instructions that are stages of clamp((x - centre) * factor + bias) in f32, as those of a batch norm, a
// residual sum or a scaled mask are. One kernel runs them all, so nothing else may use the values between them.
struct AffineChain {
  AffineChain(const MapStep& step, size_t inputs, size_t first) : x(step.program[first].operands[0]) {
    // The next instruction, if it takes the chain's value and may go on with it.
    const auto next = [&]() -> const MapStep::Instruction* {
      if (first + length == step.program.size()) return nullptr;
      const MapStep::Instruction& instruction = step.program[first + length];
      if (is_integer(instruction.type) || instruction.type == Type::f64) return nullptr;
      return length == 0 || uses_of(step, inputs + first + length - 1) == 1 ? &instruction : nullptr;
    };
    const auto value = [&] { return length == 0 ? x : inputs + first + length - 1; };
    constexpr std::array kStages{Function::sub, Function::mul, Function::add};
    for (size_t stage = 0; stage < kStages.size() && next() != nullptr; ++stage) {
      const auto* function = std::get_if<Function>(&next()->op.function);
      if (function == nullptr || *function != kStages[stage]) continue;
      const auto& operands = next()->operands;
      if (operands[0] != value() && (operands[1] != value() || *function == Function::sub)) return;
      others[stage] = operands[operands[0] == value() ? 1 : 0];
      ++length;
    }
    const auto* activation = length > 0 && next() != nullptr ? std::get_if<Pointwise>(&next()->op.function) : nullptr;
    if (activation == nullptr || !activation->profile().is_clamp || next()->operands[0] != value()) return;
    low = activation->profile().low;
    high = activation->profile().high;
    ++length;
  }

  static int64_t uses_of(const MapStep& step, size_t value) {
    int64_t uses = 0;
    for (const MapStep::Instruction& instruction : step.program) {
      const auto* function = std::get_if<Function>(&instruction.op.function);
      const int arity = function != nullptr                                       ? info(*function).arity
                        : std::holds_alternative<Select>(instruction.op.function) ? 3
                                                                                  : 1;
      uses += std::count(instruction.operands.begin(), instruction.operands.begin() + arity, value);
    }
    return uses;
  }

  size_t x, length = 0;
  std::array<std::optional<size_t>, 3> others;  // The centre, the factor and the bias.
  double low = -HUGE_VAL, high = HUGE_VAL;
};

class MapTranslator {
 public:
  struct Value {
    size_t number;
    Type type;
  };

  MapTranslator(MapProgram& program, Isa isa) : program_(program), isa_(isa) {}

  Value translate(const MapStep::Instruction& instruction, const std::vector<Value>& values, bool is_last) {
    const auto operand = [&](size_t index) { return values[instruction.operands[index]]; };
    const auto& op = instruction.op.function;
    const Value x = operand(0);
    if (const auto* function = std::get_if<Function>(&op)) {
      return apply(*function, x, info(*function).arity == 2 ? operand(1) : x, instruction.type);
    }
    if (const auto* activation = std::get_if<Pointwise>(&op)) {
      const BlockKernel kernel = activation_kernel(isa_, activation->function(), held_as(x.type));
      return emit({kernel, {x.number}, 1, activation->a(), activation->b()}, instruction.type,
                  !activation->profile().is_clamp);
    }
    if (std::holds_alternative<Select>(op)) {
      const BlockKernel kernel = select_kernel(isa_, held_as(instruction.type));
      return emit({kernel, {x.number, operand(1).number, operand(2).number}, 3}, instruction.type);
    }
    const Value result = cast(x, std::get<Cast>(op).to);
    return is_last ? result : rounded(result);
  }

  Value translate(const AffineChain& chain, const std::vector<Value>& values, Type type) {
    MapProgram::Call call{fold_kernels(isa_, Type::f32).affine,
                          {values[chain.x].number, MapProgram::kZero, MapProgram::kOne, MapProgram::kMinusZero},
                          4,
                          chain.low,
                          chain.high};
    for (size_t stage = 0; stage < chain.others.size(); ++stage) {
      if (chain.others[stage]) call.operands[1 + stage] = values[*chain.others[stage]].number;
    }
    return emit(call, type);
  }

  Value cast(Value x, Type to) {
    const bool in_floats = held_as(x.type) == Type::f32 && held_as(to) == Type::f32;
    if (x.type == to || (in_floats && (!is_integer(to) || x.type == Type::boolean))) return {x.number, to};
    // Integers wrap round, where a real number would saturate.
    return converted(in_floats && is_integer(x.type) && to != Type::boolean ? converted(x, Type::s64) : x, to);
  }

  // Only a call can give the output.
  Value copied(Value x) {
    const Type held = held_as(x.type);
    const BlockKernel kernel =
        held == Type::f32 ? activation_kernel(isa_, Activation::none, held) : cast_kernel(isa_, held, held);
    return emit({kernel, {x.number}, 1}, x.type);
  }

 private:
  Value emit(MapProgram::Call call, Type type, bool is_slow = false) {
    call.result_bytes = bytes_of(held_as(type), 1);
    program_.calls.push_back(call);
    program_.widest = std::max(program_.widest, call.result_bytes);
    program_.work += is_slow || held_as(type) != Type::f32 ? kSlowKernel : 1;
    return {MapProgram::kFirstResult + program_.calls.size() - 1, type};
  }

  Value converted(Value x, Type to) {
    return emit({cast_kernel(isa_, held_as(x.type), to), {x.number}, 1, info(to).lowest, info(to).highest}, to);
  }

  Value rounded(Value x) {
    if (x.type != Type::f16 && x.type != Type::bf16) return x;
    return emit({float_kernels(isa_).round_to(x.type), {x.number}, 1}, x.type);
  }

  Value apply(Function function, Value x, Value y, Type type) {
    const FunctionInfo& row = info(function);
    const bool wraps = row.signature == Signature::numbers && is_integer(type) && type != Type::s64;
    if (wraps && held_as(type) != Type::s64) {
      x = converted(x, Type::s64);
      y = row.arity == 2 ? converted(y, Type::s64) : x;
    }
    const Value result =
        emit({function_kernel(isa_, function, held_as(x.type)), {x.number, y.number}, size_t(row.arity)},
             wraps ? Type::s64 : type, row.signature == Signature::reals);
    return wraps ? converted(result, type) : result;
  }

  MapProgram& program_;
  Isa isa_;
};

// A result never takes the buffer of its own operand, whose elements may have another size.
void assign_buffers(MapProgram& program) {
  std::array<size_t, MapProgram::kMostValues> last_use{};
  for (size_t index = 0; index < program.calls.size(); ++index) {
    const MapProgram::Call& call = program.calls[index];
    for (size_t operand = 0; operand < call.arity; ++operand) last_use[call.operands[operand]] = index;
  }
  std::array<size_t, MapProgram::kMostValues> free_from{};
  for (size_t index = 0; index < program.calls.size(); ++index) {
    int64_t buffer = 0;
    while (free_from[buffer] > index) ++buffer;
    free_from[buffer] = last_use[MapProgram::kFirstResult + index] + 1;
    program.calls[index].buffer = buffer;
    program.buffers = std::max(program.buffers, buffer + 1);
  }
}

}  // namespace

MapProgram::MapProgram(const MapStep& step, const Primitive& primitive, Isa isa) {
  const size_t inputs = primitive.inputs.size();
  MapTranslator translator(*this, isa);
  std::vector<MapTranslator::Value> values;
  values.reserve(inputs + step.program.size());
  calls.reserve(step.program.size() + 1);
  for (const Strided& input : primitive.inputs) {
    values.push_back({values.size(), input.type});
    widest = std::max(widest, bytes_of(held_as(input.type), 1));
  }
  const Type output = primitive.output.type;
  for (size_t index = 0; index < step.program.size(); ++index) {
    const MapStep::Instruction& instruction = step.program[index];
    if (const AffineChain chain(step, inputs, index); chain.length > 1) {
      index += chain.length - 1;
      const MapTranslator::Value result = translator.translate(chain, values, step.program[index].type);
      values.insert(values.end(), chain.length, result);
      continue;
    }
    // Storing the output rounds it anyway.
    const bool is_last = index + 1 == step.program.size() && instruction.type == output;
    values.push_back(translator.translate(instruction, values, is_last));
  }
  const MapTranslator::Value result = translator.cast(values.back(), output);
  if (calls.empty() || result.number != kFirstResult + calls.size() - 1) translator.copied(result);
  assign_buffers(*this);
}

}  // namespace hone::impl::cpu::primitives
