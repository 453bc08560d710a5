// SQLite with RAII and exceptions. Values reach it only as bound parameters.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "hone/error.hpp"
#include "store/busy_handler.h"

struct sqlite3;
struct sqlite3_stmt;

namespace hone::impl {

class DamagedDatabase : public Error {
 public:
  explicit DamagedDatabase(const std::string& message) : Error(Status::store_error, message) {}
};

// The file, or one beside it, cannot be opened or written as SQLite needs to.
class InaccessibleDatabase : public Error {
 public:
  explicit InaccessibleDatabase(const std::string& message) : Error(Status::store_error, message) {}
};

// Every failure but lack of memory is a Status::store_error.
class Database {
 public:
  using Value = std::variant<int64_t, double, std::string_view>;

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    int64_t integer(int column) const;
    double real(int column) const;
    std::string text(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  // The last two take no locks. A private file is one that no other connection will open.
  enum Access { read_write, read_only, read_without_locks, private_file };
  // An empty path opens a database in memory, or with `private_file` one that spills into a nameless temporary file.
  // Without `busy_handler`, which must outlive it, it waits for no lock.
  explicit Database(const std::string& path, Access access = read_write, BusyHandler* busy_handler = nullptr);

  void run(std::string_view sql, std::initializer_list<Value> values = {},
           const std::function<void(const Row&)>& each_row = {});
  int64_t integer(std::string_view sql, std::initializer_list<Value> values = {});
  // All or nothing.
  void transaction(const std::function<void()>& changes);
  // No writer comes between the statements of `queries`.
  void read_transaction(const std::function<void()>& queries);

  // Whether its file system refuses all locks, as against another process holding one. Not within a transaction.
  bool lacks_locks() const;
  // Reads every page, and throws DamagedDatabase if they do not fit together.
  void check();
  // Whether its file has been removed or replaced since it was opened.
  bool has_moved() const;
  // Of its file; empty if it has none.
  std::string first_bytes(size_t count) const;

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  [[noreturn]] void refuse() const;
  void run_between(std::string_view begin, const std::function<void()>& statements);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  // By their text, as preparing a statement takes longer than running it. One that is running is not here.
  std::map<std::string, Statement, std::less<>> idle_statements_;
};

}  // namespace hone::impl
