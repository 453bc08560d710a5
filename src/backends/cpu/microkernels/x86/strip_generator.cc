#include "backends/cpu/microkernels/x86/strip_generator.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "backends/cpu/microkernels/x86/finish.h"
#include "backends/cpu/microkernels/x86/strip_loops.h"

namespace hone::impl::cpu::x86 {
namespace {

// Groups that tile the blocks of 128 bits are rotated within those, which is quicker on AMD's processors.
Value rotated(Value groups, const Value& order, int64_t group_lanes) {
  if (4 % group_lanes != 0) return permuted(std::move(groups), order);
  return changed(std::move(groups), [&](Assembler& a, auto& to, auto& from) { a.vpermilps(to, from, order.reg()); });
}

// The sums of a tile stay in registers, and the weights take turns in those that are left.
class StripWriter {
 public:
  StripWriter(Assembler& code, const StripShape& shape, const Epilogue& epilogue)
      : code_(code), s_(shape), epilogue_(epilogue), loops_(code, shape, epilogue.element_bytes) {}

  // The stack frame has room for only one tile that is finished out of line.
  void write() {
    const bool from_bias = starts_from_bias();
    if (from_bias) epilogue_.has_bias = false;
    loops_.for_each_tile(finishes_inline(epilogue_), [&] {
      start_sums(from_bias);
      loops_.for_each_pass([&] { add_pass(); }, s_.rotates() ? StripLoops::Body([&] { rotate(); }) : nullptr);
      finish_tile(code_, epilogue_,
                  {loops_.width(), int(s_.groups * s_.features), loops_.field(offsetof(Strip, output)), loops_.column(),
                   loops_.channel(), std::nullopt, s_.d_pitch},
                  std::exchange(sums_, {}));
    });
  }

 private:
  // A short sum starts from the bias, which saves a tenth of its arithmetic. A long one would save little, and would be
  // rounded many times at the bias's magnitude. A sum of integers must not be rounded at all.
  bool starts_from_bias() const {
    constexpr int64_t kShortSum = 9;
    return epilogue_.has_bias && !epilogue_.of_integers && !epilogue_.has_scale && epilogue_.alpha == 1 &&
           finishes_inline(epilogue_) && !s_.rotates() && s_.b_vector <= kShortSum * code_.lanes();
  }

  void start_sums(bool from_bias) {
    const int width = loops_.width();
    for (int64_t i = 0; i < s_.pixels * width; ++i) sums_.emplace_back(code_);
    if (!from_bias) {
      for (const Value& sum : sums_) code_.clear(sum.reg());
      return;
    }
    code_.mov(code_.rcx, loops_.field(offsetof(Strip, output)));
    code_.mov(code_.rcx, code_.ptr[code_.rcx + offsetof(OutputTensors, bias)]);
    code_.mov(code_.rax, loops_.channel());
    for (int v = 0; v < width; ++v) {
      code_.load_first(sums_[v].reg(), code_.rcx + code_.rax * 4 + int64_t{v} * code_.vector_bytes(),
                       loops_.groups_in(v) * int(s_.features) * 4);
      sums_[v] = std::move(sums_[v]) + 0;  // Like any other sum, this one must not start from -0.
    }
    for (size_t i = width; i < sums_.size(); ++i) code_.vmovaps(sums_[i].reg(), sums_[i % width].reg());
  }

  void rotate() {
    const Value order = in_register(code_, {code_, loops_.first_shuffle()});
    for (Value& sum : sums_) sum = rotated(std::move(sum), order, s_.channels);
  }

  // As many taps are taken together as there are registers for. Those a stride apart share their inputs.
  void add_pass() {
    std::optional<Value> order;
    if (s_.shuffles_inputs()) order = in_register(code_, {code_, loops_.shuffle()});
    std::vector<int64_t> taps;
    for (int64_t phase = 0; phase < std::min(s_.stride, s_.taps); ++phase) {
      for (int64_t tap = phase; tap < s_.taps; tap += s_.stride) {
        if (s_.outputs_of(tap).size() > 0) taps.push_back(tap);
      }
    }
    const int64_t windows = ceil_div(std::ssize(taps), code_.free_registers() - 1);
    loops_.for_each_line(1, [&](int /*lines*/) {
      inputs_ = loops_.locate_inputs(code_.rcx, 0);
      weights_ = loops_.locate_weights(code_.rdx, 0);
      for (int64_t window = 0; window < windows; ++window) {
        const Range some = share_of(std::ssize(taps), windows, window);
        for (int v = 0; v < loops_.width(); ++v) slide(v, std::span(taps).subspan(some.begin, some.size()), order);
      }
    });
  }

