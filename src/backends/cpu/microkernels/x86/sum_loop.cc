#include "backends/cpu/microkernels/x86/sum_loop.h"

namespace hone::impl::cpu::x86 {
namespace {

// With indirection, kA is the offset of the word from the rows' addresses. Otherwise it is the first row's word.
constexpr Reg64 kA(Operand::RSI), kB(Operand::RDX), kWordsLeft(Operand::RCX), kSegment(Operand::RDI);
constexpr std::array kRows{Operand::RBX, Operand::RBP, Operand::R10, Operand::R11,
                           Operand::R12, Operand::R13, Operand::R14, Operand::R15};
// A gathered sum has only one segment, so its register walks the table of offsets.
constexpr Reg64 kOffsets = kSegment;

}  // namespace

SumLoop::SumLoop(Assembler& code, const MicrokernelDescription& description)
    : next_a{code.r8, code.qword[code.local()]},
      next_b{code.r9, code.qword[code.local()]},
      segments(code.qword[code.local()]),
      segments_end(code.qword[code.local()]),
      a_offset(code.qword[code.local()]),
      word_offsets(code.qword[code.local()]),
      panel(code.qword[code.local()]),
      code_(code),
      d_(description),
      spilled_rows_(code.local(kMaxMr * 8)) {}

std::vector<Value> SumLoop::emit() {
  for (int64_t i = 0; i < d_.mr * d_.width; ++i) code_.clear(sums_.emplace_back(code_).reg());
  Label each_segment, with_indirection, added, done;
  code_.mov(kSegment, segments);
  code_.cmp(kSegment, segments_end);
  code_.je(done);
  code_.L(each_segment);
  code_.imul(kB, code_.ptr[kSegment + offsetof(Segment, first)], int(d_.b_stride));
  code_.add(kB, panel);
  code_.mov(kWordsLeft, code_.ptr[kSegment + offsetof(Segment, length)]);
  if (d_.indirect) {
    code_.mov(kA, code_.ptr[kSegment + offsetof(Segment, indirection)]);
    code_.test(kA, kA);
    code_.jnz(with_indirection);
  }
  add_segment(false);
  if (d_.indirect) {
    code_.jmp(added);
    code_.L(with_indirection);
    add_segment(true);
    code_.L(added);
  }
  if (!d_.gathers) {
    code_.add(kSegment, sizeof(Segment));
    code_.cmp(kSegment, segments_end);
    code_.jne(each_segment);
  }
  code_.L(done);
  return std::move(sums_);
}

void SumLoop::add_segment(bool indirect) {
  if (indirect) {
    for (size_t r = 0; r < size_t(d_.mr); ++r) {
      const Reg64 row(r < kRows.size() ? kRows[r] : Operand::RAX);
      code_.mov(row, code_.ptr[kA + r * 8]);
      code_.add(row, a_offset);
      if (r >= kRows.size()) code_.mov(code_.ptr[spilled_rows_ + r * 8], row);
    }
    code_.xor_(kA, kA);
  } else {
    const Reg64 base = d_.gathers ? Reg64(kRows[0]) : kA;
    code_.mov(base, code_.ptr[kSegment + offsetof(Segment, a)]);
    code_.add(base, a_offset);
  }
  if (d_.gathers) code_.mov(kOffsets, word_offsets);
  const int unroll = int(d_.schedule.unroll);
  Label unrolled, rest, singly, done;
  code_.sub(kWordsLeft, unroll);
  code_.jl(rest);
  code_.align(16);
  code_.L(unrolled);
  add_words(unroll, indirect);
  code_.sub(kWordsLeft, unroll);
  code_.jge(unrolled);
  code_.L(rest);
  if (unroll == 1) return;
  code_.add(kWordsLeft, unroll);
  code_.jz(done);
  code_.L(singly);
  add_words(1, indirect);
  code_.dec(kWordsLeft);
  code_.jnz(singly);
  code_.L(done);
}

void SumLoop::add_words(int count, bool indirect) {
  const bool wide = d_.arithmetic == Arithmetic::f64, is_float = wide || d_.arithmetic == Arithmetic::f32;
  const bool needs_product = d_.arithmetic == Arithmetic::s32 || d_.arithmetic == Arithmetic::s16_pairs;
  for (int word = 0; word < count; ++word) {
    if (d_.gathers) {
      code_.movsxd(kA, code_.dword[kOffsets + word * 4]);
      if (!indirect) code_.add(kA, Reg64(kRows[0]));
    }
    // Those of B's vectors for which there is no register are read from memory by each row.
    std::vector<Value> columns;
    for (int v = 0; v < d_.width; ++v) {
      Value column(code_, code_.ptr[kB + word * d_.b_stride + v * code_.vector_bytes()]);
      const bool fits = code_.free_registers() > (needs_product ? 2 : 1);
      columns.push_back(fits ? in_register(code_, std::move(column)) : std::move(column));
    }
    if (count == d_.schedule.unroll) prefetch(word, count);
    for (int r = 0; r < d_.mr; ++r) {
      const RegExp at = word_of_row(r, d_.gathers ? 0 : word, indirect);
      if (code_.is_avx512() && is_float && d_.width == 1) {
        multiply_add(sums_[r].reg(), columns[0].reg(), code_.ptr_b[at]);
        continue;
      }
      // On Zen the integer broadcast is a mere load, while the other also takes a floating-point pipe.
      const Value a(code_);
      wide ? code_.vpbroadcastq(a.reg(), code_.ptr[at]) : code_.vpbroadcastd(a.reg(), code_.ptr[at]);
      for (int v = 0; v < d_.width; ++v)
        multiply_add(sums_[r * d_.width + v].reg(), a.reg(), columns[v].operand(code_));
    }
  }
  d_.gathers ? code_.add(kOffsets, count * 4) : code_.add(kA, uint32_t(count * d_.a_word_stride));
  code_.add(kB, uint32_t(count * d_.b_stride));
}

// The prefetches of a turn of `count` words are spread over its words.
void SumLoop::prefetch(int word, int count) {
  const Schedule& schedule = d_.schedule;
  for (int64_t at = 0; schedule.distance > 0 && at < d_.width * code_.vector_bytes(); at += kCacheLine)
    code_.prefetcht0(code_.ptr[kB + (word + schedule.distance) * d_.b_stride + at]);
  const auto follow = [&](const Cursor& cursor, int64_t step, int turn) {
    if (step == 0) return;
    const Range lines = share_of(ceil_div(step * count, kCacheLine), count, turn);
    for (int64_t line = lines.begin; line < lines.end; ++line)
      code_.prefetcht0(code_.ptr[cursor.next + line * kCacheLine]);
    if (word + 1 == count) code_.add(cursor.next, cursor.step);
  };
  follow(next_a, schedule.next_a_step, word);
  follow(next_b, schedule.next_b_step, count - 1 - word);
}

RegExp SumLoop::word_of_row(int row, int word, bool indirect) {
  const RegExp at = kA + word * d_.a_word_stride;
  if (!indirect) return at + row * d_.a_row_stride;
  if (row < std::ssize(kRows)) return Reg64(kRows[row]) + at;
  code_.mov(code_.rax, code_.ptr[spilled_rows_ + row * 8]);
  return code_.rax + at;
}

void SumLoop::multiply_add(const Xmm& sum, const Xmm& a, const Operand& b) {
  switch (d_.arithmetic) {
    case Arithmetic::f32:
      return code_.vfmadd231ps(sum, a, b);
    case Arithmetic::f64:
      return code_.vfmadd231pd(sum, a, b);
    case Arithmetic::byte_quads:
      return code_.vpdpbusd(sum, a, b);  // a is unsigned, b signed.
    case Arithmetic::bf16_pairs:
      return code_.vdpbf16ps(sum, a, b);
    case Arithmetic::s32:
    case Arithmetic::s16_pairs: {
      const Value product(code_);
      d_.arithmetic == Arithmetic::s32 ? code_.vpmulld(product.reg(), a, b) : code_.vpmaddwd(product.reg(), a, b);
      return code_.vpaddd(sum, sum, product.reg());
    }
  }
}

}  // namespace hone::impl::cpu::x86
