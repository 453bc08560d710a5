#include "store/database.h"

#include <sqlite3.h>

#include <filesystem>

#include "problem/fail.h"

namespace hone::impl {
namespace {

// Writers hold the file for milliseconds, so a reader that has waited this long had better do without it.
constexpr int kReaderPatienceMs = 1000, kWriterPatienceMs = 20'000;

}  // namespace

int64_t Database::Row::integer(int column) const { return sqlite3_column_int64(statement_, column); }

double Database::Row::real(int column) const { return sqlite3_column_double(statement_, column); }

std::string Database::Row::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return bytes == nullptr ? std::string() : std::string(bytes, sqlite3_column_bytes(statement_, column));
}

Database::Database(const std::string& path) : handle_(nullptr, sqlite3_close) {
  // An absolute path cannot be taken for a URI, or for ":memory:".
  const std::string name = path.empty() ? ":memory:" : std::filesystem::absolute(path).string();
  sqlite3* handle = nullptr;
  const int status = sqlite3_open_v2(name.c_str(), &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
  handle_.reset(handle);
  if (status != SQLITE_OK) refuse();
  sqlite3_busy_timeout(handle, kReaderPatienceMs);
}

void Database::refuse() const { fail(Status::store_error, "{}", sqlite3_errmsg(handle_.get())); }

void Database::run(std::string_view sql, std::initializer_list<Value> values,
                   const std::function<void(const Row&)>& each_row) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(handle_.get(), sql.data(), int(sql.size()), &statement, nullptr) != SQLITE_OK) refuse();
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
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
}

int64_t Database::integer(std::string_view sql, std::initializer_list<Value> values) {
  int64_t result = 0;
  run(sql, values, [&](const Row& row) { result = row.integer(0); });
  return result;
}

void Database::transaction(const std::function<void()>& changes) {
  sqlite3_busy_timeout(handle_.get(), kWriterPatienceMs);
  try {
    run("BEGIN IMMEDIATE");
    changes();
    run("COMMIT");
  } catch (...) {
    sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    sqlite3_busy_timeout(handle_.get(), kReaderPatienceMs);
    throw;
  }
  sqlite3_busy_timeout(handle_.get(), kReaderPatienceMs);
}

}  // namespace hone::impl
