// Machine code that was generated at run time, and the process's cache of it.
// `perf report --sort dso` shows each function under its description.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace hone::impl::cpu {

using MachineCode = std::vector<uint8_t>;  // Position independent, with its entry at the start.

class GeneratedCode {
 public:
  GeneratedCode() = default;
  // The code that `description` stands for, which must say all that `generate` depends on. It is generated unless the
  // process has it already. The result is empty if the system refuses executable memory.
  //
  // The code is never writable and executable at once. It is mapped from a file in memory, which profilers show by its
  // name, the description. A process that may not have such a file gets memory without a name.
  GeneratedCode(const std::string& description, const std::function<MachineCode()>& generate);

  // Null if there is no code. It stays valid for as long as a copy of this object lives.
  template <class Function>
  Function entry() const {
    return mapping_ ? reinterpret_cast<Function>(static_cast<std::byte*>(mapping_.get()) + kEntryOffset) : nullptr;
  }

  // Beside the code that is in use, the cache keeps this many of the functions that were generated last.
  static constexpr size_t kKeptUnused = 1024;

 private:
  // A caller that was built with -fsanitize=function reads the bytes before a function, so those must be mapped too.
  // A whole cache line leaves the code its alignment.
  static constexpr size_t kEntryOffset = 64;

  std::shared_ptr<void> mapping_;
};

}  // namespace hone::impl::cpu
