// What became of a model's nodes. It needs neither protobuf nor ONNX.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/words.h"

namespace hone::impl::onnx_reader {

struct ModelSummary {
  // Why some nodes were left out, or how their layers differ from them.
  struct Remark {
    std::string first;  // The label of the first of them.
    int64_t nodes = 0;
    std::string text;
  };

  int64_t layers = 0, folded = 0;
  int64_t dropped = 0;                         // Left out, though they may convolve or multiply.
  std::map<std::string, int64_t> others = {};  // Left out as they do neither, by operator.
  std::vector<Remark> remarks = {};
};

// "3 Add, 1 Softmax", the most frequent first.
inline std::string tally_text(const std::map<std::string, int64_t>& tally) {
  std::vector<std::pair<std::string, int64_t>> sorted(tally.begin(), tally.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  std::string text;
  for (const auto& [op, count] : sorted)
    text += (text.empty() ? "" : ", ") + std::to_string(count) + ' ' + printable(op);
  return text;
}

}  // namespace hone::impl::onnx_reader
