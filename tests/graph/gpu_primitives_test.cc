// The GPU's primitives against the CPU's, with which they share no kernel, and which other tests hold to the reference.
#include <cmath>
#include <cstring>

#include "backends/gpu/gpu_device.h"
#include "backends/gpu/primitives/primitive_recipe.h"
#include "base/fail.h"
#include "graph/gpu_fixture.h"
#include "graph/gpu_primitive_cases.h"
#include "graph/primitive_run.h"

namespace hone::impl {
namespace {

using primitive_test::HostTensor, primitive_test::Index;

HostTensor host_tensor(const Strided& layout) {
  HostTensor tensor(layout.type, layout.extents, layout.strides);
  tensor.layout.alignment = layout.alignment;
  return tensor;
}

// The bytes before a tensor in its buffer, which leave it with the alignment that it states and no more.
int64_t margin_before(const HostTensor& tensor) {
  const int64_t element = bytes_of(tensor.layout.type, 1), alignment = std::max(element, tensor.layout.alignment);
  return round_up(element * tensor.origin, 2 * alignment) + alignment - element * tensor.origin;
}

// The tensors are by uid. Each has a margin at both ends.
HostTensor output_on(const Device& device, const GpuCase& each, const std::vector<HostTensor>& tensors) {
  constexpr std::byte kMargin{0x5B};
  const auto kernel = device.build(each.primitive);
  const Buffer workspace(device, kernel->workspace_size());
  Launch launch{.workspace = {workspace.data()}};
  std::vector<Buffer> buffers;
  for (const HostTensor& tensor : tensors) {
    const int64_t element = bytes_of(tensor.layout.type, 1), margin = margin_before(tensor);
    std::vector bytes(margin + tensor.bytes.size() + element, kMargin);
    std::ranges::copy(tensor.bytes, bytes.begin() + margin);
    void* const memory = buffers.emplace_back(device, bytes.size()).data();
    device.upload({memory}, bytes.data(), bytes.size());
    launch.tensors[std::ssize(buffers) - 1] = {memory, size_t(margin + element * tensor.origin)};
  }
  if (each.in_place) launch.tensors[kPrimitiveOutput] = launch.tensors[1];
  kernel->run(launch);
  std::vector<std::byte> bytes(buffers[0].size());
  device.download(bytes.data(), {launch.tensors[kPrimitiveOutput].data}, bytes.size());
  HostTensor output = tensors[0];
  const int64_t margin = margin_before(output);
  EXPECT_TRUE(bytes[margin - 1] == kMargin && bytes.back() == kMargin);
  std::copy_n(bytes.begin() + margin, output.bytes.size(), output.bytes.begin());
  return output;
}

// A shift changes nothing in a normalisation that takes off the mean, and the CPU's is more precise without it.
std::vector<HostTensor> without_mean(const GpuCase& each, std::vector<HostTensor> tensors) {
  const auto* norm = std::get_if<NormalizeStep>(&each.primitive.kind);
  if (norm == nullptr || norm->kind != NormalizeStep::Kind::layer) return tensors;
  HostTensor& x = tensors[1];
  primitive_test::for_each_index(x.layout.extents, [&](const Index& index) { x.set(index, x.get(index) - each.mean); });
  return tensors;
}

class GpuPrimitives : public OnGpu {
 protected:
  std::vector<HostTensor> tensors_for(const GpuCase& each) {
    std::vector tensors{host_tensor(each.primitive.output)};
    tensors[0].fill([] { return 1; });
    for (const Strided& input : each.primitive.inputs) {
      const double mean = tensors.size() == 1 ? each.mean : 0, amplitude = is_integer(input.type) ? 100 : 4;
      tensors.emplace_back(host_tensor(input)).fill([&] {
        if (input.type == Type::boolean) return draw_.one_in(4) ? 1.0 : 0.0;
        if (each.extremes == 0 || !draw_.one_in(each.extremes)) return mean + draw_.real(-amplitude, amplitude);
        return draw_.of<double>({NAN, HUGE_VAL, -HUGE_VAL, 0, -1, 2.5, 300, -3e9});
      });
    }
    return tensors;
  }

  void check(const std::vector<GpuCase>& cases) {
    for (const GpuCase& each : std::span(cases).last(is_sampled() ? 1 : cases.size()))
      expect_as_on_cpu(each, tensors_for(each));
  }

