#include "tools/formats/lists/benchdnn.h"

#include <algorithm>

#include "base/files.h"

namespace hone::impl::lists {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostDepth = 32, kMostIncludes = 10000;
// Options with these prefixes choose an implementation or control the run.
constexpr std::string_view kRunControls =
    "alg mode engine verbose impl skip-impl global- max-ms fix-times repeats perf-template cold-cache fast-ref "
    "canonical allow- mem ctx- cpu-isa start summary bia-mask attr-scratchpad scratchpad attr-deterministic "
    "attr-same-pd-check check-ref-impl runtime- num-streams stream-kind execution-mode";
constexpr auto kForeignDrivers = std::to_array<std::string_view>(
    {"pool", "lrn",       "bnorm",  "gnorm", "lnorm",   "resampling", "rnn",     "binary",  "concat",  "prelu",
     "sum",  "reduction", "brgemm", "graph", "eltwise", "reorder",    "shuffle", "softmax", "zeropad", "sdpa"});

bool is_driver_option(std::string_view token) {
  if (!token.starts_with("--")) return false;
  const std::string name = lower_case(token.substr(2));
  return std::ranges::count(kDriverNames, name) + std::ranges::count(kForeignDrivers, name) > 0;
}

bool states_problem(std::string_view token) {
  return token.starts_with('-') ? lower_case(token).starts_with("--batch=") : looks_like_descriptor(token);
}

struct Token {
  std::string text;
  size_t line;
};

// In a batch file, a backslash joins the next token to the last.
std::vector<Token> batch_tokens(std::span<const std::string> lines) {
  std::vector<Token> tokens;
  bool joins = false;
  for (size_t line = 0; line < lines.size(); ++line) {
    bool in_quotes = false;
    for (std::string_view text : tokens_of(lines[line])) {
      if (!in_quotes && text.starts_with('#')) break;
      if (text == "\\") {
        joins = !tokens.empty();
        continue;
      }
      if (!in_quotes && (!joins || text.starts_with("--"))) tokens.push_back({"", line});
      joins = text.ends_with('\\');
      if (joins) text.remove_suffix(1);
      tokens.back().text.append(in_quotes ? " " : "").append(text);
      if (std::ranges::count(text, '"') % 2 != 0) in_quotes = !in_quotes;
    }
  }
  return tokens;
}

}  // namespace

bool is_batch_line(std::string_view line) {
  line = trimmed(line);
  const std::string_view first = line.substr(0, line.find_first_of(" \t"));
  return is_long_option(first) || looks_like_descriptor(first);
}

bool has_benchdnn_problem(std::string_view line) {
  return is_batch_line(line) && std::ranges::any_of(tokens_of(line), states_problem);
}

std::optional<size_t> benchdnn_arguments(Words words) {
  for (size_t i = 0; i + 1 < words.size() && !states_problem(words[i]); ++i) {
    const Words rest = words.subspan(i + 1);
    const bool is_named = is_program(words[i], "benchdnn");
    if (!is_named && !(is_variable(words[i]) && rest[0].starts_with('-'))) continue;
    const bool has_driver = std::ranges::any_of(rest, is_driver_option);
    const bool has_problem = std::ranges::any_of(rest, states_problem);
    if (is_named ? has_driver || has_problem : has_driver && has_problem) return i + 1;
    if (!is_named) break;
  }
  return std::nullopt;
}

std::optional<std::string_view> reproducer_in(std::string_view line) {
  if (is_batch_line(line)) return std::nullopt;
  const std::string text = lower_case(line.substr(0, line.find(" #")));
  for (const std::string_view mark : {"__repro:", "run: --", "create: --"}) {
    const size_t at = text.find(mark);
    if (at == std::string::npos) continue;
    const std::string_view rest = line.substr(at + mark.find(':') + 1);
    const std::vector<std::string_view> tokens = tokens_of(rest);
    if (mark.ends_with(':') || std::ranges::any_of(tokens, is_driver_option)) return rest;
  }
  // In a line of times, it is the field of %prb%. Without options, it cannot be told from that of %desc%.
  const size_t perf = text.find("perf,"), start = text.find(",--", perf);
  if (start == std::string::npos) return std::nullopt;
  size_t end = start + 1;
  for (bool in_quotes = false; end < line.size() && (in_quotes || line[end] != ','); ++end)
    in_quotes = in_quotes != (line[end] == '"');
  const std::string_view field = line.substr(start + 1, end - start - 1);
  return has_benchdnn_problem(field) ? std::optional(field) : std::nullopt;
}

BatchReader::BatchReader(Reading& reading, const std::string& path)
    : reading_(reading), folders_{fs::path(path).parent_path()} {}

