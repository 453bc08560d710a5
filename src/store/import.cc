#include "store/import.h"

#include "base/fail.h"

namespace hone::impl {

void Import::add(Store& other) {
  for_each_part(other, "", [&](const Snapshot& part) { add_snapshot(*staged_, part); });
}

void Import::add(TextStream& export_text) {
  read_export(export_text, [&](const Snapshot& part) { add_snapshot(*staged_, part); });
}

Import::Counts Import::merge_into(Store& store, bool replace) {
  Counts counts;
  bool begun = false;
  WriteThrottle throttle;
  try {
    for_each_part(*staged_, "", [&](const Snapshot& part) {
      throttle.run([&] { counts.changed += add_snapshot(store, part, replace); });
      counts.add(part);
      begun = true;
    });
  } catch (const Error& error) {
    if (!begun) throw;
    fail(error.code(), "{}; {} problems were merged and the others are as they were, so import the files again",
         error.what(), counts.problems);
  }
  if (!begun) add_snapshot(store, {});  // Even an empty import makes the store, or says why it cannot.
  return counts;
}

}  // namespace hone::impl
