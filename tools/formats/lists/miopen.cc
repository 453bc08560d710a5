#include "tools/formats/lists/miopen.h"

#include <algorithm>
#include <unordered_map>

#include "ops/text.h"
#include "tools/formats/lists/problem_list.h"
#include "tools/formats/lists/shapes.h"

namespace hone::impl::lists {
namespace {

constexpr std::array<std::pair<std::string_view, Type>, 4> kDrivers{
    {{"conv", Type::f32}, {"convfp16", Type::f16}, {"convbfp16", Type::bf16}, {"convint8", Type::s8}}};

// A flag of the axes is the first of three, for depth, height and width.
enum Flag {
  kIn = 0,
  kFilter = 3,
  kPad = 6,
  kStride = 9,
  kDilation = 12,
  kOutputPad = 15,
  kBatchSize = 18,
  kInChannels,
  kOutChannels,
  kGroups,
  kRank,
  kPasses,
  kBias,
  kMode,
  kPadMode,
  kInLayout,
  kOutLayout,
  kFilterLayout,
  kVectorised,
  kInCast,
  kOutCast,
  kFilterCast,
  kVectorLength,
  kMathType,
  kPoison
};

struct Spelling {
  std::string_view brief, full;
};

// Short and long, in the order of Flag. Those after it only control the run.
constexpr std::string_view kSpellings =
    "-! --in_d  -H --in_h  -W --in_w  -@ --fil_d  -y --fil_h  -x --fil_w  -$ --pad_d  -p --pad_h  -q --pad_w "
    "-# --conv_stride_d  -u --conv_stride_h  -v --conv_stride_w  -^ --dilation_d  -l --dilation_h  -j --dilation_w "
    "-% --trans_output_pad_d  -Y --trans_output_pad_h  -X --trans_output_pad_w "
    "-n --batchsize  -c --in_channels  -k --out_channels  -g --group_count  -_ --spatial_dim  -F --forw  -b --bias "
    "-m --mode  -z --pad_mode  -I --in_layout  -O --out_layout  -f --fil_layout "
    "-Z --tensor_vect  -U --in_cast_type  -T --out_cast_type  -R --wei_cast_type  -L --vector_length "
    "-M --math_type  -N --init_output_nan "
    "-t --time  -i --iter  -V --verify  -s --search  -w --wall  -S --solution  -P --printconv  -G --gpualloc "
    "-C --verification_cache  -o --dump_output  -d --in_data  -e --weights  -a --in_bias  -D --dout_data "
    "-r --pad_val  -~ --gpubuffer_check  -& --tuning_policy  -J --use_hip_graph";

const std::vector<Spelling>& spellings() {
  static const auto all = [] {
    const std::vector<std::string_view> names = tokens_of(kSpellings);
    std::vector<Spelling> pairs;
    for (size_t i = 0; i < names.size(); i += 2) pairs.push_back({names[i], names[i + 1]});
    return pairs;
  }();
  return all;
}

std::optional<size_t> flag_named(std::string_view token) {
  static const auto flags = [] {
    std::unordered_map<std::string_view, size_t> all;
    for (size_t i = 0; i < spellings().size(); ++i) all[spellings()[i].brief] = all[spellings()[i].full] = i;
    return all;
  }();
  auto found = flags.find(token);
  if (found == flags.end() && token.starts_with("--")) found = flags.find(lower_case(token));
  return found == flags.end() ? std::nullopt : std::optional(found->second);
}

// Each release of the driver has new flags that control the run. But a slip in a size must not pass for one of those.
void refuse_if_misspelt(std::string_view token) {
  if (token.size() < 2 || token[0] != '-' || (token[1] != '-' && token.size() > 2))
    invalid("'{}': expected a flag of MIOpenDriver, or # before a comment", printable(token));
  std::vector<std::string_view> names;
  for (size_t flag = 0; flag < kPoison; ++flag) {
    const auto& [brief, full] = spellings()[flag];
    names.push_back(full);
    if (lower_case(brief) != lower_case(token)) continue;
    invalid("'{}' is no flag of MIOpenDriver that hone knows; upper and lower case are different short flags",
            printable(token));
  }
  if (token.size() == 2) return;
  const std::string hint = suggestion(token, names);
  const std::string text = lower_case(token);
  const auto has = [&](std::string_view part) { return text.find(part) != std::string::npos; };
  constexpr auto kShapeWords = std::to_array<std::string_view>(
      {"pad", "stride", "dilat", "group", "batch", "channel", "layout", "fil", "kernel", "height", "width", "depth"});
  if (hint.ends_with('?') || std::ranges::any_of(kShapeWords, has))
    invalid("'{}' is no flag of MIOpenDriver that hone knows; {}", printable(token), hint);
}

class DriverFlags {
 public:
  DriverFlags(Words words, const std::string& place, Warnings& warnings) {
    for (size_t i = 0; i < words.size(); ++i) {
      const std::string_view text = words[i];
      const size_t equals = text.find('=');
      const std::string_view name = text.substr(0, equals);
      const std::optional<size_t> flag = flag_named(name);
      if (!flag) {
        refuse_if_misspelt(name);
        warnings.add(place, fmt::format("{} is ignored: hone knows no such flag of MIOpenDriver", printable(name)));
      }
      if (equals == std::string_view::npos && ++i == words.size()) invalid("{} has no value", printable(name));
      if (flag)
        values_[*flag] = equals == std::string_view::npos ? std::string_view(words[i]) : text.substr(equals + 1);
    }
  }

