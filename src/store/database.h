// SQLite with RAII and exceptions. Values reach it only as bound parameters.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

struct sqlite3;
struct sqlite3_stmt;

namespace hone::impl {

// Every failure is a Status::store_error.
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

  // An empty path opens a database in memory.
  explicit Database(const std::string& path);

  void run(std::string_view sql, std::initializer_list<Value> values = {},
           const std::function<void(const Row&)>& each_row = {});
  int64_t integer(std::string_view sql, std::initializer_list<Value> values = {});
  // All or nothing. Other writers wait, and are waited for.
  void transaction(const std::function<void()>& changes);

 private:
  [[noreturn]] void refuse() const;

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

}  // namespace hone::impl
