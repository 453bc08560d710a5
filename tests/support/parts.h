// Lets several processes share the cases of one long test. With HONE_TEST_PART=2/8, a process takes every eighth
// case, beginning with the third.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace hone::impl {

class TestPart {
 public:
  TestPart() {
    const char* given = std::getenv("HONE_TEST_PART");
    if (given == nullptr) return;
    const std::string text = given;
    index_ = std::stoll(text);
    count_ = std::stoll(text.substr(text.find('/') + 1));
  }

  bool is_whole() const { return count_ <= 1; }
  // To be asked once for each case.
  bool takes_next() { return is_whole() || cases_++ % count_ == index_; }

 private:
  int64_t index_ = 0, count_ = 1, cases_ = 0;
};

}  // namespace hone::impl
