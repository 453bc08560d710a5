// The format of the store's file. docs/store.md describes it.
#pragma once

#include <cstdint>

#include "store/database.h"

namespace hone::impl {

constexpr int64_t kFormatVersion = 1;

// Whether the database has hone's tables; a new file has none. Throws if it is another program's, or a later hone's.
bool has_schema(Database& database);
// Inside a transaction.
void create_schema_if_missing(Database& database);

}  // namespace hone::impl
