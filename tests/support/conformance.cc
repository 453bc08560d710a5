#include "support/conformance.h"

#include <gtest/gtest.h>

#include <cmath>

#include "backends/cpu/cpu_device.h"
#include "backends/gpu/operands.h"
#include "base/fail.h"
#include "ops/text.h"
#include "plan/filter.h"
#include "support/fenced_run.h"
#include "support/parts.h"
#include "tune/search/catalogue.h"
#include "verify/verifier.h"

namespace hone::impl {
namespace {

TestPart conformance_part;

// A catalogue's list has only the first value of each knob that refines.
template <class Random>
Candidate refined_at_random(const Catalogue& catalogue, const Candidate& candidate, Random& random) {
  Config config = candidate.config;
  for (size_t i = 0; const Knob& knob : catalogue.space(candidate.engine).knobs()) {
    if (knob.refines) config[i] = knob.values[random.between(0, std::ssize(knob.values) - 1)];
    ++i;
  }
  return catalogue.candidate(candidate.engine, config).value_or(candidate);
}

}  // namespace

std::vector<cpu::Machine> every_machine(int threads) {
  std::vector<cpu::Machine> machines;
  for (const cpu::Isa isa : cpu::available_isas()) machines.push_back(cpu::detect_machine(isa, threads));
  machines.front().spare_adders = machines.front().isa == cpu::Isa::avx512;  // They run there, if not faster.
  if (const char* only = std::getenv("HONE_TEST_ISA"); only != nullptr && *only != '\0') {
    for (const cpu::Machine& machine : machines) {
      if (cpu::name(machine.isa) == only) return {machine};
    }
    fail(Status::invalid, "HONE_TEST_ISA={} does not run on {}", only, machines.front().fingerprint());
  }
  if (machines.front().isa == cpu::Isa::neon) return machines;  // There, the portable code is NEON's.
  if (cpu::Machine refused = machines.front(); refused.generates_code()) {
    refused.portable_only = true;
    machines.insert(machines.begin() + 1, refused);
  }
  cpu::Machine& stand_in = machines.emplace_back(machines.back());
  stand_in.byte_dots = stand_in.bf16_dots = true;
  return machines;
}

int random_count(int usual) {
  const char* rounds = std::getenv("HONE_TEST_ROUNDS");
  return rounds != nullptr ? int(std::ceil(usual * std::stod(rounds))) : usual;
}

const Device& host() {
  static const auto kDevice = cpu::make_device(every_machine(2).front());
  return *kDevice;
}

Conformance::Conformance(const std::vector<cpu::Machine>& machines) {
  for (const cpu::Machine& machine : machines) devices_.push_back(cpu::make_device(machine));
}

void Conformance::check(const Problem& problem, int others, bool favourite) {
  if (!conformance_part.takes_next()) return;
  SCOPED_TRACE(canonical_text(problem));
  Verifier verifier(*devices_.front(), problem, nullptr);
  std::optional<FencedRun> fenced;
  if (device().shares_host_memory()) fenced.emplace(device(), problem);
  for (const auto& device : devices_) {
    bool served = false;
    for (const Engine* engine : device->engines(false).engines) {
      const Catalogue catalogue({&engine, 1}, problem, problem.const_b);
      const std::vector<Candidate> all = catalogue.list();
      for (int i = favourite ? 0 : 1; i <= others && i < std::ssize(all) + (favourite ? 0 : 1); ++i) {
        Candidate candidate = all[i == 0 ? 0 : random_.between(favourite ? 1 : 0, std::ssize(all) - 1)];
        if (i > 0) candidate = refined_at_random(catalogue, candidate, random_);
        SCOPED_TRACE(catalogue.tag(candidate) + " on " + device->fingerprint() + ", " +
                     std::to_string(device->threads()) + " threads");
        const Built built = catalogue.build(candidate);
        EXPECT_EQ(verifier.check_fully(*built.kernel, built.engine->exact, built.notes).fault, "");
        EXPECT_EQ(fenced ? fenced->fault_of(*built.kernel) : "", "");
        ++counts_[built.engine];
        served = true;
      }
    }
    EXPECT_TRUE(served || (!fenced && !gpu::is_served(problem, false)))
        << "no engine applies on " << device->fingerprint();
  }
}

void Conformance::check_random(uint64_t seed, int count, bool any_type) {
  const char* flops = std::getenv("HONE_TEST_FLOPS");
  RandomProblems problems = flops != nullptr ? RandomProblems(seed, std::stod(flops)) : RandomProblems(seed);
  for (int i = 0; i < random_count(count); ++i) check(problems.next(any_type));
}

void Conformance::check_engine(const Problem& problem, const std::string& engine, int others) {
  if (!conformance_part.takes_next()) return;
  SCOPED_TRACE(canonical_text(problem));
  const Catalogue catalogue = catalogue_for_tag(device(), problem, engine);
  std::vector<Candidate> left = catalogue.list();
  Verifier verifier(device(), problem, nullptr);
  int checked = 0;
  for (int i = 0; i <= others && !left.empty(); ++i) {
    const auto place = left.begin() + (i == 0 ? 0 : random_.between(0, std::ssize(left) - 1));
    try {
      const Built built = catalogue.build(*place);
      // A library may mishandle infinities and NaN where every plan that takes it is checked.
      const bool is_excused = built.engine->vendor && catalogue.is_doubtful(*place);
      EXPECT_EQ(
          verifier.check_fully(*built.kernel, built.engine->exact, built.notes | (is_excused ? kLosesNan : 0)).fault,
          "")
          << catalogue.tag(*place);
      ++checked;
    } catch (const Error& error) {
      EXPECT_TRUE(catalogue.info(0).vendor && error.code() == Status::unsupported)
          << catalogue.tag(*place) << error.what();
    }
    left.erase(place);
  }
  EXPECT_GT(checked, 0) << engine;
}

void Conformance::check_tag(const std::string& text, const std::string& tag) {
  if (!conformance_part.takes_next()) return;
  SCOPED_TRACE(text + " with " + tag);
  const Problem problem = parse_problem(text);
  const Catalogue catalogue(device().engines(true).engines, problem, problem.const_b);
  const std::optional<Candidate> candidate = catalogue.find(tag);
  ASSERT_TRUE(candidate) << "the engine's candidates are like " << [&] {
    for (const Candidate& each : catalogue.list()) {
      if (catalogue.info(each.engine).name == engine_of(tag)) return catalogue.tag(each);
    }
    return std::string("none");
  }();
  const Built built = catalogue.build(*candidate);
  EXPECT_EQ(Verifier(device(), problem, nullptr).check_fully(*built.kernel, built.engine->exact, built.notes).fault,
            "");
  ++counts_[built.engine];
}

void Conformance::expect_every_engine_checked() const {
  if (!conformance_part.is_whole()) return;
  for (const auto& device : devices_) {
    for (const Engine* engine : device->engines(false).engines) {
      EXPECT_TRUE(counts_.contains(&engine->info())) << engine->info().name << " on " << device->fingerprint();
    }
  }
}

}  // namespace hone::impl
