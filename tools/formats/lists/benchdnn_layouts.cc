#include "tools/formats/lists/benchdnn_layouts.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "base/fail.h"

namespace hone::impl::lists {
namespace {

constexpr std::string_view kTagLetters = "abcdefghijkl";
constexpr int64_t kMostStride = int64_t{1} << 48;

bool is_plain(std::string_view tag) { return tag == "abx" || kTagLetters.starts_with(tag); }

// A tag lists the axes from the outermost, and x stands for those that it does not name. Nothing if it has blocks.
std::optional<std::vector<int64_t>> strides_of(std::span<const int64_t> sizes, std::string tag) {
  const std::string_view axes = kTagLetters.substr(0, sizes.size());
  if (const size_t rest = tag.find('x'); rest != std::string::npos) {
    std::string unnamed(axes);
    std::erase_if(unnamed, [&](char axis) { return tag.find(axis) != std::string::npos; });
    tag.replace(rest, 1, unnamed);
  }
  if (axes.size() != sizes.size() || !std::ranges::is_permutation(tag, axes)) return std::nullopt;
  std::vector<int64_t> strides(sizes.size());
  int64_t stride = 1;
  std::ranges::reverse(tag);
  for (const char letter : tag) {
    const size_t axis = axes.find(letter);
    strides[axis] = stride;
    if (sizes[axis] > kMostStride / stride) return std::nullopt;
    stride *= std::max<int64_t>(sizes[axis], 1);
  }
  return strides;
}

std::optional<MatrixLayout> strided_layout(std::span<const int64_t> sizes, std::span<const int64_t> strides) {
  const size_t rows = sizes.size() - 2, columns = rows + 1;
  MatrixLayout layout;
  // The stride of an axis of one element means nothing.
  if (strides[columns] != 1 && sizes[columns] > 1) layout.order = Order::col;
  const size_t inner = layout.order == Order::row ? columns : rows, outer = rows + columns - inner;
  if (sizes[inner] > 1 && strides[inner] != 1) return std::nullopt;
  if (sizes[outer] > 1) layout.leading = strides[outer];
  if (sizes[outer] > 1 && layout.leading < sizes[inner]) return std::nullopt;
  // hone has one stride for the batch, so each of its axes must go on where the last ends.
  double next = 0;
  for (size_t axis = rows; axis-- > 0;) {
    if (sizes[axis] <= 1) continue;
    if (layout.batch_stride == kDense) {
      layout.batch_stride = strides[axis];
    } else if (double(strides[axis]) != next) {
      return std::nullopt;
    }
    next = double(strides[axis]) * double(sizes[axis]);
  }
  return layout;
}

}  // namespace

bool is_any(std::string_view tag) { return tag.empty() || tag == "any" || tag == "undef"; }

std::optional<Layout> layout_of(std::string_view tag) {
  constexpr std::array<std::string_view, 7> kChannelsLast{"axb", "acb", "acdb", "acdeb", "nwc", "nhwc", "ndhwc"};
  if (is_any(tag) || std::ranges::count(kChannelsLast, tag) > 0) return Layout::nhwc;
  if (is_plain(tag) || tag == "ncw" || tag == "nchw" || tag == "ncdhw") return Layout::nchw;
  return std::nullopt;
}

std::optional<MatrixLayout> matrix_layout(std::span<const int64_t> sizes, std::string_view tag,
                                          std::string_view strides) {
  if (!strides.empty()) {
    std::vector<int64_t> numbers;
    for (const std::string& text : split(strides, 'x'))
      numbers.push_back(Word{"--strides", text}.integer(0, kMostStride));
    if (numbers.size() != sizes.size()) invalid("--strides={}: expected {} of them", printable(strides), sizes.size());
    return strided_layout(sizes, numbers);
  }
  if (is_any(tag) || is_plain(tag)) return MatrixLayout{};
  std::string swapped(tag);
  if (tag.size() > 1) std::swap(swapped[tag.size() - 2], swapped.back());
  if (is_plain(swapped)) return MatrixLayout{Order::col};
  const std::optional<std::vector<int64_t>> numbers = strides_of(sizes, std::string(tag));
  return numbers ? strided_layout(sizes, *numbers) : std::nullopt;
}

Order flattened_order(std::string_view tag) {
  const bool has_blocks = tag.find_first_of("0123456789") != std::string_view::npos;
  const bool ends_with_first_axis = tag.ends_with('a') || tag.ends_with('o') || tag.ends_with('n');
  return ends_with_first_axis && !has_blocks ? Order::col : Order::row;
}

}  // namespace hone::impl::lists
