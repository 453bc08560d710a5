#include "support/conformance.h"

#include <gtest/gtest.h>

#include "backends/cpu/cpu_device.h"
#include "problem/text.h"
#include "search/catalogue.h"
#include "support/fenced_run.h"
#include "verify/verifier.h"

namespace hone::impl {

std::vector<cpu::Machine> every_machine(int threads) {
  std::vector<cpu::Machine> machines;
  for (const cpu::Isa isa : cpu::available_isas()) machines.push_back(cpu::detect_machine(isa, threads));
  machines.front().spare_adders = machines.front().isa == cpu::Isa::avx512;  // They run there, if not faster.
  if (machines.front().isa == cpu::Isa::neon) return machines;               // There, the portable code is NEON's.
  cpu::Machine& stand_in = machines.emplace_back(machines.back());
  stand_in.byte_dots = stand_in.bf16_dots = true;
  return machines;
}

const Device& host() {
  static const auto kDevice = cpu::make_device(every_machine(2).front());
  return *kDevice;
}

Conformance::Conformance(const std::vector<cpu::Machine>& machines) {
  for (const cpu::Machine& machine : machines) devices_.push_back(cpu::make_device(machine));
}

void Conformance::check(const Problem& problem, int others) {
  SCOPED_TRACE(canonical_text(problem));
  Verifier verifier(*devices_.front(), problem, nullptr);
  FencedRun fenced(*devices_.front(), problem);
  for (const auto& device : devices_) {
    bool served = false;
    for (const Engine* engine : device->engines(false).engines) {
      const Catalogue catalogue({&engine, 1}, problem, problem.const_b);
      const std::vector<Candidate> all = catalogue.list();
      for (int i = 0; i <= others && i < std::ssize(all); ++i) {
        const Candidate& candidate = all[i == 0 ? 0 : random_.between(1, std::ssize(all) - 1)];
        SCOPED_TRACE(catalogue.tag(candidate) + " on " + device->fingerprint() + ", " +
                     std::to_string(device->threads()) + " threads");
        const Built built = catalogue.build(candidate);
        EXPECT_EQ(verifier.check(*built.kernel, built.engine->exact).fault, "");
        EXPECT_EQ(fenced.fault_of(*built.kernel), "");
        ++counts_[built.engine];
        served = true;
      }
    }
    EXPECT_TRUE(served) << "no engine applies on " << device->fingerprint();
  }
}

void Conformance::expect_every_engine_checked() const {
  for (const auto& device : devices_) {
    for (const Engine* engine : device->engines(false).engines) {
      EXPECT_TRUE(counts_.contains(&engine->info())) << engine->info().name << " on " << device->fingerprint();
    }
  }
}

}  // namespace hone::impl
