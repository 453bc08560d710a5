// What `--report` and `--csv` write. Both take the same description of a run:
//
//   {command: "tune" | "bench" | "kernel", inputs: [text], selection?, version, date, device, peak_flops?,
//    peak_source?: "loop" | "layer", bandwidth?, interrupted, unplanned?, untuned?: counts of layers, against?,
//    seconds?, heuristic_seconds?, against_seconds?, share_of_peak?,
//    models?: [{source, layers, folded, dropped, others: [{op, nodes}], remarks: [{first, nodes, text}]}],
//    layers: [{name, problem, count, range?, size?, flops?, bytes?, tag, source, seconds?, heuristic_tag?,
//              heuristic_seconds?, against_seconds?, share_of_peak?, no_share?: the reason, reproduce, time_plan?,
//              candidates: [{tag, status, seconds?, stored, samples: [seconds], error?, workspace?, cause, message}]}]}
//
// A key marked ? may be null or absent. The outer times are those of a whole pass; a layer's figures are those of one
// occurrence. `reproduce` and `time_plan` are shell commands, and `selection` is the flags that chose the layers and
// their sizes. Candidates that are not `stored` are in the order of their evaluation. Text may hold any bytes.
//
// A problem with ranges has a layer for each size that tuning measures. `range` is its text, and `size` is as "m=37".
//
// "kernel" has one layer, without `source`, whose heuristic is the baseline configuration. It adds `space`, `strategy`,
// `checked` and `check`, and to each candidate its `configuration`, an object of knobs.
//
// Under "tune", a layer's time is that of the race that chose its plan, and the times of the heuristic plan and of the
// vendor's best candidate come from a rematch (rematch.h). Under "bench", each of the three has a pass of its own
// (pass.h). Stored candidates have no samples and no order, so they have no spread and count as no evaluation. `bytes`
// counts each tensor once, so tensors that stay in a cache can lift a layer above the roofline's slope.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace hone::impl::cli {

// One HTML file that needs no other.
std::string report_page(const nlohmann::ordered_json& report);
// A row for each layer, or for "kernel" for each candidate. `--help` lists the columns. All text is quoted, and text
// that a spreadsheet would run as a formula gets a ' in front. Here and on the page, invalid UTF-8 becomes U+FFFD.
std::string report_csv(const nlohmann::ordered_json& report);

}  // namespace hone::impl::cli
