// A file of hashed results in CUTLASS's format, so that a test suite can spare its slow reference. See
// docs/listings.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include "hone/problem.hpp"

namespace hone {

class HONE_EXPORT ResultListing {
 public:
  // The first six fields of a line.
  struct Key {
    std::string text;
  };

  // The tensors are host memory, and are hashed as they lie there. C has D's size, and is hashed even if beta is 0.
  // Throws Status::unsupported for a problem that the format cannot state.
  static Key key(const Problem& problem, const void* a, const void* b, const void* c);
  static uint32_t hash_of_result(const Problem& problem, const void* d);

  // A file that does not exist is an empty listing. A damaged line gets a warning, and stays in the file.
  explicit ResultListing(std::string path);

  std::optional<uint32_t> find(const Key& key) const;
  // Does nothing if the key is there already.
  void append(const Key& key, uint32_t result);
  size_t size() const { return results_.size(); }
  // Adds the appended lines to what the file holds now, and replaces it atomically.
  void write();

 private:
  std::string path_, appended_;
  std::unordered_map<std::string, uint32_t> results_;
};

}  // namespace hone
