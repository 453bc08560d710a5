// The format of the store's file. Every later release must open a file of this format.
//
// Format 1 is an SQLite database whose `PRAGMA application_id` is 0x686F6E65, and whose `PRAGMA user_version` is 1.
// schema.cc has the statements that create its four tables. The first three start with the four columns of a key:
//
//   problem   The canonical text, in which a scalar such as `alpha` or a parameter of `act` counts only as 0, 1 or
//             another value (key_text()).
//   device    The fingerprint: "cpu: MODEL, INSTRUCTION SET, L2 SIZE", or "KIND: MODEL, N units, driver VERSION".
//   threads   0 on a GPU.
//   cache     "hot" or "cold".
//
// `results` has a row for each candidate of a key. Its further columns are:
//
//   tag        ENGINE:KNOB=VALUE,...
//   version    The engine's version. The row is stale, and counts as a miss, once the engine has another.
//   status     ok, build_failed, run_failed, wrong, crashed or timeout. A reader passes over an unknown status.
//   message    Why the candidate failed.
//   seconds    The time of one run. For a timeout it is the limit, so that a longer limit has it tried again.
//   error      The relative error in its check.
//   notes      Bits: 1 winograd, 2 tensor_core, 4 nondeterministic, 8 fast_math, 16 loses_nan, 32 int8.
//   workspace  In bytes.
//   chosen     1 if a tuning chose it. After a merge several rows may have that mark, and the fastest is the plan.
//   stored_at  Seconds since 1970.
//
// A tuned range is stored as its sample sizes, which are ordinary problems, and as one more result under the text with
// the ranges. That result repeats the best of the sample that was searched first, within the range's packed format.
//
// `searches` has a row for each `engine` whose search for a key ran to its end, with that engine's `version`. `scope`
// holds the filters that narrowed the search, as words with blanks between (Filter::scope()), and is empty if none did.
//
// `wins` has the `count` of tunings that a `tag` has won, for the option stable_wins.
//
// `artefacts` holds what is slow to make again, as a `value` under a `kind` and a `key`. Where a value consists of
// fields, each is written as LENGTH:BYTES. The kinds are:
//
// - "reference": the key is the problem and its test data. The value is the CRC-32 of the right output, where that is
//   exact and is compared on the host.
// - "binary": the key is the device, and a digest of the compiler and the source. The value is a digest of the key and
//   the binary, and then that OpenCL program or cubin. A damaged one is a miss. Only the binaries of plans are kept.
// - "checked": the key is the device, a vendor library's version, a tag, and the problem without the sizes that can
//   have ranges. The value is "ok", as that kernel has passed the check.
// - "local size": the key is the device, a line feed and a stage's configuration id. The value is X;Y;Z;TRIED, where
//   the last number counts the sizes that have been tried.
// - "measurement": the key is a digest of the device and a user's kernel, and then the candidate. The fields are the
//   candidate, status, message, seconds (of a timeout, its limit), build seconds, error, notes, workspace, and then the
//   samples. If the files that the build read are known, the first field starts with the digest of their list, and that
//   list is the message of the row whose key is "files DIGEST". A row whose key starts with "family" has the size of a
//   search that others can start from. One whose key starts with "concluded" marks a search that mode=once does not go
//   on with.
// - "on trial": the key is a tuning. The fields are the candidate that is running, how often a tuner has begun it, and
//   that tuner's process id. The value is empty between candidates.
#pragma once

#include <cstdint>
#include <functional>

#include "store/database.h"

namespace hone::impl {

constexpr int64_t kFormatVersion = 1;

// Whether the database has hone's tables; a new file has none. Throws if it is another program's, or a later hone's.
bool has_schema(Database& database);
// In one transaction, which makes the tables first if they are missing.
void change_store(Database& database, const std::function<void(Database&)>& changes);

}  // namespace hone::impl
