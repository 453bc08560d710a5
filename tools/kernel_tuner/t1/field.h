// A value in a JSON document that knows its path, so that every complaint about it can say where it is.
#pragma once

#include <initializer_list>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/words.h"
#include "tools/kernel_tuner/expression/expression.h"

namespace hone::impl {

// Each accessor fails if the value is of another kind.
class Field {
 public:
  // Comments are permitted. A key that is repeated is not.
  static Field parse(const std::string& text);
  static Field of(nlohmann::json value, std::string path);

  // Such as "KernelSpecification.Arguments[2].Size".
  const std::string& path() const { return path_; }
  [[noreturn]] void refuse(std::string_view cause) const;

  // Other keys are common and are ignored, unless one looks like a slip for a key of these that is absent.
  void expect_keys(std::initializer_list<std::string_view> known) const;
  // A null counts as absent.
  std::optional<Field> find(std::string_view key) const;
  Field at(std::string_view key) const;
  std::vector<std::string> keys() const;
  std::vector<Field> items() const;
  // None if the key is absent.
  std::vector<Field> items_of(std::string_view key) const;

  bool is_object() const;
  bool is_array() const;
  bool is_string() const;
  std::string string() const;
  long double number() const;
  int64_t whole(int64_t least) const;
  // Case is ignored.
  size_t choice(Names names) const;
  template <class Enumeration>
  Enumeration choice(std::initializer_list<std::string_view> names) const {
    return static_cast<Enumeration>(choice(Names(names.begin(), names.size())));
  }
  // A number, a truth value or a string, as it stands.
  Object literal() const;
  // A string is the expression's text, and a number stands for itself.
  Expression expression(const Scope& scope) const;
  // With its keys in order, and no blanks.
  std::string canonical_text() const;

 private:
  Field(std::shared_ptr<const nlohmann::json> value, std::string path)
      : value_(std::move(value)), path_(std::move(path)) {}
  void require(bool holds, std::string_view expected) const;
  std::string path_of(std::string_view key) const;

  std::shared_ptr<const nlohmann::json> value_;
  std::string path_;
};

// Passes on the complaint of the JSON parser.
[[noreturn]] void refuse_json(const std::exception& error);

}  // namespace hone::impl
