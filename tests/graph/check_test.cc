// The check of a graph can fail: it is shown plans with planted faults.
#include <gtest/gtest.h>

#include <cstring>
#include <map>

#include "base/fail.h"
#include "ops/graph/text.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "verify/graph/check.h"
#include "verify/graph/graph_data.h"
#include "verify/graph/interpret.h"
#include "verify/host_threads.h"

namespace hone::impl {
namespace {

using ::testing::HasSubstr;

// A plan that interprets a graph, and then lets `mischief` at its memory. That is by uid, with the workspace at 0.
struct InterpretedPlan {
  using Memory = std::map<int64_t, std::byte*>;

  Graph graph;
  std::function<void(Memory&)> mischief;
  mutable std::map<int64_t, Array> sources = {};

  static size_t workspace_size() { return 64; }
  void set_constant(int64_t uid, const void* data) const {
    sources[uid] = read_port(graph, {}, *graph.find_port(uid), data);
  }

  void execute(std::span<const hone_binding> bindings, void* workspace) const {
    Memory memory{{0, static_cast<std::byte*>(workspace)}};
    for (const auto& [uid, data, offset] : bindings) set_constant(uid, memory[uid] = Address{data, offset}.pointer());
    const auto outputs = interpret(
        graph, {}, [&](const Port& port) { return sources.at(port.uid); }, host_threads_of(host()));
    for (const auto& output : outputs) {
      const Element* next = output.second.elements.data();
      for_each_offset(graph, {}, *graph.find_port(output.first), [&](int64_t offset) {
        if (output.second.type == Type::s64) {
          std::memcpy(memory[output.first] + offset * 8, &next++->whole, 8);
        } else {
          store_part(output.second.type, memory[output.first], offset, next++->value);
        }
      });
    }
    if (mischief) mischief(memory);
  }
};

Graph graph_of_lines(std::string lines) {
  std::ranges::replace(lines, ';', '\n');
  return parse_graph("graph\n" + lines);
}

GraphVerdict verdict_on(const std::string& wanted, const std::string& computed,
                        const std::function<void(InterpretedPlan::Memory&)>& mischief = {}, bool extreme = false) {
  InterpretedPlan plan{graph_of_lines(computed), mischief};
  return check_graph(graph_of_lines(wanted), {}, host(), GraphRunner::of(plan), {.extreme = extreme});
}

TEST(GraphCheck, SeesWritesOutsideTheOutputs) {
  const std::string lines = "x = input shape=3,4; y = relu x; output y strides=5,1";
  EXPECT_EQ(verdict_on(lines, lines).fault, "");
  const auto fault_at = [&](int64_t uid, int64_t offset) {
    return verdict_on(lines, lines, [&](InterpretedPlan::Memory& memory) { memory[uid][offset] ^= std::byte{0x20}; })
        .fault;
  };
  EXPECT_EQ(fault_at(0, 63), "");
  EXPECT_EQ(fault_at(0, 64), "wrote beyond the workspace");
  EXPECT_EQ(fault_at(1, 0), "changed the input x");
  EXPECT_EQ(fault_at(2, -1), "wrote outside y");
  EXPECT_EQ(fault_at(2, 56), "wrote outside y");
  EXPECT_EQ(fault_at(2, 16), "wrote into a gap of y");
  EXPECT_THAT(fault_at(2, 27), HasSubstr("y[1,1] is "));
}

TEST(GraphCheck, SeesAnElementThatIsLeftUnwritten) {
  for (const char* literal : {"value=nan", "value=0", "value=1 dtype=bool", "value=-1 dtype=s32"}) {
    const std::string lines = fmt::format("y = literal {}; output y", literal);
    const GraphRunner idle{.set_constant = {}, .execute = [](std::span<const hone_binding>, void*) {}};
    EXPECT_FALSE(check_graph(graph_of_lines(lines), {}, host(), idle).right()) << literal;
  }
}

TEST(GraphCheck, SeesAGraphThatIsSlightlyWrong) {
  struct Case {
    const char *lines, *right, *wrong;
    bool extreme = false;
  };
  for (const auto& [lines, right, wrong, extreme] : std::initializer_list<Case>{
           {"x = input shape=99; y = {} x", "gelu", "gelu_tanh"},
           {"x = input shape=99 dtype=bf16; y = {} x", "silu", "hard_swish"},
           {"x = input shape=99 dtype=f64; a = cast x dtype={}; y = cast a dtype=f64", "f64", "f32"},
           {"x = input shape=99; a = cast x dtype={}; y = cast a dtype=f32", "f16", "f32"},
           {"x = input shape=99; a = exp x; y = {} a", "floor", "round"},
           {"x = input shape=99; a = exp x; b = {} a; y = cast b dtype=s32", "none", "round"},
           {"x = input shape=99 dtype=s8; z = input shape=99 dtype=s8; y = {} x z", "less", "less_equal"},
           {"x = input shape=99 dtype=s64; a = cast x dtype={}; y = cast a dtype=s64", "s64", "f64", true},
           {"x = input shape=4,16; y = layer_norm x epsilon={}", "1e-5", "1e-3"},
           {"x = input shape=4,16; y = softmax x axis={}", "0", "1"},
           {"x = input shape=1,2,9,9; y = average_pool x filter=3 pad=1 count_pad={}", "0", "1"},
           {"x = input shape=1,2,9; y = resize x sizes=20 mode=cubic cubic_a={}", "-0.75", "-0.74"},
           {"x = input shape=1,2,9,8; y = attention x x x scale={}", "0.35", "0.351"},
           {"x = input shape=8,64; w = constant shape=64,8; a = cast x dtype={}; b = cast a dtype=f32; y = matmul b w",
            "f32", "f16"},
           {"x = input shape=1,8,6,6 dtype=bf16; w = constant shape=8,8,3,3 dtype=bf16; y = conv x w {}", "pad=1",
            "pad=0 pad_end=2"},
           {"x = input shape=99,2; n = is_nan x; z = literal value=0; a = select n {} x; y = relu a", "x", "z",
            true}}) {
    const auto with = [&, pattern = lines](const char* part) {
      return fmt::format(fmt::runtime(pattern), part) + "; output y";
    };
    EXPECT_EQ(verdict_on(with(right), with(right), {}, extreme).fault, "") << lines;
    EXPECT_THAT(verdict_on(with(right), with(wrong), {}, extreme).fault, HasSubstr("values are wrong")) << lines;
  }
}

// (x / 3) * 3 lies on either side of x, so a kernel may give either result.
TEST(GraphCheck, AllowsAJumpWhereAnInexactNumberMeetsIt) {
  const std::string start = "i = input shape=99 dtype=s32; x = cast i dtype=f32; three = literal value=3; ";
  const std::string exact = start + "b = none x; ", inexact = start + "a = div x three; b = mul a three; ";
  const std::string below = start + "tiny = literal value=0.9999999; b = mul x tiny; ";
  for (const std::string end : {"y = floor b; output y", "y = equal b x; output y", "y = cast b dtype=s8; output y",
                                "y = fmod b three; output y"}) {
    EXPECT_EQ(verdict_on(inexact + end, below + end).fault, "") << end;
    EXPECT_NE(verdict_on(exact + end, below + end).fault, "") << end;
  }
}

TEST(GraphCheck, StillDecidesAfterFiftyLayers) {
  const auto network = [](const char* first_activation) {
    std::string lines = fmt::format("x = input shape=1,16,4,4; x0 = {} x; output x25", first_activation);
    for (int i = 0; i < 25; ++i) {
      lines += fmt::format(
          ";v{0} = constant shape=16,16,3,3; w{0} = constant shape=16,16,1,1; a{0} = conv x{0} v{0} pad=1;"
          "b{0} = relu a{0}; c{0} = conv b{0} w{0}; d{0} = add c{0} x{0}; x{1} = relu d{0}",
          i, i + 1);
    }
    return lines;
  };
  const GraphVerdict verdict = verdict_on(network("relu"), network("relu"));
  EXPECT_EQ(verdict.fault, "");
  EXPECT_EQ(verdict.decided, verdict.elements);
  EXPECT_FALSE(verdict_on(network("relu"), network("leaky_relu:0.1")).right());
}

TEST(GraphData, MeetsTheNeedsOfOperationsThroughViews) {
  const Graph graph = graph_of_lines(
      "i = input shape=200 dtype=s32; v = input shape=2,100; x = input shape=1,200,3; w = constant shape=7,200,3;"
      "a = reshape i shape=2,-1; b = cast a dtype=s64; g = gather x b axis=2;"
      "c = reshape v shape=-1; n = batch_norm x c c c c; y = conv n w; output g; output y");
  const auto range_of = [&](int64_t uid) {
    const Port& port = *graph.find_port(uid);
    std::vector<std::byte> bytes(port_bytes(graph, {}, port));
    GraphData(graph, {}, 1, true).fill(port, bytes.data());
    const auto [low, high] =
        std::ranges::minmax(read_port(graph, {}, port, bytes.data()).elements, {}, &Element::value);
    return std::pair(low.value, high.value);
  };
  EXPECT_EQ(range_of(1), std::pair(-3.0, 2.0));
  EXPECT_GT(range_of(2).first, 0);
  EXPECT_NEAR(range_of(4).second, 0.1, 0.001);
}

TEST(GraphInterpreter, NamesAnIndexThatIsOutOfRange) {
  const std::string lines = "x = input shape=3; i = literal value=3 dtype=s64; y = gather x i; output y";
  EXPECT_THAT([&] { verdict_on(lines, lines); }, Fails(Status::invalid, "gather 'y': the index 3 is out of range"));
}

}  // namespace
}  // namespace hone::impl