  bool has(int flag) const { return !values_[flag].empty(); }
  Word word(int flag) const { return {std::string(spellings()[flag].full), lower_case(values_[flag])}; }

  int64_t integer(int flag, int64_t usual, int64_t least, int64_t most = kMostSize) const {
    if (!has(flag)) return usual;
    const std::optional<int64_t> number = to_integer(values_[flag]);
    return number && least <= *number && *number <= most ? *number : word(flag).integer(least, most);
  }

  // The first of `names` is the default.
  std::string_view choice(int flag, std::initializer_list<std::string_view> names) const {
    return names.begin()[has(flag) ? word(flag).choice(names) : 0];
  }

 private:
  std::vector<std::string_view> values_ = std::vector<std::string_view>(spellings().size());
};

std::optional<Type> type_of_driver(std::string_view name) {
  const auto found = std::ranges::find(kDrivers, lower_case(name), [](const auto& each) { return each.first; });
  return found == kDrivers.end() ? std::nullopt : std::optional(found->second);
}

// The first flag that asks for tensors that hone does not have.
std::optional<Flag> foreign_flag(const DriverFlags& flags) {
  for (const Flag flag : {kVectorised, kVectorLength, kInCast, kOutCast, kFilterCast}) {
    const std::string_view usual = flag == kVectorised ? "0" : flag == kVectorLength ? "1" : "-1";
    if (flags.has(flag) && flags.word(flag).value != usual) return flag;
  }
  for (const Flag flag : {kInLayout, kOutLayout, kFilterLayout}) {
    if (starts_with_any(flags.word(flag).value, "chwn nchwc")) return flag;
  }
  return std::nullopt;
}

Layout read_layout(const DriverFlags& flags, const std::string& place, Warnings& warnings) {
  std::optional<Layout> first;
  int channels_last = 0;
  for (const Flag flag : {kInLayout, kOutLayout, kFilterLayout}) {
    const bool last = flags.choice(flag, {"nchw", "ncdhw", "nhwc", "ndhwc"}).ends_with('c');
    channels_last += last ? 1 : 0;
    if (!first && flags.has(flag)) first = last ? Layout::nhwc : Layout::nchw;
  }
  const Layout layout = first.value_or(Layout::nchw);
  if (channels_last % 3 != 0) {
    warnings.add(place, fmt::format("the tensors' layouts differ, and hone has one for all: taking {}", name(layout)));
  }
  return layout;
}

void apply_pad_mode(std::string_view mode, ConvShape& s) {
  for (int axis = kAxes - s.rank; axis < kAxes; ++axis) {
    const int64_t missing = std::max<int64_t>(s.filter[axis] - ((s.in[axis] - 1) % s.stride[axis] + 1), 0);
    s.pad[axis] = s.pad_end[axis] = mode == "same" ? missing / 2 : 0;
  }
}

// A transposed convolution is the data gradient of the convolution that this returns.
ConvShape read_shape(const DriverFlags& flags, bool transposed, const std::string& place, Warnings& warnings) {
  ConvShape s;
  s.rank = static_cast<int>(flags.integer(kRank, 2, 2, 3));
  s.n = flags.integer(kBatchSize, 100, 0);
  s.c = flags.integer(kInChannels, 3, 1);
  s.k = flags.integer(kOutChannels, 32, 1);
  s.groups = std::max<int64_t>(flags.integer(kGroups, 1, 0), 1);
  if (transposed) std::swap(s.c, s.k);
  for (int axis = kAxes - s.rank; axis < kAxes; ++axis) {
    const int64_t in = s.in[axis] = flags.integer(kIn + axis, 32, 1);
    const int64_t stride = s.stride[axis] = flags.integer(kStride + axis, 1, 1);
    s.filter[axis] = flags.integer(kFilter + axis, 3, 1);
    s.dilation[axis] = flags.integer(kDilation + axis, 1, 1);
    s.pad[axis] = s.pad_end[axis] = flags.integer(kPad + axis, 0, 0);
    if (!transposed) continue;
    s.in[axis] = (in - 1) * stride + s.reach(axis) - 2 * s.pad[axis] + flags.integer(kOutputPad + axis, 0, 0);
    if (s.in[axis] < 1) invalid("the padding leaves the transposed convolution no output");
    fit_pad_end(s, axis, in);
  }
  const std::string_view pad_mode = flags.choice(kPadMode, {"default", "same", "valid"});
  if (pad_mode == "default") return s;
  if (transposed || (s.dilation != Spatial{1, 1, 1} && s.filter != Spatial{1, 1, 1})) {
    warnings.add(place, "--pad_mode is ignored, as MIOpenDriver ignores it for a dilated or transposed convolution");
  } else {
    apply_pad_mode(pad_mode, s);
  }
  return s;
}

// A comment that starts as miopen_line() writes one.
void read_label(std::string_view comment, Problem& problem) {
  if (!starts_with_any(lower_case(trimmed(comment)), "name= count=")) return;
  for (const std::string& text : split_words(comment)) {
    const std::string word = plain_word(text);
    if (word.starts_with("name=")) problem.name = to_word(word).value;
    if (word.starts_with("count=")) problem.count = to_word(word).integer(1, INT32_MAX);
  }
}

}  // namespace

std::optional<size_t> miopen_arguments(Words words) {
  if (words.back() == "--help" || words.back() == "-h") return std::nullopt;
  const auto is_flag = [](const std::string& word) { return word.size() > 1 && word[0] == '-'; };
  for (size_t i = 0; i < words.size(); ++i) {
    const bool is_last = i + 1 == words.size();
    // Flags in a variable, or a first flag without its dash, are an error and no reason to pass over the command.
    const bool has_slip = i + 3 < words.size() && is_flag(words[i + 3]) && to_integer(words[i + 2]);
    if (!is_last && !is_variable(words[i + 1]) && !is_flag(words[i + 1]) && !has_slip) continue;
    if (i > 0 && is_program(words[i - 1], "miopendriver") && !words[i].starts_with('-') &&
        (!is_last || type_of_driver(words[i])))
      return i;
    if (!is_last && (i == 0 || is_variable(words[i - 1])) && type_of_driver(words[i])) return i;
  }
  return std::nullopt;
}

void read_miopen_command(const std::string& place, Words arguments, std::string_view comment, Reading& reading) {
  std::optional<Type> type = type_of_driver(arguments[0]);
  if (!type) {
    return reading.warnings.add(
        place, fmt::format("left out: hone has no problem like MIOpenDriver {}", printable(arguments[0])));
  }
  const DriverFlags flags(arguments.subspan(1), place, reading.warnings);
  if (const std::optional<Flag> flag = foreign_flag(flags)) {
    return reading.warnings.add(place, fmt::format("left out: hone has no problem with {} {}", spellings()[*flag].full,
                                                   printable(flags.word(*flag).value)));
  }
  if (flags.has(kPoison) && to_integer(flags.word(kPoison).value).value_or(0) > 1)
    flags.word(kPoison).refuse("expected 0 or 1, as -N is not -n; upper and lower case are different short flags");
  if (flags.integer(kMathType, -1, -1, 1) == 0 && type == Type::f32) type = Type::tf32;
  const bool transposed = flags.choice(kMode, {"conv", "trans"}) == "trans";
  Problem problem;
  problem.conv = read_shape(flags, transposed, place, reading.warnings);
  problem.conv.layout = read_layout(flags, place, reading.warnings);
  set_types(problem, type, type, std::nullopt);
  read_label(comment, problem);
  const int64_t passes = flags.integer(kPasses, 0, 0, 7);
  std::array directions{Direction::fprop, Direction::dgrad, Direction::wgrad};
  if (transposed) std::swap(directions[0], directions[1]);
  for (size_t pass = 0; pass < directions.size(); ++pass) {
    if (passes != 0 && (passes >> pass & 1) == 0) continue;
    problem.conv.dir = directions[pass];
    problem.bias = pass == 0 && flags.integer(kBias, 0, 0) != 0;
    reading.add(place, checked(problem));
  }
}

std::string miopen_line(const Problem& problem) {
  if (!problem.is_conv()) invalid("only convolutions are written for MIOpenDriver");
  const auto driver =
      std::ranges::find(kDrivers, stored_as(problem.type_a), [](const auto& each) { return each.second; });
  if (driver == kDrivers.end()) invalid("MIOpenDriver has no {} convolution", name(problem.type_a));
  const ConvShape& s = problem.conv;
  const bool deep = s.rank == 3;
  std::string line = fmt::format("MIOpenDriver {} -n {} -c {} -k {}", driver->first, s.n, s.c, s.k);
  const auto add = [&](std::string_view flag, const auto& value) { line += fmt::format(" {} {}", flag, value); };
  for (const auto& [flag, sizes] :
       {std::pair{kIn, s.in}, {kFilter, s.filter}, {kPad, s.pad}, {kStride, s.stride}, {kDilation, s.dilation}}) {
    // The short flags of the depth mean something to a shell.
    if (deep) add(spellings()[flag].full, sizes[0]);
    add(spellings()[flag + 1].brief, sizes[1]);
    add(spellings()[flag + 2].brief, sizes[2]);
  }
  if (deep) add(spellings()[kRank].full, 3);
  if (s.layout == Layout::nhwc) {
    for (const Flag flag : {kInLayout, kFilterLayout, kOutLayout}) add(spellings()[flag].full, deep ? "NDHWC" : "NHWC");
  }
  if (problem.type_a == Type::tf32) add("-M", 0);
  if (problem.bias && s.dir == Direction::fprop) add("-b", 1);
  line += fmt::format(" -m conv -g {} -F {} -t 1", s.groups,
                      s.dir == Direction::fprop   ? 1
                      : s.dir == Direction::dgrad ? 2
                                                  : 4);
  if (!problem.name.empty() || problem.count != 1) line += " #";
  if (!problem.name.empty()) line += " name=" + as_word(problem.name);
  if (problem.count != 1) line += fmt::format(" count={}", problem.count);
  return line;
}

}  // namespace hone::impl::lists
