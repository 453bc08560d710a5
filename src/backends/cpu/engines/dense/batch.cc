// The engine `batch`, for many small products. One call of a micro-kernel goes through a chunk of the batch, taking the
// same row tile of each product, so that nothing is set up for a product by itself. Products whose rows
// leave most of a vector empty have kernels of their own, which microkernels/whole_products.h describes.
#include <fmt/format.h>

#include <cstring>

#include "backends/cpu/engines/cost.h"
#include "backends/cpu/engines/dense/whole_product_pass.h"
#include "backends/cpu/engines/schedule.h"
#include "backends/cpu/microkernels/movers.h"
#include "backends/cpu/pack/row_tiles.h"

namespace hone::impl::cpu {
namespace {

enum BatchKnob { kBatchWidth, kBatchThreads, kBatchKernel };
// What a kernel works on: a row tile, or whole products.
constexpr std::array<std::string_view, 2> kBatchKernelNames{"tile", "whole"};

int64_t bytes_of_a_product(const Setting& s, const Correlation& c) {
  return (c.pixels() * (c.channels + c.features) + c.channels * c.features) * word_bytes(s.arithmetic);
}

// A chunk is gone through once for each row tile, so it should stay in L1.
int64_t products_in_a_chunk(const Setting& s, const Correlation& c, int64_t threads) {
  return std::clamp<int64_t>(s.machine.l1 / 2 / bytes_of_a_product(s, c), 1, ceil_div(c.groups, threads));
}

int64_t batch_tasks(const Setting& s, const Correlation& c, int64_t threads) {
  return std::min(ceil_div(c.groups, products_in_a_chunk(s, c, threads)), kManyTasks * threads);
}

// It does not ask whether the system allows generated code, so that the same tags hold either way.
std::optional<ProductStep> single_product(const Setting& s, const Correlation& c) {
  const int64_t lanes = outer_products_of(s).lanes;
  if (!has_generator(s.machine.isa) || s.arithmetic != Arithmetic::f32 || s.problem.has_side_outputs() ||
      c.features >= lanes)
    return std::nullopt;
  return ProductStep::single(c, lanes);
}

bool is_dense(const Correlation& c) {
  return c.b_group == c.channels * c.features &&
         (c.b_feature == 1 ? c.b_channel == c.features || c.channels == 1 : c.b_feature == c.channels);
}

// A micro-kernel reads whole vectors of B. Beyond the last column it may meet other elements of B, whose products it
// drops, but it must not meet a gap.
bool reads_b_in_place(const Correlation& c, int64_t lanes) {
  return c.b_feature == 1 && (c.features % lanes == 0 || is_dense(c));
}

class BatchPass final : public Pass {
 public:
  BatchPass(const Setting& s, const Correlation& c, const Config& config)
      : c_(c),
        movers_(movers(s.machine.isa)),
        word_(word_bytes(s.arithmetic)),
        lanes_(outer_products_of(s).lanes),
        nr_(config[kBatchWidth] * lanes_),
        row_tiles_(ceil_div(c.pixels(), std::min(kWaysOfL1, outer_products_of(s).max_mr(config[kBatchWidth])))),
        chunk_(products_in_a_chunk(s, c, config[kBatchThreads])),
        tasks_(batch_tasks(s, c, config[kBatchThreads])),
        in_place_(reads_b_in_place(c, lanes_)),
        b_stride_(in_place_ ? c.b_channel * word_ : spread_bytes((chunk_ * c.features + lanes_) * word_)) {
    const auto microkernels_for = [&](int64_t columns) {
      return Microkernels(s.machine,
                          {.kind = MicrokernelKind::outer_product,
                           .arithmetic = s.arithmetic,
                           .width = ceil_div(columns, lanes_),
                           .last_columns = columns,
                           .a_row_stride = c.axes[kX].a_pitch * word_,
                           .a_word_stride = c.a_channel * word_,
                           .b_stride = b_stride_,
                           .epilogue = Epilogue(s.problem, sum_type(s.arithmetic)),
                           .whole_sum = c.channels,
                           .one_panel = columns < nr_ || c.features < 2 * nr_},
                          mr_values(c.pixels(), row_tiles_));
    };
    if (c.features >= nr_) full_ = microkernels_for(nr_);
    if (c.features % nr_ > 0) edge_ = microkernels_for(c.features % nr_);
    needs_ = {.threads = config[kBatchThreads],
              .scratch = in_place_ ? (chunk_ * c.channels * c.features + lanes_) * word_ : c.channels * b_stride_,
              .total_rows = tasks_};
  }

