// What the engines of NVIDIA's libraries share: how an offer is built, with the kernel that hone adds to it.
#pragma once

#include <memory>
#include <string>

#include "backends/cuda/offers.h"
#include "backends/gpu/gpu_device.h"

namespace hone::impl::cuda {

class Driver;

struct Host {
  const gpu::GpuDevice& device;
  const Driver& driver;
  std::string folders;  // Where libraries are looked for first.
  bool has_compiler;
};

// Both throw Status::unsupported, saying why, if the library cannot be used.
std::unique_ptr<Engine> load_cudnn(const Host& host);
std::unique_ptr<Engine> load_cublaslt(const Host& host);

// `version` is as both libraries count: 10,000 for a major one, and 100 for a minor.
EngineInfo vendor_info(const std::string& name, std::string_view title, size_t version);

// Lists the offers for the problem itself, and those for its bare sums, which hone's epilogue kernel then finishes.
// With 16-bit types, also those for which the bias or the sums are rounded to that type. Null if there are none.
std::unique_ptr<Family> make_vendor_family(const Host& host, const Problem& problem, const OfferLister& list_offers);

}  // namespace hone::impl::cuda
