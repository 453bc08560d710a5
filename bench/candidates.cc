// Times chosen candidates on a GPU, beside their estimates. The cost models are fitted to what it prints.
//
// Each line of the input is a problem, and after each semicolon a tag, or `ENGINE*N` for the engine's first N
// candidates, or `ENGINE~N` for N of its better half at random. The arguments are options, and `check`.
#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <random>
#include <sstream>

#include "base/fail.h"
#include "base/stopwatch.h"
#include "ops/text.h"
#include "plan/context.h"
#include "tune/measure/cache_state.h"
#include "tune/measure/sampling.h"
#include "tune/search/catalogue.h"
#include "verify/verifier.h"

namespace hone::impl {
namespace {

struct Entry {
  const Catalogue* catalogue;
  Candidate candidate;
  Built built = {};
  std::string fault = {};
};

struct Subject {
  std::string line;
  Problem problem = {};
  std::vector<std::unique_ptr<Catalogue>> catalogues = {};
  std::vector<Entry> entries = {};
};

std::vector<Candidate> chosen_from(const Catalogue& catalogue, const std::string& choice) {
  const size_t sign = choice.find_first_of("*~");
  if (catalogue.engine_count() == 0) return {};
  if (sign == std::string::npos) {
    const std::optional<Candidate> candidate = catalogue.find(choice);
    return candidate ? std::vector{*candidate} : std::vector<Candidate>{};
  }
  std::vector<Candidate> all;
  if (const RankedFamily* family = catalogue.ranked_family(0)) {
    for (const Config& config : family->users_order()) all.push_back(catalogue.candidate(0, config).value());
  } else {
    all = catalogue.list();
  }
  if (choice[sign] == '~') std::shuffle(all.begin(), all.end() - std::ssize(all) / 2, std::mt19937(all.size()));
  all.resize(std::min(all.size(), std::stoul(choice.substr(sign + 1))));
  return all;
}

void list_entries(const Device& device, Subject& subject) {
  std::istringstream parts(subject.line);
  std::string part;
  std::getline(parts, part, ';');
  subject.problem = parse_problem(part);
  while (std::getline(parts >> std::ws, part, ';')) {
    std::vector<const Engine*> engines = device.engines(true).engines;
    const std::string name = part.substr(0, part.find_first_of(":*~"));
    std::erase_if(engines, [&](const Engine* each) { return each->info().name != name; });
    const Catalogue& catalogue =
        *subject.catalogues.emplace_back(std::make_unique<Catalogue>(engines, subject.problem, true));
    for (const Candidate& candidate : chosen_from(catalogue, part)) {
      const auto is_same = [&](const Entry& each) {
        return each.catalogue->tag(each.candidate) == catalogue.tag(candidate);
      };
      if (std::ranges::none_of(subject.entries, is_same)) subject.entries.push_back({&catalogue, candidate});
    }
  }
}

// Tensors are cut from two arenas. That of the inputs holds random numbers, as a GPU multiplies zeros faster.
class Timer {
 public:
  explicit Timer(const Device& device) : device_(device), inputs_(device, kArena), outputs_(device, kArena) {
    // These bits are a number of either sign, between 1/128 and 1, in each floating-point type.
    std::vector<uint16_t> values(kArena / 256);
    std::mt19937 random(values.size());
    for (uint16_t& value : values) value = 0x3800 | (random() & 0x83FF);
    for (size_t at = 0; at < kArena; at += 2 * values.size())
      device.upload({inputs_.data(), at}, values.data(), 2 * values.size());
  }

