#include "verify/graph/check.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <vector>

#include "base/fail.h"
#include "verify/graph/graph_data.h"
#include "verify/graph/interpret.h"
#include "verify/guarded.h"
#include "verify/host_threads.h"

namespace hone::impl {
namespace {

// The first is NaN, -1 or true in every type and the second is 0, so no element that is left unwritten can match both.
constexpr std::array kGraphPoisons{std::byte{0xFF}, std::byte{0}};

bool is_within_tolerance(Type type, const Element& got, const Element& wanted) {
  if (wanted.is_undecided()) return true;
  if (is_integer(type) && wanted.error == 0) return got.whole == wanted.whole;
  if (std::isnan(wanted.value)) return std::isnan(got.value);
  return got.value == wanted.value || std::abs(got.value - wanted.value) <= wanted.error;
}

std::string element_text(Type type, const Element& x) {
  return is_integer(type) ? std::to_string(x.whole) : fmt::format("{:.{}g}", x.value, type == Type::f64 ? 17 : 9);
}

// Returns the fault, and adds to the verdict's figures.
std::string compare_output(const std::string& name, const Array& got, const Array& wanted, GraphVerdict& verdict) {
  // The median, as a few huge elements would make every tolerance look small.
  std::vector<double> sizes;
  for (const Element& x : wanted.elements) {
    if (x.is_finite() && x.value != 0) sizes.push_back(std::abs(x.value));
  }
  std::ranges::nth_element(sizes, sizes.begin() + std::ssize(sizes) / 2);
  const double typical = sizes.empty() ? 1 : sizes[sizes.size() / 2];
  double difference = 0, norm = 0;
  int64_t wrong = 0;
  std::string fault;
  size_t place = 0;
  for_each_index(wanted.extents, [&](const Indices& index) {
    const Element &x = got.elements[place], &y = wanted.elements[place++];
    const bool is_decided = !y.is_undecided() && !(y.error > std::max(typical, std::abs(y.value)) / 4);
    verdict.elements += 1, verdict.decided += int64_t(is_decided);
    if (is_decided && y.is_finite()) difference += (x.value - y.value) * (x.value - y.value), norm += y.value * y.value;
    if (is_within_tolerance(wanted.type, x, y) || ++wrong > 1) return;
    fault = fmt::format("{}[{}] is {}, expected {}{}", name, fmt::join(index, ","), element_text(got.type, x),
                        element_text(wanted.type, y), y.error > 0 ? fmt::format(" within {:.2g}", y.error) : "");
  });
  if (norm > 0) verdict.error = std::max(verdict.error, std::sqrt(difference / norm));
  return wrong == 0 ? "" : fmt::format("{}; {} of {} values are wrong", fault, wrong, wanted.elements.size());
}

class GraphChecker {
 public:
  GraphChecker(const Graph& graph, const SizeValues& sizes, const Device& device, const GraphCheckOptions& options)
      : graph_(graph),
        sizes_(sizes),
        device_(device),
        options_(options),
        data_(graph, sizes, options.seed, options.extreme) {}

  GraphVerdict check(const GraphRunner& runner) {
    for (const Port& port : graph_.ports()) {
      if (port.role == Role::constant) {
        runner.set_constant(port.uid, contents_of(port).data());
        continue;
      }
      const size_t offset = options_.misaligned ? bytes_of(graph_.tensor(port.tensor).type, 1) : 0;
      require_buffer(device_, int64_t(bytes(port)), "the check");
      const Guarded& buffer = buffers_.try_emplace(port.uid, device_, bytes(port), offset).first->second;
      bindings_.push_back({port.uid, buffer.address().data, buffer.address().offset});
    }
    const auto elements_of = [&](const Port& port) {
      return read_port(graph_, sizes_, port, contents_of(port).data());
    };
    const std::map<int64_t, Array> wanted =
        interpret(graph_, sizes_, elements_of, host_threads_of(device_), options_.permits_int8);
    GraphVerdict verdict;
    for (const std::byte poison : kGraphPoisons) {
      verdict = {.fault = execute(runner, poison)};
      for (const auto& [uid, array] : wanted) {
        if (verdict.right()) verdict.fault = check_output(*graph_.find_port(uid), array, poison, verdict);
      }
      if (!verdict.right()) break;
    }
    return verdict;
  }

