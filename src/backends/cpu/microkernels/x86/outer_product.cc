#include "backends/cpu/microkernels/x86/outer_product.h"

#include "backends/cpu/microkernels/x86/finish.h"
#include "backends/cpu/microkernels/x86/sum_loop.h"
#include "base/fail.h"

namespace hone::impl::cpu::x86 {
namespace {

// A prefetch must come at least this many bytes before its use: about what memory delivers in the time of its latency,
// twice over.
constexpr int64_t kLeastLead = 2048;

bool is_short(const TileDescription& d) { return d.whole_sum > 0 && d.whole_sum * d.mr * d.width <= 1024; }

// Only a short sum gains from knowing how far apart the rows of D are. Others share their code among more sizes.
int64_t fixed_d_stride(const TileDescription& d) {
  return d.epilogue && is_short(d) && fits_displacement(double(2 * d.mr) * double(d.d_row_stride) * 8) ? d.d_row_stride
                                                                                                       : 0;
}

// The loops over runs, row tiles and panels. Most of their state lies on the stack, which leaves the registers to the
// sum.
class OuterProductGenerator : Assembler {
 public:
  OuterProductGenerator(Isa isa, const TileDescription& description)
      : Assembler(isa),
        d_(description),
        nr_(int(d_.width * vector_bytes() / word_bytes(d_.arithmetic))),
        sum_(*this, description) {}

  MachineCode generate() {
    Label each_run, each_tile, each_panel;
    mov(run_, rdi);
    mov(runs_end_, rsi);
    mov(args_, rdx);
    mov(panel_column_, 0);
    load_cursors();
    L(each_run);
    start_run();
    L(each_tile);
    follow_stream_of_a();
    if (!d_.one_panel) {
      mov(panel_column_, 0);
      copy(sum_.panel, first_panel_);
    }
    L(each_panel);
    prefetch_output();
    finish_sums(sum_.emit());
    mov(rdx, args_);
    if (!d_.one_panel) go_to_next_panel(each_panel);
    leave_tile();
    dec(tiles_left_);
    jnz(each_tile);
    add(rdi, sizeof(RowTiles));
    mov(run_, rdi);
    cmp(rdi, runs_end_);
    jne(each_run);
    save_cursors();
    return finish();
  }

 private:
  // Between sums, rdx points at the arguments and rdi at the run.
  Address arg(size_t field) const { return qword[rdx + field]; }
  Address of_run(size_t field) const { return qword[rdi + field]; }

  void copy(const Operand& to, const Operand& from) {
    mov(rax, from);
    mov(to, rax);
  }

  void advance(const Operand& variable, const Address& step) {
    mov(rax, step);
    add(variable, rax);
  }

  template <class Emit>
  void for_each_cursor(const Emit& emit) {
    if (d_.schedule.next_a_step > 0) emit(sum_.next_a, offsetof(MicrokernelArgs, next_a));
    if (d_.schedule.next_b_step > 0) emit(sum_.next_b, offsetof(MicrokernelArgs, next_b));
  }

  void set_step(const SumLoop::Cursor& cursor, const Address& each_word) {
    imul(rax, each_word, int(d_.schedule.unroll));
    mov(cursor.step, rax);
  }

  void load_cursors() {
    for_each_cursor([&](const SumLoop::Cursor& cursor, size_t at) {
      mov(cursor.next, arg(at + offsetof(Prefetch, next)));
      set_step(cursor, arg(at + offsetof(Prefetch, step)));
    });
  }

  void save_cursors() {
    for_each_cursor(
        [&](const SumLoop::Cursor& cursor, size_t at) { mov(arg(at + offsetof(Prefetch, next)), cursor.next); });
  }

  void start_run() {
    copy(tiles_left_, of_run(offsetof(RowTiles, count)));
    copy(sum_.a_offset, arg(offsetof(MicrokernelArgs, a_offset)));
    copy(first_panel_, arg(offsetof(MicrokernelArgs, b)));
    if (d_.arithmetic == Arithmetic::byte_pairs) copy(sum_.marks, arg(offsetof(MicrokernelArgs, b_marks)));
    if (d_.gathers) copy(sum_.word_offsets, arg(offsetof(MicrokernelArgs, a_word_offsets)));
    copy(sum_.segments, of_run(offsetof(RowTiles, segments)));
    imul(rcx, of_run(offsetof(RowTiles, segment_count)), sizeof(Segment));
    add(rax, rcx);
    mov(sum_.segments_end, rax);
    mov(rax, of_run(offsetof(RowTiles, first_row)));
    imul(rax, arg(offsetof(MicrokernelArgs, partial_stride)));
    add(rax, arg(offsetof(MicrokernelArgs, partial)));
    mov(partial_, rax);
    if (!d_.epilogue) return;
    copy(tile_column_, arg(offsetof(MicrokernelArgs, column)));
    advance(tile_column_, of_run(offsetof(RowTiles, d_offset)));
    if (d_stride_ != 0) return;
    mov(rax, of_run(offsetof(RowTiles, d_offsets)));
    test(rax, rax);
    cmovz(rax, arg(offsetof(MicrokernelArgs, d_row_offsets)));
    mov(d_offsets_, rax);
  }

