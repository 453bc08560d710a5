#include "tools/kernel_tuner/kernel/host_entry.h"

#include <algorithm>

#include "base/fail.h"
#include "tools/kernel_tuner/kernel/parameter_types.h"

namespace hone::impl {
namespace {

constexpr std::string_view kEntryPlace = "\n#line 1 \"the call that hone makes from Arguments\"\n";

// A pointer converts to whatever the kernel declares, as its elements may be vectors, rows or structures there.
constexpr std::string_view kCppPrologue = R"(
template <int hone_i> struct hone_pointer {
  explicit hone_pointer(void* hone_given) : hone_data(hone_given) {}
  template <class hone_t> operator hone_t*() const {
    (void)sizeof(hone_check<hone_i, hone_t, int>);
    return static_cast<hone_t*>(hone_data);
  }
  void* hone_data;
};
extern "C")";

// For the same reason, a pointer to another type is only a warning in C. A pointer in place of a number never is right.
constexpr std::string_view kCPrologue = R"(
#pragma GCC diagnostic warning "-Wincompatible-pointer-types"
#pragma GCC diagnostic ignored "-Wpointer-sign"
#pragma GCC diagnostic error "-Wint-conversion"
)";

constexpr std::string_view kEntryHead = R"(
__attribute__((visibility("default"))) void hone_entry(void* const* hone_arguments);
void hone_entry(void* const* hone_arguments) {
  (void)hone_arguments;
)";

std::vector<const Argument*> passed_on_host(const Order& order) {
  std::vector<const Argument*> passed;
  for (const Operand& operand : order.operands) {
    const Argument& argument = operand.argument;
    if (argument.memory == Argument::scalar && argument.type.parts > 1)
      invalid("{}: C takes a scalar only of a plain type", argument.place);
    if (argument.memory != Argument::local) passed.push_back(&argument);
  }
  return passed;
}

// One line. `conversion` gives the type to which the pointer of an argument is cast.
std::string kernel_call(const Order& order, const std::function<std::string(size_t)>& conversion) {
  std::vector<std::string> values;
  for (const Argument* argument : passed_on_host(order)) {
    const size_t i = values.size();
    values.push_back(argument->in_device_memory()
                         ? fmt::format("({})hone_arguments[{}]", conversion(i), i)
                         : fmt::format("*(const {}*)hone_arguments[{}]", argument->type.c_name, i));
  }
  // Within brackets, a name that is not declared is an error in C too.
  return fmt::format("  ({})({});\n", order.name, fmt::join(values, ", "));
}

}  // namespace

std::string host_entry(const Order& order) {
  const std::vector<const Argument*> passed = passed_on_host(order);
  if (order.kernel.language == Language::cpp) {
    return fmt::format("{}{}{}{}{}}}\n", kEntryPlace, cpp_type_checks(passed), kCppPrologue, kEntryHead,
                       kernel_call(order, [](size_t i) { return fmt::format("hone_pointer<{}>", i); }));
  }
  // Not every compiler has a type for a half.
  const auto typed = [&](size_t i) {
    return fmt::format("{}*", passed[i]->type.part_name == "half" ? "short" : passed[i]->type.c_name);
  };
  return fmt::format("{}{}{}{}}}\n", kEntryPlace, kCPrologue, kEntryHead, kernel_call(order, typed));
}

// C cannot name a parameter's type. So each pointer is passed as each type in turn, a call to a line, and the line on
// which the compiler has nothing to say has the type that the kernel declares.
void require_pointer_types(const Order& order, const std::string& warnings,
                           const std::function<std::string(const std::string&)>& warnings_on) {
  if (order.kernel.language != Language::c || warnings.find("incompatible-pointer-types") == std::string::npos) return;
  const std::vector<const Argument*> passed = passed_on_host(order);
  const auto place = [](size_t i, const NumberType& type) { return fmt::format("hone probe {} of {}", i, type.name); };
  std::string probe = fmt::format("\n{}{}", kCPrologue, kEntryHead);
  for (size_t i = 0; i < passed.size(); ++i) {
    for (const NumberType& type : kNumberTypes) {
      probe += fmt::format("#line 1 \"{}\"\n", place(i, type));
      for (const std::string_view pointer : {"*", "(*)[]"})
        probe += kernel_call(
            order, [&](size_t each) { return each == i ? fmt::format("{}{}", type.name, pointer) : "void*"; });
    }
  }
  const std::string said = warnings_on(probe + "}\n");
  for (size_t i = 0; i < passed.size(); ++i) {
    std::vector<NumberType> accepted;
    std::ranges::copy_if(kNumberTypes, std::back_inserter(accepted), [&](const NumberType& type) {
      return said.find(place(i, type) + ":1:") == std::string::npos ||
             said.find(place(i, type) + ":2:") == std::string::npos;
    });
    // A scalar, or a pointer to void, accepts them all.
    if (accepted.size() == 1 && !fits(*passed[i], accepted.front()))
      invalid("{}: {}", passed[i]->place, type_mismatch(*passed[i], accepted.front()));
  }
}

}  // namespace hone::impl
