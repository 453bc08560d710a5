#include "plan/plan.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/fail.h"
#include "ops/ranges.h"

namespace hone::impl {
namespace {

bool same_bytes(const Device& device, const Buffer& one, const Buffer& other) {
  if (one.size() != other.size()) return false;
  if (device.shares_host_memory()) return std::memcmp(one.data(), other.data(), one.size()) == 0;
  const auto bytes_of = [&](const Buffer& buffer) {
    std::vector<std::byte> bytes(buffer.size());
    device.download(bytes.data(), {buffer.data()}, bytes.size());
    return bytes;
  };
  return bytes_of(one) == bytes_of(other);
}

// Gives a constant B to a kernel that takes it as an input.
class RepackingKernel final : public PlainConstantKernel {
 public:
  RepackingKernel(std::shared_ptr<const Kernel> inner, size_t b_bytes)
      : PlainConstantKernel(b_bytes), inner_(std::move(inner)) {}

  size_t workspace_size() const override { return inner_->workspace_size(); }
  void run(const Launch& launch) const override { inner_->run(launch); }
  bool has_own_threads() const override { return inner_->has_own_threads(); }
  void wake_threads() const override { inner_->wake_threads(); }
  std::vector<std::shared_ptr<const Kernel>> in_own_layouts() const override { return inner_->in_own_layouts(); }

 private:
  const std::shared_ptr<const Kernel> inner_;
};

}  // namespace

Plan::Plan(std::shared_ptr<Context> context, const Problem& problem, const Built& built, Measurement measurement,
           Source source, Denormals denormals)
    : context_(std::move(context)),
      problem_(problem),
      typical_sizes_(runtime_sizes(problem)),
      kernel_(built.kernel),
      measurement_(std::move(measurement)),
      source_(source),
      denormals_(denormals),
      full_tag_(built.full_tag),
      rules_(problem, *context_->device),
      constants_(std::make_shared<Constants>(Constants{{kernel_->constant_format(), full_tag_}, {}})) {
  kernel_->prepare();
  measurement_.workspace = kernel_->workspace_size();
  measurement_.notes = built.notes;
  for (const TensorEntry& entry : tensors_of(problem)) {
    if (entry.role == Role::constant) constants_->packed.push_back({entry.uid, nullptr});
  }
  describe();
}

Plan::Plan(Plan typical, std::shared_ptr<const Reshaper> reshaper) : Plan(std::move(typical)) {
  reshaper_ = std::move(reshaper);
  const std::string sizes = sizes_text(reshaper_->problem(), problem_);
  problem_ = reshaper_->problem();
  measurement_.workspace = reshaper_->workspace_size();
  describe();
  description_ += ' ' + sizes;
}

Plan::Plan(Plan repacking, const Problem& problem)
    : Plan(repacking.context_, problem,
           {std::make_shared<RepackingKernel>(repacking.kernel_, tensor_of(problem, uid::b).bytes()), nullptr,
            repacking.measurement_.notes, repacking.full_tag_},
           std::move(repacking.measurement_), repacking.source_, repacking.denormals_) {}

Plan::~Plan() {
  if (!context_ || !context_->is_stranded()) return;
  abandon(kernel_);
  abandon(constants_);
}

void Plan::describe() {
  const Measurement& m = measurement_;
  description_ = fmt::format("{} source={}", m.tag, name(source_));
  if (m.seconds > 0) description_ += fmt::format(" seconds={:.4g} error={:.2g}", m.seconds, m.error);
  description_ += fmt::format(" workspace={}", m.workspace);
  if (m.notes != 0) description_ += " notes=" + notes_text(m.notes);
  if (denormals_ == Denormals::flush) description_ += " denormals=flush";
}

Plan Plan::reshape(std::string_view sizes) const {
  return reshape(parse_sizes(reshaper_ ? reshaper_->problem() : problem_, sizes));
}

Plan Plan::reshape(const RuntimeSizes& sizes) const {
  context_->usable_device();
  Plan plan = reshaper_ ? reshaper_->plan_for(sizes) : Plan(*this);
  plan.constants_ = constants_;
  plan.reshaper_ = reshaper_;
  plan.reshaped_ = true;
  return plan;
}

Plan Plan::reshape_as(const Plan& sized) const {
  Plan plan(sized);
  plan.constants_ = constants_;
  return plan;
}

std::vector<RuntimeSizes> Plan::sample_sizes() const {
  return problem_.least ? reshaper_->sample_sizes() : std::vector{runtime_sizes(problem_)};
}

bool Plan::Constants::are_set() const {
  return !packed.empty() && std::ranges::all_of(packed, [](const Packed& each) { return each.memory != nullptr; });
}

void Plan::require_own_constants() const {
  if (reshaped_) invalid("a reshaped plan has no constants of its own: set them on the plan with the ranges");
}

void Plan::set_constant(int64_t id, const void* host_data) {
  const auto constant = std::ranges::find(constants_->packed, id, &Constants::Packed::uid);
  if (constant == constants_->packed.end())
    invalid("{} is no constant of this problem: only B can be one, with const=b", tensor_text(id));
  require_own_constants();
  if (host_data == nullptr && tensor_of(problem_, id).bytes() > 0)
    invalid("the data for the constant {} is null", tensor_text(id));
  constant->memory = std::make_shared<Buffer>(pack_constant(context_->usable_device(), *kernel_, id, host_data));
}

bool Plan::share_constant(const Plan& other) {
  if (constants_->packed.empty() || !other.constants_->are_set())
    invalid("both plans must have a constant, and the other's must be set, before they can share it");
  require_own_constants();
  if (context_ != other.context_) return false;
  const auto same_memory = [&](const Constants::Packed& own, const Constants::Packed& theirs) {
    return same_bytes(context_->usable_device(), *own.memory, *theirs.memory);
  };
  const bool fits = constants_->are_set()
                        ? std::ranges::equal(constants_->packed, other.constants_->packed, same_memory)
                        : format().name == other.format().name && same_constant(problem_, other.problem_);
  if (fits) constants_->packed = other.constants_->packed;
  return fits;
}

size_t Plan::constant_size() const {
  size_t bytes = 0;
  for (const auto& [id, memory] : constants_->packed) bytes += memory ? memory->size() : 0;
  return bytes;
}

Plan Plan::twin() const {
  Plan plan(*this);
  plan.constants_ = std::make_shared<Constants>(*constants_);
  for (Constants::Packed& constant : plan.constants_->packed) constant.memory.reset();
  return plan;
}

void Plan::execute(std::span<const hone_binding> bindings, void* workspace, void* queue) const {
  context_->usable_device();
  if (problem_.least)
    invalid("the plan has the ranges {}: reshape it to one size, and execute that plan",
            sizes_text(problem_, problem_));
  Launch launch = rules_.resolve(bindings, workspace, workspace_size());
  launch.queue = queue;
  run(launch);
}

void Plan::run(Launch& launch) const {
  for (const auto& [id, memory] : constants_->packed) {
    if (!memory) invalid("the constant {} was never set", tensor_text(id));
    launch.tensors[id] = {memory->data()};
  }
  launch.denormals = denormals_;
  kernel_->run(launch);
}

}  // namespace hone::impl
