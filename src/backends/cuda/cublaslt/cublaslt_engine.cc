// The engine `cublaslt`: the algorithms that its heuristic names, for products and 1x1 convolutions.
#include <cublasLt.h>

#include <algorithm>
#include <mutex>

#include "backends/cuda/cublaslt/matrices.h"
#include "backends/cuda/driver.h"
#include "backends/cuda/libraries.h"
#include "backends/cuda/vendors.h"
#include "backends/gpu/operands.h"
#include "base/fail.h"
#include "base/log.h"

namespace hone::impl::cuda {
namespace {

struct Api {
  Api(const std::string& folders, int newest_toolkit)
      : library(open_toolkit_library(folders, "cublasLt", newest_toolkit, "cuBLAS")) {}

  void check(cublasStatus_t code, std::string_view call) const {
    if (code == CUBLAS_STATUS_SUCCESS) return;
    const Status status = code == CUBLAS_STATUS_ALLOC_FAILED    ? Status::out_of_memory
                          : code == CUBLAS_STATUS_NOT_SUPPORTED ? Status::unsupported
                                                                : Status::device_error;
    fail(status, "cuBLASLt: {} failed with {}", call, cublasLtGetStatusName(code));
  }

  // The size of `value` must be the one that the header gives for the attribute.
  template <class Setter, class Object, class Name, class T>
  void set(Setter setter, Object& object, Name name, T value) const {
    check(setter(&object, name, &value, sizeof value), "setting an attribute");  // NOLINT(bugprone-sizeof-expression)
  }

  const Library library;
  HONE_FUNCTION(cublasLtGetVersion);
  HONE_FUNCTION(cublasLtGetStatusName);
  HONE_FUNCTION(cublasLtCreate);
  HONE_FUNCTION(cublasLtDestroy);
  HONE_FUNCTION(cublasLtMatmulDescCreate);
  HONE_FUNCTION(cublasLtMatmulDescSetAttribute);
  HONE_FUNCTION(cublasLtMatmulDescDestroy);
  HONE_FUNCTION(cublasLtMatrixLayoutCreate);
  HONE_FUNCTION(cublasLtMatrixLayoutSetAttribute);
  HONE_FUNCTION(cublasLtMatrixLayoutDestroy);
  HONE_FUNCTION(cublasLtMatmulPreferenceCreate);
  HONE_FUNCTION(cublasLtMatmulPreferenceSetAttribute);
  HONE_FUNCTION(cublasLtMatmulPreferenceDestroy);
  HONE_FUNCTION(cublasLtMatmulAlgoGetHeuristic);
  HONE_FUNCTION(cublasLtMatmulAlgoConfigGetAttribute);
  HONE_FUNCTION(cublasLtMatmulAlgoCapGetAttribute);
  HONE_FUNCTION(cublasLtMatmul);
};

cudaDataType blas_type(Type type) {
  switch (stored_as(type)) {
    case Type::f64:
      return CUDA_R_64F;
    case Type::f16:
      return CUDA_R_16F;
    case Type::bf16:
      return CUDA_R_16BF;
    case Type::s8:
      return CUDA_R_8I;
    case Type::s32:
      return CUDA_R_32I;
    default:
      return CUDA_R_32F;
  }
}

// Its gelu is the tanh form.
bool can_fuse(const Problem& p, const BlasProduct& product) {
  if (p.scale || (p.act != Activation::none && p.act != Activation::relu)) return false;
  if (p.acc == Type::s32 && (p.type_d != Type::s32 || p.type_a != Type::s8)) return false;
  return !p.bias || product.bias_along_rows;
}

struct Query {
  uint64_t workspace;
  uint32_t schemes;  // Of adding up the parts of a split sum. Most round those to D's type.
  int most;
};

// The first is that of cuBLASLt's own users, with the 32 MiB that NVIDIA advises for Hopper. The last serves those who
// limit the workspace.
constexpr std::array<Query, 3> kQueries{{{32 << 20, CUBLASLT_REDUCTION_SCHEME_MASK, 1},
                                         {32 << 20, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 16},
                                         {0, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2}}};

// The descriptors of one problem, which all its algorithms share.
class Matmul {
 public:
  Matmul(const Api& api, cublasLtHandle_t handle, const Problem& p, const BlasProduct& product, Type bias)
      : api_(api),
        handle_(handle),
        p_(p),
        product_(product),
        first_(layout(product.first)),
        second_(layout(product.second)),
        d_(layout(product.d)) {
    const cublasComputeType_t compute = p.acc == Type::f64       ? CUBLAS_COMPUTE_64F
                                        : p.acc == Type::s32     ? CUBLAS_COMPUTE_32I
                                        : p.type_a == Type::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                                 : CUBLAS_COMPUTE_32F;
    cublasLtMatmulDesc_t created = nullptr;
    api.check(api.cublasLtMatmulDescCreate(&created, compute, blas_type(gpu::sum_type(p))), "cublasLtMatmulDescCreate");
    operation_.reset(created, api.cublasLtMatmulDescDestroy);
    set(CUBLASLT_MATMUL_DESC_TRANSA, int32_t{product.first.transposed ? CUBLAS_OP_T : CUBLAS_OP_N});
    set(CUBLASLT_MATMUL_DESC_TRANSB, int32_t{product.second.transposed ? CUBLAS_OP_T : CUBLAS_OP_N});
    const bool relu = p.act == Activation::relu;
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t{p.bias ? (relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS)
                                                       : (relu ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_DEFAULT)});
    // The heuristic reads the bias's alignment off its pointer.
    if (p.bias) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, uintptr_t{alignment(uid::bias)});
    if (p.bias && bias != p.type_d) set(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, int32_t{blas_type(bias)});
  }

