#include "backends/cpu/engines/lowering/parts.h"

namespace hone::impl::cpu {
namespace {

using Number = std::array<double, 4>;

// The dimension along which a tensor's parts are spread. For D, those that come from A; B's lie along its channels.
int spread_dim(const Problem& p, int64_t id) {
  if (!p.is_conv()) return id == uid::b ? Tensor::kChannel : Tensor::kRow;
  if (id == uid::d) return Tensor::kOuter;
  const bool channels = p.is_wgrad() || (id == uid::b && p.conv.dir == Direction::dgrad);
  return channels ? Tensor::kChannel : Tensor::kOuter;
}

// Undoes the spreading: the tensor of first parts, and the stride from one part to the next.
int64_t gather_parts(Tensor& tensor, int dim, int64_t parts) {
  tensor.dims[dim].extent /= parts;
  return std::exchange(tensor.dims[dim].stride, tensor.dims[dim].stride * parts);
}

// The product of part `a` of one number and part `b` of another adds, with `sign`, to part `part` of the result.
struct PartProduct {
  int part;
  int sign;
};

PartProduct multiply_parts(int parts, int a, int b) {
  const int one = parts == 4 ? 3 : 0;  // Quaternions are stored x, y, z, w.
  if (a == one) return {b, 1};
  if (b == one) return {a, 1};
  if (a == b) return {one, -1};
  return {3 - a - b, b == (a + 1) % 3 ? 1 : -1};  // ij = k, jk = i, ki = j.
}

class Algebra {
 public:
  explicit Algebra(int parts) : parts_(parts) {
    for (int i = 0; i < parts * parts; ++i) table_[i / parts][i % parts] = multiply_parts(parts, i / parts, i % parts);
  }

  // Adds up product(i, j), the product of part i of one number and part j of another.
  template <class Product>
  Number combine(const Product& product, Number sum = {}) const {
    for (int i = 0; i < parts_; ++i) {
      for (int j = 0; j < parts_; ++j) sum[table_[i][j].part] += table_[i][j].sign * product(i, j);
    }
    return sum;
  }

  Number multiply_add(const Number& a, const Number& b, const Number& sum = {}) const {
    return combine([&](int i, int j) { return a[i] * b[j]; }, sum);
  }

  Number scalar(std::complex<double> value) const {
    return parts_ == 4 ? Number{0, 0, 0, value.real()} : Number{value.real(), value.imag()};
  }

  Number load(Type type, const std::byte* data, int64_t index) const {
    Number number{};
    for (int i = 0; i < parts_; ++i) number[i] = load_part(type, data, index * parts_ + i);
    return number;
  }

  void store(Type type, std::byte* data, int64_t index, const Number& number) const {
    for (int i = 0; i < parts_; ++i) store_part(type, data, index * parts_ + i, number[i]);
  }

 private:
  int parts_;
  std::array<std::array<PartProduct, 4>, 4> table_{};
};

}  // namespace

Problem with_parts_apart(const Problem& problem) {
  const int parts = problem.parts();
  Problem p;
  p.op = problem.op;
  p.conv = problem.conv;
  p.gemm = problem.gemm;
  p.const_b = problem.const_b;
  p.acc = p.type_d = problem.acc == Type::f64 ? Type::f64 : Type::f32;
  p.gemm.m *= parts;
  p.gemm.n *= parts;
  if (p.conv.dir != Direction::wgrad) p.conv.n *= parts;
  if (p.conv.dir != Direction::fprop) p.conv.c *= parts;
  if (p.conv.dir != Direction::dgrad) p.conv.k *= parts;
  return p;
}

std::vector<PairedDim> pair_parts(const Problem& outer, const Problem& inner, int64_t id) {
  Tensor staged = tensor_of(inner, id);
  const int64_t part_stride = gather_parts(staged, spread_dim(outer, id), outer.parts());
  std::vector<PairedDim> dims = pair_dims(tensor_of(outer, id), staged);
  for (PairedDim& dim : dims) dim.from *= outer.parts();
  dims.push_back({outer.parts(), 1, part_stride});
  return dims;
}

void fold_parts(const Problem& outer, const Problem& inner, const std::byte* products, const Launch& launch,
                const Team& team) {
  const Tensor d = tensor_of(outer, uid::d);
  Tensor sums = tensor_of(inner, uid::d);
  const int64_t a_part = gather_parts(sums, spread_dim(outer, uid::d), outer.parts());
  const int64_t b_part = gather_parts(sums, Tensor::kChannel, outer.parts()), channels = d.channels();
  const Algebra algebra(outer.parts());
  const Type vectors = tensor_of(outer, uid::bias).type;
  const auto tensor = [&](int64_t id) { return launch.tensors[id].pointer(); };
  const bool has_c = uses(outer, uid::c);
  const int64_t pixels = d.elements() / channels, pixels_at_once = ceil_div(1024, channels);
  team.for_each(ceil_div(pixels, pixels_at_once), [&](int64_t task, int64_t /*worker*/) {
    const Range own = block_of(pixels, pixels_at_once, task);
    for (int64_t pixel = own.begin; pixel < own.end; ++pixel) {
      int64_t from = 0, to = 0, rest = pixel;
      for (int i = Tensor::kRow; i >= 0; rest /= d.dims[i--].extent) {
        from += rest % d.dims[i].extent * sums.dims[i].stride;
        to += rest % d.dims[i].extent * d.dims[i].stride;
      }
      for (int64_t channel = 0; channel < channels; ++channel, from += sums.dims[Tensor::kChannel].stride) {
        const int64_t at = to + d.channel_offset(channel);
        Number z = algebra.combine(
            [&](int i, int j) { return load_part(sums.type, products, from + i * a_part + j * b_part); });
        if (outer.scale) z = algebra.multiply_add(algebra.load(vectors, tensor(uid::scale), channel), z);
        z = algebra.multiply_add(algebra.scalar(outer.alpha), z,
                                 outer.bias ? algebra.load(vectors, tensor(uid::bias), channel) : Number{});
        if (has_c) z = algebra.multiply_add(algebra.scalar(outer.beta), algebra.load(d.type, tensor(uid::c), at), z);
        if (outer.pre_act) algebra.store(d.type, tensor(uid::pre_act), at, z);
        algebra.store(d.type, tensor(uid::d), at, z);
      }
    }
  });
}

}  // namespace hone::impl::cpu
