#include "verify/trial.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ops/text.h"
#include "verify/crc.h"
#include "verify/reference.h"

namespace hone::impl {
namespace {

constexpr size_t kKeptConstantBytes = 48 << 20;
constexpr std::string_view kHashKind = "reference";
constexpr std::byte kNotANumber{0xFF};  // In every floating-point type.

// TestData::exact() does not cover the totals of REDUCED, which add up many outputs in f32.
bool can_be_exact(const TensorEntry& entry) { return entry.uid != uid::reduced; }

PackedConstant::Packed pack_guarded(const Device& device, const Kernel& kernel, int64_t id, const Guarded& given) {
  Guarded memory(device, kernel.constant_size(id));
  const uint64_t checksum =
      memory.assign(kNotANumber, [&](std::byte* packed) { kernel.pack_constant(id, given.view().data(), packed); });
  return {std::move(memory), checksum};
}

}  // namespace

size_t PackedConstant::bytes() const {
  size_t total = 0;
  for (const auto& [id, packed] : tensors) total += packed.memory.capacity();
  return total;
}

Trial::Trial(const Device& device, const Problem& problem, DataKind kind, Cache* hashes)
    : device_(device),
      problem_(problem),
      table_(tensors_of(problem)),
      data_(problem, kind),
      kind_(kind),
      in_place_(kind == DataKind::whole || kind == DataKind::extreme),
      miniature_(Miniature::is_worthwhile(problem) ? std::optional(Miniature(problem, static_cast<int>(kind)))
                                                   : std::nullopt),
      // There are two poisons, so that an unwritten output is caught even where one of them is the right answer.
      poison_(kind == DataKind::whole || kind == DataKind::extreme ? std::byte{0x7F} : kNotANumber),
      // Hashing an output that the device can compare would take longer than the reference.
      hashes_(data_.exact() && std::ranges::all_of(table_, can_be_exact) &&
                      !compares_in_place(device, tensor_of(problem, uid::d))
                  ? hashes
                  : nullptr),
      hash_key_(fmt::format("{} data={}.{}{}", canonical_text(problem), TestData::kVersion, static_cast<int>(kind),
                            miniature_ ? ".repeated" : "")) {
  for (const TensorEntry& entry : table_) {
    const int64_t id = entry.uid, alignment = alignment_of(problem, id, device);
    tensors_[id].emplace(device, entry.tensor.bytes(),
                         kind == DataKind::whole && alignment < int64_t{kAlignment} ? alignment : 0);
    if (miniature_) miniature_tensors_[id].resize(tensor_of(miniature_->problem(), id).bytes());
    if (entry.role != Role::output) fill_input(id);
  }
}

const TensorEntry* Trial::output_holding(int64_t input) const {
  const auto found = std::ranges::find(table_, input, &TensorEntry::in_place_of);
  return in_place_ && found != table_.end() ? &*found : nullptr;
}

void Trial::fill_input(int64_t id) {
  // An input that is copied into an output brings its gaps along, so they must hold the output's poison.
  checksums_[id] = tensors_[id]->assign(output_holding(id) != nullptr ? poison_ : kNotANumber, [&](std::byte* data) {
    if (!miniature_) return data_.fill(id, data, device_);
    std::vector<std::byte>& small = miniature_tensors_[id];
    data_.fill(miniature_->problem(), id, small.data(), device_);
    miniature_->expand(id, small.data(), data, device_);
  });
}

std::shared_ptr<PackedConstant> Trial::constant_for(const Kernel& kernel) {
  if (std::ranges::count(table_, Role::constant, &TensorEntry::role) == 0) return nullptr;
  const std::string format = kernel.constant_format();
  const auto found = std::ranges::find(constants_, format, &PackedConstant::format);
  if (found != constants_.end()) {
    constants_.splice(constants_.begin(), constants_, found);
    return constants_.front();
  }
  size_t kept = 0;
  for (const TensorEntry& entry : table_) kept += entry.role == Role::constant ? kernel.constant_size(entry.uid) : 0;
  constants_.remove_if(
      [&](const auto& old) { return old.use_count() == 1 && (kept += old->bytes()) > kKeptConstantBytes; });
  auto constant = std::make_shared<PackedConstant>();
  constant->format = format;
  for (const TensorEntry& entry : table_) {
    if (entry.role == Role::constant)
      constant->tensors.emplace(entry.uid, pack_guarded(device_, kernel, entry.uid, *tensors_[entry.uid]));
  }
  return constants_.emplace_front(std::move(constant));
}

Launch Trial::launch(const PackedConstant* constant, const Guarded& workspace) const {
  Launch launch{.workspace = workspace.address()};
  for (const TensorEntry& entry : table_) {
    const TensorEntry* output = output_holding(entry.uid);
    launch.tensors[entry.uid] = entry.role == Role::constant && constant != nullptr
                                    ? constant->tensors.at(entry.uid).memory.address()
                                    : tensors_[output != nullptr ? output->uid : entry.uid]->address();
  }
  return launch;
}

void Trial::prepare_outputs() {
  for (const TensorEntry& entry : table_) {
    if (entry.role != Role::output) continue;
    Guarded& output = *tensors_[entry.uid];
    output.reset(output.capacity(), poison_);
    if (const std::optional<Guarded>& input = tensors_[entry.in_place_of]; in_place_ && input) output.copy_from(*input);
  }
}

// Damaged inputs are filled again and damaged constants are dropped, so that the next kernel is not blamed.
std::string Trial::find_damage(PackedConstant* constant, const Guarded& workspace) {
  std::string fault;
  if (!workspace.guards_intact()) fault = "wrote outside its workspace";
  for (const TensorEntry& entry : table_) {
    const Guarded& tensor = *tensors_[entry.uid];
    const bool is_input = entry.role != Role::output, overrun = !tensor.guards_intact();
    if (!overrun && !(is_input && tensor.checksum() != checksums_[entry.uid])) continue;
    fault = fmt::format("{} {}", overrun ? "wrote outside" : "changed its input", entry.name);
    if (is_input) fill_input(entry.uid);
  }
  if (constant == nullptr) return fault;
  for (const auto& [id, packed] : constant->tensors) {
    if (packed.memory.guards_intact() && packed.memory.checksum() == packed.checksum) continue;
    fault = fmt::format("changed its input {}, or wrote outside it", find_tensor(table_, id)->name);
    constants_.remove_if([&](const auto& each) { return each.get() == constant; });
    break;
  }
  return fault;
}

std::string Trial::hash_of_outputs(const std::function<const std::byte*(int64_t)>& data_of) const {
  uint32_t crc = 0;
  for (const TensorEntry& entry : table_) {
    if (entry.role == Role::output) crc = crc32_of(data_of(entry.uid), entry.tensor.bytes(), crc);
  }
  return fmt::format("{:08x}", crc);
}

bool Trial::matches_stored_hash() const {
  const auto stored = hashes_ != nullptr ? hashes_->get(kHashKind, hash_key_) : std::nullopt;
  std::optional<HostView> view;
  return stored && *stored == hash_of_outputs([&](int64_t id) { return view.emplace(tensors_[id]->view()).data(); });
}

void Trial::compute_expected() {
  expected_.reset();
  UidMap<HostBytes> expected;
  UidMap<std::optional<HostView>> inputs;
  HostTensors host{};
  for (const TensorEntry& entry : table_) {
    const int64_t id = entry.uid;
    if (entry.role == Role::output) {
      const size_t bytes = tensors_[id]->capacity();
      expected[id] = HostBytes(bytes);
      fill_bytes(expected[id].data(), bytes, poison_, device_);
    }
    host[id] = miniature_                   ? miniature_tensors_[id].data()
               : entry.role == Role::output ? expected[id].data()
                                            : inputs[id].emplace(tensors_[id]->view()).data();
  }
  compute_reference(miniature_ ? miniature_->problem() : problem_, host, device_, expected_for_);
  for (const TensorEntry& entry : table_) {
    if (miniature_ && entry.role == Role::output)
      miniature_->expand(entry.uid, host[entry.uid], expected[entry.uid].data(), device_);
  }
  if (hashes_ != nullptr && expected_for_ == 0)
    hashes_->put(kHashKind, hash_key_, hash_of_outputs([&](int64_t id) { return expected[id].data(); }));
  std::map<int64_t, ExpectedOutput> outputs;
  for (const TensorEntry& entry : table_) {
    if (entry.role == Role::output)
      outputs.try_emplace(entry.uid, device_, entry.tensor, std::move(expected[entry.uid]));
  }
  expected_ = std::move(outputs);
}

void Trial::prepare() {
  if (!expected_ && hashes_ == nullptr) compute_expected();
}

Verdict Trial::compare_outputs(Match match, Notes notes) const {
  double error = 0;
  for (const TensorEntry& entry : table_) {
    if (entry.role != Role::output) continue;
    const Match own = match == Match::exact && !can_be_exact(entry) ? Match::bounded : match;
    Verdict verdict =
        expected_->at(entry.uid).judge(*tensors_[entry.uid], {problem_, entry.uid, own, data_.magnitude(), notes});
    if (!verdict.right()) return verdict;
    error = std::max(error, verdict.error);
  }
  return {.fault = {}, .error = error};
}

Verdict Trial::judge_outputs(Match match, Notes notes) {
  if (std::exchange(expected_for_, notes & kInt8) != (notes & kInt8)) expected_.swap(other_expected_);
  if (expected_for_ != 0 && match == Match::exact) match = Match::bounded;
  if (match == Match::exact && !expected_ && matches_stored_hash()) return {};
  if (!expected_) compute_expected();
  Verdict verdict = compare_outputs(match, notes);
  if (verdict.right()) return verdict;
  if (!std::ranges::all_of(*expected_, [](const auto& each) { return each.second.is_intact(); })) {
    compute_expected();
    verdict = compare_outputs(match, notes);
  }
  // An accelerator's kernels reach only its memory, and all of that which bears on this verdict has been checked.
  verdict.certain = device_.is_accelerator();
  return verdict;
}

// What a message about a fault adds to say on which trial it showed.
std::string Trial::circumstances() const {
  if (kind_ == DataKind::skewed) return " (on channels that have a mean, or a scale unlike the others)";
  if (kind_ == DataKind::extreme) return " (with NaN, infinity and a number near overflow among the inputs)";
  if (kind_ != DataKind::whole) return "";
  std::string text = " (at the least alignment";
  for (const TensorEntry& entry : table_) {
    if (const TensorEntry* output = output_holding(entry.uid))
      text += fmt::format(", with {} in {}'s memory", entry.name, output->name);
  }
  return text + ')';
}

Verdict Trial::judge(const Kernel& kernel, Match match, Guarded& workspace, Notes notes) {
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
  if (data_.exact()) notes &= ~kTensorCore;  // It has nothing to truncate.
  if (verdict.right()) verdict = judge_outputs(match == Match::exact && !data_.exact() ? Match::bounded : match, notes);
  if (!verdict.right()) verdict.fault += circumstances();
  return verdict;
}

}  // namespace hone::impl
