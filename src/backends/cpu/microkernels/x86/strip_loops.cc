#include "backends/cpu/microkernels/x86/strip_loops.h"

#include <bit>
#include <utility>

namespace hone::impl::cpu::x86 {

StripLoops::StripLoops(Assembler& code, const StripShape& shape, int64_t d_bytes)
    : code_(code),
      s_(shape),
      a_bytes_(bytes_of(shape.type_a, 1)),
      d_bytes_(d_bytes),
      column_(own_copy(offsetof(Strip, column))),
      channel_(own_copy(offsetof(Strip, channel))) {}

Address StripLoops::field(size_t offset) const { return code_.qword[strip_ + offset]; }

Address StripLoops::own_copy(size_t offset) {
  const Address copy = code_.qword[code_.local()];
  code_.mov(code_.rax, field(offset));
  code_.mov(copy, code_.rax);
  return copy;
}

// Looping over the lines of a small filter would take a tenth of the instructions. So a row that meets them all, as
// most do, gets a loop over tiles in which they are unrolled.
void StripLoops::for_each_tile(bool may_repeat, const Body& body) {
  constexpr int64_t kSmallFilter = 9;
  code_.mov(a_, field(offsetof(Strip, a)));
  code_.mov(b_, field(offsetof(Strip, b)));
  code_.mov(tiles_left_, field(offsetof(Strip, tiles)));
  Label at_an_edge, done;
  const int64_t lines = filter_lines();
  if (!has_passes() && lines <= std::ssize(unrolled_inputs_) && lines * s_.taps <= kSmallFilter && may_repeat) {
    code_.mov(code_.rcx, field(offsetof(Strip, lines)));
    code_.lea(code_.rax, code_.ptr[code_.rcx + lines * sizeof(FilterLine)]);
    code_.cmp(code_.rax, field(offsetof(Strip, lines_end)));
    code_.jne(at_an_edge);
    for (int64_t line = 0; line < lines; ++line) {
      code_.mov(unrolled_inputs_[line],
                code_.ptr[code_.rcx + line * sizeof(FilterLine) + offsetof(FilterLine, a_offset)]);
      code_.add(unrolled_inputs_[line], a_);
    }
    unrolled_ = 0;
    loop_over_tiles(body);
    unrolled_.reset();
    code_.jmp(done);
  }
  code_.L(at_an_edge);
  loop_over_tiles(body);
  code_.L(done);
}

void StripLoops::loop_over_tiles(const Body& body) {
  const int64_t columns = s_.groups * s_.features, a_tile = s_.groups * s_.channels * a_bytes_;
  Label next;
  if (s_.lines_ahead > 0) {
    const Address next_a = own_copy(offsetof(Strip, next_a)), next_d = own_copy(offsetof(Strip, next_d));
    code_.L(next);
    prefetch(next_a, s_.lines_ahead, s_.new_inputs(), s_.a_pitch * a_bytes_, a_tile, s_.a_in_order);
    prefetch(next_d, 1, s_.pixels, s_.d_pitch * d_bytes_, columns * d_bytes_, s_.d_in_order);
  } else {
    code_.L(next);
  }
  if (s_.copies) copy_windows();
  body();
  code_.add(column_, uint32_t(columns));
  code_.add(channel_, uint32_t(columns));
  for (int64_t line = 0; line < (unrolled_ ? filter_lines() : 1); ++line)
    code_.add(unrolled_ ? unrolled_inputs_[line] : a_, uint32_t(a_tile));
  code_.add(b_, uint32_t(width() * s_.b_vector * 4));
  code_.dec(tiles_left_);
  code_.jnz(next);
}

void StripLoops::prefetch(const Address& next, int64_t lines, int64_t pixels, int64_t pitch, int64_t bytes,
                          bool in_order) {
  if (in_order) bytes *= std::exchange(pixels, 1);
  Label skip;
  code_.mov(code_.rax, next);
  code_.add(next, uint32_t(bytes));
  // Of the tiles that share their cache lines, only the first prefetches.
  if (const uint64_t sharing = std::bit_floor(uint64_t(kCacheLine / bytes)); sharing > 1) {
    code_.test(code_.al, uint32_t(kCacheLine - kCacheLine / sharing));
    code_.jnz(skip);
  }
  for (int64_t line = 0; line < lines; ++line) {
    if (line > 0) code_.add(code_.rax, field(offsetof(Strip, line_bytes)));
    for (int64_t j = 0; j < pixels; ++j) {
      for (int64_t at = 0; at < bytes; at += kCacheLine) code_.prefetcht0(code_.ptr[code_.rax + j * pitch + at]);
    }
  }
  code_.L(skip);
}

void StripLoops::copy_windows() {
  for_each_line(1, [&](int /*lines*/) {
    code_.mov(code_.rcx, code_.ptr[line_ + offsetof(FilterLine, a_offset)]);
    code_.add(code_.rcx, a_);
    for (int64_t j = s_.inputs.begin; j < s_.inputs.end; ++j) {
      if (j % s_.stride >= s_.taps) continue;  // A stride that is longer than the filter skips some inputs.
      for (int v = 0; v < width(); ++v)
        code_.vmovups(code_.ptr[copied_input(copy_, v, j)], in_register(code_, given_input(code_.rcx, v, j)).reg());
    }
  });
}

void StripLoops::for_each_pass(const Body& body, const Body& between) {
  if (!has_passes()) return body();
  code_.mov(pass_b_, b_);
  Label next, start;
  code_.mov(passes_left_, s_.channels);
  code_.lea(shuffle_, first_shuffle());
  if (between) code_.jmp(start);
  code_.L(next);
  if (between) between();
  code_.L(start);
  body();
  code_.add(pass_b_, uint32_t(s_.taps * code_.vector_bytes()));
  code_.add(shuffle_, code_.vector_bytes());
  code_.dec(passes_left_);
  code_.jnz(next);
}

void StripLoops::for_each_line(int most, const std::function<void(int)>& body) {
  if (unrolled_) {
    for (unrolled_ = 0; *unrolled_ < filter_lines(); *unrolled_ += most)
      body(std::min(most, int(filter_lines()) - *unrolled_));
    return;
  }
  code_.mov(line_, field(offsetof(Strip, lines)));
  if (s_.copies) code_.mov(copy_, field(offsetof(Strip, copies)));
  for (int lines = most; lines > 0; --lines) {
    const auto compare_last_with_end = [&] {
      if (lines > 1) code_.lea(code_.rax, code_.ptr[line_ + (lines - 1) * sizeof(FilterLine)]);
      code_.cmp(lines > 1 ? code_.rax : line_, field(offsetof(Strip, lines_end)));
    };
    Label next, done;
    compare_last_with_end();
    code_.jae(done);
    code_.L(next);
    body(lines);
    code_.add(line_, uint32_t(lines * sizeof(FilterLine)));
    if (s_.copies) code_.add(copy_, uint32_t(lines * copied_line_bytes()));
    compare_last_with_end();
    code_.jb(next);
    code_.L(done);
  }
}

Address StripLoops::shuffle() const { return code_.ptr[shuffle_]; }

Address StripLoops::first_shuffle() const {
  return code_.constant(std::as_bytes(std::span(s_.shuffles, s_.channels * code_.lanes())));
}

RegExp StripLoops::locate_inputs(const Reg64& spare, int line) {
  if (unrolled_) return unrolled_inputs_[*unrolled_ + line];
  if (s_.copies) return copy_ + line * copied_line_bytes();
  code_.mov(spare, code_.ptr[line_ + line * sizeof(FilterLine) + offsetof(FilterLine, a_offset)]);
  code_.add(spare, a_);
  return spare;
}

RegExp StripLoops::locate_weights(const Reg64& spare, int line) {
  if (unrolled_) return b_ + (*unrolled_ + line) * s_.taps * code_.vector_bytes();
  code_.mov(spare, code_.ptr[line_ + line * sizeof(FilterLine) + offsetof(FilterLine, b_offset)]);
  code_.add(spare, has_passes() ? pass_b_ : b_);
  return spare;
}

RegExp StripLoops::place_of_input(const RegExp& line, int v, int64_t j) const {
  return line + (j * s_.a_pitch + v * s_.vector_groups * s_.channels) * a_bytes_;
}

Value StripLoops::given_input(const RegExp& line, int v, int64_t j) {
  Value input = load_elements(code_, place_of_input(line, v, j), s_.type_a, groups_in(v) * int(s_.channels));
  return s_.zero_a != 0 ? std::move(input) - double(s_.zero_a) : std::move(input);
}

RegExp StripLoops::copied_input(const RegExp& line, int v, int64_t j) const {
  return line + (v * s_.reach() + j) * code_.vector_bytes();
}

Value StripLoops::input(const RegExp& line, int v, int64_t j) {
  return s_.copies ? Value(code_, code_.ptr[copied_input(line, v, j)]) : given_input(line, v, j);
}

Address StripLoops::weight(const RegExp& line, int v, int64_t tap) const {
  return code_.ptr[line + (v * s_.b_vector + tap * code_.lanes()) * 4];
}

}  // namespace hone::impl::cpu::x86
