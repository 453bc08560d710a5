// A line states in other words what benchdnn's options do, and ends with benchdnn's descriptor and a time:
//   onednn_verbose,[v1,][TIMESTAMP,][primitive,]exec,cpu,matmul,KERNEL,DIRECTION,TENSORS,ATTRIBUTES,OTHER,SIZES,TIME
#include "tools/formats/lists/onednn_verbose.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "ops/text.h"
#include "tools/formats/lists/benchdnn_options.h"

namespace hone::impl::lists {
namespace {

// In the order of Driver.
constexpr std::array<std::string_view, 4> kPrimitives{"convolution", "matmul", "deconvolution", "inner_product"};

// What follows the library's name, in lower case, or nothing.
std::string verbose_text(std::string_view line) {
  const std::string text = lower_case(line);
  const size_t mark = text.find("dnn_verbose,"), old_mark = text.find("dnnl_verbose,");
  if (mark == std::string::npos && old_mark == std::string::npos) return "";
  return text.substr(text.find(',', std::min(mark, old_mark)) + 1);
}

struct Call {
  bool is_run;  // Whether the primitive was run, and not only created.
  Driver driver;
  std::vector<std::string> fields;  // From the direction on, without the time.
  bool has_time = false;
};

std::optional<Call> call_in(std::string_view line) {
  const std::string text = verbose_text(line);
  if (text.empty()) return std::nullopt;
  const std::vector<std::string> fields = split(plain(text), ',');
  const auto stage = std::ranges::find_if(fields, [](const std::string& field) {
    return field == "exec" || field == "create" || field.starts_with("create:cache_") || field.ends_with("_cache_hit");
  });
  // The graph API's partitions run primitives, which have lines of their own.
  if (fields.end() - stage < 4 || (stage != fields.begin() && stage[-1] == "graph")) return std::nullopt;
  const auto primitive = std::find_first_of(stage + 1, stage + 3, kPrimitives.begin(), kPrimitives.end());
  if (primitive == stage + 3) return std::nullopt;
  Call call{
      *stage == "exec", static_cast<Driver>(std::ranges::find(kPrimitives, *primitive) - kPrimitives.begin()), {}};
  for (auto field = primitive + 2; field != fields.end(); ++field) {
    call.fields.emplace_back(trimmed(*field));
    call.has_time = field + 1 != fields.end();
    if (looks_like_descriptor(call.fields.back())) break;
  }
  return call;
}

struct LoggedTensor {
  std::string type, tag, strides;
};

// A tensor is name:type:properties:kind:tag[:strides]:flags. Older versions have an underscore after the name.
std::optional<LoggedTensor> tensor_in(std::string_view tensors, std::string_view name) {
  for (const std::string_view token : tokens_of(tensors)) {
    if (!token.starts_with(name) || token.size() <= name.size() || token.substr(name.size()).starts_with("_fused"))
      continue;
    const std::vector<std::string> parts = split(token.substr(name.size() + 1), ':');
    if (parts.size() < 4 || parts[0] == "undef") return std::nullopt;
    if (parts[2] == "sparse") fail(Status::unsupported, "hone has no sparse or grouped tensors");
    const bool is_blocked = parts[3].empty() || parts[3].find_first_of("0123456789") != std::string::npos;
    const bool has_strides = parts.size() > 5 && !is_blocked && parts[4].find('x') != std::string::npos;
    // A layout in blocks is oneDNN's own choice, which the program left to it.
    return LoggedTensor{parts[0], is_blocked ? "any" : parts[3], has_strides ? parts[4] : ""};
  }
  return std::nullopt;
}

void read_call(const Call& call, const std::string& place, Reading& reading) {
  const std::vector<std::string>& fields = call.fields;
  if (fields.size() < 3 || !looks_like_descriptor(fields.back()))
    fail(Status::unsupported, "this line is cut short, or has no sizes");
  const auto source = tensor_in(fields[1], "src"), weights = tensor_in(fields[1], "wei"),
             result = tensor_in(fields[1], "dst"), bias = tensor_in(fields[1], "bia");
  if (!source || !weights || !result) fail(Status::unsupported, "this line lacks the types of its tensors");
  BenchdnnOptions options;
  options.set("dir", fields[0] == "backward_data"      ? "bwd_d"
                     : fields[0] != "backward_weights" ? "fwd_d"
                     : bias                            ? "bwd_wb"
                                                       : "bwd_w");
  options.set("dt", fmt::format("{}:{}:{}", source->type, weights->type, result->type));
  options.set("stag", source->tag);
  options.set("wtag", weights->tag);
  options.set("dtag", result->tag);
  options.set("strides", fmt::format("{}:{}:{}", source->strides, weights->strides, result->strides));
  if (bias) options.set("bia-dt", bias->type);
  for (const std::string_view attribute : tokens_of(fields.size() > 3 ? std::string_view(fields[2]) : "")) {
    const size_t colon = std::min(attribute.find(':'), attribute.size() - 1);
    const std::string_view name = attribute.substr(0, colon);
    // Version 1 has post_ops and scratchpad_mode.
    if (!options.set(name == "post_ops" ? "attr-post-ops" : name, attribute.substr(colon + 1)) &&
        !starts_with_any(name, "attr-scratchpad scratchpad attr-deterministic"))
      reading.warnings.add(place,
                           fmt::format("{} is ignored: hone reads no such attribute of oneDNN", printable(name)));
  }
  options.expand(read_descriptor(fields.back(), call.driver, place, reading.warnings), nullptr, place, reading);
}

struct DistinctCall {
  Call call;
  size_t line;
  int64_t count;
};

// The runs, or else what a log of ONEDNN_VERBOSE=profile_create has.
std::vector<DistinctCall> distinct_calls(const Source& source) {
  std::vector<DistinctCall> calls;
  std::map<std::tuple<bool, Driver, std::vector<std::string>>, size_t> indices;
  for (size_t i = 0; i < source.lines.size(); ++i) {
    std::optional<Call> call = is_blank(source.lines[i]) ? std::nullopt : call_in(source.lines[i]);
    if (!call) continue;
    // A line that ends with its sizes, among lines that go on, may have lost some digits.
    if (!call->has_time && !calls.empty() && calls.front().call.has_time) call->fields.clear();
    const auto [found, is_new] = indices.try_emplace({call->is_run, call->driver, call->fields}, calls.size());
    if (is_new) calls.push_back({std::move(*call), i, 0});
    ++calls[found->second].count;
  }
  const auto is_run = [](const DistinctCall& each) { return each.call.is_run; };
  if (std::ranges::any_of(calls, is_run)) std::erase_if(calls, std::not_fn(is_run));
  return calls;
}

}  // namespace

bool is_onednn_verbose_line(std::string_view line) { return !verbose_text(line).empty(); }

void read_onednn_verbose(const Source& source, Reading& reading) {
  std::map<std::string, size_t> indices;  // Calls that differ only in what hone ignores are one problem.
  for (const DistinctCall& each : distinct_calls(source)) {
    const std::string place = source.place(each.line);
    const size_t index = reading.items.size();
    at_place(place, [&] { reading.unless_unsupported(place, [&] { read_call(each.call, place, reading); }); });
    if (reading.items.size() == index) continue;
    Problem& problem = reading.items.back().problem.value();
    const auto [first, is_new] = indices.try_emplace(canonical_text(problem), index);
    if (is_new) {
      problem.count = each.count;
    } else {
      reading.items[first->second].problem.value().count += each.count;
      reading.items.pop_back();
    }
  }
}

}  // namespace hone::impl::lists
