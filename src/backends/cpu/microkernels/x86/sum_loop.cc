#include "backends/cpu/microkernels/x86/sum_loop.h"

namespace hone::impl::cpu::x86 {
namespace {

// With indirection, kA is the offset of the word from the rows' addresses. Otherwise it is the first row's word.
constexpr Reg64 kA(Operand::RSI), kB(Operand::RDX), kWordsLeft(Operand::RCX), kSegment(Operand::RDI);
constexpr std::array kRows{Operand::RBX, Operand::RBP, Operand::R10, Operand::R11,
                           Operand::R12, Operand::R13, Operand::R14, Operand::R15};
// A gathered sum has only one segment, so its register walks the table of offsets.
constexpr Reg64 kOffsets = kSegment;
constexpr Reg64 kMarks(kRows.back());

}  // namespace

int64_t unrolled_sum(const TileDescription& d) {
  constexpr int64_t kMostInstructions = 700;  // Half of the smallest cache of decoded ones.
  const bool is_plain = !d.indirect && !d.gathers && d.arithmetic != Arithmetic::byte_pairs;
  return is_plain && d.whole_sum * (d.mr + 1) * (d.width + 1) <= kMostInstructions ? d.whole_sum : 0;
}

const Operand& SumLoop::variable(const Reg64& unless_taken, size_t slot, const TileDescription& d) const {
  return d.indirect || d.gathers ? static_cast<const Operand&>(slots_.at(slot)) : unless_taken;
}

SumLoop::SumLoop(Assembler& code, const TileDescription& description)
    : slots_{code.qword[code.local()], code.qword[code.local()], code.qword[code.local()], code.qword[code.local()]},
      next_a{code.r8, code.qword[code.local()]},
      next_b{code.r9, code.qword[code.local()]},
      segments(code.qword[code.local()]),
      segments_end(code.qword[code.local()]),
      word_offsets(code.qword[code.local()]),
      marks(code.qword[code.local()]),
      a_offset(variable(code.rbx, 0, description)),
      panel(variable(code.rbp, 1, description)),
      first_spare(variable(code.r10, 2, description)),
      second_spare(variable(code.r11, 3, description)),
      code_(code),
      d_(description),
      spilled_rows_(code.local(kMaxMr * 8)),
      marked_(d_.arithmetic == Arithmetic::byte_pairs),
      row_registers_(int(kRows.size()) - (marked_ ? 1 : 0)) {}

std::vector<Value> SumLoop::emit() {
  for (int64_t i = 0; i < d_.mr * d_.width; ++i) code_.clear(sums_.emplace_back(code_).reg());
  ones_ = Value::of_bits(0x00010001);
  if (marked_ && code_.free_registers() > d_.width + 2) ones_ = in_register(code_, std::move(ones_));
  const int words = int(unrolled_sum(d_));
  words > 0 ? add_unrolled_sum(words) : add_segments();
  ones_ = {};
  return std::move(sums_);
}

void SumLoop::add_unrolled_sum(int words) {
  const int unroll = int(d_.schedule.unroll);
  code_.mov(kSegment, segments);
  code_.mov(kB, panel);
  start_rows(false);
  for (int word = 0; word < words; ++word) {
    add_word(word % unroll, false);
    prefetch(word % unroll, unroll);
    if (word % unroll == unroll - 1 && word + 1 < words) step(unroll);
  }
}

void SumLoop::add_segments() {
  Label each_segment, with_indirection, added, done;
  code_.mov(kSegment, segments);
  code_.cmp(kSegment, segments_end);
  code_.je(done);
  code_.L(each_segment);
  code_.imul(kB, code_.ptr[kSegment + offsetof(Segment, first)], int(d_.b_stride));
  code_.add(kB, panel);
  code_.mov(kWordsLeft, code_.ptr[kSegment + offsetof(Segment, length)]);
  if (marked_) {
    code_.mov(kMarks, code_.ptr[kSegment + offsetof(Segment, first)]);
    code_.add(kMarks, panel);
    code_.add(kMarks, marks);
  }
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
}

void SumLoop::start_rows(bool indirect) {
  if (indirect) {
    for (int r = 0; r < d_.mr; ++r) {
      const Reg64 row(r < row_registers_ ? kRows[r] : Operand::RAX);
      code_.mov(row, code_.ptr[kA + int64_t{r} * 8]);
      code_.add(row, a_offset);
      if (r >= row_registers_) code_.mov(code_.ptr[spilled_rows_ + int64_t{r} * 8], row);
    }
    code_.xor_(kA, kA);
  } else {
    const Reg64 base = d_.gathers ? Reg64(kRows[0]) : kA;
    code_.mov(base, code_.ptr[kSegment + offsetof(Segment, a)]);
    code_.add(base, a_offset);
  }
  if (d_.gathers) code_.mov(kOffsets, word_offsets);
}

// Words go singly at the end of the segment, and wherever a turn would hold a marked one.
void SumLoop::add_segment(bool indirect) {
  start_rows(indirect);
  const int unroll = int(d_.schedule.unroll);
  Label unrolled, rest, singly, done;
  code_.sub(kWordsLeft, unroll);  // From here on it counts those beyond the next turn.
  code_.jl(rest);
  code_.align(16);
  code_.L(unrolled);
  if (marked_) {
    code_.cmp(Xbyak::AddressFrame(unroll * 8)[kMarks], 0);
    code_.jne(singly);
  }
  for (int word = 0; word < unroll; ++word) {
    add_word(word, indirect);
    prefetch(word, unroll);
  }
  step(unroll);
  code_.jge(unrolled);
  code_.L(rest);
  code_.cmp(kWordsLeft, -unroll);
  code_.je(done);
  code_.L(singly);
  add_single_word(indirect);
  step(1);
  if (marked_) code_.jge(unrolled);
  code_.cmp(kWordsLeft, -unroll);
  code_.jne(singly);
  code_.L(done);
}

void SumLoop::add_single_word(bool indirect) {
  if (!marked_) return add_word(0, indirect);
  Label in_halves, done;
  code_.cmp(code_.byte[kMarks], 0);
  code_.jne(in_halves);
  add_word(0, indirect);
  code_.jmp(done);
  code_.L(in_halves);
  add_word(0, indirect, Bytes::even);
  add_word(0, indirect, Bytes::odd);
  code_.L(done);
}

void SumLoop::add_word(int word, bool indirect, Bytes bytes) {
  const bool is_float = d_.arithmetic == Arithmetic::f64 || d_.arithmetic == Arithmetic::f32;
  const bool needs_product = sum_type(d_.arithmetic) == Type::s32 && d_.arithmetic != Arithmetic::byte_quads;
  if (d_.gathers) {
    code_.movsxd(kA, code_.dword[kOffsets + int64_t{word} * 4]);
    if (!indirect) code_.add(kA, Reg64(kRows[0]));
  }
  if (!needs_product && code_.free_registers() <= d_.width && code_.free_registers() > d_.mr)
    return add_word_by_columns(word, indirect);
  // Those of B's vectors for which there is no register are read from memory by each row.
  std::vector<Value> columns;
  for (int v = 0; v < d_.width; ++v) {
    Value column = column_of(word, v);
    const bool fits = code_.free_registers() > (needs_product ? 2 : 1);
    columns.push_back(fits ? widened(in_register(code_, std::move(column)), bytes) : std::move(column));
  }
  for (int r = 0; r < d_.mr; ++r) {
    const RegExp at = word_of_row(r, word, indirect);
    if (code_.is_avx512() && is_float && d_.width == 1) {
      add_product(d_.arithmetic, sums_[r].reg(), columns[0].reg(), {code_, code_.ptr_b[at]});
      continue;
    }
    const Value a = broadcast(at);
    if (bytes == Bytes::even) code_.vandps(a.reg(), a.reg(), code_.constant(0x00FF00FF));
    if (bytes == Bytes::odd) code_.vpsrlw(a.reg(), a.reg(), 8);
    for (int v = 0; v < d_.width; ++v) {
      add_product(bytes == Bytes::all ? d_.arithmetic : Arithmetic::s16_pairs, sums_[r * d_.width + v].reg(), a.reg(),
                  columns[v].is_register() ? columns[v] : widened(columns[v], bytes));
    }
  }
}

// A tile that is wider than it is high may have registers for all its rows' words, though not for all its columns'.
void SumLoop::add_word_by_columns(int word, bool indirect) {
  std::vector<Value> rows;
  for (int v = 0; v < d_.width; ++v) {
    const Value column = in_register(code_, column_of(word, v));
    for (int r = 0; r < d_.mr; ++r) {
      if (v == 0) rows.push_back(broadcast(word_of_row(r, word, indirect)));
      add_product(d_.arithmetic, sums_[r * d_.width + v].reg(), rows[r].reg(), column);
    }
  }
}

Value SumLoop::column_of(int word, int v) {
  return {code_, code_.ptr[kB + word * d_.b_stride + int64_t{v} * code_.vector_bytes()]};
}

// On Zen the integer broadcast is a mere load, while the other also takes a floating-point pipe.
Value SumLoop::broadcast(const RegExp& word) {
  Value all(code_);
  d_.arithmetic == Arithmetic::f64 ? code_.vpbroadcastq(all.reg(), code_.ptr[word])
                                   : code_.vpbroadcastd(all.reg(), code_.ptr[word]);
  return all;
}

Value SumLoop::widened(Value weights, Bytes bytes) {
  if (bytes == Bytes::all) return weights;
  weights = in_own_register(code_, std::move(weights));
  if (bytes == Bytes::even) code_.vpsllw(weights.reg(), weights.reg(), 8);
  code_.vpsraw(weights.reg(), weights.reg(), 8);
  return weights;
}

// It leaves the flags of counting the words down.
void SumLoop::step(int words) {
  d_.gathers ? code_.add(kOffsets, words * 4) : code_.add(kA, uint32_t(words * d_.a_word_stride));
  code_.add(kB, uint32_t(words * d_.b_stride));
  if (marked_) code_.add(kMarks, words);
  code_.sub(kWordsLeft, words);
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
  const RegExp at = kA + (d_.gathers ? 0 : word * d_.a_word_stride);
  if (!indirect) return at + row * d_.a_row_stride;
  if (row < row_registers_) return Reg64(kRows[row]) + at;
  code_.mov(code_.rax, code_.ptr[spilled_rows_ + int64_t{row} * 8]);
  return code_.rax + at;
}

void SumLoop::add_product(Arithmetic arithmetic, const Xmm& sum, const Xmm& a, Value column) {
  const Operand& b = column.operand(code_);
  switch (arithmetic) {
    case Arithmetic::f32:
      return code_.vfmadd231ps(sum, a, b);
    case Arithmetic::f64:
      return code_.vfmadd231pd(sum, a, b);
    case Arithmetic::byte_quads:
      return code_.vpdpbusd(sum, a, b);  // a is unsigned, b signed.
    case Arithmetic::bf16_pairs:
      return code_.vdpbf16ps(sum, a, b);
    case Arithmetic::s32:
    case Arithmetic::s16_pairs:
    case Arithmetic::byte_pairs:
      break;
  }
  const Value held = column.is_sole_user() ? column : Value(code_);
  const Xmm& product = held.reg();
  if (arithmetic == Arithmetic::s32) code_.vpmulld(product, a, b);
  if (arithmetic == Arithmetic::s16_pairs) code_.vpmaddwd(product, a, b);
  if (arithmetic == Arithmetic::byte_pairs) {
    code_.vpmaddubsw(product, a, b);
    code_.vpmaddwd(product, product, ones_.operand(code_));
  }
  code_.vpaddd(sum, sum, product);
}

}  // namespace hone::impl::cpu::x86
