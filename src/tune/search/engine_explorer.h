// The learning search, over the candidates of one engine.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "tune/measure/measurement.h"
#include "tune/search/catalogue.h"
#include "tune/search/explorer.h"

namespace hone::impl {

class EngineExplorer {
 public:
  // The candidates are all of one engine, and there is at least one.
  EngineExplorer(const Catalogue& catalogue, std::span<const Candidate> candidates);

  // The next batch, given every result so far. Empty once enough of the engine's candidates have one.
  std::vector<Candidate> next(std::span<const Measurement> results);

 private:
  Space space_of(std::span<const Candidate> candidates);

  const Catalogue& catalogue_;
  const size_t engine_;
  std::map<Point, Candidate> candidates_;
  const Space space_;
  const std::unique_ptr<Explorer> explorer_;
};

}  // namespace hone::impl
