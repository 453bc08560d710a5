#include "frontends/onnxruntime/claims.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "base/disjoint_sets.h"
#include "base/fail.h"
#include "base/log.h"
#include "frontends/onnxruntime/gains.h"
#include "plan/graph/graph_plan.h"

namespace hone::impl::provider {
namespace {

using Members = std::vector<size_t>;

class Claimer {
 public:
  Claimer(const HostGraph& graph, const Survey& survey, const Context& context)
      : graph_(graph),
        survey_(survey),
        context_(context),
        results_(graph.outputs.begin(), graph.outputs.end()),
        causes_(graph.nodes.size()) {
    for (size_t node = 0; node < graph.nodes.size(); ++node) {
      for (const std::string& name : graph.nodes[node].reads) readers_[name].push_back(node);
      for (const std::string& name : graph.nodes[node].source.outputs) writers_[name] = node;
    }
  }

  std::vector<Members> claims() {
    std::vector<Members> claims = judge_nodes();
    keep_sequences_whole();
    for (Members& members : connected_groups(waves())) {
      const std::optional<std::string> cause = objection_to(members);
      for (const size_t node : members) causes_[node] = cause.value_or("");
      if (!cause) claims.push_back(std::move(members));
    }
    if (info_wanted()) report(claims);
    return claims;
  }

 private:
  bool is_candidate(size_t node) const { return causes_[node].empty(); }

  bool is_wanted_anyway(size_t node) const {
    return context_.options.claim == ClaimRule::all || host_may_refuse(graph_, graph_.nodes[node]);
  }

  Members writers_for(size_t node) const {
    Members writers;
    for (const std::string& name : graph_.nodes[node].reads) {
      if (const auto writer = writers_.find(name); writer != writers_.end()) writers.push_back(writer->second);
    }
    return writers;
  }

  // Returns the nodes that are translated only when they run. Each is a claim by itself.
  std::vector<Members> judge_nodes() {
    std::vector<Members> waiting;
    for (size_t index = 0; index < causes_.size(); ++index) {
      const HostNode& node = graph_.nodes[index];
      const std::string& obstacle = survey_.obstacles[index];
      causes_[index] = obstacle;
      if (!obstacle.empty() && is_wanted_anyway(index) && can_wait(graph_, index)) waiting.push_back({index});
      if (obstacle.empty() && !is_wanted_anyway(index)) causes_[index] = hosts_advantage(graph_, node).value_or("");
    }
    return waiting;
  }

  // A graph has no port for a sequence.
  void keep_sequences_whole() {
    for (const auto& [name, writer] : writers_) {
      if (name.empty() || graph_.declarations.at(name).element != 0) continue;
      Members users = readers_[name];
      users.push_back(writer);
      if (!results_.contains(name) && std::ranges::all_of(users, [&](size_t node) { return is_candidate(node); }))
        continue;
      for (const size_t node : users) {
        if (is_candidate(node)) causes_[node] = "the host needs its sequence too";
      }
    }
  }

  // A node's wave is the most times that a path to it leaves the candidates. So the candidates of one wave can be
  // fused.
  std::vector<size_t> waves() const {
    std::vector<size_t> wave(causes_.size());
    std::vector<bool> is_constant(causes_.size());
    for (size_t node = 0; node < wave.size(); ++node) {
      for (const size_t writer : writers_for(node))
        wave[node] = std::max(wave[node], wave[writer] + (is_candidate(writer) && !is_candidate(node) ? 1 : 0));
      is_constant[node] =
          is_candidate(node) && std::ranges::all_of(graph_.nodes[node].reads, [&](const std::string& name) {
            return graph_.weights.contains(name) || (writers_.contains(name) && is_constant[writers_.at(name)]);
          });
    }
    // What follows from the weights alone joins its first reader, which can then fold and pack it.
    for (size_t node = wave.size(); node-- > 0;) {
      if (!is_constant[node]) continue;
      std::optional<size_t> first;
      for (const std::string& name : graph_.nodes[node].source.outputs) {
        for (const size_t reader : readers_of(name))
          first = std::min(first.value_or(SIZE_MAX), wave[reader] - (is_candidate(reader) ? 0 : 1));
      }
      wave[node] = first.value_or(0);
    }
    return wave;
  }

