#include "backends/cpu/engines/grouped/grouped.h"

#include "backends/cpu/engines/cost.h"

namespace hone::impl::cpu {
namespace {

constexpr std::array<std::string_view, 2> kGroupedMathNames{"exact", "int8"};

class GroupedFamily final : public Family {
 public:
  GroupedFamily(Problem problem, const Machine& machine, const Team& team)
      : problem_(std::move(problem)), machine_(machine), team_(team), space_(knobs()) {}

  const KnobSpace& space() const override { return space_; }
  Notes notes(const Config& config) const override { return config[kRoundsA] != 0 ? kInt8 : 0; }
  Notes possible_notes() const override { return can_round() ? kInt8 : 0; }
  std::string constant_format(const Config& /*config*/) const override { return grouped_format(problem_, machine_); }

  Description describe(const Config& config) const override {
    const GroupedBlocking b(problem_, machine_, config);
    return {b.rounds_a ? 1 : 0, b.tiles, b.bands, b.runs, b.threads};
  }

  std::optional<double> estimate(const Config& config, bool cold_constants) const override {
    if (grouped_tiles(problem_, machine_, config[kRoundsA] != 0)[config[kGroupedMr] - 1] == nullptr)
      return std::nullopt;
    const GroupedBlocking b(problem_, machine_, config);
    if (b.rows == 0) return 0;
    // For each term of a panel: its products, and its decoding in each tile.
    const double product = !b.rounds_a ? 1 : machine_.byte_dots ? 0.33 : 0.5, decoding = b.rounds_a ? 0.3 : 1.6;
    const auto terms = double(problem_.gemm.k), panels = double(b.panels), bands = double(b.bands);
    const double summing =
        terms * panels * (double(b.rows) * product + double(b.tiles) * decoding) * machine_.vector_cycles;
    const double a_bytes = double(b.rows * b.blocks * b.block_bytes),
                 numbers = double(problem_.gemm.groups() * b.width) * (problem_.gemm.offset ? 2 : 1);
    const double moving =
        a_bytes * panels * reread(machine_, a_bytes / bands + double(b.panel_bytes)) + bands * panels * numbers / 4;
    // The epilogue takes each row of a run at once.
    const double finishing = double(b.rows) * (8 * panels + 20 * double(b.runs));
    const double cycles = double(b.rows) * terms / 4 / double(b.threads) +
                          parallel_cycles(summing + moving + finishing, b.bands * b.runs, b.threads);
    const double bytes = panels * (double(b.panel_bytes) + 4 * numbers);
    const double packing = problem_.const_b ? 0 : terms * panels * double(b.width) / double(b.threads);
    return (packing + (cold_constants ? with_stream(cycles, bytes, b.threads, b.runs, b.bands) : cycles)) /
           kCyclesPerSecond;
  }

  std::unique_ptr<Kernel> build(const Config& config) const override {
    const FloatScope scope(Denormals::keep);  // Building rounds the epilogue's numbers.
    return make_grouped_kernel(problem_, machine_, {problem_, machine_, config}, team_);
  }

 private:
  bool can_round() const { return grouped_tiles(problem_, machine_, true)[0] != nullptr; }

  KnobSpace knobs() const {
    const double cycles = problem_.flops() / 64 + double(problem_.gemm.n * problem_.gemm.k) / 8;
    return KnobSpace({{"math", {0, can_round() ? 1 : 0}, kGroupedMathNames, Knob::always},
                      {"mr", {2, 3, 4, 5, 6, 8, 10, 12}},
                      {"rows", {24, 48, 96, 192, 384}},
                      {"panels", {1, 2, 4, 8}},
                      {"threads", thread_counts(machine_, cycles)}});
  }

  const Problem problem_;
  const Machine& machine_;
  const Team team_;
  const KnobSpace space_;
};

class GroupedEngine final : public Engine {
 public:
  GroupedEngine(Machine machine, const Team& team) : machine_(std::move(machine)), team_(team) {}

  const EngineInfo& info() const override { return info_; }

  std::unique_ptr<Family> family(const Problem& problem) const override {
    return problem.has_grouped_weights() ? std::make_unique<GroupedFamily>(problem, machine_, team_) : nullptr;
  }

 private:
  const Machine machine_;
  const Team team_;
  const EngineInfo info_{"grouped", "products with weights of 4 or 8 bits in groups, which are decoded in registers",
                         "1"};
};

}  // namespace

std::vector<std::unique_ptr<Engine>> make_grouped_engines(const Machine& machine, const Team& team) {
  std::vector<std::unique_ptr<Engine>> engines;
  engines.push_back(std::make_unique<GroupedEngine>(machine, team));
  return engines;
}

}  // namespace hone::impl::cpu
