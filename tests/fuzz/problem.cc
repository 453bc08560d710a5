// Problem text.
#include "ops/ranges.h"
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
  if (!problem->least) return;
  RuntimeSizes middle = runtime_sizes(*problem);
  for (size_t i = 0; i < middle.size(); ++i) middle[i] = (middle[i] + (*problem->least)[i]) / 2;
  for (const RuntimeSizes& sizes : {*problem->least, middle, runtime_sizes(*problem)}) {
    const Problem sized = at_sizes(*problem, sizes);  // Every size of a range is valid, so this must not throw.
    require_same(canonical_text(sized), canonical_text(at_sizes(again, sizes)), "a range's text keeps each problem");
    require(parse_sizes(*problem, sizes_text(*problem, sized)) == sizes, "the text of sizes reads back");
  }
}
