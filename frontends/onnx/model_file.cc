// Parsing a model at one go would load every weight and stop at 2 GB. So the messages that lead to large tensors are
// read a field at a time, with protobuf's stream reader.
#include "frontends/onnx/model_file.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>
#include <utility>

#include "base/fail.h"
#include "frontends/onnx/graph.h"

namespace hone::impl::onnx_reader {
namespace {

namespace io = google::protobuf::io;
using google::protobuf::internal::WireFormatLite;

// Vectors hold shapes, scales, zero points and biases. Of other tensors only the small ones feed computations of sizes.
constexpr int64_t kMostVectorBytes = 2 << 20, kMostIntegerBytes = 2 * kMostNumbers, kSmallBytes = 512;
constexpr int kMostMessageDepth = 90;  // Below the limit of protobuf's parser.

int64_t most_bytes_of(const onnx::TensorProto& tensor) {
  if (std::ranges::count_if(tensor.dims(), [](int64_t size) { return size > 1; }) <= 1) return kMostVectorBytes;
  return is_real(tensor.data_type()) ? kSmallBytes : kMostIntegerBytes;
}

bool holds_elements(int field) {
  using Tensor = onnx::TensorProto;
  return field == Tensor::kRawDataFieldNumber || field == Tensor::kFloatDataFieldNumber ||
         field == Tensor::kDoubleDataFieldNumber || field == Tensor::kInt32DataFieldNumber ||
         field == Tensor::kInt64DataFieldNumber || field == Tensor::kUint64DataFieldNumber ||
         field == Tensor::kStringDataFieldNumber;
}

// Protobuf's own file stream takes a descriptor, which would miss the bytes that the FILE has buffered.
class FileSource : public io::CopyingInputStream {
 public:
  explicit FileSource(FILE* file) : file_(file) {}

  int Read(void* buffer, int size) override {
    const size_t count = std::fread(buffer, 1, size, file_);
    if (std::ferror(file_) != 0) invalid("cannot read it: {}", std::strerror(errno));
    return static_cast<int>(count);
  }

  int Skip(int count) override {
    struct stat status {};
    if (fstat(fileno(file_), &status) != 0 || !S_ISREG(status.st_mode)) return CopyingInputStream::Skip(count);
    const off_t skipped = std::clamp<off_t>(status.st_size - ftello(file_), 0, count);
    return fseeko(file_, skipped, SEEK_CUR) == 0 ? static_cast<int>(skipped) : 0;
  }

 private:
  FILE* file_;
};

// NOLINTBEGIN(misc-no-recursion): graphs nest, to kMostMessageDepth.
class ModelReader {
 public:
  explicit ModelReader(FILE* file) : source_(file), stream_(&source_) {}

  onnx::ModelProto read_model() {
    onnx::ModelProto model;
    while (!at_end()) read_field(model, next_field(INT64_MAX));
    // A file can end between these without breaking any field.
    if (!model.has_graph())
      invalid("byte {}: the model is truncated, or is not ONNX: it ends without a graph", position());
    if (model.opset_import().empty() && model.ir_version() >= 3)
      invalid("byte {}: the model is truncated: no opset follows the graph", position());
    return model;
  }

 private:
  // A field that has been read up to its body. Only strings, lists and messages have one.
  struct Field {
    int64_t start = 0, length = 0;
    int number = 0;
    std::string head;
  };

  int64_t position() const { return stream_.ByteCount(); }

  bool at_end() {
    const void* data = nullptr;
    int size = 0;
    if (!stream_.Next(&data, &size)) return true;
    stream_.BackUp(size);
    return false;
  }

  [[noreturn]] void refuse(const Field& field) {
    if (at_end())
      invalid("byte {}: the model is truncated: it ends within the field that starts at byte {}", position(),
              field.start);
    invalid("byte {}: the model is damaged: no well-formed field starts here", field.start);
  }

  // A coded stream counts in 32 bits, so each field gets a new one.
  bool read_head(Field& field) {
    io::CodedInputStream in(&stream_);
    io::StringOutputStream head(&field.head);
    io::CodedOutputStream out(&head);
    const uint32_t tag = in.ReadTag();
    field.number = WireFormatLite::GetTagFieldNumber(tag);
    if (WireFormatLite::GetTagWireType(tag) != WireFormatLite::WIRETYPE_LENGTH_DELIMITED)
      return WireFormatLite::SkipField(&in, tag, &out);
    uint64_t length = 0;
    if (!in.ReadVarint64(&length)) return false;
    out.WriteTag(tag);
    out.WriteVarint64(length);
    field.length = static_cast<int64_t>(length);
    return field.length >= 0;
  }

  Field next_field(int64_t end) {
    Field field;
    field.start = position();
    if (!read_head(field)) refuse(field);
    if (field.length > end - position())
      invalid("byte {}: the model is damaged: the field that starts here overruns its message", field.start);
    return field;
  }

