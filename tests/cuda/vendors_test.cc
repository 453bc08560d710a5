// Which of a vendor's offers a plan, a tuning and a rival get: on the stand-ins, and from the real cuDNN's heuristics.
#include <future>

#include "backends/cuda/compiler.h"
#include "backends/cuda/cudnn/heuristics.h"
#include "ops/text.h"
#include "support/expect.h"
#include "support/planted.h"
#include "tools/formats/inputs.h"
#include "tune/search/search.h"

namespace hone::impl {
namespace {

using ::testing::AllOf, ::testing::EndsWith, ::testing::HasSubstr, ::testing::Not, ::testing::StartsWith;

constexpr gpu::Traits kH100{.units = 132, .capability = 90};
const std::string kSmallLayer = "conv c=4 k=4 in=4x4 filter=3 pad=1 ";

std::shared_ptr<Context> stand_in_context() {
  return std::make_shared<Context>("device=cuda db=none cuda_libraries=" + as_word(MOCK_CUDA_FOLDER));
}

std::string untuned_tag(const std::string& problem, const std::string& options) {
  return planner_for(stand_in_context(), problem, options).plan().measurement().tag;
}

// As `hone bench --against` plans it.
Planner rival_planner(const std::string& problem, const std::string& options) {
  const auto context = stand_in_context();
  Options rival = plan_options(context->options, options);
  rival.consent = kNeedConsent;
  return {context, parse_problem(problem), rival, {}};
}

// A library's offers for an H100. They are ranked as any others, but cannot be built.
class ListedEngine final : public Engine {
 public:
  explicit ListedEngine(cuda::OfferLister list_offers) : list_offers_(std::move(list_offers)) {}

  const EngineInfo& info() const override { return info_; }
  std::unique_ptr<Family> family(const Problem& problem) const override {
    return std::make_unique<Unbuilt>(kH100, true, problem, list_offers_);
  }

  Catalogue catalogue(const Problem& problem) const { return {std::array<const Engine*, 1>{this}, problem, false}; }

 private:
  struct Unbuilt final : cuda::OfferFamily {
    using OfferFamily::OfferFamily;
    std::unique_ptr<Kernel> build(const Config& /*config*/) const override { return nullptr; }
  };

  const cuda::OfferLister list_offers_;
  const EngineInfo info_{.name = "listed", .summary = "", .version = "", .vendor = true};
};

Admits denying(const Catalogue& catalogue, Notes denied) {
  return [&catalogue, denied](const Candidate& candidate) { return (catalogue.notes(candidate) & denied) == 0; };
}

class RealHeuristics : public ::testing::Test {
 protected:
  RealHeuristics() {
    const std::string_view h100 = R"({"deviceVer": 900, "multiProcessorCount": 132, "warpSize": 32,
        "maxSharedMemoryPerBlock": 49152, "maxSharedMemoryPerBlockOptin": 232448, "reservedSharedMemoryPerBlock": 1024,
        "maxRegistersPerSM": 65536, "maxCtasPerSM": 32, "maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048,
        "regsPerBlock": 65536, "totalGlobalMem": 85028372480, "smClockRateKHz": 1980000, "l2CacheSize": 52428800,
        "maxBlockSize": [1024, 1024, 64], "memClockRateKHz": 2619000, "maxGridSize": [2147483647, 65535, 65535],
        "supportCoopLaunch": 1, "pciDeviceId": 0, "isTccDriver": 0, "cudaDeviceId": 0, "driverVer": 13000,
        "deviceName": "NVIDIA H100 80GB HBM3"})";
    target_.description.emplace(api_, CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
        .set(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, std::vector(h100.begin(), h100.end()))
        .finalize();
  }

  // At batch 64.
  static std::vector<Problem> resnet50(std::string_view type) {
    const std::string suite = std::filesystem::path(TRICKY_SUITE).replace_filename("resnet50.txt");
    std::vector<Problem> layers;
    for (const Item& item : read_problems(std::vector{suite})) {
      Problem layer = *item.problem;
      layer.conv.n = 64;
      layer.type_a = layer.type_b = parse_problem(fmt::format("gemm m=1 n=1 k=1 dtype={}", type)).type_a;
      layer.type_d = stored_as(layer.type_a);
      if (layer.is_conv()) layers.push_back(layer);
    }
    return layers;
  }

  static const cuda::Offer& offer_of(const Catalogue& catalogue, const Config& config) {
    return dynamic_cast<const cuda::OfferFamily&>(*catalogue.ranked_family(0)).offer(config);
  }

