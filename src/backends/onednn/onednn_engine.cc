#include "backends/onednn/onednn_engine.h"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>

#include "backends/onednn/module.h"
#include "base/digest.h"
#include "base/fail.h"
#include "base/fork.h"
#include "base/installation.h"
#include "base/once.h"
#include "ops/text.h"

namespace hone::impl::onednn {
namespace {

ThreadedLibrary onednn("oneDNN");

// It is never unloaded: OpenMP's threads would outlive their code.
const Module& load_module() {
  const Module* module = made_once([] {
    const auto found = installed_file("libhone_onednn.so");
    if (!found) fail(Status::unsupported, "hone was built without oneDNN 3, so there is no libhone_onednn.so");
    const std::filesystem::path& path = *found;
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) library = dlmopen(LM_ID_NEWLM, path.c_str(), RTLD_NOW | RTLD_LOCAL);
    const void* symbol = library != nullptr ? dlsym(library, kModuleSymbol) : nullptr;
    if (symbol == nullptr) fail(Status::unsupported, "oneDNN cannot be loaded: {}", dlerror());
    return static_cast<const Module*>(symbol);
  });
  onednn.use();
  return *module;
}

std::optional<Element> element_of(Type type) {
  constexpr std::array kTypes{Type::f32, Type::f16, Type::bf16, Type::s8, Type::u8, Type::s32};
  const auto* found = std::ranges::find(kTypes, stored_as(type));
  return found == kTypes.end() ? std::nullopt : std::optional(static_cast<Element>(found - kTypes.begin()));
}

Operand operand_of(const Problem& p, int64_t id) {
  const Tensor tensor = tensor_of(p, id);
  Operand operand{element_of(tensor.type).value_or(Element::f32), 0, {}, {}};
  const auto add = [&](Dim dim) {
    operand.sizes[operand.rank] = dim.stride == 0 ? 1 : dim.extent;
    operand.strides[operand.rank++] = dim.stride == 0 ? tensor.span() : dim.stride;
  };
  Dim outer = tensor.dims[Tensor::kOuter];
  if (!p.is_conv()) {
    if (p.gemm.batch > 1) add(outer);
    add(tensor.dims[Tensor::kRow]);
    add(tensor.dims[Tensor::kChannel]);
    return operand;
  }
  if (id == (p.is_wgrad() ? uid::d : uid::b) && p.conv.groups > 1) {
    outer.extent /= p.conv.groups;
    add({p.conv.groups, outer.extent * outer.stride});
  }
  add(outer);
  add(tensor.dims[Tensor::kChannel]);
  for (int i = kAxes - p.conv.rank; i < kAxes; ++i) add(tensor.dims[Tensor::kSpatial + i]);
  return operand;
}

// Nothing for a function that oneDNN lacks.
std::optional<PostOp> post_op_of(const PointwiseChain& chain) {
  if (!chain.single()) return std::nullopt;
  const Pointwise& act = chain.first();
  switch (act.function()) {
    case Activation::none:
      return PostOp{Eltwise::none};
    case Activation::relu:
    case Activation::leaky_relu:
      return PostOp{Eltwise::relu, float(act.a())};
    case Activation::relu6:
    case Activation::clip:
      return PostOp{Eltwise::clip, float(act.profile().low), float(act.profile().high)};
    case Activation::silu:
      return PostOp{Eltwise::swish, 1};
    case Activation::gelu:
      return PostOp{Eltwise::gelu_erf};
    case Activation::gelu_tanh:
      return PostOp{Eltwise::gelu_tanh};
    case Activation::sigmoid:
      return PostOp{Eltwise::logistic};
    case Activation::tanh:
      return PostOp{Eltwise::tanh};
    case Activation::hard_sigmoid:
      return PostOp{Eltwise::hardsigmoid, float(act.a()), float(act.b())};
    case Activation::hard_swish:
      return PostOp{Eltwise::hardswish, 1.0F / 6, 0.5F};
    default:
      return std::nullopt;
  }
}

// Whether oneDNN's post-op may turn NaN into a number, or an infinity into NaN.
bool may_lose_nan(const Problem& p) {
  if (p.act == Activation::none || p.act == Activation::silu || p.act == Activation::gelu) return false;
  if (p.act == Activation::leaky_relu && p.act.first().a() != 0) return false;
  // NaN becomes 0 in an integer D, which is also what a clamp from 0 makes of it.
  return !(is_integer(p.type_d) && p.act.profile().is_clamp && p.act.profile().low == 0);
}

// Whether the module can apply the activation itself, in a pass over D that keeps NaN.
bool is_clamped_apart(const Problem& p) { return may_lose_nan(p) && p.act.profile().is_clamp && !is_integer(p.type_d); }

std::array<int32_t, 2> bounds_of(const Problem& p) {
  std::array<int32_t, 2> bounds{};
  store_part(stored_as(p.type_d), bounds.data(), 0, p.act.profile().low);
  store_part(stored_as(p.type_d), &bounds[1], 0, p.act.profile().high);
  return bounds;
}

Operand runs_of(const Tensor& tensor) {
  std::vector<Dim> dims = tensor.runs();
  if (dims.empty() || dims.back().stride != 1) dims.push_back({1, 1});
  Operand runs{element_of(tensor.type).value(), int(dims.size()), {}, {}};
  for (size_t i = 0; i < dims.size(); ++i) runs.sizes.at(i) = dims[i].extent, runs.strides[i] = dims[i].stride;
  return runs;
}

bool applies(const Problem& p) {
  if (!element_of(p.type_a) || !element_of(p.type_b) || !element_of(p.type_d) || p.terms() == 0) return false;
  if (p.scale || p.has_side_outputs() || p.has_zero_points() || p.zero_d != 0 || p.out_scale != 1) return false;
  if (tensor_of(p, uid::d).elements() == 0 || !post_op_of(p.act)) return false;
  if (!p.is_conv()) return true;
  return !p.conv.flip && !p.conv.crops() && interleave(p.conv.layout) == 1 &&
         (p.conv.dir == Direction::fprop || !p.changes_sums());
}

Role role_of(int64_t id) { return id == uid::a ? Role::a : id == uid::b ? Role::b : Role::d; }

class OnednnKernel final : public Kernel {
 public:
  OnednnKernel(const Module& module, const Request& request, std::string format)
      : module_(module), request_(request), format_(std::move(format)), primitive_(nullptr, module.destroy) {
    onednn.use();
    Message message{};
    primitive_.reset(module.create(request, sizes_, message));
    if (!primitive_) fail(Status::unsupported, "oneDNN: {}", message.data());
  }

