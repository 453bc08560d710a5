// Merging exports and other stores into a store, in little memory and without holding up those who use it.
//
// The files are first merged into a temporary store, so that a damaged one changes nothing. That is then moved over in
// short transactions, between which others can take the lock.
//
// The temporary store lies in $TMPDIR or else /var/tmp, and needs about as much room as the files have.
#pragma once

#include <cstdint>
#include <memory>

#include "store/export_text.h"

namespace hone::impl {

class Import {
 public:
  // Once the limits say that it is interrupted, the function that is running throws.
  explicit Import(BusyHandler::Limits limits = {}) : staged_(Store::temporary(limits)) {}

  void add(Store& other);
  void add(TextStream& export_text);

  struct Counts : ExportCounts {
    int64_t changed = 0;
  };
  // `replace` is as for add_snapshot(). After a failure, each key is either merged or as it was.
  Counts merge_into(Store& store, bool replace);

 private:
  std::unique_ptr<Store> staged_;
};

}  // namespace hone::impl