  std::vector<Members> connected_groups(const std::vector<size_t>& wave) const {
    DisjointSets connected(wave.size());
    for (size_t node = 0; node < wave.size(); ++node) {
      for (const size_t writer : writers_for(node)) {
        if (is_candidate(node) && is_candidate(writer) && wave[node] == wave[writer]) connected.join(node, writer);
      }
    }
    std::map<size_t, Members> by_leader;
    for (size_t node = 0; node < wave.size(); ++node) {
      if (is_candidate(node)) by_leader[connected.leader_of(node)].push_back(node);
    }
    std::vector<Members> groups;
    groups.reserve(by_leader.size());
    for (auto& [leader, members] : by_leader) groups.push_back(std::move(members));
    return groups;
  }

  std::span<const size_t> readers_of(const std::string& name) const {
    const auto readers = readers_.find(name);
    return readers == readers_.end() ? std::span<const size_t>() : readers->second;
  }

  bool is_read_outside(const std::string& name, const Members& members) const {
    return std::ranges::any_of(readers_of(name),
                               [&](size_t node) { return !std::ranges::binary_search(members, node); });
  }

  std::optional<std::string> objection_to(const Members& members) const {
    std::vector<std::string> outputs;
    for (const size_t node : members) {
      for (const std::string& name : graph_.nodes[node].source.outputs) {
        if (results_.contains(name) || is_read_outside(name, members)) outputs.push_back(name);
      }
    }
    if (outputs.empty()) return "nothing reads its results";
    const Region region(graph_, members, outputs);
    try {
      const std::optional<Signature> signature = survey_.signature_of(region);
      if (!signature) return "a sequence would cross its border";
      const auto [translation, pinned] = region.translated(*signature);
      if (std::ranges::none_of(members, [&](size_t node) { return is_wanted_anyway(node); })) {
        if (auto cause = hosts_advantage(translation.graph, border_of(region, pinned, members))) return cause;
      }
      // Once the host has fused the nodes, it cannot take them back.
      problems_of(translation.graph, *context_.device, context_.options);
    } catch (const Error& error) {
      return error.what();
    }
    return std::nullopt;
  }

  std::vector<int64_t> border_of(const Region& region, const std::vector<bool>& pinned, const Members& members) const {
    std::vector<int64_t> border;
    int64_t uid = 0;
    for (size_t i = 0; i < pinned.size(); ++i) {
      if (pinned[i]) continue;
      ++uid;
      if (graph_.is_body || writers_.contains(region.inputs[i])) border.push_back(uid);
    }
    for (const std::string& name : region.outputs) {
      ++uid;
      if (graph_.is_body || is_read_outside(name, members)) border.push_back(uid);
    }
    return border;
  }

  void report(const std::vector<Members>& claims) const {
    std::vector<bool> is_taken(causes_.size());
    for (const Members& members : claims) {
      for (const size_t node : members) is_taken[node] = true;
    }
    log_info(fmt::format("the provider takes {} of {} nodes, in {} region{}",
                         std::count(is_taken.begin(), is_taken.end(), true), is_taken.size(), claims.size(),
                         claims.size() == 1 ? "" : "s"));
    std::map<std::string, Members> left;
    for (size_t node = 0; node < causes_.size(); ++node) {
      if (!is_taken[node] && !graph_.nodes[node].is_assigned) left[causes_[node]].push_back(node);
    }
    for (const auto& [cause, nodes] : left) {
      std::map<std::string, int64_t> counts;
      for (const size_t node : nodes) ++counts[graph_.nodes[node].source.op];
      std::string kinds;
      for (const auto& [op, count] : counts)
        kinds += fmt::format("{}{} {}", kinds.empty() ? "" : ", ", count, printable(op));
      log_info(fmt::format("left to the host: {}{}: {}", label_of(graph_.nodes[nodes[0]].source, nodes.size()),
                           counts.size() > 1 ? " (" + kinds + ")" : "", cause));
    }
  }

  const HostGraph& graph_;
  const Survey& survey_;
  const Context& context_;
  const std::unordered_set<std::string> results_;
  std::unordered_map<std::string, size_t> writers_;
  std::unordered_map<std::string, Members> readers_;
  std::vector<std::string> causes_;  // By node: why it is in no region that is translated beforehand.
};

}  // namespace

std::vector<std::vector<size_t>> claims_on(const HostGraph& graph, const Survey& survey, const Context& context) {
  return Claimer(graph, survey, context).claims();
}

}  // namespace hone::impl::provider
