// The signature of a call: all that its checks and its plan depend on, as bytes that can be looked up.
//
// That is the type, shape, strides and alignment of each NumPy array, and the type and value of each other argument.
// Only exact types are encoded, since a subclass may behave in any way. A call with anything else has no signature.
#include <algorithm>
#include <array>
#include <string_view>

#include "array_buffer.h"
#include "binding.h"

namespace hone::python {
namespace {

// NOLINTBEGIN(misc-no-recursion): each level of a container adds bytes, and their number is bounded.
class Signature {  // NOLINT(*-member-init): only the bytes that were written are read.
 public:
  explicit Signature(nb::handle array_type) : array_type_(array_type) {}

  bool add(PyObject* value) {
    if (value == Py_None) return put('n');
    if (nb::handle(value).type().is(array_type_)) return put('a') && add_array(value);
    if (PyBool_Check(value)) return put(value == Py_True ? '1' : '0');
    if (PyLong_CheckExact(value)) return put('i') && add_integer(value);
    if (PyFloat_CheckExact(value)) return put('f') && put(PyFloat_AS_DOUBLE(value));
    if (PyUnicode_CheckExact(value)) return put('s') && add_text(value);
    if (PyTuple_CheckExact(value) || PyList_CheckExact(value)) return put('(') && add_items(value) && put(')');
    return PyDict_CheckExact(value) && put('{') && add_entries(value) && put('}');
  }

  nb::bytes bytes() const { return nb::bytes(bytes_.data(), size_); }

 private:
  bool put(const void* data, size_t size) {
    if (size > bytes_.size() - size_) return false;
    std::copy_n(static_cast<const char*>(data), size, bytes_.data() + size_);
    size_ += size;
    return true;
  }

  template <class Value>
  bool put(Value value) {
    return put(&value, sizeof value);
  }

  bool put_text(std::string_view text) { return put(text.size()) && put(text.data(), text.size()); }

  bool add_array(PyObject* value) {
    ArrayBuffer array;
    // An array without axes may be a setting, such as a stride, and then its value matters.
    if (!array.acquire(value, PyBUF_FORMAT) || array->len == 0 || array->ndim == 0) return false;
    const size_t axes = array->ndim * sizeof(Py_ssize_t);
    return put_text(array->format) && put(address(array->buf) % array->itemsize == 0) && put(array->ndim) &&
           put(array->shape, axes) && put(array->strides, axes);
  }

  bool add_integer(PyObject* value) {
    int overflow = 0;
    const auto number = PyLong_AsLongLongAndOverflow(value, &overflow);
    return overflow == 0 && put(number);
  }

  bool add_text(PyObject* value) {
    Py_ssize_t size = 0;
    const char* text = PyUnicode_AsUTF8AndSize(value, &size);
    if (text == nullptr) PyErr_Clear();
    return text != nullptr && put_text({text, size_t(size)});
  }

  bool add_items(PyObject* sequence) {
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(sequence); ++i) {
      if (!add(PySequence_Fast_GET_ITEM(sequence, i))) return false;
    }
    return true;
  }

  bool add_entries(PyObject* dictionary) {
    PyObject *key = nullptr, *value = nullptr;
    for (Py_ssize_t position = 0; PyDict_Next(dictionary, &position, &key, &value) != 0;) {
      if (!add(key) || !add(value)) return false;
    }
    return true;
  }

  nb::handle array_type_;
  std::array<char, 1024> bytes_;
  size_t size_ = 0;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

void bind_signature(nb::module_& module) {
  // The reference is never given back, as the function may be called until the interpreter ends.
  const nb::handle array_type = nb::object(nb::module_::import_("numpy").attr("ndarray")).release();
  module.def("signature", [array_type](const nb::tuple& arguments) -> nb::object {
    Signature signature(array_type);
    if (!signature.add(arguments.ptr())) return nb::none();
    return signature.bytes();
  });
}

}  // namespace hone::python
