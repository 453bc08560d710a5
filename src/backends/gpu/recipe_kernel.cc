#include "backends/gpu/recipe_kernel.h"

#include <cstring>

#include "backends/gpu/packing.h"
#include "base/fail.h"

namespace hone::impl::gpu {
namespace {

class RecipeKernel final : public StagedKernel {
 public:
  RecipeKernel(const GpuDevice& device, const Recipe& recipe)
      : device_(device),
        stages_(recipe.stages),
        repeated_(recipe.repeated),
        rounds_(recipe.rounds),
        workspace_(recipe.workspace),
        packing_(recipe.packing),
        format_(recipe.constant_format()),
        b_bytes_(tensor_of(recipe.problem(), uid::b).bytes()) {
    programs_.resize(stages_.size());
    device.host_parallel(std::ssize(stages_), [&](int64_t i) { programs_[i] = device.program_for(stages_[i]); });
    for (size_t i = 0; i < stages_.size(); ++i) {
      Stage& stage = stages_[i];
      const size_t most = programs_[i]->most_items();
      if (items_in(stage.local) <= most) continue;
      if (stage.id.empty()) {
        fail(Status::out_of_memory, "the kernel needs work-groups of {}, and has resources for {}",
             items_in(stage.local), most);
      }
      stage.local = kDriversChoice;
    }
  }

  size_t workspace_size() const override { return workspace_; }
  std::string constant_format() const override { return format_; }
  size_t constant_size(int64_t /*uid*/) const override { return packing_ ? packing_->bytes : b_bytes_; }

  void pack_constant(int64_t /*uid*/, const void* b, void* packed) const override {
    if (packing_) return pack_on_host(*packing_, b, packed, device_);
    if (b_bytes_ > 0) std::memcpy(packed, b, b_bytes_);
  }

  void run(const Launch& launch) const override {
    const auto run_all = [&](Range range, int64_t round) {
      for (int64_t i = range.begin; i < range.end; ++i) enqueue(i, stages_[i].local, launch, int32_t(round));
    };
    run_all({0, repeated_.begin}, 0);
    for (int64_t round = 0; round < rounds_; ++round) run_all(repeated_, round);
    run_all({repeated_.end, std::ssize(stages_)}, 0);
  }

  void prepare() const override {
    for (size_t i = 0; i < stages_.size(); ++i) enqueue(i, stages_[i].local, {}, -1);
    device_.synchronize();
    for (size_t i = 0; i < stages_.size(); ++i) device_.keep(stages_[i], *programs_[i]);
  }

  std::vector<StageShape> stages() const override {
    std::vector<StageShape> shapes;
    for (size_t i = 0; i < stages_.size(); ++i) {
      const Stage& stage = stages_[i];
      shapes.push_back(
          {stage.kind, stage.id, stage.range, stage.local, device_.traits().most_sizes, programs_[i]->most_items()});
    }
    return shapes;
  }

  void run_stage(size_t stage, const WorkSize& local, const Launch& launch) const override {
    enqueue(stage, local, launch, 0);
  }

  std::unique_ptr<StagedKernel> with_local_sizes(std::span<const WorkSize> sizes) const override {
    auto copy = std::make_unique<RecipeKernel>(*this);
    for (size_t i = 0; i < stages_.size(); ++i) copy->stages_[i].local = sizes[i];
    return copy;
  }

 private:
  void enqueue(size_t index, const WorkSize& local, const Launch& launch, int32_t round) const {
    const Stage& stage = stages_[index];
    Program::Arguments arguments{.round = round, .maps = stage.maps};
    for (size_t i = 0; i < stage.slots.size(); ++i) {
      if (!stage.slots[i]) continue;
      const auto [id, offset] = *stage.slots[i];
      arguments.tensors[i] = id == Slot::kWorkspace ? launch.workspace : launch.tensors[id];
      arguments.tensors[i].offset += offset;
    }
    programs_[index]->launch(arguments, stage.range, local, launch.queue);
  }

  const GpuDevice& device_;
  std::vector<Stage> stages_;
  std::vector<std::shared_ptr<const Program>> programs_;
  Range repeated_;
  int64_t rounds_, workspace_;
  std::optional<Packing> packing_;
  std::string format_;
  int64_t b_bytes_;
};

}  // namespace

std::unique_ptr<StagedKernel> make_kernel(const GpuDevice& device, const Recipe& recipe) {
  return std::make_unique<RecipeKernel>(device, recipe);
}

}  // namespace hone::impl::gpu
