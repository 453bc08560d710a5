// The engine `axpy`, for a column-major A and few columns of B.
//
// It computes the transpose of D, as B^T A^T. That is a product of a few rows with a row-major matrix, so the vectors
// lie along A's columns, and A is read in place as a stream. The knobs are those of `gemm`, for that product.
#include "backends/cpu/engines/cost.h"
#include "backends/cpu/engines/dense/blocking.h"
#include "backends/cpu/engines/late_epilogue.h"
#include "backends/cpu/microkernels/movers.h"
#include "base/once.h"

namespace hone::impl::cpu {
namespace {

const Algorithm& product_algorithm() {
  return made_once([] { return gemm_algorithm(); });
}

Setting transposed_setting(const Setting& given) {
  Setting setting = with_bare_sums(given);
  Problem& p = setting.problem;
  const GemmShape& s = given.problem.gemm;
  p.gemm = {s.batch,    s.n,        s.m,        s.k,       s.b == Order::row ? Order::col : Order::row,
            Order::row, Order::row, s.stride_b, s.stride_a};
  std::swap(p.lda, p.ldb);
  p.ldd = kDense;
  p.const_b = false;
  return setting;
}

struct TransposedProduct {
  explicit TransposedProduct(const Setting& given)
      : setting(transposed_setting(given)), correlation(correlations_of(setting.problem).at(0)) {}

  Setting setting;
  Correlation correlation;
};

class AxpyPass final : public Pass {
 public:
  AxpyPass(const Setting& setting, const TransposedProduct& transposed, const Config& config)
      : shape_(setting.problem.gemm),
        d_(tensor_of(setting.problem, uid::d)),
        word_(word_bytes(setting.arithmetic)),
        block_rows_(std::min(shape_.m, kBlockElements / shape_.n)),
        blocks_(ceil_div(shape_.m, block_rows_)),
        movers_(movers(setting.machine.isa)),
        product_(product_algorithm().build(transposed.setting, transposed.correlation, config)),
        bare_(transposed.setting.problem, sum_type(setting.arithmetic), setting.machine.isa),
        epilogue_(setting, shape_.n, d_.dims[Tensor::kRow].stride) {
    const Needs& inner = product_->needs();
    const int64_t elements = shape_.batch * shape_.m * shape_.n;
    Regions shared;
    shared.add(inner.shared);
    packed_at_ = shared.add(inner.packed);
    sums_at_ = shared.add(elements * word_);
    vectors_at_ = shared.add(epilogue_.shared_bytes());
    needs_ = {.threads = inner.threads,
              .shared = shared.size(),
              .scratch = std::max(inner.scratch, block_rows_ * shape_.n * word_),
              .total_rows = std::min(shape_.batch * blocks_, ceil_div(elements, kTaskElements))};
  }

  void run(const Operands& operands, const Resources& resources) const override {
    const std::byte* matrix = operands.a;
    if (product_->needs().packed > 0) {
      product_->pack(matrix, resources.shared + packed_at_, resources);
      matrix = resources.shared + packed_at_;
    }
    Output bare = bare_;
    bare.d = resources.shared + sums_at_;
    product_->run({operands.b, matrix, operands.a, bare, 0}, resources);

    const Output widened = epilogue_.widen(operands.output, resources.shared + vectors_at_);
    const Operands wide{nullptr, nullptr, nullptr, widened, operands.channels};
    resources.team.for_each(needs_.total_rows, [&](int64_t task, int64_t worker) {
      const Output output = wide.output_for(task);
      const Range own = share_of(shape_.batch * blocks_, needs_.total_rows, task);
      for (int64_t block = own.begin; block < own.end; ++block)
        finish_block(block, resources.shared + sums_at_, resources.scratch_of(worker), output);
    });
  }

 private:
  // A block of D is transposed within L1, and a task repays its hand-off.
  static constexpr int64_t kBlockElements = 2048, kTaskElements = 1 << 14;

  void finish_block(int64_t block, const std::byte* sums, std::byte* scratch, const Output& output) const {
    const int64_t matrix = block / blocks_;
    const Range rows = block_of(shape_.m, block_rows_, block % blocks_);
    sums += (matrix * shape_.n * shape_.m + rows.begin) * word_;
    if (shape_.n > 1)
      movers_.transpose({sums, shape_.m * word_, scratch, shape_.n * word_, shape_.n, rows.size()}, word_);
    epilogue_.finish(output, shape_.n > 1 ? scratch : sums, rows.size(),
                     matrix * d_.dims[Tensor::kOuter].stride + rows.begin * d_.dims[Tensor::kRow].stride, 0);
  }

  const GemmShape shape_;
  const Tensor d_;
  const int64_t word_, block_rows_, blocks_;
  const Movers& movers_;
  const std::unique_ptr<Pass> product_;
  const Output bare_;
  const LateEpilogue epilogue_;
  int64_t packed_at_, sums_at_, vectors_at_;
};

std::optional<KnobSpace> axpy_space(const Setting& s, const Correlation& /*c*/) {
  const GemmShape& shape = s.problem.gemm;
  // More columns fill the vectors of `gemm`, and repay its copy of A. With a constant, the rows may be a range, and so
  // must not decide.
  if (s.problem.is_conv() || shape.a != Order::col || shape.k == 1 || shape.n > kFewRows ||
      (shape.m <= shape.n && !s.problem.const_b))
    return std::nullopt;
  const TransposedProduct transposed(s);
  std::vector<Knob> knobs = product_algorithm().space(transposed.setting, transposed.correlation).value().knobs();
  for (Knob& knob : knobs) knob.decides_format = false;  // A constant B is read as it was given.
  return KnobSpace(std::move(knobs));
}

std::optional<double> axpy_cost(const Setting& s, const Correlation& c, const Config& config, bool /*cold*/) {
  const TransposedProduct transposed(s);
  const std::optional<double> product =
      product_algorithm().cost(transposed.setting, transposed.correlation, config, false);
  if (!product) return std::nullopt;
  const int64_t lanes = outer_products_of(s).lanes;
  const double each_row = LateEpilogue(s, c.features, c.axes[kX].d_pitch).cycles_per_pixel(lanes) +
                          (c.features > 1 ? double(c.features) : 0);
  return *product + kTask * double(s.problem.gemm.batch) + each_row * double(c.groups * c.pixels()) / s.machine.threads;
}

std::unique_ptr<Pass> build_axpy(const Setting& s, const Correlation& /*c*/, const Config& config) {
  return std::make_unique<AxpyPass>(s, TransposedProduct(s), config);
}

std::string axpy_format(const Setting& /*s*/, const Correlation& /*c*/, const Config& /*config*/) { return "given"; }

void describe_axpy(const Setting& s, const Correlation& /*c*/, const Config& config, Description& description) {
  const TransposedProduct transposed(s);
  product_algorithm().describe(transposed.setting, transposed.correlation, config, description);
}

}  // namespace

Algorithm axpy_algorithm() {
  return {{"axpy", "sums of the columns of a column-major A, for few columns of B", "1"},
          1,
          axpy_space,
          axpy_cost,
          build_axpy,
          axpy_format,
          describe_axpy};
}

}  // namespace hone::impl::cpu
