// What planning and executing cost beside the kernels. Reads problems from standard input, and prints JSON.
#include <algorithm>
#include <array>
#include <chrono>
#include <hone/hone.hpp>
#include <iostream>

namespace {

// The median seconds of one call, from batches of `batch` calls.
template <class Action>
double seconds_of(int batch, const Action& action) {
  std::array<double, 9> samples{};
  for (double& sample : samples) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < batch; ++i) action();
    sample = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / batch;
  }
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

}  // namespace

int main() try {
  const hone::Context context;
  const hone::Plan smallest(context, "gemm m=1 n=1 k=1 bias=1", "mode=heuristic");
  std::cout << R"({"plans": [)";
  const char* separator = "";
  for (std::string problem; std::getline(std::cin, problem); separator = ", ") {
    // Only a problem's first plan generates its code, so that is the one that counts.
    const auto planning = [&](const char* options) {
      const auto start = std::chrono::steady_clock::now();
      const hone::Plan plan(context, problem, options);
      return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
    std::cout << separator << R"({"heuristic": )" << planning("mode=heuristic") << R"(, "stored": )"
              << planning("mode=frozen") << '}';
  }
  const hone::Buffer workspace(context, smallest.workspace_size());
  float one = 1, result = 0;
  const hone::VariantPack pack(
      {{hone::uid::a, &one}, {hone::uid::b, &one}, {hone::uid::bias, &one}, {hone::uid::d, &result}}, workspace.data());
  std::cout << R"(], "execute": )" << seconds_of(10000, [&] { smallest.execute(pack); }) << "}\n";
} catch (const hone::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
