// CUDA, compiled by NVRTC. Local arguments add to the launch's shared memory, and symbols are no parameters.
#include "base/fail.h"
#include "tools/kernel_tuner/kernel/toolchain.h"

#ifdef HONE_WITH_CUDA
#include "backends/cuda/compiler.h"
#include "backends/cuda/cuda_device.h"
#include "backends/cuda/driver.h"
#include "tools/kernel_tuner/kernel/parameter_types.h"
#include "tools/kernel_tuner/kernel/system_compiler.h"

namespace hone::impl {
namespace {

// `hone_signature(kernel)` has a type that puts each of the kernel's parameters through `hone_check`.
constexpr std::string_view kSignatureTemplates = R"(
template <int, class...> struct hone_parameters {};
template <int hone_i, class hone_t, class... hone_rest>
struct hone_parameters<hone_i, hone_t, hone_rest...> : hone_check<hone_i, hone_t, int>,
                                                       hone_parameters<hone_i + 1, hone_rest...> {};
template <class... hone_t> __device__ hone_parameters<0, hone_t...> hone_signature(void (*)(hone_t...));
)";

bool is_cuda_parameter(const Argument& argument) {
  return argument.memory == Argument::scalar || argument.memory == Argument::vector;
}

// It follows the kernel's source, and does not compile if a parameter has numbers of another type than its argument.
std::string signature_check(const Order& order) {
  std::vector<const Argument*> passed;
  for (const Operand& operand : order.operands) {
    if (is_cuda_parameter(operand.argument)) passed.push_back(&operand.argument);
  }
  return fmt::format(
      "\n#if __cplusplus >= 201103L\n#line 1 \"the check of Arguments\"\n{}{}"
      "static_assert(sizeof(hone_signature({})) > 0, \"\");\n#endif\n",
      cpp_type_checks(passed), kSignatureTemplates, order.name);
}

class CudaToolchain final : public Toolchain {
 public:
  CudaToolchain(const Device& device, const std::string& libraries)
      : device_(device), driver_(cuda::driver_of(device)), compiler_(libraries, driver_.newest_toolkit()) {}

  std::string version() const override { return compiler_.version(); }

  Launcher build(const Order& order) const override {
    const WorkSize grid = groups_of(order.kernel, order.point), block = local_size_of(order.kernel, order.point);
    order.read = files_read_on_device(order, predefined_macros());
    const auto built =
        compiler_.compile(order.source + signature_check(order), order.name, driver_.capability(), options_of(order));
    const std::shared_ptr<CUfunc_st> function = driver_.load(built.cubin, built.symbol);
    size_t shared_bytes = order.kernel.shared_bytes ? order.kernel.shared_bytes->count(order.point, 0) : 0;
    std::vector<Bytes> values;
    for (const Operand& operand : order.operands) {
      const Argument& argument = operand.argument;
      shared_bytes += order.local_bytes(argument);
      if (argument.fills_symbol) at_place(argument.place, [&] { fill_symbol(function.get(), operand); });
      if (is_cuda_parameter(argument)) values.push_back(value_of(operand));
    }
    require_parameters(function.get(), order.name, values);
    if (shared_bytes > 0) {
      driver_.call(fmt::format("asking for {} bytes of shared memory", shared_bytes), driver_.api.cuFuncSetAttribute,
                   function.get(), CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                   int(std::min<size_t>(shared_bytes, INT32_MAX)));
    }
    return [this, function, grid, block, shared_bytes, values]() mutable {
      std::vector<void*> places(values.size());
      std::ranges::transform(values, places.begin(), [](Bytes& value) { return value.data(); });
      driver_.launch(function.get(), grid, block, shared_bytes, places.data(), nullptr);
    };
  }

 private:
  std::vector<std::string> predefined_macros() const {
    int major = 0, minor = 0;
    compiler_.nvrtcVersion(&major, &minor);
    return {"__CUDACC__", "__CUDACC_RTC__", fmt::format("__CUDA_ARCH__={}0", driver_.capability()),
            fmt::format("__CUDACC_VER_MAJOR__={}", major), fmt::format("__CUDACC_VER_MINOR__={}", minor)};
  }

  // NVRTC by itself finds none of its toolkit's headers, such as cuda_fp16.h.
  std::vector<std::string> options_of(const Order& order) const {
    std::vector<std::string> words = order.options_and_folders();
    const auto toolkit = std::filesystem::weakly_canonical(compiler_.library.path()).parent_path().parent_path();
    for (const auto& folder : {toolkit / "include", toolkit / "include/cccl"}) {
      if (std::filesystem::is_directory(folder)) words.push_back("-I" + folder.string());
    }
    return words;
  }

  // The driver would read as many bytes as the kernel declares, whatever it is given.
  void require_parameters(CUfunction function, const std::string& name, const std::vector<Bytes>& values) const {
    const auto sizes = driver_.parameter_sizes(function);
    if (!sizes) return;
    if (sizes->size() != values.size())
      invalid("{} takes {} arguments, and Arguments lists {}", name, sizes->size(), values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      if ((*sizes)[i] != values[i].size())
        invalid("parameter {} of {} has {} bytes, and its argument has {}", i + 1, name, (*sizes)[i], values[i].size());
    }
  }

  static Bytes value_of(const Operand& operand) {
    if (!operand.memory) return operand.start;
    const auto pointer = std::bit_cast<std::array<std::byte, sizeof(void*)>>(operand.memory->address().pointer());
    return {pointer.begin(), pointer.end()};
  }

  void fill_symbol(CUfunction function, const Operand& operand) const {
    const std::string& name = operand.argument.name;
    CUmodule module = nullptr;
    CUdeviceptr address = 0;
    size_t room = 0;
    driver_.call("cuFuncGetModule", driver_.api.cuFuncGetModule, &module, function);
    driver_.call("finding the variable " + name, driver_.api.cuModuleGetGlobal, &address, &room, module, name.c_str());
    if (room < operand.start.size())
      invalid("the variable {} has {} bytes, and the argument has {}", name, room, operand.start.size());
    device_.upload({std::bit_cast<void*>(address)}, operand.start.data(), operand.start.size());
  }

  const Device& device_;
  const cuda::Driver& driver_;
  const cuda::Compiler compiler_;
};

}  // namespace

std::unique_ptr<Toolchain> cuda_toolchain(const Device& device, const Options& options) {
  return std::make_unique<CudaToolchain>(device, options.cuda_libraries);
}

}  // namespace hone::impl

#else

std::unique_ptr<hone::impl::Toolchain> hone::impl::cuda_toolchain(const Device& /*device*/,
                                                                  const Options& /*options*/) {
  fail(Status::unsupported, "hone was built without CUDA");
}

#endif
