// The file of a store, opened when it is needed. Whatever is not a sound store of this format is never written to.
//
// The journal is SQLite's rollback journal, which needs only POSIX locks, and not its write-ahead log, which needs
// shared memory. So the file may lie on NFS, unless that is mounted with `nolock` or `local_lock`. On a file system
// without locks it is read, and never written. A damaged file still answers what can be read of it. If the file is
// removed or replaced, the new one is used.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/fork.h"
#include "store/busy_handler.h"
#include "store/database.h"

namespace hone::impl {

// For one thread at a time. Its functions throw the cause of a failure, and try afresh when they are called again.
class StoreFile {
 public:
  StoreFile(std::string path, Database::Access access, BusyHandler::Limits limits);

  // Runs `query` in a read transaction. If nothing has been stored yet, it returns false, and creates no file.
  bool read(const std::function<bool(Database&)>& query);
  // In one transaction.
  void write(const std::function<void(Database&)>& changes);
  // Gives the pages that are not in use back to the file system.
  void shrink();

 private:
  // Runs `action`, and notes what a failure says about the file.
  bool watched(const std::function<bool()>& action);
  // False if there is no file, and none is to be made.
  bool open(bool create);
  void open_to_write();
  void check_for_damage();
  // After `failure` to read the file itself.
  void make_copy(const InaccessibleDatabase& failure);

  const std::string path_;
  const Database::Access access_;
  BusyHandler busy_handler_;
  std::optional<Database> database_;
  Origin opened_in_;
  bool has_schema_ = false, checked_ = false, lacks_locks_ = false;
  // It is read in place of a file that needs playback (journal.h), for as long as that has these marks.
  std::optional<Database> copy_;
  BusyHandler::Marks copied_at_{};
  Origin copied_in_;
  std::string damage_;
};

}  // namespace hone::impl
