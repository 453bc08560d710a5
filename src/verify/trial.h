// One set of private tensors on which kernels are run and judged.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/cache.h"
#include "verify/expected_output.h"
#include "verify/miniature.h"
#include "verify/test_data.h"

namespace hone::impl {

// All the constants of a problem, packed in one format.
struct PackedConstant {
  struct Packed {
    Guarded memory;
    uint64_t checksum = 0;
  };

  std::string format;
  std::map<int64_t, Packed> tensors;  // By uid.

  size_t bytes() const;
};

// The kind of data also decides where the tensors lie. With whole numbers they have the least alignment that the
// problem permits, and otherwise they are fully aligned. With whole numbers and with extreme data, an output that may
// take the memory of an input does so, as D does that of C.
class Trial {
 public:
  Trial(const Device& device, const Problem& problem, DataKind kind, Cache* hashes);

  // Null if the problem has no constant. Recent results are kept, as many kernels share a format.
  std::shared_ptr<PackedConstant> constant_for(const Kernel& kernel);
  Launch launch(const PackedConstant* constant, const Guarded& workspace) const;
  // Runs the kernel once. Its exceptions pass through. An exact match is demanded only where the data permits one.
  Verdict judge(const Kernel& kernel, Match match, Guarded& workspace, Notes notes = 0);
  // Runs the reference now, unless a stored hash may spare it. Otherwise the first judge() does.
  void prepare();

 private:
  // The output in whose memory this input lies in a launch, or null.
  const TensorEntry* output_holding(int64_t input) const;
  void fill_input(int64_t uid);
  void prepare_outputs();
  std::string find_damage(PackedConstant* constant, const Guarded& workspace);
  // One CRC-32 of all the outputs, which `data_of` gives by uid.
  std::string hash_of_outputs(const std::function<const std::byte*(int64_t)>& data_of) const;
  bool matches_stored_hash() const;
  void compute_expected();
  Verdict compare_outputs(Match match, Notes notes) const;
  Verdict judge_outputs(Match match, Notes notes);
  std::string circumstances() const;

  const Device& device_;
  const Problem problem_;
  const TensorTable table_;
  const TestData data_;
  const DataKind kind_;
  const bool in_place_;
  const std::optional<Miniature> miniature_;
  const std::byte poison_;
  Cache* const hashes_;
  const std::string hash_key_;
  UidMap<std::optional<Guarded>> tensors_;
  UidMap<uint64_t> checksums_{};
  UidMap<std::vector<std::byte>> miniature_tensors_;
  // By uid. The first are for kernels with `expected_for_`, which is kInt8 or 0, and the second for the others.
  std::optional<std::map<int64_t, ExpectedOutput>> expected_, other_expected_;
  Notes expected_for_ = 0;
  std::list<std::shared_ptr<PackedConstant>> constants_;  // The most recently used first.
};

}  // namespace hone::impl
