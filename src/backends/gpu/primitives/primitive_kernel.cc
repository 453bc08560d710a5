// Compiles and launches the stages of a primitive.
#include <algorithm>
#include <bit>

#include "backends/gpu/gpu_device.h"
#include "backends/gpu/primitives/primitive_recipe.h"

namespace hone::impl::gpu {
namespace {

// Enough to fill a GPU's unit with a few work-groups, and few enough that the tree of a team stays shallow.
constexpr int64_t kPrimitiveItems = 256;

using Programs = std::vector<std::shared_ptr<const Program>>;

class GpuPrimitiveKernel final : public PrimitiveKernel {
 public:
  GpuPrimitiveKernel(const GpuDevice& device, PrimitiveRecipe recipe, Programs programs)
      : device_(device),
        stages_(std::move(recipe.stages)),
        programs_(std::move(programs)),
        workspace_(recipe.workspace) {
    if (recipe.table.empty()) return;
    table_ = Buffer(device, recipe.table.size());
    device.upload({table_.data()}, recipe.table.data(), recipe.table.size());
  }

  size_t workspace_size() const override { return workspace_; }
  void run(const Launch& launch) const override { enqueue(launch, 0); }

  void prepare() const override {
    enqueue({}, -1);
    device_.synchronize();
    for (size_t i = 0; i < stages_.size(); ++i) device_.keep(stages_[i], *programs_[i]);
  }

 private:
  void enqueue(const Launch& launch, int32_t round) const {
    for (size_t index = 0; index < stages_.size(); ++index) {
      const Stage& stage = stages_[index];
      Program::Arguments arguments{.round = round};
      for (size_t i = 0; i < stage.slots.size(); ++i) {
        if (!stage.slots[i]) continue;
        const auto [id, offset] = *stage.slots[i];
        arguments.tensors[i] = id == kPartialsUid ? launch.workspace
                               : id == kTableUid  ? Address{table_.data()}
                                                  : launch.tensors[id];
        arguments.tensors[i].offset += offset;
      }
      programs_[index]->launch(arguments, stage.range, stage.local, launch.queue);
    }
  }

  const GpuDevice& device_;
  std::vector<Stage> stages_;
  Programs programs_;
  int64_t workspace_;
  Buffer table_;
};

}  // namespace

std::unique_ptr<Kernel> GpuDevice::build(const Primitive& primitive) const {
  // A compiled kernel may have registers for fewer work-items than the device permits. It is then written again.
  for (int64_t items = std::min(kPrimitiveItems, traits_.most_items);;) {
    PrimitiveRecipe recipe(primitive, traits_, int64_t(std::bit_floor(uint64_t(items))));
    Programs programs;
    for (const Stage& stage : recipe.stages) {
      auto program = program_for(stage);
      if (const size_t most = std::max<size_t>(program->most_items(), 1); stage.local[0] > most) {
        items = int64_t(most);
        break;
      }
      programs.push_back(std::move(program));
    }
    if (programs.size() == recipe.stages.size())
      return std::make_unique<GpuPrimitiveKernel>(*this, std::move(recipe), std::move(programs));
  }
}

}  // namespace hone::impl::gpu