 private:
  size_t bytes(const Port& port) const { return port_bytes(graph_, sizes_, port); }

  // Of an input or a constant. It is made anew each time, so that a model's weights are never all in memory twice.
  std::vector<std::byte> contents_of(const Port& port) const {
    std::vector<std::byte> contents(std::max<size_t>(bytes(port), 1), kGraphPoisons[0]);
    if (const void* given = options_.given ? options_.given(port) : nullptr) {
      std::memcpy(contents.data(), given, bytes(port));
    } else {
      data_.fill(port, contents.data());
    }
    return contents;
  }

  // Returns what the plan wrote that it should not have.
  std::string execute(const GraphRunner& runner, std::byte poison) {
    std::map<int64_t, uint64_t> checksums;
    for (auto& [uid, buffer] : buffers_) {
      const Port& port = *graph_.find_port(uid);
      buffer.reset(bytes(port), poison);
      if (port.role != Role::input || bytes(port) == 0) continue;
      device_.upload(buffer.address(), contents_of(port).data(), bytes(port));
      checksums[uid] = buffer.checksum();
    }
    // On OpenCL a workspace is a whole buffer, so it can have a guard only after it.
    constexpr size_t kGuardBytes = 4096;
    const Buffer workspace(device_, runner.workspace_size + kGuardBytes);
    const HostView all(device_, {workspace.data()}, workspace.size(), HostView::unread);
    fill_bytes(all.data(), workspace.size(), poison, device_);
    all.commit();

    runner.execute(bindings_, workspace.data());
    device_.synchronize();

    const HostView guard(device_, {workspace.data(), runner.workspace_size}, kGuardBytes);
    if (std::count(guard.data(), guard.data() + kGuardBytes, poison) != kGuardBytes)
      return "wrote beyond the workspace";
    for (const auto& [uid, buffer] : buffers_) {
      const std::string name = printable(graph_.find_port(uid)->name);
      if (!buffer.guards_intact()) return "wrote outside " + name;
      if (checksums.contains(uid) && checksums[uid] != buffer.checksum()) return "changed the input " + name;
    }
    return "";
  }

  std::string check_output(const Port& port, const Array& wanted, std::byte poison, GraphVerdict& verdict) const {
    if (wanted.elements.empty()) return "";
    std::vector<std::byte> got(bytes(port));
    device_.download(got.data(), buffers_.at(port.uid).address(), got.size());
    std::string fault =
        compare_output(printable(port.name), read_port(graph_, sizes_, port, got.data()), wanted, verdict);
    const int64_t size = bytes_of(wanted.type, 1);
    for_each_offset(graph_, sizes_, port, [&](int64_t offset) { std::fill_n(&got[offset * size], size, poison); });
    return std::ranges::count(got, poison) == std::ssize(got) ? fault : "wrote into a gap of " + printable(port.name);
  }

  const Graph& graph_;
  const SizeValues& sizes_;
  const Device& device_;
  const GraphCheckOptions& options_;
  GraphData data_;
  std::map<int64_t, Guarded> buffers_;  // Of the inputs and outputs, by uid.
  std::vector<hone_binding> bindings_;
};

}  // namespace

GraphVerdict check_graph(const Graph& graph, const SizeValues& sizes, const Device& device, const GraphRunner& runner,
                         const GraphCheckOptions& options) {
  graph.require_valid(sizes);
  return GraphChecker(graph, sizes, device, options).check(runner);
}

}  // namespace hone::impl
