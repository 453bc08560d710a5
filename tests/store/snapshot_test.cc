#include "store/snapshot.h"

#include <random>

#include "base/files.h"
#include "store/exports.h"
#include "store/tables.h"
#include "support/captured_log.h"
#include "tune/measure/fields.h"

namespace hone::impl {
namespace {

// Few names and values, so that the stores overlap and disagree in every way.
void fill(Store& store, std::mt19937& random) {
  const auto pick = [&]<class T>(std::initializer_list<T> values) { return values.begin()[random() % values.size()]; };
  for (int i = 0; i < 3; ++i) {
    const StoreKey key{pick({"gemm m=1", "gemm m=2"}), R"(a "device" # 100%\)", pick({0, 2}), "hot"};
    Record record;
    for (const std::string engine : {"e", "f"}) {
      const std::string version = pick({"9", "10", "10"});
      for (int candidate = 0; candidate < 3; ++candidate) {
        const Outcome outcome = pick({Outcome::ok, Outcome::ok, Outcome::ok, Outcome::wrong, Outcome::timeout});
        record.ranking.push_back({engine + pick({":k=1", ":k=2", ":k=3"}), outcome,
                                  outcome == Outcome::ok ? "" : pick({"two\r\nlines", "50% \xE9"}),
                                  pick({0.1, 1e-7 / 3}), 0, pick({0.0, 1e-7, HUGE_VAL}), Notes(pick({0, 1})),
                                  size_t(pick({0, 64})), version});
      }
      if (pick({false, true})) record.finished.push_back({engine, version, pick({"", "exclude=a max_workspace=1"})});
    }
    std::ranges::shuffle(record.ranking, random);
    store.update(key, [&](const Record&) { return record; });
    store.count_win(key, pick({"e:k=1", "f:k=1"}));
    store.put(kLocalSizeKind, "gpu\nid", pick({"1;1;1;9", "2;1;1;10", "4;1;1;10"}));
    store.put(kMeasurementKind, "kernel", packed(record.ranking.front()));
  }
}

std::string imported(const std::vector<std::string>& texts) {
  Store store("");
  for (const std::string& text : texts) import_text(store, text);
  return export_of(store);
}

TEST(Snapshot, MergesAlikeInAnyOrderAndGroupingAndWhenRepeated) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::vector<std::string> texts;
    for (int i = 0; i < 3; ++i) {
      Store store("");
      fill(store, random);
      texts.push_back(export_of(store));
      ASSERT_EQ(imported({texts.back()}), texts.back());
    }
    std::ranges::sort(texts);
    const std::string all = imported(texts);
    do {
      ASSERT_EQ(imported({texts[0], imported({texts[1], texts[2]})}), all);
    } while (std::ranges::next_permutation(texts).found);
    ASSERT_EQ(imported({all, texts[1], all}), all);
    ASSERT_EQ(imported({texts[0] + texts[1] + texts[2]}), all);
  }
}

class Merging : public ::testing::Test {
 protected:
  int64_t add(const std::string& lines, bool replace = false) {
    const std::string text = "hone store 1\ndevice=d threads=1\nproblem=p cache=hot\n" + lines + "\nend";
    return import_text(store, text, replace).changed;
  }

  std::string ranking() {
    std::string text;
    for (const Measurement& m : store.load({"p", "d", 1, "hot"}).ranking)
      text += (text.empty() ? "" : " ") + m.tag + '/' + std::string(name(m.outcome));
    return text;
  }

  Store store{""};
};

TEST_F(Merging, TheFastestOfTheChosenPlansLeads) {
  add("engine=e version=1\ntag=e:a status=ok seconds=2.01 chosen=1\ntag=e:b status=ok seconds=2");
  EXPECT_EQ(ranking(), "e:a/ok e:b/ok");
  EXPECT_EQ(add("engine=f version=1\ntag=f status=ok seconds=1 chosen=1"), 1);
  EXPECT_EQ(add("engine=f version=1\ntag=f status=ok seconds=3 chosen=1"), 0);
  ASSERT_EQ(store.list().size(), 1);
  EXPECT_EQ(store.list()[0].tag, "f");
  EXPECT_EQ(store.list()[0].seconds, 1);
}

TEST_F(Merging, AWrongAnswerCondemnsAndATimeoutDoesNot) {
  add("engine=e version=1\ntag=e:a status=ok seconds=1 chosen=1\ntag=e:b status=ok seconds=2");
  add("engine=e version=1\ntag=e:a status=wrong\ntag=e:b status=timeout");
  EXPECT_EQ(ranking(), "e:b/ok e:a/wrong");
  EXPECT_EQ(store.list().at(0).tag, "e:b");
}

TEST_F(Merging, ALaterVersionDisplacesAnEarlierUnlessItIsReplaced) {
  const std::string earlier = "engine=e version=9.9\ntag=e:old status=ok seconds=1 chosen=1";
  add(earlier);
  add("engine=e version=9.10\ntag=e:new status=ok seconds=2 chosen=1");
  EXPECT_EQ(ranking(), "e:new/ok");
  add(earlier, true);
  EXPECT_EQ(ranking(), "e:old/ok");
}

}  // namespace
}  // namespace hone::impl
