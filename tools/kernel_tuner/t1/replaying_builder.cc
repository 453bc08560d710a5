#include "tools/kernel_tuner/t1/recording.h"

namespace hone::impl {
namespace {

class Replayed final : public Runner {
 public:
  explicit Replayed(double seconds) : seconds_(seconds) {}
  Verdict check() override { return {}; }
  double sample() override { return seconds_; }

 private:
  double seconds_;
};

class ReplayingBuilder final : public Builder {
 public:
  explicit ReplayingBuilder(std::shared_ptr<const Recording> recording) : recording_(std::move(recording)) {}

  std::unique_ptr<Runner> build(const std::string& tag) override {
    const Recorded& result = recording_->results.at(recording_->space.find(tag).value());
    if (result.outcome != Outcome::ok) throw CandidateFailure(result.outcome, result.message);
    return std::make_unique<Replayed>(result.seconds);
  }

 private:
  std::shared_ptr<const Recording> recording_;
};

}  // namespace

std::unique_ptr<Builder> replaying_builder(std::shared_ptr<const Recording> recording) {
  return std::make_unique<ReplayingBuilder>(std::move(recording));
}

}  // namespace hone::impl
