// Starting another program: by a list of arguments, never through a shell.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/fork.h"

namespace hone::impl {

// The program's standard input is empty, and it may run on all the CPUs of this process (affinity.h).
struct ProcessSpec {
  struct Descriptor {
    int from, to;
  };

  std::string program;                 // Its path.
  std::vector<std::string> arguments;  // The first is its name.
  // Each is NAME=VALUE, and replaces any variable of that name in this process's environment.
  std::vector<std::string> variables = {};
  std::string folder = {};  // In which it runs; empty for the current one.
  // In this order, as dup2() would.
  std::vector<Descriptor> descriptors = {};
  // Files that are created for its two streams. A stream without one is inherited.
  std::string output_file = {}, error_file = {};
  // It then gets none of the terminal's signals, inherits no way to handle any, and all that it starts ends with it.
  bool own_session = false;
};

struct ExitStatus {
  // The system keeps no status if this process ignores SIGCHLD.
  enum class Kind { exited, killed, unknown };

  Kind kind = Kind::unknown;
  int number = 0;  // Its status, or the signal.

  // Such as "exited with status 1".
  std::string text() const;
};

// A child process. If it still runs when this object ends, it is killed, unless the object was inherited by fork().
class ChildProcess {
 public:
  // Throws std::system_error if the program cannot be started.
  explicit ChildProcess(const ProcessSpec& spec);
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  // Nothing while it runs.
  std::optional<ExitStatus> poll() const;
  ExitStatus wait() const;

 private:
  pid_t id_ = 0;
  bool own_session_;
  Origin origin_;
};

}  // namespace hone::impl
