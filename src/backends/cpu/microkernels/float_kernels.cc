#include "backends/cpu/microkernels/blocks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/float_kernels.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {
namespace float_vocabulary {

template <Function kFunction>
HWY_INLINE Value function_of(Value x, [[maybe_unused]] Value y) {
  // It hides the activations' exp, which is faster and less exact.
  [[maybe_unused]] const auto exp = [](Value p) HONE_INLINE_LAMBDA { return precise_exp(p); };
#define HONE_FORMULA(name, arity, signature, formula) \
  if constexpr (kFunction == Function::name) return formula;
  HONE_FUNCTION_TABLE(HONE_FORMULA)  // NOLINT(misc-redundant-expression): x == x tells a number from NaN.
#undef HONE_FORMULA
}

}  // namespace float_vocabulary

namespace {

// Only what networks spend their time in is unrolled.
constexpr Unroll unroll_of(Function function) {
  if (function == Function::add || function == Function::sub || function == Function::mul) return Unroll::quads;
  return function == Function::exp || function == Function::erf ? Unroll::pairs : Unroll::none;
}

template <Function kFunction>
void apply_function(const BlockCall& call) {
  using float_vocabulary::function_of;
  constexpr Unroll kUnroll = unroll_of(kFunction);
  if constexpr (info(kFunction).arity == 1) {
    map_block<float, 1, kUnroll>(call, [](Floats x) HONE_INLINE_LAMBDA { return function_of<kFunction>(x, x).v; });
  } else {
    map_block<float, 2, kUnroll, kFunction == Function::mul ? 0b10 : 0>(
        call, [](Floats x, Floats y) HONE_INLINE_LAMBDA { return function_of<kFunction>(x, y).v; });
  }
}

template <Activation kFunction>
void apply_activation(const BlockCall& call) {
  const auto a = float(call.a), b = float(call.b);
  map_block<float, 1, Unroll::pairs>(call, [&](Floats x) HONE_INLINE_LAMBDA { return pointwise(kFunction, x, a, b); });
}

BlockKernel activation_kernel(Activation function) {
#define HONE_KERNEL(name, ...) apply_activation<Activation::name>,
  constexpr BlockKernel kKernels[]{HONE_POINTWISE_TABLE(HONE_KERNEL)};
#undef HONE_KERNEL
  return kKernels[static_cast<size_t>(function)];
}

void select_floats(const BlockCall& call) {
  map_block<float, 3, Unroll::quads>(call, [](Floats condition, Floats p, Floats q) HONE_INLINE_LAMBDA {
    return hn::IfThenElse(hn::Eq(condition, all(0)), q, p);
  });
}

HWY_INLINE Floats truth_of(Floats x) { return hn::IfThenZeroElse(hn::Eq(x, all(0)), all(1)); }

void is_not_zero(const BlockCall& call) {
  map_block<float, 1>(call, [](Floats x) HONE_INLINE_LAMBDA { return truth_of(x); });
}

void cut_floats(const BlockCall& call) {
  const Floats low = all(float(call.a)), high = all(float(call.b));
  map_block<float, 1>(call, [&](Floats x) HONE_INLINE_LAMBDA {
    const Floats within = clamp(hn::IfThenElseZero(hn::Eq(x, x), x), low, high);
    return hn::ConvertTo(Tag<float>(), hn::ConvertTo(Tag<int32_t>(), within));
  });
}

template <Type kType>
void round_floats(const BlockCall& call) {
  map_block<float, 1>(call, [](Floats x) HONE_INLINE_LAMBDA {
    uint16_t halves[kLanes<float>];
    store_as<float>(x, kType, halves, 0, kLanes<float>);
    return load_as<float>(kType, halves, 0, kLanes<float>);
  });
}

BlockKernel rounding_kernel(Type type) {
  return type == Type::f16 ? round_floats<Type::f16> : round_floats<Type::bf16>;
}

template <Type kFrom, Type kTo>
void convert_block(const BlockCall& call) {
  const auto stored = [](Type type) { return type == Type::boolean ? Type::u8 : type; };
  for (int64_t r = 0; r < call.rows; ++r) {
    const std::byte* from = call.operands[0].data + r * call.operands[0].pitch;
    std::byte* to = call.to + r * call.to_pitch;
    cover_with_vectors<float>(
        call.columns,
        [&](int64_t j, int64_t count) HONE_INLINE_LAMBDA {
          const Floats x = load_as<float>(stored(kFrom), from, j, count);
          return kFrom == Type::boolean ? truth_of(x) : x;
        },
        [&](Floats x, int64_t j, int64_t count) HONE_INLINE_LAMBDA { store_as<float>(x, stored(kTo), to, j, count); });
  }
}

BlockKernel widening_kernel(Type type) {
  if (type == Type::f16) return convert_block<Type::f16, Type::f32>;
  if (type == Type::bf16) return convert_block<Type::bf16, Type::f32>;
  if (type == Type::s8) return convert_block<Type::s8, Type::f32>;
  return type == Type::u8 ? convert_block<Type::u8, Type::f32> : convert_block<Type::boolean, Type::f32>;
}

BlockKernel narrowing_kernel(Type type) {
  if (type == Type::f16) return convert_block<Type::f32, Type::f16>;
  if (type == Type::bf16) return convert_block<Type::f32, Type::bf16>;
  return type == Type::s8 ? convert_block<Type::f32, Type::s8> : convert_block<Type::f32, Type::u8>;
}

const FloatKernels& all_float_kernels() {
#define HONE_KERNEL(name, ...) apply_function<Function::name>,
  static constexpr FloatKernels kKernels{{HONE_FUNCTION_TABLE(HONE_KERNEL)},
                                         activation_kernel,
                                         select_floats,
                                         is_not_zero,
                                         cut_floats,
                                         rounding_kernel,
                                         widening_kernel,
                                         narrowing_kernel};
#undef HONE_KERNEL
  return kKernels;
}

}  // namespace
}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

const FloatKernels& float_kernels(Isa isa) { return HONE_FOR_ISA(isa, all_float_kernels)(); }

}  // namespace hone::impl::cpu
#endif
