// Stores that are only read: where there are no locks, and beside what a killed writer has left.
#include "store/journal.h"

#include <csignal>

#include "store/faulty_disk.h"
#include "store/import.h"
#include "support/captured_log.h"
#include "support/child.h"

namespace hone::impl {
namespace {

class ShippedStore : public ::testing::Test {
 protected:
  void SetUp() override {
    Store store(path);
    add_result(store, "e:k=0");
  }

  // The writer commits a second result. It dies in a change that removes both, and that has spilled into the file.
  void kill_a_writer(const std::string& journal_mode) const {
    const int status = in_child([&] {
      Database database(path);
      database.run("PRAGMA journal_mode = " + journal_mode);
      database.run("PRAGMA cache_size = 1");
      Store store(path);
      add_result(store, "e:k=1");
      database.transaction([&] {
        database.run("DELETE FROM results");
        database.run("INSERT INTO artefacts VALUES ('kind', 'key', zeroblob(200000))");
        raise(SIGKILL);
      });
    });
    ASSERT_TRUE(WIFSIGNALED(status));
    ASSERT_TRUE(needs_playback(path));
  }

  size_t results_in_base() const { return Store(StorePlace{}, path).load(numbered_key()).ranking.size(); }

  TemporaryFolder folder, temporary;
  const std::string path = folder / "plans.db";
  const CapturedLog log;
};

TEST_F(ShippedStore, AnswersWhereThereAreNoLocks) {
  for (const int cause : {ENOLCK, ENOSYS, EOPNOTSUPP}) {
    int tries = 0;
    const FaultyDisk disk([&](auto call) { return call == FaultyDisk::lock && ++tries > 0 ? cause : 0; });
    EXPECT_EQ(results_in_base(), 1);
    EXPECT_EQ(results_in(path), 1);
    EXPECT_EQ(tries, 2);  // Neither has waited.
  }
  EXPECT_THAT(log.lines, ::testing::IsEmpty());
}

TEST_F(ShippedStore, AnothersLockIsNotTakenForTheLackOfLocks) {
  const FaultyDisk disk([](auto call) { return call == FaultyDisk::lock ? EAGAIN : 0; });
  EXPECT_THAT([&] { Store::read_only(path, {.unchanged = 0.01})->list(); }, Fails(Status::store_error, "locked"));
}

TEST_F(ShippedStore, IsReadAsItWasBeforeAKilledWritersChange) {
  kill_a_writer("delete");
  const std::string file = bytes_in(path), journal = bytes_in(path + "-journal");
  ASSERT_GT(file.size(), 100'000);
  const Variable variable("TMPDIR", temporary / "");
  EXPECT_EQ(results_in_base(), 2);
  Import import;
  import.add(*Store::read_only(path));
  Store other("");
  import.merge_into(other, false);
  EXPECT_EQ(other.load(numbered_key()).ranking.size(), 2);
  {
    const FaultyDisk disk([](auto call) { return call == FaultyDisk::lock ? ENOLCK : 0; });
    EXPECT_EQ(results_in_base(), 2);
  }
  EXPECT_TRUE(bytes_in(path) == file && bytes_in(path + "-journal") == journal);
  EXPECT_TRUE(std::filesystem::is_empty(temporary / ""));
  EXPECT_THAT(log.lines, ::testing::IsEmpty());
}

TEST_F(ShippedStore, IsReadWithWhatAKilledWriterCommittedToItsLog) {
  kill_a_writer("wal");
  const std::string file = bytes_in(path);
  {
    const FaultyDisk disk([](auto call) { return call == FaultyDisk::lock ? ENOLCK : 0; });
    EXPECT_EQ(results_in_base(), 2);
  }
  EXPECT_EQ(results_in_base(), 2);
  EXPECT_TRUE(bytes_in(path) == file);
  EXPECT_THAT(log.lines, ::testing::IsEmpty());
}

TEST_F(ShippedStore, IsFollowedOnceAWriterHasMendedIt) {
  kill_a_writer("delete");
  Store reader(StorePlace{}, path), writer(path);
  EXPECT_EQ(reader.load(numbered_key()).ranking.size(), 2);
  add_result(writer, "e:k=2");
  EXPECT_EQ(reader.load(numbered_key()).ranking.size(), 3);
}

TEST_F(ShippedStore, NamesTheCureWhereNoCopyCanBeMade) {
  kill_a_writer("delete");
  const Variable variable("TMPDIR", temporary / "absent");
  EXPECT_EQ(results_in_base(), 0);
  EXPECT_THAT(log.lines, ::testing::ElementsAre(::testing::HasSubstr("run `hone db list --db")));
  Store(path).list();
  EXPECT_EQ(results_in_base(), 2);
}

}  // namespace
}  // namespace hone::impl