void BatchReader::read(const Source& source) {  // NOLINT(misc-no-recursion): no deeper than kMostDepth
  std::error_code ignored;
  open_.push_back(fs::canonical(source.path, ignored));
  const fs::path folder = fs::path(source.path).parent_path();
  if (std::ranges::count(folders_, folder) == 0) folders_.push_back(folder);
  for (const Token& token : batch_tokens(source.lines)) read_token(token.text, source.place(token.line));
  open_.pop_back();
}

void BatchReader::read_line(std::string_view line, const std::string& place) {
  for (const Token& token : batch_tokens(std::array{std::string(line)})) read_token(token.text, place);
}

void BatchReader::read_command(Words arguments, const std::string& place) {
  open_.clear();
  lacks_include_ = false;
  read_option("conv", "", place);
  read_option("reset", "", place);
  for (const std::string& argument : arguments) read_token(argument, place);
}

void BatchReader::read_token(const std::string& token, const std::string& place) {  // NOLINT(misc-no-recursion)
  if (!token.starts_with("--")) {
    if (!lower_case(token).starts_with("-v")) at_place(place, [&] { read_problem(token, place); });
    return;
  }
  const size_t equals = std::min(token.find('='), token.size());
  std::string option = lower_case(token.substr(2, equals - 2)),
              value = token.substr(std::min(equals + 1, token.size()));
  std::ranges::replace(option, '_', '-');
  if (value.size() > 1 && (value[0] == '"' || value[0] == '\'') && value.back() == value[0])
    value = value.substr(1, value.size() - 2);
  if (option != "batch") return at_place(place, [&] { read_option(option, value, place); });
  if (!foreign_driver_.empty()) return read_problem(token, place);
  read(at_place(place, [&] { return open_included(value); }));
}

void BatchReader::read_option(const std::string& option, const std::string& value, const std::string& place) {
  if (const auto* driver = std::ranges::find(kDriverNames, option); driver != kDriverNames.end()) {
    driver_ = static_cast<Driver>(driver - kDriverNames.begin());
    foreign_driver_.clear();
  } else if (std::ranges::count(kForeignDrivers, option) > 0) {
    foreign_driver_ = option;
  } else if (option == "reset") {
    options_ = {};
    filter_.reset();
  } else if (!foreign_driver_.empty()) {
    return;
  } else if (option == "match") {
    filter_ = value.empty() ? std::nullopt : std::optional(MatchFilter(value));
  } else if (!options_.set(option, plain(value)) && !value.empty() && !starts_with_any(option, kRunControls)) {
    reading_.warnings.add(place,
                          fmt::format("--{} is ignored: hone reads no such option of benchdnn", printable(option)));
  }
}

void BatchReader::read_problem(const std::string& token, const std::string& place) {
  if (!foreign_driver_.empty()) {
    return reading_.warnings.add(place,
                                 fmt::format("left out: hone has no problem like benchdnn --{}", foreign_driver_));
  }
  at_place(fmt::format("benchdnn descriptor '{}'", printable(token)), [&] {
    options_.expand(read_descriptor(token, driver_, place, reading_.warnings), filter_ ? &*filter_ : nullptr, place,
                    reading_);
  });
}

// Like benchdnn, it tries the path as given, and then the folders of the files read so far.
Source BatchReader::open_included(const std::string& name) {
  std::error_code ignored;
  fs::path path = name;
  for (auto folder = folders_.rbegin(); folder != folders_.rend() && !fs::is_regular_file(path, ignored); ++folder)
    path = *folder / name;
  const std::string option = "--batch=" + printable(name, 400);
  lacks_include_ = !fs::is_regular_file(path, ignored);
  if (lacks_include_) invalid("{}: there is no such file, here or beside the batch files so far", option);
  if (std::ranges::count(open_, fs::canonical(path, ignored)) > 0) invalid("{}: this file includes itself", option);
  if (open_.size() > kMostDepth) invalid("{}: includes are nested more than {} deep", option, kMostDepth);
  // A few small files that each include the next many times would never end.
  included_bytes_ += fs::file_size(path, ignored);
  if (++includes_ > kMostIncludes || included_bytes_ > kMostTextBytes)
    invalid("{}: the limit for all includes together is {} files and {} MiB", option, kMostIncludes,
            kMostTextBytes >> 20U);
  const std::string found = path == "-" ? "./-" : path.string();
  return source_in(open_file(found), found);
}

void read_benchdnn(const Source& source, Reading& reading) { BatchReader(reading, source.path).read(source); }

}  // namespace hone::impl::lists
