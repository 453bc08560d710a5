// A line to the problems that it may stand for. They are made as problem text, so the usual rules check them.
#include <algorithm>
#include <numeric>

#include "base/integers.h"
#include "ops/text.h"
#include "verify/listing/key.h"
#include "verify/listing/names.h"

namespace hone::impl::listing {
namespace {

constexpr std::array<std::string_view, 5> kOperations{"conv2d", "conv3d", "conv2d_with_broadcast",
                                                      "conv2d_with_reduction", "gemm"};
constexpr int64_t kLargest = INT32_MAX, kDeepestFilter = 16;

// The texts that stand for each # of `pattern`.
std::vector<std::string> match(std::string_view pattern, std::string_view whole) {
  const std::vector<std::string> literals = split(pattern, '#');
  std::vector<std::string> found;
  std::string_view text = whole;
  for (size_t i = 0; i < literals.size(); ++i) {
    const size_t at = i == 0 ? 0 : literals[i].empty() ? text.size() : text.find(literals[i]);
    if (at == std::string_view::npos || !text.substr(at).starts_with(literals[i]))
      invalid("'{}': expected {}", printable(whole, 160), pattern);
    if (i > 0) found.emplace_back(text.substr(0, at));
    text.remove_prefix(at + literals[i].size());
  }
  return found;
}

int64_t number(const std::string& text, int64_t least = 1) { return Word{"size", text}.integer(least, kLargest); }

// "n2_0.5i" is -2+0.5i.
std::string scalar_word(std::string code) {
  std::ranges::replace(code, 'n', '-');
  const size_t gap = code.find('_');
  return as_word(gap == std::string::npos ? code : code.replace(gap, 1, code[gap + 1] == '-' ? "" : "+"));
}

std::string type_words(const Key& key) {
  const std::vector<std::string> codes = match("#_#_#_#_#", key.types);
  std::array<Type, 4> types{};
  std::array<std::string, 4> layouts;
  for (size_t i = 0; i < types.size(); ++i) {
    size_t longest = 0;
    for (size_t t = 0; t < kTypeCodes.size(); ++t) {
      if (codes[i].starts_with(kTypeCodes[t]) && kTypeCodes[t].size() > longest)
        longest = kTypeCodes[t].size(), types[i] = Type(t);
    }
    if (longest == 0) fail(Status::unsupported, "hone knows no type '{}'", printable(codes[i]));
    layouts[i] = codes[i].substr(longest);
  }
  const std::string words = fmt::format(" dtype={}:{} out={} acc={}", name(types[0]), name(types[1]), name(types[2]),
                                        name(info(types[3]).part));
  if (key.operation != "gemm")
    return words + " layout=" + (layouts[0] == "nc32hw32" || layouts[0] == "nc64hw64" ? layouts[0] : "nhwc");
  const auto order = [&](size_t i) { return layouts[i] == "n" ? "col" : "row"; };
  return words + fmt::format(" a={} b={} d={}", order(0), order(1), order(2));
}

// The key gives only the leading pad, and the output's size settles the other.
struct AxisCode {
  int64_t in, out, filter, pad, stride, dilation;

