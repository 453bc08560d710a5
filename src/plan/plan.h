// A problem with its chosen kernel and its packed constants, ready to execute or to be reshaped.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/built.h"
#include "plan/bindings.h"
#include "plan/context.h"
#include "tune/measure/measurement.h"
#include "tune/search/catalogue.h"

namespace hone::impl {

enum class Source { tuned, stored, heuristic, tag, borrowed, nearest, neighbour };
inline std::string_view name(Source source) {
  return std::array{"tuned", "stored", "heuristic", "tag", "borrowed", "nearest", "neighbour"}.at(
      static_cast<size_t>(source));
}

class Plan;

// Makes the plans for the sizes of a range. Threads may use it at once.
class Reshaper {
 public:
  virtual ~Reshaper() = default;
  // It has the ranges.
  virtual const Problem& problem() const = 0;
  // The sizes that tuning measures, the smallest first.
  virtual std::vector<RuntimeSizes> sample_sizes() const = 0;
  // Enough for every size, or 0 if a range is open.
  virtual size_t workspace_size() const = 0;
  // Its kernel reads the range's format.
  virtual Plan plan_for(const RuntimeSizes& sizes) const = 0;
};

class Plan {
 public:
  // The measurement's time is 0 if the candidate was never timed.
  Plan(std::shared_ptr<Context> context, const Problem& problem, const Built& built, Measurement measurement,
       Source source, Denormals denormals);
  // A plan with ranges. It takes its tag and its time from the plan for one of its sizes, whose kernel packs the
  // constants.
  Plan(Plan typical, std::shared_ptr<const Reshaper> reshaper);
  // For `problem`, whose B is constant, from a plan for the same problem that packs B in each run.
  Plan(Plan repacking, const Problem& problem);
  Plan(Plan&&) = default;
  ~Plan();

  const Problem& problem() const { return problem_; }
  const Kernel& kernel() const { return *kernel_; }
  const Measurement& measurement() const { return measurement_; }
  Source source() const { return source_; }
  Denormals denormals() const { return denormals_; }
  // The tag, then key=value words.
  const std::string& description() const { return description_; }
  size_t workspace_size() const { return measurement_.workspace; }
  const std::string& full_tag() const { return full_tag_; }
  const PackedFormat& format() const { return constants_->format; }

  // The plan for one size, which shares this plan's constants from now on.
  Plan reshape(const RuntimeSizes& sizes) const;
  Plan reshape(std::string_view sizes) const;
  // The same for the size of `sized`, which was reshaped from a twin of this plan. It takes that kernel.
  Plan reshape_as(const Plan& sized) const;
  // Those of its range that tuning measures, or its only size.
  std::vector<RuntimeSizes> sample_sizes() const;
  // The size that its tag and its time belong to.
  const RuntimeSizes& typical_sizes() const { return typical_sizes_; }

  void set_constant(int64_t uid, const void* host_data);
  bool share_constant(const Plan& other);
  size_t constant_size() const;
  // The same plan with constants of its own, which are not set.
  Plan twin() const;
  void execute(std::span<const hone_binding> bindings, void* workspace, void* queue = nullptr) const;
  // For a launch whose tensors and workspace are known to be right. It fills in the constants and the denormals.
  void run(Launch& launch) const;

 private:
  struct Constants {
    struct Packed {
      int64_t uid;
      std::shared_ptr<const Buffer> memory;  // Null until it is set.
    };
    PackedFormat format;
    std::vector<Packed> packed;

    bool are_set() const;
  };

  Plan(const Plan&) = default;
  void describe();
  void require_own_constants() const;

  std::shared_ptr<Context> context_;  // First, so that it outlives what it lent.
  Problem problem_;
  RuntimeSizes typical_sizes_;
  std::shared_ptr<const Kernel> kernel_;
  Measurement measurement_;
  Source source_;
  Denormals denormals_;
  std::string full_tag_, description_;
  BindingRules rules_;
  std::shared_ptr<Constants> constants_;  // One for a plan and all that were reshaped from it.
  std::shared_ptr<const Reshaper> reshaper_;
  bool reshaped_ = false;
};

}  // namespace hone::impl
