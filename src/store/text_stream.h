// A text file that is read a piece at a time, in any of the encodings of base/lines.h.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/files.h"

namespace hone::impl {

class TextStream {
 public:
  // Reads the first piece. `path` is for messages.
  TextStream(File file, std::string path);

  // The first lines as they lie in the file, from which its format can be told.
  std::string_view start() const { return std::string_view(unread_).substr(0, whole_lines()); }

  // Only one of these two can be called, once. Lines are numbered from 1. Only a pipe has a limit here.
  void for_each_line(size_t most_of_a_pipe, const std::function<void(int64_t number, std::string_view line)>& visit);
  // All of it, within the limit for a text file.
  std::string read_all();

 private:
  void read_piece();
  // How many of the unread bytes make lines whose ends have been read.
  size_t whole_lines() const;
  char16_t unit_at(size_t place) const;

  File file_;
  std::string path_;
  std::string mark_;  // The byte-order mark of UTF-16, or nothing. It stays in front of the unread bytes.
  size_t unit_ = 1;   // The bytes of a line feed.
  std::string unread_;
  size_t bytes_read_ = 0;
};

}  // namespace hone::impl
