// A graph's text or a model, as an input that a command takes as a whole.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "frontends/onnx/model.h"
#include "hone/error.hpp"

namespace hone::impl::cli {

class Network {
 public:
  // `sizes` are those of --dim.
  Network(std::string source, std::shared_ptr<const onnx_reader::Model> model, onnx_reader::SymbolicSizes sizes);
  Network(std::string source, Graph graph, onnx_reader::SymbolicSizes sizes);

  const std::string& source() const { return source_; }
  // The names of the ports that are read from files, or written to them. The constants of a graph's text are read.
  std::vector<std::string> port_names(bool outputs) const;
  // The `shapes` bind the symbolic sizes of a model that --dim leaves open.
  translation::Translation translate(const onnx_reader::InputShapes& shapes = {},
                                     translation::Halves halves = translation::Halves::kept) const;
  // The values for the graph that translate() gave: from --dim, or else from the shapes, or else that end of the range.
  // An open end gives a typical size.
  SizeValues choose_sizes(const Graph& graph, const onnx_reader::InputShapes& shapes = {},
                          int64_t NamedSize::*end = &NamedSize::most) const;
  // An unknown name is no error, since it may be meant for another input of the same command.
  void warn_of_unknown_sizes() const;

  // Whether the command has the model's layers to show, and goes on if the whole cannot run.
  bool is_optional = false;

 private:
  std::string source_;
  std::shared_ptr<const onnx_reader::Model> model_;
  std::optional<Graph> graph_;
  onnx_reader::SymbolicSizes sizes_;
};

// Whether the error says that a network cannot run, and not that hone or the device has failed.
inline bool is_fault_of_input(const Error& error) {
  return error.code() == Status::invalid || error.code() == Status::unsupported ||
         error.code() == Status::out_of_memory;
}

}  // namespace hone::impl::cli
