#include "ops/graph/op.h"

#include <map>

#include "base/fail.h"
#include "base/once.h"
#include "ops/graph/definition.h"

namespace hone::impl {
namespace {

using OpsByKeyword = std::map<std::string, Op, std::less<>>;

template <class... Kinds>
OpsByKeyword forms_of_each(const std::variant<Kinds...>& /*any*/) {
  OpsByKeyword all;
  const auto add = [&](const auto& definition) {
    for (const auto& form : definition.forms()) all.emplace(definition.keyword(form), form);
  };
  (add(op_definition(Kinds{})), ...);
  return all;
}

const OpsByKeyword& ops_by_keyword() {
  return made_once([] { return forms_of_each(Op{}); });
}

}  // namespace

std::string keyword_of(const Op& op) {
  return std::visit([](const auto& each) { return op_definition(each).keyword(each); }, op);
}

Names op_keywords() {
  return made_once([] {
    std::vector<std::string_view> words;
    for (const auto& [word, form] : ops_by_keyword()) words.emplace_back(word);
    return words;
  });
}

Op op_named(std::string_view keyword) {
  const std::string_view stem = keyword.substr(0, keyword.find(':'));
  const auto found = ops_by_keyword().find(stem);
  if (found == ops_by_keyword().end()) {
    std::vector<std::string_view> words{"input", "constant"};
    words.insert(words.end(), op_keywords().begin(), op_keywords().end());
    invalid("there is no operation '{}'; {}", printable(stem), suggestion(stem, words));
  }
  if (stem == keyword) return found->second;
  const auto* pointwise = std::get_if<PointwiseOp>(&found->second);
  if (pointwise == nullptr || !std::holds_alternative<Pointwise>(pointwise->function))
    invalid("'{}': only an activation has parameters after a colon", printable(keyword));
  return PointwiseOp{Pointwise::parse({"activation", std::string(keyword)})};
}

void visit_attributes(Op& op, Attributes& keys) {
  std::visit([&](auto& each) { op_definition(each).attributes(each, keys); }, op);
}

}  // namespace hone::impl
