// Building graphs in C++ and in C.
#include <array>

#include "hone/graph.h"
#include "support/expect.h"
#include "support/small_cnn.h"

namespace hone {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(GraphBuilder, TensorsKnowTheirUidTypeAndShape) {
  Graph graph;
  const Size height = graph.add_size("height", 8, 64);
  const Tensor x = graph.input("x", {1, 3, height, 32}, DataType::f16, {.layout = Layout::nhwc, .uid = 7});
  const Tensor y = graph.conv(x, graph.constant("w", {4, 3, 3, 3}, DataType::f16), {.stride = {2}, .pad = {1}});
  EXPECT_EQ(x.uid(), 7);
  EXPECT_EQ(graph.tensor("w").uid(), 1);
  EXPECT_EQ(y.uid(), 0);
  EXPECT_EQ(y.dtype(), DataType::f16);
  EXPECT_TRUE(y.shape() == (Shape{1, 4, (height + 1) / 2, 16})) << y.shape()[2].text();
  EXPECT_EQ(y.shape()[2].fixed(), std::nullopt);
  EXPECT_EQ((height * 2 - height - graph.size("height")).fixed(), 0);
  EXPECT_EQ(graph.output(y), 2);
  EXPECT_EQ(y.uid(), 2);
}

TEST(GraphBuilder, EachTypedMethodIsALineOfText) {
  const std::string head = R"(graph
    x = input shape=2,4,6,6
    w = constant shape=4,4,3,3
    c = constant shape=4
    r = constant shape=6
    m = input shape=6,6 dtype=bool
    i = input shape=3 dtype=s64
    output x
  )";
  Graph g;
  const auto t = [&](const char* name) { return g.tensor(name); };
  const std::vector<std::pair<std::string, std::function<Tensor()>>> cases{
      {"conv x w c stride=2,1 pad=1 pad_end=0,2 dilation=2",
       [&] {
         return g.conv(t("x"), t("w"), {t("c"), {2, 1}, {2}, {1}, {0, 2}});
       }},
      {"conv_transpose x w stride=2 groups=2 output_pad=1",
       [&] { return g.conv_transpose(t("x"), t("w"), {.stride = {2}, .groups = 2, .output_pad = {1}}); }},
      {"matmul x r", [&] { return g.matmul(t("x"), t("r")); }},
      {"attention x x x m causal=1 scale=0.25",
       [&] {
         return g.attention(t("x"), t("x"), t("x"), {t("m"), true, 0.25});
       }},
      {"clip:-2:3 x",
       [&] {
         return g.activate(t("x"), Activation::clip, {-2, 3});
       }},
      {"gelu x", [&] { return g.gelu(t("x")); }},
      {"select m x r", [&] { return g.select(t("m"), t("x"), t("r")); }},
      {"cast x dtype=s64", [&] { return g.cast(t("x"), DataType::s64); }},
      {"max_pool x filter=3,2 stride=2 ceil=1",
       [&] {
         return g.max_pool(t("x"), {3, 2}, {.stride = {2}, .ceil = true});
       }},
      {"average_pool x filter=3 pad=1 count_pad=1",
       [&] { return g.average_pool(t("x"), {3}, {.pad = {1}, .count_pad = true}); }},
      {"global_max_pool x", [&] { return g.global_max_pool(t("x")); }},
      {"resize x sizes=9,12 mode=linear",
       [&] {
         return g.resize(t("x"), {9, 12}, "mode=linear # smooth");
       }},
      {"reduce_sum x", [&] { return g.sum(t("x")); }},
      {"reduce_mean x axes=1,-1 keep=1",
       [&] {
         return g.mean(t("x"), {1, -1}, true);
       }},
      {"softmax x axis=1", [&] { return g.softmax(t("x"), 1); }},
      {"layer_norm x r r axis=2 epsilon=1e-12",
       [&] {
         return g.layer_norm(t("x"), {t("r"), t("r"), 1e-12}, 2);
       }},
      {"rms_norm x r", [&] { return g.rms_norm(t("x"), {t("r")}); }},
      {"group_norm x c c groups=2",
       [&] {
         return g.group_norm(t("x"), 2, {t("c"), t("c")});
       }},
      {"transpose x order=0,2,3,1",
       [&] {
         return g.transpose(t("x"), {0, 2, 3, 1});
       }},
      {"broadcast r shape=5,6",
       [&] {
         return g.broadcast(t("r"), {5, 6});
       }},
      {"slice x axis=2 begin=-4 step=2", [&] { return g.slice(t("x"), 2, -4, {}, 2); }},
      {"concat x x axis=1",
       [&] {
         return g.concat({t("x"), t("x")}, 1);
       }},
      {"pad r before=1 after=2 mode=reflect", [&] { return g.pad(t("r"), {1}, {2}, "mode=reflect"); }},
      {"gather x i axis=3", [&] { return g.gather(t("x"), t("i"), 3); }},
      {"neg x", [&] { return -t("x"); }},
      {"sub x r", [&] { return t("x") - t("r"); }},
      {"div x r", [&] { return t("x") / t("r"); }},
      {"literal value=-inf dtype=f16", [&] { return g.literal(-HUGE_VAL, DataType::f16); }},
  };
  for (const auto& [line, add] : cases) {
    g = Graph(head);
    const std::string last = add().name() + " = " + line;
    EXPECT_EQ(g.text(), Graph(head + last).text());
  }
}

