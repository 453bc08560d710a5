#include "backends/cpu/microkernels/x86/finish.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "backends/cpu/microkernels/x86/activations.h"
#include "base/integers.h"

namespace hone::impl::cpu::x86 {
namespace {

using Xbyak::util::r12, Xbyak::util::r13, Xbyak::util::r14, Xbyak::util::r15, Xbyak::util::rax;

void finish_out_of_line(Assembler& code, const TileOfD& tile, const std::vector<Value>& sums, Type sum_type) {
  const int rows = int(sums.size()) / tile.width;
  const RegExp spilled = code.local(int(sums.size()) * code.vector_bytes()), given = code.local(sizeof(Sums));
  for (size_t i = 0; i < sums.size(); ++i) code.vmovups(code.ptr[spilled + i * code.vector_bytes()], sums[i].reg());
  const auto set = [&](size_t field) { code.mov(code.ptr[given + field], rax); };
  code.lea(rax, code.ptr[spilled]), set(offsetof(Sums, data));
  code.mov(rax, int64_t{tile.width} * code.vector_bytes() / bytes_of(sum_type, 1)), set(offsetof(Sums, pitch));
  code.mov(rax, rows), set(offsetof(Sums, rows));
  code.mov(rax, tile.columns), set(offsetof(Sums, columns));
  code.mov(rax, tile.column), set(offsetof(Sums, column));
  code.mov(rax, tile.channel), set(offsetof(Sums, channel));
  std::vector<int64_t> evenly(rows);
  for (int r = 0; r < rows; ++r) evenly[r] = r * tile.pitch;
  tile.offsets ? code.mov(rax, *tile.offsets) : code.lea(rax, code.constant(std::as_bytes(std::span(evenly))));
  set(offsetof(Sums, offsets));
  code.mov(r12, tile.output);
  code.call_out(code.ptr[r12 + offsetof(OutputTensors, finish_rows)], r12, given);
}

// The steps are those of finish_any() in epilogue.cc, less the ones that would change nothing.
class InlineFinish {
 public:
  InlineFinish(Assembler& code, const Epilogue& epilogue, const TileOfD& tile)
      : code_(code), epilogue_(epilogue), tile_(tile), element_(int(epilogue.element_bytes)) {}

  void emit(std::vector<Value> sums) {
    locate_tensors();
    if (epilogue_.type != Type::s32) scale_and_add_bias(sums);
    const int rows = int(sums.size()) / tile_.width;
    const auto row_of = [&](int row) { return std::span(sums).subspan(size_t(row) * tile_.width, tile_.width); };
    const bool has_low = epilogue_.clamps && epilogue_.low > -HUGE_VAL && !saturation_clamps_below(),
               has_high = epilogue_.clamps && epilogue_.high < HUGE_VAL;
    int wanted = (element_ == 4 ? 1 : kOtherRegisters) + int(has_low) + int(has_high);
    if (!epilogue_.clamps) {
      for (int row = 0; row < rows && epilogue_.has_c; ++row) add_c(row_of(row), locate_row(row), 0);
      waiting_ = sums;
      registers_each_ = std::max(2, registers_to_activate(code_.isa(), epilogue_.act));
      // Results that wait to be narrowed take registers too.
      wanted = std::max(next_group(code_.registers()) * registers_each_ + kRegistersForNumbers,
                        registers_each_ + 2 * kOtherRegisters);
    }
    // Later rows wait in memory if the registers are too few for the steps that remain.
    for (auto last = sums.rbegin(); last != sums.rend() && code_.free_registers() < wanted; ++last) {
      const Address slot = code_.spill_slot(last->reg());
      code_.vmovups(slot, last->reg());
      *last = {code_, slot};
    }
    if (has_low) low_ = in_register(code_, epilogue_.low);
    if (has_high) high_ = in_register(code_, epilogue_.high);
    for (int row = 0; row < rows; ++row) finish_row(row_of(row), locate_row(row));
  }

 private:
  static constexpr int kOtherRegisters = 3;  // For rounding and narrowing.

  int lanes_of(int v) const { return std::min(code_.lanes(), tile_.columns - v * code_.lanes()); }

  bool saturation_clamps_below() const {
    return epilogue_.type == Type::u8 && epilogue_.low <= 0 && epilogue_.zero == 0 && epilogue_.out_scale > 0;
  }

