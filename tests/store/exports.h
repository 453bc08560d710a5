// Exports as strings.
#pragma once

#include <cstdio>
#include <string>

#include "store/import.h"

namespace hone::impl {

inline std::string export_of(Store& store) {
  std::string text;
  write_export(store, "", [&](std::string_view piece) { text += piece; });
  return text;
}

// `text` must outlive it.
inline TextStream stream_of(std::string& text) {
  return {File(fmemopen(text.data(), text.size(), "r"), std::fclose), "-"};
}

inline Import::Counts import_text(Store& store, std::string text, bool replace = false) {
  TextStream stream = stream_of(text);
  Import import;
  import.add(stream);
  return import.merge_into(store, replace);
}

}  // namespace hone::impl
