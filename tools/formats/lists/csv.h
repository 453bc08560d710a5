// Tables whose header holds the keys of problem text.
//
//   op,name,n,c,k,in,filter,m
//   conv,stem,8,3,64,224x224,7x7,
//   gemm,head,1000,,2048,,,8
//
// - Up to 99 lines of title may stand above the header. Commas, semicolons, tabs or `|` separate the cells, and double
//   quotes protect them. A row that starts with `#` is a comment, and a row named `Total` is refused.
// - An empty cell, or `None`, takes the key's default. A cell may hold a range, such as 1..512 or (16..256, 16..256).
// - Without `op` or `operation`, a row that has `features` is attention, one that has a key of conv alone is a conv,
//   and any other is a gemm. Attention's keys count only in a table that has both `tokens` and `features`, and that
//   either has `op` or lacks `k`.
// - A column that is no key is passed over with a warning. It is an error if it may be a key by another name: if its
//   name is near one, as `padding` is, or if it holds sizes, flags, types, layouts, directions or activations. So is a
//   column of such values without a name, unless it is the first. A `#` before its name passes over a column silently,
//   as do the names `notes`, `comments`, `remarks` and `description`.
// - TRUE, FALSE, 64.0, 6.4E+01 and 0,5 are read as a spreadsheet means them. 1,024 is ambiguous, and is refused. So are
//   1,536 and 0,5 without quotes, if the row then has a bare number under its notes.
// - Values may be as Python prints them, or have their usual names: torch.bfloat16, fp16, int8, (3, 3), Conv2d, ReLU(),
//   LeakyReLU(negative_slope=0.1), channels_last, fwd. csv_values.cc lists them.
#pragma once

#include "tools/formats/lists/reading.h"

namespace hone::impl::lists {

// The index of the header among the lines, if there is one.
std::optional<size_t> csv_header_line(const Source& source);
void read_csv(const Source& source, Reading& reading);

}  // namespace hone::impl::lists
