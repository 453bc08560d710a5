// The commands of `hone`. Each returns the exit status.
#pragma once

#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/fail.h"
#include "ops/text.h"
#include "plan/planner.h"
#include "tools/formats/inputs.h"

namespace hone::impl::cli {

using Json = nlohmann::ordered_json;

enum Exit { kDone = 0, kFailed = 1, kBadInput = 2, kUntuned = 3, kInterrupted = 130 };

struct KernelFlags {
  std::optional<std::string> strategy, max_evaluations;
  std::string seed = "0", baseline, output, header, start_from;
  std::vector<std::string> sizes;
  bool dry_run = false;
  bool replay = false;  // The input is a recording.
};

struct Arguments {
  std::vector<std::string> inputs;
  std::string options = "isolate=gpu";       // The flags that are options, as text.
  std::map<std::string, std::string> flags;  // Those that were given, by key.
  bool json = false;
  std::optional<std::string> report, csv;  // Paths. That of the CSV may be "-", for standard output.
  std::vector<std::string> tensors_in, tensors_out;
  std::string against, against_options, write_listing, fill = "round", format;
  std::string fingerprint;
  std::optional<std::string> keep, older_than;
  bool replace = false, other_devices = false;
  InputOptions reading;
  bool whole = false;  // A model counts as its graph, and not as its layers.
  KernelFlags kernel;
};

int tune(const Arguments& arguments);
int find(const Arguments& arguments);
int run(const Arguments& arguments);
int bench(const Arguments& arguments);
int check(const Arguments& arguments);
int list(const Arguments& arguments);
int kernel(const Arguments& arguments);
int devices(const Arguments& arguments);
int worker();
int list_store(const Arguments& arguments);
int export_store(const Arguments& arguments);
int import_store(const Arguments& arguments);
int prune_store(const Arguments& arguments);
int list_missing(const Arguments& arguments);

// A flag, and the path that it gives, which is empty if there is none.
using OutputFile = std::pair<std::string, std::string>;
// Throws if one would replace another.
void require_distinct(const std::vector<OutputFile>& outputs);

// The problem's name, or else its text.
std::string label_of(const Problem& problem);
// "--max-plans" for the option max_plans.
std::string flag_of(std::string_view option);
// Its fingerprint, and its threads if it has any.
std::string description_of(const Device& device);
void print_json(const Json& object);
// "1 problem", "2 problems".
std::string count_text(size_t count, std::string_view noun);
// A time of 0 was not measured.
Json seconds_or_null(double seconds);

// What the signal does to a system call that is waiting, as for input.
enum class Waits { go_on, fail };
// From now on, the first SIGINT or SIGTERM asks the command to stop and keep what it has. A second one ends the
// process, and so does a deadline of two and a half seconds.
void catch_interrupts(Waits waits = Waits::go_on);
bool interrupted();

}  // namespace hone::impl::cli
