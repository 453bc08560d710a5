// The GPU's primitives against the CPU's, with which they share no kernel, and which other tests hold to the reference.
#include <cmath>
#include <cstring>
#include <random>

#include "backends/gpu/primitives/primitive_recipe.h"
#include "base/fail.h"
#include "graph/gpu_fixture.h"
#include "graph/gpu_primitive_cases.h"

namespace hone::impl {
namespace {

using Bytes = std::vector<std::byte>;

// A tensor in host memory, with one element to spare at each end, so that it is aligned to no more than an element.
struct Spread {
  explicit Spread(const Strided& tensor) : type(tensor.type) {
    for (size_t axis = 0; axis < tensor.extents.size(); ++axis) {
      std::vector<int64_t> finer;
      for (const int64_t place : places) {
        for (int64_t i = 0; i < tensor.extents[axis]; ++i) finer.push_back(place + i * tensor.strides[axis]);
      }
      places = std::move(finer);
    }
    if (!places.empty()) origin -= std::ranges::min(places);
    for (int64_t& place : places) place += origin;
    bytes.assign(bytes_of(type, (places.empty() ? origin : std::ranges::max(places)) + 2), std::byte{0x5B});
  }

  void fill(std::mt19937& random, int extremes, double mean) {
    const std::array<double, 8> special{NAN, HUGE_VAL, -HUGE_VAL, 0, -1, 2.5, 300, -3e9};
    const double amplitude = is_integer(type) ? 100 : 4;
    for (const int64_t place : places) {
      double value = mean + amplitude * (double(random()) * 0x1p-31 - 1);
      if (extremes > 0 && random() % extremes == 0) value = special[random() % special.size()];
      store_part(type, bytes.data(), place, type == Type::boolean ? double(random() % 3 == 0) : value);
    }
  }

  Type type;
  std::vector<int64_t> places{0};
  int64_t origin = 1;
  Bytes bytes;
};

// The tensors are by uid. Returns the output's memory.
Bytes run_on(const Device& device, const Kernel& kernel, const std::vector<Spread>& tensors, bool in_place) {
  std::vector<Buffer> buffers;
  const Buffer workspace(device, kernel.workspace_size());
  Launch launch{.workspace = {workspace.data()}};
  for (const Spread& tensor : tensors) {
    void* const memory = buffers.emplace_back(device, tensor.bytes.size()).data();
    device.upload({memory}, tensor.bytes.data(), tensor.bytes.size());
    launch.tensors[std::ssize(buffers) - 1] = {memory, size_t(bytes_of(tensor.type, tensor.origin))};
  }
  if (in_place) launch.tensors[kPrimitiveOutput] = launch.tensors[1];
  kernel.run(launch);
  Bytes output = tensors[0].bytes;
  device.download(output.data(), {launch.tensors[kPrimitiveOutput].data}, output.size());
  return output;
}

class GpuPrimitives : public OnGpu {
 protected:
  void check(const std::vector<GpuCase>& cases) {
    for (const GpuCase& each : cases) {
      SCOPED_TRACE(each.name);
      std::vector<Spread> tensors{Spread(each.primitive.output)};
      for (const Strided& input : each.primitive.inputs)
        tensors.emplace_back(input).fill(random_, each.extremes,
                                         &input == each.primitive.inputs.data() ? each.mean : 0);
      expect_as_on_cpu(each, *device().build(each.primitive), tensors);
    }
  }

  void expect_as_on_cpu(const GpuCase& each, const Kernel& kernel, const std::vector<Spread>& tensors) const {
    Bytes got = run_on(device(), kernel, tensors, each.in_place);
    const Bytes wanted = run_on(*cpu_.device, *cpu_.device->build(each.primitive), tensors, each.in_place);
    const Type type = tensors[0].type;
    const auto* map = std::get_if<MapStep>(&each.primitive.kind);
    const auto* norm = std::get_if<NormalizeStep>(&each.primitive.kind);
    if (!is_integer(type) && (map == nullptr || !map->program.empty())) {
      const double error = std::max(std::exp2(1 - info(type).precision), type == Type::f64 ? 1e-13 : 5e-6);
      // Only a softmax never cancels, and so keeps the precision of its smallest results.
      const double floor = norm != nullptr && norm->kind == NormalizeStep::Kind::softmax ? 1e-30 : 1;
      for (const int64_t place : tensors[0].places) {
        const double x = load_part(type, got.data(), place), y = load_part(type, wanted.data(), place);
        ASSERT_TRUE(std::isfinite(y) ? std::abs(x - y) <= error * std::max(std::abs(y), floor)
                                     : x == y || (std::isnan(x) && std::isnan(y)))
            << fmt::format("element {} is {}, not {}", place - tensors[0].origin, x, y);
        std::memcpy(&got[bytes_of(type, place)], &wanted[bytes_of(type, place)], bytes_of(type, 1));
      }
    }
    EXPECT_EQ(std::ranges::mismatch(got, wanted).in1 - got.begin(), std::ssize(got))
        << "is the first byte that differs";
  }

  const Context cpu_{"db=none threads=1"};
  std::mt19937 random_{7};
};

TEST_P(GpuPrimitives, Functions) { check(gpu_function_cases()); }
TEST_P(GpuPrimitives, Maps) { check(gpu_map_cases()); }
TEST_P(GpuPrimitives, Reductions) { check(gpu_reduce_cases()); }
TEST_P(GpuPrimitives, Normalisations) { check(gpu_normalize_cases()); }
TEST_P(GpuPrimitives, Images) { check(gpu_image_cases()); }

TEST_P(GpuPrimitives, AMaskedRunAddsNothingToASoftmax) {
  const GpuCase each = gpu_normalize_cases().back();
  std::vector<Spread> tensors(2, Spread(each.primitive.output));
  tensors[1].fill(random_, 0, -300);
  const int64_t terms = each.primitive.output.extents.back();
  for (int64_t term = 0; term + 1 < terms; ++term)
    store_part(Type::f32, tensors[1].bytes.data(), tensors[1].places[term], -HUGE_VAL);
  expect_as_on_cpu(each, *device().build(each.primitive), tensors);
}

INSTANTIATE_TEST_SUITE_P(On, GpuPrimitives, ::testing::ValuesIn(OnGpu::targets()), OnGpu::name_of);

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
  const std::vector<int64_t> sizes{1, 3, 33, 500, 513, 2100, 16385, 70000, 30000000};
  for (const size_t outer : {0, 1}) {
    for (const bool reduces : {false, true}) {
      const auto workspace = [&](size_t rows, size_t terms) {
        const Strided x = laid_out(Type::f32, {sizes[rows], sizes[terms]}, {outer, 1 - outer});
        return reduces ? recipe_for({ReduceStep{Reduction::sum}, {x}, laid_out(Type::f32, {sizes[rows]})}).workspace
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
