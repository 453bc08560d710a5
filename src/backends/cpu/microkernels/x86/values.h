// Vectors in generated code. An operation on Values emits its instructions, and registers are allocated as they go.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <utility>

#include "backends/cpu/microkernels/x86/assembler.h"
#include "graph/types.h"

namespace hone::impl::cpu::x86 {

// A register, a vector in memory, or a number in every lane. Copies share a register, which is free once the last is
// gone. An operation can therefore reuse the register of an operand that is moved into it.
class Value {
 public:
  Value(double number = 0) : bits_(std::bit_cast<uint32_t>(float(number))) {}
  static Value of_bits(uint32_t bits);
  Value(Assembler& code, const Address& memory) : code_(&code), memory_(memory) {}
  // A free register, whose content is undefined.
  explicit Value(Assembler& code)
      : code_(&code), is_register_(true), register_(Assembler::vector(code.take_register(), code.vector_bytes())) {}

  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(Value other) noexcept;
  ~Value();

  Assembler* code() const { return code_; }  // Null for a number.
  bool is_register() const { return is_register_; }
  bool is_sole_user() const { return is_register_ && !code_->is_shared(register_.getIdx()); }
  const Xmm& reg() const { return register_; }
  // A number is put among the constants.
  const Operand& operand(Assembler& code);

 private:
  Assembler* code_ = nullptr;
  bool is_register_ = false;
  Xmm register_;
  std::optional<Address> memory_;
  uint32_t bits_ = 0;
};

Value in_register(Assembler& code, Value value);
// In a register that may be overwritten.
Value in_own_register(Assembler& code, Value value);

// The result of an instruction with two sources: `emit` gets the destination, a register and any operand.
template <class Emit>
Value combined(Value p, Value q, const Emit& emit) {
  Assembler& code = *(p.code() != nullptr ? p.code() : q.code());
  p = in_register(code, std::move(p));
  Value result = p.is_sole_user() ? p : q.is_sole_user() ? q : Value(code);
  emit(code, result.reg(), p.reg(), q.operand(code));
  p = q = {};  // Parameters would otherwise live until the end of the caller's whole expression.
  return result;
}

// The same for one source, which is a register.
template <class Emit>
Value changed(Value p, const Emit& emit) {
  Assembler& code = *p.code();
  p = in_register(code, std::move(p));
  Value result = p.is_sole_user() ? p : Value(code);
  emit(code, result.reg(), p.reg());
  p = {};
  return result;
}

// A comparison is emitted by the word that uses it. One between a formula's parameters is decided at once.
struct Condition {
  enum Predicate : uint8_t { equal = 0, less = 17, unordered = 3 };  // As vcmpps numbers them.

  Condition(bool holds) : known(holds) {}
  Condition(Value left, Predicate how, Value right) : p(std::move(left)), q(std::move(right)), predicate(how) {}

  Value p, q;
  Predicate predicate = equal;
  std::optional<bool> known;
};

// In each of these, at least one operand is more than a number.
Value operator+(Value p, Value q);
Value operator-(Value p, Value q);
Value operator*(Value p, Value q);
Value operator/(Value p, Value q);
Condition operator<(Value p, Value q);
Condition operator==(Value p, Value q);
Condition is_nan(const Value& p);
Value multiply_add(Value p, Value q, Value addend);
// These two give `q` if either is NaN.
Value min(Value p, Value q);
Value max(Value p, Value q);
Value select(Condition condition, Value p, Value q);
Value zero_if(Condition condition, Value p);
Value bit_and(Value p, Value q);
Value bit_xor(Value p, Value q);
Value add_integers(Value p, Value q);
Value shift_left(Value p, int bits);
Value shift_right(Value p, int bits);  // With zeros.
Value from_integers(Value p);
// Lane i is lane indices[i] of `p`.
Value permuted(Value p, Value indices);

// Whether load_elements() takes this type.
bool can_load(Type type);
// `count` elements as f32, with zeros in the other lanes. A whole vector of f32 is left in memory, so the registers of
// its address must keep their values until it has been used.
Value load_elements(Assembler& code, const RegExp& at, Type type, int count);

}  // namespace hone::impl::cpu::x86
