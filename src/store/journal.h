// Reading a database whose journal or write-ahead log cannot be played back where it lies.
//
// A writer that is killed leaves its journal, and the file is not whole until that has been played back. SQLite does so
// at the next read, which it cannot where the file is only to be read.
#pragma once

#include <string>

#include "store/database.h"

namespace hone::impl {

// Whether it is a regular file that starts as SQLite's do, or will once its journal is played back.
bool is_database_file(const std::string& path);
// Whether SQLite must write, to the file or beside it, before it can read it.
bool needs_playback(const std::string& path);
// Plays a temporary copy back, and leaves the original as it is. The copy has no name, and ends with the result.
Database played_back_copy(const std::string& path);

}  // namespace hone::impl
