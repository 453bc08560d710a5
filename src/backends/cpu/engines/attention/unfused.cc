// The engine `unfused`: for each head, the whole matrix of scores, its softmax, and a second product. The products are
// those of hone's other engines, each on one thread.
#include <algorithm>
#include <vector>

#include "backends/cpu/engines/attention/engines.h"
#include "backends/cpu/engines/attention/row_walk.h"
#include "backends/cpu/engines/cost.h"
#include "backends/cpu/engines/cpu_engine.h"

namespace hone::impl::cpu {
namespace {

// Beyond this the engine does not apply, so that no plan's memory grows with the square of the tokens.
constexpr int64_t kMostScores = 1 << 18;

using ProductEngines = std::vector<std::unique_ptr<Engine>>;

// The default of the engine whose model promises most.
std::unique_ptr<CpuKernel> build_product(const ProductEngines& engines, Problem product) {
  validate(product);
  std::unique_ptr<Family> best;
  Config best_config{};
  double least = HUGE_VAL;
  for (const auto& engine : engines) {
    std::unique_ptr<Family> family = engine->family(product);
    const auto is_exact = [&](const Config& config) { return family->notes(config) == 0; };
    const std::optional<Config> config = family ? family->default_config(false, is_exact) : std::nullopt;
    const double seconds = config ? family->estimate(*config, false).value() : HUGE_VAL;
    if (seconds < least) best = std::move(family), best_config = *config, least = seconds;
  }
  return std::unique_ptr<CpuKernel>(static_cast<CpuKernel*>(best->build(best_config).release()));
}

template <class T>
class UnfusedKernel final : public AttentionKernel {
 public:
  UnfusedKernel(const Problem& problem, const ProductEngines& engines, Isa isa, const Team& team, int64_t threads)
      : AttentionKernel(team.limited_to(threads)),
        layout_(problem),
        kernels_(row_kernels<T>(isa, problem.type_a)),
        threads_(threads),
        pitch_(spread_bytes(layout_.keys() * sizeof(T)) / sizeof(T)),
        scoring_(build_product(engines, scores_of_a_head())),
        gathering_(build_product(engines, results_of_a_head())) {
    scratch_.add(int64_t(std::max(scoring_->workspace_size(), gathering_->workspace_size())));
    scores_at_ = scratch_.add(layout_.shape.queries * pitch_ * sizeof(T));
    totals_at_ = scratch_.add(layout_.shape.queries * sizeof(T));
    pitch_of_scratch_ = round_up(scratch_.size(), kPrefetchGap) + kPrefetchGap;
  }

  size_t workspace_size() const override { return threads_ * pitch_of_scratch_; }

  void run_on(const Launch& launch, const Team& team) const override {
    const int64_t heads = layout_.shape.group();
    team.for_each(layout_.groups() * heads, [&](int64_t task, int64_t worker) {
      run_head(HeadGroup(layout_, launch, task / heads), task % heads,
               launch.workspace.pointer() + worker * pitch_of_scratch_, team.within_task());
    });
  }

 private:
  Problem scores_of_a_head() const {
    const AttentionShape& s = layout_.shape;
    Problem p;
    p.op = Operation::gemm;
    p.gemm = {.m = s.queries, .n = layout_.keys(), .k = s.features, .b = Order::col};
    p.lda = layout_.q.token / layout_.q.element;
    p.ldb = layout_.k.token / layout_.k.element;
    p.ldd = pitch_;
    p.type_a = p.type_b = layout_.q.type;
    p.type_d = p.acc = kTypeOf<T>;
    p.alpha = s.scale;
    return p;
  }

  Problem results_of_a_head() const {
    Problem p;
    p.op = Operation::gemm;
    p.gemm = {.m = layout_.shape.queries, .n = layout_.shape.value_features, .k = layout_.keys()};
    p.lda = pitch_;
    p.ldb = layout_.v.token / layout_.v.element;
    p.ldd = layout_.d.token / layout_.d.element;
    p.type_a = p.acc = kTypeOf<T>;
    p.type_b = layout_.v.type;
    p.type_d = layout_.d.type;
    return p;
  }

