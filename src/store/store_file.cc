#include "store/store_file.h"

#include <filesystem>

#include "base/fail.h"
#include "store/journal.h"
#include "store/schema.h"

namespace hone::impl {

namespace fs = std::filesystem;

StoreFile::StoreFile(std::string path, Database::Access access, BusyHandler::Limits limits)
    : path_(std::move(path)), access_(access), busy_handler_(path_, limits) {}

bool StoreFile::open(bool create) {
  // SQLite forbids a child to use its parent's connection. Closing it is harmless: no fork happens in a transaction.
  if (database_ && (opened_in_.is_inherited() || database_->has_moved())) {
    database_.reset();
    damage_.clear();
  }
  if (database_) return true;
  const fs::file_status status = fs::status(path_);
  if (!fs::exists(status) && !create) return false;
  if (!fs::exists(status)) {
    std::error_code error;
    fs::create_directories(fs::path(path_).parent_path(), error);
    if (error) fail(Status::store_error, "its folder cannot be made: {}", error.message());
  } else if (!fs::is_regular_file(status)) {
    fail(Status::store_error, "it is not a regular file");
  } else if (fs::file_size(path_) == 1) {  // SQLite takes such a file for an empty one.
    fail(Status::store_error, "file is not a database");
  }
  database_.emplace(path_, access_, &busy_handler_);
  // Where there are no locks no hone can write, so reading needs none.
  lacks_locks_ = database_->lacks_locks();
  if (lacks_locks_) database_.emplace(path_, Database::read_without_locks, &busy_handler_);
  opened_in_ = {};
  has_schema_ = checked_ = false;
  return true;
}

bool StoreFile::watched(const std::function<bool()>& action) {
  try {
    return action();
  } catch (const DamagedDatabase& error) {
    damage_ = error.what();
    throw;
  } catch (...) {
    // A connection can outlast the cause: one to a file that was read-only stays read-only.
    if (damage_.empty()) database_.reset();
    throw;
  }
}

// In a larger file this would stall the job, so there damage is found only when a statement meets it.
void StoreFile::check_for_damage() {
  constexpr uintmax_t kMostBytes = 32 << 20;
  if (!checked_ && has_schema(*database_) && fs::file_size(path_) <= kMostBytes) database_->check();
  checked_ = true;
}

void StoreFile::make_copy(const InaccessibleDatabase& failure) {
  constexpr std::string_view kCure =
      "to mend it, run `hone db list --db` on it as a user who may write the file and its folder, or on a copy that "
      "has the journal beside it; do not remove the journal";
  copied_at_ = busy_handler_.marks();
  copied_in_ = {};
  try {
    copy_ = played_back_copy(path_);
  } catch (const std::runtime_error& error) {
    fail(Status::store_error,
         "a writer has left a journal, which can be played back neither there ({}) nor in $TMPDIR ({}); {}",
         failure.what(), error.what(), kCure);
  }
  if (busy_handler_.marks() != copied_at_) copy_.reset();
}

bool StoreFile::read(const std::function<bool(Database&)>& query) {
  const auto ask = [&](Database& database) {
    bool found = false;
    database.read_transaction([&] {
      has_schema_ = has_schema_ || has_schema(database);
      found = has_schema_ && query(database);
    });
    return found;
  };
  return watched([&] {
    if (copy_ && (copied_in_.is_inherited() || busy_handler_.marks() != copied_at_)) copy_.reset();
    if (copy_) return ask(*copy_);
    if (!open(false)) return false;
    try {
      return ask(*database_);
    } catch (const InaccessibleDatabase& failure) {
      if (!needs_playback(path_)) throw;
      make_copy(failure);
    }
    // There is no copy if the file changed meanwhile, and then another process has most likely played it back.
    return ask(copy_ ? *copy_ : *database_);
  });
}

void StoreFile::open_to_write() {
  open(true);
  if (lacks_locks_) fail(Status::store_error, "its file system has no locks, without which writers would damage it");
  if (!damage_.empty()) throw DamagedDatabase(damage_);
  check_for_damage();
}

void StoreFile::write(const std::function<void(Database&)>& changes) {
  watched([&] {
    open_to_write();
    change_store(*database_, changes);
    return true;
  });
}

void StoreFile::shrink() {
  watched([&] {
    open_to_write();
    database_->run("VACUUM");
    return true;
  });
}

}  // namespace hone::impl