  void run(const Operands& operands, const Resources& resources) const override {
    resources.team.for_each(tasks_, [&](int64_t task, int64_t worker) {
      const Output output = operands.output_for(task);
      const Range own = share_of(c_.groups, tasks_, task);
      std::byte* scratch = resources.scratch_of(worker);
      if (c_.features % lanes_ != 0) std::memset(scratch, 0, needs_.scratch);  // Stale subnormals would be slow.
      for (int64_t first = own.begin; first < own.end; first += chunk_)
        multiply({first, std::min(own.end, first + chunk_)}, operands, output, scratch);
    });
  }

 private:
  // Returns the chunk's first B. One that is not read in place is copied, with the products' columns side by side.
  const std::byte* locate_b(Range chunk, const std::byte* b, std::byte* scratch) const {
    b += chunk.begin * c_.b_group * word_;
    if (in_place_) {
      if (c_.features % lanes_ == 0 || (c_.groups - chunk.end) * c_.b_group >= lanes_) return b;
      return static_cast<std::byte*>(std::memcpy(scratch, b, chunk.size() * c_.b_group * word_));
    }
    const int64_t together = is_dense(c_) ? chunk.size() : 1;
    for (int64_t i = 0; i < chunk.size(); i += together) {
      const std::byte* from = b + i * c_.b_group * word_;
      std::byte* to = scratch + i * c_.features * word_;
      c_.b_feature == 1
          ? movers_.copy({from, c_.b_channel * word_, to, b_stride_, c_.channels, c_.features * word_})
          : movers_.transpose({from, c_.b_feature * word_, to, b_stride_, together * c_.features, c_.channels}, word_);
    }
    return scratch;
  }

  void multiply(Range chunk, const Operands& operands, const Output& output, std::byte* scratch) const {
    const Axis& rows = c_.axes[kX];
    const std::byte* b = locate_b(chunk, operands.b, scratch);
    MicrokernelArgs args{};
    args.b_panel_stride = nr_ * word_;
    args.b_tile_stride = (in_place_ ? c_.b_group : c_.features) * word_;
    args.output = &output;
    for (int64_t tile = 0; tile < row_tiles_; ++tile) {
      const Range own = share_of(rows.out, row_tiles_, tile);
      const Segment segment{operands.a + (chunk.begin * c_.a_group + own.begin * rows.a_pitch) * word_, nullptr, 0,
                            c_.channels};
      const RowTiles run{&segment,
                         1,
                         own.size(),
                         chunk.size(),
                         c_.a_group * word_,
                         0,
                         chunk.begin * c_.d_group + own.begin * rows.d_pitch,
                         nullptr};
      std::array<int64_t, kWaysOfL1 + 1> offsets{};
      for (int64_t r = 0; r <= run.mr; ++r) offsets[r] = r < run.mr ? r * rows.d_pitch : c_.d_group;
      args.d_row_offsets = offsets.data();
      const auto multiply_columns = [&](const Microkernels& kernels, Range columns) {
        args.b = b + columns.begin * word_;
        args.columns = columns.size();
        args.column = args.channel = columns.begin;
        kernels.multiply({&run, 1}, args);
      };
      if (full_) multiply_columns(*full_, {0, c_.features / nr_ * nr_});
      if (edge_) multiply_columns(*edge_, {c_.features / nr_ * nr_, c_.features});
    }
  }