  void run_head(const HeadGroup& group, int64_t head, std::byte* scratch, const Team& team) const {
    const AttentionShape& s = layout_.shape;
    const Range keys{0, layout_.keys()};
    const QueryRows<T> scores{reinterpret_cast<T*>(scratch + scores_at_), pitch_};
    T* const totals = reinterpret_cast<T*>(scratch + totals_at_);
    const auto multiply = [&](const CpuKernel& kernel, const void* a, const void* b, void* d) {
      Launch launch{.workspace = {scratch}};
      launch.tensors[uid::a] = {const_cast<void*>(a)};
      launch.tensors[uid::b] = {const_cast<void*>(b)};
      launch.tensors[uid::d] = {d};
      kernel.run_on(launch, team);
    };
    multiply(*scoring_, group.q({head, 0}), group.keys(keys).data, scores.data);
    for (int64_t i = 0; i < s.queries; ++i) {
      T highest = kNoScore<T>;
      totals[i] = 0;
      mask_row(s, kernels_, group, {head, i}, keys, scores[i]);
      kernels_.weigh(keys.size(), scores[i], highest, totals[i]);
      kernels_.scale(keys.size(), 1 / totals[i], scores[i]);
    }
    multiply(*gathering_, scores.data, group.values(keys).data, group.d({head, 0}));
    for (int64_t i = 0; i < s.queries; ++i) {
      if (layout_.gives_zeros(totals[i])) layout_.write_zeros(group.d({head, i}));
    }
  }

  const AttentionLayout layout_;
  const RowKernels<T>& kernels_;
  const int64_t threads_, pitch_;
  const std::unique_ptr<CpuKernel> scoring_, gathering_;
  Regions scratch_;  // It starts with the products' workspace.
  int64_t scores_at_, totals_at_, pitch_of_scratch_;
};

class UnfusedFamily final : public Family {
 public:
  UnfusedFamily(const Problem& problem, const ProductEngines& engines, const Machine& machine, const Team& team)
      : problem_(problem),
        engines_(engines),
        machine_(machine),
        team_(team),
        heads_(problem.attention.batch * problem.attention.heads),
        cycles_(cycles_of_a_head() * double(heads_)),
        space_({{"threads", thread_counts(machine, cycles_)}}) {}

  const KnobSpace& space() const override { return space_; }

  std::optional<double> estimate(const Config& config, bool /*cold_constants*/) const override {
    return parallel_cycles(cycles_, heads_, threads_of(config)) / kCyclesPerSecond;
  }

  Description describe(const Config& config) const override { return {threads_of(config)}; }

  std::unique_ptr<Kernel> build(const Config& config) const override {
    return with_sum_type(problem_, [&](auto sum) -> std::unique_ptr<Kernel> {
      return std::make_unique<UnfusedKernel<decltype(sum)>>(problem_, engines_, machine_.isa, team_,
                                                            threads_of(config));
    });
  }

 private:
  int64_t threads_of(const Config& config) const { return std::min(config[0], heads_); }

  // The products' own models are not asked, as that would slow down the planning of every new size.
  double cycles_of_a_head() const {
    constexpr double kEachVector = 10, kEachRow = 100, kEachProduct = 500;  // The softmax takes three passes.
    constexpr double kMasking = 5;
    const AttentionShape& s = problem_.attention;
    const bool wide = problem_.acc == Type::f64;
    const MicrokernelSet& set =
        microkernel_set(MicrokernelKind::outer_product, wide ? Arithmetic::f64 : Arithmetic::f32, machine_.isa);
    const auto product = [&](int64_t columns, int64_t terms) {
      return kEachProduct + double(terms) * matrix_step_cycles(machine_, set, s.queries, columns, 2) +
             double(terms * columns * (wide ? 8 : 4)) * kCopy;
    };
    const double row = kEachRow + double(ceil_div(s.keys, set.lanes)) *
                                      (kEachVector + (s.mask != MaskKind::none ? kMasking : 0)) *
                                      machine_.vector_cycles;
    return product(s.keys, s.features) + double(s.queries) * row + product(s.value_features, s.keys);
  }

  const Problem problem_;
  const ProductEngines& engines_;
  const Machine& machine_;
  const Team team_;
  const int64_t heads_;
  const double cycles_;
  const KnobSpace space_;
};

class UnfusedEngine final : public Engine {
 public:
  UnfusedEngine(Machine machine, const Team& team) : machine_(std::move(machine)), team_(team) {
    Machine one_core = machine_;
    one_core.threads = 1;
    products_ = make_product_engines(one_core, team.limited_to(1));
    std::erase_if(products_, [](const auto& engine) { return engine->info().notes != 0; });
  }

  const EngineInfo& info() const override { return info_; }

  std::unique_ptr<Family> family(const Problem& problem) const override {
    const AttentionShape& s = problem.attention;
    if (!problem.is_attention() || problem.flops() == 0 || s.queries > kMostScores / s.keys) return nullptr;
    return std::make_unique<UnfusedFamily>(problem, products_, machine_, team_);
  }

 private:
  const Machine machine_;
  const Team team_;
  ProductEngines products_;
  const EngineInfo info_{"unfused", "attention as two matrix products and a softmax, for short sequences", "1"};
};

}  // namespace

std::unique_ptr<Engine> make_unfused_engine(const Machine& machine, const Team& team) {
  return std::make_unique<UnfusedEngine>(machine, team);
}

}  // namespace hone::impl::cpu