  void follow_stream_of_a() {
    if (d_.schedule.next_a_step == 0) return;
    Label done, found;
    const Reg64& next = sum_.next_a.next;
    mov(rcx, sum_.segments_end);
    cmp(rcx, sum_.segments);
    je(done);
    cmp(arg(offsetof(MicrokernelArgs, a_stream_step)), 0);
    je(done);
    set_step(sum_.next_a, arg(offsetof(MicrokernelArgs, a_stream_step)));
    const RegExp last = rcx - sizeof(Segment);
    mov(next, ptr[last + offsetof(Segment, a)]);
    add(next, uint32_t((d_.mr - 1) * d_.a_row_stride));
    if (d_.indirect) {
      mov(rax, ptr[last + offsetof(Segment, indirection)]);
      test(rax, rax);
      jz(found);
      mov(next, ptr[rax + (d_.mr - 1) * 8]);
      L(found);
    }
    mov(rax, ptr[last + offsetof(Segment, length)]);
    lea(next, ptr[next + rax * int(word_bytes(d_.arithmetic))]);
    add(next, sum_.a_offset);
    if (const int64_t tile = d_.mr * d_.a_row_stride; tile < kLeastLead) add(next, uint32_t(kLeastLead - tile));
    L(done);
  }

  // D's lines are asked for in order to write them. Another core has often read them last, and a store that must first
  // take a line away from it holds up all the stores behind it.
  void prefetch_output() {
    if (!d_.epilogue || !d_.schedule.prefetches_d) return;
    Label done;
    mov(rcx, arg(offsetof(MicrokernelArgs, output)));
    test(rcx, rcx);
    jz(done);
    mov(rcx, ptr[rcx + offsetof(OutputTensors, d)]);
    for_each_line_of_tile([&](const Address& line) { prefetchw(line); });
    if (d_.epilogue->has_c) {
      mov(rax, arg(offsetof(MicrokernelArgs, output)));
      mov(rcx, ptr[rax + offsetof(OutputTensors, c)]);
      cmp(rcx, ptr[rax + offsetof(OutputTensors, d)]);
      je(done);
      for_each_line_of_tile([&](const Address& line) { prefetcht0(line); });
    }
    L(done);
  }

  // Calls emit(address) for the cache lines of the tile in the tensor at which rcx points.
  template <class Emit>
  void for_each_line_of_tile(const Emit& emit) {
    const int element = int(d_.epilogue->element_bytes);
    mov(rax, tile_column_);
    add(rax, panel_column_);
    if (d_stride_ == 0) mov(rsi, d_offsets_);
    // A short sum is over before its lines can arrive, so it asks for those of the next row tile.
    if (is_short(d_)) d_stride_ != 0 ? add(rax, uint32_t(d_.mr * d_stride_)) : add(rax, ptr[rsi + d_.mr * 8]);
    lea(rcx, ptr[rcx + rax * element]);
    for (int r = 0; r < d_.mr; ++r) {
      if (d_stride_ == 0) mov(rax, ptr[rsi + int64_t{r} * 8]);
      const RegExp row = d_stride_ == 0 ? rcx + rax * element : rcx + r * d_stride_ * element;
      for (int at = 0; at < d_.last_columns * element; at += kCacheLine) emit(ptr[row + at]);
    }
  }

  // Calls emit(sum, address) for each vector of the tile's partial sums.
  template <class Emit>
  void for_each_partial(const std::vector<Value>& sums, const Emit& emit) {
    mov(rax, panel_column_);
    mov(rcx, partial_);
    lea(rax, ptr[rcx + rax * int(word_bytes(d_.arithmetic))]);
    mov(rcx, arg(offsetof(MicrokernelArgs, partial_stride)));
    for (size_t i = 0; i < sums.size(); ++i) {
      if (i > 0 && i % d_.width == 0) add(rax, rcx);
      emit(sums[i].reg(), ptr[rax + i % d_.width * vector_bytes()]);
    }
  }

  void finish_sums(std::vector<Value> sums) {
    mov(rdx, args_);
    if (d_.whole_sum > 0) return write_output(std::move(sums));
    Label added, to_output, done;
    cmp(byte[rdx + offsetof(MicrokernelArgs, add_partial)], 0);
    je(added);
    for_each_partial(sums, [&](const Xmm& sum, const Address& partial) {
      if (sum_type(d_.arithmetic) == impl::Type::s32) return vpaddd(sum, sum, partial);
      d_.arithmetic == Arithmetic::f64 ? vaddpd(sum, sum, partial) : vaddps(sum, sum, partial);
    });
    L(added);
    if (d_.epilogue) {
      cmp(arg(offsetof(MicrokernelArgs, output)), 0);
      jne(to_output);
    }
    for_each_partial(sums, [&](const Xmm& sum, const Address& partial) { vmovups(partial, sum); });
    if (!d_.epilogue) return;
    jmp(done);
    L(to_output);
    write_output(std::move(sums));
    L(done);
  }