  void skip(const Field& field) {
    for (int64_t left = field.length; left > 0; left -= INT_MAX) {
      if (!stream_.Skip(static_cast<int>(std::min<int64_t>(left, INT_MAX)))) refuse(field);
    }
  }

  void merge(google::protobuf::MessageLite& message, const Field& field) {
    std::string body;
    const bool is_whole =
        field.length <= INT_MAX && io::CodedInputStream(&stream_).ReadString(&body, static_cast<int>(field.length));
    if (!is_whole) refuse(field);
    if (!message.MergeFromString(field.head + body))
      invalid("byte {}: the model is damaged: the field that starts here is malformed", field.start);
  }

  template <class Message>
  void read(Message* message, const Field& outer) {
    if (++depth_ > kMostMessageDepth) invalid("byte {}: the model's graphs are nested too deeply", position());
    if constexpr (std::is_same_v<Message, onnx::TensorProto>) {
      read_tensor(*message, outer);
    } else {
      for (const int64_t end = position() + outer.length; position() < end;) read_field(*message, next_field(end));
    }
    --depth_;
  }

  void read_tensor(onnx::TensorProto& tensor, const Field& outer) {
    const auto note = [&](std::string_view key, int64_t number) {
      auto& entry = *tensor.add_external_data();
      entry.set_key(std::string(key));
      entry.set_value(std::to_string(number));
    };
    const int64_t start = position();
    int64_t element_bytes = 0;
    bool is_noted = false;
    while (position() < start + outer.length) {
      const Field field = next_field(start + outer.length);
      if (holds_elements(field.number)) element_bytes += std::max<int64_t>(field.length, 1);
      if (!holds_elements(field.number) || element_bytes <= most_bytes_of(tensor)) {
        merge(tensor, field);
        continue;
      }
      if (!std::exchange(is_noted, true)) {
        const bool is_raw = field.number == onnx::TensorProto::kRawDataFieldNumber;
        note(is_raw ? kRawPlaceKey : kMessagePlaceKey, is_raw ? position() : start);
        note(kLengthKey, is_raw ? field.length : outer.length);
      }
      skip(field);
    }
  }

  template <class Message>
  void read_field(Message& message, const Field& field) {
    field.length > kSmallBytes ? read_large(message, field) : merge(message, field);
  }

  // These name the fields that may hold weights.
  void read_large(onnx::ModelProto& model, const Field& field) {
    if (field.number == onnx::ModelProto::kGraphFieldNumber) return read(model.mutable_graph(), field);
    if (field.number == onnx::ModelProto::kFunctionsFieldNumber) return read(model.add_functions(), field);
    field.number == onnx::ModelProto::kTrainingInfoFieldNumber ? skip(field) : merge(model, field);
  }

  void read_large(onnx::FunctionProto& function, const Field& field) {
    field.number == onnx::FunctionProto::kNodeFieldNumber ? read(function.add_node(), field) : merge(function, field);
  }

  void read_large(onnx::GraphProto& graph, const Field& field) {
    using Graph = onnx::GraphProto;
    if (field.number == Graph::kNodeFieldNumber) return read(graph.add_node(), field);
    if (field.number == Graph::kInitializerFieldNumber) return read(graph.add_initializer(), field);
    if (field.number == Graph::kSparseInitializerFieldNumber) return read(graph.add_sparse_initializer(), field);
    merge(graph, field);
  }

  void read_large(onnx::NodeProto& node, const Field& field) {
    field.number == onnx::NodeProto::kAttributeFieldNumber ? read(node.add_attribute(), field) : merge(node, field);
  }

  void read_large(onnx::AttributeProto& attribute, const Field& field) {
    using Attribute = onnx::AttributeProto;
    if (field.number == Attribute::kTFieldNumber) return read(attribute.mutable_t(), field);
    if (field.number == Attribute::kTensorsFieldNumber) return read(attribute.add_tensors(), field);
    if (field.number == Attribute::kGFieldNumber) return read(attribute.mutable_g(), field);
    if (field.number == Attribute::kGraphsFieldNumber) return read(attribute.add_graphs(), field);
    if (field.number == Attribute::kSparseTensorFieldNumber) return read(attribute.mutable_sparse_tensor(), field);
    merge(attribute, field);
  }

  void read_large(onnx::SparseTensorProto& sparse, const Field& field) {
    if (field.number == onnx::SparseTensorProto::kValuesFieldNumber) return read(sparse.mutable_values(), field);
    field.number == onnx::SparseTensorProto::kIndicesFieldNumber ? skip(field) : merge(sparse, field);
  }

  FileSource source_;
  io::CopyingInputStreamAdaptor stream_;
  int depth_ = 0;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

onnx::ModelProto read_model_file(FILE* file) { return ModelReader(file).read_model(); }

}  // namespace hone::impl::onnx_reader
