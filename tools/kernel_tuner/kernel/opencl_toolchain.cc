// OpenCL. A kernel gets sub-buffers, so that guard zones lie round them.
#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "backends/opencl/opencl_device.h"
#include "backends/opencl/session.h"
#include "base/fail.h"
#include "base/words.h"
#include "tools/kernel_tuner/kernel/parameter_types.h"
#include "tools/kernel_tuner/kernel/subprocess.h"
#include "tools/kernel_tuner/kernel/system_compiler.h"
#include "tools/kernel_tuner/kernel/toolchain.h"

namespace hone::impl {
namespace {

// Each stands for its vectors too, and an integer type for its unsigned one.
constexpr auto kOpenclTypes = std::to_array<NumberType>({
    {"char", false, 1},
    {"short", false, 2},
    {"int", false, 4},
    {"long", false, 8},
    {"float", true, 4},
    {"half", true, 2},
    {"double", true, 8},
});

const NumberType* builtin_type(std::string_view name) {
  name = name.substr(0, name.find_last_not_of("0123456789") + 1);
  const auto* found = std::ranges::find(kOpenclTypes, name.substr(name.starts_with('u') ? 1 : 0), &NumberType::name);
  return found != kOpenclTypes.end() ? found : nullptr;
}

// A kernel whose required group size is 1 + the count of types up to and with the one that `alias` stands for, or 1.
std::string alias_probe(const std::string& alias) {
  std::string size = "1";
  for (size_t i = 0; i < kOpenclTypes.size(); ++i) {
    const NumberType& type = kOpenclTypes[i];
    // A device may lack halves and doubles.
    size += fmt::format("\n#if {}\n",
                        !type.real || type.bytes == 4 ? "1" : fmt::format("defined(cl_khr_fp{})", 8 * type.bytes));
    for (const std::string_view sign : {"", "u"}) {
      for (const std::string_view width : {"", "2", "3", "4", "8", "16"}) {
        if (!type.real || sign.empty())
          size += fmt::format(" + {} * __builtin_types_compatible_p({}, {}{}{})", i + 1, alias, sign, type.name, width);
      }
    }
    size += "\n#endif\n";
  }
  return fmt::format(
      "\nenum {{ hone_size = {} }};\n__kernel __attribute__((reqd_work_group_size(hone_size, 1, 1))) void hone_probe() "
      "{{}}\n",
      size);
}

class OpenclToolchain final : public Toolchain {
 public:
  explicit OpenclToolchain(const Device& device) : session_(opencl::session_of(device)), api_(session_.api) {}

  std::string version() const override { return session_.device_info<std::string>(CL_DEVICE_VERSION); }

  Launcher build(const Order& order) const override {
    const WorkSize local = local_size_of(order.kernel, order.point);
    WorkSize range = groups_of(order.kernel, order.point);
    for (size_t i = 0; i < range.size(); ++i) range[i] *= local[i];
    const ScratchFolder links;
    const std::string options = options_of(order, links);
    order.read = files_read_on_device(order, predefined_macros(options));
    const opencl::Compiled compiled = session_.compile(order.source, order.name, options);
    cl_kernel kernel = compiled.kernel.get();
    const auto declared = opencl::query<cl_uint>(api_.clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS);
    if (declared != order.operands.size())
      invalid("{} takes {} arguments, and Arguments lists {}", order.name, declared, order.operands.size());
    std::vector<opencl::Shared<cl_mem>> buffers;
    buffers.reserve(declared);
    for (cl_uint i = 0; i < declared; ++i) {
      const Argument& argument = order.operands[i].argument;
      const NumberType* type = declared_type(kernel, i, order, options);
      if (type != nullptr && !fits(argument, *type)) invalid("{}: {}", argument.place, type_mismatch(argument, *type));
      buffers.push_back(at_place(argument.place, [&] { return bind(kernel, i, order); }));
    }
    return [this, compiled, buffers, range, local, rank = cl_uint(order.kernel.axes.size())] {
      session_.enqueue(compiled.kernel.get(), range, local, nullptr, rank);
    };
  }

 private:
  // The driver takes them as one text. Not all heed quotes, so a folder with a blank in its path goes by a link.
  static std::string options_of(const Order& order, const ScratchFolder& links) {
    std::vector<std::string> words = order.options;
    words.emplace_back("-cl-kernel-arg-info");
    for (const std::filesystem::path& folder : order.kernel.include_folders) {
      const std::filesystem::path link = links.path() / std::to_string(words.size());
      const bool plain = as_word(folder.string()) == folder.string();
      if (!plain) std::filesystem::create_directory_symlink(folder, link);
      words.push_back("-I " + (plain ? folder : link).string());
    }
    return fmt::format("{}", fmt::join(words, " "));
  }

