// How a kernel is built and launched.
#include <algorithm>

#include "base/fail.h"
#include "tools/kernel_tuner/t1/sections.h"

namespace hone::impl::t1 {
namespace {

constexpr std::array<std::string_view, 3> kAxisNames{"X", "Y", "Z"};

Language read_language(const Field& field) {
  const std::string text = lower_case(field.string());
  return text == "cpp" || text == "cxx" ? Language::cpp : static_cast<Language>(field.choice(kLanguageNames));
}

// It may be qualified, or have a template's arguments.
std::string read_name(const Field& field) {
  std::string name = field.string();
  const auto fits = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_:<>,* ").find(char(c)) != std::string::npos;
  };
  if (name.empty() || !std::ranges::all_of(name, fits))
    field.refuse(fmt::format("'{}' cannot be a function's name", printable(name)));
  return name;
}

// KTT lists a template's arguments apart from its name.
std::string read_template_arguments(const Field& section, Language language) {
  std::vector<std::string> types;
  for (const Field& each : section.items_of("KernelTypeNames")) {
    if (language != Language::cpp && language != Language::cuda) each.refuse("only C++ and CUDA have templates");
    types.push_back(read_name(each));
  }
  return types.empty() ? "" : fmt::format("<{}>", fmt::join(types, ", "));
}

// Drivers do not run in the specification's folder, so include folders are made absolute.
void read_options(const Field& list, const std::filesystem::path& folder, KernelSource& kernel) {
  const std::vector<Field> words = list.items();
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string word = words[i].string();
    if (!word.starts_with("-I")) {
      if (!word.empty()) kernel.options.push_back(word);
    } else if (word != "-I") {
      kernel.include_folders.push_back(folder / trimmed(std::string_view(word).substr(2)));
    } else {
      if (++i == words.size()) words.back().refuse("a folder must follow -I");
      kernel.include_folders.push_back(folder / words[i].string());
    }
  }
}

// Kernel Tuner's files state the grid by ProblemSize and GridDiv, and their GlobalSize is not to be trusted.
std::vector<Axis> read_axes(const Field& section, Language language, Setting& setting) {
  const auto divisors_of = [&](std::string_view axis) { return section.items_of(fmt::format("GridDiv{}", axis)); };
  const auto has_key = [&](std::string_view axis) { return section.find(fmt::format("GridDiv{}", axis)).has_value(); };
  const bool by_problem = section.find("ProblemSize")
                              ? std::ranges::any_of(kAxisNames, has_key) || !section.find("GlobalSize")
                              : std::ranges::any_of(kAxisNames, [&](auto axis) { return !divisors_of(axis).empty(); });
  const Field locals = section.at("LocalSize"), globals = section.at(by_problem ? "ProblemSize" : "GlobalSize");
  const auto by_axis = [](const Field& sizes) {
    sizes.expect_keys({"X", "Y", "Z"});
    return std::vector<std::optional<Field>>{sizes.at("X"), sizes.find("Y"), sizes.find("Z")};
  };
  std::vector<std::optional<Field>> extents = by_problem ? std::vector<std::optional<Field>>() : by_axis(globals);
  if (by_problem)
    std::ranges::copy(globals.is_array() ? globals.items() : std::vector{globals}, std::back_inserter(extents));
  if (extents.empty() || extents.size() > kAxisNames.size()) globals.refuse("expected one to three sizes");
  extents.resize(kAxisNames.size());
  const std::optional<Field> unit = section.find("GlobalSizeType");
  const bool counts_groups = unit ? unit->choice<int>({"OpenCL", "CUDA", "Vulkan"}) != 0 : language == Language::cuda;
  const auto size_or_one = [&](const std::optional<Field>& size) {
    return size ? setting.varying(*size) : Expression("1", {}, section.path());
  };
  std::vector<Axis> axes;
  size_t rank = 0;
  for (const std::optional<Field>& local : by_axis(locals)) {
    const size_t i = axes.size();
    Axis axis{size_or_one(extents[i]), {}, size_or_one(local)};
    for (const Field& each : divisors_of(kAxisNames[i])) axis.divisors.push_back(setting.varying(each));
    if (axis.divisors.empty() && (by_problem || !counts_groups)) axis.divisors = {axis.local};
    axes.push_back(axis);
    if (local || extents[i]) rank = axes.size();
  }
  axes.erase(axes.begin() + std::ptrdiff_t(rank), axes.end());
  return axes;
}

}  // namespace

KernelSource read_kernel(const Field& section, Setting& setting, const KernelSource* tuned) {
  const auto inherits = [&](std::string_view key) { return tuned != nullptr && !section.find(key); };
  KernelSource kernel{section.path(), inherits("Language") ? tuned->language : read_language(section.at("Language")),
                      read_name(section.at("KernelName")),
                      inherits("KernelFile") ? tuned->file : setting.folder / section.at("KernelFile").string()};
  // Kernel Tuner calls both languages C.
  const std::filesystem::path ending = kernel.file.extension();
  if (kernel.language == Language::c && (ending == ".cc" || ending == ".cpp" || ending == ".cxx"))
    kernel.language = Language::cpp;
  kernel.name += read_template_arguments(section, kernel.language);
  if (inherits("CompilerOptions") && kernel.language == tuned->language) {
    kernel.options = tuned->options;
    kernel.include_folders = tuned->include_folders;
  } else if (const std::optional<Field> options = section.find("CompilerOptions")) {
    read_options(*options, setting.folder, kernel);
  }
  kernel.include_folders.insert(kernel.include_folders.begin(), kernel.file.parent_path());
  if (runs_on_host(kernel.language)) return kernel;
  kernel.axes = read_axes(section, kernel.language, setting);
  if (const std::optional<Field> bytes = section.find("SharedMemory")) kernel.shared_bytes = setting.varying(*bytes);
  return kernel;
}

}  // namespace hone::impl::t1
