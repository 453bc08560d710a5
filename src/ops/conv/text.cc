// The keys of a convolution in problem text.
#include "ops/conv/conv.h"
#include "ops/key_reader.h"
#include "ops/key_writer.h"
#include "ops/ranges.h"

namespace hone::impl {

void ConvDefinition::read_keys(KeyReader& keys, Problem& problem) const {
  ConvShape& s = problem.conv;
  keys.require({"c", "k", "in"});
  keys.choice("dir", s.dir, kDirectionNames);
  keys.runtime_size("n", s.n, 0);
  keys.integer("c", s.c, 1);
  keys.integer("k", s.k, 1);
  keys.runtime_axes("in", s.in, s.rank);
  keys.extents("filter", s.filter, s.rank, 1);
  keys.extents("stride", s.stride, s.rank, 1);
  keys.extents("dilation", s.dilation, s.rank, 1);
  keys.extents("pad", s.pad, s.rank, -KeyReader::kLargest);
  s.pad_end = s.pad;
  keys.extents("pad_end", s.pad_end, s.rank, -KeyReader::kLargest);
  keys.integer("groups", s.groups, 1);
  keys.flag("flip", s.flip);
  keys.choice("layout", s.layout, kLayoutNames);
}

void ConvDefinition::write_keys(KeyWriter& line, const Problem& problem) const {
  const ConvShape& s = problem.conv;
  constexpr Spatial kOnes{1, 1, 1};
  line.add_unless("dir", s.dir, Direction::fprop);
  line.add_unless("n", batch_text(problem), "1");
  line.add("c", s.c);
  line.add("k", s.k);
  line.add("in", axes_text(problem, s.rank));
  if (s.filter != kOnes) line.add("filter", extents_text(s.filter, s.rank));
  line.add_extents("stride", s.stride, kOnes, s.rank);
  line.add_extents("dilation", s.dilation, kOnes, s.rank);
  line.add_extents("pad", s.pad, {}, s.rank);
  line.add_extents("pad_end", s.pad_end, s.pad, s.rank);
  line.add_unless("groups", s.groups, 1);
  line.add_flag("flip", s.flip);
  line.add_unless("layout", s.layout, Layout::nhwc);
}

}  // namespace hone::impl
