// Whole graphs on the GPU back ends, against the references.
#include <future>

#include "backends/opencl/opencl_device.h"
#include "backends/opencl/session.h"
#include "graph/gpu_fixture.h"
#include "graph/graph_check.h"
#include "graph/random_graphs.h"
#include "ops/graph/text.h"
#include "support/conformance.h"
#include "support/parts.h"

namespace hone::impl {
namespace {

// The two halves of the concatenation, and the slice, start at addresses that are aligned to an element only.
constexpr std::string_view kConvolutionalNetwork = R"(graph
  x = input shape=2,3,8,7
  w = constant shape=5,3,3,3
  v = constant shape=3,4,1,1
  scale = constant shape=8
  shift = constant shape=8
  classes = constant shape=8,6
  sums = conv x w pad=1
  positive = relu sums
  squashed = tanh positive
  some = slice squashed axis=1 begin=1
  branch = conv some v
  joined = concat squashed branch axis=1
  normed = group_norm joined scale shift groups=2
  pooled = max_pool normed filter=3 stride=2 pad=1
  means = global_average_pool pooled
  features = reshape means shape=2,8
  logits = matmul features classes
  y = softmax logits
  output y
  output pooled)";

constexpr std::string_view kEncoder = R"(graph
  size tokens=1..9
  x = input shape=1,2,tokens,6 dtype=f16
  scale = constant shape=6 dtype=f16
  keys = transpose x order=0,1,3,2
  scores = matmul x keys
  weights = softmax scores
  attended = matmul weights x
  residual = add attended x
  y = layer_norm residual scale
  output y)";

// It has a problem, a kernel with a table, a map and a normalisation.
constexpr std::string_view kShortChain = R"(graph
  x = input shape=1,4,4,4 layout=nhwc uid=1
  sums = conv x x pad=2
  larger = resize sums sizes=8,8 mode=linear
  waves = sin larger
  y = softmax waves
  output y uid=2)";

class GpuGraphs : public OnGpu {
 protected:
  GraphPlan plan_of(std::string_view text) const { return {context_, parse_graph(text), context_->options}; }
};

TEST_P(GpuGraphs, AConvolutionalNetwork) {
  const GraphVerdict verdict = expect_graph_right(context_, parse_graph(kConvolutionalNetwork));
  EXPECT_EQ(verdict.decided, verdict.elements);
}

TEST_P(GpuGraphs, AnEncoderWithARange) {
  const GraphVerdict verdict = expect_graph_right(context_, parse_graph(kEncoder), "", {{5}});
  EXPECT_GT(verdict.decided, verdict.elements / 2);
}

// The sizes and strides of all three slices would allow vectors of 16 bytes, and their starts do not.
TEST_P(GpuGraphs, SlicesThatAreLessAlignedThanTheirBuffer) {
  const GraphVerdict verdict = expect_graph_right(context_, parse_graph(R"(graph
    x = input shape=3,24 dtype=f16
    a = slice x axis=1 begin=1 end=17
    b = slice x axis=1 begin=2 end=18
    c = slice x axis=1 begin=4 end=20
    sum = add a b
    y = sub sum c
    output y)"));
  EXPECT_EQ(verdict.decided, verdict.elements);
}

TEST_P(GpuGraphs, RandomGraphs) {
  const GraphRecipe recipe{.steps = 3, .allows = [](std::string_view keyword) {
                             return !keyword.starts_with("gather") && keyword != "attention";
                           }};
  if (is_sampled()) GTEST_SKIP() << "it takes a larger HONE_TEST_ROUNDS";
  // For some sizes, the optimiser of Oclgrind emits intrinsics that it cannot run, such as llvm.bitreverse.
  const Variable unoptimised("OCLGRIND_BUILD_OPTIONS", "-cl-opt-disable");
  const int count = GetParam() == "CudaGpu" ? 40 : GetParam() == "Oclgrind" ? 4 : 1;
  TestPart part;
  for (int seed = 0; seed < random_count(count); ++seed) {
    if (!part.takes_next()) continue;
    const Graph graph = random_graph(seed, recipe);
    expect_graph_right(context_, graph, "", {random_sizes(graph, seed)}, {.extreme = seed % 3 == 2});
  }
}

TEST_P(GpuGraphs, RefuseWhatTheDeviceLacksWhenThePlanIsMade) {
  for (const std::string size : {"4", "1..4"}) {
    const std::string text = "graph\n size n=" + size + R"(
      table = input shape=5,3
      ids = input shape=n dtype=s64
      embedded = gather table ids
      output embedded)";
    EXPECT_THAT([&] { plan_of(text); }, Fails(Status::unsupported, "gather 'embedded': this device lacks gather"));
  }
  EXPECT_THAT([&] { plan_of("graph\n x = input shape=1,2,3,4\n y = attention x x x\n output y"); },
              Fails(Status::unsupported, "attention 'y'"));
}

