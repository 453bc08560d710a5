// Counts what becomes of a model's nodes while they are read.
#pragma once

#include <set>

#include "frontends/onnx/graph.h"
#include "frontends/onnx/summary.h"

namespace hone::impl::onnx_reader {

// It builds the ModelSummary. Remarks that have the same cause are merged into one line.
class Account {
 public:
  void add_layer(const Node& node, const std::vector<std::string>& caveats);
  void add_folded() { ++folded_; }
  // A node that convolves or multiplies, and for which there is no problem.
  void add_dropped(const Node& node, const std::string& cause);
  // Any other node. It counts as dropped if it, or a subgraph of it, may hold products after all.
  void add_other(const Node& node);

  ModelSummary summary() const;

 private:
  struct Remark {
    std::string first;  // The label of the first node that it is about.
    std::string text;
    int64_t nodes = 0;
  };
  void remark(const Node& node, const std::string& text);

  int64_t layers_ = 0, folded_ = 0, dropped_ = 0;
  std::map<std::string, int64_t> others_;  // By operator.
  std::vector<Remark> remarks_;
  std::map<std::string, size_t> remark_index_;               // By cause.
  std::map<size_t, std::set<std::string>> named_operators_;  // In each remark.
};

}  // namespace hone::impl::onnx_reader
