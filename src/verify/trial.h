// One set of private tensors on which kernels are run and judged.
#pragma once

#include <array>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/cache.h"
#include "verify/compare.h"
#include "verify/guarded.h"
#include "verify/miniature.h"
#include "verify/test_data.h"

namespace hone::impl {

// B in the form that some kernels read.
struct PackedConstant {
  std::string format;
  Guarded memory;
  uint64_t checksum = 0;
};

// Whole data lies at the least alignment that the problem permits, with C in D's place. Extreme data has C there too.
// The other kinds lie at aligned addresses.
class Trial {
 public:
  Trial(const Device& device, const Problem& problem, DataKind kind, Cache* hashes);

  // Null unless B is constant. Recent ones are kept, as many kernels share a format.
  std::shared_ptr<PackedConstant> constant_for(const Kernel& kernel);
  Launch launch(const PackedConstant* constant, const Guarded& workspace) const;
  // Runs the kernel once. Its exceptions pass through. An exact match is demanded only where the data permits one.
  Verdict judge(const Kernel& kernel, Match match, Guarded& workspace);

 private:
  void fill_input(int64_t uid);
  void prepare_outputs();
  std::string find_damage(PackedConstant* constant, const Guarded& workspace);
  void compute_expected();
  Verdict judge_outputs(Match match);

  const Device& device_;
  const Problem problem_;
  const TestData data_;
  const DataKind kind_;
  const bool c_in_d_;
  const std::optional<Miniature> miniature_;
  const std::byte poison_;
  Cache* const hashes_;
  const std::string hash_key_;
  UidMap<std::optional<Guarded>> tensors_;
  UidMap<uint64_t> checksums_{};
  UidMap<std::vector<std::byte>> miniature_tensors_;
  std::optional<UidMap<std::unique_ptr<std::byte[]>>> expected_;
  std::list<std::shared_ptr<PackedConstant>> constants_;  // The most recently used first.
};

}  // namespace hone::impl
