#include "backends/cpu/microkernels/x86/strip_generator.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "backends/cpu/microkernels/x86/finish.h"

namespace hone::impl::cpu::x86 {
namespace {

int xp(const char* name) {
  const char* v = getenv("XP");
  return v && strstr(v, name);
}  // XP

class StripGenerator : public Assembler {
 public:
  StripGenerator(const StripShape& shape, const Epilogue& epilogue, Isa isa)
      : Assembler(isa),
        s_(shape),
        epilogue_(epilogue),
        width_(int(ceil_div(shape.groups, shape.vector_groups))),
        a_bytes_(bytes_of(shape.type_a, 1)),
        d_bytes_(shape.gradient ? 4 : epilogue.element_bytes) {}

  MachineCode generate() {
    const int64_t columns = s_.groups * s_.features;
    mov(a_, field(offsetof(Strip, a)));
    mov(b_, field(offsetof(Strip, b)));
    mov(tiles_, field(offsetof(Strip, tiles)));
    const Address column = own_copy(offsetof(Strip, column)), channel = own_copy(offsetof(Strip, channel));
    const Address next_a = own_copy(offsetof(Strip, next_a)), next_d = own_copy(offsetof(Strip, next_d));
    Label tile;
    L(tile);
    if (s_.lines_ahead > 0) prefetch_tile(next_a, next_d);
    if (s_.copies) copy_windows();
    start_tile(column);
    take_passes();
    if (!s_.gradient) {
      finish_tile(*this, epilogue_,
                  {width_, int(columns), field(offsetof(Strip, output)), column, channel, std::nullopt, s_.d_pitch},
                  std::move(held_));
      add(channel, uint32_t(columns));
    }
    add(column, uint32_t(columns));
    add(a_, uint32_t(s_.groups * s_.channels * a_bytes_));
    add(b_, uint32_t(width_ * s_.b_vector * 4));
    dec(tiles_);
    jnz(tile);
    return finish();
  }

 private:
  Address field(size_t offset) const { return qword[strip_ + offset]; }

  Address own_copy(size_t offset) {
    const Address copy = qword[local()];
    mov(rax, field(offset));
    mov(copy, rax);
    return copy;
  }

  int groups_in(int v) const { return int(block_of(s_.groups, s_.vector_groups, v).size()); }

  // The bytes of a tile's copy of one line.
  int64_t copied_line() const { return width_ * s_.reach() * vector_bytes(); }
  RegExp copied_input(const Reg64& line, int v, int64_t j) const {
    return line + (v * s_.reach() + j) * vector_bytes();
  }

  // Whether any output meets this input. A stride that is longer than the filter skips some.
  bool is_used(int64_t j) const { return s_.inputs.contains(j) && j % s_.stride < s_.taps; }

  Value given_input(int v, int64_t j) {
    Value input = load_elements(*this, line_a_ + (j * s_.a_pitch + v * s_.vector_groups * s_.channels) * a_bytes_,
                                s_.type_a, groups_in(v) * int(s_.channels));
    return s_.zero_a != 0 ? std::move(input) - double(s_.zero_a) : std::move(input);
  }

  // Where a tile takes only a part of a cache line from each pixel, not every tile prefetches.
  void prefetch_pixels(const Address& next, int64_t lines, int64_t pixels, int64_t pitch, int64_t bytes,
                       const char* seq) {
    Label skip;
    mov(rax, next);
    if (xp(seq)) {  // XP
      add(next, uint32_t(bytes * pixels));
      for (int64_t line = 0; line < lines; ++line) {
        if (line > 0) add(rax, field(offsetof(Strip, line_bytes)));
        for (int64_t at = 0; at < bytes * pixels; at += kCacheLine)
          xp("T1") ? prefetcht1(ptr[rax + at]) : prefetcht0(ptr[rax + at]);
      }
      return;
    }
    add(next, uint32_t(bytes));
    if (const uint64_t sharing = std::bit_floor(uint64_t(kCacheLine / bytes)); sharing > 1) {
      test(al, uint32_t(kCacheLine - kCacheLine / sharing));
      jnz(skip);
    }
    for (int64_t line = 0; line < lines; ++line) {
      if (line > 0) add(rax, field(offsetof(Strip, line_bytes)));
      for (int64_t j = 0; j < pixels; ++j) {
        for (int64_t at = 0; at < bytes; at += kCacheLine)
          xp("T1") ? prefetcht1(ptr[rax + j * pitch + at]) : prefetcht0(ptr[rax + j * pitch + at]);
      }
    }
    L(skip);
  }

