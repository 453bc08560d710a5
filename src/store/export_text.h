// A store as sorted text, with one fact a line. Every later release must read an export of this format, which is 1.
//
//   hone store 1
//
//   device="cpu: AMD EPYC, avx2, L2 512 KiB" threads=2
//
//   problem="gemm m=64 n=64 k=64" cache=hot
//     engine=gemm version=1
//       searched=all
//       tag=gemm:width=2,rows=16 status=ok seconds=1.39e-05 error=1.5e-07 workspace=1536
//       tag=gemm:width=3,rows=48 status=ok seconds=8.15e-06 error=1.5e-07 chosen=1
//
//   end
//
// Between the first line and `end`, the first key of a line tells its kind. schema.h defines the fields.
//
//   device= threads=      Holds for the problems below it.
//   problem= cache=       Completes the key of the lines below it.
//   engine= version=      Holds for the `searched` and `tag` lines below it.
//   searched=             A search that ran to its end: `all`, or the filters that narrowed it.
//   tag= status=          A candidate's result. `seconds`, `error`, `workspace`, `notes`, `message` and `chosen` follow
//                         unless they are 0 or empty, but a result that is `ok` always has `seconds`.
//   winner= count=        A tag, and how many tunings of the problem it has won.
//   artefact= key= value= A "local size" or a "measurement". The other kinds are not exported.
//
// A value with blanks or `#` stands in double quotes, within which \" and \\ are escapes. Control characters and `%`
// are written as in a URL. Indentation, blank lines and `#` comments mean nothing. An unknown key is an error, and so
// is a missing `end`, which shows that the file was cut short. One file may hold several exports in a row.
//
// The writer sorts by device, threads, problem, cache, engine and tag, puts the artefacts last, and writes no dates.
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
