#include "backends/cpu/microkernels/x86/assembler.h"

#include <algorithm>
#include <bit>
#include <new>

#include "base/fail.h"
#include "base/integers.h"
#include "base/once.h"

namespace hone::impl::cpu::x86 {
namespace {

// Less than a page, so that it cannot step over a stack's guard page.
constexpr int kFrameBytes = 3072;
constexpr std::array kCalleeSaved{Operand::RBX, Operand::RBP, Operand::R12, Operand::R13, Operand::R14, Operand::R15};
constexpr std::array kCallerSaved{Operand::RCX, Operand::RDX, Operand::RSI, Operand::RDI,
                                  Operand::R8,  Operand::R9,  Operand::R10, Operand::R11};

// Xbyak's own allocator would make the buffer executable while it is being written, and would not report a
// lack of memory as std::bad_alloc.
struct PlainAllocator final : Xbyak::Allocator {
  static constexpr std::align_val_t kAlignment{kCacheLine};

  uint8_t* alloc(size_t bytes) override { return static_cast<uint8_t*>(operator new(bytes, kAlignment)); }
  void free(uint8_t* memory) override { operator delete(memory, kAlignment); }
  bool useProtect() const override { return false; }
};

Xbyak::Allocator* plain_allocator() {
  return made_once([] { return std::make_unique<PlainAllocator>(); }).get();
}

}  // namespace

Assembler::Assembler(Isa isa) : CodeGenerator(8192, Xbyak::AutoGrow, plain_allocator()), avx512_(isa == Isa::avx512) {
  setDefaultJmpNEAR(true);
  std::fill(uses_.begin() + registers(), uses_.end(), 1);
  db(0xFA1E0FF3, 4);  // endbr64, for systems that check the targets of indirect calls.
  for (const Operand::Code saved : kCalleeSaved) push(Reg64(saved));
  mov(rax, rsp);
  sub(rsp, kFrameBytes);
  and_(rsp, uint32_t(-kCacheLine));
  mov(ptr[local()], rax);
  if (avx512_) call(set_masks_);
}

MachineCode Assembler::finish() {
  vzeroupper();
  mov(rsp, ptr[rsp]);
  std::for_each(kCalleeSaved.rbegin(), kCalleeSaved.rend(), [&](Operand::Code saved) { pop(Reg64(saved)); });
  ret();
  L(set_masks_);
  for (int i = 0; i < std::ssize(masked_bytes_); ++i) {
    mov(rax, (uint64_t{1} << masked_bytes_[i]) - 1);
    kmovq(Xbyak::Opmask(2 + i), rax);
  }
  ret();
  align(kCacheLine);
  L(constants_at_);
  db(reinterpret_cast<const uint8_t*>(constants_.data()), constants_.size());
  ready();
  return {getCode(), getCurr()};
}

Xmm Assembler::vector(int index, int bytes) {
  if (bytes <= 16) return Xmm(index);
  return bytes <= 32 ? Xmm(index, Operand::YMM, 256) : Xmm(index, Operand::ZMM, 512);
}

int Assembler::take_register() {
  const auto index = std::ranges::find(uses_, 0) - uses_.begin();
  if (index == std::ssize(uses_)) fail(Status::internal_error, "a generated kernel has run out of vector registers");
  uses_[index] = 1;
  most_taken_ = std::max(most_taken_, registers() - free_registers());
  return int(index);
}

int Assembler::free_registers() const { return int(std::ranges::count(uses_, 0)); }

RegExp Assembler::local(int bytes) {
  const int at = int(round_up(frame_used_, std::min<int64_t>(std::bit_ceil(unsigned(bytes)), kCacheLine)));
  frame_used_ = at + bytes;
  if (frame_used_ > kFrameBytes) fail(Status::internal_error, "a generated kernel has outgrown its stack frame");
  return rsp + at;
}

Address Assembler::spill_slot(const Xmm& all) {
  std::optional<RegExp>& slot = spill_slots_.at(all.getIdx());
  if (!slot) slot = local(vector_bytes());
  return ptr[*slot];
}

Address Assembler::constant(std::span<const std::byte> bytes) {
  const auto is_at = [&](int64_t at) {
    return at + std::ssize(bytes) <= std::ssize(constants_) && std::equal(bytes.begin(), bytes.end(), &constants_[at]);
  };
  int64_t at = 0;
  while (at < std::ssize(constants_) && !is_at(at)) at += vector_bytes();
  if (at == std::ssize(constants_)) {
    constants_.insert(constants_.end(), bytes.begin(), bytes.end());
    constants_.resize(round_up(std::ssize(constants_), vector_bytes()));
  }
  return ptr[rip + constants_at_ + int(at)];
}

Address Assembler::constant(uint32_t bits) {
  std::array<uint32_t, 16> all{};
  all.fill(bits);
  return constant(std::as_bytes(std::span(all).first(lanes())));
}

void Assembler::clear(const Xmm& all) {
  const Xmm low(all.getIdx());
  all.getIdx() < 16 ? vpxor(low, low, low) : vpxord(low, low, low);
}

const Xbyak::Opmask& Assembler::mask_for(int bytes) {
  const std::array masks{&k2, &k3, &k4, &k5, &k6, &k7};
  const size_t index = std::ranges::find(masked_bytes_, bytes) - masked_bytes_.begin();
  if (index == masked_bytes_.size()) masked_bytes_.push_back(bytes);
  return *masks.at(index);
}

void Assembler::load_first(const Xmm& to, const RegExp& from, int bytes) {
  const Xmm part = vector(to.getIdx(), bytes);
  if (bytes * 8 == int(part.getBit())) return vmovups(part, ptr[from]);
  if (bytes == 4) return vmovss(part, ptr[from]);
  if (bytes == 8) return vmovsd(part, ptr[from]);
  if (avx512_) return vmovdqu8(part | mask_for(bytes) | T_z, ptr[from]);
  if (bytes % 4 == 0) {
    std::array<int32_t, 8> mask{};
    std::fill_n(mask.begin(), bytes / 4, -1);
    vmovups(part, constant(std::as_bytes(std::span(mask))));
    return vmaskmovps(part, part, ptr[from]);
  }
  clear(part);
  if ((bytes & 8) != 0) vpinsrq(part, part, ptr[from], 0);
  if ((bytes & 4) != 0) vpinsrd(part, part, ptr[from + (bytes & 8)], (bytes & 8) / 4);
  if ((bytes & 2) != 0) vpinsrw(part, part, ptr[from + (bytes & 12)], (bytes & 12) / 2);
  if ((bytes & 1) != 0) vpinsrb(part, part, ptr[from + (bytes & 14)], bytes & 14);
}

// AVX2's masked store is very slow on AMD's processors, so a part of a vector is stored in pieces.
void Assembler::store_first(const RegExp& to, const Xmm& from, int bytes) {
  const Xmm part = vector(from.getIdx(), bytes), low(from.getIdx());
  if (bytes * 8 == int(part.getBit())) return vmovups(ptr[to], part);
  if (avx512_ && bytes != 4 && bytes != 8) return vmovdqu8(ptr[to] | mask_for(bytes), part);
  const RegExp rest = to + (bytes & 16);
  if (bytes > 16) {
    vmovups(ptr[to], low);
    vextractf128(low, Xbyak::Ymm(from.getIdx()), 1);
  }
  if ((bytes & 8) != 0) vmovsd(ptr[rest], low);
  if ((bytes & 4) != 0) vpextrd(ptr[rest + (bytes & 8)], low, (bytes & 8) / 4);
  if ((bytes & 2) != 0) vpextrw(ptr[rest + (bytes & 12)], low, (bytes & 12) / 2);
  if ((bytes & 1) != 0) vpextrb(ptr[rest + (bytes & 14)], low, bytes & 14);
}

void Assembler::call_out(const Address& function, const Operand& first, const RegExp& second) {
  const RegExp saved = local(int(kCallerSaved.size()) * 8);
  for (size_t i = 0; i < kCallerSaved.size(); ++i) mov(ptr[saved + i * 8], Reg64(kCallerSaved[i]));
  mov(rax, function);
  mov(rdi, first);
  lea(rsi, ptr[second]);
  vzeroupper();
  call(rax);
  if (avx512_) call(set_masks_);
  for (size_t i = 0; i < kCallerSaved.size(); ++i) mov(Reg64(kCallerSaved[i]), ptr[saved + i * 8]);
}

}  // namespace hone::impl::cpu::x86
