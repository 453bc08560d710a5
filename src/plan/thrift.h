// Time against memory: a candidate that packs its constant into more bytes must be faster in return.
//
// Candidates are compared by their time, measured or estimated, times a surcharge that grows with those bytes. So a
// near tie goes to the leaner one. The store keeps the true times, and the rule is applied as they are looked up.
//
// The rule orders a stored ranking, the engines' defaults and the formats of a range. A search also climbs from the
// best of its leanest candidates, so that the rule has one to choose. `tag` overrides the rule, and `hone find` ignores
// it. A graph raises the surcharge by one price for a byte in all its problems (graph/lean_plans.h).
#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/device.h"
#include "tune/measure/measurement.h"
#include "tune/search/catalogue.h"

namespace hone::impl {

// The catalogue must outlive it, and one thread at a time may use it.
class Thrift {
 public:
  // Each byte beyond those of B must also save at least `byte_price` of the time.
  Thrift(const Catalogue& catalogue, const Problem& problem, const Device& device, double byte_price);

  // At least 1. The bytes are known only from a built kernel, so it is 1 where a build is slow or may crash: on an
  // accelerator, and for the engines of others.
  double surcharge(const Candidate& candidate) const;

  // Both move the best of those that are admitted to the place of the first of them. They are given the fastest first.
  std::vector<Measurement> applied_to(std::vector<Measurement> ranking, const Admits& admits) const;
  std::vector<Candidate> applied_to(std::vector<Candidate> defaults) const;

 private:
  template <class Entry, class CandidateOf>
  void promote(std::vector<Entry>& entries, double Entry::*time, const CandidateOf& candidate_of) const;

  const Catalogue& catalogue_;
  const bool applies_;
  const double given_bytes_, byte_price_;
  mutable std::map<std::string, double> by_format_;
};

}  // namespace hone::impl
