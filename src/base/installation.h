// The files that are installed with the library.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace hone::impl {

// It lies beside libhone.so, or in ../lib from a program that has hone linked in.
std::optional<std::filesystem::path> installed_file(std::string_view name);

}  // namespace hone::impl
