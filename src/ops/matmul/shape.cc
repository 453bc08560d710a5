// A matrix product's tensors, the work in it, and its sizes at run time.
#include "ops/matmul/matmul.h"
#include "ops/strides.h"

namespace hone::impl {
namespace {

constexpr std::array kBatchStrides{&GemmShape::stride_a, &GemmShape::stride_b, &GemmShape::stride_d};
constexpr std::array<std::string_view, 3> kBatchStrideKeys{"stride_a", "stride_b", "stride_d"};

Tensor matrices(Type type, int64_t batch, int64_t rows, int64_t columns, Order order, int64_t pitch, int64_t stride) {
  Tensor tensor{type, {{{batch}, {}, {}, {rows}, {columns}, {}}}};
  if (order == Order::row) {
    lay_out(tensor, {5, 4, 3, 2, 1, 0}, Tensor::kRow, pitch);
  } else {
    lay_out(tensor, {5, 3, 4, 2, 1, 0}, Tensor::kChannel, pitch);
  }
  if (stride != kDense) tensor.dims[Tensor::kOuter].stride = stride;
  return tensor;
}

}  // namespace

bool MatmulDefinition::has_own_input(const Problem& problem, int64_t id) const {
  return (id == uid::group_scale && problem.gemm.group > 0) || (id == uid::group_offset && problem.gemm.offset);
}

Tensor MatmulDefinition::tensor(const Problem& problem, int64_t id) const {
  const GemmShape& s = problem.gemm;
  if (id == uid::a) return matrices(problem.type_a, s.batch, s.m, s.k, s.a, problem.lda, s.stride_a);
  if (id == uid::b) return matrices(problem.type_b, s.batch, s.k, s.n, s.b, problem.ldb, s.stride_b);
  if (has_own_input(problem, id)) return matrices(Type::f32, 1, s.n, s.groups(), Order::row, kDense, kDense);
  return matrices(problem.type_d, s.batch, s.m, s.n, s.d, problem.ldd, s.stride_d);
}

int64_t MatmulDefinition::channels(const Problem& problem) const { return problem.gemm.n; }

int64_t MatmulDefinition::terms(const Problem& problem) const { return problem.gemm.k; }

double MatmulDefinition::multiply_adds(const Problem& problem) const {
  const GemmShape& s = problem.gemm;
  return double(s.batch * s.m) * double(s.n) * double(s.k);
}

RuntimeSizes MatmulDefinition::runtime_sizes(const Problem& problem) const {
  return {problem.gemm.batch, 1, 1, problem.gemm.m};
}

void MatmulDefinition::set_runtime_sizes(Problem& problem, const RuntimeSizes& sizes) const {
  problem.gemm.batch = sizes[0];
  problem.gemm.m = sizes[kAxes];
}

void MatmulDefinition::adopt_strides(Problem& problem, const Problem& other) const {
  for (const auto stride : kBatchStrides) {
    if (problem.gemm.*stride == kDense) problem.gemm.*stride = other.gemm.*stride;
  }
}

Names MatmulDefinition::stride_keys() const { return kBatchStrideKeys; }

void MatmulDefinition::zero_strides(Problem& problem) const {
  for (const auto stride : kBatchStrides) problem.gemm.*stride = 0;
}

void MatmulDefinition::reset_storage(Problem& problem) const {
  for (const auto stride : kBatchStrides) problem.gemm.*stride = kDense;
  problem.gemm.a = problem.gemm.d = Order::row;
}

}  // namespace hone::impl
