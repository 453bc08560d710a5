// Reads or writes the key=value words of one line of a graph.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/words.h"
#include "ops/graph/graph.h"
#include "ops/key_reader.h"

namespace hone::impl {

// Also "inf", "-inf" and "nan".
std::optional<double> to_extended_real(std::string_view text);

// A reader sets each value that it is shown, and a writer prints it. Only the form of a value is checked here, as the
// shape rule must check the rest for callers that have no text.
class Attributes {
 public:
  // A writer.
  Attributes() = default;
  // A reader. `input` is the shape of the line's first input, and may be null.
  Attributes(std::span<const std::string> words, std::span<const NamedSize> sizes, const Shape* input = nullptr)
      : reader_(words), sizes_(sizes), input_(input) {}

  bool is_reading() const { return reader_.has_value(); }
  // For defaults that depend on it. Null for a writer.
  const Shape* input() const { return input_; }

  // The key is left out for the usual value.
  template <class Value>
  void optional(std::string_view key, Value& value, const std::type_identity_t<Value>& usual = {}) {
    if (!reader_) {
      if (text_of(value) != text_of(usual)) write(key, text_of(value));
    } else if (const Word* word = reader_->find(key)) {
      read(*word, value);
    } else {
      value = usual;
    }
  }

  template <class Value>
  void required(std::string_view key, Value& value) {
    if (!reader_) return write(key, text_of(value));
    reader_->require({key});
    if (const Word* word = reader_->find(key)) read(*word, value);
  }

  // The first name is the usual one.
  template <class Enum>
  void choice(std::string_view key, Enum& value, Names names) {
    if (reader_) return reader_->choice(key, value, names);
    if (value != Enum{}) write(key, names[static_cast<size_t>(value)]);
  }

  // A reader throws if the line has a key that nobody asked for, or lacks a required one.
  void finish(std::string_view keyword) const;
  // What a writer has written, with a blank before each word.
  const std::string& text() const { return text_; }

 private:
  void write(std::string_view key, std::string_view value);

  static void read(const Word& word, bool& value) { value = word.flag(); }
  static void read(const Word& word, std::string& value) { value = word.value; }
  static void read(const Word& word, int64_t& value);
  static void read(const Word& word, double& value);
  static void read(const Word& word, Type& value);
  static void read(const Word& word, std::vector<int64_t>& values);
  static void read(const Word& word, std::vector<double>& values);
  void read(const Word& word, Size& value) const;
  void read(const Word& word, Shape& values) const;
  template <class Value>
  void read(const Word& word, std::optional<Value>& value) const {
    read(word, value.emplace());
  }

  static std::string text_of(bool value) { return value ? "1" : "0"; }
  static std::string text_of(const std::string& value) { return value; }
  static std::string text_of(int64_t value) { return std::to_string(value); }
  static std::string text_of(double value);
  static std::string text_of(Type value) { return std::string(name(value)); }
  static std::string text_of(const Size& value) { return value.text(); }
  template <class Value>
  static std::string text_of(const std::optional<Value>& value) {
    return value ? text_of(*value) : "";
  }
  template <class Value>
  static std::string text_of(const std::vector<Value>& values) {
    std::string text;
    for (const Value& value : values) text += (text.empty() ? "" : ",") + text_of(value);
    return text;
  }

  std::optional<KeyReader> reader_;
  std::span<const NamedSize> sizes_;
  const Shape* input_ = nullptr;
  std::string text_;
};

}  // namespace hone::impl
