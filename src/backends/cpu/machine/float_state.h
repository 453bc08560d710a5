// A thread's floating-point state: how it rounds, what traps, whether it flushes subnormal numbers, and its flags.
//
// The host program may have set any state on its threads, and a new thread inherits that of its creator. So every
// thread sets the state for its part of a run, and then puts back what it found.
#pragma once

#include <cstdint>

#include "engine/engine.h"

namespace hone::impl::cpu {

// The registers are read and written as if they were memory, which keeps the compiler from moving work across.
struct FloatState {
  uint64_t control = 0, flags = 0;

  bool operator==(const FloatState&) const = default;

#if defined(__x86_64__)
  // Both parts lie in MXCSR.
  static constexpr uint64_t kFlags = 0x3F, kNoTraps = 0x1F80, kFlush = 0x8040;

  static FloatState current() {
    uint32_t mxcsr = 0;
    asm volatile("stmxcsr %0" : "=m"(mxcsr)::"memory");
    return {mxcsr & ~kFlags, mxcsr & kFlags};
  }
  void install() const {
    const auto mxcsr = uint32_t(control | flags);
    asm volatile("ldmxcsr %0" ::"m"(mxcsr) : "memory");
  }
#elif defined(__aarch64__)
  static constexpr uint64_t kNoTraps = 0, kFlush = 1 << 24;

  static FloatState current() {
    FloatState state;
    asm volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(state.control), "=r"(state.flags)::"memory");
    return state;
  }
  void install() const { asm volatile("msr fpcr, %0\n\tmsr fpsr, %1" ::"r"(control), "r"(flags) : "memory"); }
#else
  static constexpr uint64_t kNoTraps = 0, kFlush = 0;

  static FloatState current() { return {}; }
  void install() const {}
#endif

  // The control with which kernels run. It rounds to nearest, and nothing traps.
  static uint64_t control_for(Denormals denormals) { return kNoTraps | (denormals == Denormals::flush ? kFlush : 0); }
};

// Gives this thread a control for as long as it lives. Writing the state stalls the processor, so it is written only
// where it differs.
class FloatScope {
 public:
  explicit FloatScope(uint64_t control) {
    if (control != found_.control) FloatState{control, found_.flags}.install();
  }
  explicit FloatScope(Denormals denormals) : FloatScope(FloatState::control_for(denormals)) {}
  ~FloatScope() {
    if (FloatState::current() != found_) found_.install();
  }
  FloatScope(const FloatScope&) = delete;
  FloatScope& operator=(const FloatScope&) = delete;

  const FloatState& found() const { return found_; }

 private:
  const FloatState found_ = FloatState::current();
};

}  // namespace hone::impl::cpu
