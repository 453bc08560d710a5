// Runs a CPU kernel on tensors that touch unmapped pages, so that it cannot even read beyond them.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "engine/device.h"

namespace hone::impl {

class FencedRun {
 public:
  FencedRun(const Device& device, const Problem& problem);

  // Runs it twice: with the fences before the tensors, and after them. The second run takes its tasks in reverse, and
  // must give the same bits. Returns what went wrong, if anything.
  std::string fault_of(const Kernel& kernel) const;

 private:
  Problem problem_;
  UidMap<std::vector<std::byte>> tensors_;
};

}  // namespace hone::impl
