// A kernel's arguments with their contents, on a device and between guard zones. All candidates share them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tools/kernel_tuner/kernel/fill.h"
#include "verify/guarded.h"

namespace hone::impl {

struct Operand {
  const Argument& argument;
  Bytes start;                    // What each run finds in it.
  std::optional<Guarded> memory;  // Unless it is a scalar or local.
};

class Operands {
 public:
  // Both must outlive it. Its memory is undefined until reset().
  Operands(const Device& device, std::span<const Argument> arguments);

  std::span<const Operand> all() const { return operands_; }
  // Sets all memory and the guard zones.
  void reset();
  // Sets only what a sound kernel changes.
  void restore() const;

  // Each says what a kernel did since reset(), or nothing.
  std::string find_overrun() const;
  std::string find_changed_input() const;

 private:
  const Device& device_;
  std::vector<Operand> operands_;
};

// Fails, naming the argument, if they do not fit on the device and on the host.
void require_room(const Device& device, std::span<const Argument> arguments);

}  // namespace hone::impl
