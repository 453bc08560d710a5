// The engine `flash`: attention in tiles, with a running softmax, so that no matrix of scores is ever stored.
#include <algorithm>
#include <array>
#include <vector>

#include "backends/cpu/engines/attention/flash.h"
#include "backends/cpu/engines/attention/panel_walk.h"
#include "backends/cpu/engines/attention/row_walk.h"
#include "backends/cpu/engines/cost.h"

namespace hone::impl::cpu {
namespace {

// What lies along the lanes of a vector.
constexpr std::array<std::string_view, 2> kFlashLanesNames{"queries", "features"};
constexpr std::array<std::string_view, 3> kFlashPrefetchNames{"none", "values", "both"};
constexpr int64_t kMostSplits = 64;

template <class T, class Walk>
class FlashKernel final : public CpuKernel {
 public:
  FlashKernel(const AttentionLayout& layout, const FlashBlocking& blocking, Isa isa, const Team& team)
      : CpuKernel(team.limited_to(blocking.threads)),
        layout_(layout),
        blocking_(blocking),
        walk_(layout_, blocking_, isa),
        merging_(row_kernels<T>(isa, kTypeOf<T>)),
        movers_(movers(isa)),
        partial_pitch_(Partials<T>::pitch_for(layout.shape.value_features)),
        scratch_pitch_(round_up(std::max<int64_t>(walk_.scratch_bytes(), partial_pitch_ * sizeof(T)), kCacheLine) +
                       (blocking.threads > 1 ? kPrefetchGap : 0)) {}

  // Attention has no constant.
  std::string constant_format() const override { return std::string(kPlainFormat); }
  size_t constant_size(int64_t /*uid*/) const override { return 0; }
  void pack_b(const std::byte* /*b*/, std::byte* /*packed*/) const override {}

  size_t workspace_size() const override {
    if (blocking_.tasks == 0) return 0;
    const int64_t partials = blocking_.splits > 1 ? layout_.groups() * blocking_.rows * blocking_.splits : 0;
    return blocking_.threads * scratch_pitch_ + partials * partial_pitch_ * sizeof(T);
  }

  void run_on(const Launch& launch, const Team& team) const override {
    if (blocking_.tasks == 0) return write_empty_sums(launch);
    const int64_t splits = blocking_.splits, blocks = blocking_.row_blocks;
    const auto scratch_of = [&](int64_t worker) { return launch.workspace.pointer() + worker * scratch_pitch_; };
    team.for_each(blocking_.tasks, [&](int64_t task, int64_t worker) {
      const int64_t index = task / splits / blocks, following = std::min(task + 1, blocking_.tasks - 1);
      const HeadGroup group(layout_, launch, index), next_group(layout_, launch, following / splits / blocks);
      const Partials<T> partials = splits > 1 ? partials_of(launch, index, task % splits) : Partials<T>{};
      const FlashTask<T> next{next_group, panels_of(following), keys_of(following), nullptr, nullptr};
      walk_.run({group, panels_of(task), keys_of(task), scratch_of(worker), splits > 1 ? &partials : nullptr,
                 following != task ? &next : nullptr});
    });
    if (splits == 1) return;
    // A few rows are merged sooner than other threads could be told to.
    constexpr int64_t kRowsInATask = 64;
    const int64_t rows = layout_.groups() * blocking_.rows;
    team.for_each(ceil_div(rows, kRowsInATask), [&](int64_t task, int64_t worker) {
      const Range own = block_of(rows, kRowsInATask, task);
      for (int64_t row = own.begin; row < own.end; ++row)
        merge(launch, row / blocking_.rows, row % blocking_.rows, reinterpret_cast<T*>(scratch_of(worker)));
    });
  }

 private:
  // The last queries of a causal head take longest, so they go first.
  Range panels_of(int64_t task) const {
    return blocking_.panels_of(blocking_.row_blocks - 1 - task / blocking_.splits % blocking_.row_blocks);
  }
  Range keys_of(int64_t task) const { return share_of(layout_.keys(), blocking_.splits, task % blocking_.splits); }

  void write_empty_sums(const Launch& launch) const {
    for (int64_t index = 0; layout_.rows() > 0 && index < layout_.groups(); ++index) {
      const HeadGroup group(layout_, launch, index);
      group.for_each_row({0, layout_.rows()},
                         [&](QueryPlace place, int64_t /*row*/) { layout_.write_zeros(group.d(place)); });
    }
  }

  // The splits of a row lie next to each other.
  Partials<T> partials_of(const Launch& launch, int64_t group, int64_t split) const {
    T* const all = reinterpret_cast<T*>(launch.workspace.pointer() + blocking_.threads * scratch_pitch_);
    const int64_t row_pitch = blocking_.splits * partial_pitch_;
    return {{all + group * blocking_.rows * row_pitch + split * partial_pitch_, row_pitch},
            layout_.shape.value_features};
  }