  // The seconds of each of `count` runs in a row, on tensors of their own that no cache holds.
  double time(const Problem& problem, const Kernel& kernel, size_t count) const {
    size_t read = 0, written = round_up(int64_t(kernel.workspace_size()), kSpacing);
    std::vector<Launch> launches(count, {.workspace = {outputs_.data()}});
    for (Launch& launch : launches) {
      for (const int64_t id : used_uids(problem)) {
        const bool is_written = is_output(id);
        const bool is_packed = id == uid::b && problem.const_b;
        size_t& at = is_written ? written : read;
        launch.tensors[id] = {(is_written ? outputs_ : inputs_).data(), at};
        at += round_up(is_packed ? int64_t(kernel.constant_size(id)) : tensor_of(problem, id).bytes(), kSpacing);
      }
    }
    if (std::max(read, written) > kArena) invalid("its tensors are too large");
    std::vector<double> samples;
    for (int i = 0; i < 5; ++i) {
      device_.evict({}, 0);
      samples.push_back(device_.time([&] {
        for (const Launch& launch : launches) kernel.run(launch);
      }));
    }
    return quantile(samples, 0.5) / double(count);
  }

 private:
  static constexpr size_t kArena = size_t{2} << 30;
  static constexpr int64_t kSpacing = 4096;

  const Device& device_;
  const Buffer inputs_, outputs_;
};

void unless_failed(Entry& entry, const std::function<void()>& action) {
  try {
    if (entry.fault.empty()) action();
  } catch (const Error& error) {
    entry.fault = printable(error.what(), 600);
  }
}

void time_all(const Device& device, const Timer& timer, std::span<Subject> subjects, bool checks) {
  const Stopwatch watch;
  device.host_parallel(std::ssize(subjects), [&](int64_t i) { list_entries(device, subjects[i]); });
  std::vector<Entry*> entries;
  for (Subject& subject : subjects) {
    for (Entry& entry : subject.entries) entries.push_back(&entry);
  }
  const double listed = watch.seconds();
  device.host_parallel(std::ssize(entries), [&](int64_t i) {
    unless_failed(*entries[i], [&] { entries[i]->built = entries[i]->catalogue->build(entries[i]->candidate); });
  });
  const double built = watch.seconds();
  for (Subject& subject : subjects) {
    std::optional<Verifier> verifier;
    if (checks) verifier.emplace(device, subject.problem, nullptr);
    for (Entry& entry : subject.entries) {
      std::array<double, 2> seconds{};
      unless_failed(entry, [&] {
        const Built& own = entry.built;
        const auto variants = own.kernel->in_own_layouts();
        const Kernel& kernel = variants.empty() ? *own.kernel : *variants.front();
        seconds = {timer.time(subject.problem, kernel, 1), timer.time(subject.problem, kernel, 4)};
        if (verifier && !own.engine->vendor) entry.fault = verifier->check(*own.kernel, *own.engine, own.notes).fault;
      });
      fmt::print("{}\t{}\t{:.2f}\t{:.2f}\t{:.2f}\t{}\n", subject.line.substr(0, subject.line.find(';')),
                 entry.catalogue->full_tag(entry.candidate), entry.candidate.estimate * 1e6, seconds[0] * 1e6,
                 seconds[1] * 1e6, entry.fault);
    }
    subject = {};
  }
  std::fflush(stdout);
  fmt::print(stderr, "{} candidates: listed after {:.1f} s, built after {:.1f} s, timed after {:.1f} s\n",
             entries.size(), listed, built, watch.seconds());
}

}  // namespace
}  // namespace hone::impl

int main(int argc, char** argv) try {
  using namespace hone::impl;  // NOLINT(google-build-using-namespace): it is a program of the library's own.
  std::vector<std::string> arguments(argv + 1, argv + argc);
  const bool checks = std::erase(arguments, "check") > 0;
  const Context context(fmt::format("device=cuda db=none {}", fmt::join(arguments, " ")));
  const Timer timer(*context.device);
  std::vector<Subject> subjects;
  for (std::string line; std::getline(std::cin, line);) subjects.push_back({line});
  fmt::print("problem\ttag\testimate\talone\tin a row\tfault\n");
  constexpr size_t kAtOnce = 12;
  for (size_t first = 0; first < subjects.size(); first += kAtOnce)
    time_all(*context.device, timer, std::span(subjects).subspan(first, std::min(kAtOnce, subjects.size() - first)),
             checks);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