  void prefetch_tile(const Address& next_a, const Address& next_d) {
    const int64_t used = std::min(s_.stride, s_.taps), step = used == 1 ? s_.stride : 1;
    if (!xp("NOA"))
      prefetch_pixels(next_a, s_.lines_ahead, s_.pixels * used, step * s_.a_pitch * a_bytes_,
                      s_.groups * s_.channels * a_bytes_, "SEQ");
    if (!xp("NOD"))
      prefetch_pixels(next_d, 1, s_.pixels, s_.d_pitch * d_bytes_, s_.groups * s_.features * d_bytes_, "SEQ");
  }

  template <class Body>
  void for_each_line(const Body& body) {
    Label next, done;
    mov(line_, field(offsetof(Strip, lines)));
    cmp(line_, field(offsetof(Strip, lines_end)));
    je(done);
    L(next);
    body();
    add(line_, sizeof(FilterLine));
    cmp(line_, field(offsetof(Strip, lines_end)));
    jne(next);
    L(done);
  }

  void locate_line(const Reg64& to, const Reg64& base, size_t offset) {
    mov(to, ptr[line_ + offset]);
    add(to, base);
  }

  void copy_windows() {
    mov(rax, field(offsetof(Strip, copies)));
    for_each_line([&] {
      locate_line(line_a_, a_, offsetof(FilterLine, a_offset));
      for (int64_t j = s_.inputs.begin; j < s_.inputs.end; ++j) {
        for (int v = 0; v < width_ && is_used(j); ++v)
          vmovups(ptr[copied_input(rax, v, j)], in_register(*this, given_input(v, j)).reg());
      }
      add(rax, uint32_t(copied_line()));
    });
  }

  void start_tile(const Address& column) {
    if (s_.gradient) {
      mov(rax, column);
      shl(rax, 2);
      add(rax, field(offsetof(Strip, dy)));
    }
    for (int64_t p = 0; p < s_.pixels; ++p) {
      for (int v = 0; v < width_; ++v) {
        if (s_.gradient) {
          held_.push_back(in_register(*this, load_elements(*this, rax + (p * s_.d_pitch + v * lanes()) * 4,
                                                           impl::Type::f32, groups_in(v) * int(s_.features))));
        } else {
          clear(held_.emplace_back(*this).reg());
        }
      }
    }
  }

  Address shuffle_table() {
    return constant(std::as_bytes(std::span(s_.shuffles, (s_.rotates() ? 1 : s_.channels) * lanes())));
  }

  // Groups that tile blocks of 128 bits can be rotated within those, which is quicker on AMD's processors.
  void rotate() {
    const Value order = in_register(*this, {*this, shuffle_table()});
    for (Value& held : held_) {
      if (4 % s_.channels == 0) {
        vpermilps(held.reg(), held.reg(), order.reg());
      } else {
        held = permuted(std::move(held), order);
      }
    }
  }

  // The sums are rotated between passes. A strip of dy starts where they end, so it is rotated before the first too.
  void take_passes() {
    Label next, rotated;
    mov(pass_b_, b_);
    if (s_.channels > 1) mov(passes_, s_.channels);
    if (s_.shuffles_inputs()) lea(shuffle_, shuffle_table());
    if (s_.rotates() && !s_.gradient) jmp(rotated);
    L(next);
    if (s_.rotates()) rotate();
    L(rotated);
    if (s_.shuffles_inputs()) order_ = in_register(*this, {*this, ptr[shuffle_]});
    if (s_.copies) mov(line_a_, field(offsetof(Strip, copies)));
    for_each_line([&] {
      if (!s_.copies) locate_line(line_a_, a_, offsetof(FilterLine, a_offset));
      locate_line(line_b_, pass_b_, offsetof(FilterLine, b_offset));
      take_line();
      if (s_.copies) add(line_a_, uint32_t(copied_line()));
    });
    order_.reset();
    if (s_.channels == 1) return;
    add(pass_b_, uint32_t(s_.taps * vector_bytes()));
    if (s_.shuffles_inputs()) add(shuffle_, vector_bytes());
    dec(passes_);
    jnz(next);
  }

  // The outputs whose input for this tap exists.
  Range outputs_of(int64_t tap) const {
    return intersect({ceil_div(s_.inputs.begin - tap, s_.stride), ceil_div(s_.inputs.end - tap, s_.stride)},
                     {0, s_.pixels});
  }