TEST(GraphBuilder, ANumberBecomesALiteralOnEitherSide) {
  Graph graph;
  const Tensor x = graph.input("x", {}, DataType::f64);
  const int64_t y = graph.output((12 / x - 1) * (1 - x / 8) + 2 * (x + 1) + (3 + x));
  const Context context("db=none threads=1");
  const Plan plan(context, graph);
  const Buffer workspace(context, plan.workspace_size());
  double four = 4, result = 0;
  plan.execute({{{x.uid(), &four}, {y, &result}}, workspace.data()});
  EXPECT_EQ(result, 18);
}

TEST(GraphBuilder, NamesStayText) {
  Graph graph;
  const std::string name = R"(a "b" #c \ uid)";
  const std::vector<Tensor> halves = graph.split(graph.input(name, {4}), 0, {1, 3});
  graph.output(halves.at(1), name + " out");
  const Graph copy(graph.text());
  EXPECT_EQ(copy.text(), graph.text());
  const std::vector<Port> ports = Plan(Context("db=none"), copy).ports();
  ASSERT_EQ(ports.size(), 2);
  EXPECT_EQ(ports[0].name, name);
  EXPECT_EQ(ports[1].name, name + " out");
  EXPECT_THAT(ports[1].shape, ElementsAre(3));
}

TEST(GraphBuilder, AnErrorNamesItsOperationOrTensorAndChangesNothing) {
  Graph graph, other;
  const Tensor x = graph.input("x", {1, 3, 8, 8}), w = graph.constant("w", {4, 5, 3, 3});
  const Tensor stranger = other.input("stranger", {1, 3, 8, 8});
  const Size tokens = other.add_size("tokens", 1, 8);
  const std::string before = graph.text();
  const auto refuses = [](const std::string& text) { return Fails(Status::invalid, text); };
  EXPECT_THAT([&] { graph.add("conv", {x, w}, "", "layer1"); }, AllOf(refuses("conv 'layer1'"), refuses("'w'")));
  EXPECT_THAT([&] { graph.matmul(x, w); }, refuses("matmul"));
  EXPECT_THAT([&] { graph.add("convolve", {x, w}); }, refuses("convolve"));
  EXPECT_THAT([&] { graph.add("softmax", {x}, "axes=1"); }, refuses("axes"));
  EXPECT_THAT([&] { return x + stranger; }, refuses("add: the tensor 'stranger' belongs to another graph"));
  EXPECT_THAT([&] { graph.output(stranger); }, refuses("output: the tensor 'stranger' belongs to another graph"));
  EXPECT_THAT([&] { graph.input("y", {tokens}); }, refuses("no size named 'tokens'"));
  EXPECT_THAT([&] { graph.input("x", {1}); }, refuses("'x' is defined twice"));
  EXPECT_THAT([&] { graph.input("y", {1}, DataType::cf32); }, refuses("dtype=cf32"));
  EXPECT_THAT([&] { graph.input("y", {1}, DataType::f32, {.uid = x.uid()}); }, refuses("input 'x'"));
  EXPECT_THAT([&] { graph.layer_norm(x, {.bias = x}); }, refuses("layer_norm of 'x': a bias needs a scale"));
  EXPECT_THAT([&] { graph.tensor("z"); }, refuses("no tensor named 'z'"));
  EXPECT_EQ(graph.text(), before);
  EXPECT_THAT([] { Graph("graph\na = relu b\nb = relu a\noutput a"); }, refuses("relu"));
}

