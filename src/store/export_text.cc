#include "store/export_text.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "base/lines.h"
#include "base/percent.h"
#include "engine/knobs.h"
#include "store/local_size_table.h"
#include "store/schema.h"
#include "store/tables.h"
#include "tune/measure/fields.h"

namespace hone::impl {
namespace {

constexpr std::string_view kHeader = "hone store", kEnd = "end";

// Control characters would break the line, so they go as in a URL.
std::string escaped(std::string_view value) { return as_word(percent_encoded(value)); }

std::string unescaped(const Word& word) {
  std::optional<std::string> text = percent_decoded(word.value);
  if (!text) word.refuse("expected two hexadecimal digits after each %");
  return std::move(*text);
}

std::string result_line(const SavedResult& result) {
  const Measurement& m = result.measurement;
  std::string line = fmt::format("    tag={} status={}", escaped(m.tag), name(m.outcome));
  if (m.ok() || m.seconds != 0) line += fmt::format(" seconds={}", m.seconds);
  if (m.error != 0) line += fmt::format(" error={}", m.error);
  if (m.workspace != 0) line += fmt::format(" workspace={}", m.workspace);
  if (m.notes != 0) line += fmt::format(" notes={}", m.notes);
  if (!m.message.empty()) line += " message=" + escaped(m.message);
  return line + (result.chosen ? " chosen=1\n" : "\n");
}

std::string entry_lines(const StoreEntry& entry) {
  std::string text;
  for (const auto& [name, engine] : entry.engines) {
    text += fmt::format("  engine={} version={}\n", escaped(name), escaped(engine.version));
    for (const std::string& scope : engine.searched)
      text += fmt::format("    searched={}\n", scope.empty() ? "all" : escaped(scope));
    for (const auto& [tag, result] : engine.results) text += result_line(result);
  }
  for (const auto& [tag, count] : entry.wins) text += fmt::format("  winner={} count={}\n", escaped(tag), count);
  return text;
}

// The words of a line, each of which must be taken once.
class Line {
 public:
  explicit Line(const std::vector<std::string>& words) {
    for (const std::string& word : words) words_.push_back(to_word(word));
  }

  const std::string& first_key() const { return words_.front().key; }

  Word take(const std::string& key, const char* otherwise = nullptr) {
    const auto found = std::ranges::find(words_, key, &Word::key);
    if (found == words_.end() && otherwise == nullptr) invalid("{}= is missing", key);
    if (found == words_.end()) return {key, otherwise};
    Word word = std::move(*found);
    words_.erase(found);
    return word;
  }

  void finish() const {
    if (!words_.empty()) words_.front().refuse("this key is repeated, or does not belong on this line");
  }

 private:
  std::vector<Word> words_;
};

double amount(const Word& word) {
  if (word.real() < 0) word.refuse("expected 0 or more");
  return word.real();
}

SavedResult read_result(Line& line) {
  Measurement m{unescaped(line.take("tag")), static_cast<Outcome>(line.take("status").choice(kOutcomeNames))};
  m.seconds = amount(line.take("seconds", m.ok() ? nullptr : "0"));
  const Word error = line.take("error", "0");
  m.error = error.value == "inf" ? HUGE_VAL : amount(error);
  m.workspace = line.take("workspace", "0").integer(0, INT64_MAX);
  m.notes = Notes(line.take("notes", "0").integer(0, INT32_MAX));
  m.message = unescaped(line.take("message", ""));
  return {m, line.take("chosen", "0").flag() && m.ok()};
}

class Reader {
 public:
  explicit Reader(const PartSink& each) : each_(each) {}

  void read(const std::vector<std::string>& words) {
    if (!open_) return begin(words);
    if (words.size() == 1 && words[0] == kEnd) {
      open_ = false;
      return;
    }
    if (words[0] == "hone") invalid("another export starts here, so the one before it is cut short");
    Line line(words);
    read(line);
    line.finish();
  }

  // A part ends between entries, so that an entry is seldom merged more than once.
  void pass_on_if_full() {
    if (++lines_ < kRowsOfAPart || in_entry_) return;
    each_(std::exchange(snapshot_, {}));
    lines_ = 0;
  }

  void finish() {
    if (open_) invalid("the line '{}' is missing, so this export is cut short", kEnd);
    each_(snapshot_);
  }

 private:
  enum Kind { kDevice, kProblem, kEngine, kSearched, kTag, kWinner, kArtefact };
  static constexpr std::array<std::string_view, 7> kKinds{"device", "problem", "engine",  "searched",
                                                          "tag",    "winner",  "artefact"};

  void begin(const std::vector<std::string>& words) {
    const std::string line = fmt::format("{}", fmt::join(words, " ")),
                      wanted = fmt::format("{} {}", kHeader, kFormatVersion);
    if (line != wanted)
      invalid("expected '{}', the format that this release reads, and there is: {}", wanted, printable(line));
    open_ = true;
    depth_ = 0;
  }

