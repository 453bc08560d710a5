// Lists of problems in every text format. Form feeds part the input into the files a, b and c, so that the first can
// include the others.
#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/log.h"
#include "base/words.h"
#include "ops/text.h"
#include "target.h"
#include "tools/formats/inputs.h"
#include "tools/formats/lists/write_list.h"

namespace hone::impl {
namespace {

namespace fs = std::filesystem;

// Ranges could otherwise make a million problems of one line, which is no fault, and takes minutes here.
constexpr int64_t kProblems = 64;

class ScratchFolder {
 public:
  ScratchFolder() { require(mkdtemp(path_.data()) != nullptr, "a scratch folder can be made"); }
  ~ScratchFolder() { fs::remove_all(path_); }

  // With no slash in it, the input can name no file outside this folder.
  std::optional<std::vector<Item>> read(std::string input) const {
    std::ranges::replace(input, '/', '_');
    std::vector<std::string> files = split(input, '\f');
    files.resize(3);
    const fs::path before = fs::current_path();
    fs::current_path(path_);
    for (size_t i = 0; i < files.size(); ++i) {
      const std::string name{"abc"[i]};
      fs::remove(name);
      if (i == 0 || !files[i].empty()) std::ofstream(name) << files[i];
    }
    auto items = unless_refused([] { return read_items(std::vector<std::string>{"a"}, {.most_problems = kProblems}); });
    fs::current_path(before);
    return items;
  }

 private:
  std::string path_ = fs::temp_directory_path() / "hone-fuzz-XXXXXX";
};

}  // namespace

void fuzz(std::string_view input) {
  static const ScratchFolder folder;
  set_log_sink([](LogLevel, const std::string&) {});
  const auto items = folder.read(std::string(input));
  if (!items) return;
  for (const Item& item : *items) {
    if (!item.problem) continue;
    const std::string text = labelled_text(*item.problem);
    require_same(text, labelled_text(parse_problem(text)), "a list's problem is valid, and its text reads back");
  }
  if (!items->back().problem) return;
  for (const auto format : {lists::ListFormat::benchdnn, lists::ListFormat::miopen})
    unless_refused([&] { return lists::write_list({&items->back(), 1}, format); });
}

}  // namespace hone::impl
