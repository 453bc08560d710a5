#include "plan/options.h"

#include <algorithm>
#include <cstdlib>

#include "base/fail.h"

namespace hone::impl {
namespace {

constexpr int64_t kMostThreads = 4096;

// Commas part the globs, but a tag has commas of its own: a piece such as `rows=48` continues the glob before it.
std::vector<std::string> read_globs(const Word& word) {
  std::vector<std::string> globs;
  for (const std::string& piece : word.list()) {
    const bool is_knob =
        piece.find('=') != std::string::npos && piece.find(':') == std::string::npos && !piece.starts_with('*');
    if (is_knob && !globs.empty()) {
      globs.back() += ',' + piece;
    } else {
      globs.push_back(piece);
    }
  }
  return globs;
}

Notes read_notes(const Word& word) {
  Notes notes = 0;
  for (const std::string& note : word.list()) notes |= 1U << Word{word.key, note}.choice(kNoteNames);
  return notes;
}

Notes read_math(const Word& word) {
  // bf16 permits arithmetic that no engine has, so it leaves the candidates as they are.
  constexpr std::array<std::string_view, 4> kMathNames{"exact", "fast", "bf16", "int8"};
  const std::vector<std::string> kinds = word.list();
  if (kinds.empty()) word.refuse("expected exact, or any of fast, bf16 and int8");
  for (const std::string& kind : kinds) {
    if (Word{word.key, kind}.choice(kMathNames) == 0 && kinds.size() > 1) word.refuse("exact must stand alone");
  }
  return (std::ranges::count(kinds, "fast") > 0 ? kFastMath : 0) | (std::ranges::count(kinds, "int8") > 0 ? kInt8 : 0);
}

double read_seconds(const Word& word) {
  if (word.real() < 0) word.refuse("expected seconds, 0 or more");
  return word.real();
}

double read_timeout(const Word& word) {
  if (word.real() <= 0) word.refuse("expected seconds, more than 0");
  return word.real();
}

constexpr std::array<std::string_view, 3> kIsolationNames{"0", "1", "gpu"};
constexpr std::array<std::string_view, 2> kClaimNames{"gains", "all"};

constexpr auto kKeys = std::to_array<OptionKey>({
    {"device", true, "NAME", "Where to run; `hone devices` lists them (default: cpu)",
     [](const Word& w, Options& o) { o.device = w.value; }},
    {"threads", true, "N", "Threads (default: the CPUs that the process may use, up to $OMP_NUM_THREADS)",
     [](const Word& w, Options& o) { o.threads = int(w.integer(1, kMostThreads)); }},
    {"db", true, "PATH", "The store, or `none` for memory only (default: $HONE_DB, else in the cache folder)",
     [](const Word& w, Options& o) {
       if (w.value.empty()) w.refuse("expected a path, or none");
       o.db = w.value == "none" ? "" : w.value;
     }},
    {"base_db", true, "PATH", "A shipped store, or an export, that is only read and lies under the store",
     [](const Word& w, Options& o) { o.base_db = w.value == "none" ? "" : w.value; }},
    {"opencl_library", true, "PATH", "The OpenCL library (default: libOpenCL.so.1, or where phones keep it)",
     [](const Word& w, Options& o) { o.opencl_library = w.value; }},
    {"cuda_libraries", true, "PATH", "Folders, with colons between, in which NVIDIA's libraries are looked for first",
     [](const Word& w, Options& o) { o.cuda_libraries = w.value; }},
    {"mode", false, "MODE", "cached, tune, retune, heuristic or frozen",
     [](const Word& w, Options& o) { o.mode = static_cast<Mode>(w.choice(kModeNames)); }},
    {"engines", false, "LIST", "native, all, or engines by name",
     [](const Word& w, Options& o) { o.engines = w.list(); }},
    {"exclude", false, "GLOBS", "Leave out the engines named, and the tags that match",
     [](const Word& w, Options& o) { o.exclude = read_globs(w); }},
    {"tag", false, "TAG", "Use exactly this candidate", [](const Word& w, Options& o) { o.tag = w.value; }},
    {"deny", false, "NOTES", "Leave out candidates noted winograd, tensor_core or nondeterministic",
     [](const Word& w, Options& o) { o.deny = read_notes(w); }},
    {"math", false, "KINDS",
     "exact (the default), or any of fast and int8, which permit arithmetic with a looser error bound",
     [](const Word& w, Options& o) { o.consent = read_math(w); }},
    {"denormals", false, "RULE",
     "keep, or flush (a graph's default), which lets the CPU treat subnormal numbers as zero",
     [](const Word& w, Options& o) {
       o.denormals = static_cast<Denormals>(w.choice(kDenormalsNames));
       o.chose_denormals = true;
     }},
    {"fuse", false, "0|1", "With 0, each operation of a graph runs by itself",
     [](const Word& w, Options& o) { o.fuse = w.flag(); }},
    {"claim", false, "RULE", "What hone takes from ONNX Runtime or PyTorch: gains (the default) or all",
     [](const Word& w, Options& o) { o.claim = static_cast<ClaimRule>(w.choice(kClaimNames)); }},
    {"max_workspace", false, "BYTES", "Leave out candidates that need a larger workspace",
     [](const Word& w, Options& o) { o.max_workspace = w.integer(0, INT64_MAX); }},
    {"max_error_growth", false, "N",
     "Leave out the CPU's Winograd tiles that round over N times worse than the textbook sum",
     [](const Word& w, Options& o) { o.max_error_growth = w.integer(1, INT32_MAX); }},
    {"budget", false, "SECONDS", "Stop tuning after this long; the next tuning goes on from there",
     [](const Word& w, Options& o) { o.budget = read_seconds(w); }},
    {"max_plans", false, "N", "Stop tuning a problem after this many working candidates",
     [](const Word& w, Options& o) { o.max_plans = w.integer(0, INT64_MAX); }},
    {"sampling", false, "RULE", "race (the default), once, median3, or stable: until a sample gains less than 5%",
     [](const Word& w, Options& o) { o.sampling = static_cast<Sampling>(w.choice(kSamplingNames)); }},
    {"search", false, "KIND", "guided or exhaustive (default: exhaustive for find, else guided)",
     [](const Word& w, Options& o) { o.search = static_cast<Strategy>(w.choice(kStrategyNames)); }},
    {"stable_wins", false, "N", "Store a plan only when it has won this many tunings",
     [](const Word& w, Options& o) { o.stable_wins = w.integer(1, INT32_MAX); }},
    {"cache", false, "STATE", "cold or hot: B in the caches when a sample starts (default: cold with const=b)",
     [](const Word& w, Options& o) { o.cold = w.choice(kCacheNames) == 1; }},
    {"lws", false, "SET", "The local work sizes to try on a GPU: rapid (the default), normal, exhaustive or none",
     [](const Word& w, Options& o) { o.lws = static_cast<Breadth>(w.choice(kBreadthNames)); }},
    {"stages", false, "LIST", "Tune the local sizes of only these stages, such as im2col,gemm,col2im",
     [](const Word& w, Options& o) {
       o.stages = w.list();
       for (const std::string& kind : o.stages) Word{w.key, kind}.choice(kStageKinds);
     }},
    {"isolate", false, "WHEN", "Try candidates in a worker process: 1, 0, or gpu (default: gpu here, 0 in the library)",
     [](const Word& w, Options& o) { o.isolate = static_cast<Isolation>(w.choice(kIsolationNames)); }},
    {"timeout", false, "SECONDS",
     "How long one run in a worker may take (default: 10); a build may take six times that",
     [](const Word& w, Options& o) { o.timeout = read_timeout(w); }},
});

void read_words(std::string_view text, bool takes_context_keys, Options& options) {
  for (const std::string& each : split_words(text)) {
    const Word word = to_word(each);
    const auto* key = std::ranges::find(kKeys, word.key, &OptionKey::name);
    if (key == kKeys.end()) {
      std::array<std::string_view, kKeys.size()> names;
      std::ranges::transform(kKeys, names.begin(), &OptionKey::name);
      invalid("{0}={1}: there is no option '{0}'; {2}", printable(word.key), printable(word.value),
              suggestion(word.key, names));
    }
    if (key->of_context && !takes_context_keys) word.refuse("this is an option of the context, not of a plan");
    key->read(word, options);
  }
}

void read_environment(Options& options) {
  const char* text = std::getenv("HONE_OPTIONS");
  if (text != nullptr) at_place("$HONE_OPTIONS", [&] { read_words(text, true, options); });
}

}  // namespace

std::span<const OptionKey> option_keys() { return kKeys; }

Options context_options(std::string_view text) {
  Options options;
  read_words(text, true, options);
  read_environment(options);
  return options;
}

Options with_plan_words(Options options, std::string_view text) {
  read_words(text, false, options);
  return options;
}

Options plan_options(const Options& of_context, std::string_view text) {
  Options options = with_plan_words(of_context, text);
  read_environment(options);
  return options;
}

std::string notes_text(Notes notes) {
  std::string text;
  for (size_t i = 0; i < kNoteNames.size(); ++i) {
    if ((notes >> i & 1U) != 0) text += (text.empty() ? "" : ",") + std::string(kNoteNames[i]);
  }
  return text;
}

}  // namespace hone::impl
