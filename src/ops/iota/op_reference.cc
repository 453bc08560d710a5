// The reference of counting.
#include "ops/graph/reference.h"

namespace hone::impl {
namespace {

struct IotaOpReference final : OpReference<IotaOp> {
  void compute(const IotaOp& op, const ReferenceCall& call) const override {
    const int64_t start = op.start.at(call.sizes);
    call.output().fill([&](const Indices& index) { return Element::integer(start + index[0]); });
  }

  std::optional<DataNeed> need(const IotaOp& /*op*/, const NeedQuery& /*query*/) const override { return std::nullopt; }
};

constexpr IotaOpReference kIotaOpReference;

}  // namespace

const OpReference<IotaOp>& op_reference(const IotaOp& /*op*/) { return kIotaOpReference; }

}  // namespace hone::impl