  void write_output(std::vector<Value> sums) {
    mov(rcx, panel_column_);
    mov(rdi, tile_column_);
    add(rdi, rcx);
    add(rcx, arg(offsetof(MicrokernelArgs, channel)));
    if (d_stride_ == 0) mov(rsi, d_offsets_);
    finish_tile(*this, *d_.epilogue,
                {int(d_.width), int(d_.last_columns), arg(offsetof(MicrokernelArgs, output)), rdi, rcx,
                 d_stride_ == 0 ? std::optional(rsi) : std::nullopt, d_stride_},
                std::move(sums));
  }

  void go_to_next_panel(const Label& each_panel) {
    advance(sum_.panel, arg(offsetof(MicrokernelArgs, b_panel_stride)));
    mov(rax, panel_column_);
    add(rax, nr_);
    mov(panel_column_, rax);
    cmp(rax, arg(offsetof(MicrokernelArgs, columns)));
    jl(each_panel);
  }

  void leave_tile() {
    for_each_cursor([&](const SumLoop::Cursor& cursor, size_t at) {
      Label goes_on;
      cmp(cursor.next, arg(at + offsetof(Prefetch, end)));
      jb(goes_on);
      mov(cursor.step, 0);
      mov(arg(at + offsetof(Prefetch, step)), 0);
      L(goes_on);
    });
    mov(rdi, run_);
    advance(sum_.a_offset, of_run(offsetof(RowTiles, a_tile_stride)));
    advance(first_panel_, arg(offsetof(MicrokernelArgs, b_tile_stride)));
    if (d_.whole_sum == 0) {
      imul(rax, arg(offsetof(MicrokernelArgs, partial_stride)), int(d_.mr));
      add(partial_, rax);
    }
    if (!d_.epilogue) return;
    if (d_stride_ != 0) return add(tile_column_, uint32_t(d_.mr * d_stride_));
    mov(rax, arg(offsetof(MicrokernelArgs, d_row_offsets)));
    advance(tile_column_, qword[rax + d_.mr * 8]);
  }

  const TileDescription& d_;
  const int nr_;
  const int64_t d_stride_ = fixed_d_stride(d_);
  SumLoop sum_;
  const Operand& args_ = sum_.first_spare;
  const Address run_ = qword[local()], runs_end_ = qword[local()], tiles_left_ = qword[local()],
                partial_ = qword[local()], d_offsets_ = qword[local()];
  const Address first_of_panels_ = qword[local()];
  const Operand& first_panel_ = d_.one_panel ? sum_.panel : first_of_panels_;
  const Operand& tile_column_ = sum_.second_spare;  // In D, of the row tile's first panel.
  const Address panel_column_ = qword[local()];     // Counted from the call's first.
};

std::string text_of(Isa isa, const TileDescription& d) {
  constexpr std::array kArithmetics{"f32", "f64", "s32", "s16_pairs", "byte_quads", "bf16_pairs", "byte_pairs"};
  const Schedule& s = d.schedule;
  const std::string sum = unrolled_sum(d) > 0 ? std::to_string(d.whole_sum)
                          : is_short(d)       ? "short"
                          : d.whole_sum > 0   ? "whole"
                                              : "parts";
  return fmt::format(
      "outer_product,{},{},{}x{},columns={}{},sum={},a={}:{}{}{},b={},d={},unroll={},prefetch={}:{}:{}:{:d},{}",
      name(isa), kArithmetics.at(size_t(d.arithmetic)), d.mr, d.width, d.last_columns, d.one_panel ? ":once" : "", sum,
      d.a_row_stride, d.a_word_stride, d.indirect ? ":indirect" : "", d.gathers ? ":gathered" : "", d.b_stride,
      fixed_d_stride(d), s.unroll, s.distance, s.next_a_step, s.next_b_step, s.prefetches_d,
      d.epilogue ? d.epilogue->text() : "partial");
}

}  // namespace

GeneratedCode outer_product(Isa isa, const MicrokernelDescription& description, int64_t mr) {
  const TileDescription d{description, mr};
  const auto words = double(d.schedule.unroll + d.schedule.distance);
  if (!fits_displacement(double(d.mr) * double(d.a_row_stride)) ||
      !fits_displacement(words * double(d.a_word_stride)) || !fits_displacement(words * double(d.b_stride)))
    return {};
  return {text_of(isa, d), [&] { return OuterProductGenerator(isa, d).generate(); }};
}

}  // namespace hone::impl::cpu::x86
