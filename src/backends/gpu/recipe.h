// A candidate as a list of stages: kernels that run one after the other, and hand over through the workspace.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/gpu/kernel_source.h"
#include "backends/gpu/nest.h"
#include "backends/gpu/tensor_map.h"
#include "backends/gpu/traits.h"
#include "backends/toom_cook.h"

namespace hone::impl::gpu {

// A kernel, and how it cuts up a nest.
struct Method {
  std::string_view kernel;  // Its source.
  // Of a work-item's tile; or of a work-group's, if that has a fixed number of `items`.
  int64_t rows = 1, columns = 1;
  int64_t width = 1;  // Of a vector.
  int64_t depth = 1;  // The terms that it takes at a time.
  int64_t items = 0;
  int64_t splits = 1;  // The runs into which each sum is cut. A further stage adds them up.
  std::string macros = {};
  int64_t shared_bytes = 0;  // That are given at launch, and not declared.
  // If set, the work-groups stand in one line, and find their tiles by themselves: this many, or one for each tile.
  // Without a fixed number of `items`, it is the work-items that stand in a line.
  static constexpr int64_t kForEachTile = -1;
  int64_t groups = 0;
  std::vector<TensorMap> maps = {};  // Further parameters of the kernel.
  std::string_view prelude = {};     // Source that it shares with other kernels, and that needs common.cl.
};

// The terms in each run of a sum that is cut into at most `splits` runs.
int64_t run_length(const Sizes& sizes, int64_t splits);

inline std::string kernel_name(std::string_view kind) { return "hone_" + std::string(kind); }

struct Stage {
  std::string kind, id;  // The id is empty if the local size is fixed.
  std::string macros;
  std::string_view kernel;
  WorkSize range, local;
  int64_t shared_bytes;
  std::array<std::optional<Slot>, kArgumentCount> slots;
  std::string_view common = "common.cl";  // The file that comes before the kernel.
  std::vector<TensorMap> maps = {};
  std::string_view prelude = {};
};

// How a constant B is brought into the form that the stages read: copied, or transformed as transform.cl does.
struct Packing {
  Nest nest;
  std::optional<Matrix> transform;
  int64_t bytes;
  std::optional<int64_t> given_at = {};  // Where a copy of B as it was given follows, if one does.
};

class Recipe {
 public:
  Recipe(const Problem& problem, const Traits& traits) : problem_(problem), traits_(traits) {}

  const Problem& problem() const { return problem_; }
  const Traits& traits() const { return traits_; }

  Slot reserve(int64_t bytes);
  // A part of the workspace, which holds an element for each step of these loops.
  Operand scratch(Type type, const Nest& nest, const Loops& order);
  // Also adds what must follow: the join of a split sum.
  void add(std::string_view kind, const Nest& nest, const Method& method);
  // The same, for a method that depends on where the sums go, which for a split sum is the workspace.
  void add(std::string_view kind, Nest nest, int64_t splits, const std::function<Method(const Nest&)>& method_for);
  // The same, for a nest with no B.
  void add_sum(std::string_view kind, const Nest& nest, int64_t splits = 1);
  void add_transform(std::string_view kind, const Nest& nest, const Matrix& matrix);
  // Copies the B of `product` into panels of this many columns, or for 0 into whole columns, and makes it read those.
  // With a transform, the taps of `source` go in and the points of `product` come out.
  void pack_b(Nest& product, int64_t panel, const Nest* source = nullptr, const Matrix* transform = nullptr);
  // Where B can be read as the caller gave it, even after pack_b().
  Slot given_b();
  // The stages added between these two calls run `times` times.
  void begin_rounds() { repeated.begin = std::ssize(stages); }
  void end_rounds(int64_t times);
  // Adds the stages that write REDUCED, if the problem has it. Call it last.
  void add_totals();

  // As Family::constant_format().
  std::string constant_format() const;

  std::vector<Stage> stages;
  Range repeated;
  int64_t rounds = 1;
  int64_t workspace = 0;
  std::optional<Packing> packing;

 private:
  int64_t width_for(const Nest& nest) const;
  void add_stage(std::string_view kind, const Nest& nest, const Method& method, int64_t run);

  const Problem& problem_;
  const Traits& traits_;
  std::optional<Slot> unrounded_;
};

}  // namespace hone::impl::gpu