  const cuda::Compiler nvrtc_{""};  // cuDNN asks the loader for it by name.
  const cuda::Cudnn api_{""};
  cuda::CudnnTarget target_;
  const ListedEngine engine_{
      [this](const Problem& p, Type bias) { return cuda::cudnn_offers(api_, target_, p, bias, {}); }};
};

TEST_F(RealHeuristics, ResNet50GetsPrecompiledKernelsAndItsRivalTheFirstChoice) {
  for (const std::string_view type : {"f16", "bf16", "tf32", "f32"}) {
    const std::vector<Problem> layers = resnet50(type);
    ASSERT_GE(layers.size(), 24);
    for (const Problem& layer : layers) {
      const Catalogue catalogue = engine_.catalogue(layer);
      // No precompiled engine takes an f32 bias with 16-bit tensors, or writes f32 sums of them, so those need consent.
      const Notes denied = bits(layer.type_d) == 16 ? kLosesNan : kNeedConsent;
      const Candidate untuned = catalogue.defaults(denying(catalogue, denied)).at(0);
      SCOPED_TRACE(catalogue.tag(untuned) + " for " + canonical_text(layer));
      const cuda::Offer& offer = offer_of(catalogue, untuned.config);
      EXPECT_FALSE(offer.compiles);
      EXPECT_THAT(offer.label, Not(::testing::AnyOf("eng0", StartsWith("eng0_"))));
      EXPECT_EQ((offer.notes & kTensorCore) != 0, type != "f32");
      const bool fused = cuda::OfferFamily::epilogue(untuned.config) == cuda::Epilogue::fused ||
                         cuda::OfferFamily::epilogue(untuned.config) == cuda::Epilogue::rounded_bias;
      EXPECT_EQ(fused, layer.act.empty());

      const std::vector<cuda::Offer> theirs = cuda::cudnn_offers(api_, target_, layer, layer.type_d, {});
      const Config first = catalogue.ranked_family(0)->users_order().at(0);
      EXPECT_EQ(offer_of(catalogue, first).label, std::ranges::find(theirs, false, &cuda::Offer::last_resort)->label);
      EXPECT_THAT(catalogue.tag({0, first, 0}), EndsWith(bits(layer.type_d) == 16 ? "=rounded_bias" : "=fused"));
    }
  }
}

TEST_F(RealHeuristics, AClampAloneNeedsNoConsentFor16BitSums) {
  const Catalogue catalogue = engine_.catalogue(parse_problem("conv n=64 c=64 k=64 in=56x56 act=relu dtype=f16"));
  const Candidate untuned = catalogue.defaults(denying(catalogue, kNeedConsent)).at(0);
  EXPECT_THAT(catalogue.tag(untuned), EndsWith("=rounded_sums"));
  EXPECT_EQ(catalogue.notes(untuned), kTensorCore);
}

// For any problem, 24 offers that compile at run time, and then 24 that do not.
std::vector<cuda::Offer> many_offers(const Problem& /*problem*/, Type /*bias*/) {
  std::vector<cuda::Offer> all(48);
  for (size_t i = 0; i < all.size(); ++i)
    all[i] = {.label = std::to_string(i), .notes = kTensorCore, .compiles = i < 24};
  return all;
}

TEST(VendorOffers, TheirEstimatesAreTimesAndCountASecondPass) {
  const ListedEngine engine(many_offers);
  const auto seconds = [&](const std::string& problem, const std::string& epilogue) {
    return engine.catalogue(parse_problem(problem)).find("listed:plan=24,epilogue=" + epilogue).value().estimate;
  };
  // An H100 computes at most 1e15 such operations in a second, and moves 3.35e12 bytes.
  const double computing = 2 * 8192.0 * 8192 * 8192 / 1e15, moving = 2 * 2 * 1e6 * 64 / 3.35e12;
  const auto within_twice = [](double least) { return AllOf(::testing::Gt(least), ::testing::Lt(2 * least)); };
  EXPECT_THAT(seconds("gemm m=8192 n=8192 k=8192 dtype=f16", "fused"), within_twice(computing));
  const std::string thin = "gemm m=1000000 n=64 k=64 dtype=f16 bias=1";
  EXPECT_THAT(seconds(thin, "fused"), within_twice(moving));
  EXPECT_THAT(seconds(thin, "hone"), within_twice(3 * moving));
}

TEST(VendorOffers, AGuidedSearchTriesTheFirstFewOfEachForm) {
  const ListedEngine engine(many_offers);
  const Catalogue catalogue = engine.catalogue(parse_problem("gemm m=64 n=64 k=64 dtype=tf32 bias=1"));
  const auto tried = [&](Strategy strategy) {
    Search search(catalogue, strategy, [&](const Candidate& each) { return each.config[0] != 25; });
    std::vector<Measurement> results;
    std::vector<std::string> all;
    for (std::vector<std::string> tags; !(tags = search.next(results)).empty();) {
      for (const std::string& tag : tags)
        results.push_back(
            {.tag = all.emplace_back(tag), .outcome = Outcome::ok, .seconds = 1 / double(results.size() + 1)});
    }
    return all;
  };
  std::vector<std::string> few;
  for (const char* epilogue : {"fused", "hone"}) {
    for (const int plan : {0, 1, 24, 26, 27, 28, 29, 30, 31, 32})
      few.push_back(fmt::format("listed:plan={},epilogue={}", plan, epilogue));
  }
  EXPECT_THAT(tried(Strategy::guided), ::testing::UnorderedElementsAreArray(few));
  EXPECT_EQ(tried(Strategy::exhaustive).size(), 2 * 47);
}

TEST(VendorOffers, AnUntunedPlanCompilesOnlyIfNothingElseIsPermitted) {
  const std::string layer = kSmallLayer + "bias=1 act=gelu dtype=";
  EXPECT_EQ(untuned_tag(layer + "tf32", "engines=cudnn"), "cudnn:plan=eng2,epilogue=fused");
  EXPECT_THAT(untuned_tag(layer + "f16", "engines=cudnn math=fast"), StartsWith("cudnn:plan=eng2,epilogue=rounded"));
  EXPECT_EQ(untuned_tag(layer + "f16", "engines=cudnn"), "cudnn:plan=eng8_k14=2,epilogue=fused");
  EXPECT_THAT(untuned_tag(layer + "f16", ""), Not(StartsWith("cudnn")));
}

TEST(VendorOffers, CudnnCompilesOnSeveralThreadsAtOnce) {
  const auto context = stand_in_context();
  const Catalogue catalogue =
      catalogue_for_tag(*context->device, parse_problem(kSmallLayer + "bias=1 dtype=f16"), "cudnn");
  const Variable company("MOCK_CUDNN_COMPANY", "2");
  const auto build = [&](const char* tag) { catalogue.build(catalogue.find(tag).value()); };
  auto other = std::async(std::launch::async, build, "cudnn:plan=eng8_k14=2,epilogue=fused");
  EXPECT_NO_THROW(build("cudnn:plan=eng8_k14=3,epilogue=fused"));
  EXPECT_NO_THROW(other.get());
}

TEST(VendorRival, UntunedItRunsWhatItsLibraryPutsFirst) {
  const auto tag = [](const std::string& problem, const std::string& engine) {
    return rival_planner(problem, "mode=heuristic engines=" + engine).plan().measurement().tag;
  };
  EXPECT_EQ(tag(kSmallLayer + "bias=1 act=relu", "cudnn"), "cudnn:plan=eng5,epilogue=fused");
  EXPECT_EQ(tag(kSmallLayer + "bias=1 act=relu dtype=f16", "cudnn"), "cudnn:plan=eng2,epilogue=rounded_bias");
  EXPECT_EQ(tag(kSmallLayer + "bias=1 act=gelu dtype=tf32", "cudnn"), "cudnn:plan=eng8_k14=2,epilogue=fused");
  const std::string product = "gemm m=4 n=8 k=4 bias=1 dtype=f16 act=";
  EXPECT_THAT(tag(product + "relu", "cublaslt"), EndsWith("_reduction1,epilogue=rounded_bias"));
  EXPECT_THAT(tag(product + "gelu", "cublaslt"), EndsWith("_reduction1,epilogue=rounded_sums"));
  EXPECT_THAT(untuned_tag("gemm m=4 n=8 k=4 dtype=f16", "engines=cublaslt"), Not(HasSubstr("reduction")));
}

TEST(VendorRival, TunedItHasTheFusedClampsThatLoseNan) {
  for (const auto& [problem, engine, offer] : std::initializer_list<std::array<std::string, 3>>{
           {kSmallLayer + "bias=1 act=relu", "cudnn", "eng5,epilogue=fused"},
           {"conv c=64 k=16 in=6x6 bias=1 beta=1 act=relu dtype=bf16", "cudnn", "eng5,epilogue=rounded_bias"},
           {"gemm m=4 n=8 k=4 act=relu", "cublaslt", "epilogue=fused"}}) {
    const std::vector<Measurement> results =
        rival_planner(problem, "sampling=once exclude=*hone,*sums engines=" + engine).find();
    const auto found =
        std::ranges::find_if(results, [&, end = offer](const Measurement& m) { return m.tag.ends_with(end); });
    ASSERT_NE(found, results.end()) << problem;
    EXPECT_TRUE(found->ok()) << found->message;
    EXPECT_NE(found->notes & kLosesNan, 0) << problem;
  }
}

TEST(VendorRival, ItIsNotChargedForRoundingTheBias) {
  const auto context = stand_in_context();
  const Device& device = *context->device;
  const Plan plan =
      planner_for(context, "conv c=1 k=2 in=1 bias=1 dtype=f16", "math=fast tag=cudnn:plan=eng2,epilogue=rounded_bias")
          .plan();
  const std::shared_ptr<const Kernel> variant = plan.kernel().in_own_layouts().at(0);
  const std::array<uint16_t, 2> ones{0x3C00, 0x3C00};
  const std::array<float, 2> bias{1, 3};
  Launch launch;
  std::vector<Buffer> buffers;
  for (const int64_t id : used_uids(plan.problem())) {
    const void* given = id == uid::bias ? static_cast<const void*>(bias.data()) : ones.data();
    launch.tensors[id] = {buffers.emplace_back(pack_constant(device, *variant, id, given)).data()};
  }
  {
    const Variable failing("MOCK_CUDA_FAIL", "cuLaunchKernelEx");  // No kernel of hone's may run.
    variant->run(launch);
  }
  std::array<uint16_t, 2> d{};
  device.download(d.data(), launch.tensors[uid::d], sizeof d);
  EXPECT_THAT(d, ::testing::ElementsAre(0x4000, 0x4400));  // 2 and 4.
}

}  // namespace
}  // namespace hone::impl
