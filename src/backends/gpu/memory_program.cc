#include "backends/gpu/memory_program.h"

#include <algorithm>
#include <bit>

#include "backends/gpu/macros.h"

namespace hone::impl::gpu {
namespace {

// Enough work-items to keep a GPU's memory busy, and few enough that all run at once.
constexpr int64_t kMemoryItems = 128, kGroupsInUnit = 8;
using NamedType = std::pair<std::string_view, Type>;
constexpr std::array<NamedType, 7> kComparable{{{"F64", Type::f64},
                                                {"F32", Type::f32},
                                                {"F16", Type::f16},
                                                {"BF16", Type::bf16},
                                                {"S32", Type::s32},
                                                {"S8", Type::s8},
                                                {"U8", Type::u8}}};

// These three are as memory.cl has them. The numbers start with its COUNT.
enum MemoryMethod { kFill, kCopy, kChecksum, kCompare, kCompareNan };
using MemoryNumbers = std::array<uint64_t, 6>;
struct GroupResult {
  uint64_t total;
  int64_t first_wrong;
  uint64_t in_gaps;
  double squares, wanted_squares;
};

class MemoryProgram final : public MemoryKernels {
 public:
  explicit MemoryProgram(const GpuDevice& device)
      : device_(device),
        items_(device.traits().is_cpu ? 1 : std::min(kMemoryItems, device.traits().most_items)),
        most_groups_(kGroupsInUnit * device.traits().units),
        program_(device.program_for(memory_stage(device.traits(), items_))),
        results_(device, most_groups_ * sizeof(GroupResult)) {
    while (items_ > 1 && size_t(items_) > program_->most_items()) {
      items_ /= 2;
      program_ = device.program_for(memory_stage(device.traits(), items_));
    }
  }

  void fill(Address to, size_t bytes, std::byte value) const override {
    enqueue(kFill, to, to, {bytes, std::to_integer<uint64_t>(value)});
  }

  void copy(Address to, Address from, size_t bytes) const override { enqueue(kCopy, to, from, {bytes}); }

  void read(Address from, size_t bytes) const override {
    const std::lock_guard lock(results_mutex_);
    enqueue(kChecksum, from, from, {bytes});
  }

  uint64_t checksum(Address from, size_t bytes) const override {
    uint64_t total = 0;
    for (const GroupResult& result : results_of(kChecksum, from, from, {bytes})) total += result.total;
    return total;
  }

  bool can_compare(Type type) const override {
    return device_.traits().doubles && std::ranges::count(kComparable, stored_as(type), &NamedType::second) > 0;
  }

  Differences compare(const PitchedArray& array, Address got, Address wanted, Allowance allowance) const override {
    const MemoryNumbers numbers{uint64_t(array.span),
                                uint64_t(stored_as(array.type)),
                                uint64_t(array.length),
                                uint64_t(array.pitch),
                                std::bit_cast<uint64_t>(allowance.absolute),
                                std::bit_cast<uint64_t>(allowance.relative)};
    Differences all;
    for (const GroupResult& result : results_of(allowance.only_nan ? kCompareNan : kCompare, got, wanted, numbers))
      all.add({result.squares, result.wanted_squares, int64_t(result.total), result.first_wrong, result.in_gaps != 0});
    return all;
  }

 private:
  // Returns the number of work-groups.
  size_t enqueue(MemoryMethod method, Address to, Address from, const MemoryNumbers& numbers) const {
    constexpr int64_t kLeastInGroup = 16 << 10;
    const auto groups = size_t(std::clamp<int64_t>(int64_t(numbers[0]) / kLeastInGroup, 1, most_groups_));
    Program::Arguments arguments{{to, from, Address{results_.data(), groups}}, method};
    for (size_t i = 0; i < numbers.size(); ++i) arguments.tensors.at(3 + i).offset = numbers[i];
    program_->launch(arguments, {groups * size_t(items_), 1, 1}, {size_t(items_), 1, 1}, nullptr);
    return groups;
  }

  std::vector<GroupResult> results_of(MemoryMethod method, Address to, Address from,
                                      const MemoryNumbers& numbers) const {
    const std::lock_guard lock(results_mutex_);
    std::vector<GroupResult> results(enqueue(method, to, from, numbers));
    device_.download(results.data(), {results_.data()}, results.size() * sizeof(GroupResult));
    return results;
  }

  const GpuDevice& device_;
  int64_t items_;
  const int64_t most_groups_;
  std::shared_ptr<const Program> program_;
  const Buffer results_;  // One for each work-group.
  mutable std::mutex results_mutex_;
};

}  // namespace

Stage memory_stage(const Traits& traits, int64_t items) {
  Stage stage{};
  stage.kind = "memory";
  stage.kernel = kernel_source("memory.cl");
  stage.common = "primitive.cl";
  stage.range = {size_t(kGroupsInUnit * traits.units * items), 1, 1};
  stage.local = {size_t(items), 1, 1};
  stage.macros = index_macros(false) + define("NAME", kernel_name(stage.kind)) + define("WIDTH", 1) +
                 define("ITEMS", items) + define("RANGE_0", stage.range[0]) + define("RANGE_1", 1) +
                 define("IS_CPU", traits.is_cpu) + define("HAS_DOUBLES", traits.doubles) +
                 define("Wide", traits.doubles ? "double" : "ulong") + define("FILL", int{kFill}) +
                 define("COPY", int{kCopy}) + define("CHECKSUM", int{kChecksum}) + define("COMPARE", int{kCompare});
  for (const auto& [macro, type] : kComparable) stage.macros += define(macro, int(type));
  return stage;
}

std::unique_ptr<MemoryKernels> make_memory_kernels(const GpuDevice& device) {
  return std::make_unique<MemoryProgram>(device);
}

}  // namespace hone::impl::gpu
