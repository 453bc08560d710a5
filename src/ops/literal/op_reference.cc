// The reference of a literal.
#include "ops/graph/reference.h"

namespace hone::impl {
namespace {

struct LiteralOpReference final : OpReference<LiteralOp> {
  void compute(const LiteralOp& op, const ReferenceCall& call) const override {
    std::vector<Element>& elements = call.output().elements;
    for (size_t i = 0; i < elements.size(); ++i) {
      elements[i] = load_element(op.type, op.bytes.data(), int64_t(i));
      // A kernel may take a subnormal number for 0.
      if (!is_integer(op.type)) elements[i] = Arithmetic(op.type).rounded(elements[i]);
    }
  }

  std::optional<DataNeed> need(const LiteralOp& /*op*/, const NeedQuery& /*query*/) const override {
    return std::nullopt;
  }
};

constexpr LiteralOpReference kLiteralOpReference;

}  // namespace

const OpReference<LiteralOp>& op_reference(const LiteralOp& /*op*/) { return kLiteralOpReference; }

}  // namespace hone::impl