  int64_t reach() const { return dilation * (filter - 1) + 1; }
  bool even() const { return floor_div(in + 2 * pad - reach(), stride) + 1 == out; }
  int64_t pad_end() const { return even() ? pad : (out - 1) * stride + reach() - in - pad; }
};

std::string axis_words(const std::vector<AxisCode>& axes) {
  std::array<std::vector<int64_t>, 6> values;
  for (const AxisCode& a : axes) {
    const std::array each{a.in, a.filter, a.stride, a.dilation, a.pad, a.pad_end()};
    for (size_t i = 0; i < each.size(); ++i) values[i].push_back(each[i]);
  }
  const auto joined = [&](size_t i) { return fmt::join(values[i], "x"); };
  return fmt::format(" in={} filter={} stride={} dilation={} pad={} pad_end={}", joined(0), joined(1), joined(2),
                     joined(3), joined(4), joined(5));
}

// Every cut of the joined Z and P, with every filter depth and padding. Even paddings come first, then the stated one.
std::vector<std::vector<AxisCode>> depth_readings(AxisCode z, AxisCode y, const AxisCode& x,
                                                  const std::string& joined) {
  std::vector<std::vector<AxisCode>> readings;
  const int64_t stated_pad = z.pad;
  for (size_t cut = 1; cut < joined.size(); ++cut) {
    if (joined[cut] == '0') continue;
    z.out = number(joined.substr(0, cut)), y.out = number(joined.substr(cut));
    for (z.filter = 1; z.filter <= kDeepestFilter; ++z.filter) {
      for (z.pad = 0; z.pad <= std::min(kDeepestFilter, std::max(z.reach(), stated_pad)); ++z.pad)
        readings.push_back({z, y, x});
    }
  }
  std::ranges::stable_sort(readings, {}, [&](const auto& axes) {
    return std::tuple(!axes[1].even(), !axes[0].even(), axes[0].pad != stated_pad);
  });
  return readings;
}

std::vector<std::string> conv_texts(const Key& key, size_t most) {
  const bool deep = key.operation == "conv3d";
  std::vector<std::string> f = match(deep ? "#_#x#x#x#x#_#x#_#x#x#_pad_d#h#w#_stride_d#h#w#_dil_d#h#w#_#_alpha#_beta#"
                                          : "#_#x#x#x#_#x#_#x#x#_pad_h#w#_stride_h#w#_dil_h#w#_#_alpha#_beta#",
                                     key.problem);
  for (const int64_t at : {2, 11, 14, 17}) {
    if (!deep) f.insert(f.begin() + at, "1");
  }
  const auto axis = [&](int i, int64_t out, int64_t filter) {
    return AxisCode{number(f[2 + i]), out, filter, number(f[11 + i], -kLargest), number(f[14 + i]), number(f[17 + i])};
  };
  const AxisCode y = axis(1, deep ? 1 : number(f[6]), number(f[9])), x = axis(2, number(f[7]), number(f[10]));
  const int64_t c = number(f[5]), k = number(f[8]), common = std::gcd(c, k);
  const std::string rest =
      fmt::format("conv dir={} n={} c={} k={} flip={} alpha={} beta={}", as_word(f[0]), number(f[1], 0), c, k,
                  Word{"mode", f[20]}.choice(std::array<std::string_view, 2>{"corr", "conv"}), scalar_word(f[21]),
                  scalar_word(f[22]));
  const auto shapes = deep ? depth_readings(axis(0, 1, 1), y, x, f[6]) : std::vector<std::vector<AxisCode>>{{y, x}};
  std::vector<std::string> texts;
  for (int64_t groups = 1; groups <= std::min<int64_t>(common, 1 << 16) && texts.size() < most; ++groups) {
    // Only even paddings are tried with groups, or one line in 3-D would have many thousands of readings.
    for (size_t i = 0; common % groups == 0 && i < shapes.size(); ++i) {
      if (groups == 1 || i == 0 || (shapes[i][0].even() && shapes[i][1].even()))
        texts.push_back(fmt::format("{} groups={}{}", rest, groups, axis_words(shapes[i])));
    }
  }
  return texts;
}

}  // namespace

bool looks_like_line(std::string_view text) {
  const std::string_view operation = text.substr(0, text.find_first_of(" \t"));
  return std::ranges::count(kOperations, operation) > 0 && text.find('=') == std::string_view::npos &&
         text.find("_alpha") != std::string_view::npos;
}

Line parse_line(std::string_view text) {
  const std::vector<std::string> fields = split_words(text);
  if (fields.size() != 7)
    invalid("expected 7 fields (operation, problem, types and four hashes), and there are {}", fields.size());
  Word{"operation", fields[0]}.choice(kOperations);
  Line line{{fields[0], fields[1], fields[2]}, {}};
  for (size_t i = 0; i < line.hashes.size(); ++i)
    line.hashes[i] = uint32_t(Word{"hash", fields[3 + i]}.integer(0, UINT32_MAX));
  return line;
}

std::vector<Problem> readings_of(const Key& key, size_t most) {
  std::vector<std::string> texts;
  if (key.operation == "gemm") {
    const std::vector<std::string> f = match("#x#x#__alpha#_beta#", key.problem);
    texts.push_back(fmt::format("gemm m={} n={} k={} alpha={} beta={}", number(f[0], 0), number(f[1]), number(f[2]),
                                scalar_word(f[3]), scalar_word(f[4])));
  } else {
    texts = conv_texts(key, most);
  }
  const std::string types = type_words(key);
  std::vector<Problem> readings;
  for (const std::string& text : texts) {
    if (readings.size() == most) break;
    try {
      readings.push_back(parse_problem(text + types));
    } catch (const Error&) {
      if (readings.empty()) throw;  // The others are only guesses.
    }
  }
  if (readings.empty())
    invalid("'{}': the output's depth and height cannot be told apart", printable(key.problem, 160));
  const std::string own = key_of(readings.front()).types;
  if (own.substr(0, own.rfind('_')) != key.types.substr(0, key.types.rfind('_'))) {
    fail(Status::unsupported, "hone has no problem with the types and layouts '{}'", printable(key.types));
  }
  return readings;
}

}  // namespace hone::impl::listing
