// What a graph costs beyond its layers: time, workspace and planning.
//
// Its arguments are the options of the context, and the list of ResNet-50's layers.
#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <hone/graph.hpp>
#include <random>

namespace {

using hone::Tensor;

template <class Action>
double seconds_of(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

std::vector<float> random_values(size_t bytes, float low, float high) {
  std::minstd_rand random(bytes);
  std::vector<float> values(bytes / sizeof(float));
  std::ranges::generate(values, [&] { return std::uniform_real_distribution(low, high)(random); });
  return values;
}

// The number after " key=" in a text, or 1.
int64_t number_after(const std::string& text, const std::string& key) {
  const size_t place = text.find(' ' + key + '=');
  return place == std::string::npos ? 1 : std::stoll(text.substr(place + key.size() + 2));
}

class Network {
 public:
  hone::Graph graph;

  Tensor parameter(const hone::Shape& shape) { return graph.constant("", shape); }

  // With its batch norm.
  Tensor conv(const Tensor& x, int64_t channels, int64_t filter, int64_t stride = 1, int64_t groups = 1) {
    const Tensor weights = parameter({channels, x.shape()[1] / groups, filter, filter});
    return graph.batch_norm(graph.conv(x, weights, {.stride = {stride}, .pad = {filter / 2}, .groups = groups}),
                            parameter({channels}), parameter({channels}), parameter({channels}), parameter({channels}));
  }

  Tensor linear(const Tensor& x, int64_t features) {
    return graph.matmul(x, parameter({x.shape().back(), features})) + parameter({features});
  }

  hone::Graph classifier(const Tensor& x) {
    graph.output(linear(graph.reshape(graph.global_average_pool(x), {1, -1}), 1000));
    return graph;
  }
};

hone::Graph resnet50() {
  Network net;
  hone::Graph& g = net.graph;
  Tensor x = g.max_pool(g.relu(net.conv(g.input("x", {1, 3, 224, 224}), 64, 7, 2)), {3}, {.stride = {2}, .pad = {1}});
  for (const auto& [width, blocks] : {std::pair<int64_t, int>{64, 3}, {128, 4}, {256, 6}, {512, 3}}) {
    for (int block = 0; block < blocks; ++block) {
      const int64_t stride = block == 0 && width > 64 ? 2 : 1;
      const Tensor inner = g.relu(net.conv(g.relu(net.conv(x, width, 1)), width, 3, stride));
      const Tensor shortcut = block == 0 ? net.conv(x, 4 * width, 1, stride) : x;
      x = g.relu(net.conv(inner, 4 * width, 1) + shortcut);
    }
  }
  return net.classifier(x);
}

hone::Graph mobilenet_v2() {
  Network net;
  const auto relu6 = [&](const Tensor& x) { return net.graph.activate(x, hone::Activation::relu6); };
  Tensor x =
      net.conv(relu6(net.conv(relu6(net.conv(net.graph.input("x", {1, 3, 224, 224}), 32, 3, 2)), 32, 3, 1, 32)), 16, 1);
  using Stage = std::array<int64_t, 3>;
  for (const auto& [width, blocks, stride] :
       {Stage{24, 2, 2}, {32, 3, 2}, {64, 4, 2}, {96, 3, 1}, {160, 3, 2}, {320, 1, 1}}) {
    for (int block = 0; block < blocks; ++block) {
      const int64_t wide = 6 * x.shape()[1].fixed().value();
      const Tensor y =
          net.conv(relu6(net.conv(relu6(net.conv(x, wide, 1)), wide, 3, block == 0 ? stride : 1, wide)), width, 1);
      x = block == 0 ? y : x + y;
    }
  }
  return net.classifier(relu6(net.conv(x, 1280, 1)));
}

hone::Graph encoder(int layers, int64_t tokens, int64_t features, int64_t heads) {
  Network net;
  hone::Graph& g = net.graph;
  const auto norm = [&](const Tensor& x) {
    return g.layer_norm(x, {net.parameter({features}), net.parameter({features})});
  };
  Tensor x = g.input("x", {1, tokens, features});
  for (int layer = 0; layer < layers; ++layer) {
    const auto by_head = [&] {
      return g.transpose(g.reshape(net.linear(x, features), {1, tokens, heads, -1}), {0, 2, 1, 3});
    };
    const Tensor mixed = g.transpose(g.attention(by_head(), by_head(), by_head()), {0, 2, 1, 3});
    x = norm(x + net.linear(g.reshape(mixed, x.shape()), features));
    x = norm(x + net.linear(g.gelu(net.linear(x, 4 * features)), features));
  }
  g.output(x);
  return g;
}

// Each layer has weights of its own, and reads what the one before it wrote. Nothing runs between them.
class LayerPass {
 public:
  LayerPass(const hone::Context& context, const char* list) {
    std::ifstream file(list);
    size_t workspace = 0;
    for (std::string line; std::getline(file, line);) {
      for (int64_t i = 0; line.starts_with("conv") && i < number_after(line, "count"); ++i) {
        const hone::Problem problem(line);
        hone::Plan plan(context, problem);
        const float weight = 1 / std::sqrt(float(problem.bytes(hone::uid::b)) / float(problem.conv()->k));
        plan.set_constant(hone::uid::b, random_values(problem.bytes(hone::uid::b), -weight, weight).data());
        workspace = std::max(workspace, plan.workspace_size());
        layers_.emplace_back(std::move(plan), problem.bytes(hone::uid::c) > 0);
      }
    }
    for (size_t i = 0; i < 4; ++i) {
      buffers_.emplace_back(context, i < 3 ? kActivationBytes : workspace);
      if (i < 3) buffers_[i].upload(random_values(kActivationBytes, 0, 1).data());
    }
  }

  void run() const {
    for (size_t i = 0; i < layers_.size(); ++i) {
      void* output = buffers_[1 - i % 2].data();
      std::vector<hone::Binding> bindings{
          {hone::uid::a, buffers_[i % 2].data()}, {hone::uid::d, output}, {hone::uid::bias, buffers_[2].data()}};
      if (layers_[i].second) bindings.push_back({hone::uid::c, output});
      layers_[i].first.execute(hone::VariantPack(bindings, buffers_[3].data()));
    }
  }

 private:
  static constexpr size_t kActivationBytes = size_t{56} * 56 * 256 * sizeof(float);
  std::vector<std::pair<hone::Plan, bool>> layers_;  // With whether it adds a residual.
  std::vector<hone::Buffer> buffers_;                // Two for activations, the biases and the workspace.
};

void race_resnet50(const hone::Context& context, const char* list) {
  constexpr int kRounds = 101;
  hone::Plan plan(context, resnet50());
  std::vector<std::vector<float>> tensors;
  std::vector<hone::Binding> bindings;
  for (const hone::Port& port : plan.ports()) {
    const float weight = 1 / std::sqrt(float(port.bytes) / float(port.shape[0]));
    std::vector<float> values =
        port.shape.size() == 1 ? random_values(port.bytes, 0.5, 1) : random_values(port.bytes, -weight, weight);
    if (port.role == hone::Port::Role::constant) {
      plan.set_constant(port.uid, values.data());
    } else {
      bindings.push_back({port.uid, tensors.emplace_back(std::move(values)).data()});
    }
  }
  const hone::Buffer workspace(context, plan.workspace_size());
  const hone::VariantPack pack(bindings, workspace.data());
  const LayerPass layers(context, list);
  std::vector<double> whole, apart, ratios;
  for (int round = 0; round < kRounds; ++round) {
    whole.push_back(seconds_of([&] { plan.execute(pack); }));
    apart.push_back(seconds_of([&] { layers.run(); }));
    ratios.push_back(whole.back() / apart.back());
  }
  std::printf("ResNet-50: %.2f ms as a graph, %.2f ms for its convolutions alone, ratio %.3f\n", median(whole) * 1e3,
              median(apart) * 1e3, median(ratios));
}

void show_workspace(const hone::Context& context, const char* name, const hone::Graph& graph) {
  const hone::Plan plan(context, graph);
  const auto bytes = double(plan.workspace_size()), live = double(number_after(plan.describe(), "live"));
  std::printf("%s: workspace %.2f MB, alive at once %.2f MB, ratio %.3f\n", name, bytes / 1e6, live / 1e6,
              bytes / live);
}

void show_planning(const hone::Context& context, int layers) {
  const hone::Graph graph = encoder(layers, 16, 32, 2);
  const std::string text = graph.text();
  const auto operations =
      double(std::ranges::count(text, '\n') - std::ssize(hone::Plan(context, graph, "mode=heuristic").ports()) - 1);
  std::vector<double> times(5);
  std::ranges::generate(times,
                        [&] { return seconds_of([&] { const hone::Plan plan(context, graph, "mode=heuristic"); }); });
  std::printf("Planning %.0f operations: %.1f ms, %.1f us for each\n", operations, median(times) * 1e3,
              median(times) * 1e6 / operations);
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 3) throw std::runtime_error("usage: hone_graphs OPTIONS LAYERS");
  const hone::Context context(arguments[1]);
  race_resnet50(context, arguments[2]);
  show_workspace(context, "ResNet-50", resnet50());
  show_workspace(context, "MobileNetV2", mobilenet_v2());
  show_workspace(context, "BERT-base at 128 tokens", encoder(12, 128, 768, 12));
  for (const int layers : {40, 400, 4000}) show_planning(context, layers);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
