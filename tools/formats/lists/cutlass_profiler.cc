#include "tools/formats/lists/cutlass_profiler.h"

#include <algorithm>

#include "ops/text.h"
#include "tools/formats/lists/shapes.h"

namespace hone::impl::lists {
namespace {

// Flags with these prefixes choose a kernel or control the run.
constexpr std::string_view kProfilerControls =
    "operation kernels ignore_kernels gemm_kind split_k op_class opcode_class cta_ cluster_ stages warps_ inst_ min_cc "
    "max_cc raster_order swizzle iterator_algo eq_gemm_provider mode device llc_ profiling warmup sleep workspace "
    "providers verification epsilon nonzero_floor save_workspace initialization dist seed library_algo output junit "
    "append report tags verbose sort_results use_pdl enable_ runtime_input_datatype min_iterations kernel_ "
    "error_on print_ allocations";
constexpr auto kGemmFlags =
    std::to_array<std::string_view>({"m", "n", "k", "batch_count", "a", "b", "c", "d", "alpha", "beta", "accum"});
constexpr auto kConvFlags = std::to_array<std::string_view>(
    {"conv_kind",  "conv_mode", "n",        "d",        "h",        "w",          "c",          "k",
     "t",          "r",         "s",        "z",        "p",        "q",          "groups",     "pad_d",
     "pad_h",      "pad_w",     "stride_d", "stride_h", "stride_w", "dilation_d", "dilation_h", "dilation_w",
     "activation", "filter",    "output",   "alpha",    "beta",     "accum"});

// The short name of a flag that has two, such as --problem-size::m, --filter_r or --stride::h.
std::string usual_name(std::string flag) {
  std::ranges::replace(flag, '-', '_');
  if (const size_t scope = flag.find("::"); scope != std::string::npos) flag.replace(scope, 2, "_");
  for (const std::string_view start : {"problem_size_", "epilogue_", "input_", "filter_", "output_"}) {
    if (flag.starts_with(start)) return flag.substr(start.size());
  }
  return flag == "g" ? "groups" : flag == "accumulator_type" ? "accum" : flag;
}

// One value of each flag. Names lose their case, as no operation has both --c and --C.
struct Flags {
  std::map<std::string, std::string, std::less<>> values;

  bool has(std::string_view flag) const { return values.contains(flag); }
  Word word(std::string_view flag, std::string_view usual = "") const {
    const auto found = values.find(flag);
    return {"--" + std::string(flag), found == values.end() ? std::string(usual) : found->second};
  }
  int64_t integer(std::string_view flag, int64_t usual, int64_t least = 1) const {
    return has(flag) ? word(flag).integer(least, kMostSize) : usual;
  }
};

Flags flags_in(Words arguments) {
  Flags flags;
  for (const std::string& argument : arguments) {
    const std::string token = plain(argument);
    if (!token.starts_with("--")) invalid("'{}': expected --name=value, with no blank in it", printable(token));
    const size_t equals = std::min(token.find('='), token.size());
    const std::string flag = usual_name(token.substr(2, equals - 2));
    const std::string value = token.substr(std::min(equals + 1, token.size()));
    // --Output is a tensor, and --output the file of results.
    const std::string type(value.substr(0, value.find_first_of(":,")));
    if (flag == "output" && type != "*" && std::ranges::count(type_names(), type) == 0 && !is_foreign_type(type))
      continue;
    flags.values[flag] = value;
  }
  return flags;
}

// Without --operation, the profiler runs whichever kernels the other flags fit.
std::string operation_of(const Flags& flags) {
  if (flags.has("operation")) return flags.word("operation").value;
  const auto has_any = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(names, [&](std::string_view flag) { return flags.has(flag); });
  };
  const std::string kernels = flags.word("kernels").value;
  const auto names = [&](std::string_view part) { return kernels.find(part) != std::string::npos; };
  if (has_any({"conv_kind", "h", "w", "r", "s", "activation", "filter"}) || names("fprop") || names("grad"))
    return has_any({"d", "t"}) || names("3d") ? "conv3d" : "conv2d";
  return has_any({"m", "n", "k"}) || names("gemm") ? "gemm" : "";
}

// "8,16:64:16" is 8, 16, 32, 48 and 64.
struct Sweep {
  struct Part {
    std::string text;  // Empty for a range.
    int64_t first = 0, step = 1, count = 1;
  };
  std::string flag;
  std::vector<Part> parts = {};
  int64_t count = 0;

