// Gives a kernel's stages their local sizes: those that the store has, or those that a search finds.
#pragma once

#include <functional>

#include "engine/built.h"
#include "plan/context.h"
#include "store/local_size_table.h"
#include "tune/measure/builder.h"

namespace hone::impl {

// One local size for each stage.
Built resized(const Built& built, std::span<const WorkSize> sizes);

class StageTuner {
 public:
  StageTuner(Context& context, const Options& options)
      : device_(*context.device), options_(options), table_(context.store, device_.fingerprint()) {}

  // Those that this device lacks come from the `lender`, if there is one.
  Built with_stored_sizes(const Built& built, const LocalSizeTable* lender = nullptr) const;
  // Whether the options leave nothing to search.
  bool is_settled(const Kernel& kernel) const;
  // Searches, and stores the sizes once the kernel has passed its check with them. Returns them, if it has.
  std::optional<std::vector<WorkSize>> tune(const std::string& tag, const Kernel& kernel, Builder& builder,
                                            const std::function<bool()>& stop) const;
  // For a stage of the caller's own, which there is no way to check. In mode=cached too, a miss is searched.
  WorkSize size_for(const StageShape& stage, const std::function<double(const WorkSize&)>& time,
                    const std::function<bool()>& interrupted = {}) const;

 private:
  bool is_wanted(const StageShape& stage) const;
  LocalSizeChoice start_of(const StageShape& stage) const;

  const Device& device_;
  const Options options_;
  const LocalSizeTable table_;
};

}  // namespace hone::impl