  void expect_as_on_cpu(const GpuCase& each, const std::vector<HostTensor>& tensors) const {
    SCOPED_TRACE(each.name);
    HostTensor got = output_on(device(), each, tensors);
    const HostTensor wanted = output_on(*cpu_.device, each, without_mean(each, tensors));
    const Type type = got.layout.type;
    const auto* map = std::get_if<MapStep>(&each.primitive.kind);
    const auto* norm = std::get_if<NormalizeStep>(&each.primitive.kind);
    if (!is_integer(type) && (map == nullptr || !map->program.empty())) {
      // Only a softmax never cancels, and so keeps the precision of its smallest results.
      const double scale = norm != nullptr && norm->kind == NormalizeStep::Kind::softmax ? 1e-30 : 1;
      const auto is_near = primitive_test::within(type, bits(type) == 16 ? 1 : 40, scale);
      const int64_t size = bytes_of(type, 1);
      primitive_test::for_each_index(got.layout.extents, [&](const Index& index) {
        const int64_t at = got.offset(index) * size;
        if (is_near(got.get(index), wanted.get(index))) std::memcpy(&got.bytes[at], &wanted.bytes[at], size);
      });
    }
    const auto differs = std::ranges::mismatch(got.bytes, wanted.bytes).in1;
    if (differs == got.bytes.end()) return;
    const int64_t at = (differs - got.bytes.begin()) / bytes_of(type, 1);
    ADD_FAILURE() << fmt::format("element {} is {}, not {}", at, load_part(type, got.bytes.data(), at),
                                 load_part(type, wanted.bytes.data(), at));
  }

