// The engines that a user has added to a context. Threads may share it, and an engine stays for as long as it lives.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "base/fork.h"
#include "engine/engine.h"

namespace hone::impl {

class AddedEngines {
 public:
  // Fails if one of that name is there.
  void add(std::unique_ptr<Engine> engine);
  std::vector<const Engine*> list() const;
  bool has(std::string_view name) const;

 private:
  mutable Mutex mutex_;
  std::vector<std::unique_ptr<Engine>> engines_;
};

}  // namespace hone::impl
