#include "backends/gpu/packing.h"

#include <cstring>

namespace hone::impl::gpu {
namespace {

// An operand's places, by index.
struct Places {
  Places(const Nest& nest, const Operand& x, const Loops& tap_loops)
      : lines(nest.offsets(nest.batch + nest.row, x.at)),
        columns(nest.offsets(nest.column, x.at)),
        taps(nest.offsets(tap_loops, x.at)) {
    for (int64_t& line : lines) line += x.at.origin;
    for (int64_t j = 0; x.panel > 0 && j < std::ssize(columns); ++j)
      columns[j] = j / x.panel * x.panel_pitch + j % x.panel;
  }

  std::vector<int64_t> lines, columns, taps;
};

// M X M'.
Matrix transformed(const Matrix& m, const Matrix& x) {
  const auto times_transpose = [](const Matrix& left, const Matrix& right) {
    Matrix product{left.rows, right.rows};
    for (int i = 0; i < left.rows; ++i) {
      for (int j = 0; j < right.rows; ++j) {
        for (int k = 0; k < left.columns; ++k) product.at[i][j] += left.at[i][k] * right.at[j][k];
      }
    }
    return product;
  };
  return times_transpose(m, times_transpose(m, x));
}

}  // namespace

void pack_on_host(const Packing& packing, const void* b, void* packed, const Device& device) {
  constexpr int64_t kLinesAtOnce = 16;
  const Nest& nest = packing.nest;
  const Places from(nest, nest.a, nest.tap), to(nest, nest.d, nest.cell_tap);
  const int64_t element = bytes_of(nest.a.type, 1), lines = std::ssize(from.lines);
  const auto move = [&](int64_t source, int64_t target) {
    if (!packing.transform) {
      std::memcpy(static_cast<char*>(packed) + target * element, static_cast<const char*>(b) + source * element,
                  element);
      return;
    }
    const int taps = packing.transform->columns, points = packing.transform->rows;
    Matrix square{taps, taps};
    for (int i = 0; i < taps * taps; ++i)
      square.at[i / taps][i % taps] = load_part(nest.a.type, b, source + from.taps[i]);
    square = transformed(*packing.transform, square);
    for (int i = 0; i < points * points; ++i)
      static_cast<float*>(packed)[target + to.taps[i]] = float(square.at[i / points][i % points]);
  };
  std::memset(packed, 0, packing.given_at.value_or(packing.bytes));
  if (packing.given_at)
    std::memcpy(static_cast<char*>(packed) + *packing.given_at, b, packing.bytes - *packing.given_at);
  device.host_parallel(ceil_div(lines, kLinesAtOnce), [&](int64_t block) {
    const Range own = block_of(lines, kLinesAtOnce, block);
    for (size_t j = 0; j < from.columns.size(); ++j) {
      for (int64_t i = own.begin; i < own.end; ++i) move(from.lines[i] + from.columns[j], to.lines[i] + to.columns[j]);
    }
  });
}

}  // namespace hone::impl::gpu
