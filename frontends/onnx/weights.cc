#include "frontends/onnx/weights.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>
#include <optional>

#include "base/fail.h"
#include "base/words.h"
#include "frontends/onnx/functions.h"
#include "frontends/onnx/graph.h"
#include "frontends/onnx/model_file.h"

namespace hone::impl::onnx_reader {
namespace {

using Bytes = std::shared_ptr<std::byte[]>;

// Unlike a vector's, they are not cleared first.
Bytes uncleared_bytes(int64_t count) { return Bytes(new std::byte[count]); }

// Nothing unless it is a regular file.
std::optional<int64_t> length_of(FILE* file) {
  struct stat status {};
  return fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode) ? std::optional(status.st_size) : std::nullopt;
}

File owning(int descriptor, const std::string& path) {
  File file(descriptor < 0 ? nullptr : fdopen(descriptor, "rb"), std::fclose);
  if (!file) invalid("cannot open {}: {}", printable(path, 400), std::strerror(errno));
  return file;
}

File temporary_copy(FILE* pipe) {
  File copy(std::tmpfile(), std::fclose);
  std::string buffer(1 << 16, 0);
  bool written = copy != nullptr;
  while (written && std::feof(pipe) == 0) {
    const size_t count = std::fread(buffer.data(), 1, buffer.size(), pipe);
    if (std::ferror(pipe) != 0) invalid("cannot read it: {}", std::strerror(errno));
    written = std::fwrite(buffer.data(), 1, count, copy.get()) == count;
  }
  if (!written || fseeko(copy.get(), 0, SEEK_SET) != 0)
    invalid("cannot keep its weights in a temporary file: {}", std::strerror(errno));
  return copy;
}

Bytes read_bytes(FILE* file, int64_t offset, int64_t count) {
  const int64_t length = length_of(file).value_or(0);
  if (offset > length || count > length - offset)
    invalid("it takes {} bytes from byte {} on, and the file has {}", count, offset, length);
  Bytes bytes = uncleared_bytes(count);
  for (int64_t done = 0; done < count;) {
    const ssize_t more = pread(fileno(file), bytes.get() + done, count - done, offset + done);
    if (more <= 0) invalid("cannot read it: {}", more == 0 ? "the file has been cut short" : std::strerror(errno));
    done += more;
  }
  return bytes;
}

std::optional<std::string> entry_of(const onnx::TensorProto& tensor, std::string_view key) {
  std::optional<std::string> value;
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == key) value = entry.value();
  }
  return value;
}

std::optional<int64_t> number_entry(const onnx::TensorProto& tensor, std::string_view key) {
  const std::optional<std::string> value = entry_of(tensor, key);
  return value ? std::optional(Word{std::string(key), *value}.integer(0, INT64_MAX / 2)) : std::nullopt;
}

void require_amount(int64_t given, int64_t wanted, std::string_view unit) {
  if (given != wanted) invalid("it has {} {}, and its shape takes {}", given, unit, wanted);
}

// Integers and 16-bit numbers are listed in a wider type, whose low bytes they are.
template <class List>
Bytes narrowed(const List& list, Type type, int64_t count) {
  require_amount(list.size(), count, "elements");
  const int64_t size = bytes_of(type, 1);
  Bytes bytes = uncleared_bytes(count * size);
  for (int i = 0; i < list.size(); ++i) std::memcpy(bytes.get() + i * size, &list.Get(i), size);
  return bytes;
}

Bytes held_elements(const onnx::TensorProto& tensor, Type type, int64_t count) {
  if (!tensor.raw_data().empty()) {
    require_amount(std::ssize(tensor.raw_data()), bytes_of(type, count), "bytes");
    Bytes bytes = uncleared_bytes(bytes_of(type, count));
    std::memcpy(bytes.get(), tensor.raw_data().data(), tensor.raw_data().size());
    return bytes;
  }
  if (bits(type) == 4) return narrowed(tensor.int32_data(), Type::u8, bytes_of(type, count));
  if (type == Type::f32) return narrowed(tensor.float_data(), type, count);
  if (type == Type::f64) return narrowed(tensor.double_data(), type, count);
  return type == Type::s64 ? narrowed(tensor.int64_data(), type, count) : narrowed(tensor.int32_data(), type, count);
}

