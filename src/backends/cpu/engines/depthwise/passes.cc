#include "backends/cpu/engines/depthwise/passes.h"

#include <cstring>

#include "backends/cpu/engines/depthwise/strip_walk.h"
#include "backends/cpu/microkernels/movers.h"

namespace hone::impl::cpu {
namespace {

// Where the weights lie once they are packed: [vector][line][channel][tap][lane].
class PackedLanes {
 public:
  PackedLanes(const Correlation& c, const StripBlocking& blocking)
      : lanes_(blocking.lanes),
        vector_groups_(blocking.vector_groups),
        groups_(c.groups),
        features_(c.features),
        b_group_(c.b_group),
        in_row_(c.channels * lanes_) {
    const int64_t taps = c.axes[kX].taps;
    for (int64_t pass = 0; pass < c.channels; ++pass) {
      for (int64_t lane = 0; lane < lanes_; ++lane) {
        const bool rotated = c.channels == c.features;
        const int64_t f = lane % c.features, feature = rotated ? (f + c.features - 1 - pass) % c.features : f;
        in_row_[pass * lanes_ + lane] =
            lane / c.features * c.b_group + (rotated ? f : pass) * c.b_channel + feature * c.b_feature;
      }
    }
    for (int64_t first = 0; first < c.taps(); first += taps) {
      for (int64_t pass = 0; pass < c.channels; ++pass) {
        for (int64_t tap = 0; tap < taps; ++tap) rows_.push_back({c.b_offset(first + tap), pass});
      }
    }
  }

  int64_t vector_elements() const { return std::ssize(rows_) * lanes_; }

  // Calls visit(place when packed, place in B) for each weight of these vectors.
  template <class Visit>
  void for_each(Range vectors, const Visit& visit) const {
    for (int64_t vector = vectors.begin; vector < vectors.end; ++vector) {
      const Range groups = block_of(groups_, vector_groups_, vector);
      const int64_t count = groups.size() * features_;
      int64_t packed = vector * vector_elements();
      for (const auto& [tap, pass] : rows_) {
        const int64_t start = groups.begin * b_group_ + tap, *in_row = &in_row_[pass * lanes_];
        for (int64_t lane = 0; lane < count; ++lane) visit(packed + lane, start + in_row[lane]);
        packed += lanes_;
      }
    }
  }

 private:
  struct Row {
    int64_t tap, pass;  // The first is the tap's offset in B.
  };

  const int64_t lanes_, vector_groups_, groups_, features_, b_group_;
  std::vector<int64_t> in_row_;  // [pass][lane]
  std::vector<Row> rows_;
};

class StripPass final : public Pass {
 public:
  StripPass(const Setting& setting, const Correlation& c, const Config& config)
      : walk_(setting, c, config), packed_(c, walk_.blocking()), word_(word_bytes(setting.arithmetic)) {
    needs_ = {.threads = config[kDepthwiseThreads],
              .packed = walk_.blocking().vectors * packed_.vector_elements() * word_,
              .scratch = walk_.scratch_bytes(),
              .total_rows = walk_.blocking().column_blocks};
  }

  void pack(const std::byte* b, std::byte* packed, const Resources& resources) const override {
    constexpr int64_t kBytesOfATask = 8 << 10;  // Fewer are packed sooner than a helper starts.
    const int64_t vectors = walk_.blocking().vectors, tasks = std::min(vectors, ceil_div(needs_.packed, kBytesOfATask));
    resources.team.for_each(tasks, [&](int64_t task, int64_t /*worker*/) {
      const Range own = share_of(vectors, tasks, task);
      word_ == 4 ? pack_vectors<float>(b, packed, own) : pack_vectors<double>(b, packed, own);
    });
  }

  void run(const Operands& operands, const Resources& resources) const override {
    const int64_t blocks = walk_.blocking().tile_blocks;
    resources.team.for_each(walk_.blocking().tasks(), [&](int64_t task, int64_t worker) {
      const Output output = operands.output_for(task / blocks);
      walk_.run({operands.a, operands.b, &output, nullptr}, task % blocks, task / blocks, resources.scratch_of(worker));
    });
  }

