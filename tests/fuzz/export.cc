// Exports of a store.

#include "../store/exports.h"
#include "target.h"

void hone::impl::fuzz(std::string_view input) {
  Store first(""), second("");
  if (input.empty() || !unless_refused([&] { return import_text(first, std::string(input)); })) return;
  const std::string written = export_of(first);
  require(is_export(written), "an export is known for one");
  import_text(second, written);
  require_same(written, export_of(second), "an export reads back");
  require(import_text(second, std::string(input)).changed == 0, "merging the same again changes no entry");
  require_same(written, export_of(second), "merging the same again changes nothing");
}
