// Tensors with random strides, and runs of a primitive on every instruction set of the CPU, in fenced memory.
#pragma once

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "engine/primitive.h"

namespace hone::impl::primitive_test {

using Index = std::vector<int64_t>;

class Draw {
 public:
  explicit Draw(uint64_t seed) : engine_(seed) {}

  int64_t between(int64_t least, int64_t most) { return least + int64_t(engine_() % uint64_t(most - least + 1)); }
  bool one_in(int64_t cases) { return between(1, cases) == 1; }
  double real(double least, double most) { return least + (most - least) * double(engine_() >> 11U) * 0x1p-53; }
  template <class T>
  T of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, int64_t(choices.size()) - 1)];
  }
  Type real_type() { return of({Type::f32, Type::f32, Type::f32, Type::f64, Type::f16, Type::bf16}); }
  Type any_type() { return one_in(2) ? real_type() : of({Type::s64, Type::s32, Type::s8, Type::u8, Type::boolean}); }
  // Short and long ones, on both sides of the vectors' lengths. Now and then they are enough for several threads.
  Extents extents(int64_t rank);

 private:
  std::mt19937_64 engine_;
};

void for_each_index(const Extents& extents, const std::function<void(const Index&)>& visit);

// What a random layout may do, beside putting the axes in any order and leaving gaps.
enum class Freedom { none, repeats, repeats_and_reverses };

struct HostTensor {
  // Without gaps, and with the last axis innermost.
  HostTensor(Type type, const Extents& extents);
  HostTensor(Type type, const Extents& extents, const Extents& strides);
  HostTensor(Type type, const Extents& extents, Draw& draw, Freedom freedom);

  int64_t offset(const Index& index) const;
  double get(const Index& index) const { return load_part(layout.type, bytes.data(), offset(index)); }
  void set(const Index& index, double value) { store_part(layout.type, bytes.data(), offset(index), value); }
  // Exact for s64 too. Other integers wrap round.
  int64_t whole(const Index& index) const;
  void set_whole(const Index& index, int64_t value);
  // The gaps are filled too.
  void fill(const std::function<double()>& value);

  Strided layout;
  int64_t origin = 0;  // The element at index 0.
  std::vector<std::byte> bytes;
};

// Says whether an element is near enough to the one that is wanted.
using Judge = std::function<bool(double got, double wanted)>;
// Both are NaN, or they are equal, or they differ by at most `units` of the type's rounding, relative to the larger of
// `scale` and the wanted value.
Judge within(Type type, double units, double scale = 0);

// The first fault on any instruction set, or nothing. Each runs twice: with the fences before the tensors, and, on the
// caller's threads in reverse, with the fences after them. Both runs must give the same bits, and leave the gaps alone.
// Without a judge, the bytes must be those that are wanted. In place, the output is bound to the first input.
std::string fault_of(const PrimitiveKind& kind, const std::vector<HostTensor>& inputs, const HostTensor& wanted,
                     const Judge& judge = {}, bool in_place = false);

}  // namespace hone::impl::primitive_test