Bytes external_elements(const ModelContents& contents, const onnx::TensorProto& tensor, int64_t bytes) {
  const std::filesystem::path location = entry_of(tensor, "location").value_or("");
  const std::string shown = printable(location.string(), 400);
  if (contents.folder.empty()) invalid("it lies in the file {}, so the model must be given by its path", shown);
  // A model cannot name just any file. If it is a link, as in Hugging Face's cache, its data may lie beside its target.
  std::error_code ignored;
  const std::filesystem::path path = std::filesystem::weakly_canonical(contents.folder / location, ignored);
  const auto holds_it = [&](const std::filesystem::path& folder) {
    return !folder.empty() &&
           std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
  };
  if (location.empty() || location.is_absolute() || (!holds_it(contents.folder) && !holds_it(contents.real_folder)))
    invalid("its file '{}' does not lie in the model's folder", shown);
  const File file = owning(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), path);
  require_amount(number_entry(tensor, "length").value_or(bytes), bytes, "bytes");
  return at_place(shown, [&] { return read_bytes(file.get(), number_entry(tensor, "offset").value_or(0), bytes); });
}

Bytes elements_of(const ModelContents& contents, const onnx::TensorProto& tensor) {
  const Type type = translation::stored_type(tensor.data_type());
  const Shape shape(tensor.dims().begin(), tensor.dims().end());
  check_shape(shape);
  const int64_t count = elements(shape), bytes = bytes_of(type, count);
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL) return external_elements(contents, tensor, bytes);
  const std::optional<int64_t> raw = number_entry(tensor, kRawPlaceKey), length = number_entry(tensor, kLengthKey);
  if (!length) return held_elements(tensor, type, count);
  if (!contents.file) invalid("it was not kept, as the model came through a pipe");
  if (raw) {
    require_amount(*length, bytes, "bytes");
    return read_bytes(contents.file.get(), contents.start + *raw, bytes);
  }
  const int64_t offset = contents.start + number_entry(tensor, kMessagePlaceKey).value_or(0);
  onnx::TensorProto whole_tensor;
  if (*length > INT_MAX ||
      !whole_tensor.ParseFromArray(read_bytes(contents.file.get(), offset, *length).get(), int(*length)))
    invalid("byte {}: its list of elements is malformed", offset);
  return held_elements(whole_tensor, type, count);
}

}  // namespace

std::shared_ptr<const ModelContents> read_contents(FILE* file, const std::string& path, bool keep_weights) {
  const auto contents = std::make_shared<ModelContents>();
  if (length_of(file)) {
    contents->file = owning(fcntl(fileno(file), F_DUPFD_CLOEXEC, 0), path);
    contents->start = ftello(file);
    if (path != "-") {
      std::error_code ignored;
      contents->real_folder = std::filesystem::canonical(path, ignored).parent_path();
      const auto folder = std::filesystem::canonical(std::filesystem::path(path).replace_filename("."), ignored);
      const bool is_descriptor = folder == "/dev" || folder.string().starts_with("/proc/");
      contents->folder = is_descriptor ? contents->real_folder : folder;
    }
  } else if (keep_weights) {
    contents->file = temporary_copy(file);
    file = contents->file.get();
  }
  contents->proto = read_model_file(file);
  inline_functions(contents->proto);
  return contents;
}

translation::SourceTensor source_tensor(const std::shared_ptr<const ModelContents>& contents,
                                        const onnx::TensorProto& tensor, const std::string& name) {
  const auto load = [contents, &tensor, name] {
    const Bytes bytes =
        at_place(fmt::format("the tensor '{}'", printable(name, 200)), [&] { return elements_of(*contents, tensor); });
    return translation::Elements(bytes, bytes.get());
  };
  return {tensor.data_type(), {tensor.dims().begin(), tensor.dims().end()}, load};
}

}  // namespace hone::impl::onnx_reader
