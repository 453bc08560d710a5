// An assembler for one function in AVX2 or AVX-512, which hides most of what tells the two apart.
#pragma once

#include <xbyak/xbyak.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/machine/generated_code.h"
#include "backends/cpu/machine/machine.h"

namespace hone::impl::cpu::x86 {

using Xbyak::Address, Xbyak::Label, Xbyak::Operand, Xbyak::Reg64, Xbyak::RegExp, Xbyak::Xmm;

// Whether a kernel can hold this distance in bytes as a displacement, with room for what it adds to it.
constexpr bool fits_displacement(double bytes) { return bytes > -0x1p30 && bytes < 0x1p30; }

// The function follows the System V convention, and may use every general register but rsp.
class Assembler : public Xbyak::CodeGenerator {
 public:
  // Emits the prologue, which leaves the arguments' registers alone.
  explicit Assembler(Isa isa);
  // Emits the epilogue and the constants.
  MachineCode finish();

  Isa isa() const { return avx512_ ? Isa::avx512 : Isa::avx2; }
  bool is_avx512() const { return avx512_; }
  int vector_bytes() const { return avx512_ ? 64 : 32; }
  int lanes() const { return vector_bytes() / 4; }
  // The register of this number that is just wide enough for `bytes`.
  static Xmm vector(int index, int bytes);

  // Vector registers are shared by counting their uses. Value, in values.h, does the counting.
  int take_register();
  void add_use(int index) { ++uses_[index]; }
  void drop_use(int index) { --uses_[index]; }
  bool is_shared(int index) const { return uses_[index] > 1; }
  int free_registers() const;
  int registers() const { return avx512_ ? 32 : 16; }
  int most_taken() const { return most_taken_; }  // At any one time so far.

  // Room in the stack frame, aligned to its size up to that of a cache line.
  RegExp local(int bytes = 8);
  // The place in the frame where a vector register's content may wait.
  Address spill_slot(const Xmm& all);
  // Read-only data, aligned to a vector.
  Address constant(std::span<const std::byte> bytes);
  // A vector with these bits in each lane.
  Address constant(uint32_t bits);

  void clear(const Xmm& all);
  // These two touch only `bytes` bytes of memory. Loading clears the rest of the register; with AVX2 it takes more than
  // 16 bytes only in whole lanes. Storing may destroy the register.
  void load_first(const Xmm& to, const RegExp& from, int bytes);
  void store_first(const RegExp& to, const Xmm& from, int bytes);

  // Calls a C++ function with two arguments. Vector registers and rax are lost, and other general registers are kept.
  void call_out(const Address& function, const Operand& first, const RegExp& second);

 private:
  const Xbyak::Opmask& mask_for(int bytes);

  const bool avx512_;
  std::array<int, 32> uses_{};
  std::array<std::optional<RegExp>, 32> spill_slots_;
  int most_taken_ = 0, frame_used_ = 0;
  std::vector<std::byte> constants_;
  std::vector<int> masked_bytes_;  // What each mask register from k2 on lets through. k1 is left for comparisons.
  Label constants_at_, set_masks_;
};

}  // namespace hone::impl::cpu::x86
