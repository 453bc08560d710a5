#include "tools/kernel_tuner/kernel/parameter_types.h"

#include <fmt/format.h>

namespace hone::impl {
namespace {

// Knobs are macros and may have any name, so every name here has a prefix.
constexpr std::string_view kCheckTemplates = R"(
template <int, class, class> struct hone_check {};
template <int hone_i, class hone_t> struct hone_check<hone_i, hone_t*, int> : hone_check<hone_i, hone_t, int> {};
template <int hone_i, class hone_t> struct hone_check<hone_i, const hone_t, int> : hone_check<hone_i, hone_t, int> {};
template <int hone_i, class hone_t, unsigned long hone_n>
struct hone_check<hone_i, hone_t[hone_n], int> : hone_check<hone_i, hone_t, int> {};
template <int hone_i, class hone_t, unsigned long hone_n>
struct hone_check<hone_i, const hone_t[hone_n], int> : hone_check<hone_i, hone_t, int> {};
#if __cplusplus >= 201103L
)";

}  // namespace

bool fits(const Argument& argument, const NumberType& declared) {
  const ElementType& type = argument.type;
  if (type.part_name == "custom" || argument.memory == Argument::local) return true;
  if (declared.bytes == 1 && argument.in_device_memory()) return true;
  if (type.part_name == "bfloat16" && declared.real) return false;
  return declared.bytes == type.part_bytes &&
         (declared.real == (type.kind == ElementType::real) || declared.bytes == 2);
}

std::string type_mismatch(const Argument& argument, const NumberType& declared) {
  return fmt::format("{} has the Type {}, and the kernel declares it with {}", argument.name, argument.type.part_name,
                     declared.name);
}

std::string cpp_type_checks(std::span<const Argument* const> arguments) {
  std::string text(kCheckTemplates);
  for (size_t i = 0; i < arguments.size(); ++i) {
    for (const NumberType& declared : kNumberTypes) {
      if (fits(*arguments[i], declared)) continue;
      std::string message = fmt::format("{}: {}", arguments[i]->place, type_mismatch(*arguments[i], declared));
      std::erase_if(message, [](char c) { return c == '"' || c == '\\' || c == '?'; });
      for (const std::string_view sign : {"", "unsigned "}) {
        if (declared.real && !sign.empty()) continue;
        text += fmt::format(
            "template <class hone_t> struct hone_check<{}, {}{}, hone_t> {{ static_assert(!sizeof(hone_t), \"{}\"); "
            "}};\n",
            i, sign, declared.name, message);
      }
    }
  }
  return text + "#endif\n";
}

}  // namespace hone::impl