  std::string at(int64_t index) const {
    auto part = parts.begin();
    for (; index >= part->count; ++part) index -= part->count;
    return part->text.empty() ? std::to_string(part->first + index * part->step) : part->text;
  }
};

Sweep sweep_of(const std::string& flag, const Word& word) {
  Sweep sweep{flag};
  if (word.value.empty()) word.refuse("expected a value after the =");
  for (const std::string& text : word.list()) {
    const std::vector<std::string> bounds = split(text, ':');
    if (text.empty()) word.refuse("expected a value on each side of a comma");
    if (bounds.size() == 1 || !to_integer(bounds[0])) {
      sweep.parts.push_back({text});
    } else {
      const auto bound = [&](size_t i, int64_t least) { return Word{word.key, bounds[i]}.integer(least, kMostSize); };
      const int64_t first = bound(0, -kMostSize), last = bound(1, -kMostSize),
                    step = bounds.size() > 2 ? bound(2, 1) : 1;
      if (bounds.size() > 3 || last < first) word.refuse("expected a rising range, start:end or start:end:step");
      sweep.parts.push_back({"", first, step, (last - first) / step + 1});
    }
    sweep.count += sweep.parts.back().count;
  }
  return sweep;
}

// A tensor's "type:layout", where either may be * or absent. Then the next of `tensors` gives it.
std::optional<Word> part_of(const Flags& flags, std::initializer_list<std::string_view> tensors, size_t index) {
  for (const std::string_view tensor : tensors) {
    const Word word = flags.word(tensor);
    const std::vector<std::string> parts = split(word.value, ':');
    if (index < parts.size() && !parts[index].empty() && parts[index] != "*" && parts[index] != "void")
      return Word{word.key, parts[index]};
  }
  return std::nullopt;
}

std::optional<Type> type_in(const Flags& flags, std::initializer_list<std::string_view> tensors) {
  const std::optional<Word> type = part_of(flags, tensors, 0);
  return type ? std::optional(type_named(type->key, type->value)) : std::nullopt;
}

// The index of the layout in `names`, whose first is the default.
size_t layout_in(const Flags& flags, std::initializer_list<std::string_view> tensors,
                 std::initializer_list<std::string_view> names) {
  const std::optional<Word> layout = part_of(flags, tensors, 1);
  if (layout && starts_with_any(layout->value, "nk tk"))
    fail(Status::unsupported, "hone has no interleaved layout {}", printable(layout->value));
  return layout ? layout->choice(names) : 0;
}

void read_gemm(const Flags& flags, Problem& problem) {
  const auto order = [&](std::initializer_list<std::string_view> tensors) {
    return layout_in(flags, tensors, {"row", "t", "column", "col", "n"}) < 2 ? Order::row : Order::col;
  };
  problem.op = Operation::gemm;
  problem.gemm = {flags.integer("batch_count", 1),
                  flags.integer("m", 1024, 0),
                  flags.integer("n", 1024),
                  flags.integer("k", 1024),
                  order({"a"}),
                  order({"b"}),
                  order({"d", "c"})};
  set_types(problem, type_in(flags, {"a"}), type_in(flags, {"b"}), type_in(flags, {"d", "c"}));
}

void read_conv(const Flags& flags, bool deep, Problem& problem) {
  ConvShape& s = problem.conv;
  s.rank = deep ? 3 : 2;
  s.dir = static_cast<Direction>(flags.word("conv_kind", "fprop").choice(kDirectionNames));
  constexpr std::array<std::string_view, 4> kModes{"cross", "cross_correlation", "conv", "convolution"};
  s.flip = flags.word("conv_mode", "cross").choice(kModes) >= 2;
  s.n = flags.integer("n", 1, 0);
  s.c = flags.integer("c", deep ? 32 : 64);
  s.k = flags.integer("k", deep ? 32 : 64);
  s.groups = flags.integer("groups", 1);
  const Spatial usual_in = deep ? Spatial{8, 14, 14} : Spatial{1, 16, 16};
  for (int axis = kAxes - s.rank; axis < kAxes; ++axis) {
    const std::string letter{"dhw"[axis]}, filter{"trs"[axis]}, out{"zpq"[axis]};
    s.in[axis] = flags.integer(letter, usual_in[axis]);
    s.filter[axis] = flags.integer(filter, 3);
    s.stride[axis] = flags.integer("stride_" + letter, 1);
    s.dilation[axis] = flags.integer("dilation_" + letter, 1);
    s.pad[axis] = s.pad_end[axis] = flags.integer("pad_" + letter, 1, 0);
    if (flags.has(out)) fit_pad_end(s, axis, flags.integer(out, 1));
  }
  // In the order of Layout, and then again for 3-D.
  const size_t layout =
      layout_in(flags, {"activation", "output"}, {"nhwc", "nchw", "nc32hw32", "nc64hw64", "ndhwc", "ncdhw"});
  s.layout = static_cast<Layout>(layout % kLayoutNames.size());
  set_types(problem, type_in(flags, {"activation"}), type_in(flags, {"filter"}), type_in(flags, {"output"}));
}

Problem problem_of(const Flags& flags, std::string_view operation) {
  Problem problem;
  operation == "gemm" ? read_gemm(flags, problem) : read_conv(flags, operation == "conv3d", problem);
  problem.alpha = flags.word("alpha", "1").real();
  problem.beta = flags.word("beta", "0").real();
  if (flags.word("accum").value == "f16") problem.acc = Type::f16;
  return checked(problem);
}

}  // namespace

