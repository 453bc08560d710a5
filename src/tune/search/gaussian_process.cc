#include "tune/search/gaussian_process.h"

// Eigen would size its blocks by this processor's caches, and a seed would then give another search on each machine.
#define EIGEN_NO_CPUID
#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

#include "base/integers.h"

namespace hone::impl {
namespace {

using Eigen::Index;
using Eigen::MatrixXf;
using Eigen::VectorXf;

// Noise is a share of the variance. The least keeps the factor sound in single precision.
constexpr float kPriorNoise = 0.02F, kLeastNoise = 1e-3F;
// Deviations of the logarithms. With a hundred results for thirty weights, a wider one lets chance switch a knob off.
constexpr double kWeightSpread = 0.7, kNoiseSpread = 1.5;
constexpr float kGuessSpread = 0.7F;  // The prior deviation of a guess's factor.
// So many points are correlated at once. It is also a multiple of the rows that Eigen's kernels take at once.
constexpr int kStrip = 16;

// The capped squared differences between one feature's values and `own`.
auto squared_gaps(const auto& values, float own) { return (values.array() - own).square().min(1.0F); }

}  // namespace

class GaussianProcess::Model {
  // A positive number, learnt as its logarithm.
  struct Hyperparameter {
    Hyperparameter(double prior_value, double prior_spread)
        : prior(std::log(prior_value)), spread(prior_spread), logarithm(prior), value(prior_value) {}

    // RMSProp, with steps that shrink once the slopes are small. `slope` is that of the log likelihood by the value.
    void gradient_step(double slope) {
      constexpr double kRate = 0.2, kMemory = 0.9, kSmallSlope = 0.3;
      const double gradient = slope * value - (logarithm - prior) / (spread * spread);
      mean_square = kMemory * mean_square + (1 - kMemory) * gradient * gradient;
      logarithm += kRate * gradient / (std::sqrt(mean_square / (1 - std::pow(kMemory, ++steps))) + kSmallSlope);
      value = std::exp(logarithm);
    }

    double prior, spread, logarithm, mean_square = 0, steps = 0;
    float value;
  };

  // The Cholesky factor, or its lower right corner from row and column `first`.
  auto factor(Index first = 0) const {
    return factor_.block(first, first, count_ - first, count_ - first).triangularView<Eigen::Lower>();
  }
  auto transposed_factor(Index first = 0) const {
    const auto lower = factor(first);
    return lower.transpose();
  }

 public:
  explicit Model(std::span<const float> prior_weights) {
    for (const float weight : prior_weights) weights_.emplace_back(weight, kWeightSpread);
  }

  void fit(std::span<const Input> inputs, std::span<const float> targets) {
    if (count_ > 0) learn();
    inputs_ = as_rows(inputs, std::ssize(inputs));
    count_ = inputs_.rows();
    correlations_.setZero(count_, count_);
    for (Index j = 0; j < count_; ++j)
      correlate(inputs_.bottomRows(count_ - j), j, correlations_.col(j).tail(count_ - j));
    factor_ = correlations_;
    factor_.diagonal().array() += noise();
    const Eigen::LLT<Eigen::Ref<MatrixXf>> in_place(factor_);
    fit_trend(inputs, targets);
    variance_ = std::max(1e-6F, residuals_.dot(residuals_) / count_);
  }

  // The Cholesky factor gains a row, by forward substitution.
  void add_pending(const Input& input) {
    constexpr Index kSpareRows = 32;
    if (count_ == factor_.rows()) {
      factor_.conservativeResize(count_ + kSpareRows, count_ + kSpareRows);
      inputs_.conservativeResize(count_ + kSpareRows, inputs_.cols());
    }
    inputs_.row(count_) = Eigen::Map<const VectorXf>(input.features.data(), inputs_.cols());
    VectorXf row(count_);
    correlate(inputs_.topRows(count_), count_, row);
    factor().solveInPlace(row);
    factor_.row(count_).head(count_) = row;
    factor_(count_, count_) = std::sqrt(std::max(kLeastNoise, 1 + noise() - row.dot(row)));
    ++count_;
  }

  std::vector<Prediction> predict(std::span<const Input> inputs) const {
    if (inputs.empty()) return {};  // Eigen's solver takes the address of the first element.
    const MatrixXf points = as_rows(inputs, round_up(std::ssize(inputs), kStrip));
    MatrixXf solved(points.rows(), count_);
    for (Index j = 0; j < count_; ++j) correlate(points, j, solved.col(j));
    transposed_factor().solveInPlace<Eigen::OnTheRight>(solved);
    const VectorXf means = solved.leftCols(residuals_.size()) * residuals_, trend = trend_terms(inputs) * trend_;
    VectorXf explained = VectorXf::Zero(points.rows());
    for (Index j = 0; j < count_; ++j) explained += solved.col(j).cwiseAbs2();
    std::vector<Prediction> predictions(inputs.size());
    for (Index i = 0; i < std::ssize(inputs); ++i)
      predictions[i] = {trend[i] + means[i], std::sqrt(variance_ * std::max(1e-6F, 1 - explained[i]))};
    return predictions;
  }

 private:
  float noise() const { return noise_.value + kLeastNoise; }

