// What became of a model's nodes, for the report. It needs neither protobuf nor ONNX.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace hone::impl::cli {

struct ModelSummary {
  // Why some nodes were left out, or how their layers differ from them.
  struct Remark {
    std::string first;  // The label of the first of them.
    int64_t nodes = 0;
    std::string text;
  };

  std::string source;
  int64_t layers = 0, folded = 0;
  int64_t dropped = 0;                         // Left out, though they may convolve or multiply.
  std::map<std::string, int64_t> others = {};  // Left out as they do neither, by operator.
  std::vector<Remark> remarks = {};
};

}  // namespace hone::impl::cli
