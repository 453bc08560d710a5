// All that a user says about a kernel: its knobs, how to build and launch it, its arguments, and what is right.
// Each `place` is where the specification said so, for messages.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tools/kernel_tuner/expression/expression.h"
#include "tools/kernel_tuner/kernel/element.h"
#include "tune/search/explorer.h"

namespace hone::impl {

enum class Language { c, cpp, opencl, cuda };
inline constexpr std::array<std::string_view, 4> kLanguageNames{"C", "C++", "OpenCL", "CUDA"};
inline std::string_view name(Language language) { return kLanguageNames.at(static_cast<size_t>(language)); }
inline bool runs_on_host(Language language) { return language == Language::c || language == Language::cpp; }

// It has extent / (the product of the divisors) work-groups, rounded up.
struct Axis {
  Expression extent;
  std::vector<Expression> divisors;
  Expression local;
};

struct KernelSource {
  std::string place;
  Language language;
  std::string name;
  std::filesystem::path file;
  std::vector<std::string> options = {};
  std::vector<std::filesystem::path> include_folders = {};  // Taken out of the options.
  std::vector<Axis> axes = {};                              // None on the host.
  std::optional<Expression> shared_bytes = {};
};

struct Fill {
  enum Kind { constant, random, generator, file };

  std::string place;
  Kind kind = constant;
  long double value = 0;  // The constant, or the bound of the random numbers; 0 for the usual one.
  uint64_t seed = 0;
  std::optional<Expression> formula = {};
  std::filesystem::path path = {};
  bool assumed = false;  // The specification gave none.
};

struct Argument {
  enum Memory { scalar, vector, local, symbol };
  enum Access { read_only, write_only, read_write };

  std::string place;
  std::string name;  // "argument 3" if it was given none.
  ElementType type;
  Memory memory;
  Access access = read_only;
  bool fills_symbol = false;  // In CUDA, it is copied to the variable of its name.
  size_t count = 1;
  std::optional<Expression> local_count = {};
  Fill fill = {};

  size_t bytes() const { return count * type.bytes(); }
  bool in_device_memory() const { return memory == vector || memory == symbol; }
};

struct Tolerance {
  enum Method { total, each, each_relative, usual };

  Method method = usual;
  double threshold = 0;
};

// An output that is checked.
struct Expectation {
  size_t argument;
  Tolerance tolerance;
  std::optional<Fill> fill = {};  // Without one, it is what the reference leaves there.
};

// A kernel of its own, or the tuned one in its baseline configuration.
struct Reference {
  KernelSource kernel;
  Point point;
  std::string description;
  bool assumed = false;  // The specification named none, so this is its default configuration.
};

struct DeviceChoice {
  std::string place = {};
  std::optional<size_t> platform = {}, device = {};
  std::string name = {};
};

enum class TimeUnit { seconds, milliseconds, microseconds, nanoseconds };
inline constexpr std::array<std::string_view, 4> kTimeUnitNames{"Seconds", "Milliseconds", "Microseconds",
                                                                "Nanoseconds"};

// What the specification asks for, unless the command line asks for something else.
struct Wishes {
  std::optional<Exploration> exploration;
  int64_t max_evaluations = 0;
  double budget = 0;
  std::string output_file;
  TimeUnit time_unit = TimeUnit::milliseconds;
};

struct Specification {
  std::filesystem::path folder;  // Paths start there.
  Space space;
  KernelSource kernel;
  std::vector<Argument> arguments = {};
  std::vector<Expectation> expectations = {};
  std::optional<Reference> reference = {};
  std::optional<Point> baseline = {};
  DeviceChoice device = {};
  Wishes wishes = {};
  std::string essence = {};  // The text of all its parts that results depend on, for the store's key.
  std::vector<std::string> warnings = {};
  bool may_go_unchecked = false;  // The baseline is "none".

  // Those from which arguments and expectations are filled.
  std::vector<std::filesystem::path> data_files() const {
    std::vector<std::filesystem::path> files;
    files.reserve(arguments.size() + expectations.size());
    for (const Argument& argument : arguments) files.push_back(argument.fill.path);
    for (const Expectation& expectation : expectations) files.push_back(expectation.fill.value_or(Fill{}).path);
    std::erase(files, "");
    return files;
  }
};

}  // namespace hone::impl
