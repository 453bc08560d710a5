// A model's nodes and tensors as plain data, which a file's reader and a runtime's graph can both supply.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "graph/types.h"

namespace hone::impl::translation {

// From ONNX's code for an element type. Throws Status::unsupported, naming it, if graphs lack that type.
Type element_type(int64_t code);
// The same for a tensor that the model stores, which may also have integers of 4 bits.
Type stored_type(int64_t code);

// Dense, aligned for their type, and with the last axis innermost. The pointer may own them or only borrow them.
using Elements = std::shared_ptr<const void>;

struct SourceTensor {
  int type = 0;  // ONNX's code.
  std::vector<int64_t> extents = {};
  // The translation calls it only for small tensors and for masks, and keeps no result.
  std::function<Elements()> load = {};
};

// An attribute of any other kind, such as a graph, is monostate.
using Attribute =
    std::variant<std::monostate, int64_t, double, std::string, std::vector<int64_t>, std::vector<double>, SourceTensor>;

struct SourceNode {
  std::string op;  // Outside the standard set, with its domain in front: com.microsoft.Gelu.
  int opset = 1;   // That of the standard set, or any version since which the operator has not changed.
  std::string name = {};
  std::vector<std::string> inputs = {}, outputs = {};  // A name is empty where an optional one is omitted.
  std::map<std::string, Attribute, std::less<>> attributes = {};
};

}  // namespace hone::impl::translation
