#include "support/checks_in_place.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <utility>

#include "ops/text.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "support/planted.h"
#include "tune/measure/cache_state.h"
#include "verify/verifier.h"

namespace hone::impl {
namespace {

// Passes everything on to a real accelerator, and notes what it is asked. Its memory kernels can be withheld.
class WatchedDevice final : public Device, public MemoryKernelProvider, MemoryKernels {
 public:
  WatchedDevice(const Device& real, bool with_kernels)
      : real_(real), kernels_(with_kernels ? memory_kernels_of(real) : nullptr) {}

  const MemoryKernels* memory_kernels() const override { return kernels_ != nullptr ? this : nullptr; }
  void* allocate(size_t bytes) const override { return allocations.emplace(bytes, real_.allocate(bytes))->second; }
  void upload(Address to, const void* from, size_t bytes) const override {
    largest_transfer = std::max(largest_transfer, bytes);
    real_.upload(to, from, bytes);
  }
  void download(void* to, Address from, size_t bytes) const override {
    largest_transfer = std::max(largest_transfer, bytes);
    real_.download(to, from, bytes);
  }
  void evict(Address memory, size_t bytes) const override {
    calls += "evict ";
    real_.evict(memory, bytes);
  }

  std::string fingerprint() const override { return "watched"; }
  int threads() const override { return 0; }
  EngineList engines(bool /*with_vendors*/) const override { return {}; }
  bool vendors_by_default() const override { return false; }
  int64_t default_alignment() const override { return real_.default_alignment(); }
  bool shares_host_memory() const override { return false; }
  size_t memory_size() const override { return real_.memory_size(); }
  void release(void* memory) const noexcept override { real_.release(memory); }
  void synchronize() const override { real_.synchronize(); }
  void warm_up() const override {}
  double time(const std::function<void()>& work) const override { return real_.time(work); }
  double measure_peak() const override { return 0; }
  double measure_bandwidth() const override { return 0; }
  void host_parallel(int64_t count, const std::function<void(int64_t)>& task) const override {
    real_.host_parallel(count, task);
  }

  mutable std::multimap<size_t, void*> allocations;  // By size.
  mutable size_t largest_transfer = 0;
  mutable std::string calls;

 private:
  void fill(Address to, size_t bytes, std::byte value) const override {
    calls += "fill ";
    kernels_->fill(to, bytes, value);
  }
  void copy(Address to, Address from, size_t bytes) const override {
    calls += "copy ";
    kernels_->copy(to, from, bytes);
  }
  void read(Address from, size_t bytes) const override {
    calls += "read ";
    kernels_->read(from, bytes);
  }
  uint64_t checksum(Address from, size_t bytes) const override {
    calls += "checksum ";
    return kernels_->checksum(from, bytes);
  }
  bool can_compare(Type type) const override { return kernels_->can_compare(type); }
  Differences compare(const PitchedArray& array, Address got, Address wanted, Allowance allowance) const override {
    return kernels_->compare(array, got, wanted, allowance);
  }

  const Device& real_;
  const MemoryKernels* kernels_;
};

// Runs a planted behaviour on the host, on copies of the device's tensors with some of their guards, and writes those
// back. C stays in D's memory if it is there.
class MirroredKernel final : public PlainConstantKernel {
 public:
  MirroredKernel(const Device& device, const Plan& on_host, Behaviour behaviour)
      : PlainConstantKernel(0), device_(device), plan_(on_host), behaviour_(std::move(behaviour)) {}

  size_t workspace_size() const override { return 300001; }
  void run(const Launch& launch) const override {
    constexpr size_t kMargin = 64;
    const HostView last(device_, {launch.workspace.data, launch.workspace.offset + workspace_size() - 1}, 1);
    EXPECT_EQ(std::exchange(*last.data(), std::byte{0}), std::byte{0xFF}) << "the workspace is poisoned each time";
    last.commit();
    std::map<void*, HostView> mirrors;
    const Buffer workspace(host(), plan_.kernel().workspace_size());
    Launch mirrored{.workspace = {workspace.data()}};
    for (const TensorEntry& entry : tensors_of(plan_.problem())) {
      const Address at = launch.tensors[entry.uid];
      const auto mirror = mirrors.try_emplace(at.data, device_, Address{at.data, at.offset - kMargin},
                                              entry.tensor.bytes() + 2 * kMargin);
      mirrored.tensors[entry.uid] = {mirror.first->second.data(), kMargin};
    }
    behaviour_(plan_.kernel(), mirrored);
    for (const auto& [memory, mirror] : mirrors) mirror.commit();
  }

