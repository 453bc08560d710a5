#include "tools/formats/lists/benchdnn_descriptor.h"

#include <algorithm>

#include "tools/formats/lists/shapes.h"

namespace hone::impl::lists {
namespace {

constexpr std::string_view kDigits = "0123456789", kAxisLetters = "dhw", kSizeLetters = "iokspd";
constexpr int64_t kAbsent = -1;

// In the order of kSizeLetters. Dilation 0 is dense.
struct Axis {
  int64_t in = 0, out = 0, filter = 0, stride = 1, pad = kAbsent, dilation = 0;

  bool is_used() const { return in != 0 || out != 0 || filter != 0 || dilation != 0 || stride != 1 || pad > 0; }
  int64_t& size(size_t letter) { return *std::array{&in, &out, &filter, &stride, &pad, &dilation}.at(letter); }
};

void read_axis(Axis given, int axis, bool transposed, ConvShape& s) {
  const char letter = kAxisLetters[axis];
  if (given.in == 0 || given.filter == 0) invalid("expected both i{0} and k{0}, above 0", letter);
  if (given.stride == 0) invalid("s{}0: expected a stride above 0", letter);
  s.filter[axis] = given.filter;
  s.stride[axis] = given.stride;
  s.dilation[axis] = given.dilation + 1;
  if (transposed) {
    if (given.out == 0) {
      given.pad = std::max<int64_t>(given.pad, 0);
      given.out = (given.in - 1) * given.stride + s.reach(axis) - 2 * given.pad;
    }
    if (given.out < 1 || given.out > kMostSize) invalid("these sizes make o{} {}", letter, given.out);
    std::swap(given.in, given.out);
  }
  s.in[axis] = given.in;
  const int64_t spare = given.in - s.reach(axis);
  s.pad[axis] = given.pad != kAbsent ? given.pad : given.out == 0 ? 0 : ((given.out - 1) * given.stride - spare) / 2;
  const int64_t out = given.out != 0 ? given.out : (spare + 2 * s.pad[axis]) / given.stride + 1;
  s.pad_end[axis] = s.pad[axis];
  if (out > 0) fit_pad_end(s, axis, out);
}

using Axes = std::array<Axis, kAxes>;

// Sets the batch, the channels, the groups (0 if they are not given) and the rank.
Axes read_keys(std::string_view text, ConvShape& s) {
  s.n = 2;
  s.groups = 0;
  Axes axes;
  while (!text.empty()) {
    const size_t digits = std::min(text.find_first_of("-0123456789"), text.size());
    const size_t end = std::min(text.find_first_not_of(kDigits, digits + 1), text.size());
    const Word word{std::string(text.substr(0, digits)), std::string(text.substr(digits, end - digits))};
    const std::string& key = word.key;
    int64_t* size = key == "g" ? &s.groups : key == "mb" ? &s.n : key == "ic" ? &s.c : key == "oc" ? &s.k : nullptr;
    if (key.size() == 2 && kSizeLetters.find(key[0]) < kSizeLetters.size() && kAxisLetters.find(key[1]) < kAxes)
      size = &axes[kAxisLetters.find(key[1])].size(kSizeLetters.find(key[0]));
    if (size == nullptr)
      invalid("'{}' is no key; expected g, mb, ic, oc, or i, o, k, s, p or d before d, h or w", printable(key));
    *size = word.integer(0, kMostSize);
    text.remove_prefix(end + (text.substr(end, 1) == "_" ? 1 : 0));
  }
  if (s.c == 0 || s.k == 0) invalid("expected both ic and oc, above 0");
  auto& [depth, height, width] = axes;
  s.rank = depth.is_used() ? 3 : height.is_used() ? 2 : 1;
  if (s.rank == 3 && height.is_used() != width.is_used())
    invalid("with a depth, expected both height and width, or neither");
  if (s.rank == 3 && !height.is_used()) height = depth;
  if (s.rank > 1 && !width.is_used()) width = height;
  return axes;
}

// benchdnn prints only the first axis of a square or a cube, and leaves out strides and dilations that are all dense.
std::string printed_sizes(const ConvShape& s, bool transposed) {
  const Spatial in = transposed ? s.out() : s.in, out = transposed ? s.in : s.out();
  const Spatial gaps{s.dilation[0] - 1, s.dilation[1] - 1, s.dilation[2] - 1};
  const int first = kAxes - s.rank;
  const auto is_uniform = [&](const Spatial& sizes) {
    return std::count(sizes.begin() + first, sizes.end(), sizes.back()) == s.rank;
  };
  const bool is_cube = std::ranges::all_of(std::array{in, out, s.filter, s.stride, s.pad, gaps}, is_uniform);
  const auto keys = [&](char key, const Spatial& sizes) {
    std::string text;
    for (int axis = first; axis < (is_cube ? first + 1 : kAxes); ++axis)
      text += fmt::format("{}{}{}", key, kAxisLetters[axis], sizes[axis]);
    return text;
  };
  return fmt::format("ic{}{}oc{}{}{}{}{}{}", transposed ? s.k : s.c, keys('i', in), transposed ? s.c : s.k,
                     keys('o', out), keys('k', s.filter), s.stride == Spatial{1, 1, 1} ? "" : keys('s', s.stride),
                     keys('p', s.pad), gaps == Spatial{} ? "" : keys('d', gaps));
}

void read_conv(std::string_view text, Descriptor& descriptor) {
  const bool transposed = descriptor.driver == Driver::deconv;
  ConvShape& s = descriptor.problem.conv;
  const Axes axes = read_keys(text, s);
  if (s.groups > 0) descriptor.before_batch = fmt::format("g{}", s.groups);
  s.groups = std::max<int64_t>(s.groups, 1);
  if (transposed) std::swap(s.c, s.k);
  for (int axis = kAxes - s.rank; axis < kAxes; ++axis) read_axis(axes[axis], axis, transposed, s);
  descriptor.after_batch = printed_sizes(s, transposed);
}

void read_inner_product(std::string_view text, Descriptor& descriptor) {
  ConvShape& s = descriptor.problem.conv;
  const Axes axes = read_keys(text, s);
  descriptor.after_batch = fmt::format("ic{}", s.c);
  const bool is_cube =
      std::all_of(axes.end() - s.rank, axes.end(), [&](const Axis& each) { return each.in == axes.back().in; });
  for (int axis = kAxes - s.rank; axis < kAxes; ++axis) {
    const Axis& given = axes[axis];
    if (given.filter != 0 || given.out != 0 || s.groups != 0) invalid("expected only mb, ic, id, ih, iw and oc for ip");
    if (given.in == 0) continue;
    if (!is_cube || axis == kAxes - s.rank)
      descriptor.after_batch += fmt::format("i{}{}", kAxisLetters[axis], given.in);
    s.c *= given.in;
    if (s.c > kMostSize) invalid("the input is too large");
  }
  descriptor.after_batch += fmt::format("oc{}", s.k);
}

void read_matmul(std::string_view text, Descriptor& descriptor, const std::string& place, Warnings& warnings) {
  if (text.ends_with('_')) text.remove_suffix(1);
  std::vector<std::vector<int64_t>> tensors;
  for (const std::string& tensor : split(text, ':')) {
    tensors.emplace_back();
    for (const std::string& size : split(tensor, 'x'))
      tensors.back().push_back(Word{"size", size}.integer(0, kMostSize));
  }
  const size_t rank = tensors[0].size();
  if (tensors.size() < 2 || tensors.size() > 3 || rank < 2 ||
      std::ranges::any_of(tensors, [&](const auto& sizes) { return sizes.size() != rank; })) {
    invalid("expected MxK:KxN, with as many batch sizes before the one as before the other");
  }
  const std::vector<int64_t>&a = tensors[0], &b = tensors[1];
  GemmShape g{.m = a[rank - 2], .n = b[rank - 1], .k = a[rank - 1]};
  if (b[rank - 2] != g.k) invalid("K is {} in the first matrix and {} in the second", g.k, b[rank - 2]);
  std::vector<int64_t> d;
  int64_t batch_a = 1, batch_b = 1;
  for (size_t i = 0; i + 2 < rank; ++i) {
    if (a[i] != b[i] && a[i] != 1 && b[i] != 1)
      invalid("the batch sizes {} and {} differ, and neither is 1", a[i], b[i]);
    d.push_back(a[i] == 1 ? b[i] : a[i]);
    g.batch *= d.back();
    batch_a *= a[i];
    batch_b *= b[i];
    if (std::max({g.batch, batch_a, batch_b}) > kMostSize) invalid("the batch is too large");
  }
  d.insert(d.end(), {g.m, g.n});
  if (tensors.size() == 3 && tensors[2] != d) invalid("expected the result to be {}", fmt::join(d, "x"));
  if (batch_a == 1) g.stride_a = 0;
  if (batch_b == 1) g.stride_b = 0;
  if ((batch_a != 1 && batch_a != g.batch) || (batch_b != 1 && batch_b != g.batch))
    warnings.add(place, "hone shares a matrix with the whole batch or not at all: each product gets its own copy");
  descriptor.driver = Driver::matmul;
  descriptor.problem.op = Operation::gemm;
  descriptor.problem.gemm = g;
  descriptor.tensors = {a, b, d};
  descriptor.after_batch = text;
}

// The count that a name ends with, after a * or, in lists of matrix products, a colon. Convolutions are numbered so.
std::optional<int64_t> count_in(std::string_view name, bool is_conv) {
  const size_t mark = name.find_last_not_of(kDigits);
  if (mark == std::string_view::npos || (name[mark] != '*' && (is_conv || name[mark] != ':'))) return std::nullopt;
  const std::optional<int64_t> count = to_integer(name.substr(mark + 1));
  return count && *count >= 1 && *count <= INT32_MAX ? count : std::nullopt;
}

}  // namespace

bool looks_like_descriptor(std::string_view token) {
  const std::string sizes = plain(token.substr(0, token.find_first_of("nN")));
  const auto has = [&](std::string_view part) { return sizes.find(part) != std::string::npos; };
  if (sizes.find_first_of(kDigits) == 0)
    return has("x") && has(":") && sizes.find_first_not_of("0123456789x:_") == std::string::npos;
  if (sizes.find_first_not_of("abcdefghijklmopqrstuvwxyz0123456789_-\\") != std::string::npos) return false;
  const auto has_size = [&](std::string_view key) {
    return has(key) && sizes.find_first_of(kDigits, sizes.find(key)) == sizes.find(key) + key.size();
  };
  return sizes.find_first_of(kDigits) <= 2 && (has_size("ic") || has_size("oc"));
}

Descriptor read_descriptor(std::string_view token, Driver driver, const std::string& place, Warnings& warnings) {
  const size_t name_at = std::min(token.find_first_of("nN"), token.size());
  const std::string sizes = plain(token.substr(0, name_at));
  Descriptor descriptor;
  descriptor.driver = driver == Driver::matmul ? Driver::conv : driver;
  if (sizes.find_first_of(kDigits) == 0) {
    read_matmul(sizes, descriptor, place, warnings);
  } else if (driver == Driver::ip) {
    read_inner_product(sizes, descriptor);
  } else {
    read_conv(sizes, descriptor);
  }
  Problem& problem = descriptor.problem;
  if (name_at < token.size()) descriptor.after_batch.append(problem.is_conv() ? "" : "_").append(token.substr(name_at));
  problem.name = token.substr(std::min(name_at + 1, token.size()));
  if (std::ranges::count(problem.name, '"') % 2 != 0) invalid("a double quote is not closed");
  std::erase(problem.name, '"');
  if (const std::optional<int64_t> count = count_in(problem.name, problem.is_conv())) {
    problem.count = *count;
    problem.name.resize(problem.name.find_last_not_of(kDigits));
  }
  return descriptor;
}

std::string descriptor_of(const Problem& problem) {
  std::string text;
  if (problem.is_conv()) {
    const ConvShape& s = problem.conv;
    text = fmt::format("{}mb{}ic{}oc{}", s.groups > 1 ? fmt::format("g{}", s.groups) : "", s.n, s.c, s.k);
    for (int i = kAxes - s.rank; i < kAxes; ++i) {
      text += fmt::format("_i{0}{1}o{0}{2}k{0}{3}s{0}{4}d{0}{5}p{0}{6}", kAxisLetters[i], s.in[i], s.out()[i],
                          s.filter[i], s.stride[i], s.dilation[i] - 1, s.pad[i]);
    }
  } else {
    const GemmShape& g = problem.gemm;
    const auto batch = [&](bool shared) { return g.batch == 1 ? "" : fmt::format("{}x", shared ? 1 : g.batch); };
    text = fmt::format("{}{}x{}:{}{}x{}", batch(g.stride_a == 0 && g.stride_b != 0), g.m, g.k, batch(g.stride_b == 0),
                       g.k, g.n);
  }
  std::string name = problem.name;
  // benchdnn splits its files at blanks, whatever the quotes.
  for (const char c : {' ', '"'}) std::ranges::replace(name, c, '_');
  if (problem.count != 1 || count_in(name, problem.is_conv())) name += fmt::format("*{}", problem.count);
  return name.empty() ? text : fmt::format("{}_n\"{}\"", text, name);
}

}  // namespace hone::impl::lists