  // D goes to r12, C to r13, the bias to r14 and the scale to r15, each at the tile's first column.
  void locate_tensors() {
    const auto locate = [&](const Reg64& to, size_t field, int element) {
      code_.mov(to, code_.ptr[r15 + field]);
      code_.lea(to, code_.ptr[to + rax * element]);
    };
    code_.mov(r15, tile_.output);
    code_.mov(rax, tile_.column);
    locate(r12, offsetof(OutputTensors, d), element_);
    if (epilogue_.has_c) locate(r13, offsetof(OutputTensors, c), element_);
    if (epilogue_.has_bias || epilogue_.has_scale) code_.mov(rax, tile_.channel);
    if (epilogue_.has_bias) locate(r14, offsetof(OutputTensors, bias), 4);
    if (epilogue_.has_scale) locate(r15, offsetof(OutputTensors, scale), 4);
  }

  void scale_and_add_bias(std::span<Value> sums) {
    const bool scales = epilogue_.has_scale || float(epilogue_.alpha) != 1;
    for (int v = 0; v < tile_.width; ++v) {
      const auto of_channels = [&](const Reg64& vector) {
        return in_register(code_,
                           load_elements(code_, vector + int64_t{v} * code_.vector_bytes(), Type::f32, lanes_of(v)));
      };
      const Value factor = epilogue_.has_scale ? of_channels(r15) * epilogue_.alpha
                           : scales            ? in_register(code_, epilogue_.alpha)
                                               : Value();
      // Without a bias, adding 0 turns a -0 into 0, as on every other path: hashes tell the two apart.
      const Value bias = epilogue_.has_bias ? of_channels(r14) : Value(0);
      for (size_t i = v; i < sums.size(); i += tile_.width) {
        Value z = std::move(sums[i]);
        if (epilogue_.sum_type == Type::s32) z = from_integers(std::move(z));
        sums[i] = scales               ? multiply_add(std::move(z), factor, bias)
                  : epilogue_.has_bias ? std::move(z) + bias
                                       : std::move(z);
      }
    }
  }

  Value rounded_inner(Value z) const {
    z = min(epilogue_.inner_high, max(epilogue_.inner_low, std::move(z)));
    z = changed(std::move(z), [](Assembler& a, const Xmm& to, auto& from) {
      constexpr uint8_t kToNearest = 8;
      to.isZMM() ? a.vrndscaleps(to, from, kToNearest) : a.vroundps(to, from, kToNearest);
    });
    return std::move(z) * epilogue_.inner_factor;
  }

  // The row's offset in bytes, in C and in D. It may depend on rax.
  RegExp locate_row(int row) {
    if (!tile_.offsets) return {size_t(row * tile_.pitch * element_)};
    code_.mov(rax, code_.ptr[*tile_.offsets + int64_t{row} * 8]);
    return rax * element_;
  }

  void finish_row(std::span<Value> vectors, const RegExp& offset) {
    // As many vectors are stored together as make one of the result's type.
    const int together = epilogue_.type == Type::f16 ? 1 : 4 / element_;
    for (int first = 0; first < tile_.width; first += together) {
      const std::span some = vectors.subspan(first, std::min(together, tile_.width - first));
      int count = 0;
      for (int v = first; Value & z : some) {
        if (&z == waiting_.data() && !waiting_.empty()) activate_group();
        if (epilogue_.clamps && epilogue_.has_c) add_c({&z, 1}, offset, v);
        z = rounded(clamped(in_register(code_, std::move(z))));
        count += lanes_of(v++);
      }
      const Value result = in_own_register(code_, narrowed(some));
      code_.store_first(r12 + offset + int64_t{first} * code_.lanes() * element_, result.reg(), count * element_);
    }
  }

  // The vectors are those of a row from number `v` on.
  void add_c(std::span<Value> vectors, const RegExp& offset, int v) {
    for (Value& z : vectors) {
      z = in_register(code_, std::move(z));
      if (epilogue_.rounds_inner) z = rounded_inner(std::move(z));
      Value c = load_elements(code_, r13 + offset + int64_t{v} * code_.lanes() * element_, epilogue_.type, lanes_of(v));
      if (epilogue_.zero_c != 0) c = std::move(c) - epilogue_.zero_c;
      z = float(epilogue_.beta) == 1 ? std::move(z) + std::move(c)
                                     : multiply_add(std::move(c), epilogue_.beta, std::move(z));
      ++v;
    }
  }

  // How many vectors to activate together, if the groups are as few and as equal as these registers allow.
  int next_group(int registers) const {
    const int64_t left = std::ssize(waiting_);
    return int(ceil_div(left, ceil_div(left, std::max(1, (registers - kRegistersForNumbers) / registers_each_))));
  }

