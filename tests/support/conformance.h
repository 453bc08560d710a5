// Holds every engine to the reference, on every instruction set that this processor has.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "backends/cpu/machine.h"
#include "engine/device.h"
#include "support/random_problems.h"

namespace hone::impl {

// One for each instruction set, and one whose portable code stands in for the dot-product instructions.
std::vector<cpu::Machine> every_machine(int threads);
// The best instruction set, with two threads.
const Device& host();

class Conformance {
 public:
  explicit Conformance(const std::vector<cpu::Machine>& machines);

  // Checks each engine's favourite candidate and `others` more, drawn at random. Faults are test failures.
  void check(const Problem& problem, int others = 2);
  // Fails the test if some engine of some machine has not been checked yet.
  void expect_every_engine_checked() const;

 private:
  std::vector<std::unique_ptr<Device>> devices_;
  std::map<const EngineInfo*, int> counts_;
  RandomProblems random_{1};
};

}  // namespace hone::impl