  size_t workspace_size() const override { return sizes_.workspace; }
  std::string constant_format() const override { return format_; }
  size_t constant_size(int64_t id) const override { return id > uid::d ? 0 : sizes_.packed.at(size_t(role_of(id))); }
  bool has_own_threads() const override { return true; }
  void wake_threads() const override {
    onednn.use();
    module_.wake_threads(request_.threads);
  }

  void pack_constant(int64_t id, const void* given, void* packed) const override {
    onednn.use();
    if (Message message{}; !module_.pack(primitive_.get(), role_of(id), given, packed, message))
      fail(Status::device_error, "oneDNN: {}", message.data());
  }

  void run(const Launch& launch) const override {
    onednn.use();
    const auto tensor = [&](int64_t id) { return launch.tensors[id].pointer(); };
    const Arguments arguments{tensor(uid::a), tensor(uid::b),    tensor(uid::c),
                              tensor(uid::d), tensor(uid::bias), launch.workspace.pointer()};
    if (Message message{}; !module_.run(primitive_.get(), arguments, message))
      fail(Status::device_error, "oneDNN: {}", message.data());
  }

  // A product's only choice is the layout of a constant B, which is packed beforehand in any case.
  std::vector<std::shared_ptr<const Kernel>> in_own_layouts() const override {
    std::vector<std::shared_ptr<const Kernel>> variants;
    if (request_.kind == Kind::matmul) return variants;
    for (const bool blocked : {false, true}) {
      Request request = request_;
      request.blocked = blocked;
      request.resident = true;
      try {
        variants.push_back(std::make_shared<OnednnKernel>(module_, request, format_));
      } catch (const Error& error) {
        if (error.code() != Status::unsupported) throw;
      }
    }
    return variants;
  }

