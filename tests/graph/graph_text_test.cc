// Graphs to and from their text.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

#include "base/fail.h"
#include "graph/random_graphs.h"
#include "ops/graph/definition.h"
#include "ops/graph/text.h"
#include "support/conformance.h"
#include "support/expect.h"

namespace hone::impl {
namespace {

constexpr std::string_view kPrintedGraph = R"(graph
size batch=1..32
x = input shape=batch,3,224,224 layout=nhwc uid=1
"the weights" = constant shape=64,3,7,7 uid=7
y = conv x "the weights" stride=2 pad=3,2
z = clip:-2:2 y
a output = split z axis=1 sizes=32,32
big = literal value=9223372036854775807,-9007199254740993 shape=2 dtype=s64
odd = literal value=0.1,-inf,nan,-0 shape=2,2
output a uid=3
output output name=b uid=2
)";

TEST(GraphText, ReadsShortFormsAndPrintsThemPlainly) {
  EXPECT_EQ(graph_text(parse_graph(R"(# A comment comes first.

graph
x = input layout=nhwc shape=batch,3,224,224   # And one follows.
"the weights" = constant shape=64x3x7x7 dtype=f32 uid=7
z = clip:-2:2 y
y = conv x "the weights" stride=2 pad=3x2 groups=1
a output = split z axis=1 sizes=32,64/2
big = literal value=9223372036854775807,-9007199254740993 dtype=s64
odd = literal value=0.1,-inf,nan,-0 shape=2x2
output a uid=3
output output name=b
size batch=1..32)")),
            kPrintedGraph);
}

TEST(GraphText, IsTheSameHoweverItWasSaved) {
  std::string windows = "\xEF\xBB\xBF", wide = "\xFF\xFE";
  for (const char c : kPrintedGraph) windows += c == '\n' ? "\t\r\n\t" : std::string(1, c);
  for (const char c : kPrintedGraph.substr(0, kPrintedGraph.size() - 1)) wide += {c, '\0'};
  for (const std::string& text : {windows, wide}) {
    EXPECT_TRUE(is_graph_text(text));
    EXPECT_EQ(graph_text(parse_graph(text)), kPrintedGraph);
  }
  for (const std::string_view other : {"", "gemm m=1 n=1 k=1", "graphs", "\"graph", "# graph"})
    EXPECT_FALSE(is_graph_text(other)) << other;
  EXPECT_FALSE(is_graph_text(std::string(3, '\0')));
}

TEST(GraphText, NamesTheLineAndTheOperationOfAnError) {
  for (const auto& [lines, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {"a = add first b\nb = relu a", "line 3: add 'a': the graph has a cycle: 'a' needs 'b' needs 'a'"},
           {"a = relu a", "line 3: relu 'a': the graph has a cycle"},
           {"a = relu frist", "line 3: relu 'a': no tensor is named 'frist'; did you mean 'first'?"},
           {"output nothing", "line 3: output 'nothing': no tensor is named"},
           {"first = relu first", "line 3: relu 'first': the name 'first' is already defined in line 2"},
           {"a = sofmax first", "line 3: there is no operation 'sofmax'; did you mean 'softmax'?"},
           {"a = add:1 first", "line 3: 'add:1': only an activation"},
           {"a = clip:2:1 first", "line 3: activation=clip:2:1"},
           {"a = softmax first axsi=1", "line 3: softmax 'a': axsi=1: softmax has no key 'axsi'; did you mean 'axis'?"},
           {"a = softmax first axis = 1", "line 3: softmax 'a': expected key=value, with no blank"},
           {"a = matmul first first",
            "line 3: matmul 'a': the inner sizes differ: 3 and 2; its inputs are 'first' f32[2,3]"},
           {"a = add first", "line 3: add 'a': it takes 2 inputs (x and y), not 1"},
           {"a b = relu first", "line 3: relu 'a': it has 1 output, not 2"},
           {"a = split first sizes=1,1", "line 3: split 'a': it has 2 outputs, not 1"},
           {"a = input first shape=1", "line 3: input 'a': it takes no inputs"},
           {"a = input", "line 3: input 'a': input needs the key 'shape'"},
           {"a = input shape=n", "line 3: input 'a': shape=n: the graph has no size named 'n'"},
           {"a = input shape=1 uid=5\noutput a uid=5", "line 4: output 'a': the uid 5 is already that of input 'a'"},
           {"output first uid=0", "line 3: output 'first': a uid must be positive"},
           {"output first strides=1,1", "line 3: output 'first': the strides 1,1 do not keep"},
           {"output first strides=-3,1", "line 3: output 'first': the stride -3 is negative"},
           {"output first layout=nhwc", "line 3: output 'first': channels last needs 3"},
           {"output first first", "line 3: output: it takes 1 tensor"},
           {"ouput first", "line 3: 'ouput': did you mean 'output'?"},
           {"a=relu first", "line 3: 'a=relu': expected 'output', 'size', or 'name = operation'"},
           {"size n=4..1", "line 3: size 'n': 4..1 is no range"},
           {"size n = 1..4", "line 3: a size has no blank"},
           {"graph", "line 3: a text holds one graph"},
           {"", "line 1: the graph has no output"}}) {
    const std::string text = fmt::format("graph\nfirst = input shape=2,3\n{}", lines);
    EXPECT_THAT([&] { parse_graph(text); }, Fails(Status::invalid, message));
  }
}

TEST(GraphText, ReadsBackForRandomGraphsWithLinesInAnyOrder) {
  std::set<std::string> keywords;
  std::mt19937 dice(1);
  for (int seed = 0; seed < random_count(200) + std::ssize(op_keywords()); ++seed) {
    const Graph graph =
        size_t(seed) < op_keywords().size() ? random_operation(seed, op_keywords()[seed]) : random_graph(seed);
    const std::string text = graph_text(graph);
    ASSERT_EQ(graph_text(parse_graph(text)), text);
    std::vector<std::string> lines = split(text, '\n');
    std::shuffle(lines.begin() + 1, lines.end(), dice);
    const Graph shuffled = parse_graph(fmt::format("{}", fmt::join(lines, "\n")));
    for (const GraphTensor& tensor : graph.tensors())
      ASSERT_EQ(TensorType(shuffled.tensor(shuffled.find_tensor(tensor.name).value())), TensorType(tensor)) << text;
    for (const Port& port : graph.ports()) ASSERT_EQ(shuffled.find_port(port.uid)->strides, port.strides) << text;
    for (const GraphNode& node : graph.nodes()) keywords.insert(keyword_of(node.op));
  }
  for (const std::string_view keyword : op_keywords()) EXPECT_TRUE(keywords.contains(std::string(keyword))) << keyword;
}

// A recursive reader would overflow the stack, and a quadratic one would not end.
TEST(GraphText, ReadsALongChainThatIsWrittenBackward) {
  constexpr int kLength = 50'000;
  std::string text = "graph\nsize n=1..9\noutput x0\n";
  for (int i = 0; i < kLength; ++i) text += fmt::format("x{} = add x{} x{}\n", i, i + 1, kLength);
  const Graph graph = parse_graph(text + fmt::format("x{} = input shape=n,4\n", kLength));
  EXPECT_EQ(std::ranges::count(graph_text(graph), '\n'), kLength + 4);
  EXPECT_THAT([&] { parse_graph(text + fmt::format("x{} = relu x0\n", kLength)); }, Fails(Status::invalid, "cycle"));
}

}  // namespace
}  // namespace hone::impl
