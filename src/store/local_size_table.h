// The tuned local sizes of one device, by configuration id.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "store/store.h"
#include "tune/measure/local_sizes.h"

namespace hone::impl {

using LocalSizes = std::map<std::string, WorkSize>;

// From its text in the store; nothing if that is damaged.
std::optional<LocalSizeChoice> local_size_choice(std::string_view text);

class LocalSizeTable {
 public:
  LocalSizeTable(Store& store, const std::string& device) : store_(store), prefix_(device + '\n') {}

  // Nothing if there is no entry, or one that the stage does not permit.
  std::optional<LocalSizeChoice> find(const StageShape& stage) const;
  void put(const std::string& id, const LocalSizeChoice& choice) const;

  // These two throw if the store cannot be read or written. What is imported counts as tuned.
  LocalSizes export_all() const;
  void import_all(const LocalSizes& sizes, bool replace) const;

 private:
  Store& store_;
  const std::string prefix_;
};

}  // namespace hone::impl
