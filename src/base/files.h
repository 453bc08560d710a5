// Whole files in and out.
#pragma once

#include <cstdio>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/limits.h"

namespace hone::impl {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

// In these four, "-" is standard input.
std::string shown_path(const std::string& path);
File open_file(const std::string& path);
// Throws if it holds over `most` bytes, "the limit for `what`". A regular file is refused unread.
std::string read_file(const File& file, const std::string& path, size_t most, std::string_view what);
// A binary file is refused by its start.
std::string read_text_file(const File& file, const std::string& path, size_t most = kMostTextBytes);

// Whether two paths lead to one place, where there need be no file yet.
bool same_file(const std::string& one, const std::string& other);
// Whether it is a pipe, a device or a standard stream, which cannot be replaced.
bool is_written_in_place(const std::string& path);
// Readers see the old contents or the new, never a part.
void write_file(const std::string& path, std::string_view contents);
// The same, for contents that `produce` gives piece by piece. If it throws, the old contents stay.
using Append = std::function<void(std::string_view)>;
void write_file_in_pieces(const std::string& path, const std::function<void(const Append&)>& produce);
// Throws now what write_file() would throw later, and also for a read-only file. It leaves nothing behind.
void require_writable(const std::string& path);

}  // namespace hone::impl