  std::vector<cublasLtMatmulHeuristicResult_t> algorithms(const Query& query) const {
    cublasLtMatmulPreference_t preference = nullptr;
    api_.check(api_.cublasLtMatmulPreferenceCreate(&preference), "cublasLtMatmulPreferenceCreate");
    const std::shared_ptr<cublasLtMatmulPreferenceOpaque_t> owner(preference, api_.cublasLtMatmulPreferenceDestroy);
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
      api_.set(api_.cublasLtMatmulPreferenceSetAttribute, *preference, name, value);
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, query.workspace);
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, query.schemes);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment(product_.first.uid));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment(product_.second.uid));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment(uid::d));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment(uid::d));
    std::vector<cublasLtMatmulHeuristicResult_t> results(query.most);
    int count = 0;
    api_.check(api_.cublasLtMatmulAlgoGetHeuristic(handle_, operation_.get(), first_.get(), second_.get(), d_.get(),
                                                   d_.get(), preference, query.most, results.data(), &count),
               "cublasLtMatmulAlgoGetHeuristic");
    results.resize(count);
    std::erase_if(results, [](const auto& result) { return result.state != CUBLAS_STATUS_SUCCESS; });
    return results;
  }

  void enqueue(const cublasLtMatmulHeuristicResult_t& choice, const Launch& launch, CUstream stream) const {
    const auto at = [&](int64_t id) { return launch.tensors[id].pointer(); };
    const auto run = [&](auto alpha, auto beta) {
      const std::lock_guard lock(mutex_);
      if (p_.bias) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, at(uid::bias));
      api_.check(api_.cublasLtMatmul(handle_, operation_.get(), &alpha, at(product_.first.uid), first_.get(),
                                     at(product_.second.uid), second_.get(), &beta,
                                     at(p_.beta != 0.0 ? uid::c : uid::d), d_.get(), at(uid::d), d_.get(), &choice.algo,
                                     launch.workspace.pointer(), choice.workspaceSize, stream),
                 "cublasLtMatmul");
    };
    if (p_.acc == Type::s32) return run(int32_t{1}, int32_t{0});
    p_.acc == Type::f64 ? run(p_.alpha.real(), p_.beta.real()) : run(float(p_.alpha.real()), float(p_.beta.real()));
  }

 private:
  using Layout = std::shared_ptr<cublasLtMatrixLayoutOpaque_t>;

  template <class T>
  void set(cublasLtMatmulDescAttributes_t name, T value) const {
    api_.set(api_.cublasLtMatmulDescSetAttribute, *operation_, name, value);
  }

  uint32_t alignment(int64_t id) const { return gpu::alignment_of(p_, {.slot = {id}, .type = tensor_of(p_, id).type}); }

  Layout layout(const BlasMatrix& m) const {
    cublasLtMatrixLayout_t created = nullptr;
    api_.check(api_.cublasLtMatrixLayoutCreate(&created, blas_type(m.type), m.rows, m.columns, m.leading),
               "cublasLtMatrixLayoutCreate");
    Layout owner(created, api_.cublasLtMatrixLayoutDestroy);
    api_.set(api_.cublasLtMatrixLayoutSetAttribute, *created, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
             int32_t(product_.batch));
    api_.set(api_.cublasLtMatrixLayoutSetAttribute, *created, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
             m.batch_stride);
    return owner;
  }

  const Api& api_;
  cublasLtHandle_t handle_;
  const Problem p_;
  const BlasProduct product_;
  const Layout first_, second_, d_;
  std::shared_ptr<cublasLtMatmulDescOpaque_t> operation_;
  mutable std::mutex mutex_;  // The bias's pointer is part of the operation.
};