 private:
  template <class T>
  void pack_vectors(const std::byte* b, std::byte* packed, Range vectors) const {
    const T* from = reinterpret_cast<const T*>(b);
    T* to = reinterpret_cast<T*>(packed);
    std::fill(to + vectors.begin * packed_.vector_elements(), to + vectors.end * packed_.vector_elements(), T{0});
    packed_.for_each(vectors, [=](int64_t at, int64_t in_b) { to[at] = from[in_b]; });
  }

  const StripWalk walk_;
  const PackedLanes packed_;
  const int64_t word_;
};

// Each block of columns has sums of its own for the whole filter. They are then added in their order, and unpacked.
class StripGradientPass final : public Pass {
 public:
  StripGradientPass(const Setting& setting, const Correlation& c, const Config& config)
      : walk_(setting, c, config),
        packed_(*c.forward, walk_.blocking()),
        movers_(movers(setting.machine.isa)),
        vector_bytes_(packed_.vector_elements() * kFloat),
        sums_bytes_(round_up(walk_.blocking().vectors * vector_bytes_, kCacheLine)),
        vector_weights_(walk_.blocking().vector_groups * c.forward->b_group),
        weights_(c.groups * c.forward->b_group) {
    needs_ = {.threads = config[kDepthwiseThreads],
              .shared = walk_.blocking().column_blocks * sums_bytes_ + weights_ * kFloat,
              .scratch = walk_.scratch_bytes()};
  }

  void run(const Operands& operands, const Resources& resources) const override {
    const StripBlocking& blocking = walk_.blocking();
    const int64_t blocks = blocking.tile_blocks;
    resources.team.for_each(blocking.tasks(), [&](int64_t task, int64_t worker) {
      const Range vectors = walk_.vectors_of(task % blocks);
      std::byte* sums = resources.shared + task / blocks * sums_bytes_;
      std::memset(sums + vectors.begin * vector_bytes_, 0, vectors.size() * vector_bytes_);
      walk_.run({operands.b, sums, nullptr, reinterpret_cast<const float*>(operands.a)}, task % blocks, task / blocks,
                resources.scratch_of(worker));
      if (blocking.column_blocks == 1) finish(operands.output, vectors, resources.shared);
    });
    if (blocking.column_blocks == 1) return;
    constexpr int64_t kBytesOfATask = 16 << 10;  // Fewer are added sooner than a helper starts.
    const int64_t tasks = std::min(blocking.vectors, ceil_div(needs_.shared, kBytesOfATask));
    resources.team.for_each(tasks, [&](int64_t task, int64_t /*worker*/) {
      finish(operands.output, share_of(blocking.vectors, tasks, task), resources.shared);
    });
  }

 private:
  void finish(const Output& output, Range vectors, std::byte* shared) const {
    const int64_t blocks = walk_.blocking().column_blocks;
    std::byte* const own = shared + vectors.begin * vector_bytes_;
    for (int64_t block = 1; block < blocks; ++block)
      movers_.add({own + block * sums_bytes_, 0, own, 0, 1, vectors.size() * packed_.vector_elements()}, Type::f32);
    const auto* sums = reinterpret_cast<const float*>(shared);
    auto* unpacked = reinterpret_cast<float*>(shared + blocks * sums_bytes_);
    packed_.for_each(vectors, [=](int64_t at, int64_t in_d) { unpacked[in_d] = sums[at]; });
    const int64_t first = vectors.begin * vector_weights_, end = std::min(vectors.end * vector_weights_, weights_);
    output.finish({unpacked + first, 0, 1, end - first, &first, 0, 0});
  }

  const StripWalk walk_;
  const PackedLanes packed_;
  const Movers& movers_;
  const int64_t vector_bytes_, sums_bytes_;
  const int64_t vector_weights_, weights_;  // Elements of D.
};

}  // namespace

std::unique_ptr<Pass> make_depthwise_pass(const Setting& setting, const Correlation& correlation,
                                          const Config& config) {
  if (correlation.is_filter_gradient()) return std::make_unique<StripGradientPass>(setting, correlation, config);
  return std::make_unique<StripPass>(setting, correlation, config);
}

}  // namespace hone::impl::cpu
