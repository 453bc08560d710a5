#include "tools/formats/listing_check.h"

#include <map>

#include "base/fail.h"
#include "tune/search/catalogue.h"
#include "verify/guarded.h"
#include "verify/reference.h"

namespace hone::impl::listing {
namespace {

int64_t bytes_needed(const Problem& p) {
  return 2 * (tensor_of(p, uid::a).bytes() + tensor_of(p, uid::b).bytes()) + 3 * tensor_of(p, uid::d).bytes();
}

// Runs each exact engine's heuristic choice.
Checked check_reading(const Problem& problem, Fill fill, uint32_t wanted, const Device& device,
                      std::span<const Engine* const> engines) {
  Launch launch;
  std::vector<Buffer> inputs;
  for (const int64_t id : {uid::a, uid::b, uid::c}) {
    if (!uses(problem, id)) continue;
    const std::vector<std::byte> data = make_input(problem, id, fill);
    launch.tensors[id] = {inputs.emplace_back(device, data.size()).data()};
    if (!data.empty()) device.upload(launch.tensors[id], data.data(), data.size());
  }
  const Tensor d = tensor_of(problem, uid::d);
  Guarded output(device, d.bytes());
  launch.tensors[uid::d] = output.address();
  Checked checked;
  for (const Engine* const& engine : engines) {
    const Catalogue catalogue({&engine, engine->info().exact ? 1U : 0U}, problem, false);
    const std::vector<Candidate> candidates = catalogue.list();
    if (candidates.empty()) continue;
    const Built built = catalogue.build(candidates.front());
    const Buffer workspace(device, built.kernel->workspace_size());
    launch.workspace = {workspace.data()};
    output.reset(d.bytes(), std::byte{0x7F});
    built.kernel->run(launch);
    device.synchronize();
    ++checked.engines;
    const uint32_t got = hash_values(d, output.view().data());
    if (got != wanted)
      return {checked.engines, fmt::format("the hash of D is {} from {}, and the line has {}", got,
                                           catalogue.tag(candidates.front()), wanted)};
  }
  return checked;
}

}  // namespace

Resolved resolve(const Line& line, int64_t most_bytes) {
  const std::vector<Problem> readings = readings_of(line.key);
  if (bytes_needed(readings.front()) > most_bytes) fail(Status::out_of_memory, "its tensors do not fit in memory");
  Resolved resolved{{readings.front()}, Fill::truncate, ""};
  int64_t furthest = 0;
  for (const Fill fill : {Fill::truncate, Fill::round}) {
    std::map<std::pair<int64_t, int64_t>, uint32_t> hashes;  // By uid and size, in which alone the readings differ.
    std::vector<Problem> matching;
    for (const Problem& problem : readings) {
      if (bytes_needed(problem) > most_bytes ||
          (!matching.empty() && matching.front().conv.groups != problem.conv.groups))
        continue;
      // Once the filter's size is known, no other need be tried.
      if (!matching.empty() &&
          (matching.front().conv.filter != problem.conv.filter || matching.front().conv.out() != problem.conv.out()))
        continue;
      int64_t id = uid::a;
      for (; id <= uid::c; ++id) {
        const Tensor tensor = tensor_of(problem, id);
        const auto [hash, is_new] = hashes.try_emplace({id, tensor.elements()});
        if (is_new) hash->second = hash_values(tensor, make_input(problem, id, fill).data());
        if (hash->second == line.hashes[id - 1]) continue;
        if (id > furthest)
          resolved.fault =
              fmt::format("the hash of {} is {}, and the line has {}", uid_name(id), hash->second, line.hashes[id - 1]);
        furthest = std::max(furthest, id);
        break;
      }
      if (id > uid::c) matching.push_back(problem);
    }
    if (!matching.empty()) return {matching, fill, ""};
  }
  return resolved;
}

Checked check_line(const Line& line, const Device& device, std::span<const Engine* const> engines) {
  const Resolved resolved = resolve(line, int64_t(device.memory_size()));
  if (!resolved.fault.empty()) return {0, resolved.fault};
  Checked first;
  for (const Problem& problem : resolved.readings) {
    Checked checked = check_reading(problem, resolved.fill, line.hashes[3], device, engines);
    if (checked.fault.empty()) return checked;
    if (first.fault.empty()) first = checked;
  }
  return first;
}

Line make_line(const Problem& problem, Fill fill, const Device& device) {
  Line line{key_of(problem), {}};
  require_memory(device, bytes_needed(problem), "making its line");
  UidMap<std::vector<std::byte>> data;
  HostTensors tensors{};
  for (const int64_t id : {uid::a, uid::b, uid::c, uid::d}) {
    data[id] = id == uid::d ? data[uid::c] : make_input(problem, id, fill);
    tensors[id] = data[id].data();
  }
  compute_reference(without_fusion(problem), tensors, device);
  for (const int64_t id : {uid::a, uid::b, uid::c, uid::d})
    line.hashes[id - 1] = hash_values(tensor_of(problem, id), tensors[id]);
  return line;
}

}  // namespace hone::impl::listing