 private:
  const Module& module_;
  const Request request_;
  const std::string format_;
  Sizes sizes_{};
  std::unique_ptr<void, void (*)(void*)> primitive_;
};

class OnednnFamily final : public Family {
 public:
  OnednnFamily(const Module& module, const Problem& p, int threads)
      : module_(module),
        flops_(p.flops()),
        may_lose_nan_(may_lose_nan(p)),
        problem_digest_(digest_of(canonical_text(p))),
        space_({{"layout", p.is_conv() || p.const_b ? std::vector<int64_t>{0, 1} : std::vector<int64_t>{0}, kLayouts},
                {"clamp", {0, may_lose_nan(p) ? 1 : 0}, kClamps, Knob::unless_first}}) {
    Spatial gaps = p.conv.dilation;
    for (int64_t& gap : gaps) --gap;
    request_ = {p.is_conv() ? static_cast<Kind>(p.conv.dir) : Kind::matmul,
                operand_of(p, uid::a),
                operand_of(p, uid::b),
                operand_of(p, uid::d),
                p.conv.stride,
                gaps,
                p.conv.pad,
                p.conv.pad_end,
                float(p.alpha.real()),
                float(p.beta.real()),
                p.bias,
                p.const_b,
                post_op_of(p.act).value(),
                is_clamped_apart(p) ? runs_of(tensor_of(p, uid::d)) : Operand{},
                bounds_of(p),
                false,
                false,
                threads};
  }

  const KnobSpace& space() const override { return space_; }
  Notes notes(const Config& config) const override { return config[1] == 1 ? kLosesNan : 0; }
  Notes possible_notes() const override { return may_lose_nan_ ? kLosesNan : 0; }

  // There is no model of oneDNN. This one is so gloomy that it is chosen untimed only where nothing else is permitted.
  std::optional<double> estimate(const Config& config, bool /*cold_constants*/) const override {
    if (config[1] == 0 && may_lose_nan_ && request_.clamped.rank == 0) return std::nullopt;
    return (1 + flops_ / 1e8) * (config[0] == 0 ? 1 : 1.01) * (config[1] == 1 ? 1 : 1.02);
  }

  std::unique_ptr<Kernel> build(const Config& config) const override {
    Request request = request_;
    request.blocked = config[0] == 1;
    if (config[1] == 1) request.clamped = {};
    return std::make_unique<OnednnKernel>(module_, request, constant_format(config));
  }

  // oneDNN lays out a constant as it sees fit for each problem, so no other size can count on that.
  std::string constant_format(const Config& config) const override {
    return request_.const_b ? fmt::format("onednn-{}-{}", kLayouts.at(config[0]), problem_digest_)
                            : std::string(kPlainFormat);
  }

 private:
  static constexpr std::array<std::string_view, 2> kLayouts{"plain", "blocked"}, kClamps{"hone", "fused"};

  const Module& module_;
  const double flops_;
  const bool may_lose_nan_;
  const std::string problem_digest_;
  const KnobSpace space_;
  Request request_{};
};

class OnednnEngine final : public Engine {
 public:
  explicit OnednnEngine(int threads)
      : module_(load_module()),
        threads_(threads),
        info_{.name = "onednn",
              .summary = fmt::format("oneDNN {}", module_.version()),
              .version = module_.version(),
              .vendor = true} {}

  const EngineInfo& info() const override { return info_; }
  std::unique_ptr<Family> family(const Problem& problem) const override {
    return problem.is_plain_product() && applies(problem) ? std::make_unique<OnednnFamily>(module_, problem, threads_)
                                                          : nullptr;
  }

 private:
  const Module& module_;
  const int threads_;
  const EngineInfo info_;
};

}  // namespace

std::unique_ptr<Engine> load_engine(int threads) { return std::make_unique<OnednnEngine>(threads); }

}  // namespace hone::impl::onednn