 private:
  const Device& device_;
  const Plan& plan_;
  const Behaviour behaviour_;
};

struct PlantedFault {
  std::string cause;  // Empty for a sound kernel.
  Behaviour behaviour;
  Notes notes = 0;
};

Behaviour followed_by(const std::function<void(const Launch&)>& damage) {
  return [=](const Kernel& real, const Launch& launch) {
    real.run(launch);
    damage(launch);
  };
}

// With `all`, also those that do not depend on the type.
std::vector<PlantedFault> faults_of(const Problem& problem, bool all) {
  const Tensor d = tensor_of(problem, uid::d);
  const auto flip = [](int64_t id, int64_t byte) {
    return followed_by([=](const Launch& launch) { launch.tensors[id].pointer()[byte] ^= std::byte{0x40}; });
  };
  const auto replace = [=](const std::function<double(double)>& by) {
    return followed_by([=](const Launch& launch) {
      std::byte* data = launch.tensors[uid::d].pointer();
      for_each_run(d, [&](int64_t first, int64_t count) {
        for (int64_t i = first; i < first + count; ++i) store_part(d.type, data, i, by(load_part(d.type, data, i)));
      });
    });
  };
  std::vector<PlantedFault> faults{{"", followed_by([](const Launch&) {})},
                                   {"D[" + std::to_string(d.span() - 1) + "] is", flip(uid::d, d.bytes() - 1)}};
  if (d.span() != d.elements()) faults.push_back({"gap", flip(uid::d, bytes_of(d.type, d.span() - d.channels()) - 1)});
  if (!all) return faults;
  const Behaviour clears = [=](const Kernel& real, const Launch& launch) {
    std::memset(launch.tensors[uid::d].pointer(), 0, bytes_of(d.type, d.channels()));
    real.run(launch);
  };
  const Behaviour loses_nan = replace([](double z) { return std::isnan(z) ? 0 : z; });
  const Behaviour loses_infinity = replace([](double z) { return std::isinf(z) ? NAN : z; });
  faults.insert(faults.end(), {{"D[0] is", [](const Kernel&, const Launch&) {}},
                               {"relative error", replace([](double z) { return z * (1 + 1e-4); })},
                               {"wrote outside D", flip(uid::d, d.bytes())},
                               {"wrote outside D", flip(uid::d, -1)},
                               {"changed its input A", flip(uid::a, 0)},
                               {"changed its input A", flip(uid::a, tensor_of(problem, uid::a).bytes() - 1)},
                               {"with C in D's memory", clears},
                               {"expected nan;", loses_nan},
                               {"expected nan (", loses_nan, kFastMath},
                               {"inf;", loses_infinity},
                               {"", loses_infinity, kFastMath}});
  return faults;
}

Plan plan_on_host(const std::string& text) { return planner_for(planted_context({{"sound"}}), text).plan(); }

std::vector<std::byte> contents_of(const Device& device, const Buffer& buffer) {
  std::vector<std::byte> bytes(buffer.size());
  device.download(bytes.data(), {buffer.data()}, bytes.size());
  return bytes;
}

std::vector<std::byte> give_a_pattern(const Device& device, const Buffer& buffer) {
  std::vector<std::byte> bytes(buffer.size());
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = std::byte(i * i % 251);
  device.upload({buffer.data()}, bytes.data(), bytes.size());
  return bytes;
}

void expect_the_hosts_verdicts(const Device& device) {
  for (const std::string text :
       {"m=8209 n=9 k=8 beta=1 ldd=11 align=4", "m=521 n=255 k=2 dtype=f16 align=2", "m=521 n=255 k=2 dtype=bf16",
        "m=131 n=255 k=2 dtype=f64", "m=1031 n=255 k=2 dtype=u8:s8 out=s8 out_scale=0.01 align=1",
        "m=1031 n=255 k=2 dtype=u8:s8 out=u8 out_scale=0.01", "m=263 n=255 k=2 dtype=s8 ldd=256"}) {
    const Plan plan = plan_on_host("gemm " + text);
    const Problem& problem = plan.problem();
    const WatchedDevice with(device, true), without(device, false);
    if (!with.memory_kernels()->can_compare(problem.type_d)) continue;
    Verifier in_place(with, problem, nullptr), on_host(without, problem, nullptr);
    const bool all = problem.beta != 0.0;
    const EngineInfo engine{.name = "", .summary = "", .version = "", .vendor = all};
    in_place.prepare_for(engine);
    EXPECT_EQ(with.calls, "") << "preparing needs no turn on the device";
    for (const PlantedFault& fault : faults_of(problem, all)) {
      const MirroredKernel kernel(device, plan, fault.behaviour);
      with.largest_transfer = 0;
      const Verdict got = in_place.check(kernel, engine, fault.notes),
                    wanted = on_host.check(kernel, engine, fault.notes);
      EXPECT_EQ(got.fault, wanted.fault) << text;
      EXPECT_EQ(got.right(), fault.cause.empty()) << text << ": " << got.fault;
      EXPECT_THAT(got.fault, ::testing::HasSubstr(fault.cause)) << text;
      EXPECT_THAT(got.error, ::testing::NanSensitiveDoubleNear(wanted.error,
                                                               1e-9 * (std::isfinite(wanted.error) ? wanted.error : 0)))
          << text;
      if (fault.cause.starts_with("changed")) continue;  // The input is then filled again.
      EXPECT_LT(with.largest_transfer, 16384) << text << ": " << fault.cause;
    }
  }
}

// A kernel that has written into the expected output must not get the next one blamed.
void expect_expected_outputs_mended(const Device& device) {
  const Plan plan = plan_on_host("gemm m=263 n=255 k=2");
  const WatchedDevice watched(device, true);
  if (!watched.memory_kernels()->can_compare(Type::f32)) return;
  Verifier verifier(watched, plan.problem(), nullptr);
  verifier.prepare_for({});
  const auto expected = watched.allocations.find(tensor_of(plan.problem(), uid::d).bytes());
  ASSERT_NE(expected, watched.allocations.end());
  const float wild = 1e6;
  device.upload({expected->second, 400}, &wild, sizeof wild);
  EXPECT_EQ(verifier.check(MirroredKernel(device, plan, followed_by([](const Launch&) {})), {}, 0).fault, "");
}

void expect_input_left_in_cache(const Device& device) {
  const WatchedDevice watched(device, true);
  const Buffer input(device, 5003);
  const std::vector<std::byte> before = give_a_pattern(device, input);
  for (const InputAccess access : {InputAccess::rewrite, InputAccess::prefetch})
    arrange_caches(watched, {{input.data()}, input.size()}, access, {});
  EXPECT_EQ(watched.calls, "evict copy evict read ");
  EXPECT_TRUE(contents_of(device, input) == before);
}

}  // namespace

void expect_memory_kernels_right(const Device& device) {
  const MemoryKernels* kernels = memory_kernels_of(device);
  ASSERT_NE(kernels, nullptr);
  constexpr size_t kHalf = 40000;
  const Buffer buffer(device, 2 * kHalf);
  for (const auto& [offset, bytes] : {std::pair<size_t, size_t>{8, 0}, {8, 5}, {3, 1001}, {16, 33003}}) {
    std::vector<std::byte> wanted = give_a_pattern(device, buffer);
    EXPECT_EQ(kernels->checksum({buffer.data(), 8}, bytes), checksum_of(&wanted[8], bytes, device)) << bytes;
    kernels->copy({buffer.data(), kHalf + 8}, {buffer.data(), offset}, bytes);
    std::copy_n(&wanted[offset], bytes, &wanted[kHalf + 8]);
    kernels->fill({buffer.data(), offset}, bytes, std::byte{0xA5});
    std::fill_n(&wanted[offset], bytes, std::byte{0xA5});
    EXPECT_TRUE(contents_of(device, buffer) == wanted) << bytes;
  }
  const std::array<float, 6> pairs{1, 0x1p-140F, 4, 1, 0, 1};
  device.upload({buffer.data()}, pairs.data(), sizeof pairs);
  if (!kernels->can_compare(Type::f32)) return;
  const Differences found = kernels->compare({Type::f32, 3, 3, 3}, {buffer.data()}, {buffer.data(), 12}, {});
  EXPECT_THAT(found, ::testing::FieldsAre(9, 2, 2, 1, false)) << "a subnormal number is not zero";
}

void expect_checks_in_place(const Device& device) {
  ASSERT_NO_FATAL_FAILURE(expect_memory_kernels_right(device));
  expect_the_hosts_verdicts(device);
  expect_expected_outputs_mended(device);
  expect_input_left_in_cache(device);
}

}  // namespace hone::impl
