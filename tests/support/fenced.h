// Memory that starts or ends at an unmapped page.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>

#include "base/integers.h"
#include "support/expect.h"

namespace hone::impl {

class Fenced : Scoped {
 public:
  Fenced(int64_t bytes, bool flush_with_end)
      : size_(round_up(bytes, page_) + 2 * page_),
        mapping_(static_cast<std::byte*>(mmap(nullptr, size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))),
        data_(mapping_ + (flush_with_end ? size_ - page_ - bytes : page_)) {
    mprotect(mapping_ + page_, size_ - 2 * page_, PROT_READ | PROT_WRITE);
  }
  ~Fenced() { munmap(mapping_, size_); }

  std::byte* data() const { return data_; }

 private:
  int64_t page_ = sysconf(_SC_PAGESIZE), size_;
  std::byte *mapping_, *data_;
};

}  // namespace hone::impl
