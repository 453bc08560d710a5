// The keys of a matrix product in problem text.
#include "ops/key_reader.h"
#include "ops/key_writer.h"
#include "ops/matmul/matmul.h"
#include "ops/ranges.h"

namespace hone::impl {

void MatmulDefinition::read_keys(KeyReader& keys, Problem& problem) const {
  GemmShape& s = problem.gemm;
  keys.require({"m", "n", "k"});
  keys.runtime_size("batch", s.batch, 0);
  keys.runtime_size("m", s.m, kAxes);
  keys.integer("n", s.n, 1);
  keys.integer("k", s.k, 1);
  keys.choice("a", s.a, kOrderNames);
  keys.choice("b", s.b, kOrderNames);
  keys.choice("d", s.d, kOrderNames);
  keys.integer("stride_a", s.stride_a, 0);
  keys.integer("stride_b", s.stride_b, 0);
  keys.integer("stride_d", s.stride_d, 0);
  keys.integer("group", s.group, 1);
  keys.flag("offset", s.offset);
}

void MatmulDefinition::write_keys(KeyWriter& line, const Problem& problem) const {
  const GemmShape& s = problem.gemm;
  line.add_unless("batch", batch_text(problem), "1");
  line.add("m", axes_text(problem, 1));
  line.add("n", s.n);
  line.add("k", s.k);
  line.add_unless("a", s.a, Order::row);
  line.add_unless("b", s.b, Order::row);
  line.add_unless("d", s.d, Order::row);
  line.add_unless("stride_a", s.stride_a, kDense);
  line.add_unless("stride_b", s.stride_b, kDense);
  line.add_unless("stride_d", s.stride_d, kDense);
  line.add_unless("group", s.group, 0);
  line.add_flag("offset", s.offset);
}

}  // namespace hone::impl