std::optional<size_t> profiler_arguments(Words words) {
  for (size_t i = 0; i < words.size(); ++i) {
    if (!words[i].starts_with("--") && !is_variable(words[i])) continue;
    if (i > 0 && is_program(words[i - 1], "cutlass_profiler")) return i;
    if (is_variable(words[i])) continue;
    const auto names_operation = [](const std::string& word) { return lower_case(word).starts_with("--operation="); };
    if (i == 0 ? names_operation(words[0]) : is_variable(words[i - 1]) && std::ranges::any_of(words, names_operation))
      return i;
  }
  return std::nullopt;
}

bool is_profiler_problem_flag(std::string_view flag) {
  const std::string name = usual_name(lower_case(flag));
  return std::ranges::count(kGemmFlags, name) + std::ranges::count(kConvFlags, name) > 0 || name == "gemm_kind";
}

void read_profiler_command(const std::string& place, Words arguments, Reading& reading) {
  Flags flags = flags_in(arguments);
  const std::string operation = operation_of(flags), kernels = flags.word("kernels").value;
  if (operation.empty() || flags.has("help")) return;
  if (operation != "gemm" && operation != "conv2d" && operation != "conv3d") {
    return reading.warnings.add(place,
                                fmt::format("left out: hone has no problem like --operation={}", printable(operation)));
  }
  if (const std::string kind = flags.word("gemm_kind").value; starts_with_any(kind, "spgemm sparse grouped"))
    return reading.warnings.add(place,
                                fmt::format("left out: hone has no problem like --gemm_kind={}", printable(kind)));
  if (!kernels.empty() && !flags.has("a") && !flags.has("activation")) {
    reading.warnings.add(
        place, "types and layouts are not taken from the names in --kernels; --set dtype=TYPE gives the type");
  }
  std::vector<std::string_view> directions;
  std::ranges::copy_if(kDirectionNames, std::back_inserter(directions),
                       [&](std::string_view direction) { return kernels.find(direction) != std::string::npos; });
  if (operation != "gemm" && !directions.empty())
    flags.values.emplace("conv_kind", fmt::format("{}", fmt::join(directions, ",")));
  const Names known = operation == "gemm" ? Names(kGemmFlags) : Names(kConvFlags);
  std::vector<Sweep> sweeps;
  double total = 1;
  for (const auto& entry : flags.values) {
    const std::string& flag = entry.first;
    if (std::ranges::count(known, flag) > 0) {
      sweeps.push_back(sweep_of(flag, flags.word(flag)));
      total *= double(sweeps.back().count);
    } else if (!starts_with_any(flag, kProfilerControls)) {
      reading.warnings.add(place,
                           fmt::format("--{} is ignored: hone knows no such flag of {}", printable(flag), operation));
    }
  }
  reading.allow_expansion(total);
  // The flag that is known first varies fastest.
  std::ranges::sort(sweeps, {}, [&](const Sweep& sweep) { return std::ranges::find(known, sweep.flag); });
  for (int64_t index = 0; index < int64_t(total); ++index) {
    int64_t rest = index;
    for (const Sweep& sweep : sweeps) {
      flags.values[sweep.flag] = sweep.at(rest % sweep.count);
      rest /= sweep.count;
    }
    reading.unless_unsupported(place, [&] { reading.add(place, problem_of(flags, operation)); });
  }
}

}  // namespace hone::impl::lists
