// Imports, exports and pruning of stores that take several parts.
#include "store/import.h"

#include <fmt/format.h>

#include "store/exports.h"
#include "store/faulty_disk.h"
#include "store/prune.h"
#include "support/captured_log.h"

namespace hone::impl {
namespace {

constexpr int kProblems = 600, kTags = 8, kSizes = 4100;

// Two devices share the problems, so the order of the text is not that of the tables.
std::string large_export(int seconds = 2) {
  std::string text = "hone store 1\n";
  for (const char* device : {"a", "b"}) {
    text += fmt::format("\ndevice={} threads=1\n", device);
    for (int problem = 0; problem < kProblems; ++problem) {
      text += fmt::format("\nproblem=p{:03} cache=hot\n  engine=e version=1\n    searched=all\n", problem);
      for (int tag = 0; tag < kTags; ++tag) text += fmt::format("    tag=e:{} status=ok seconds={}\n", tag, seconds);
    }
  }
  text += '\n';
  for (int id = 0; id < kSizes; ++id) text += fmt::format("artefact=\"local size\" key=a%0A{:04} value=1;1;1;1\n", id);
  return text + "\nend\n";
}

TEST(LargeStore, ComesBackAsItWentIn) {
  Store store("");
  const Import::Counts counts = import_text(store, large_export());
  EXPECT_EQ(std::tuple(counts.problems, counts.changed, counts.local_sizes),
            std::tuple(2 * kProblems, 2 * kProblems, kSizes));
  EXPECT_TRUE(export_of(store) == large_export());
  EXPECT_EQ(store.list().size(), 2 * kProblems);
  EXPECT_EQ(prune(store, {.devices = {{"a", {{"e", "1"}}}}, .other_devices = true, .keep = 1}),
            kProblems * (2 * kTags - 1));
  EXPECT_EQ(store.list().size(), kProblems);
}

TEST(LargeStore, JoinedExportsAreMergedBeforeTheyReplace) {
  Store store("");
  import_text(store, large_export(1));
  EXPECT_EQ(import_text(store, large_export(2) + large_export(3), true).problems, 2 * kProblems);
  EXPECT_TRUE(export_of(store) == large_export(2));
}

TEST(LargeStore, DamageAtTheEndOfAnExportChangesNothing) {
  Store store("");
  const std::string text = large_export();
  EXPECT_THAT([&] { import_text(store, text + "colour=red"); },
              Fails(Status::invalid, fmt::format("line {}:", std::ranges::count(text, '\n') + 1)));
  EXPECT_TRUE(store.list().empty());
}

// The staged store is asked for each part, so its question whether to stop comes between two transactions.
TEST(LargeStore, OthersReadAndWriteDuringAnImportAndAnInterruptLosesNothing) {
  static std::function<bool()> between_parts;
  between_parts = [] { return false; };
  const TemporaryFolder folder;
  const CapturedLog log;
  Store store(folder / "plans.db"), impatient({folder / "plans.db"}, "", {.unchanged = 0, .in_all = 0});
  add_result(store, "e:k=0");
  std::string text = large_export();
  TextStream stream = stream_of(text);
  Import import({.interrupted = [] { return between_parts(); }});
  import.add(stream);
  between_parts = [&] { return impatient.list().size() > 1; };
  EXPECT_THAT([&] { import.merge_into(store, false); }, Fails(Status::store_error, "import the files again"));
  add_result(impatient, "e:k=1");
  EXPECT_EQ(results_in(folder / "plans.db"), 2);
  const int64_t merged = std::ssize(store.list()) - 1;
  EXPECT_TRUE(merged > 0 && merged < int64_t{2} * kProblems) << merged;
  EXPECT_EQ(import_text(store, text).changed, int64_t{2} * kProblems - merged);
  EXPECT_THAT(log.lines, ::testing::IsEmpty());
}

TEST(LargeStore, OthersWriteDuringAnExport) {
  const TemporaryFolder folder;
  Store store(folder / "plans.db"), impatient({folder / "plans.db"}, "", {.unchanged = 0, .in_all = 0});
  import_text(store, large_export());
  int pieces = 0;
  write_export(store, "", [&](std::string_view) {
    impatient.put_all("kind", {{"key", std::to_string(++pieces)}}, {});
  });
  EXPECT_GT(pieces, 4);
}

// Lines of three characters put every part of a line at the edge of some piece.
TEST(TextStream, LinesDoNotDependOnWhereThePiecesEnd) {
  constexpr int64_t kLines = 270'000;
  using namespace std::string_literals;
  for (const auto& [mark, line, expected] : {std::tuple{""s, "a\r\n"s, "a"s},
                                             {"\xEF\xBB\xBF", "ab\r", "ab"},
                                             {"\xFF\xFE", "\n\x01\r\0\n\0"s, "\u010A"},
                                             {"\xFE\xFF", "\x0A\x05\0\r\0\n"s, "\u0A05"}}) {
    std::string text = mark;
    for (int64_t i = 0; i < kLines; ++i) text += line;
    int64_t right = 0, last = 0;
    stream_of(text).for_each_line(SIZE_MAX, [&, wanted = expected](int64_t number, std::string_view read) {
      right += read == wanted ? 1 : 0;
      last = number;
    });
    EXPECT_EQ(std::pair(right, last), std::pair(kLines, kLines)) << expected;
  }
}

TEST(TextStream, APipeHasALimit) {
  std::string text(2 << 20, '\n');
  EXPECT_THAT([&] { stream_of(text).for_each_line(1 << 20, [](int64_t, std::string_view) {}); },
              Fails(Status::invalid, "over 1 MiB, the limit for a pipe"));
}

}  // namespace
}  // namespace hone::impl