  // The lines of a device, a problem and an engine each hold for those below them.
  void expect_under(Kind parent) const {
    if (depth_ <= parent) invalid("this line must come under one that starts with {}=", kKinds[parent]);
  }

  void read(Line& line) {
    const auto kind = static_cast<Kind>(std::ranges::find(kKinds, line.first_key()) - kKinds.begin());
    if (kind == kDevice) {
      key_.device = unescaped(line.take("device"));
      key_.threads = line.take("threads").integer(0, INT32_MAX);
    } else if (kind == kProblem) {
      expect_under(kDevice);
      key_.problem = unescaped(line.take("problem"));
      key_.cache = kCacheNames[line.take("cache").choice(kCacheNames)];
    } else if (kind == kEngine) {
      expect_under(kProblem);
      engine_ = unescaped(line.take("engine"));
      version_ = unescaped(line.take("version"));
    } else if (kind == kSearched) {
      expect_under(kEngine);
      const std::string scope = unescaped(line.take("searched"));
      snapshot_.entries[key_].merge(engine_, {version_, {}, {scope == "all" ? "" : scope}});
    } else if (kind == kTag) {
      expect_under(kEngine);
      add(read_result(line));
    } else if (kind == kWinner) {
      expect_under(kProblem);
      snapshot_.entries[key_].merge({{}, {{unescaped(line.take("winner")), line.take("count").integer(1, INT32_MAX)}}});
    } else if (kind == kArtefact) {
      add_artefact(line);
    } else {
      invalid("no line starts with {}=; {}", printable(line.first_key()), suggestion(line.first_key(), kKinds));
    }
    if (kind <= kEngine) depth_ = kind + 1;
    in_entry_ = kind != kProblem && kind != kArtefact;
  }

  void add(SavedResult result) {
    const std::string tag = result.measurement.tag;
    if (engine_of(tag) != engine_) invalid("tag={} comes under engine={}", printable(tag), printable(engine_));
    result.measurement.version = version_;
    snapshot_.entries[key_].merge(engine_, {version_, {{tag, std::move(result)}}});
  }

  void add_artefact(Line& line) {
    constexpr std::array kArtefactKinds{kLocalSizeKind, kMeasurementKind};
    const std::string kind(kArtefactKinds[line.take("artefact").choice(kArtefactKinds)]);
    const Word word = line.take("value");
    const std::string value = unescaped(word);
    if (kind == kLocalSizeKind ? !local_size_choice(value) : !unpacked_measurement(value))
      word.refuse("this is no " + kind);
    snapshot_.merge({kind, unescaped(line.take("key"))}, value);
  }

  const PartSink& each_;
  Snapshot snapshot_;
  size_t lines_ = 0;  // Since the last part.
  bool open_ = false, in_entry_ = false;
  int depth_ = 0;  // How many of device, problem and engine are set.
  StoreKey key_;
  std::string engine_, version_;
};

}  // namespace

void ExportCounts::add(const Snapshot& part) {
  problems += std::ssize(part.entries);
  for (const auto& [key, value] : part.artefacts) local_sizes += key.first == kLocalSizeKind ? 1 : 0;
}

ExportCounts write_export(Store& store, std::string_view part_of_device,
                          const std::function<void(std::string_view)>& write) {
  ExportCounts counts;
  // The header waits for the first part, so that a store which cannot be read gives no text.
  std::string text = fmt::format("{} {}\n", kHeader, kFormatVersion), last_device;
  bool among_artefacts = false;
  for_each_part(store, part_of_device, [&](const Snapshot& part) {
    for (const auto& [key, entry] : part.entries) {
      const std::string device = fmt::format("\ndevice={} threads={}\n", escaped(key.device), key.threads);
      if (std::exchange(last_device, device) != device) text += device;
      text += fmt::format("\nproblem={} cache={}\n{}", escaped(key.problem), escaped(key.cache), entry_lines(entry));
    }
    for (const auto& [key, value] : part.artefacts) {
      if (!std::exchange(among_artefacts, true)) text += '\n';
      text += fmt::format("artefact={} key={} value={}\n", escaped(key.first), escaped(key.second), escaped(value));
    }
    write(text);
    text.clear();
    counts.add(part);
  });
  write(text + fmt::format("\n{}\n", kEnd));
  return counts;
}

bool is_export(std::string_view start) {
  bool found = false;
  for_each_line(start, [&](int64_t, std::string_view line) {
    line = trimmed(line);
    found = line.starts_with(kHeader);
    return line.empty() || line.starts_with('#');
  });
  return found;
}

void read_export(TextStream& text, const PartSink& each) {
  Reader reader(each);
  text.for_each_line(kMostExportBytes, [&](int64_t number, std::string_view line) {
    if (trimmed(line).empty()) return;
    at_place(fmt::format("line {}", number), [&] {
      if (const std::vector<std::string> words = split_words(line); !words.empty()) reader.read(words);
    });
    reader.pass_on_if_full();
  });
  reader.finish();
}

}  // namespace hone::impl
