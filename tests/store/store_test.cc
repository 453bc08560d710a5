#include "store/store.h"

#include <thread>

#include "formats/files.h"
#include "support/captured_log.h"

namespace hone::impl {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

StoreKey key() { return {"gemm m=1 n=1 k=1", "it's a \"device\"; DROP TABLE results", 2, "hot"}; }

void add(Store& store, const std::string& tag, double seconds) {
  store.update(key(), [&](Record record) {
    record.ranking.push_back({tag, Outcome::ok, "", seconds, 0, 1e-7, kWinograd, 64, "3"});
    return record;
  });
}

TEST(Store, KeepsEveryFieldUnderItsWholeKey) {
  const TemporaryFolder folder;
  Store writer(folder / "new/folder/plans.db"), reader(folder / "new/folder/plans.db");
  EXPECT_TRUE(reader.load(key()).ranking.empty());
  add(writer, "e:k=1", 0.25);
  const Measurement m = reader.load(key()).ranking.at(0);
  EXPECT_EQ(std::tie(m.tag, m.seconds, m.error, m.notes, m.workspace, m.version),
            std::make_tuple("e:k=1", 0.25, 1e-7, kWinograd, size_t{64}, "3"));
  EXPECT_EQ(reader.list().at(0).key.device, key().device);
  StoreKey other = key();
  other.threads = 3;
  EXPECT_TRUE(reader.load(other).ranking.empty());
}

TEST(Store, KeepsBytesOfAnyKind) {
  Store store("");
  const std::string bytes("a\0\xFF", 3);
  store.put("binary", "key", bytes);
  EXPECT_EQ(store.get("binary", "key"), bytes);
  EXPECT_FALSE(store.get("other", "key"));
}

TEST(Store, WritersAtOnceLoseNothing) {
  const TemporaryFolder folder;
  const CapturedLog log;
  std::vector<std::jthread> writers(6);
  for (int writer = 0; writer < 6; ++writer) {
    writers[writer] = std::jthread([&, writer] {
      Store store(folder / "plans.db");
      for (int i = 0; i < 5; ++i) add(store, "e:k=" + std::to_string(writer * 5 + i), 1);
    });
  }
  writers.clear();
  EXPECT_EQ(Store(folder / "plans.db").load(key()).ranking.size(), 30);
  EXPECT_THAT(log.lines, ElementsAre());
}

// The job goes on from memory, with one warning, and the file stays as it was.
void expect_left_alone(const std::string& path, const std::string& cause) {
  const std::string before = read_file(path);
  const CapturedLog log;
  Store store(path);
  add(store, "e:k=2", 1);
  EXPECT_EQ(store.load(key()).ranking.size(), 1);
  EXPECT_THAT(log.lines, ElementsAre(HasSubstr(cause)));
  EXPECT_EQ(read_file(path), before);
  EXPECT_THAT([&] { store.list(); }, Fails(Status::store_error, cause));
}

TEST(Store, LeavesAloneWhatIsNotItsOwn) {
  const TemporaryFolder folder;
  write_file(folder / "letter.txt", std::string(2000, 'x'));
  expect_left_alone(folder / "letter.txt", "not a database");
  Database(folder / "other.db").run("CREATE TABLE theirs (x)");
  expect_left_alone(folder / "other.db", "another program's database");
  Store(folder / "later.db").put("kind", "key", "value");
  Database(folder / "later.db").run("PRAGMA user_version = 99");
  expect_left_alone(folder / "later.db", "it has format 99");
}

}  // namespace
}  // namespace hone::impl
