// Arguments and ReferenceArguments.
#include <algorithm>

#include "base/fail.h"
#include "tools/kernel_tuner/kernel/data_file.h"
#include "tools/kernel_tuner/t1/sections.h"

namespace hone::impl::t1 {
namespace {

// Far beyond any memory, and far from overflowing.
constexpr int64_t kMostBytes = int64_t{1} << 48;

ElementType read_type(const Field& entry) {
  const Field name = entry.at("Type");
  ElementType type = at_place(name.path(), [text = name.string()] { return element_type_named(text); });
  if (type.part_name != "custom") return type;
  type.parts = entry.at("TypeSize").whole(1);
  if (type.parts > INT32_MAX) entry.at("TypeSize").refuse("this is too large");
  return type;
}

Fill::Kind read_fill_kind(const Field& entry) {
  const std::optional<Field> field = entry.find("FillType");
  if (!field) return Fill::constant;
  const int kind = field->choice<int>({"Constant", "Random", "Generator", "BinaryRaw", "Script", "BinaryHDF"});
  if (kind > Fill::file)
    field->refuse("hone runs no scripts and reads no HDF; write the values to a file, as BinaryRaw");
  return static_cast<Fill::Kind>(kind);
}

// Unless they name a seed, random arguments differ by their `position`.
Fill read_fill(const Field& entry, const ElementType& type, size_t position, Setting& setting) {
  Fill fill{entry.path(), read_fill_kind(entry)};
  if (fill.kind == Fill::generator || fill.kind == Fill::file) {
    const Field source = entry.at("DataSource");
    fill.place = source.path();
    if (fill.kind == Fill::generator) fill.formula = setting.fixed(source, true);
    if (fill.kind == Fill::file) fill.path = setting.folder / source.string();
    return fill;
  }
  const std::optional<Field> value = entry.find("FillValue"), seed = entry.find("RandomSeed");
  fill.assumed = !value && !entry.find("FillType");
  fill.seed = seed ? seed->whole(INT64_MIN) : INT64_MAX - position;
  if (!value) return fill;
  fill.place = value->path();
  const std::optional<Object> computed = value->is_string() ? std::optional(setting.constant(*value)) : std::nullopt;
  fill.value = computed ? at_place(fill.place, [&] { return computed->number(); }) : value->number();
  // Random integers stay below their bound.
  std::array<std::byte, sizeof(double)> trial{};
  const bool bounds = fill.kind == Fill::random && fill.value > 0;
  at_place(fill.place, [&] { type.store(trial.data(), 0, fill.value - (bounds ? 1 : 0)); });
  return fill;
}

size_t elements_in_file(const Fill& fill, const Argument& argument) {
  return at_place(fill.place, [&] { return count_in_data_file(fill.path, argument.type); });
}

void require_whole_file(const Fill& fill, const Argument& argument) {
  if (fill.kind != Fill::file || elements_in_file(fill, argument) == argument.count) return;
  invalid("{}: the file has {} elements of {} bytes, and {} has {}", fill.place, elements_in_file(fill, argument),
          argument.type.bytes(), argument.name, argument.count);
}

size_t read_count(const Field& entry, const Argument& argument, Setting& setting) {
  if (!entry.find("Size") && argument.fill.kind == Fill::file)
    return std::max<size_t>(elements_in_file(argument.fill, argument), 1);
  if (!entry.find("Size") && argument.memory == Argument::symbol) return 1;
  const Field size = entry.at("Size");
  const int64_t count = at_place(size.path(), [value = setting.constant(size)] { return value.whole(); });
  if (count < 1) size.refuse(fmt::format("expected 1 element or more, not {}", count));
  if (size_t(count) > kMostBytes / argument.type.bytes()) size.refuse(fmt::format("{} elements are too many", count));
  return count;
}

std::optional<bool> marked_as_output(const Field& entry) {
  const std::optional<Field> mark = entry.find("Output");
  return mark ? std::optional(mark->number() != 0) : std::nullopt;
}

Argument::Access read_access(const Field& entry) {
  const std::optional<Field> field = entry.find("AccessType");
  if (!field) return Argument::read_write;
  const auto access = field->choice<Argument::Access>({"ReadOnly", "WriteOnly", "ReadWrite"});
  return access == Argument::read_only && marked_as_output(entry) == true ? Argument::read_write : access;
}

Argument read_argument(const Field& entry, size_t position, Language language, Setting& setting) {
  entry.expect_keys({"Name", "Type", "TypeSize", "MemoryType", "MemType", "AccessType", "Output", "Size", "FillType",
                     "FillValue", "DataSource", "RandomSeed"});
  const std::optional<Field> name = entry.find("Name"), space = entry.find("MemType");
  Argument argument{entry.path(), name ? printable(name->string(), SIZE_MAX) : fmt::format("argument {}", position),
                    read_type(entry),
                    entry.at("MemoryType").choice<Argument::Memory>({"Scalar", "Vector", "Local", "Symbol"})};
  if (argument.memory == Argument::local) {
    if (runs_on_host(language)) entry.at("MemoryType").refuse("only OpenCL and CUDA have local memory");
    argument.local_count = setting.varying(entry.at("Size"));
    return argument;
  }
  if (argument.memory == Argument::scalar && runs_on_host(language) && argument.type.parts > 1)
    entry.at("Type").refuse("a kernel in C or C++ takes such a type only as a Vector");
  argument.fill = read_fill(entry, argument.type, position, setting);
  if (argument.in_device_memory()) argument.count = read_count(entry, argument, setting);
  if (argument.memory == Argument::vector) argument.access = read_access(entry);
  require_whole_file(argument.fill, argument);
  argument.fills_symbol = argument.memory == Argument::symbol || (space && space->string() == "Constant");
  if (argument.fills_symbol && language == Language::cuda) entry.at("Name");
  return argument;
}

Tolerance read_tolerance(const Field& entry, Tolerance tolerance) {
  constexpr double kUsualThreshold = 1e-4;
  const std::optional<Field> method = entry.find("ValidationMethod"), threshold = entry.find("ValidationThreshold");
  if ((method || threshold) && tolerance.method == Tolerance::usual) tolerance = {Tolerance::each, kUsualThreshold};
  if (method) {
    tolerance.method = method->choice<Tolerance::Method>(
        {"AbsoluteDifference", "SideBySideComparison", "SideBySideRelativeComparison"});
  }
  if (threshold) tolerance.threshold = double(threshold->number());
  if (threshold && tolerance.threshold < 0) threshold->refuse("this is negative");
  return tolerance;
}

size_t read_target(const Field& field, std::span<const Argument> arguments) {
  const auto found = std::ranges::find(arguments, field.string(), &Argument::name);
  if (found == arguments.end()) {
    std::vector<std::string_view> names;
    for (const Argument& each : arguments) names.push_back(each.name);
    field.refuse(
        fmt::format("there is no argument '{}'; {}", printable(field.string()), suggestion(field.string(), names)));
  }
  if (found->access == Argument::read_only) field.refuse(found->name + " is no Vector that the kernel may write");
  return found - arguments.begin();
}

}  // namespace

std::vector<Argument> read_arguments(const Field& section, Language language, Setting& setting) {
  std::vector<Argument> arguments;
  for (const Field& entry : section.items_of("Arguments")) {
    Argument argument = read_argument(entry, arguments.size(), language, setting);
    // On zeros, almost any kernel agrees with any other. But ReferenceArguments were computed from T1's default
    // fill, which is zeros.
    Fill& fill = argument.fill;
    fill.assumed = fill.assumed && argument.in_device_memory() && argument.access != Argument::write_only &&
                   section.items_of("ReferenceArguments").empty();
    if (fill.assumed) fill.kind = Fill::random;
    if (std::ranges::count(arguments, argument.name, &Argument::name) > 0)
      entry.refuse(fmt::format("two arguments are named '{}'", argument.name));
    arguments.push_back(argument);
  }
  return arguments;
}

std::vector<Expectation> read_expectations(const Field& section, std::span<const Argument> arguments,
                                           bool has_reference, Setting& setting) {
  const Tolerance tolerance = read_tolerance(section, {});
  std::vector<Expectation> all;
  const auto is_expected = [&](size_t argument) {
    return std::ranges::count(all, argument, &Expectation::argument) > 0;
  };
  for (const Field& entry : section.items_of("ReferenceArguments")) {
    entry.expect_keys({"Name", "TargetName", "FillType", "FillValue", "DataSource", "RandomSeed", "ValidationMethod",
                       "ValidationThreshold"});
    const size_t target = read_target(entry.at("TargetName"), arguments);
    if (is_expected(target)) entry.at("TargetName").refuse(arguments[target].name + " has a reference already");
    entry.at("FillType");
    const Fill fill = read_fill(entry, arguments[target].type, target, setting);
    require_whole_file(fill, arguments[target]);
    all.push_back({target, read_tolerance(entry, tolerance), fill});
  }
  // Where some arguments are marked as outputs, the others are scratch memory.
  const std::vector<Field> entries = section.items_of("Arguments");
  const bool any_marked =
      std::ranges::any_of(entries, [](const Field& each) { return marked_as_output(each) == true; });
  for (size_t i = 0; has_reference && i < arguments.size(); ++i) {
    if (arguments[i].access != Argument::read_only && marked_as_output(entries[i]).value_or(!any_marked) &&
        !is_expected(i))
      all.push_back({i, tolerance});
  }
  return all;
}

}  // namespace hone::impl::t1
