// The contract of microkernel.h, from both sides: what the micro-kernels compute, and what the packing code gives them.
#include "backends/cpu/microkernels/microkernel.h"

#include <gtest/gtest.h>

#include <array>
#include <cstring>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "backends/cpu/pack/indirection.h"
#include "backends/cpu/pack/padded_lines.h"
#include "ops/tensors.h"
#include "ops/text.h"
#include "support/conformance.h"

namespace hone::impl::cpu {
namespace {

const std::byte* as_bytes_of(const std::vector<float>& floats) {
  return reinterpret_cast<const std::byte*>(floats.data());
}

// A word of row i of a run, found as the contract says.
float word_of_a(const RowTiles& run, const MicrokernelDescription& shape, const MicrokernelArgs& args, int64_t i,
                int64_t word) {
  for (const Segment& segment : std::span(run.segments, run.segment_count)) {
    const int64_t w = word - segment.first, r = i % run.mr;
    if (w < 0 || w >= segment.length) continue;
    const std::byte* row = segment.indirection != nullptr ? segment.indirection[r] : segment.a + r * shape.a_row_stride;
    row += i / run.mr * run.a_tile_stride + args.a_offset;
    float value = 0;
    std::memcpy(&value, row + (args.a_word_offsets != nullptr ? args.a_word_offsets[w] : w * shape.a_word_stride),
                kFloat);
    return value;
  }
  return 0;
}

// Three strided row tiles, one with indirection, and one with no segment, by two panels.
void check_microkernel(const Machine& machine, MicrokernelKind kind, int64_t width, int64_t mr, bool add) {
  const MicrokernelSet& set = microkernel_set(kind, Arithmetic::f32, machine.isa);
  const bool dot = kind == MicrokernelKind::dot_product;
  constexpr int64_t kDepth = 50, kRowStride = 61;
  const int64_t rows = 5 * mr, nr = width * set.unit, columns = 2 * nr, pitch = columns + 1;
  std::mt19937 random(mr);
  const auto numbers = [&](int64_t count) {
    std::vector<float> made(count);
    for (float& x : made) x = float(random() % 15) - 7;
    return made;
  };
  const std::vector<float> a = numbers((rows + 1) * kRowStride), b = numbers(kDepth * columns);
  std::vector<float> sums = add ? numbers(rows * pitch) : std::vector<float>(rows * pitch, 1e9F), expected = sums;
  std::vector<const std::byte*> pointers(mr);
  for (const std::byte*& pointer : pointers) pointer = as_bytes_of(a) + random() % (rows * kRowStride) * kFloat;
  const std::array<Segment, 3> segments{{{as_bytes_of(a), nullptr, 1, 18},
                                         {as_bytes_of(a) + 23 * kFloat, nullptr, 25, 25},
                                         {nullptr, pointers.data(), 7, 37}}};
  const std::vector<int64_t> d_offsets(mr);
  const std::array<RowTiles, 3> runs{{{segments.data(), 2, mr, 3, (mr * kRowStride + 2) * kFloat, 0, 0, nullptr},
                                      {&segments[2], 1, mr, 1, 0, 3 * mr, 0, d_offsets.data()},
                                      {segments.data(), 0, mr, 1, 0, 4 * mr, 0, nullptr}}};
  const MicrokernelDescription shape{.kind = kind,
                                     .arithmetic = Arithmetic::f32,
                                     .width = width,
                                     .last_columns = nr,
                                     .a_row_stride = kRowStride * kFloat,
                                     .a_word_stride = kFloat,
                                     .b_stride = (dot ? kDepth : columns) * kFloat,
                                     .indirect = true,
                                     .schedule = {int64_t{1} << mr % 4, add ? 12 : 0, mr % 3 * 16, width * 16, true}};
  MicrokernelArgs args{};
  args.a_stream_step = add ? 8 : 0;
  args.d_row_offsets = kNoRowOffsets.data();
  args.a_offset = 3 * kFloat;
  args.b = as_bytes_of(b);
  args.b_panel_stride = (dot ? nr * kDepth : nr) * kFloat;
  args.columns = columns;
  args.partial = reinterpret_cast<std::byte*>(sums.data());
  args.partial_stride = pitch * kFloat;
  args.add_partial = add;
  for (const RowTiles& run : runs) {
    for (int64_t i = 0; i < run.count * mr; ++i) {
      float* row = &expected[(run.first_row + i) * pitch];
      if (!add) std::fill_n(row, columns, 0);
      for (int64_t k = 0; k < kDepth; ++k) {
        const float word = word_of_a(run, shape, args, i, k);
        for (int64_t j = 0; j < columns; ++j) row[j] += word * b[dot ? j * kDepth + k : k * columns + j];
      }
    }
  }
  const Microkernels kernels(machine, shape, {&mr, 1});
  EXPECT_EQ(kernels.is_generated(mr), machine.generates_code() && !dot);
  kernels.multiply(runs, args);
  EXPECT_EQ(sums, expected) << "width " << width << ", mr " << mr << (dot ? ", dot product" : ", outer product");
}

TEST(Microkernel, EveryShapeKeepsTheContract) {
  for (const Machine& machine : every_machine(1)) {
    SCOPED_TRACE(machine.fingerprint() + (machine.portable_only ? ", portable" : ""));
    for (const MicrokernelKind kind : {MicrokernelKind::outer_product, MicrokernelKind::dot_product}) {
      const MicrokernelSet& set = microkernel_set(kind, Arithmetic::f32, machine.isa);
      for (int64_t width = 1; width <= kMaxWidth; ++width) {
        for (int64_t mr = 1; mr <= set.max_mr(width); ++mr) {
          for (const bool add : {false, true}) check_microkernel(machine, kind, width, mr, add);
        }
      }
    }
  }
}

// What an im2col buffer would hold.
float im2col_element(const Correlation& c, const std::vector<float>& a, int64_t pixel, int64_t word) {
  const std::array at = c.place(pixel);
  int64_t index = word % c.channels * c.a_channel, tap = word / c.channels;
  for (int i = kX; i >= 0; tap /= c.axes[i--].taps) {
    const int64_t position = c.axes[i].position(at[i], tap % c.axes[i].taps);
    if (!c.axes[i].contains(position)) return 0;
    index += position * c.axes[i].a_pitch;
  }
  return a[index];
}

void expect_im2col(const Correlation& c, const std::vector<float>& a, Range pixels, Range depth,
                   std::span<const RowTiles> runs, const MicrokernelDescription& shape, const MicrokernelArgs& args) {
  int64_t pixel = pixels.begin;
  for (const RowTiles& run : runs) {
    ASSERT_EQ(run.first_row, pixel - pixels.begin);
    for (int64_t i = 0; i < run.count * run.mr; ++i, ++pixel) {
      ASSERT_EQ(run.d_offsets != nullptr ? run.d_offsets[i] : run.d_offset + i * c.axes[kX].d_pitch, c.d_offset(pixel));
      for (int64_t word = depth.begin; word < depth.end; ++word)
        ASSERT_EQ(word_of_a(run, shape, args, i, word - depth.begin), im2col_element(c, a, pixel, word))
            << pixel << " " << word;
    }
  }
  EXPECT_EQ(pixel, pixels.end);
}

TEST(Microkernel, RowTilesOfAnyHeightDescribeTheWindows) {
  const Isa isa = available_isas().front();
  for (const char* text :
       {"conv n=2 c=40 k=1 in=7x7 filter=3 pad=1", "conv c=3 k=1 in=4x70 filter=3 pad=1",
        "conv c=2 k=1 in=9x40 filter=2x3 stride=2", "conv c=5 k=1 in=3x4x19 filter=3 pad=2 dilation=2",
        "conv dir=dgrad c=2 k=3 in=6x75 filter=3 pad=1 stride=2", "gemm m=75 n=2 k=21", "gemm m=75 n=2 k=21 a=col"}) {
    const Problem problem = parse_problem(text);
    std::vector<float> a(tensor_of(problem, uid::a).bytes() / kFloat);
    std::iota(a.begin(), a.end(), 1.0F);
    const Correlation c = correlations_of(problem).back();
    const Range pixels{2, c.pixels()}, depth{1, c.terms() - 1};
    for (const int64_t mr : {1, 6, 14, kMaxMr}) {
      SCOPED_TRACE(std::string(text) + ", mr " + std::to_string(mr));
      const BlockLimits limits{ceil_div(pixels.size(), mr), mr, depth.size()};
      MicrokernelDescription shape{};
      MicrokernelArgs args{};
      const auto check = [&](const auto& builder) {
        std::vector<std::byte> scratch(builder.scratch_bytes());
        shape.a_row_stride = builder.row_stride();
        expect_im2col(c, a, pixels, depth,
                      builder.build(as_bytes_of(a), 0, pixels, limits.row_tiles, depth, scratch.data()), shape, args);
      };
      const IndirectionBuffer buffer(c, Arithmetic::f32, isa, limits, c.column_major());
      shape.a_word_stride = buffer.word_stride();
      check(buffer);
      if (!PaddedLines::suit(c, Arithmetic::f32)) continue;
      const PaddedLines lines(c, Arithmetic::f32, isa, limits);
      args.a_word_offsets = lines.word_offsets() + depth.begin;
      check(lines);
    }
  }
}

TEST(Microkernel, OnlyRowTilesAtTheEndsOfALineNeedIndirection) {
  const Correlation c = correlations_of(parse_problem("conv c=32 k=1 in=4x60 filter=3 pad=1")).front();
  const std::vector<float> a(c.inputs() * c.channels);
  const IndirectionBuffer buffer(c, Arithmetic::f32, available_isas().front(), {40, 6, c.terms()}, false);
  std::vector<std::byte> scratch(buffer.scratch_bytes());
  std::vector<int64_t> strided;
  for (const RowTiles& run : buffer.build(as_bytes_of(a), 0, {0, c.pixels()}, 40, {0, c.terms()}, scratch.data())) {
    if (run.d_offsets == nullptr) strided.push_back(run.count);
  }
  EXPECT_EQ(strided, std::vector<int64_t>(4, 8));
}

}  // namespace
}  // namespace hone::impl::cpu
