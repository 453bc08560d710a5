#include "backends/cpu/engines/depthwise/passes.h"

#include <bit>
#include <cstring>
#include <deque>

#include "backends/cpu/engines/depthwise/strip_walk.h"
#include "backends/cpu/engines/sum_tree.h"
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

  template <class T>
  void pack(const T* b, T* packed, Range vectors) const {
    for_each_row(b, packed, vectors, [&](const T* from, T* row, const int64_t* offsets, int64_t count) {
      _Pragma("GCC unroll 8") for (int64_t lane = 0; lane < count; ++lane) row[lane] = from[offsets[lane]];
      std::fill(row + count, row + lanes_, T{0});
    });
  }

  void unpack(const float* packed, float* b, Range vectors) const {
    for_each_row(b, packed, vectors, [](float* to, const float* row, const int64_t* offsets, int64_t count) {
      _Pragma("GCC unroll 8") for (int64_t lane = 0; lane < count; ++lane) to[offsets[lane]] = row[lane];
    });
  }

 private:
  struct Row {
    int64_t tap, pass;  // The first is the tap's offset in B.
  };

  // A row is the lanes of one tap in one pass. `visit` also gets the offsets in B of those that hold weights.
  template <class Given, class Packed, class Visit>
  void for_each_row(Given* b, Packed* packed, Range vectors, const Visit& visit) const {
    packed += vectors.begin * vector_elements();
    for (int64_t vector = vectors.begin; vector < vectors.end; ++vector) {
      const Range groups = block_of(groups_, vector_groups_, vector);
      for (const auto& [tap, pass] : rows_) {
        visit(b + groups.begin * b_group_ + tap, packed, &in_row_[pass * lanes_], groups.size() * features_);
        packed += lanes_;
      }
    }
  }

  const int64_t lanes_, vector_groups_, groups_, features_, b_group_;
  std::vector<int64_t> in_row_;  // [pass][lane]
  std::vector<Row> rows_;
};

// The phases of a data gradient read the same inputs and write outputs that interleave, so each task takes them all, by
// turns, a band at a time.
class StripPass final : public Pass {
 public:
  StripPass(const Setting& setting, std::span<const Correlation* const> phases, const Config& config)
      : word_(word_bytes(setting.arithmetic)) {
    Regions packed;
    for (const Correlation* c : phases) {
      Phase& phase = phases_.emplace_back(setting, *c, config);
      const StripBlocking& blocking = phase.walk.blocking();
      phase.packed_at = packed.add(blocking.vectors * phase.lanes.vector_elements() * word_);
      needs_.scratch = std::max(needs_.scratch, phase.walk.scratch_bytes());
    }
    const StripBlocking& first = phases_.front().walk.blocking();
    vectors_ = first.vectors;
    vector_blocks_ = first.vector_blocks;
    column_blocks_ = first.column_blocks;
    if (phases.size() > 1)
      turns_ = ceil_div(first.columns, column_blocks_ * std::min(first.strips.count, kColumnsOfATurn));
    needs_.threads = config[kDepthwiseThreads];
    needs_.packed = packed.size();
    needs_.total_rows = column_blocks_;
  }

  void pack(const std::byte* b, std::byte* packed, const Resources& resources) const override {
    constexpr int64_t kBytesOfATask = 8 << 10;  // Fewer are packed sooner than a helper starts.
    const int64_t tasks = std::min(vectors_, ceil_div(needs_.packed, kBytesOfATask));
    resources.team.for_each(tasks, [&](int64_t task, int64_t /*worker*/) {
      const Range own = share_of(vectors_, tasks, task);
      for (const Phase& phase : phases_)
        word_ == 4 ? phase.pack<float>(b, packed, own) : phase.pack<double>(b, packed, own);
    });
  }

  void run(const Operands& operands, const Resources& resources) const override {
    resources.team.for_each(vector_blocks_ * column_blocks_, [&](int64_t task, int64_t worker) {
      const int64_t column_block = task / vector_blocks_;
      const Output output = operands.output_for(column_block);
      for (int64_t turn = 0; turn < turns_; ++turn) {
        for (const Phase& phase : phases_) {
          const Range own = share_of(phase.walk.blocking().columns, column_blocks_, column_block);
          const Range some = share_of(own.size(), turns_, turn);
          phase.walk.run({operands.a, operands.b + phase.packed_at, &output, nullptr},
                         phase.walk.blocking().vectors_of(task % vector_blocks_),
                         {own.begin + some.begin, own.begin + some.end}, resources.scratch_of(worker));
        }
      }
    });
  }

 private:
  struct Phase {
    Phase(const Setting& setting, const Correlation& c, const Config& config)
        : walk(setting, c, config), lanes(c, walk.blocking()) {}

    template <class T>
    void pack(const std::byte* b, std::byte* packed, Range vectors) const {
      lanes.pack(reinterpret_cast<const T*>(b), reinterpret_cast<T*>(packed + packed_at), vectors);
    }

    StripWalk walk;
    PackedLanes lanes;
    int64_t packed_at = 0;
  };

  static constexpr int64_t kColumnsOfATurn = 16;  // A band of a long line would not stay in the cache.

  const int64_t word_;
  std::deque<Phase> phases_;
  int64_t vectors_, vector_blocks_, column_blocks_, turns_ = 1;
};

