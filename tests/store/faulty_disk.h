// A disk that fails as a test says, and results to put on it.
#pragma once

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <cerrno>
#include <functional>

#include "store/store.h"
#include "support/expect.h"

namespace hone::impl {

// While it lives, SQLite's calls of the system meet `fault`, which returns an errno, or 0 to let the call through.
class FaultyDisk : Scoped {
 public:
  enum Call { open_to_write, write, remove, lock };
  using Fault = std::function<int(Call)>;

  explicit FaultyDisk(Fault given) {
    fault = std::move(given);
    replace(
        "open", +[](const char* path, int flags, int mode) {
          return (flags & O_RDWR) != 0 && fails(open_to_write) ? -1 : ::open(path, flags, mode);
        });
    replace(
        "write",
        +[](int file, const void* from, size_t count) { return fails(write) ? -1 : ::write(file, from, count); });
    for (const char* name : {"pwrite", "pwrite64"}) {
      replace(
          name, +[](int file, const void* from, size_t count, off_t at) {
            return fails(write) ? -1 : pwrite(file, from, count, at);
          });
    }
    replace(
        "unlink", +[](const char* path) { return fails(remove) ? -1 : unlink(path); });
    replace(
        "fcntl", +[](int file, int command, void* argument) {
          return command == F_SETLK && fails(lock) ? -1 : fcntl(file, command, argument);
        });
  }
  ~FaultyDisk() { system_->xSetSystemCall(system_, nullptr, nullptr); }

 private:
  static bool fails(Call call) {
    const int error = fault(call);
    if (error != 0) errno = error;
    return error != 0;
  }

  template <class Function>
  void replace(const char* name, Function* function) {
    if (system_->xGetSystemCall(system_, name) != nullptr)
      system_->xSetSystemCall(system_, name, reinterpret_cast<sqlite3_syscall_ptr>(function));
  }

  static inline Fault fault;
  sqlite3_vfs* system_ = sqlite3_vfs_find(nullptr);
};

inline StoreKey numbered_key(int number = 0) {
  return {"gemm m=1 n=1 k=" + std::to_string(number), "device", 1, "hot"};
}

inline void add_result(Store& store, const std::string& tag, int number = 0, const std::string& message = "") {
  store.update(numbered_key(number), [&](Record record) {
    record.ranking.push_back({tag, Outcome::ok, message, 1});
    return record;
  });
}

inline size_t results_in(const std::string& path) { return Store(path).load(numbered_key()).ranking.size(); }

}  // namespace hone::impl
