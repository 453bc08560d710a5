#include "frontends/onnx/factors.h"

#include <algorithm>

#include "base/fail.h"
#include "frontends/onnx/signatures.h"

namespace hone::impl::onnx_reader {
namespace {

// FusedMatMul may take a factor whose rows come before its batch.
Shape batch_first(Shape shape, bool is_transposed) {
  if (is_transposed && shape.size() > 2) std::rotate(shape.begin(), shape.begin() + 1, shape.end() - 1);
  return shape;
}

}  // namespace

Factors factors_of(const Node& node) {
  const Shape given_a = batch_first(node.shape(0), node.integer("transBatchA", 0) != 0);
  const Shape given_b = batch_first(node.shape(signature_of(node).b), node.integer("transBatchB", 0) != 0);
  Shape a = given_a, b = given_b;
  Factors factors;
  factors.transposes_a = a.size() > 1 && node.integer("transA", 0) != 0;
  factors.transposes_b = b.size() > 1 && node.integer("transB", 0) != 0;
  if (b.size() == 1) b.push_back(1);
  const size_t rank = std::max({a.size(), b.size(), size_t{2}});
  a.insert(a.begin(), rank - a.size(), 1);
  b.insert(b.begin(), rank - b.size(), 1);
  if (factors.transposes_a) std::swap(a[rank - 2], a[rank - 1]);
  if (factors.transposes_b) std::swap(b[rank - 2], b[rank - 1]);
  if (given_a.empty() || given_b.empty() || a[rank - 1] != b[rank - 2])
    invalid("the shapes {} and {} cannot be multiplied", shape_text(given_a), shape_text(given_b));
  factors.m = a[rank - 2];
  factors.k = a[rank - 1];
  factors.n = b[rank - 1];
  factors.batch_a.assign(a.begin(), a.end() - 2);
  factors.batch_b.assign(b.begin(), b.end() - 2);
  factors.result = factors.batch = broadcast(factors.batch_a, factors.batch_b);
  if (given_a.size() > 1) factors.result.push_back(factors.m);
  if (given_b.size() > 1) factors.result.push_back(factors.n);
  check_shape(factors.result);
  return factors;
}

}  // namespace hone::impl::onnx_reader