  // Each row has 1, for the level, and then the guesses.
  static MatrixXf trend_terms(std::span<const Input> inputs) {
    const Index guesses = std::ssize(inputs.front().guesses);
    MatrixXf terms = MatrixXf::Ones(std::ssize(inputs), 1 + guesses);
    for (Index i = 0; i < terms.rows(); ++i)
      terms.row(i).tail(guesses) = Eigen::Map<const VectorXf>(inputs[i].guesses.data(), guesses);
    return terms;
  }

  // By generalised least squares, since plain ones would lean towards the good regions, where the inputs crowd.
  void fit_trend(std::span<const Input> inputs, std::span<const float> targets) {
    MatrixXf terms = trend_terms(inputs);
    trend_.setOnes(terms.cols());
    residuals_ = Eigen::Map<const VectorXf>(targets.data(), count_) - terms * trend_;
    factor().solveInPlace(terms);
    factor().solveInPlace(residuals_);
    MatrixXf normal = terms.transpose() * terms;
    normal.diagonal().tail(terms.cols() - 1).array() +=
        std::max(variance_, kLeastNoise) / (kGuessSpread * kGuessSpread);
    const Eigen::LLT<Eigen::Ref<MatrixXf>> in_place(normal);
    const VectorXf change = in_place.solve(terms.transpose() * residuals_);
    trend_ += change;
    residuals_ -= terms * change;
  }

  // Rows beyond the inputs are zero.
  MatrixXf as_rows(std::span<const Input> inputs, Index count) const {
    MatrixXf rows = MatrixXf::Zero(count, std::ssize(weights_));
    for (Index i = 0; i < std::ssize(inputs); ++i)
      rows.row(i) = Eigen::Map<const VectorXf>(inputs[i].features.data(), rows.cols());
    return rows;
  }

  // Gives the correlation of each row of `points` with one of the inputs.
  void correlate(const Eigen::Ref<const MatrixXf>& points, Index input, Eigen::Ref<VectorXf> result) const {
    Index row = 0;
    // Sums of a fixed length stay in registers.
    const auto in_strips = [&]<int kRows>() {
      for (; row + kRows <= points.rows(); row += kRows) {
        Eigen::Array<float, kRows, 1> sums = Eigen::Array<float, kRows, 1>::Ones();
        for (Index f = 0; f < points.cols(); ++f)
          sums += weights_[f].value * squared_gaps(points.col(f).segment<kRows>(row), inputs_(input, f));
        result.segment<kRows>(row) = sums.inverse();
      }
    };
    in_strips.operator()<kStrip>();
    in_strips.operator()<1>();
  }

  // With K the correlations and a = K⁻¹ y, the slope by K[i][j] is (a[i] a[j] / variance − K⁻¹[i][j]) / 2.
  void learn() {
    count_ = residuals_.size();  // Pending inputs are no evidence.
    VectorXf a = residuals_, slopes = VectorXf::Zero(inputs_.cols());
    transposed_factor().solveInPlace(a);
    float noise_slope = 0;
    // K⁻¹ is symmetric, and its columns from the diagonal down need only the factor's lower right corner.
    constexpr Index kColumns = 32;
    for (Index first = 0; first < count_; first += kColumns) {
      const Index size = count_ - first;
      MatrixXf inverse = MatrixXf::Identity(size, std::min(size, kColumns));
      factor(first).solveInPlace(inverse);
      transposed_factor(first).solveInPlace(inverse);
      for (Index j = first; j < first + inverse.cols(); ++j) {
        const Index below = count_ - j;
        VectorXf column = inverse.col(j - first).tail(below) - a[j] / variance_ * a.tail(below);
        noise_slope -= column[0] / 2;
        column.array() *= correlations_.col(j).tail(below).array().square();
        for (Index f = 0; f < slopes.size(); ++f)
          slopes[f] += (column.array() * squared_gaps(inputs_.col(f).segment(j, below), inputs_(j, f))).sum();
      }
    }
    for (Index f = 0; f < slopes.size(); ++f) weights_[f].gradient_step(slopes[f]);
    noise_.gradient_step(noise_slope);
  }

  std::vector<Hyperparameter> weights_;
  Hyperparameter noise_{kPriorNoise, kNoiseSpread};
  Index count_ = 0;                 // Of the inputs, with those that are pending.
  MatrixXf inputs_;                 // One in each row.
  MatrixXf correlations_, factor_;  // Lower triangles. The second is Cholesky's, with noise.
  VectorXf residuals_;              // The targets less their trend, after forward substitution with the factor.
  VectorXf trend_;                  // The factors of its terms.
  float variance_ = 1;
};

GaussianProcess::GaussianProcess(std::span<const float> prior_weights)
    : model_(std::make_unique<Model>(prior_weights)) {}
GaussianProcess::~GaussianProcess() = default;
GaussianProcess::GaussianProcess(GaussianProcess&&) noexcept = default;

void GaussianProcess::fit(std::span<const Input> inputs, std::span<const float> targets) {
  model_->fit(inputs, targets);
}

void GaussianProcess::add_pending(const Input& input) { model_->add_pending(input); }

std::vector<GaussianProcess::Prediction> GaussianProcess::predict(std::span<const Input> inputs) const {
  return model_->predict(inputs);
}

}  // namespace hone::impl
