#include "support/fenced_run.h"

#include <algorithm>
#include <csetjmp>
#include <csignal>
#include <list>

#include "hone/hone.h"
#include "support/fenced.h"
#include "verify/crc.h"
#include "verify/test_data.h"

namespace hone::impl {
namespace {

sigjmp_buf escape;

// All on this thread, so that a fault can be caught.
bool runs_without_fault(const Kernel& kernel, Launch launch, bool reversed) {
  hone_parallel_for serial{[](void* self, int64_t count, void (*task)(void*, int64_t), void* data) {
                             for (int64_t i = 0; i < count; ++i) task(data, self != nullptr ? count - 1 - i : i);
                           },
                           reversed ? &serial : nullptr};
  launch.queue = &serial;
  struct sigaction escaping {
  }, previous{};
  escaping.sa_handler = [](int) { siglongjmp(escape, 1); };
  sigaction(SIGSEGV, &escaping, &previous);
  const bool faulted = sigsetjmp(escape, 1) != 0;
  if (!faulted) kernel.run(launch);
  sigaction(SIGSEGV, &previous, nullptr);
  return !faulted;
}

}  // namespace

FencedRun::FencedRun(const Device& device, const Problem& problem) : problem_(problem) {
  const TestData data(problem, DataKind::real);
  for (const int64_t id : used_uids(problem)) {
    tensors_[id].resize(tensor_of(problem, id).bytes());
    if (!is_output(id)) data.fill(id, tensors_[id].data(), device);
  }
}

std::string FencedRun::fault_of(const Kernel& kernel) const {
  std::array<uint32_t, 2> hashes{};
  for (const bool second : {false, true}) {
    std::list<Fenced> memory;
    Launch launch{
        .workspace = {memory.emplace_back(round_up(int64_t(kernel.workspace_size()), kAlignment), second).data()}};
    for (const int64_t id : used_uids(problem_)) {
      launch.tensors[id] = {memory.emplace_back(tensors_[id].size(), second).data()};
      std::ranges::copy(tensors_[id], launch.tensors[id].pointer());
    }
    if (problem_.const_b) {
      std::byte* packed =
          memory.emplace_back(round_up(int64_t(kernel.constant_size(uid::b)), kAlignment), second).data();
      kernel.pack_constant(uid::b, launch.tensors[uid::b].data, packed);
      launch.tensors[uid::b] = {packed};
    }
    if (!runs_without_fault(kernel, launch, second)) {
      return second ? "touched memory after a tensor" : "touched memory before a tensor";
    }
    for (const int64_t id : {uid::d, uid::pre_act, uid::reduced}) {
      uint32_t& hash = hashes[second ? 1 : 0];
      if (!tensors_[id].empty()) hash = crc32_of(launch.tensors[id].data, tensors_[id].size(), hash);
    }
  }
  return hashes[0] == hashes[1] ? "" : "its bits depend on the order of its tasks, or on where its tensors lie";
}

}  // namespace hone::impl
