// The loops that generated depthwise kernels share: over tiles, over passes, and over the lines of the filter.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "backends/cpu/microkernels/strips.h"
#include "backends/cpu/microkernels/x86/values.h"

namespace hone::impl::cpu::x86 {

// Bodies may use rax, rcx, rdx and r12 to r14. Outside the loop over lines, they may also use r15.
class StripLoops {
 public:
  using Body = std::function<void()>;

  StripLoops(Assembler& code, const StripShape& shape, int64_t d_bytes);

  int width() const { return int(ceil_div(s_.groups, s_.vector_groups)); }
  int64_t filter_lines() const { return s_.b_vector / (s_.taps * s_.channels * code_.lanes()); }
  bool has_passes() const { return s_.channels > 1 || s_.features > 1; }
  int groups_in(int v) const { return int(block_of(s_.groups, s_.vector_groups, v).size()); }
  // A member of the Strip.
  Address field(size_t offset) const;
  // They hold the tile's first of each, as in Sums.
  const Address& column() const { return column_; }
  const Address& channel() const { return channel_; }

  // It also prefetches, and copies the windows. With `may_repeat`, the body may be emitted twice.
  void for_each_tile(bool may_repeat, const Body& body);
  // `between` comes before each pass but the first.
  void for_each_pass(const Body& body, const Body& between = {});
  // The body is told how many lines to take, which is `most` for as long as there are so many.
  void for_each_line(int most, const std::function<void(int)>& body);

  // The shuffle of the pass at hand, and that of the first.
  Address shuffle() const;
  Address first_shuffle() const;
  // These two find one of the lines at hand, for input() and weight(). They may put it into the spare register.
  RegExp locate_inputs(const Reg64& spare, int line);
  RegExp locate_weights(const Reg64& spare, int line);
  // Input j of the window, for vector v of the tile. It is not yet shuffled.
  Value input(const RegExp& line, int v, int64_t j);
  // Where it lies in the given tensor.
  RegExp place_of_input(const RegExp& line, int v, int64_t j) const;
  Address weight(const RegExp& line, int v, int64_t tap) const;

 private:
  Address own_copy(size_t offset);
  Value given_input(const RegExp& line, int v, int64_t j);
  RegExp copied_input(const RegExp& line, int v, int64_t j) const;
  int64_t copied_line_bytes() const { return width() * s_.reach() * code_.vector_bytes(); }
  void loop_over_tiles(const Body& body);
  void copy_windows();
  void prefetch(const Address& next, int64_t lines, int64_t pixels, int64_t pitch, int64_t bytes, bool in_order);

  Assembler& code_;
  const StripShape& s_;
  const int64_t a_bytes_, d_bytes_;
  const Reg64 strip_ = code_.rdi, a_ = code_.rsi, b_ = code_.r8, tiles_left_ = code_.r9, line_ = code_.r10,
              pass_b_ = code_.r11, passes_left_ = code_.rbx, shuffle_ = code_.rbp, copy_ = code_.r15;
  const Address column_, channel_;
  // While the loop over lines is unrolled, the first of those at hand. Each line of the input then has a register that
  // the loops over lines and passes would otherwise use.
  std::optional<int> unrolled_;
  const std::array<Reg64, 3> unrolled_inputs_{line_, passes_left_, shuffle_};
};

}  // namespace hone::impl::cpu::x86
