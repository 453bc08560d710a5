#include "tools/kernel_tuner/kernel/sources.h"

#include <algorithm>
#include <cctype>

#include "base/digest.h"
#include "base/fail.h"
#include "base/files.h"
#include "base/lines.h"
#include "base/words.h"
#include "plan/custom/dependencies.h"
#include "tools/kernel_tuner/kernel/toolchain.h"

namespace hone::impl {
namespace {

// The file's text, behind a line that names it for the compiler's messages.
std::string read_source(const KernelSource& kernel) {
  std::string name = printable(kernel.file.filename().string(), SIZE_MAX);
  std::erase_if(name, [](char c) { return c == '"' || c == '\\'; });
  return at_place(kernel.place + ".KernelFile", [&] {
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(kernel.file, ignored))
      invalid("there is no file {}", printable(kernel.file.string(), 400));
    return fmt::format("#line 1 \"{}\"\n{}\n", name, plain_text(read_text_file(open_file(kernel.file), kernel.file)));
  });
}

// A backslash, its trigraph or an open comment would take the next line with it. An empty comment ends all three.
std::string definition(std::string_view name, std::string_view body) {
  const std::string line = fmt::format("#define {} {}", name, body);
  const bool may_go_on = line.find('\\') != std::string::npos || line.find("?/") != std::string::npos ||
                         line.find("/*") != std::string::npos;
  return line + (may_go_on ? " /**/\n" : "\n");
}

// CUDA's `#pragma unroll` expands no macros, so Kernel Tuner makes constants of the knobs that have such a name.
bool is_unroll_factor(const KernelSource& kernel, const Dimension& knob) {
  return kernel.language == Language::cuda && knob.name.find("loop_unroll_factor") != std::string::npos;
}

// Runs of letters, digits and underscores, and each other character by itself.
std::vector<std::string> tokens_in(std::string_view text) {
  const auto in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::vector<std::string> tokens;
  for (size_t i = 0; i < text.size(); ++i) {
    if (i == 0 || !in_word(text[i]) || !in_word(text[i - 1])) tokens.emplace_back();
    tokens.back() += text[i];
  }
  return tokens;
}

std::string without_unroll_pragmas(const std::string& text, const std::string& factor) {
  const std::vector<std::string> pragma{"#", "pragma", "unroll", factor};
  std::string kept;
  for (const std::string& line : split(text, '\n')) {
    std::vector<std::string> tokens = tokens_in(line);
    std::erase_if(tokens, [](const std::string& token) { return trimmed(token).empty(); });
    tokens.resize(pragma.size());
    kept += (tokens == pragma ? "" : line) + '\n';
  }
  return kept;
}

}  // namespace

std::string macros_of(const Space& space, const Point& point) {
  std::string text;
  for (size_t i = 0; i < point.size(); ++i)
    text += definition(space.dimensions()[i].name, text_of(space.value(point, i)));
  return text;
}

SourceText::SourceText(const KernelSource& kernel, const Space& space)
    : kernel_(kernel), space_(space), text_(read_source(kernel)) {}

std::string SourceText::definitions(const Point& point) const {
  const std::vector<Dimension>& knobs = space_.dimensions();
  std::string text;
  for (size_t i = 0; i < point.size(); ++i) {
    const std::string value = text_of(space_.value(point, i));
    text += is_unroll_factor(kernel_, knobs[i]) ? fmt::format("constexpr int {} = {};\n", knobs[i].name, value)
                                                : definition(knobs[i].name, value);
  }
  const auto add = [&](const std::string& name, size_t value) {
    if (std::ranges::count(knobs, name, &Dimension::name) == 0) text += definition(name, std::to_string(value));
  };
  if (!runs_on_host(kernel_.language)) {
    const WorkSize groups = groups_of(kernel_, point), local = local_size_of(kernel_, point);
    for (size_t i = 0; i < groups.size(); ++i) {
      add(fmt::format("grid_size_{}", "xyz"[i]), groups[i]);
      add(fmt::format("block_size_{}", "xyz"[i]), local[i]);
    }
  }
  add("kernel_tuner", 1);
  return text;
}

std::string SourceText::unit(const Point& point) const {
  std::string text = text_;
  for (size_t i = 0; i < point.size(); ++i) {
    // A factor of 0 leaves the unrolling to the compiler.
    if (const Dimension& knob = space_.dimensions()[i];
        is_unroll_factor(kernel_, knob) && text_of(space_.value(point, i)) == "0")
      text = without_unroll_pragmas(text, knob.name);
  }
  return definitions(point) + text;
}

std::string SourceText::header(const Point& point) const {
  const bool needs_only_knobs = runs_on_host(kernel_.language) && text_.find("kernel_tuner") == std::string::npos;
  return needs_only_knobs ? macros_of(space_, point) : definitions(point);
}

std::string SourceText::name(const Point& point) const {
  const std::vector<Dimension>& knobs = space_.dimensions();
  std::string name;
  for (const std::string& token : tokens_in(kernel_.name)) {
    const auto knob = std::ranges::find(knobs, token, &Dimension::name);
    name += knob == knobs.end() ? token : text_of(space_.value(point, knob - knobs.begin()));
  }
  return name;
}

std::vector<std::string> SourceText::options(const Point& point) const {
  std::vector<std::string> words;
  for (const std::string& given : kernel_.options) {
    std::string word = given;
    for (size_t i = 0; i < point.size(); ++i) {
      const std::string mark = '{' + space_.dimensions()[i].name + '}', value = text_of(space_.value(point, i));
      for (size_t at = 0; (at = word.find(mark, at)) != std::string::npos; at += value.size())
        word.replace(at, mark.size(), value);
    }
    std::ranges::move(word == given ? std::vector{word} : split(word, ' '), std::back_inserter(words));
  }
  std::erase(words, "");
  return words;
}

std::string family_of(const KernelSource& kernel) { return kernel.name + ' ' + digest_of(read_source(kernel)); }

std::string digest_of(const Specification& specification) {
  std::string all = specification.essence + digest_of(read_source(specification.kernel));
  if (specification.reference) all += digest_of(read_source(specification.reference->kernel));
  for (const std::filesystem::path& file : specification.data_files()) all += digest_of_file(file);
  return digest_of(all);
}

}  // namespace hone::impl