  // This is attention once more: the highest score of each split is a score, and its sums are a value.
  void merge(const Launch& launch, int64_t index, int64_t row, T* sums) const {
    const int64_t splits = blocking_.splits, features = layout_.shape.value_features;
    const Partials<T> parts{{partials_of(launch, index, 0).sums[row], partial_pitch_}, features};
    std::array<T, kMostSplits> weights;
    for (int64_t split = 0; split < splits; ++split) weights[split] = parts.highest(split);
    T highest = kNoScore<T>, unused = 0, total = 0;
    const T factor = merging_.weigh(splits, weights.data(), highest, unused);
    for (int64_t split = 0; split < splits; ++split) total += weights[split] * parts.total(split);
    std::fill_n(sums, partial_pitch_, 0);
    merging_.gather(
        {reinterpret_cast<const std::byte*>(parts.sums.data), partial_pitch_ * int64_t{sizeof(T)}, splits, features},
        {}, 1, {weights.data(), 0}, &factor, {sums, 0});
    const HeadGroup group(layout_, launch, index);
    write_result(layout_, merging_, movers_, sums, total, group.d(group.place_of(row)));
  }

  const AttentionLayout layout_;
  const FlashBlocking blocking_;
  const Walk walk_;
  const RowKernels<T>& merging_;
  const Movers& movers_;
  const int64_t partial_pitch_, scratch_pitch_;
};

template <class T>
class FlashFamily final : public Family {
 public:
  FlashFamily(const Problem& problem, const Machine& machine, const Team& team)
      : layout_(problem), machine_(machine), team_(team), set_(panel_kernels<T>(machine.isa)), space_(knobs(problem)) {}

  const KnobSpace& space() const override { return space_; }

  std::optional<double> estimate(const Config& config, bool /*cold_constants*/) const override {
    return flash_cycles(machine_, layout_, blocking_of(config)) / kCyclesPerSecond;
  }

  Description describe(const Config& config) const override {
    const FlashBlocking b = blocking_of(config);
    return {int64_t(b.panels), b.panel_count,     b.row_blocks, b.splits,
            b.key_block,       int64_t(b.copies), b.threads,    int64_t(b.prefetch)};
  }

  std::unique_ptr<Kernel> build(const Config& config) const override {
    const FlashBlocking b = blocking_of(config);
    if (b.panels) return std::make_unique<FlashKernel<T, PanelWalk<T>>>(layout_, b, machine_.isa, team_);
    return std::make_unique<FlashKernel<T, RowWalk<T>>>(layout_, b, machine_.isa, team_);
  }

 private:
  FlashBlocking blocking_of(const Config& config) const { return {layout_, set_.lanes, config}; }

  std::vector<Knob> knobs(const Problem& problem) const {
    constexpr int64_t kFewRows = 32, kTasksPerThread = 4;
    const int64_t rows = std::max<int64_t>(layout_.rows(), 1), keys = std::max<int64_t>(layout_.keys(), 1);
    // Each list ends with its first value that takes everything.
    const auto enough_for = [](int64_t all, std::vector<int64_t> values) {
      const auto last = std::ranges::lower_bound(values, all);
      if (last != values.end()) values.erase(last + 1, values.end());
      return values;
    };
    std::vector<int64_t> widths{1, 2, 3, set_.most_vectors}, splits{1};
    // Only a lack of other tasks repays splitting the keys, so the partial results stay small.
    const int64_t tasks = std::max<int64_t>(layout_.groups(), 1) * ceil_div(rows, kFewRows);
    while (machine_.threads > 1 && tasks * splits.back() < kTasksPerThread * machine_.threads &&
           2 * splits.back() <= std::min(kMostSplits, keys / FlashBlocking::kKeyUnit))
      splits.push_back(2 * splits.back());
    // Several rows read V in narrow strips, which the hardware does not prefetch well. The first value is the default.
    std::vector<int64_t> prefetches{rows >= 4 && rows <= kFewRows ? 1 : 0};
    if (rows <= kFewRows) prefetches.insert(prefetches.end(), {0, 1, 2});
    return {{"lanes", {0, rows <= kFewRows ? 1 : 0}, kFlashLanesNames},
            {"width", enough_for(ceil_div(rows, set_.lanes), widths)},
            {"rows", enough_for(rows, {32, 64, 128, 256, 512})},
            {"keys", enough_for(keys, {24, 48, 96, 192, 384})},
            {.name = "splits", .values = splits, .shown = Knob::unless_first},
            {"copy", {0, layout_.k.type == kTypeOf<T> && rows > set_.lanes ? 1 : 0}},
            {"threads", thread_counts(machine_, problem.flops() / double(set_.lanes))},
            {.name = "prefetch", .values = prefetches, .labels = kFlashPrefetchNames, .refines = true}};
  }

  const AttentionLayout layout_;
  const Machine& machine_;
  const Team team_;
  const PanelKernelSet<T>& set_;
  const KnobSpace space_;
};

class FlashEngine final : public Engine {
 public:
  FlashEngine(Machine machine, const Team& team) : machine_(std::move(machine)), team_(team) {}

  const EngineInfo& info() const override { return info_; }

  std::unique_ptr<Family> family(const Problem& problem) const override {
    if (!problem.is_attention()) return nullptr;
    return with_sum_type(problem, [&](auto sum) -> std::unique_ptr<Family> {
      return std::make_unique<FlashFamily<decltype(sum)>>(problem, machine_, team_);
    });
  }

 private:
  const Machine machine_;
  const Team team_;
  const EngineInfo info_{"flash", "attention in tiles with a running softmax, which stores no matrix of scores", "1"};
};

}  // namespace

std::vector<std::unique_ptr<Engine>> make_attention_engines(const Machine& machine, const Team& team) {
  std::vector<std::unique_ptr<Engine>> engines;
  engines.push_back(std::make_unique<FlashEngine>(machine, team));
  return engines;
}

}  // namespace hone::impl::cpu
