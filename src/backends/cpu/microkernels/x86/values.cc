#include "backends/cpu/microkernels/x86/values.h"

namespace hone::impl::cpu::x86 {

Value Value::of_bits(uint32_t bits) {
  Value value;
  value.bits_ = bits;
  return value;
}

Value::Value(const Value& other)
    : code_(other.code_),
      is_register_(other.is_register_),
      register_(other.register_),
      memory_(other.memory_),
      bits_(other.bits_) {
  if (is_register_) code_->add_use(register_.getIdx());
}

Value::Value(Value&& other) noexcept
    : code_(other.code_),
      is_register_(std::exchange(other.is_register_, false)),
      register_(other.register_),
      memory_(other.memory_),
      bits_(other.bits_) {}

Value& Value::operator=(Value other) noexcept {
  if (is_register_) code_->drop_use(register_.getIdx());
  code_ = other.code_;
  is_register_ = std::exchange(other.is_register_, false);
  register_ = other.register_;
  memory_ = other.memory_;
  bits_ = other.bits_;
  return *this;
}

Value::~Value() {
  if (is_register_) code_->drop_use(register_.getIdx());
}

const Operand& Value::operand(Assembler& code) {
  if (is_register_) return register_;
  if (!memory_) memory_ = code.constant(bits_);
  return *memory_;
}

Value in_register(Assembler& code, Value value) {
  return value.is_register() ? std::move(value) : in_own_register(code, std::move(value));
}

Value in_own_register(Assembler& code, Value value) {
  if (value.is_sole_user()) return value;
  Value copy(code);
  code.vmovups(copy.reg(), value.operand(code));
  value = {};
  return copy;
}

namespace {

// Only the second source of an instruction can be in memory.
void put_register_first(Value& p, Value& q) {
  if (!p.is_register()) std::swap(p, q);
}

// With AVX-512 the result is in k1.
Value compared(Assembler& code, Condition condition) {
  const uint8_t predicate = condition.predicate;
  if (!code.is_avx512()) {
    return combined(std::move(condition.p), std::move(condition.q),
                    [&](Assembler& a, auto& to, auto& x, auto& y) { a.vcmpps(to, x, y, predicate); });
  }
  const Value p = in_register(code, std::move(condition.p));
  code.vcmpps(code.k1, p.reg(), condition.q.operand(code), predicate);
  condition.q = {};
  return {};
}

Assembler& code_of(const Condition& condition) {
  return *(condition.p.code() != nullptr ? condition.p.code() : condition.q.code());
}

}  // namespace

#define HONE_INSTRUCTION(name) [](Assembler& a, auto& to, auto& x, auto& y) { a.name(to, x, y); }

Value operator+(Value p, Value q) {
  put_register_first(p, q);
  return combined(std::move(p), std::move(q), HONE_INSTRUCTION(vaddps));
}

Value operator*(Value p, Value q) {
  put_register_first(p, q);
  return combined(std::move(p), std::move(q), HONE_INSTRUCTION(vmulps));
}

Value operator-(Value p, Value q) { return combined(std::move(p), std::move(q), HONE_INSTRUCTION(vsubps)); }
Value operator/(Value p, Value q) { return combined(std::move(p), std::move(q), HONE_INSTRUCTION(vdivps)); }
Value min(Value p, Value q) { return combined(std::move(p), std::move(q), HONE_INSTRUCTION(vminps)); }
Value max(Value p, Value q) { return combined(std::move(p), std::move(q), HONE_INSTRUCTION(vmaxps)); }
Value bit_and(Value p, Value q) { return combined(std::move(p), std::move(q), HONE_INSTRUCTION(vandps)); }
Value bit_xor(Value p, Value q) { return combined(std::move(p), std::move(q), HONE_INSTRUCTION(vxorps)); }
Value add_integers(Value p, Value q) { return combined(std::move(p), std::move(q), HONE_INSTRUCTION(vpaddd)); }

Condition operator<(Value p, Value q) { return {std::move(p), Condition::less, std::move(q)}; }
Condition operator==(Value p, Value q) { return {std::move(p), Condition::equal, std::move(q)}; }
Condition is_nan(const Value& p) { return {p, Condition::unordered, p}; }

Value multiply_add(Value p, Value q, Value addend) {
  Assembler& code = *(p.code() != nullptr ? p.code() : q.code() != nullptr ? q.code() : addend.code());
  if (addend.is_sole_user()) {
    put_register_first(p, q);
    p = in_register(code, std::move(p));
    code.vfmadd231ps(addend.reg(), p.reg(), q.operand(code));
    p = q = {};
    return addend;
  }
  if (q.is_sole_user() || (!q.is_register() && !p.is_sole_user())) std::swap(p, q);
  p = in_own_register(code, std::move(p));
  if (!q.is_register()) addend = in_register(code, std::move(addend));
  q.is_register() ? code.vfmadd213ps(p.reg(), q.reg(), addend.operand(code))
                  : code.vfmadd132ps(p.reg(), addend.reg(), q.operand(code));
  q = addend = {};
  return p;
}

Value select(Condition condition, Value p, Value q) {
  if (condition.known) return std::move(*condition.known ? p : q);
  Assembler& code = code_of(condition);
  q = in_register(code, std::move(q));
  const Value mask = compared(code, std::move(condition));
  return combined(std::move(q), std::move(p), [&](Assembler& a, auto& to, auto& otherwise, auto& chosen) {
    a.is_avx512() ? a.vblendmps(to | a.k1, otherwise, chosen) : a.vblendvps(to, otherwise, chosen, mask.reg());
  });
}

Value zero_if(Condition condition, Value p) {
  if (condition.known) return *condition.known ? Value(0) : std::move(p);
  Assembler& code = code_of(condition);
  Value mask = compared(code, std::move(condition));
  if (!code.is_avx512()) return combined(std::move(mask), std::move(p), HONE_INSTRUCTION(vandnps));
  p = in_own_register(code, std::move(p));
  code.vxorps(p.reg() | code.k1, p.reg(), p.reg());
  return p;
}

Value shift_left(Value p, int bits) {
  return changed(std::move(p), [&](Assembler& a, auto& to, auto& from) { a.vpslld(to, from, uint8_t(bits)); });
}

Value shift_right(Value p, int bits) {
  return changed(std::move(p), [&](Assembler& a, auto& to, auto& from) { a.vpsrld(to, from, uint8_t(bits)); });
}

Value from_integers(Value p) {
  return changed(std::move(p), [](Assembler& a, auto& to, auto& from) { a.vcvtdq2ps(to, from); });
}

Value permuted(Value p, Value indices) {
  return combined(std::move(indices), std::move(p), [](Assembler& a, const Xmm& to, const Xmm& order, auto& from) {
    a.vpermps(Xbyak::Ymm(to.getIdx(), to.getKind(), int(to.getBit())),
              Xbyak::Ymm(order.getIdx(), order.getKind(), int(order.getBit())), from);
  });
}

#undef HONE_INSTRUCTION

bool can_load(Type type) {
  return type == Type::f32 || type == Type::f16 || type == Type::bf16 || type == Type::u8 || type == Type::s8;
}

Value load_elements(Assembler& code, const RegExp& at, Type type, int count) {
  const int element = int(bytes_of(type, 1));
  const Address memory = code.ptr[at];
  const bool whole = count == code.lanes();
  if (whole && type == Type::f32) return {code, memory};
  Value lanes(code);
  if (!whole) code.load_first(lanes.reg(), at, count * element);
  if (type == Type::f32) return lanes;
  const Xmm loaded = Assembler::vector(lanes.reg().getIdx(), code.lanes() * element);
  const Operand& narrow = whole ? static_cast<const Operand&>(memory) : loaded;
  if (type == Type::f16) {
    code.vcvtph2ps(lanes.reg(), narrow);
    return lanes;
  }
  if (type == Type::bf16) {
    code.vpmovzxwd(lanes.reg(), narrow);
    return shift_left(std::move(lanes), 16);
  }
  type == Type::u8 ? code.vpmovzxbd(lanes.reg(), narrow) : code.vpmovsxbd(lanes.reg(), narrow);
  return from_integers(std::move(lanes));
}

}  // namespace hone::impl::cpu::x86
