// Surviving fork(). A child has all of its parent's memory and one of its threads, so it must find no lock held, and
// must be able to tell what it has inherited from what it has made.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <mutex>
#include <new>
#include <string_view>
#include <utility>

namespace hone::impl {

// 1 in the process that loaded hone, and one more in each child.
int fork_generation();

// Remembers the process in which it was made.
class Origin {
 public:
  bool is_inherited() const { return generation_ != fork_generation(); }

 private:
  int generation_ = fork_generation();
};

// fork() waits until no other thread holds one of these. So hold it briefly, and call no user's code meanwhile.
class Mutex {
 public:
  void lock();
  void unlock();

 private:
  std::mutex mutex_;
};

// A library that starts threads of its own, for which it would wait in vain in a child.
class ThreadedLibrary {
 public:
  constexpr explicit ThreadedLibrary(std::string_view name) : name_(name) {}
  // Throws Status::unsupported if a parent process has used it.
  void use();

 private:
  std::string_view name_;
  std::atomic<int> used_in_ = 0;
};

[[noreturn]] void refuse_after_fork(std::string_view what);

// Takes what a child may neither use nor release, and never destroys it.
template <class Owner>
void abandon(Owner& owner) noexcept {
  alignas(Owner) std::array<std::byte, sizeof(Owner)> grave;
  new (grave.data()) Owner(std::move(owner));
}

}  // namespace hone::impl
