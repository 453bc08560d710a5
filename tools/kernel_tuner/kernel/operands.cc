#include "tools/kernel_tuner/kernel/operands.h"

#include <cstring>

#include "base/fail.h"
#include "base/host.h"

namespace hone::impl {
namespace {

// Beside an input lies NaN, so that what is read from there spoils the output. Arithmetic would leave a NaN as it is,
// so beside an output lies a modest number, and not the same as beside the next output.
std::byte guard_of(const Argument& argument, size_t index) {
  return argument.access == Argument::read_only ? std::byte{0xFF} : std::byte(0x3E + index % 4);
}

Bytes start_of(const Argument& argument) {
  if (argument.memory == Argument::local) return {};
  if (argument.access == Argument::write_only) return Bytes(argument.bytes(), poison_of(argument.type));  // NOLINT
  return contents_of(argument.fill, argument);
}

}  // namespace

Operands::Operands(const Device& device, std::span<const Argument> arguments) : device_(device) {
  for (const Argument& argument : arguments) {
    operands_.push_back({argument, start_of(argument), std::nullopt});
    if (argument.in_device_memory()) operands_.back().memory.emplace(device, argument.bytes());
  }
}

void Operands::reset() {
  for (size_t i = 0; i < operands_.size(); ++i) {
    auto& [argument, start, memory] = operands_[i];
    if (!memory) continue;
    memory->reset(start.size(), guard_of(argument, i));
    device_.upload(memory->address(), start.data(), start.size());
  }
}

void Operands::restore() const {
  for (const auto& [argument, start, memory] : operands_) {
    if (memory && argument.access != Argument::read_only) device_.upload(memory->address(), start.data(), start.size());
  }
}

std::string Operands::find_overrun() const {
  for (const auto& [argument, start, memory] : operands_) {
    if (memory && !memory->guards_intact()) return fmt::format("it wrote outside {}", argument.name);
  }
  return "";
}

std::string Operands::find_changed_input() const {
  for (const auto& [argument, start, memory] : operands_) {
    if (memory && argument.access == Argument::read_only &&
        std::memcmp(memory->view().data(), start.data(), start.size()) != 0)
      return fmt::format("it changed {}, which is read-only", argument.name);
  }
  return "";
}

void require_room(const Device& device, std::span<const Argument> arguments) {
  constexpr int64_t kCopiesOnHost = 3;  // As it starts, as it is, and as it should be.
  int64_t total = 0;
  for (const Argument& argument : arguments) {
    if (!argument.in_device_memory()) continue;
    at_place(argument.place, [&] {
      require_buffer(device, int64_t(argument.bytes()), argument.name);
      require_memory(device, total += int64_t(argument.bytes()), "holding the arguments up to this one");
      if (total > usable_memory() / kCopiesOnHost)
        fail(Status::out_of_memory, "the arguments up to this one take {:.4g} GB, and the host must hold them {} times",
             double(total) / 1e9, kCopiesOnHost);
    });
  }
}

}  // namespace hone::impl
