#include "backends/cpu/engines/lowering/lowering.h"

#include <cstring>

#include "backends/cpu/engines/cost.h"
#include "backends/cpu/engines/lowering/parts.h"

namespace hone::impl::cpu {
namespace {

constexpr std::array kStageable{uid::a, uid::b, uid::c, uid::d, uid::pre_act};

// Whether both put every element in the same place.
bool same_memory(const Tensor& a, const Tensor& b) {
  return stored_as(a.type) == stored_as(b.type) && std::ranges::all_of(pair_dims(a, b), [](const PairedDim& dim) {
           return dim.extent <= 1 || dim.from == dim.to;
         });
}

Range values_of(Type integers, int64_t zero) {
  return {int64_t(info(integers).lowest) - zero, int64_t(info(integers).highest) - zero + 1};
}

// A staged tensor leaves no gaps, but a matrix that the batch shares stays shared.
void close_gaps(Problem& p, int64_t id) {
  (id == uid::a ? p.lda : id == uid::b ? p.ldb : p.ldd) = kDense;
  int64_t& stride = id == uid::a ? p.gemm.stride_a : id == uid::b ? p.gemm.stride_b : p.gemm.stride_d;
  if (stride != 0) stride = kDense;
}

class LoweredKernel final : public CpuKernel {
 public:
  LoweredKernel(const Lowering& lowering, std::unique_ptr<CpuKernel> inner)
      : CpuKernel(inner->team()), lowering_(lowering), inner_(std::move(inner)), folds_(lowering.outer.parts() > 1) {
    workspace_.add(int64_t(inner_->workspace_size()));
    for (const int64_t id : {uid::a, uid::b, uid::d, uid::pre_act}) {
      const bool staged =
          (lowering.copies[id] || (id == uid::d && folds_)) && !(id == uid::b && lowering.outer.const_b);
      staged_bytes_[id] = tensor_of(lowering.inner.problem, id).bytes();
      if (staged) places_[id] = workspace_.add(staged_bytes_[id]);
    }
    if (lowering.copies[uid::c]) places_[uid::c] = places_[uid::d];
  }

  size_t workspace_size() const override { return workspace_.size(); }
  std::string constant_format() const override { return inner_->constant_format(); }
  size_t constant_size(int64_t id) const override { return inner_->constant_size(id); }

  void pack_b(const std::byte* b, std::byte* packed) const override {
    if (!lowering_.copies[uid::b]) return inner_->pack_b(b, packed);
    std::vector<std::byte> staged(staged_bytes_[uid::b]);
    lowering_.copies[uid::b]->run(b, staged.data(), team());
    inner_->pack_b(staged.data(), packed);
  }

  void run_on(const Launch& launch, const Team& team) const override {
    Launch inner = launch;
    for (const int64_t id : kStageable) {
      if (!places_[id]) continue;
      inner.tensors[id] = {launch.workspace.pointer(), size_t(*places_[id])};
      if (lowering_.padded && id <= uid::b) std::memset(inner.tensors[id].pointer(), 0, staged_bytes_[id]);
      if (!is_output(id)) lowering_.copies[id]->run(launch.tensors[id].pointer(), inner.tensors[id].pointer(), team);
    }
    inner_->run_on(inner, team);
    if (folds_)
      return fold_parts(lowering_.outer, lowering_.inner.problem, inner.tensors[uid::d].pointer(), launch, team);
    for (const int64_t id : {uid::d, uid::pre_act}) {
      if (places_[id]) lowering_.copies[id]->run(inner.tensors[id].pointer(), launch.tensors[id].pointer(), team);
    }
  }

 private:
  const Lowering lowering_;
  const std::unique_ptr<CpuKernel> inner_;
  const bool folds_;
  Regions workspace_;
  UidMap<int64_t> staged_bytes_{};
  UidMap<std::optional<int64_t>> places_;
};

}  // namespace

Lowering::Lowering(const Problem& problem, const Machine& machine, int64_t most_in_a_word, bool widens_a)
    : outer(problem), inner{machine, problem.parts() > 1 ? with_parts_apart(problem) : problem, {}} {
  Problem& p = inner.problem;
  inner.arithmetic = choose_arithmetic(problem, machine, most_in_a_word);
  const OperandTypes types = operand_types(inner.arithmetic, machine.isa);
  if (p.acc == Type::s32) {
    inner.a_values = values_of(p.type_a, p.zero_a);
    inner.b_values = values_of(p.type_b, p.zero_b);
  }
  p.type_a = types.a;
  p.type_b = types.b;
  p.zero_a = p.zero_b = 0;
  p.conv.layout = Layout::nhwc;
  p.gemm.d = Order::row;
  if (elements_per_word(inner.arithmetic) > 1) p.gemm.a = Order::row;
  if (bits(p.type_d) == 4) p.type_d = Type::s8;  // Saturating twice changes nothing.
  int64_t& terms = !p.is_conv() ? p.gemm.k : p.conv.dir == Direction::fprop ? p.conv.c : p.conv.k;
  padded = can_pad_sum(outer) && terms % elements_per_word(inner.arithmetic) != 0;
  if (padded) terms = round_up(terms, elements_per_word(inner.arithmetic));
  if (widens_a && inner.arithmetic == Arithmetic::f32 && outer.parts() == 1) {
    Problem as_given = p;
    as_given.type_a = outer.type_a;
    as_given.zero_a = outer.zero_a;
    if (same_memory(tensor_of(outer, uid::a), tensor_of(as_given, uid::a))) p = as_given;
  }

  for (const int64_t id : {uid::a, uid::b, uid::d}) {
    const Tensor given = tensor_of(outer, id);
    const auto zero = double(id == uid::a ? outer.zero_a - p.zero_a : id == uid::b ? outer.zero_b : 0);
    const bool reordered = (padded && id != uid::d) || (id == uid::a && p.gemm.a != outer.gemm.a) ||
                           (id == uid::d && p.gemm.d != outer.gemm.d);
    if (outer.parts() == 1 && zero == 0 && !reordered && same_memory(given, tensor_of(p, id))) continue;
    close_gaps(p, id);
    const Tensor staged = tensor_of(p, id);
    if (id != uid::d) {
      copies[id].emplace(outer.parts() > 1 ? pair_parts(outer, p, id) : pair_dims(given, staged), info(given.type).part,
                         staged.type, zero, machine.isa);
    } else if (outer.parts() == 1) {
      copies[uid::d].emplace(pair_dims(staged, given), staged.type, given.type, 0, machine.isa);
      if (outer.pre_act) copies[uid::pre_act] = copies[uid::d];
      if (uses(outer, uid::c))
        copies[uid::c].emplace(pair_dims(given, staged), given.type, staged.type, 0, machine.isa);
    }
  }
}

double Lowering::cost() const {
  double work = outer.parts() > 1 ? double(tensor_of(inner.problem, uid::d).elements()) * 15 : 0;
  for (const int64_t id : kStageable) {
    if (copies[id] && !(id == uid::b && outer.const_b)) work += copies[id]->cost();
  }
  return work / inner.machine.threads;
}

std::unique_ptr<CpuKernel> with_staging(const Lowering& lowering, std::unique_ptr<CpuKernel> inner) {
  if (std::ranges::none_of(kStageable, [&](int64_t id) { return lowering.copies[id].has_value(); })) return inner;
  return std::make_unique<LoweredKernel>(lowering, std::move(inner));
}

}  // namespace hone::impl::cpu
