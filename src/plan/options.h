// The options of contexts and plans. docs/options.md describes them. They are key=value words, and the last of a
// repeated key wins.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/engine.h"
#include "store/record.h"
#include "tune/measure/local_sizes.h"
#include "tune/measure/sampling.h"
#include "tune/search/search.h"

namespace hone::impl {

enum class Mode { cached, tune, retune, heuristic, frozen };
inline constexpr std::array<std::string_view, 5> kModeNames{"cached", "tune", "retune", "heuristic", "frozen"};

enum class Isolation { never, always, on_accelerators };

// What a front end takes from its host.
enum class ClaimRule { gains, all };

struct Options {
  std::string device = "cpu";
  std::optional<int> threads;
  std::optional<std::string> db;
  std::string base_db, opencl_library, cuda_libraries;

  Mode mode = Mode::cached;
  std::vector<std::string> engines;  // Empty for the device's default.
  std::vector<std::string> exclude;
  std::string tag;
  Notes deny = 0;
  Notes consent = 0;  // Those of kNeedConsent that are permitted.
  Denormals denormals = Denormals::keep;
  bool chose_denormals = false;  // If not, a graph flushes them.
  bool fuse = true;
  ClaimRule claim = ClaimRule::gains;
  std::optional<size_t> max_workspace;
  std::optional<int64_t> max_error_growth;
  double byte_price = 0;  // As a Thrift takes it. No word sets it: a graph does, for its problems.
  std::optional<double> budget;
  std::optional<int64_t> max_plans;
  Sampling sampling = Sampling::race;
  std::optional<Strategy> search;
  int64_t stable_wins = 1;
  // A cold sample starts with the caches as a network leaves them. On the CPU, the context's threads have just written
  // A, and all other tensors are flushed. A GPU clears its whole cache by reading other memory, and then writes A. An A
  // that the caller gives to be timed on is only read. A hot sample finds every tensor where the last run left it.
  std::optional<bool> cold;
  Breadth lws = Breadth::rapid;
  std::vector<std::string> stages;  // Empty for all.
  Isolation isolate = Isolation::never;
  double timeout = 10;

  Notes denied() const { return deny | (kNeedConsent & ~consent); }
  bool isolates(bool accelerator) const {
    return isolate == Isolation::always || (accelerator && isolate == Isolation::on_accelerators);
  }
  bool cold_for(const Problem& problem) const { return cold.value_or(problem.const_b); }
  std::string_view cache_for(const Problem& problem) const { return kCacheNames[cold_for(problem) ? 1 : 0]; }
};

// The table from which options are parsed, and the command line's flags are made.
struct OptionKey {
  std::string_view name;
  bool of_context;
  std::string_view value;  // How its value is shown in help.
  std::string_view help;
  void (*read)(const Word&, Options&);
};
std::span<const OptionKey> option_keys();

// `text`, and then $HONE_OPTIONS. A context takes plan options too, as the defaults of its plans.
Options context_options(std::string_view text);
Options plan_options(const Options& of_context, std::string_view text);
// `text` alone, which $HONE_OPTIONS does not override.
Options with_plan_words(Options options, std::string_view text);

// "winograd,tensor_core".
std::string notes_text(Notes notes);

}  // namespace hone::impl
