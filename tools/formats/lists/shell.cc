#include "tools/formats/lists/shell.h"

#include <cctype>
#include <utility>

#include "base/words.h"
#include "tools/formats/lists/reading.h"

namespace hone::impl::lists {
namespace {

bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

// Where the quote at `start` is closed, if it is.
size_t closing_quote(std::string_view line, size_t start) {
  for (size_t i = start + 1; i < line.size(); ++i) {
    if (line[i] == line[start]) return i;
    if (line[start] == '"' && line[i] == '\\') ++i;
  }
  return std::string_view::npos;
}

class CommandSplitter {
 public:
  explicit CommandSplitter(std::string_view line) : line_(line) {}

  std::vector<Command> split() {
    for (; at_ < line_.size(); ++at_) {
      const char c = line_[at_];
      if (c == '#' && word_.empty()) {
        commands_.back().comment = line_.substr(at_ + 1);
        break;
      }
      if (is_space(c)) {
        end_word();
      } else if (word_ != "-" && std::string_view(";|&<>()`").find(c) != std::string_view::npos) {  // -& is a flag.
        if (c == '>' && word_ == "2") word_.clear();
        end_word();
        if (!commands_.back().words.empty()) commands_.emplace_back();
      } else if (c == '\\' && at_ + 1 < line_.size() && !is_alphanumeric(line_[at_ + 1])) {  // Not in a Windows path.
        word_ += line_[++at_];
      } else if (!take_quoted()) {
        word_ += c;
      }
    }
    end_word();
    return std::move(commands_);
  }

 private:
  // A log has apostrophes, and quotes that a cut line never closes.
  bool take_quoted() {
    const char c = line_[at_];
    if (c != '"' && (c != '\'' || (at_ > 0 && is_alphanumeric(line_[at_ - 1])))) return false;
    const size_t end = closing_quote(line_, at_);
    if (end == std::string_view::npos) return false;
    std::string text(line_.substr(at_ + 1, end - at_ - 1));
    if (c == '"') replace_all(text, "\\\"", "\"");
    word_ += text;
    replace_all(text, kNoBreakSpace, " ");
    if (tokens_of(text).size() > 1) commands_.back().quoted.push_back(std::move(text));
    has_quotes_ = true;
    at_ = end;
    return true;
  }

  void end_word() {
    if (std::exchange(has_quotes_, false) || !word_.empty()) commands_.back().words.push_back(std::exchange(word_, {}));
  }

  std::string_view line_;
  size_t at_ = 0;
  std::string word_;
  bool has_quotes_ = false;
  std::vector<Command> commands_ = std::vector<Command>(1);
};

}  // namespace

std::vector<Command> commands_in(std::string_view line) { return CommandSplitter(line).split(); }

bool is_program(std::string_view word, std::string_view name) {
  if (word.size() < name.size() || word.starts_with('-')) return false;
  const std::string path = lower_case(word);
  std::string_view rest = path;
  if (rest.ends_with(':')) rest.remove_suffix(1);  // This is how older MIOpenDrivers print their name.
  if (rest.ends_with(".exe")) rest.remove_suffix(4);
  if (!rest.ends_with(name)) return false;
  rest.remove_suffix(name.size());
  return rest.empty() || !is_alphanumeric(rest.back());
}

}  // namespace hone::impl::lists