  // Those that the standard asks of every compiler, with the device's extensions.
  std::vector<std::string> predefined_macros(const std::string& options) const {
    const auto version_in = [](std::string_view text) {
      const size_t dot = text.find('.');
      return dot == 0 || dot >= text.size() - 1 ? 120 : (text[dot - 1] - '0') * 100 + (text[dot + 1] - '0') * 10;
    };
    const size_t standard = options.find("-cl-std=");
    std::vector<std::string> macros = split(session_.device_info<std::string>(CL_DEVICE_EXTENSIONS), ' ');
    std::erase(macros, "");
    macros.push_back(fmt::format("__OPENCL_VERSION__={}", version_in(version())));
    macros.push_back(fmt::format(
        "__OPENCL_C_VERSION__={}",
        version_in(standard == std::string::npos ? session_.device_info<std::string>(CL_DEVICE_OPENCL_C_VERSION)
                                                 : options.substr(standard))));
    for (const int each : {100, 110, 120, 200, 300})
      macros.push_back(fmt::format("CL_VERSION_{}_{}={}", each / 100, each / 10 % 10, each));
    if (session_.device_info<cl_bool>(CL_DEVICE_ENDIAN_LITTLE) != 0) macros.emplace_back("__ENDIAN_LITTLE__");
    if (session_.device_info<cl_bool>(CL_DEVICE_IMAGE_SUPPORT) != 0) macros.emplace_back("__IMAGE_SUPPORT__");
    if (options.find("-cl-fast-relaxed-math") != std::string::npos) macros.emplace_back("__FAST_RELAXED_MATH__");
    return macros;
  }

  // Null if it is no number, such as a structure, or if the driver does not say.
  const NumberType* declared_type(cl_kernel kernel, cl_uint index, const Order& order,
                                  const std::string& options) const {
    std::array<char, 256> text{};
    if (argument_info_(kernel, index, CL_KERNEL_ARG_TYPE_NAME, text.size() - 1, text.data(), nullptr) != CL_SUCCESS)
      return nullptr;
    const std::string name(trimmed(split(text.data(), '*').front()));
    if (const NumberType* type = builtin_type(name)) return type;
    // The driver gives a typedef's own name. Resolving it takes a build, so an answer that fits is not asked for again.
    const Argument& argument = order.operands[index].argument;
    const std::lock_guard lock(mutex_);
    if (const auto known = aliases_.find(name);
        known != aliases_.end() && (known->second == nullptr || fits(argument, *known->second)))
      return known->second;
    return aliases_[name] = resolved(name, order, options);
  }

  const NumberType* resolved(const std::string& alias, const Order& order, const std::string& options) const {
    try {
      const opencl::Compiled probe = session_.compile(order.source + alias_probe(alias), "hone_probe", options);
      const size_t size = session_.shape_of(probe.kernel.get(), "", {}).local[0];
      return size > 1 ? &kOpenclTypes.at(size - 2) : nullptr;
    } catch (const Error&) {  // The probe needs an extension of Clang's.
      return nullptr;
    }
  }

  // Returns the buffer that the kernel now depends on, if any.
  opencl::Shared<cl_mem> bind(cl_kernel kernel, cl_uint index, const Order& order) const {
    const auto& [argument, start, memory] = order.operands[index];
    const auto set = [&](size_t bytes, const void* value) {
      opencl::check(api_.clSetKernelArg(kernel, index, bytes, value), "clSetKernelArg");
    };
    if (!memory) {
      argument.memory == Argument::local ? set(std::max<size_t>(order.local_bytes(argument), 1), nullptr)
                                         : set(start.size(), start.data());
      return nullptr;
    }
    const cl_buffer_region region{memory->address().offset, start.size()};
    auto buffer = opencl::create("clCreateSubBuffer", api_.clReleaseMemObject, api_.clCreateSubBuffer,
                                 static_cast<cl_mem>(memory->address().data), cl_mem_flags{0},
                                 cl_buffer_create_type{CL_BUFFER_CREATE_TYPE_REGION}, &region);
    cl_mem handle = buffer.get();
    set(sizeof(cl_mem), &handle);
    return buffer;
  }

  const opencl::Session& session_;
  const opencl::Api& api_;
  decltype(&::clGetKernelArgInfo) argument_info_ =
      api_.library.function<decltype(::clGetKernelArgInfo)>("clGetKernelArgInfo");
  mutable std::mutex mutex_;
  mutable std::map<std::string, const NumberType*> aliases_;
};

}  // namespace

std::unique_ptr<Toolchain> opencl_toolchain(const Device& device) { return std::make_unique<OpenclToolchain>(device); }

size_t opencl_index_of(const Options& options, size_t platform, size_t device) {
  const opencl::Api api(options.opencl_library);
  const std::vector<cl_device_id> known = api.devices();
  const auto nth = [&]<class Id>(Id, size_t index, std::string_view what, auto list) {
    cl_uint count = 0;
    if (list(0U, nullptr, &count) != CL_SUCCESS || index >= count)
      invalid("there is no OpenCL {} number {}; they count from 0, and there are {}", what, index, count);
    std::vector<Id> ids(count);
    opencl::check(list(count, ids.data(), nullptr), "listing devices");
    return ids[index];
  };
  cl_platform_id owner = nth(cl_platform_id{}, platform, "platform", api.clGetPlatformIDs);
  cl_device_id wanted = nth(cl_device_id{}, device, "device",
                            [&](auto... rest) { return api.clGetDeviceIDs(owner, CL_DEVICE_TYPE_ALL, rest...); });
  return std::ranges::find(known, wanted) - known.begin();
}

}  // namespace hone::impl
