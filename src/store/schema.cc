#include "store/schema.h"

#include <array>

#include "base/fail.h"

namespace hone::impl {
namespace {

constexpr int64_t kApplicationId = 0x686F6E65;  // "hone"

constexpr std::array kTables{
    R"(CREATE TABLE results (
         problem TEXT NOT NULL, device TEXT NOT NULL, threads INTEGER NOT NULL, cache TEXT NOT NULL,
         tag TEXT NOT NULL, version TEXT NOT NULL, status TEXT NOT NULL, message TEXT NOT NULL,
         seconds REAL NOT NULL, error REAL NOT NULL, notes INTEGER NOT NULL, workspace INTEGER NOT NULL,
         chosen INTEGER NOT NULL, stored_at INTEGER NOT NULL,
         PRIMARY KEY (problem, device, threads, cache, tag)) WITHOUT ROWID)",
    R"(CREATE TABLE searches (
         problem TEXT NOT NULL, device TEXT NOT NULL, threads INTEGER NOT NULL, cache TEXT NOT NULL,
         engine TEXT NOT NULL, version TEXT NOT NULL, scope TEXT NOT NULL,
         PRIMARY KEY (problem, device, threads, cache, engine, scope)) WITHOUT ROWID)",
    R"(CREATE TABLE wins (
         problem TEXT NOT NULL, device TEXT NOT NULL, threads INTEGER NOT NULL, cache TEXT NOT NULL,
         tag TEXT NOT NULL, count INTEGER NOT NULL,
         PRIMARY KEY (problem, device, threads, cache, tag)) WITHOUT ROWID)",
    R"(CREATE TABLE artefacts (kind TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (kind, key)))"};

void create_schema(Database& database) {
  for (const char* table : kTables) database.run(table);
  database.run(fmt::format("PRAGMA application_id = {}", kApplicationId));
  database.run(fmt::format("PRAGMA user_version = {}", kFormatVersion));
}

}  // namespace

bool has_schema(Database& database) {
  int64_t application = 0, version = 0, tables = 0;
  // One statement, so that another process cannot create the schema between the three.
  database.run(
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, "
      "pragma_user_version",
      {}, [&](const Database::Row& row) {
        application = row.integer(0), version = row.integer(1), tables = row.integer(2);
      });
  if (application == 0 && version == 0 && tables == 0) return false;
  if (application != kApplicationId) fail(Status::store_error, "it is another program's database");
  if (version != kFormatVersion) {
    fail(Status::store_error, "it has format {}, and this release of hone reads format {}", version, kFormatVersion);
  }
  return true;
}

void change_store(Database& database, const std::function<void(Database&)>& changes) {
  database.transaction([&] {
    if (!has_schema(database)) create_schema(database);
    changes(database);
  });
}

}  // namespace hone::impl
