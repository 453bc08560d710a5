// The tensors of a network's ports: from .npy files, to them, or made up.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/cli/network/network.h"
#include "tools/formats/npy.h"

namespace hone::impl::cli {

// By the names of the ports.
using PortPaths = std::map<std::string, std::string>;

// From the NAME=FILE words of --in or --out. Throws if the network lacks a name.
PortPaths port_paths(const Network& network, const std::vector<std::string>& words, bool outputs);

// Each file is read once, as it may be a pipe.
class GivenArrays {
 public:
  GivenArrays() = default;
  explicit GivenArrays(const PortPaths& paths);

  const onnx_reader::InputShapes& shapes() const { return shapes_; }
  // Throws unless the array for the port, if there is one, has exactly this shape.
  void require_shape(const std::string& port, const NpyLayout& layout) const;
  // The port's memory, for which it gives up the file. Without a file, the elements are made up.
  std::vector<std::byte> take(const std::string& port, const NpyLayout& layout);

 private:
  PortPaths paths_;
  std::map<std::string, std::string> contents_;
  onnx_reader::InputShapes shapes_;
};

NpyLayout layout_of(const Graph& graph, const Port& port, const SizeValues& sizes);
// From the first element to the last.
size_t span_bytes(const NpyLayout& layout);

}  // namespace hone::impl::cli