  const Correlation c_;
  const Movers& movers_;
  const int64_t word_, lanes_, nr_, row_tiles_, chunk_, tasks_;
  const bool in_place_;
  const int64_t b_stride_;
  std::optional<Microkernels> full_, edge_;  // For the panels of nr columns, and for a last one that is narrower.
};

double batch_cycles(const Setting& s, const Correlation& c, int64_t width) {
  constexpr double kEachTile = 16, kEachSum = 2, kEachChunk = 60;
  const MicrokernelSet& set = outer_products_of(s);
  const int64_t vectors = ceil_div(c.features, set.lanes),
                row_tiles = ceil_div(c.pixels(), std::min(kWaysOfL1, set.max_mr(width)));
  double each = double(c.channels) * matrix_step_cycles(s.machine, set, c.pixels(), c.features, width, kWaysOfL1) +
                double(row_tiles * ceil_div(vectors, width)) * kEachTile + double(c.pixels() * vectors) * kEachSum +
                double(row_tiles) * kEachChunk / double(products_in_a_chunk(s, c, 1));
  if (!reads_b_in_place(c, set.lanes)) each += double(c.channels * c.features * word_bytes(s.arithmetic)) * kCopy;
  return each * double(c.groups);
}

std::optional<KnobSpace> batch_space(const Setting& s, const Correlation& c) {
  // A constant is packed once for every number of rows, so then the rows must not decide whether the engine applies.
  const int64_t bytes =
      s.problem.const_b ? c.channels * c.features * word_bytes(s.arithmetic) : bytes_of_a_product(s, c);
  if (s.problem.is_conv() || c.groups < 2 || bytes > s.machine.l1 / 2) return std::nullopt;
  std::vector<int64_t> widths;
  for (int64_t width = 1; width <= std::min<int64_t>(kMaxWidth, ceil_div(c.features, outer_products_of(s).lanes));
       ++width)
    widths.push_back(width);
  return KnobSpace({{"width", widths},
                    {"threads", thread_counts(s.machine, batch_cycles(s, c, 1))},
                    {"kernel", {0, single_product(s, c) ? 1 : 0}, kBatchKernelNames, Knob::unless_first}});
}

std::optional<double> batch_cost(const Setting& s, const Correlation& c, const Config& config, bool cold) {
  const int64_t threads = config[kBatchThreads];
  const double work = config[kBatchKernel] == 0
                          ? batch_cycles(s, c, config[kBatchWidth])
                          : single_product(s, c)->fastest().cycles_per_product() * double(c.groups);
  const double cycles = parallel_cycles(work, batch_tasks(s, c, threads), threads);
  const auto b_bytes = double(c.groups * c.channels * c.features * word_bytes(s.arithmetic));
  return cold ? with_stream(cycles, b_bytes, threads, threads, 1) : cycles;
}

// Where the system refuses generated code, row tiles stand in for whole products.
std::unique_ptr<Pass> build_batch(const Setting& s, const Correlation& c, const Config& config) {
  const int64_t threads = config[kBatchThreads];
  if (config[kBatchKernel] != 0) {
    if (auto pass = make_whole_product_pass(s, *single_product(s, c), batch_tasks(s, c, threads), threads)) return pass;
  }
  return std::make_unique<BatchPass>(s, c, config);
}

}  // namespace

Algorithm batch_algorithm() {
  return {{"batch", "many small matrix products, several in each call of a micro-kernel", "1"},
          1,
          batch_space,
          batch_cost,
          build_batch,
          [](const Setting& /*s*/, const Correlation& c, const Config& /*config*/) {
            return fmt::format("given,{}:{}:{}", c.b_group, c.b_channel, c.b_feature);
          },
          [](const Setting& /*s*/, const Correlation& /*c*/, const Config& config, Description& description) {
            description.insert(description.end(), {config[kBatchWidth], config[kBatchThreads], config[kBatchKernel]});
          }};
}

}  // namespace hone::impl::cpu
