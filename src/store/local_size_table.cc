#include "store/local_size_table.h"

#include "base/fail.h"
#include "store/tables.h"

namespace hone::impl {
namespace {

std::string text_of(const LocalSizeChoice& choice) {
  return fmt::format("{};{}", fmt::join(choice.size, ";"), choice.tried);
}

}  // namespace

std::optional<LocalSizeChoice> local_size_choice(std::string_view text) {
  std::vector<size_t> numbers;
  for (const std::string& field : split(text, ';')) {
    const int64_t number = to_integer(field).value_or(-1);
    if (number < 0) return std::nullopt;
    numbers.push_back(number);
  }
  if (numbers.size() != 4) return std::nullopt;
  return LocalSizeChoice{{numbers[0], numbers[1], numbers[2]}, int64_t(numbers[3])};
}

std::optional<LocalSizeChoice> LocalSizeTable::find(const StageShape& stage) const {
  if (stage.id.empty()) return std::nullopt;
  const auto choice = local_size_choice(store_.get(kLocalSizeKind, prefix_ + stage.id).value_or(""));
  return choice && stage.permits(choice->size) ? choice : std::nullopt;
}

void LocalSizeTable::put(const std::string& id, const LocalSizeChoice& choice) const {
  store_.put(kLocalSizeKind, prefix_ + id, text_of(choice));
}

LocalSizes LocalSizeTable::export_all() const {
  LocalSizes sizes;
  for (const auto& [key, value] : store_.artefacts_or_throw(kLocalSizeKind, prefix_)) {
    if (const auto choice = local_size_choice(value)) sizes[key.substr(prefix_.size())] = choice->size;
  }
  return sizes;
}

void LocalSizeTable::import_all(const LocalSizes& sizes, bool replace) const {
  Artefacts rows;
  for (const auto& [id, size] : sizes) rows[prefix_ + id] = text_of({size, LocalSizeChoice::kAll});
  store_.put_all(kLocalSizeKind, rows, replace ? std::optional(prefix_) : std::nullopt);
}

}  // namespace hone::impl
