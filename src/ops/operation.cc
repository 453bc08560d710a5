// The table of operations.
#include "ops/operation.h"

#include <vector>

#include "base/fail.h"
#include "base/once.h"
#include "ops/attention/attention.h"
#include "ops/conv/conv.h"
#include "ops/matmul/matmul.h"
#include "ops/text.h"

namespace hone::impl {
namespace {

constexpr ConvDefinition kConvDefinition{};
constexpr MatmulDefinition kMatmulDefinition{};
constexpr AttentionDefinition kAttentionDefinition{};

// Null past the last operation. An operation without a case fails to compile, with or without -Werror.
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wswitch"
const OperationDefinition* find_definition(int number) {
  switch (static_cast<Operation>(number)) {
    case Operation::conv:
      return &kConvDefinition;
    case Operation::gemm:
      return &kMatmulDefinition;
    case Operation::attention:
      return &kAttentionDefinition;
  }
  return nullptr;
}
#pragma GCC diagnostic pop

}  // namespace

const OperationDefinition& definition_of(Operation operation) {
  const OperationDefinition* definition = find_definition(static_cast<int>(operation));
  if (definition == nullptr) invalid("there is no operation number {}", static_cast<int>(operation));
  return *definition;
}

Names operation_names() {
  return made_once([] {
    std::vector<std::string_view> names;
    for (int i = 0; find_definition(i) != nullptr; ++i) names.push_back(find_definition(i)->keyword());
    return names;
  });
}

}  // namespace hone::impl