class CublasltEngine final : public Engine {
 public:
  explicit CublasltEngine(const Host& host) : host_(host), api_(host.folders, host.driver.newest_toolkit()) {
    const Driver::Current current(host.driver);
    cublasLtHandle_t handle = nullptr;
    api_.check(api_.cublasLtCreate(&handle), "cublasLtCreate");
    handle_.reset(handle, [this](cublasLtHandle_t own) { host_.driver.quietly([&] { api_.cublasLtDestroy(own); }); });
    info_ = vendor_info("cublaslt", "cuBLASLt", api_.cublasLtGetVersion());
  }

  const EngineInfo& info() const override { return info_; }

  std::unique_ptr<Family> family(const Problem& problem) const override {
    return make_vendor_family(host_, problem, [this](const Problem& p, Type bias) { return offers(p, bias); });
  }

 private:
  std::vector<Offer> offers(const Problem& p, Type bias) const {
    const std::optional<BlasProduct> product = as_blas_product(p);
    if (!product || product->batch > INT32_MAX || !can_fuse(p, *product)) return {};
    std::vector<Offer> all;
    try {
      const Driver::Current current(host_.driver);
      const auto matmul = std::make_shared<const Matmul>(api_, handle_.get(), p, *product, bias);
      for (const Query& query : kQueries) {
        for (const cublasLtMatmulHeuristicResult_t& result : matmul->algorithms(query)) {
          Offer offer = offer_of(p, result.algo);
          if ((offer.notes & kTensorCore) != 0 && p.type_a == Type::f32) continue;
          offer.build = [=, this, choice = result] { return call_of(matmul, choice); };
          all.push_back(std::move(offer));
        }
      }
    } catch (const Error& error) {
      log_info(error.what());
    }
    return all;
  }

  Offer::Call call_of(const std::shared_ptr<const Matmul>& matmul,
                      const cublasLtMatmulHeuristicResult_t& choice) const {
    return {choice.workspaceSize, [=, this](const Launch& launch) {
              const Driver::Current current(host_.driver);
              matmul->enqueue(choice, launch, host_.driver.stream(launch.queue));
            }};
  }

  bool uses_tensor_cores(const cublasLtMatmulAlgo_t& algorithm) const {
    uint64_t flags = 0;
    size_t written = 0;
    api_.check(api_.cublasLtMatmulAlgoCapGetAttribute(&algorithm, CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS, &flags,
                                                      sizeof flags, &written),
               "cublasLtMatmulAlgoCapGetAttribute");
    return (flags & CUBLASLT_NUMERICAL_IMPL_FLAGS_TENSOR_OP_MASK) != 0;
  }

  Offer offer_of(const Problem& p, const cublasLtMatmulAlgo_t& algorithm) const {
    const auto scheme = attribute(algorithm, CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME, uint32_t{});
    const bool in_d = (scheme & ~uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE}) != 0;
    const bool rounds = in_d && p.type_d != gpu::sum_type(p);
    return {.label = label_of(algorithm) + (in_d ? fmt::format("_reduction{}", scheme) : ""),
            .notes = (uses_tensor_cores(algorithm) ? kTensorCore : 0) | (rounds ? kFastMath : 0) |
                     (p.act == Activation::relu ? kLosesNan : 0)};
  }

  // The last argument has the type that the header gives for the attribute.
  template <class T>
  T attribute(const cublasLtMatmulAlgo_t& algorithm, cublasLtMatmulAlgoConfigAttributes_t name, T value) const {
    size_t written = 0;
    api_.check(api_.cublasLtMatmulAlgoConfigGetAttribute(&algorithm, name, &value, sizeof value, &written),
               "cublasLtMatmulAlgoConfigGetAttribute");
    return value;
  }

  std::string label_of(const cublasLtMatmulAlgo_t& algorithm) const {
    const auto value = [&](cublasLtMatmulAlgoConfigAttributes_t name, auto zero) {
      return this->attribute(algorithm, name, zero);
    };
    return fmt::format(
        "algo{}_tile{}_stages{}_split{}_swizzle{}_option{}_inner{}_cluster{}",
        value(CUBLASLT_ALGO_CONFIG_ID, int32_t{}), value(CUBLASLT_ALGO_CONFIG_TILE_ID, uint32_t{}),
        value(CUBLASLT_ALGO_CONFIG_STAGES_ID, uint32_t{}), value(CUBLASLT_ALGO_CONFIG_SPLITK_NUM, int32_t{}),
        value(CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING, uint32_t{}), value(CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION, uint32_t{}),
        value(CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID, uint16_t{}),
        value(CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, uint16_t{}));
  }

  const Host host_;
  const Api api_;
  std::shared_ptr<cublasLtContext> handle_;
  EngineInfo info_;
};

}  // namespace

std::unique_ptr<Engine> load_cublaslt(const Host& host) { return std::make_unique<CublasltEngine>(host); }

}  // namespace hone::impl::cuda
