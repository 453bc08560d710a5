// Holds every engine to the reference, on every instruction set that this processor has.
// $HONE_TEST_FLOPS limits the operations of a random problem, for emulators and other slow runs.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "backends/cpu/machine/machine.h"
#include "engine/device.h"
#include "support/random_problems.h"

namespace hone::impl {

// One for each instruction set, and one whose portable code stands in for the dot-product instructions.
// $HONE_TEST_ISA may name an instruction set, which is then the only one.
std::vector<cpu::Machine> every_machine(int threads);
// The best instruction set, with two threads.
const Device& host();

// `usual` times $HONE_TEST_ROUNDS, which is above 1 for a longer hunt, and below where code runs slowly.
int random_count(int usual);

class Conformance {
 public:
  explicit Conformance(const std::vector<cpu::Machine>& machines);
  // An accelerator, which need not serve every problem.
  explicit Conformance(std::unique_ptr<Device> device) { devices_.push_back(std::move(device)); }

  const Device& device() const { return *devices_.front(); }

  // Checks each engine's favourite candidate and `others` more, drawn at random. Faults are test failures.
  // Without `favourite`, only those others.
  void check(const Problem& problem, int others = 2, bool favourite = true);
  // random_count(count) random problems, each of at most $HONE_TEST_FLOPS operations if that is set.
  void check_random(uint64_t seed, int count, bool any_type);
  // These two are for one device. A vendor's candidates need not build, but one must.
  void check_engine(const Problem& problem, const std::string& engine, int others);
  void check_tag(const std::string& text, const std::string& tag);
  // Fails the test if some engine of some machine has not been checked yet.
  void expect_every_engine_checked() const;

 private:
  std::vector<std::unique_ptr<Device>> devices_;
  std::map<const EngineInfo*, int> counts_;
  RandomProblems random_{1};
};

}  // namespace hone::impl