INSTANTIATE_TEST_SUITE_P(On, GpuGraphs, ::testing::ValuesIn(OnGpu::targets()), OnGpu::name_of);

// A plan for kShortChain, with its tensors.
class GpuExecution : public GpuGraphs {
 protected:
  static constexpr size_t kFloats = 64, kBytes = kFloats * sizeof(float);

  void SetUp() override {
    GpuGraphs::SetUp();
    plan_.emplace(plan_of(kShortChain));
    x_ = Buffer(device(), kBytes), y_ = Buffer(device(), kBytes),
    workspace_ = Buffer(device(), plan_->workspace_size());
    device().upload({x_.data()}, input_.data(), kBytes);
    execute();
    wanted_ = output();
    const std::vector<float> zeros(std::max(kBytes, workspace_.size()) / sizeof(float) + 1);
    for (const Buffer* each : {&x_, &y_, &workspace_}) device().upload({each->data()}, zeros.data(), each->size());
  }

  void execute(void* queue = nullptr) const {
    plan_->execute(std::array<hone_binding, 2>{{{1, x_.data(), 0}, {2, y_.data(), 0}}}, workspace_.data(), queue);
  }

  std::vector<float> output() const {
    std::vector<float> values(kFloats);
    device().download(values.data(), {y_.data()}, kBytes);
    return values;
  }

  const std::vector<float> input_ = std::vector<float>(kFloats, 0.25F);
  std::vector<float> wanted_;
  std::optional<GraphPlan> plan_;
  Buffer x_, y_, workspace_;
};

class OpenclExecution : public GpuExecution {};

// The input arrives on the caller's queue, which stands still until the plan's execute() has returned.
TEST_P(OpenclExecution, OnlyEnqueuesOnTheCallersQueue) {
  const opencl::Session& session = opencl::session_of(device());
  const opencl::Api& api = session.api;
  const Library& library = api.library;
  HONE_FUNCTION(clCreateUserEvent);
  HONE_FUNCTION(clSetUserEventStatus);
  auto* const id = opencl::query<cl_device_id>(api.clGetCommandQueueInfo, session.queue(), CL_QUEUE_DEVICE);
  cl_command_queue queue = api.clCreateCommandQueue(session.context(), id, 0, nullptr);
  cl_event gate = clCreateUserEvent(session.context(), nullptr);
  ASSERT_EQ(api.clEnqueueWriteBuffer(queue, static_cast<cl_mem>(x_.data()), CL_FALSE, 0, kBytes, input_.data(), 1,
                                     &gate, nullptr),
            CL_SUCCESS);
  std::future<void> executed = std::async(std::launch::async, [&] { execute(queue); });
  EXPECT_EQ(executed.wait_for(std::chrono::seconds(30)), std::future_status::ready);
  clSetUserEventStatus(gate, CL_COMPLETE);
  executed.get();
  api.clFinish(queue);
  EXPECT_EQ(output(), wanted_);
  api.clReleaseEvent(gate);
  api.clReleaseCommandQueue(queue);
}

INSTANTIATE_TEST_SUITE_P(On, OpenclExecution, ::testing::Values("Opencl"), OnGpu::name_of);

#ifdef MOCK_CUDA_FOLDER
class CudaExecution : public GpuExecution {};

TEST_P(CudaExecution, NeitherCopiesNorAllocatesNorWaitsNorCompiles) {
  device().upload({x_.data()}, input_.data(), kBytes);
  for (const char* call :
       {"cuMemcpyDtoHAsync", "cuMemcpyHtoDAsync", "cuMemAlloc", "cuStreamSynchronize", "nvrtcCompileProgram"}) {
    const Variable failing("MOCK_CUDA_FAIL", call);
    EXPECT_NO_THROW(execute()) << call;
  }
  EXPECT_EQ(output(), wanted_);
  const Variable failing("MOCK_CUDA_FAIL", "nvrtcCompileProgram");
  EXPECT_NO_THROW(plan_of(kShortChain)) << "a second plan shares the programs of the first";
}

INSTANTIATE_TEST_SUITE_P(On, CudaExecution, ::testing::Values("CudaModel"), OnGpu::name_of);
#endif

}  // namespace
}  // namespace hone::impl