  void slide(int v, std::span<const int64_t> taps, const std::optional<Value>& order) {
    struct Product {
      int64_t input, pixel;
      size_t weight;
    };
    std::vector<Value> weights;
    std::vector<Product> products;
    for (const int64_t tap : taps) {
      const Range outputs = s_.outputs_of(tap);
      for (int64_t p = outputs.begin; p < outputs.end; ++p)
        products.push_back({p * s_.stride + tap, p, weights.size()});
      weights.push_back(in_register(code_, {code_, loops_.weight(weights_, v, tap)}));
    }
    std::ranges::stable_sort(products, {}, &Product::input);
    for (auto product = products.begin(); product != products.end();) {
      const int64_t j = product->input;
      const auto end = std::find_if(product, products.end(), [&](const Product& other) { return other.input != j; });
      Value input = loops_.input(inputs_, v, j);
      if (order) input = permuted(std::move(input), *order);
      if (end - product > 1) input = in_register(code_, std::move(input));
      for (; product != end; ++product) {
        code_.vfmadd231ps(sums_[product->pixel * loops_.width() + v].reg(), weights[product->weight].reg(),
                          input.operand(code_));
      }
    }
  }

  Assembler& code_;
  const StripShape& s_;
  Epilogue epilogue_;  // What is left to do once the sums are complete.
  StripLoops loops_;
  std::vector<Value> sums_;  // Pixel by pixel.
  RegExp inputs_, weights_;  // Of the line at hand.
};

// The gradients of some taps of a few lines stay in registers, while a window of dy slides along the strip.
class StripGradientWriter {
 public:
  StripGradientWriter(Assembler& code, const StripShape& shape) : code_(code), s_(shape), loops_(code, shape, 4) {}

  void write() {
    loops_.for_each_tile(true, [&] {
      code_.mov(dy_, loops_.column());
      code_.shl(dy_, 2);
      code_.add(dy_, loops_.field(offsetof(Strip, dy)));
      loops_.for_each_pass([&] { add_pass(); });
    });
  }

 private:
  void add_pass() {
    if (s_.rotates() || s_.shuffles_inputs()) order_ = in_register(code_, {code_, loops_.shuffle()});
    const int64_t free = code_.free_registers() - 1, windows = ceil_div(s_.taps, free / 2);
    const int64_t taps = ceil_div(s_.taps, windows);
    const int64_t most =
        std::min({(free - ceil_div(taps, s_.stride)) / taps, loops_.filter_lines(), std::ssize(inputs_)});
    loops_.for_each_line(int(most), [&](int lines) {
      for (int line = 0; line < lines; ++line) inputs_[line] = loops_.locate_inputs(spare_[line], line);
      for (int v = 0; v < loops_.width(); ++v) {
        for (int64_t window = 0; window < windows; ++window) slide(v, lines, share_of(s_.taps, windows, window));
      }
    });
  }

  // Prefetches the next cache line of channels, in dy and in the last line of the input: about half of the misses. The
  // others are left to the next vector, so that the two keep memory equally busy.
  void look_ahead(int v, const RegExp& place) {
    if (s_.looks_ahead && int64_t{v + 1} * code_.vector_bytes() % kCacheLine == 0)
      code_.prefetcht0(code_.ptr[place + kCacheLine]);
  }

  Value load_dy(int v, int64_t pixel) {
    const RegExp place = dy_ + (pixel * s_.d_pitch + int64_t{v} * code_.lanes()) * 4;
    look_ahead(v, place);
    Value dy = load_elements(code_, place, Type::f32, loops_.groups_in(v) * int(s_.features));
    dy = in_register(code_, std::move(dy));
    return s_.rotates() ? rotated(std::move(dy), *order_, s_.channels) : std::move(dy);
  }

  // A call's rows are summed by themselves first, which keeps the chains of additions short, and so their rounding
  // errors small.
  void slide(int v, int lines, Range taps) {
    std::vector<Value> sums(lines * taps.size());  // With only one row, each starts as its first product.
    for (int64_t i = 0; i < std::ssize(sums) && s_.takes_rows; ++i) {
      if (s_.outputs_of(taps.begin + i % taps.size()).size() == 0) continue;
      sums[i] = Value(code_);
      code_.clear(sums[i].reg());
    }
    for_each_row(lines, [&] { add_row(sums, v, lines, taps); });
    for (int line = 0; line < lines; ++line) {
      const RegExp totals = loops_.locate_weights(code_.rdx, line);
      for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
        const Value& sum = sums[line * taps.size() + tap - taps.begin];
        if (!sum.is_register()) continue;
        code_.vaddps(sum.reg(), sum.reg(), loops_.weight(totals, v, tap));
        code_.vmovups(loops_.weight(totals, v, tap), sum.reg());
      }
    }
  }

