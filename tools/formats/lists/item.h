// What every reader of lists gives.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "frontends/onnx/terms.h"
#include "ops/problem.h"
#include "verify/listing/key.h"

namespace hone::impl {

// A line of an input. Exactly one of `problem`, `line` and `damage` is set.
struct Item {
  std::string place;  // "file:line", or empty for text that was given directly.
  std::optional<Problem> problem = {};
  std::optional<listing::Line> line = {};
  std::string damage = {};                                    // What is wrong with a line of a listing.
  std::string model = {};                                     // The file, if this is a layer of a model.
  std::shared_ptr<const onnx_reader::LayerTerms> terms = {};  // What that layer computes beyond its problem.
};

constexpr int64_t kMostProblems = 1'000'000;

}  // namespace hone::impl
