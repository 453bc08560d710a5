// Progress and interruption of long calls.
#pragma once

#include <functional>

#include "hone/error.hpp"

namespace hone {

// While it lives, each search that this thread starts calls `should_stop` on this thread, between candidates and during
// slow ones. Once that is true, the search ends as if its budget were spent. The newest watch of a thread is the one
// that counts. Watches end in any order, on the thread that made them.
class HONE_EXPORT Watch {
 public:
  explicit Watch(std::function<bool()> should_stop);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  // The function of this thread's newest watch; empty if it has none.
  static std::function<bool()> current();

 private:
  const std::function<bool()> should_stop_;
  Watch* outer_;
};

}  // namespace hone