// Each block of columns has sums of its own for the whole filter. They are added in trees, and then unpacked.
class StripGradientPass final : public Pass {
 public:
  StripGradientPass(const Setting& setting, const Correlation& c, const Config& config)
      : walk_(setting, c, config),
        packed_(*c.forward, walk_.blocking()),
        movers_(movers(setting.machine.isa)),
        vector_bytes_(packed_.vector_elements() * kFloat),
        sums_pitch_(round_up(walk_.blocking().vectors * vector_bytes_, kCacheLine) +
                    (config[kDepthwiseThreads] > 1 ? kPrefetchGap : 0)),
        vector_weights_(walk_.blocking().vector_groups * c.forward->b_group),
        weights_(c.groups * c.forward->b_group) {
    const StripBlocking& blocking = walk_.blocking();
    const int64_t threads = config[kDepthwiseThreads];
    // One tree leaves its last additions and the unpacking to one thread. Where that would take longer than a second
    // round of tasks, each thread has a tree of its own, and that round adds their totals.
    const bool one_tree =
        blocking.vectors_of(0).size() * vector_bytes_ * int64_t(std::bit_width(uint64_t(threads - 1))) <= kBytesOfATask;
    leaves_ = ceil_div(blocking.column_blocks, one_tree ? 1 : threads);
    Regions shared;
    shared.add(blocking.column_blocks * sums_pitch_);
    unpacked_at_ = shared.add(weights_ * kFloat);
    tree_at_ = shared.add(SumTree::bytes(blocking.tasks()));
    needs_ = {.threads = threads, .shared = shared.size(), .scratch = walk_.scratch_bytes()};
  }

  void run(const Operands& operands, const Resources& resources) const override {
    const StripBlocking& blocking = walk_.blocking();
    const int64_t trees = ceil_div(blocking.column_blocks, leaves_);
    const SumTree tree(resources.shared + tree_at_, blocking.tasks());
    resources.team.for_each(blocking.tasks(), [&](int64_t task, int64_t worker) {
      const int64_t vector_block = task % blocking.vector_blocks, block = task / blocking.vector_blocks;
      const Range vectors = blocking.vectors_of(vector_block);
      std::byte* sums = resources.shared + block * sums_pitch_;
      std::memset(sums + vectors.begin * vector_bytes_, 0, vectors.size() * vector_bytes_);
      walk_.run({operands.b, sums, nullptr, reinterpret_cast<const float*>(operands.a)}, vectors,
                share_of(blocking.columns, blocking.column_blocks, block), resources.scratch_of(worker));
      const int64_t first = vector_block * blocking.column_blocks;  // The leaf of this vector block's first task.
      const Range blocks = block_of(blocking.column_blocks, leaves_, block / leaves_);
      const bool last =
          tree.arrive(first + block, {first + blocks.begin, first + blocks.end},
                      [&](int64_t to, int64_t from) { add(to - first, from - first, vectors, resources.shared); });
      if (last && trees == 1) finish(operands.output, vectors, resources.shared);
    });
    if (trees == 1) return;
    const int64_t tasks =
        std::min(blocking.vectors, ceil_div((trees + 1) * blocking.vectors * vector_bytes_, kBytesOfATask));
    resources.team.for_each(tasks, [&](int64_t task, int64_t /*worker*/) {
      const Range vectors = share_of(blocking.vectors, tasks, task);
      for (int64_t i = 1; i < trees; ++i) add(0, i * leaves_, vectors, resources.shared);
      finish(operands.output, vectors, resources.shared);
    });
  }

 private:
  static constexpr int64_t kBytesOfATask = 16 << 10;  // Fewer are added sooner than a helper starts.

  // `to` and `from` are blocks of columns.
  void add(int64_t to, int64_t from, Range vectors, std::byte* shared) const {
    std::byte* const own = shared + vectors.begin * vector_bytes_;
    movers_.add({own + from * sums_pitch_, 0, own + to * sums_pitch_, 0, 1, vectors.size() * packed_.vector_elements()},
                Type::f32);
  }

  void finish(const Output& output, Range vectors, std::byte* shared) const {
    auto* unpacked = reinterpret_cast<float*>(shared + unpacked_at_);
    packed_.unpack(reinterpret_cast<const float*>(shared), unpacked, vectors);
    const int64_t first = vectors.begin * vector_weights_, end = std::min(vectors.end * vector_weights_, weights_);
    output.finish({unpacked + first, 0, 1, end - first, &first, 0, 0});
  }

  const StripWalk walk_;
  const PackedLanes packed_;
  const Movers& movers_;
  const int64_t vector_bytes_, sums_pitch_;
  const int64_t vector_weights_, weights_;  // Elements of D.
  int64_t leaves_;                          // The blocks of columns in a tree.
  int64_t unpacked_at_, tree_at_;
};

}  // namespace

std::unique_ptr<Pass> make_depthwise_pass(const Setting& setting, std::span<const Correlation* const> phases,
                                          const Config& config) {
  if (phases[0]->is_filter_gradient()) return std::make_unique<StripGradientPass>(setting, *phases[0], config);
  return std::make_unique<StripPass>(setting, phases, config);
}

}  // namespace hone::impl::cpu
