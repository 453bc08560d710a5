// benchdnn's options: what they make of a descriptor.
#pragma once

#include <array>

#include "tools/formats/lists/benchdnn_descriptor.h"
#include "tools/formats/lists/benchdnn_match.h"

namespace hone::impl::lists {

// The options in force. Each holds a comma list, and the lists multiply out.
class BenchdnnOptions {
 public:
  // `option` is without its dashes. Returns false if it says nothing about a problem.
  bool set(std::string_view option, std::string_view values);
  // Adds each different problem that the options make of a descriptor, and that `filter`, if any, lets through.
  void expand(const Descriptor& descriptor, const MatchFilter* filter, const std::string& place,
              Reading& reading) const;

 private:
  std::array<std::vector<std::string>, 13> lists_;
};

}  // namespace hone::impl::lists
