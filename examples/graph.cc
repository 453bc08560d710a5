// Plans a small classifier for any batch up to 32, and runs it at two sizes.
#include <hone/graph.hpp>
#include <iostream>

int main() try {
  hone::Graph graph;
  const hone::Size batch = graph.add_size("batch", 1, 32);
  const hone::Tensor images = graph.input("images", {batch, 3, 32, 32});
  const hone::Tensor filter = graph.constant("filter", {16, 3, 3, 3}), head = graph.constant("head", {16, 10});
  const hone::Tensor features = graph.relu(graph.conv(images, filter, {.stride = {2}, .pad = {1}}));
  const hone::Tensor pooled = graph.reshape(graph.global_average_pool(features), {batch, 16});
  const int64_t scores = graph.output(graph.softmax(graph.matmul(pooled, head) * 0.5), "scores");

  const hone::Context context;
  hone::Plan ranged(context, graph);  // With "mode=tune", it would search and store what it finds.
  const std::vector<float> weights(16UL * 3 * 3 * 3, 0.01F);
  ranged.set_constant(filter.uid(), weights.data());
  ranged.set_constant(head.uid(), weights.data());
  for (const hone::Step& step : ranged.steps()) std::cout << step.operations << "  " << step.problem << '\n';

  const hone::Buffer workspace(context, ranged.workspace_size());
  for (const size_t count : {1, 20}) {
    std::vector<float> x(count * 3 * 32 * 32, 1), y(count * 10);
    const hone::Plan plan = ranged.reshape("batch=" + std::to_string(count));
    plan.execute({{{images.uid(), x.data()}, {scores, y.data()}}, workspace.data()});
    std::cout << "batch " << count << ": first score " << y[0] << '\n';
  }
} catch (const hone::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