class CGraph : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(hone_context_create("db=none threads=2", &context), HONE_OK);
    ASSERT_EQ(hone_graph_create(nullptr, &graph), HONE_OK);
    ASSERT_EQ(hone_graph_add_size(graph, "rows", 1, 8), HONE_OK);
    ASSERT_EQ(hone_graph_add(graph, "x", "input", nullptr, 0, "shape=rows,2", &x), HONE_OK);
    ASSERT_EQ(hone_graph_add(graph, "w", "constant", nullptr, 0, "shape=2,3 uid=40", &w), HONE_OK);
    ASSERT_EQ(hone_graph_add(graph, nullptr, "matmul", std::array{x, w}.data(), 2, nullptr, &product), HONE_OK);
    const std::array names{"left", "right"};
    ASSERT_EQ(hone_graph_add_node(graph, names.data(), "split", &product, 1, "axis=1 sizes=1,2", parts.data(), 2),
              HONE_OK);
    ASSERT_EQ(hone_graph_add_output(graph, parts[1], nullptr, &output), HONE_OK);
  }

  void TearDown() override {
    hone_graph_destroy(graph);
    hone_context_destroy(context);
  }

  // It destroys the plan.
  void expect_right(hone_plan* ranged) const {
    std::array<float, 6> weights{1, 2, 3, 4, 5, 6};
    std::array<float, 4> rows{1, 0, 1, 1}, result{};
    hone_plan* plan = nullptr;
    hone_port port;
    void* workspace = nullptr;
    ASSERT_EQ(hone_plan_set_constant(ranged, 40, weights.data()), HONE_OK);
    ASSERT_EQ(hone_plan_reshape(ranged, "rows=2", &plan), HONE_OK) << hone_last_error();
    ASSERT_EQ(hone_malloc(context, hone_plan_workspace_size(ranged), &workspace), HONE_OK);
    hone_plan_destroy(ranged);
    EXPECT_THAT(hone_plan_describe(plan), ::testing::StartsWith("graph "));
    ASSERT_EQ(hone_plan_port(plan, output, &port), HONE_OK);
    EXPECT_THAT(std::vector(port.shape, port.shape + port.rank), ElementsAre(2, 2));
    EXPECT_THAT(std::vector(port.strides, port.strides + port.rank), ElementsAre(2, 1));
    EXPECT_EQ(port.bytes, sizeof result);
    EXPECT_EQ(hone_plan_port(plan, 99, &port), HONE_INVALID);
    const std::array<hone_binding, 2> pack{{{hone_tensor_uid(x), rows.data(), 0}, {output, result.data(), 0}}};
    EXPECT_EQ(hone_plan_execute(plan, pack.data(), pack.size(), workspace), HONE_OK) << hone_last_error();
    EXPECT_THAT(result, ElementsAre(2, 3, 7, 9));
    hone_free(context, workspace);
    hone_plan_destroy(plan);
  }

  hone_context* context = nullptr;
  hone_graph* graph = nullptr;
  const hone_tensor *x = nullptr, *w = nullptr, *product = nullptr;
  std::array<const hone_tensor*, 2> parts{};
  int64_t output = 0;
};

TEST_F(CGraph, IsPlannedAsItIsAndFromItsText) {
  hone_plan* plan = nullptr;
  ASSERT_EQ(hone_graph_plan(context, graph, nullptr, &plan), HONE_OK) << hone_last_error();
  expect_right(plan);
  const char* text = nullptr;
  ASSERT_EQ(hone_graph_text(graph, &text), HONE_OK);
  ASSERT_EQ(hone_plan_create(context, text, "fuse=0", &plan), HONE_OK) << hone_last_error();
  expect_right(plan);
}

TEST_F(CGraph, DescribesItsTensors) {
  const hone_tensor* found = nullptr;
  ASSERT_EQ(hone_graph_find(graph, "right", &found), HONE_OK);
  EXPECT_EQ(found, parts[1]);
  EXPECT_STREQ(hone_tensor_describe(found), "right dtype=f32 shape=rows,2");
  EXPECT_EQ(hone_tensor_uid(found), output);
  EXPECT_EQ(hone_tensor_uid(product), 0);
}

TEST_F(CGraph, RefusesBadArguments) {
  const auto expect_refused = [](hone_status status, const char* text) {
    EXPECT_EQ(status, HONE_INVALID) << text;
    EXPECT_THAT(hone_last_error(), HasSubstr(text));
  };
  const hone_tensor *out = x, *none = nullptr;
  hone_graph* other = nullptr;
  hone_plan* plan = nullptr;
  expect_refused(hone_graph_add(graph, "y", "split", &x, 1, "axis=1 sizes=1,1", &out), "2 outputs, not 1");
  EXPECT_EQ(out, nullptr);
  expect_refused(hone_graph_add(graph, "y", "relu", &none, 1, nullptr, &out), "'inputs[0]' is null");
  expect_refused(hone_graph_add(graph, "y", "relu", nullptr, 1, nullptr, &out), "'inputs' is null");
  expect_refused(hone_graph_add(graph, "y", nullptr, &x, 1, nullptr, &out), "'keyword' is null");
  expect_refused(hone_graph_add(nullptr, "y", "relu", &x, 1, nullptr, &out), "'graph' is null");
  expect_refused(hone_graph_find(graph, "y", &out), "no tensor named 'y'");
  expect_refused(hone_graph_plan(context, nullptr, nullptr, &plan), "'graph' is null");
  expect_refused(hone_plan_create(context, "graph\ny = relu nothing", nullptr, &plan), "nothing");
  ASSERT_EQ(hone_graph_create(nullptr, &other), HONE_OK);
  expect_refused(hone_graph_add(other, "y", "relu", &x, 1, nullptr, &out), "'x' belongs to another graph");
  hone_graph_destroy(other);
}

TEST(GraphInC, AnOutputMayReplaceItsInput) {
  hone_graph* graph = nullptr;
  const hone_tensor* x = nullptr;
  ASSERT_EQ(hone_graph_create(nullptr, &graph), HONE_OK);
  EXPECT_EQ(hone_graph_add(graph, "x", "input", nullptr, 0, "shape=2", &x), HONE_OK);
  EXPECT_EQ(hone_graph_add(graph, "y", "relu", &x, 1, nullptr, &x), HONE_OK);
  EXPECT_STREQ(hone_tensor_describe(x), "y dtype=f32 shape=2");
  hone_graph_destroy(graph);
}

}  // namespace
}  // namespace hone
