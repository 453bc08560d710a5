// The store among other processes, on failing disks, and on files that are not its own.
#include <fmt/format.h>
#include <sys/stat.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "base/files.h"
#include "store/faulty_disk.h"
#include "store/store.h"
#include "support/captured_log.h"
#include "support/child.h"
#include "support/planted.h"

namespace hone::impl {
namespace {

using ::testing::AnyOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class StoreFaults : public ::testing::Test {
 protected:
  void SetUp() override {
    Store store(path);
    add_result(store, "e:k=0");
  }

  // The job goes on from memory, with one warning, and the file stays as it was.
  static void expect_goes_on(Store& store, const std::string& cause) {
    const auto bytes = [&] { return std::filesystem::is_regular_file(store.path()) ? bytes_in(store.path()) : ""; };
    const std::string before = bytes();
    const CapturedLog log;
    for (const char* tag : {"e:k=1", "e:k=2"}) add_result(store, tag, 1);
    EXPECT_EQ(store.load(numbered_key(1)).ranking.size(), 2);
    EXPECT_THAT([&] { store.put_all("kind", {{"key", "value"}}, {}); }, Fails(Status::store_error, cause));
    EXPECT_THAT(log.lines, ElementsAre(HasSubstr(cause)));
    EXPECT_TRUE(bytes() == before);
  }

  static void expect_goes_on(const std::string& file, const std::string& cause) {
    Store store(file);
    expect_goes_on(store, cause);
  }

  void expect_goes_on_and_recovers(const FaultyDisk::Fault& fault, const std::string& cause) {
    Store store({path}, "", kShort);
    {
      const FaultyDisk disk(fault);
      expect_goes_on(store, cause);
    }
    add_result(store, "e:k=3");
    EXPECT_EQ(results_in(path), 2);
  }

  static constexpr BusyHandler::Limits kShort{.unchanged = 0.05};
  TemporaryFolder folder;
  std::string path = folder / "plans.db";
};

TEST_F(StoreFaults, ThirtyTwoProcessesLoseNothing) {
  constexpr int kWriters = 32, kEach = 4;
  const std::string fresh = folder / "new/plans.db";
  std::vector<pid_t> writers(kWriters);
  for (int writer = 0; writer < kWriters; ++writer) {
    writers[writer] = start_child([&] {
      const CapturedLog log;
      Store store(fresh);
      for (int i = 0; i < kEach; ++i) add_result(store, "e:k=" + std::to_string(writer * kEach + i));
      add_result(store, "e", writer + 1);
      EXPECT_THAT(log.lines, ElementsAre());
    });
  }
  for (const pid_t writer : writers) EXPECT_EQ(status_of_child(writer), 0);
  EXPECT_EQ(results_in(fresh), kWriters * kEach);
  EXPECT_EQ(Store(fresh).list().size(), kWriters + 1);
}

TEST_F(StoreFaults, AWriterKilledAtAnyStepLeavesItWhole) {
  for (const size_t before : {0, 1}) {  // Without results, the writer is the one that makes the file.
    int step = 0;
    for (bool killed = true; killed; ++step) {
      const std::string copy = folder / fmt::format("{}-{}.db", before, step);
      if (before > 0) std::filesystem::copy(path, copy);
      killed = WIFSIGNALED(in_child([&] {
        const FaultyDisk disk([left = step](FaultyDisk::Call call) mutable {
          return call != FaultyDisk::lock && left-- == 0 ? raise(SIGKILL) : 0;
        });
        Store store(copy);
        add_result(store, "e:k=1", 0, std::string(10'000, 'x'));
      }));
      const CapturedLog log;
      const size_t found = results_in(copy);
      EXPECT_THAT(found, AnyOf(before + 1, killed ? before : before + 1)) << "at step " << step;
      Store next(copy);
      add_result(next, "e:k=2");
      EXPECT_EQ(results_in(copy), found + 1);
      EXPECT_NO_THROW(Database(copy).check());
      EXPECT_THAT(log.lines, ElementsAre());
    }
    EXPECT_GT(step, 8);
  }
}

TEST_F(StoreFaults, AFullDisk) {
  expect_goes_on_and_recovers([](auto call) { return call == FaultyDisk::write ? ENOSPC : 0; }, "disk is full");
}

TEST_F(StoreFaults, WhatMemoryHeldReachesTheFileWithTheProblemsNextResult) {
  const CapturedLog log;
  Store store({path}, "", kShort);
  {
    const FaultyDisk disk([](auto call) { return call == FaultyDisk::write ? ENOSPC : 0; });
    add_result(store, "e:k=1");
  }
  add_result(store, "e:k=2");
  EXPECT_EQ(results_in(path), 3);
}

TEST_F(StoreFaults, BinariesDoNotPileUpInMemory) {
  const CapturedLog log;
  const FaultyDisk disk([](auto call) { return call == FaultyDisk::write ? ENOSPC : 0; });
  for (const std::string& file : {path, std::string()}) {
    Store store(file);
    store.put(kBinaryKind, "key", "program");
    EXPECT_FALSE(store.get(kBinaryKind, "key"));
  }
}

TEST_F(StoreFaults, AFileThatIsReplacedAfterAFailureIsCheckedAnew) {
  const CapturedLog log;
  Store store({path}, "", kShort);
  add_result(store, "e:k=1");
  const std::string sound = bytes_in(path);
  for (size_t page = 4096; page < sound.size(); page += 4096) {
    write_file(path, sound);
    add_result(store, "e:k=2", 1);
    {
      const FaultyDisk disk([](auto call) { return call == FaultyDisk::write ? ENOSPC : 0; });
      store.put("kind", "key", std::to_string(page));
    }
    const std::string damaged = std::string(sound).replace(page, 64, 64, '\xFF');
    write_file(path, damaged);
    store.put("kind", "key", "value");
    EXPECT_TRUE(bytes_in(path) == damaged) << page;
    store.update(numbered_key(1), [](const Record&) { return Record{}; });
  }
}

TEST_F(StoreFaults, AnImportReplacesWhatOnlyMemoryHeld) {
  const CapturedLog log;
  Store store({path}, "", kShort);
  {
    const FaultyDisk disk([](auto call) { return call == FaultyDisk::write ? ENOSPC : 0; });
    store.put("kind", "key", "old");
  }
  store.put_all("kind", {{"key", "new"}}, "");
  EXPECT_EQ(store.get("kind", "key"), "new");
}

TEST_F(StoreFaults, TheBaseAnswersForADamagedStoreAndAfterAChangeOfFolder) {
  Store(path).put("kind", "key", "shipped");
  write_file(folder / "damaged.db", std::string(4096, 'x'));
  EXPECT_EQ(in_child([&] {
              const CapturedLog log;
              std::filesystem::current_path(folder / "");
              Store store({"damaged.db"}, "plans.db");
              std::filesystem::current_path("/");
              EXPECT_EQ(store.artefacts("kind", ""), (Artefacts{{"key", "shipped"}}));
            }),
            0);
}

TEST_F(StoreFaults, AReadOnlyDisk) {
  expect_goes_on_and_recovers([](auto call) { return call == FaultyDisk::open_to_write ? EROFS : 0; }, "readonly");
}

TEST_F(StoreFaults, AFileSystemWithoutLocks) {
  expect_goes_on_and_recovers([](auto call) { return call == FaultyDisk::lock ? ENOLCK : 0; }, "has no locks");
}

TEST_F(StoreFaults, AReadOnlyStoreStillAnswers) {
  const FaultyDisk disk([](auto call) { return call == FaultyDisk::open_to_write ? EROFS : 0; });
  const CapturedLog log;
  EXPECT_EQ(results_in(path), 1);
  EXPECT_THAT(log.lines, ElementsAre());
}

TEST_F(StoreFaults, ALockThatNeverClears) {
  for (const char* statement : {"BEGIN", "BEGIN IMMEDIATE", "BEGIN EXCLUSIVE"}) {
    Database holder(path);
    holder.run(statement);
    holder.run("SELECT count(*) FROM results");
    Store store({path}, "", kShort);
    expect_goes_on(store, "locked");
  }
}

TEST_F(StoreFaults, AnInterruptEndsTheWaitForALock) {
  static int asked;
  asked = 0;
  Database holder(path);
  holder.run("BEGIN EXCLUSIVE");
  Store store({path}, "", {.unchanged = 1e9, .in_all = 60, .interrupted = [] { return ++asked > 3; }});
  EXPECT_THAT([&] { store.list(); }, Fails(Status::store_error, "interrupted"));
  EXPECT_LT(asked, 10);
}

TEST_F(StoreFaults, TheBusyHandlerWaitsWhileTheFileChangesAndGivesUpOnce) {
  BusyHandler busy_handler(path, {.unchanged = 0.02});
  int failures = 0;
  for (const Stopwatch watch; watch.seconds() < 0.1; ++failures) {
    std::ofstream(path + "-journal", std::ios::app) << 'x';
    ASSERT_TRUE(busy_handler.wait(failures));
  }
  while (busy_handler.wait(failures)) ++failures;
  EXPECT_FALSE(busy_handler.wait(0));
  std::filesystem::remove(path + "-journal");
  EXPECT_TRUE(busy_handler.wait(0));
}

TEST_F(StoreFaults, TheBusyHandlerGivesUpEvenIfTheFileKeepsChanging) {
  BusyHandler busy_handler(path, {.unchanged = 1e9, .in_all = 0.05});
  const Stopwatch watch;
  for (int failures = 0; busy_handler.wait(failures); ++failures) {
    std::ofstream(path + "-journal", std::ios::app) << 'x';
    ASSERT_LT(watch.seconds(), 60);
  }
  EXPECT_GE(watch.seconds(), 0.05);
}

TEST_F(StoreFaults, WhatIsNotItsOwnIsLeftAlone) {
  for (const size_t size : {1, 2, 2000}) {
    write_file(folder / "letter.txt", std::string(size, 'x'));
    expect_goes_on(folder / "letter.txt", "not a database");
  }
  Database(folder / "tables.db").run("CREATE TABLE theirs (x)");
  expect_goes_on(folder / "tables.db", "another program's database");
  Database(folder / "claimed.db").run("PRAGMA user_version = 3");
  expect_goes_on(folder / "claimed.db", "another program's database");
  Database(path).run("PRAGMA user_version = 99");
  expect_goes_on(path, "it has format 99");
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  expect_goes_on(folder / "pipe", "not a regular file");
  expect_goes_on(folder / "", "not a regular file");
  expect_goes_on(folder / "letter.txt/plans.db", "its folder cannot be made");
}

TEST_F(StoreFaults, ADamagedStoreIsLeftAlone) {
  constexpr size_t kPage = 4096;
  const std::string sound = bytes_in(path);
  for (size_t page = 0; page < sound.size(); page += kPage) {
    SCOPED_TRACE(page);
    write_file(path, std::string(sound).replace(page + (page == 0 ? 100 : 0), 64, 64, '\xFF'));
    expect_goes_on(path, "malformed");
  }
  write_file(path, sound.substr(0, sound.size() - kPage));
  expect_goes_on(path, "malformed");
}

TEST_F(StoreFaults, WithoutAHomeItGoesOnInMemory) {
  EXPECT_EQ(in_child([&] {
              for (const char* variable : {"HONE_DB", "XDG_CACHE_HOME", "HOME"}) unsetenv(variable);
              EXPECT_TRUE(store_place({}).homeless);
              const Variable home("HOME", folder / "nonexistent");
              const CapturedLog log;
              Store store(store_place({}));
              for (const char* tag : {"e:k=1", "e:k=2"}) add_result(store, tag);
              EXPECT_EQ(store.load(numbered_key()).ranking.size(), 2);
              EXPECT_THAT(log.lines, ElementsAre(HasSubstr("no home folder")));
            }),
            0);
  EXPECT_FALSE(std::filesystem::exists(folder / "nonexistent"));
}

TEST_F(StoreFaults, LookingUpWritesNothing) {
  const auto plan = [&](const std::string& problem, const std::string& options) {
    return planner_for(planted_context({{"plain", {1e-3}}}, "db=" + path), problem, options).plan().source();
  };
  plan("gemm m=8 n=8 k=8", "mode=tune");
  int writes = 0;
  const FaultyDisk disk([&](auto call) {
    writes += call == FaultyDisk::write || call == FaultyDisk::remove ? 1 : 0;
    return 0;
  });
  for (const char* mode : {"mode=cached", "mode=tune", "mode=frozen"})
    EXPECT_EQ(plan("gemm m=8 n=8 k=8", mode), Source::stored);
  EXPECT_EQ(plan("gemm m=9 n=8 k=8", ""), Source::neighbour);
  EXPECT_EQ(writes, 0);
  plan("gemm m=9 n=8 k=8", "mode=tune");
  EXPECT_GT(writes, 0);
}

}  // namespace
}  // namespace hone::impl
