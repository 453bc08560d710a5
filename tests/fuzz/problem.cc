// Problem text.
#include "ops/tensors.h"
#include "ops/text.h"
#include "target.h"

void hone::impl::fuzz(std::string_view input) {
  const auto problem = unless_refused([&] { return parse_problem(input); });
  if (!problem) return;
  const std::string text = labelled_text(*problem);
  const Problem again = parse_problem(text);
  require_same(text, labelled_text(again), "a problem's text reads back");
  require_same(key_text(*problem), key_text(again), "a problem's text keeps its key in the store");
  require(problem->flops() >= 0 && problem->terms() >= 0, "the work is not negative");
  for (const int64_t id : used_uids(*problem)) {
    const Tensor tensor = tensor_of(*problem, id);
    require(tensor.bytes() >= 0 && tensor.bytes() == tensor_of(again, id).bytes(), "a problem's text keeps its sizes");
    require(id != uid::d || tensor.span() >= tensor.elements(), "each element of D has a place of its own");
  }
}