  // As many taps are taken together as there are registers for. Those a stride apart share their inputs.
  void take_line() {
    std::vector<int64_t> taps;
    for (int64_t phase = 0; phase < std::min(s_.stride, s_.taps); ++phase) {
      for (int64_t tap = phase; tap < s_.taps; tap += s_.stride) {
        if (outputs_of(tap).size() > 0) taps.push_back(tap);
      }
    }
    const int64_t windows = ceil_div(std::ssize(taps), free_registers() - 1);
    for (int64_t window = 0; window < windows; ++window) {
      const Range some = share_of(std::ssize(taps), windows, window);
      for (int v = 0; v < width_; ++v) slide_window(v, std::span(taps).subspan(some.begin, some.size()));
    }
  }

  Address weight_at(int v, int64_t tap) const { return ptr[line_b_ + (v * s_.b_vector + tap * lanes()) * 4]; }

  void slide_window(int v, std::span<const int64_t> taps) {
    struct Product {
      int64_t input, pixel;
      size_t tap;
    };
    std::vector<Value> weights;  // Or the gradients of those.
    std::vector<Product> products;
    for (size_t t = 0; t < taps.size(); ++t) {
      weights.push_back(s_.gradient ? Value(*this) : in_register(*this, {*this, weight_at(v, taps[t])}));
      const Range outputs = outputs_of(taps[t]);
      for (int64_t p = outputs.begin; p < outputs.end; ++p) products.push_back({p * s_.stride + taps[t], p, t});
    }
    std::ranges::stable_sort(products, {}, &Product::input);
    for (auto product = products.begin(); product != products.end();) {
      const int64_t j = product->input;
      const auto end = std::find_if(product, products.end(), [&](const Product& other) { return other.input != j; });
      Value input = s_.copies ? Value(*this, ptr[copied_input(line_a_, v, j)]) : given_input(v, j);
      if (order_) input = permuted(std::move(input), *order_);
      if (end - product > 1) input = in_register(*this, std::move(input));
      for (; product != end; ++product) {
        const Xmm &held = held_[product->pixel * width_ + v].reg(), &weight = weights[product->tap].reg();
        if (!s_.gradient) {
          vfmadd231ps(held, weight, input.operand(*this));
        } else if (product->pixel == outputs_of(taps[product->tap]).begin) {
          vmulps(weight, held, input.operand(*this));
        } else {
          vfmadd231ps(weight, held, input.operand(*this));
        }
      }
    }
    // Summing a strip by itself first keeps the chains of additions short, and so their rounding errors small.
    for (size_t t = 0; t < taps.size() && s_.gradient; ++t) {
      vaddps(weights[t].reg(), weights[t].reg(), weight_at(v, taps[t]));
      vmovups(weight_at(v, taps[t]), weights[t].reg());
    }
  }

  const StripShape& s_;
  const Epilogue& epilogue_;
  const int width_;
  const int64_t a_bytes_, d_bytes_;
  const Reg64 strip_ = rdi, a_ = rsi, b_ = r8, tiles_ = r9, line_ = r10, line_a_ = rcx, line_b_ = rdx, pass_b_ = r11,
              passes_ = rbx, shuffle_ = rbp;
  std::vector<Value> held_;     // The sums, or dy, pixel by pixel.
  std::optional<Value> order_;  // How this pass shuffles its inputs.
};

std::string description_of(const StripShape& s, const Epilogue& epilogue, Isa isa) {
  return fmt::format("{}:{},{}-{},tile={}x{},group={}x{},taps={},stride={},inputs={}..{},pitch={}:{}:{},ahead={}{}:{}",
                     s.gradient ? "strip_gradient" : "strip", name(isa), name(s.type_a), s.zero_a, s.pixels, s.groups,
                     s.channels, s.features, s.taps, s.stride, s.inputs.begin, s.inputs.end, s.a_pitch, s.b_vector,
                     s.d_pitch, s.lines_ahead, s.copies ? ",copy" : "", s.gradient ? "f32" : epilogue.text());
}

}  // namespace

GeneratedCode generate_strip_kernel(const StripShape& shape, const Epilogue& epilogue, Isa isa) {
  const double farthest = std::max({double(shape.reach() + shape.stride) * double(shape.a_pitch),
                                    double(shape.pixels) * double(shape.d_pitch),
                                    double(ceil_div(shape.groups, shape.vector_groups)) * double(shape.b_vector)});
  if (!fits_displacement(farthest * 4)) return {};
  return {description_of(shape, epilogue, isa) + (getenv("XP") ? getenv("XP") : ""),
          [&] { return StripGenerator(shape, epilogue, isa).generate(); }};
}

}  // namespace hone::impl::cpu::x86
