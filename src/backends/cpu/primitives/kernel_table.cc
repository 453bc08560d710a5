#include "backends/cpu/primitives/kernel_table.h"

#include <bit>
#include <cstring>
#include <utility>

#include "backends/cpu/primitives/scalars.h"
#include "base/fail.h"

namespace hone::impl::cpu::primitives {
namespace {

using scalars::Whole;

template <class T>
class RowReader {
 public:
  RowReader(const BlockOperand& operand, int64_t row)
      : data_(reinterpret_cast<const T*>(operand.data + row * operand.pitch)), step_(operand.varies ? 1 : 0) {}
  T operator[](int64_t column) const { return data_[column * step_]; }

 private:
  const T* data_;
  int64_t step_;
};

template <class To, class... From, size_t... kIndex, class Formula>
void map_singly(const BlockCall& call, std::index_sequence<kIndex...>, const Formula& formula) {
  const auto map_row = [&, columns = call.columns](To* to, RowReader<From>... from) {
    for (int64_t j = 0; j < columns; ++j) to[j] = To(formula(from[j]...));
  };
  for (int64_t r = 0; r < call.rows; ++r) {
    map_row(reinterpret_cast<To*>(call.to + r * call.to_pitch), RowReader<From>(call.operands[kIndex], r)...);
  }
}

template <class To, class... From, class Formula>
void map_singly(const BlockCall& call, const Formula& formula) {
  map_singly<To, From...>(call, std::index_sequence_for<From...>(), formula);
}

template <Function kFunction, class T>
void function_singly(const BlockCall& call) {
  using To = std::conditional_t<info(kFunction).signature == Signature::comparison, float, T>;
  if constexpr (info(kFunction).arity == 1) {
    map_singly<To, T>(call, [](T x) { return scalars::function_of<kFunction>(x, x); });
  } else {
    map_singly<To, T, T>(call, [](T x, T y) { return scalars::function_of<kFunction>(x, y); });
  }
}

template <Function kFunction, class T>
constexpr BlockKernel function_if_defined() {
  constexpr Signature kSignature = info(kFunction).signature;
  if constexpr (kSignature == Signature::logic || (kSignature == Signature::reals && std::is_same_v<T, Whole>)) {
    return nullptr;
  } else {
    return function_singly<kFunction, T>;
  }
}

#define HONE_KERNEL(name, ...) function_if_defined<Function::name, T>(),
template <class T>
constexpr std::array<BlockKernel, kFunctions.size()> kSingleFunctions{HONE_FUNCTION_TABLE(HONE_KERNEL)};
#undef HONE_KERNEL

template <Activation kFunction>
void activation_singly(const BlockCall& call) {
  map_singly<double, double>(call, [&](double x) { return scalars::activation_of(kFunction, x, call.a, call.b); });
}

template <class T>
void select_singly(const BlockCall& call) {
  map_singly<T, float, T, T>(call, [](float condition, T p, T q) { return condition != 0 ? p : q; });
}

// The value passes through the type Via.
template <class From, class Via, class To>
void cast_singly(const BlockCall& call) {
  map_singly<To, From>(call, [](From x) { return scalars::cast<Via>(x); });
}

template <class From>
BlockKernel cast_from(Type to) {
  if (to == Type::f64) return cast_singly<From, double, double>;
  if (to == Type::s64) return cast_singly<From, int64_t, int64_t>;
  if (to == Type::s32) return cast_singly<From, int32_t, int64_t>;
  if (to == Type::s8) return cast_singly<From, int8_t, float>;
  if (to == Type::u8) return cast_singly<From, uint8_t, float>;
  return to == Type::boolean ? cast_singly<From, bool, float> : cast_singly<From, float, float>;
}

// Rounds to the neighbour whose last bit is set, after which rounding to 16 bits is as if it were the only rounding.
template <class From>
void round_to_odd(const BlockCall& call) {
  map_singly<float, From>(call, [](From given) {
    const auto x = double(given);
    const auto nearest = float(x);
    if (nearest == x || std::isnan(x)) return nearest;
    return std::bit_cast<float>((std::bit_cast<uint32_t>(nearest) - (std::abs(nearest) > std::abs(x) ? 1 : 0)) | 1U);
  });
}

template <Function kFunction, bool kAcross>
void fold_integers(const BlockCall& call) {
  auto* results = reinterpret_cast<Whole*>(call.to);
  for (int64_t r = 0; r < call.rows; ++r) {
    const RowReader<Whole> row(call.operands[0], r);
    for (int64_t j = 0; j < call.columns; ++j) {
      Whole& result = results[kAcross ? j : r];
      result = (kAcross ? r : j) == 0 ? row[j] : scalars::function_of<kFunction>(result, row[j]);
    }
  }
}

template <bool kAcross>
constexpr std::array<BlockKernel, 4> kIntegerFolds{
    fold_integers<Function::add, kAcross>, fold_integers<Function::max, kAcross>, fold_integers<Function::min, kAcross>,
    fold_integers<Function::mul, kAcross>};

}  // namespace

BlockKernel function_kernel(Isa isa, Function function, Type held) {
  const auto& kernels = held == Type::f32   ? float_kernels(isa).functions
                        : held == Type::f64 ? kSingleFunctions<double>
                                            : kSingleFunctions<Whole>;
  const BlockKernel kernel = kernels[static_cast<size_t>(function)];
  if (kernel == nullptr) fail(Status::unsupported, "the CPU has no {} of {}", info(function).name, name(held));
  return kernel;
}

BlockKernel activation_kernel(Isa isa, Activation function, Type held) {
#define HONE_KERNEL(name, ...) activation_singly<Activation::name>,
  constexpr BlockKernel kOfDoubles[]{HONE_POINTWISE_TABLE(HONE_KERNEL)};
#undef HONE_KERNEL
  return held == Type::f32 ? float_kernels(isa).activation(function) : kOfDoubles[static_cast<size_t>(function)];
}

BlockKernel select_kernel(Isa isa, Type held) {
  if (held == Type::f32) return float_kernels(isa).select;
  return held == Type::f64 ? select_singly<double> : select_singly<int64_t>;
}

BlockKernel cast_kernel(Isa isa, Type held, Type to) {
  if (held == Type::f32) {
    if (to == Type::boolean) return float_kernels(isa).is_not_zero;
    return to == Type::s8 || to == Type::u8 ? float_kernels(isa).cut : cast_from<float>(to);
  }
  if (to == Type::f16 || to == Type::bf16) return held == Type::f64 ? round_to_odd<double> : round_to_odd<int64_t>;
  return held == Type::f64 ? cast_from<double>(to) : cast_from<int64_t>(to);
}

BlockKernel load_kernel(Isa isa, Type stored, Type held) {
  if (stored_as(stored) == held) return nullptr;
  if (held == Type::f32) return float_kernels(isa).widen(stored);
  if (stored == Type::s32) return cast_singly<int32_t, int64_t, int64_t>;
  if (stored == Type::s8) return cast_singly<int8_t, int64_t, int64_t>;
  return stored == Type::u8 ? cast_singly<uint8_t, int64_t, int64_t> : cast_singly<uint8_t, bool, int64_t>;
}

BlockKernel store_kernel(Isa isa, Type held, Type stored) {
  if (stored_as(stored) == held) return nullptr;
  if (held == Type::f32) return float_kernels(isa).narrow(stored);
  return stored == Type::s32 ? cast_singly<int64_t, int32_t, int32_t> : cast_singly<int64_t, uint8_t, uint8_t>;
}

BlockKernel fold_kernel(Isa isa, Fold fold, Type held, bool across) {
  const auto index = static_cast<size_t>(fold);
  if (held == Type::s64) return (across ? kIntegerFolds<true> : kIntegerFolds<false>).at(index);
  return (across ? fold_kernels(isa, held).across : fold_kernels(isa, held).along).at(index);
}

}  // namespace hone::impl::cpu::primitives
