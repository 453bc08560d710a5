// A store as sorted text, with one fact a line. docs/shipping.md describes it.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "store/snapshot.h"
#include "store/text_stream.h"

namespace hone::impl {

// Of a pipe, which may never end, and of a base, which is held in memory. It is room for 100,000 plans with their
// rankings. A file to be imported has no limit.
constexpr size_t kMostExportBytes = size_t{1} << 30U;

struct ExportCounts {
  int64_t problems = 0, local_sizes = 0;
  void add(const Snapshot& part);
};

// Gives the text to `write` piece by piece. Equal stores give equal text. `part_of_device` is as for for_each_part().
ExportCounts write_export(Store& store, std::string_view part_of_device,
                          const std::function<void(std::string_view)>& write);
// Whether the first line that holds any words is an export's.
bool is_export(std::string_view start);
// Exports may have been joined, so a key can come in several parts, which are to be merged. An error names its line.
void read_export(TextStream& text, const PartSink& each);

}  // namespace hone::impl