  // It leaves the pointers into the input and dy as it found them.
  void for_each_row(int lines, const StripLoops::Body& body) {
    if (!s_.takes_rows) return body();
    const Address rows = loops_.field(offsetof(Strip, rows));
    const auto move_by = [&](const auto& step) {
      step(loops_.field(offsetof(Strip, a_row_bytes)));
      for (int line = 0; line < lines; ++line) code_.add(inputs_[line].getBase(), code_.rax);
      step(loops_.field(offsetof(Strip, dy_row_bytes)));
      code_.add(dy_, code_.rax);
    };
    Label next;
    code_.mov(code_.rdx, rows);
    code_.L(next);
    body();
    move_by([&](const Address& bytes) { code_.mov(code_.rax, bytes); });
    code_.dec(code_.rdx);
    code_.jnz(next);
    code_.sub(code_.rdx, rows);
    move_by([&](const Address& bytes) {
      code_.mov(code_.rax, bytes);
      code_.imul(code_.rax, code_.rdx);
    });
  }

  void add_row(std::vector<Value>& sums, int v, int lines, Range taps) {
    std::vector<Value> dy(s_.pixels);  // Each gets its register when it is first needed.
    for (int64_t j = s_.inputs.begin; j < s_.inputs.end; ++j) {
      const Range outputs =
          intersect({ceil_div(j - taps.end + 1, s_.stride), floor_div(j - taps.begin, s_.stride) + 1}, {0, s_.pixels});
      if (outputs.size() == 0) continue;
      if (outputs.begin > 0) dy[outputs.begin - 1] = {};
      look_ahead(v, loops_.place_of_input(inputs_[lines - 1], v, j));
      for (int line = 0; line < lines; ++line) {
        Value input = loops_.input(inputs_[line], v, j);
        if (s_.shuffles_inputs()) input = permuted(std::move(input), *order_);
        if (outputs.size() > 1) input = in_register(code_, std::move(input));
        for (int64_t p = outputs.begin; p < outputs.end; ++p) {
          if (!dy[p].is_register()) dy[p] = load_dy(v, p);
          Value& sum = sums[line * taps.size() + j - p * s_.stride - taps.begin];
          if (sum.is_register()) {
            code_.vfmadd231ps(sum.reg(), dy[p].reg(), input.operand(code_));
          } else {
            sum = Value(code_);
            code_.vmulps(sum.reg(), dy[p].reg(), input.operand(code_));
          }
        }
      }
    }
  }

  Assembler& code_;
  const StripShape& s_;
  StripLoops loops_;
  const Reg64 dy_ = code_.r14;
  const std::array<Reg64, 3> spare_{code_.rcx, code_.r12, code_.r13};
  std::array<RegExp, 3> inputs_;  // Of the lines at hand.
  std::optional<Value> order_;    // The shuffle of the pass.
};

std::string strip_description(const StripShape& s, const Epilogue& epilogue, Isa isa) {
  const std::string options =
      fmt::format("{}{}{}", s.copies ? ",copy" : "", s.takes_rows ? ",rows" : "", s.looks_ahead ? ",lookahead" : "");
  return fmt::format(
      "{}:{},a={},zero={},tile={}x{},group={}x{},taps={},stride={},inputs={}..{},pitches={}:{}:{},"
      "ahead={}:{:d}{:d}{}:{}",
      s.gradient ? "strip_gradient" : "strip", name(isa), name(s.type_a), s.zero_a, s.pixels, s.groups, s.channels,
      s.features, s.taps, s.stride, s.inputs.begin, s.inputs.end, s.a_pitch, s.b_vector, s.d_pitch, s.lines_ahead,
      s.a_in_order, s.d_in_order, options, s.gradient ? "f32" : epilogue.text());
}

}  // namespace

GeneratedCode generate_strip_kernel(const StripShape& shape, const Epilogue& epilogue, Isa isa) {
  const auto width = double(ceil_div(shape.groups, shape.vector_groups)), reach = double(shape.reach());
  const double farthest = std::max({reach * double(shape.a_pitch), double(shape.pixels) * double(shape.d_pitch),
                                    width * double(shape.b_vector), width * reach * kCacheLine});
  if (!fits_displacement(farthest * 4)) return {};
  return {strip_description(shape, epilogue, isa), [&] {
            Assembler code(isa);
            shape.gradient ? StripGradientWriter(code, shape).write() : StripWriter(code, shape, epilogue).write();
            return code.finish();
          }};
}

}  // namespace hone::impl::cpu::x86