  void activate_group() {
    const int count = next_group(code_.free_registers());
    activate(epilogue_.act, waiting_.first(count));
    waiting_ = waiting_.subspan(count);
  }

  Value clamped(Value z) const {
    if (low_) z = max(*low_, std::move(z));
    return high_ ? min(*high_, std::move(z)) : std::move(z);
  }

  static Value nearest_integers(Value z) {
    return changed(std::move(z), [](Assembler& a, auto& to, auto& from) { a.vcvtps2dq(to, from); });
  }

  // For bf16 and bytes, each lane gets the element as an integer, which narrowing saturates.
  Value rounded(Value z) const {
    if (epilogue_.type == Type::bf16) {
      Value half = add_integers(bit_and(shift_right(z, 16), Value::of_bits(1)), Value::of_bits(0x7FFF));
      half = shift_right(add_integers(std::move(half), z), 16);
      return select(is_nan(z), Value::of_bits(0x7FFF), std::move(half));
    }
    if (element_ > 1) return z;
    if (float(epilogue_.out_scale) != 1) z = std::move(z) * epilogue_.out_scale;
    // NaN must become 0. It converts to the least integer, which saturates to just that if the bytes are unsigned.
    constexpr double kBeyondBytes = 1024;
    if (epilogue_.type == Type::s8) {
      Condition lost = is_nan(z);
      z = max(select(std::move(lost), -epilogue_.zero, std::move(z)), -kBeyondBytes);
    }
    z = nearest_integers(min(kBeyondBytes, std::move(z)));
    return epilogue_.zero == 0 ? std::move(z) : add_integers(std::move(z), Value::of_bits(int32_t(epilogue_.zero)));
  }

  // The elements of all the vectors, side by side in one.
  Value narrowed(std::span<Value> vectors) const {
    if (element_ == 4) return std::move(vectors[0]);
    if (epilogue_.type == Type::f16) {
      return changed(std::move(vectors[0]), [](Assembler& a, const Xmm& to, auto& from) {
        a.vcvtps2ph(Assembler::vector(to.getIdx(), a.vector_bytes() / 2), from, 0);
      });
    }
    const auto pair = [&](size_t first) {
      Value second = first + 1 < vectors.size() ? std::move(vectors[first + 1]) : vectors[first];
      return combined(std::move(vectors[first]), std::move(second), [&](Assembler& a, auto& to, auto& x, auto& y) {
        element_ == 2 ? a.vpackusdw(to, x, y) : a.vpackssdw(to, x, y);
      });
    };
    Value packed = pair(0);
    if (element_ == 1) {
      Value second = vectors.size() > 2 ? pair(2) : packed;
      packed = combined(std::move(packed), std::move(second), [&](Assembler& a, auto& to, auto& x, auto& y) {
        epilogue_.type == Type::u8 ? a.vpackuswb(to, x, y) : a.vpacksswb(to, x, y);
      });
    }
    // Packing works within each block of 128 bits, where it leaves `element_` lanes for each of the vectors.
    std::vector<int32_t> order(code_.lanes());
    const int each_vector = code_.lanes() * element_ / 4;
    for (int i = 0; i < code_.lanes(); ++i)
      order[i] = i % each_vector / element_ * 4 + i / each_vector * element_ + i % element_;
    return permuted(std::move(packed), {code_, code_.constant(std::as_bytes(std::span(order)))});
  }

  Assembler& code_;
  const Epilogue& epilogue_;
  const TileOfD& tile_;
  const int element_;
  std::optional<Value> low_, high_;
  // For activations that are more than a clamp: the sums that are yet to go through them, and what each needs there.
  std::span<Value> waiting_;
  int registers_each_ = 0;
};

}  // namespace

bool finishes_inline(const Epilogue& e) {
  if (e.has_side_outputs || e.sum_type == Type::f64) return false;
  if (e.type == Type::s32) return e.sum_type == Type::s32 && !e.changes_sums;
  return can_load(e.type) && (e.element_bytes == 1 || (e.zero == 0 && e.out_scale == 1));
}

void finish_tile(Assembler& code, const Epilogue& epilogue, const TileOfD& tile, std::vector<Value> sums) {
  if (!finishes_inline(epilogue)) return finish_out_of_line(code, tile, sums, epilogue.sum_type);
  InlineFinish(code, epilogue, tile).emit(std::move(sums));
}

}  // namespace hone::impl::cpu::x86
