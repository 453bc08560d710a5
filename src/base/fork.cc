#include "base/fork.h"

#include <pthread.h>

#include <chrono>
#include <thread>

#include "base/fail.h"

namespace hone::impl {
namespace {

std::atomic<int> generation = 1;
// Threads that hold or want a Mutex, and threads that are forking. Each kind waits for the other to finish.
std::atomic<int> holders = 0, forkers = 0;
thread_local int held = 0;

void pause() { std::this_thread::sleep_for(std::chrono::microseconds(50)); }

int own_share() { return held > 0 ? 1 : 0; }

void before_fork() {
  for (++forkers; holders > own_share();) pause();
}

void in_parent() { --forkers; }

void in_child() {
  forkers = 0;
  holders = own_share();
  ++generation;
}

[[maybe_unused]] const int kRegistered = pthread_atfork(before_fork, in_parent, in_child);

}  // namespace

int fork_generation() { return generation.load(std::memory_order_relaxed); }

void Mutex::lock() {
  if (held++ == 0) {
    for (++holders; forkers > 0; ++holders) {
      for (--holders; forkers > 0;) pause();
    }
  }
  mutex_.lock();
}

void Mutex::unlock() {
  mutex_.unlock();
  if (--held == 0) --holders;
}

void ThreadedLibrary::use() {
  int first = 0;
  if (!used_in_.compare_exchange_strong(first, fork_generation()) && first != fork_generation())
    refuse_after_fork(name_);
}

void refuse_after_fork(std::string_view what) {
  fail(Status::unsupported,
       "{} cannot be used after fork(), since the parent process has used it; start the child with exec, or with "
       "multiprocessing's 'spawn'",
       what);
}

}  // namespace hone::impl
