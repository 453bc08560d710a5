// A kernel that runs as several launches, each with a local work size that is tuned apart from its tag.
//
// Local sizes are tuned for the winner's stages alone (plan/stages.h), and are stored under each stage's id, such as
// gemm_f32_3136_64_576_1_6x64_5f0c2a1e. Stages that differ only in their epilogue have one id, so problems share their
// sizes. A stage that uses local memory has no id, as its work-group is a knob.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/engine.h"

namespace hone::impl {

using WorkSize = std::array<size_t, 3>;
// As a local size.
constexpr WorkSize kDriversChoice{};
constexpr size_t items_in(const WorkSize& size) { return size[0] * size[1] * size[2]; }

inline constexpr std::array<std::string_view, 10> kStageKinds{
    "im2col",          "gemm", "col2im", "depthwise", "winograd_input", "winograd_filter",
    "winograd_output", "pack", "join",   "totals"};

struct StageShape {
  std::string kind;
  std::string id;  // Equal for stages that behave alike. A stage without one keeps its local size.
  WorkSize range, local;
  WorkSize most_sizes;
  size_t most_items;
  bool ragged = true;  // Whether a local size need not divide the range.

  bool permits(const WorkSize& size) const {
    bool fits = true;
    for (size_t i = 0; i < size.size(); ++i)
      fits = fits && size[i] > 0 && size[i] <= most_sizes[i] && (ragged || range[i] % size[i] == 0);
    return size == kDriversChoice || (fits && items_in(size) <= most_items);
  }
};

class StagedKernel : public Kernel {
 public:
  virtual std::vector<StageShape> stages() const = 0;
  // For timing. The workspace holds what a whole run left there.
  virtual void run_stage(size_t stage, const WorkSize& local, const Launch& launch) const = 0;
  // One size for each stage.
  virtual std::unique_ptr<StagedKernel> with_local_sizes(std::span<const WorkSize> sizes) const = 0;
};

}  // namespace hone::impl
