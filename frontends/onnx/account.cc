#include "frontends/onnx/account.h"

#include <fmt/format.h>

#include "base/words.h"
#include "frontends/onnx/infer.h"
#include "frontends/onnx/layers.h"

namespace hone::impl::onnx_reader {

void Account::remark(const Node& node, const std::string& text) {
  constexpr size_t kMostOperators = 20;
  // The last clause is the cause itself. What precedes it may name the node where the trouble began.
  const size_t colon = text.rfind(": ");
  const auto [entry, is_new] =
      remark_index_.emplace(text.substr(colon == std::string::npos ? 0 : colon), remarks_.size());
  if (is_new) remarks_.push_back({node.label(), text});
  Remark& remark = remarks_[entry->second];
  ++remark.nodes;
  std::set<std::string>& named = named_operators_[entry->second];
  if (named.size() > kMostOperators || !named.insert(node.op).second || is_new) return;
  remark.text += named.size() > kMostOperators ? " and other operators"
                                               : (named.size() == 2 ? "; likewise " : ", ") + printable(node.op);
}

void Account::add_layer(const Node& node, const std::vector<std::string>& caveats) {
  ++layers_;
  for (const std::string& caveat : caveats) remark(node, caveat);
}

void Account::add_dropped(const Node& node, const std::string& cause) {
  ++dropped_;
  remark(node, "left out: " + cause);
}

void Account::add_other(const Node& node) {
  std::map<std::string, int64_t> inside;
  for (const std::string& op : node.inner_ops) {
    if (holds_products(op)) ++inside[op];
  }
  if (!inside.empty())
    add_dropped(node, fmt::format("it is not known how often its subgraphs run, which hold {}",
                                  printable(tally_text(inside), 400)));
  else if (holds_products(node.op))
    add_dropped(node, "hone does not read the convolutions or products within this operator");
  else if (!is_known(node))
    add_dropped(node, "hone does not know this operator, and the model does not define it");
  else
    ++others_[node.op];
}

ModelSummary Account::summary() const {
  ModelSummary summary{layers_, folded_, dropped_, others_};
  for (const auto& [first, text, nodes] : remarks_) summary.remarks.push_back({first, nodes, text});
  return summary;
}

}  // namespace hone::impl::onnx_reader
