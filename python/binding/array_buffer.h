// The memory of a NumPy array, through Python's buffer protocol. That is several times faster than DLPack.
#pragma once

#include "binding.h"

namespace hone::python {

class ArrayBuffer {
 public:
  ArrayBuffer() = default;
  ArrayBuffer(const ArrayBuffer&) = delete;
  ArrayBuffer& operator=(const ArrayBuffer&) = delete;
  ~ArrayBuffer() { PyBuffer_Release(&view_); }

  // Returns false if the array refuses. It may be called once.
  bool acquire(nb::handle array, int flags) {
    if (PyObject_GetBuffer(array.ptr(), &view_, PyBUF_STRIDES | flags) == 0) return true;
    PyErr_Clear();
    return false;
  }

  const Py_buffer* operator->() const { return &view_; }

 private:
  Py_buffer view_{};
};

}  // namespace hone::python
