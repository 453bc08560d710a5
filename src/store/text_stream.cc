#include "store/text_stream.h"

#include <sys/stat.h>

#include <cerrno>
#include <cstring>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/limits.h"
#include "base/lines.h"

namespace hone::impl {

TextStream::TextStream(File file, std::string path) : file_(std::move(file)), path_(std::move(path)) {
  at_place(shown_path(path_), [&] {
    read_piece();
    require_text(unread_);
  });
  if (!unread_.starts_with("\xFF\xFE") && !unread_.starts_with("\xFE\xFF")) return;
  unit_ = 2;
  mark_ = unread_.substr(0, unit_);
}

// A piece is no longer than a line may be, so only the first of the unread lines can be too long.
void TextStream::read_piece() {
  constexpr size_t kPieceBytes = kMostLineBytes / 4;
  const size_t kept = unread_.size();
  unread_.resize(kept + kPieceBytes);
  const size_t count = std::fread(unread_.data() + kept, 1, kPieceBytes, file_.get());
  if (std::ferror(file_.get()) != 0) invalid("cannot read it: {}", std::strerror(errno));
  unread_.resize(kept + count);
  bytes_read_ += count;
}

char16_t TextStream::unit_at(size_t place) const {
  const auto byte = [&](size_t i) { return unsigned{static_cast<unsigned char>(unread_[place + i])}; };
  return char16_t(unit_ == 1 ? byte(0) : mark_[0] == '\xFE' ? byte(0) << 8U | byte(1) : byte(1) << 8U | byte(0));
}

// The last character is held back, since after a carriage return a line feed may yet come.
size_t TextStream::whole_lines() const {
  if (std::feof(file_.get()) != 0) return unread_.size();
  for (size_t cut = unread_.size() - unit_; cut > mark_.size(); cut -= unit_) {
    const char16_t last = unit_at(cut - unit_);
    if (last == '\n' || (last == '\r' && unit_at(cut) != '\n')) return cut;
  }
  return mark_.size();
}

void TextStream::for_each_line(size_t most_of_a_pipe, const std::function<void(int64_t, std::string_view)>& visit) {
  struct stat status {};
  const bool is_pipe = fstat(fileno(file_.get()), &status) != 0 || !S_ISREG(status.st_mode);
  for (int64_t number = 1;; read_piece()) {
    if (is_pipe && bytes_read_ > most_of_a_pipe)
      invalid("this is over {} MiB, the limit for a pipe; a file may be larger", most_of_a_pipe >> 20U);
    size_t end = mark_.size();
    while (end + unit_ <= unread_.size() && unit_at(end) != '\n' && unit_at(end) != '\r') end += unit_;
    if (end - mark_.size() > kMostLineBytes * unit_)
      invalid("line {} is over {} MiB, the limit for a line", number, kMostLineBytes >> 20U);
    const size_t length = whole_lines();
    std::vector<std::string> lines;
    at_place(number > 1 ? fmt::format("counting from line {}", number) : "", [&] {
      impl::for_each_line({unread_.data(), length},
                          [&](int64_t, std::string_view line) { return lines.emplace_back(line), true; });
    });
    for (const std::string& line : lines) visit(number++, line);
    if (std::feof(file_.get()) != 0) return;
    unread_.replace(0, length, mark_);
  }
}

std::string TextStream::read_all() { return read_file(file_, path_, kMostTextBytes, "such a file").insert(0, unread_); }

}  // namespace hone::impl
