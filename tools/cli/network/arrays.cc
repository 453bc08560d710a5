#include "tools/cli/network/arrays.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "base/fail.h"
#include "base/files.h"

namespace hone::impl::cli {
namespace {

// Integers and booleans are 1, which suits a mask and nearly any index. A vector may be a variance, so it is positive.
// Other numbers shrink with the length of the sums that they may enter, so that a deep graph stays finite.
std::vector<std::byte> made_up(const std::string& port, const NpyLayout& layout) {
  std::vector<std::byte> bytes(span_bytes(layout));
  const int64_t count = std::ssize(bytes) / bytes_of(layout.type, 1);
  const bool is_vector = layout.dims.size() <= 1;
  const double bound = is_vector || count == 0 ? 1 : std::sqrt(double(layout.dims[0].extent) / double(count));
  std::seed_seq seed(port.begin(), port.end());
  std::minstd_rand random(seed);
  std::uniform_real_distribution<double> real(is_vector ? 0.5 : -bound, bound);
  for (int64_t i = 0; i < count; ++i)
    store_part(layout.type, bytes.data(), i, is_integer(layout.type) ? 1 : real(random));
  return bytes;
}

}  // namespace

PortPaths port_paths(const Network& network, const std::vector<std::string>& words, bool outputs) {
  const std::string_view flag = outputs ? "--out" : "--in";
  const std::vector<std::string> names = network.port_names(outputs);
  PortPaths paths;
  for (const std::string& text : words) {
    const Word word = at_place(flag, [&] { return to_word(text); });
    if (std::ranges::count(names, word.key) == 0) {
      const std::vector<std::string_view> views(names.begin(), names.end());
      invalid("{} {}: {} has no such {}; {}", flag, printable(text), network.source(), outputs ? "output" : "input",
              names.empty() ? "it has none" : printable(suggestion(word.key, views), 400));
    }
    if (!outputs && std::ranges::count(names, word.key) > 1)
      invalid("--in {}: several inputs go by that name", word.key);
    if (!paths.emplace(word.key, word.value).second) invalid("{} {} is given twice", flag, word.key);
  }
  return paths;
}

GivenArrays::GivenArrays(const PortPaths& paths) : paths_(paths) {
  constexpr size_t kMostBytes = size_t{1} << 36U;
  for (const auto& entry : paths) {
    const std::string &port = entry.first, &path = entry.second;
    const File file = open_file(path);
    // Nothing bounds the size yet, so an endless file of another kind is refused by its first byte.
    if (std::ungetc(std::getc(file.get()), file.get()) == kFirstNpyByte)
      contents_[port] = read_file(file, path, kMostBytes, "a .npy file");
    shapes_[port] = at_place(shown_path(path), [&] { return read_npy_header(contents_[port]).shape; });
  }
}

void GivenArrays::require_shape(const std::string& port, const NpyLayout& layout) const {
  const auto given = shapes_.find(port);
  if (given == shapes_.end() || given->second == npy_shape(layout)) return;
  invalid("{}: its shape is ({}), and '{}' has ({})", shown_path(paths_.at(port)), fmt::join(given->second, ", "),
          printable(port, 200), fmt::join(npy_shape(layout), ", "));
}

std::vector<std::byte> GivenArrays::take(const std::string& port, const NpyLayout& layout) {
  if (!paths_.contains(port)) return made_up(port, layout);
  const std::string contents = std::move(contents_.at(port));
  std::vector<std::byte> bytes(span_bytes(layout));
  at_place(shown_path(paths_.at(port)), [&] { read_npy(contents, layout, port, bytes.data()); });
  return bytes;
}

NpyLayout layout_of(const Graph& graph, const Port& port, const SizeValues& sizes) {
  const GraphTensor& tensor = graph.tensor(port.tensor);
  NpyLayout layout{tensor.type, {}};
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis)
    layout.dims.push_back({tensor.shape[axis].at(sizes), port.strides[axis].at(sizes)});
  return layout;
}

size_t span_bytes(const NpyLayout& layout) {
  int64_t last = 0;
  for (const Dim& dim : layout.dims) {
    if (dim.extent == 0) return 0;
    last += (dim.extent - 1) * dim.stride;
  }
  return (last + 1) * bytes_of(layout.type, 1);
}

}  // namespace hone::impl::cli
