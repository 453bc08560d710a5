// The report as a page: its data as JSON, beside the style and the scripts that draw it.
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <string_view>
#include <utility>

#include "tools/cli/commands.h"
#include "tools/cli/report/report.h"

namespace hone::impl::cli {
namespace {

// The policy lets the page fetch nothing, and makes the browser refuse to turn a string into markup or a handler.
constexpr std::string_view kPage = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline';
  script-src 'unsafe-inline'; script-src-attr 'none'; require-trusted-types-for 'script';
  base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>hone report</title>
<style>
{style}</style>
</head>
<body>
<noscript>This report is drawn by its own scripts. Allow them, or use hone's --csv for the figures alone.</noscript>
<script id="report" type="application/json">{data}</script>
<script>
"use strict";
{scripts}</script>
</body>
</html>
)";

std::string files_ending_in(std::string_view extension) {
  static constexpr std::pair<std::string_view, std::string_view> kFiles[]{
#include "embedded_report.inc"
  };
  std::string joined;
  for (const auto& [file, text] : kFiles) {
    if (file.ends_with(extension)) joined += text;
  }
  return joined;
}

// Without a '<', no name can end the script element or open a comment in it.
std::string inert_json(const Json& report) {
  std::string text;
  for (const char c : report.dump(-1, ' ', false, Json::error_handler_t::replace)) {
    if (c == '<') {
      text += "\\u003c";
    } else {
      text += c;
    }
  }
  return text;
}

}  // namespace

std::string report_page(const Json& report) {
  return fmt::format(kPage, fmt::arg("style", files_ending_in(".css")), fmt::arg("data", inert_json(report)),
                     fmt::arg("scripts", files_ending_in(".js")));
}

}  // namespace hone::impl::cli