  const Context cpu_{"db=none threads=1"};
  primitive_test::Draw draw_{7};
};

TEST_P(GpuPrimitives, Functions) { check(gpu_function_cases()); }
TEST_P(GpuPrimitives, Maps) { check(gpu_map_cases(dynamic_cast<const gpu::GpuDevice&>(device()).traits().units)); }
TEST_P(GpuPrimitives, Reductions) { check(gpu_reduce_cases()); }
TEST_P(GpuPrimitives, Normalisations) { check(gpu_normalize_cases()); }
TEST_P(GpuPrimitives, Images) { check(gpu_image_cases()); }
TEST_P(GpuPrimitives, Vectors) { check(gpu_vector_cases()); }

TEST_P(GpuPrimitives, AMaskedRunAddsNothingToASoftmax) {
  GpuCase each = gpu_normalize_cases().back();
  each.extremes = 0, each.mean = -300;
  std::vector<HostTensor> tensors = tensors_for(each);
  for (int64_t term = 3; term < each.primitive.output.extents.back(); ++term) tensors[1].set({0, term}, -HUGE_VAL);
  expect_as_on_cpu(each, tensors);
}

// The size of a team, its arrangement, its vectors and the splits all follow from the sizes and the layouts.
TEST_P(GpuPrimitives, RandomRows) {
  using primitive_test::Freedom;
  for (int i = 0; i < (is_sampled() ? 1 : random_count(6)); ++i) {
    const Type type = draw_.real_type();
    Extents extents = draw_.extents(draw_.between(1, 4));
    for (int64_t& extent : extents) extent -= extent > 8 ? extent % draw_.of({1, 4, 8}) : 0;
    const int64_t axes = draw_.between(1, std::ssize(extents));
    const auto layout = [&](const Extents& sizes, Freedom freedom) {
      Strided tensor = HostTensor(type, sizes, draw_, freedom).layout;
      tensor.alignment = draw_.of({1, 8, 16, 16, 16});
      return tensor;
    };
    Primitive primitive{ReduceStep{draw_.of({Reduction::mean, Reduction::max})}, {layout(extents, Freedom::none)}, {}};
    if (draw_.one_in(3)) {
      primitive.output = layout({extents.begin(), extents.end() - axes}, Freedom::none);
    } else {
      const auto kind = NormalizeStep::Kind(draw_.between(0, 3));
      primitive.kind = NormalizeStep{kind, size_t(axes), 0.01};
      primitive.output = layout(extents, Freedom::none);
      if (kind == NormalizeStep::Kind::layer) primitive.inputs.push_back(layout(extents, Freedom::repeats));
    }
    check({{fmt::format("case {}: {} of the axes {}", i, axes, fmt::join(extents, "x")), primitive}});
  }
}

INSTANTIATE_TEST_SUITE_P(On, GpuPrimitives, ::testing::ValuesIn(OnGpu::targets()), OnGpu::name_of);

#ifdef MOCK_CUDA_FOLDER
class ModelPrimitives : public GpuPrimitives {};

TEST_P(ModelPrimitives, ShrinkTheirWorkGroupsToWhatTheRegistersPermit) {
  const Variable threads("MOCK_CUDA_THREADS", "48");
  check({gpu_normalize_cases().front()});
}

// The model's memory costs nothing until it is touched.
TEST_P(ModelPrimitives, ReachBeyond32Bits) {
  constexpr int64_t kStride = (int64_t{1} << 31) + 5;
  const Variable memory("MOCK_CUDA_MEMORY", std::to_string(2 * kStride));
  const Buffer wide(device(), kStride + 1), sum(device(), 1);
  const uint8_t first = 2, second = 40;
  device().upload({wide.data()}, &first, 1);
  device().upload({wide.data(), kStride}, &second, 1);
  Launch launch;
  launch.tensors[kPrimitiveOutput] = {sum.data()}, launch.tensors[1] = {wide.data()};
  device().build({ReduceStep{Reduction::sum}, {{Type::u8, {2}, {kStride}}}, {Type::u8, {}, {}}})->run(launch);
  uint8_t got = 0;
  device().download(&got, {sum.data()}, 1);
  EXPECT_EQ(got, 42);
}

INSTANTIATE_TEST_SUITE_P(On, ModelPrimitives, ::testing::Values("CudaModel"), OnGpu::name_of);
#endif

gpu::PrimitiveRecipe recipe_for(const Primitive& primitive, bool doubles = true) {
  return {primitive, {.doubles = doubles, .units = 132}, 256};
}

const MapStep kNegate{{{{Function::neg}, Type::f32, {0}}}};

TEST(GpuRecipes, DoNotDependOnHowAxesAreOrderedOrGrouped) {
  const Strided flat = laid_out(Type::f32, {600}), image = laid_out(Type::f32, {2, 10, 1, 30}, {0, 2, 3, 1});
  EXPECT_EQ(recipe_for({kNegate, {flat}, flat}).stages.at(0).macros,
            recipe_for({kNegate, {image}, image}).stages.at(0).macros);
}

TEST(GpuRecipes, HaveWideIndicesOnlyWhereTheyMust) {
  const auto macros = [](int64_t stride) {
    const Strided input{Type::f32, {2, 8}, {stride, 1}};
    return recipe_for({kNegate, {input}, laid_out(Type::f32, {2, 8})}).stages.at(0).macros;
  };
  EXPECT_THAT(macros(1 << 20), ::testing::HasSubstr("#define Index int"));
  EXPECT_THAT(macros(-(int64_t{1} << 31)), ::testing::HasSubstr("#define Index long"));
}

TEST(GpuRecipes, SpreadFewLongRowsOverTheDevice) {
  const auto groups = [](const Strided& x) {
    const gpu::Stage stage = recipe_for({NormalizeStep{NormalizeStep::Kind::layer, 1}, {x}, x}).stages.back();
    return stage.range[0] / stage.local[0];
  };
  EXPECT_EQ(groups(laid_out(Type::f32, {4096, 1024})), 4096);
  EXPECT_GE(groups(laid_out(Type::f32, {8, 1 << 20})), 132);
}

TEST(GpuRecipes, NeedNoMoreWorkspaceForSmallerSizes) {
  const std::vector<int64_t> sizes{1, 3, 32, 33, 500, 513, 2100, 16384, 16385, 70000, 70001, 30000000};
  for (const size_t outer : {0, 1}) {
    for (const bool reduces : {false, true}) {
      // Only some of the sizes allow vectors.
      const auto workspace = [&](size_t rows, size_t terms) {
        Strided x = laid_out(Type::f16, {sizes[rows], sizes[terms]}, {outer, 1 - outer});
        Strided sums = laid_out(Type::f16, {sizes[rows]});
        x.alignment = sums.alignment = 16;
        return reduces ? recipe_for({ReduceStep{Reduction::sum}, {x}, sums}).workspace
                       : recipe_for({NormalizeStep{NormalizeStep::Kind::layer, 1}, {x}, x}).workspace;
      };
      for (size_t i = 1; i < sizes.size(); ++i) {
        for (size_t j = 0; j < sizes.size(); ++j) {
          EXPECT_LE(workspace(i - 1, j), workspace(i, j)) << sizes[i] << " rows of " << sizes[j];
          EXPECT_LE(workspace(j, i - 1), workspace(j, i)) << sizes[j] << " rows of " << sizes[i];
        }
      }
    }
  }
}

TEST(GpuRecipes, NameWhatTheDeviceLacks) {
  const Strided doubles = laid_out(Type::f64, {4}), floats = laid_out(Type::f32, {4});
  const MapStep through_doubles{{{{Cast{Type::f64}}, Type::f64, {0}}, {{Cast{Type::f32}}, Type::f32, {1}}}};
  EXPECT_THAT([&] { recipe_for({through_doubles, {floats}, floats}, false); }, Fails(Status::unsupported, "f64"));
  EXPECT_NO_THROW(recipe_for({MapStep{}, {doubles}, doubles}, false)) << "a copy only moves bytes";
  EXPECT_THAT(
      [&] {
        recipe_for({GatherStep{}, {laid_out(Type::f32, {4, 2}), laid_out(Type::s32, {4})}, floats});
      },
      Fails(Status::unsupported, "gather"));
}

}  // namespace
}  // namespace hone::impl
