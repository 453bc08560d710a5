#include "store/database.h"

#include <sqlite3.h>

#include <cerrno>
#include <filesystem>
#include <new>
#include <system_error>

#include "base/fail.h"

namespace hone::impl {
namespace {

// Null if the database has no open file.
sqlite3_file* file_of(sqlite3* handle) {
  sqlite3_file* file = nullptr;
  sqlite3_file_control(handle, "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  return file != nullptr && file->pMethods != nullptr ? file : nullptr;
}

}  // namespace

int64_t Database::Row::integer(int column) const { return sqlite3_column_int64(statement_, column); }

double Database::Row::real(int column) const { return sqlite3_column_double(statement_, column); }

std::string Database::Row::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  if (bytes != nullptr) return {bytes, size_t(sqlite3_column_bytes(statement_, column))};
  if (sqlite3_errcode(sqlite3_db_handle(statement_)) == SQLITE_NOMEM) throw std::bad_alloc();
  return {};
}

Database::Database(const std::string& path, Access access, BusyHandler* busy_handler)
    : handle_(nullptr, sqlite3_close_v2) {
  // An absolute path cannot be taken for a URI, or for ":memory:".
  const std::string name = !path.empty()            ? std::filesystem::absolute(path).string()
                           : access == private_file ? ""
                                                    : ":memory:";
  sqlite3* handle = nullptr;
  const bool writes = access == read_write || access == private_file,
             locks = access == read_write || access == read_only;
  const int flags = writes ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
  const int status = sqlite3_open_v2(name.c_str(), &handle, flags, locks ? nullptr : "unix-none");
  handle_.reset(handle);
  if (status != SQLITE_OK) refuse();
  if (busy_handler == nullptr) return;
  sqlite3_busy_handler(
      handle, [](void* self, int failures) { return int(static_cast<BusyHandler*>(self)->wait(failures)); },
      busy_handler);
  constexpr int kStepsBetweenLooks = 10'000;
  sqlite3_progress_handler(
      handle, kStepsBetweenLooks, [](void* self) { return int(static_cast<BusyHandler*>(self)->interrupted()); },
      busy_handler);
}

void Database::refuse() const {
  const int code = sqlite3_errcode(handle_.get());
  if (code == SQLITE_NOMEM) throw std::bad_alloc();
  std::string message = sqlite3_errmsg(handle_.get());
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) throw DamagedDatabase(message);
  const int cause = code == SQLITE_CANTOPEN || code == SQLITE_IOERR ? sqlite3_system_errno(handle_.get()) : 0;
  if (cause != 0) message += " (" + std::generic_category().message(cause) + ')';
  if (code == SQLITE_READONLY || code == SQLITE_CANTOPEN || code == SQLITE_IOERR) throw InaccessibleDatabase(message);
  fail(Status::store_error, "{}", message);
}

void Database::run(std::string_view sql, std::initializer_list<Value> values,
                   const std::function<void(const Row&)>& each_row) {
  auto idle = idle_statements_.find(sql);
  if (idle == idle_statements_.end()) {
    sqlite3_stmt* made = nullptr;
    if (sqlite3_prepare_v2(handle_.get(), sql.data(), int(sql.size()), &made, nullptr) != SQLITE_OK) refuse();
    Statement prepared(made, sqlite3_finalize);
    idle = idle_statements_.emplace(sql, std::move(prepared)).first;
  }
  auto running = idle_statements_.extract(idle);  // A failure finalises it.
  sqlite3_stmt* statement = running.mapped().get();
  int index = 0;
  for (const Value& value : values) {
    int status = SQLITE_OK;
    if (const auto* text = std::get_if<std::string_view>(&value)) {
      status = sqlite3_bind_text64(statement, ++index, text->empty() ? "" : text->data(), text->size(), nullptr,
                                   SQLITE_UTF8);
    } else if (const auto* real = std::get_if<double>(&value)) {
      status = sqlite3_bind_double(statement, ++index, *real);
    } else {
      status = sqlite3_bind_int64(statement, ++index, std::get<int64_t>(value));
    }
    if (status != SQLITE_OK) refuse();
  }
  for (int status = sqlite3_step(statement); status != SQLITE_DONE; status = sqlite3_step(statement)) {
    if (status != SQLITE_ROW) refuse();
    if (each_row) each_row(Row(statement));
  }
  sqlite3_reset(statement);
  sqlite3_clear_bindings(statement);
  idle_statements_.insert(std::move(running));
}

int64_t Database::integer(std::string_view sql, std::initializer_list<Value> values) {
  int64_t result = 0;
  run(sql, values, [&](const Row& row) { result = row.integer(0); });
  return result;
}

void Database::run_between(std::string_view begin, const std::function<void()>& statements) {
  try {
    run(begin);
    statements();
    run("COMMIT");
  } catch (...) {
    sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

// The lock is taken whole at the start, so that no waiting comes after the journal is made: the busy handler
// would take the new journal for another writer's progress.
void Database::transaction(const std::function<void()>& changes) { run_between("BEGIN EXCLUSIVE", changes); }

void Database::read_transaction(const std::function<void()>& queries) { run_between("BEGIN", queries); }

// SQLite reports ENOLCK as it does another's lock, so only errno tells them apart. The lock is asked for on SQLite's
// own descriptor, since a process that closes any other loses every lock that it has on the file.
bool Database::lacks_locks() const {
  sqlite3_file* file = file_of(handle_.get());
  if (file == nullptr) return false;
  errno = 0;
  const bool refused = file->pMethods->xLock(file, SQLITE_LOCK_SHARED) != SQLITE_OK;
  const int cause = errno;
  file->pMethods->xUnlock(file, SQLITE_LOCK_NONE);
  return refused && (cause == ENOLCK || cause == ENOSYS || cause == EOPNOTSUPP || cause == EINVAL);
}

// Only faults of pages count, whose report starts so. Of the others, SQLite 3.40 reports false ones: NULLs in tables
// without row ids.
void Database::check() {
  run("PRAGMA quick_check(1)", {}, [](const Row& row) {
    if (row.text(0).starts_with("*** in database")) throw DamagedDatabase(sqlite3_errstr(SQLITE_CORRUPT));
  });
}

bool Database::has_moved() const {
  int moved = 0;
  sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

std::string Database::first_bytes(size_t count) const {
  sqlite3_file* file = file_of(handle_.get());
  std::string bytes(count, '\0');
  return file != nullptr && file->pMethods->xRead(file, bytes.data(), int(count), 0) == SQLITE_OK ? bytes : "";
}

}  // namespace hone::impl
