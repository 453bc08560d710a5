// listing.hpp.
#include <filesystem>

#include "base/fail.h"
#include "base/files.h"
#include "base/lines.h"
#include "base/log.h"
#include "hone/listing.hpp"
#include "ops/text.h"
#include "verify/listing/data.h"
#include "verify/listing/key.h"

namespace hone {
namespace {

std::string contents_of(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) ? impl::read_text_file(impl::open_file(path), path) : "";
}

uint32_t hash_of(const impl::Problem& problem, int64_t id, const void* data) {
  const impl::Tensor tensor = impl::tensor_of(problem, id);
  if (data == nullptr && tensor.bytes() > 0) impl::invalid("{} is null", impl::uid_name(id));
  return impl::listing::hash_bytes(tensor, data);
}

}  // namespace

ResultListing::Key ResultListing::key(const Problem& problem, const void* a, const void* b, const void* c) {
  const impl::Problem p = impl::parse_problem(problem.text());
  return {fmt::format("{} {} {} {}", impl::listing::key_of(p).text(), hash_of(p, uid::a, a), hash_of(p, uid::b, b),
                      hash_of(p, uid::c, c))};
}

uint32_t ResultListing::hash_of_result(const Problem& problem, const void* d) {
  return hash_of(impl::parse_problem(problem.text()), uid::d, d);
}

ResultListing::ResultListing(std::string path) : path_(std::move(path)) {
  const std::string contents = contents_of(path_);
  int64_t number = 0;
  for (const std::string& text : impl::at_place(path_, [&] { return impl::lines_of(contents); })) {
    ++number;
    try {
      if (impl::split_words(text).empty()) continue;
      const impl::listing::Line line = impl::listing::parse_line(text);
      results_.emplace(line.inputs_text(), line.hashes[3]);
    } catch (const Error& error) {
      impl::warn(fmt::format("{}:{}: {}", path_, number, error.what()));
    }
  }
}

std::optional<uint32_t> ResultListing::find(const Key& key) const {
  const auto found = results_.find(key.text);
  return found == results_.end() ? std::nullopt : std::optional(found->second);
}

void ResultListing::append(const Key& key, uint32_t result) {
  if (results_.emplace(key.text, result).second) appended_ += fmt::format("{} {}\n", key.text, result);
}

void ResultListing::write() {
  std::string contents = impl::plain_text(contents_of(path_));
  if (!contents.empty() && contents.back() != '\n') contents += '\n';
  impl::write_file(path_, contents + appended_);
  appended_.clear();
}

}  // namespace hone
