#include "verify/trial.h"

#include <algorithm>
#include <cstring>

#include "base/fail.h"
#include "ops/text.h"
#include "verify/crc.h"
#include "verify/reference.h"

namespace hone::impl {
namespace {

constexpr size_t kKeptConstantBytes = 48 << 20;
constexpr std::string_view kHashKind = "reference";
constexpr std::byte kNotANumber{0xFF};  // In every floating-point type.

std::string hash_text(const std::byte* d, const std::byte* pre_act, size_t bytes) {
  return fmt::format("{:08x}", crc32_of(pre_act, pre_act != nullptr ? bytes : 0, crc32_of(d, bytes)));
}

std::string_view circumstances_of(DataKind kind, bool c_in_d) {
  switch (kind) {
    case DataKind::whole:
      return c_in_d ? " (at the least alignment, with C in D's memory)" : " (at the least alignment)";
    case DataKind::skewed:
      return " (on channels that have a mean, or a scale unlike the others)";
    case DataKind::extreme:
      return " (with NaN, infinity and a number near overflow among the inputs)";
    default:
      return "";
  }
}

}  // namespace

Trial::Trial(const Device& device, const Problem& problem, DataKind kind, Cache* hashes)
    : device_(device),
      problem_(problem),
      data_(problem, kind),
      kind_(kind),
      c_in_d_(uses(problem, uid::c) && (kind == DataKind::whole || kind == DataKind::extreme)),
      miniature_(Miniature::is_worthwhile(problem) ? std::optional(Miniature(problem, static_cast<int>(kind)))
                                                   : std::nullopt),
      // They differ, lest the poison be the right answer.
      poison_(kind == DataKind::whole || kind == DataKind::extreme ? std::byte{0x7F} : kNotANumber),
      hashes_(data_.exact() && !problem.reduce ? hashes : nullptr),
      hash_key_(fmt::format("{} data={}.{}{}", canonical_text(problem), TestData::kVersion, static_cast<int>(kind),
                            miniature_ ? ".repeated" : "")) {
  for (const int64_t id : used_uids(problem)) {
    const int64_t alignment = alignment_of(problem, id, device);
    tensors_[id].emplace(device, tensor_of(problem, id).bytes(),
                         kind == DataKind::whole && alignment < int64_t{kAlignment} ? alignment : 0);
    if (miniature_) miniature_tensors_[id].resize(tensor_of(miniature_->problem(), id).bytes());
    if (!is_output(id)) fill_input(id);
  }
}

void Trial::fill_input(int64_t id) {
  Guarded& tensor = *tensors_[id];
  tensor.reset(tensor.capacity(), id == uid::c ? poison_ : kNotANumber);
  const HostView view = tensor.view();
  if (miniature_) {
    std::vector<std::byte>& small = miniature_tensors_[id];
    data_.fill(miniature_->problem(), id, small.data(), device_);
    miniature_->expand(id, small.data(), view.data(), device_);
  } else {
    data_.fill(id, view.data(), device_);
  }
  view.commit();
  checksums_[id] = tensor.checksum();
}

std::shared_ptr<PackedConstant> Trial::constant_for(const Kernel& kernel) {
  if (!problem_.const_b) return nullptr;
  const std::string format = kernel.constant_format();
  const auto found = std::ranges::find(constants_, format, &PackedConstant::format);
  if (found != constants_.end()) {
    constants_.splice(constants_.begin(), constants_, found);
    return constants_.front();
  }
  size_t kept = kernel.constant_size(uid::b);
  constants_.remove_if(
      [&](const auto& old) { return old.use_count() == 1 && (kept += old->memory.capacity()) > kKeptConstantBytes; });
  auto constant = std::make_shared<PackedConstant>(PackedConstant{format, {device_, kernel.constant_size(uid::b)}});
  constant->memory.reset(kernel.constant_size(uid::b), kNotANumber);
  const HostView view = constant->memory.view();
  kernel.pack_constant(uid::b, tensors_[uid::b]->view().data(), view.data());
  view.commit();
  constant->checksum = constant->memory.checksum();
  return constants_.emplace_front(std::move(constant));
}

Launch Trial::launch(const PackedConstant* constant, const Guarded& workspace) const {
  Launch launch{.workspace = workspace.address()};
  for (const int64_t id : used_uids(problem_))
    launch.tensors[id] = tensors_[id == uid::c && c_in_d_ ? uid::d : id]->address();
  if (constant != nullptr) launch.tensors[uid::b] = constant->memory.address();
  return launch;
}

void Trial::prepare_outputs() {
  for (const int64_t id : {uid::d, uid::pre_act, uid::reduced}) {
    if (tensors_[id]) tensors_[id]->reset(tensors_[id]->capacity(), poison_);
  }
  if (c_in_d_) {
    device_.upload(tensors_[uid::d]->address(), tensors_[uid::c]->view().data(), tensors_[uid::c]->capacity());
  }
}

// Whatever was damaged is mended, so that the next kernel does not pay for it.
std::string Trial::find_damage(PackedConstant* constant, const Guarded& workspace) {
  std::string fault;
  if (!workspace.guards_intact()) fault = "wrote outside its workspace";
  for (const int64_t id : used_uids(problem_)) {
    const bool overrun = !tensors_[id]->guards_intact();
    const bool changed = !is_output(id) && tensors_[id]->checksum() != checksums_[id];
    if (overrun || changed) fault = fmt::format("{} {}", overrun ? "wrote outside" : "changed its input", uid_name(id));
    if ((overrun || changed) && !is_output(id)) fill_input(id);
  }
  if (constant != nullptr && (!constant->memory.guards_intact() || constant->memory.checksum() != constant->checksum)) {
    constants_.remove_if([&](const auto& each) { return each.get() == constant; });
    fault = "changed its input B, or wrote outside it";
  }
  return fault;
}

void Trial::compute_expected() {
  decltype(expected_)::value_type expected;
  UidMap<std::optional<HostView>> inputs;
  HostTensors host{};
  for (const int64_t id : used_uids(problem_)) {
    if (is_output(id)) {
      const size_t bytes = tensors_[id]->capacity();
      expected[id] = std::make_unique_for_overwrite<std::byte[]>(bytes);
      fill_bytes(expected[id].get(), bytes, poison_, device_);
    }
    host[id] = miniature_      ? miniature_tensors_[id].data()
               : is_output(id) ? expected[id].get()
                               : inputs[id].emplace(tensors_[id]->view()).data();
  }
  compute_reference(miniature_ ? miniature_->problem() : problem_, host, device_);
  for (const int64_t id : used_uids(problem_)) {
    if (miniature_ && is_output(id)) miniature_->expand(id, host[id], expected[id].get(), device_);
  }
  if (hashes_ != nullptr) {
    hashes_->put(kHashKind, hash_key_,
                 hash_text(expected[uid::d].get(), expected[uid::pre_act].get(), tensors_[uid::d]->capacity()));
  }
  expected_ = std::move(expected);
}

Verdict Trial::judge_outputs(Match match) {
  if (const auto stored = match == Match::exact && !expected_ && hashes_ != nullptr ? hashes_->get(kHashKind, hash_key_)
                                                                                    : std::nullopt) {
    const auto pre_act = problem_.pre_act ? std::optional(tensors_[uid::pre_act]->view()) : std::nullopt;
    const Guarded& d = *tensors_[uid::d];
    if (hash_text(d.view().data(), pre_act ? pre_act->data() : nullptr, d.capacity()) == *stored) return {};
  }
  if (!expected_) compute_expected();
  double error = 0;
  for (const int64_t id : {uid::d, uid::pre_act, uid::reduced}) {
    if (!tensors_[id]) continue;
    const HostView got = tensors_[id]->view();
    const std::byte* wanted = (*expected_)[id].get();
    const size_t bytes = tensors_[id]->capacity();
    if (bytes == 0 || std::memcmp(got.data(), wanted, bytes) == 0) continue;
    Verdict verdict =
        compare(problem_, id, got.data(), wanted, id == uid::reduced && match == Match::exact ? Match::bounded : match,
                data_.magnitude(), device_);
    if (!verdict.right()) return verdict;
    error = std::max(error, verdict.error);
  }
  return {.fault = {}, .error = error};
}

Verdict Trial::judge(const Kernel& kernel, Match match, Guarded& workspace) {
  const std::shared_ptr<PackedConstant> constant = constant_for(kernel);
  prepare_outputs();
  workspace.reset(kernel.workspace_size(), kNotANumber);
  try {
    kernel.run(launch(constant.get(), workspace));
    device_.synchronize();
  } catch (...) {
    find_damage(constant.get(), workspace);
    throw;
  }
  Verdict verdict{find_damage(constant.get(), workspace)};
  if (verdict.right()) verdict = judge_outputs(match == Match::exact && !data_.exact() ? Match::bounded : match);
  if (!verdict.right()) verdict.fault += circumstances_of(kind_, c_in_d_);
  return verdict;
}

}  // namespace hone::impl
