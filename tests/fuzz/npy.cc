// .npy files. The first byte chooses the problem whose A the rest is read into.
#include "tools/formats/npy.h"

#include "ops/tensors.h"
#include "ops/text.h"
#include "target.h"

namespace hone::impl {
namespace {

// Each A has the shape (2, 3), but for the parts of a quaternion.
const std::vector<Problem> kProblems = [] {
  std::vector<Problem> all;
  for (const char* type : {"f32", "f64", "f16", "bf16", "tf32", "s8", "u8", "s4", "u4", "cf32", "cf64", "qf32"}) {
    for (const std::string shape :
         {"gemm m=2 n=1 k=3", "gemm m=2 n=1 k=3 a=col lda=4", "conv c=3 k=1 in=2", "conv c=2 k=1 in=1x3 layout=nchw"})
      all.push_back(parse_problem(shape + " dtype=" + type));
  }
  return all;
}();

std::string rewritten(std::string_view file, const Problem& problem) {
  std::vector<std::byte> tensor(tensor_of(problem, uid::a).bytes());
  read_npy(file, problem, uid::a, tensor.data());
  return write_npy(problem, uid::a, tensor.data());
}

}  // namespace

void fuzz(std::string_view input) {
  if (input.empty()) return;
  const Problem& problem = kProblems[static_cast<uint8_t>(input[0]) % kProblems.size()];
  if (const auto written = unless_refused([&] { return rewritten(input.substr(1), problem); }))
    require(*written == rewritten(*written, problem), "a written file reads back");
}

}  // namespace hone::impl
