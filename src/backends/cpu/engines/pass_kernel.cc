#include "backends/cpu/engines/pass_kernel.h"

#include <algorithm>
#include <cstring>

namespace hone::impl::cpu {
namespace {

class PassKernel final : public CpuKernel {
 public:
  PassKernel(const Setting& setting, std::vector<std::unique_ptr<Pass>> passes, std::string format, const Team& team,
             int64_t threads)
      : CpuKernel(team.limited_to(threads)),
        passes_(std::move(passes)),
        output_(setting.problem, sum_type(setting.arithmetic), setting.machine.isa),
        channels_(setting.problem.channels()),
        b_bytes_(tensor_of(setting.problem, uid::b).bytes()),
        const_b_(setting.problem.const_b),
        threads_(threads),
        format_(std::move(format)) {
    for (const int64_t id : used_uids(setting.problem)) used_[id] = true;
    int64_t shared = 0, packed = 0;
    for (const auto& pass : passes_) {
      const Pass::Needs& needs = pass->needs();
      packed_at_.push_back(constant_.add(needs.packed));
      packed = std::max(packed, needs.packed);
      shared = std::max(shared, needs.shared);
      scratch_pitch_ = std::max(scratch_pitch_, round_up(needs.scratch, 2 * kCacheLine));
      total_rows_ = std::max(total_rows_, needs.total_rows);
    }
    const auto reads_given_b = [](const auto& pass) { return pass->needs().also_given_b; };
    if (const_b_ && (constant_.size() == 0 || std::ranges::any_of(passes_, reads_given_b)))
      given_at_ = constant_.add(b_bytes_);
    workspace_.add(threads * scratch_pitch_);
    shared_at_ = workspace_.add(shared);
    own_packed_at_ = workspace_.add(const_b_ ? 0 : packed);
    totals_at_ = workspace_.add(used_[uid::reduced] ? total_bytes() : 0);
  }

  size_t workspace_size() const override { return workspace_.size(); }
  std::string constant_format() const override { return format_; }
  size_t constant_size(int64_t /*uid*/) const override { return given_at_ ? *given_at_ + b_bytes_ : constant_.size(); }

  void pack_b(const std::byte* b, std::byte* packed) const override {
    if (given_at_ && b_bytes_ > 0) std::memcpy(packed + *given_at_, b, b_bytes_);
    std::vector<std::byte> scratch(threads_ * scratch_pitch_);
    for (size_t i = 0; i < passes_.size(); ++i) {
      if (passes_[i]->needs().packed == 0) continue;
      passes_[i]->pack(b, packed + packed_at_[i], {team(), nullptr, scratch.data(), scratch_pitch_});
    }
  }

  void run_on(const Launch& launch, const Team& team) const override {
    std::byte* workspace = launch.workspace.pointer();
    const auto tensor = [&](int64_t id) { return used_[id] ? launch.tensors[id].pointer() : nullptr; };
    Output output = output_;
    output.bias = tensor(uid::bias);
    output.scale = tensor(uid::scale);
    output.c = tensor(uid::c);
    output.d = tensor(uid::d);
    output.pre_act = tensor(uid::pre_act);
    if (used_[uid::reduced] && total_rows_ > 0) {
      output.totals = static_cast<double*>(std::memset(workspace + totals_at_, 0, total_bytes()));
    }
    const Resources resources{team, workspace + shared_at_, workspace, scratch_pitch_};
    for (size_t i = 0; i < passes_.size(); ++i) {
      const std::byte* b = tensor(uid::b) + (const_b_ ? packed_at_[i] : 0);
      if (!const_b_ && passes_[i]->needs().packed > 0) {
        passes_[i]->pack(b, workspace + own_packed_at_, resources);
        b = workspace + own_packed_at_;
      }
      passes_[i]->run({tensor(uid::a), b, tensor(uid::b) + given_at_.value_or(0), output, channels_}, resources);
    }
    if (used_[uid::reduced]) write_totals(output.totals, reinterpret_cast<float*>(tensor(uid::reduced)));
  }

 private:
  int64_t total_bytes() const { return total_rows_ * channels_ * int64_t{sizeof(double)}; }

  void write_totals(double* totals, float* reduced) const {
    for (int64_t row = 1; row < total_rows_; ++row) {
      for (int64_t j = 0; j < channels_; ++j) totals[j] += totals[row * channels_ + j];
    }
    for (int64_t j = 0; j < channels_; ++j) reduced[j] = total_rows_ > 0 ? float(totals[j]) : 0;
  }

  const std::vector<std::unique_ptr<Pass>> passes_;
  const Output output_;
  const int64_t channels_, b_bytes_;
  const bool const_b_;
  const int64_t threads_;
  UidMap<bool> used_{};
  const std::string format_;
  Regions constant_, workspace_;
  std::vector<int64_t> packed_at_;
  std::optional<int64_t> given_at_;  // Where the constant holds B as it was given, if it does.
  int64_t scratch_pitch_ = 0, total_rows_ = 0, shared_at_, own_packed_at_, totals_at_;
};

}  // namespace

std::unique_ptr<CpuKernel> make_pass_kernel(const Setting& setting, std::vector<std::unique_ptr<Pass>> passes,
                                            std::string format, const Team& team) {
  int64_t threads = 1;
  for (const auto& pass : passes) threads = std::max(threads, pass->needs().threads);
  return std::make_unique<PassKernel>(setting, std::move(passes), std::move(format), team, threads);
}

}  // namespace hone::impl::cpu
