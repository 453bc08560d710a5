// Tunes one convolution, or finds it in the store, and runs it.
#include <cmath>
#include <hone/hone.hpp>
#include <iostream>

int main() try {
  const hone::Context context;
  const hone::Conv conv{.c = 64, .k = 64, .in = {56, 56}, .filter = {3, 3}, .pad = {1}, .const_b = true};
  hone::Plan plan(context, conv, "mode=tune");

  std::vector<float> x(56UL * 56 * 64, 1), w(64UL * 3 * 3 * 64, 1), y(56UL * 56 * 64);
  const hone::Buffer workspace(context, plan.workspace_size());
  plan.set_constant(hone::uid::b, w.data());
  plan.execute({{{hone::uid::a, x.data()}, {hone::uid::d, y.data()}}, workspace.data()});
  std::cout << plan.describe() << "\ny[0] = " << std::lround(y[0]) << '\n';
} catch (const hone::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
