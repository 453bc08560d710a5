// Implements hone/graph.h.
#include <algorithm>
#include <deque>

#include "api/access.h"
#include "api/c_boundary.h"
#include "base/words.h"
#include "hone/graph.h"

using namespace hone::impl;  // NOLINT(google-build-using-namespace): the C functions cannot be inside it.

struct hone_tensor {
  hone::Tensor handle;
  std::string description;
};

struct hone_graph {
  hone::Graph handle;
  std::deque<hone_tensor> tensors = {};  // By their ids. They are made when they are first asked for.
  std::string text = {};
};

namespace {

const hone_tensor* handle_of(hone_graph& graph, const hone::Tensor& tensor) {
  for (TensorId id = graph.tensors.size(); id <= Access::id(tensor); ++id) {
    const GraphTensor& own = Access::state(graph.handle).tensor(id);
    graph.tensors.push_back({Access::tensor(graph.handle, id), fmt::format("{} dtype={} shape={}", as_word(own.name),
                                                                           name(own.type), shape_text(own.shape))});
  }
  return &graph.tensors[Access::id(tensor)];
}

}  // namespace

hone_status hone_graph_create(const char* text, hone_graph** out) {
  return status_of([&] {
    *needed(out, "out") = nullptr;
    *out = new hone_graph{text != nullptr ? hone::Graph(text) : hone::Graph()};
  });
}

hone_status hone_graph_add_size(hone_graph* graph, const char* name, int64_t least, int64_t most) {
  return status_of([&] { needed(graph, "graph")->handle.add_size(needed(name, "name"), least, most); });
}

hone_status hone_graph_add(hone_graph* graph, const char* name, const char* keyword, const hone_tensor* const* inputs,
                           size_t input_count, const char* attributes, const hone_tensor** out) {
  return hone_graph_add_node(graph, &name, keyword, inputs, input_count, attributes, out, 1);
}

hone_status hone_graph_add_node(hone_graph* graph, const char* const* names, const char* keyword,
                                const hone_tensor* const* inputs, size_t input_count, const char* attributes,
                                const hone_tensor** outputs, size_t output_count) {
  return status_of([&] {
    // An output may be the very variable that holds an input.
    const std::vector<const hone_tensor*> given(inputs, inputs != nullptr ? inputs + input_count : inputs);
    std::fill_n(needed(outputs, "outputs"), output_count, nullptr);
    if (input_count > 0) needed(inputs, "inputs");
    if (output_count == 0) invalid("the argument 'output_count' is 0");
    std::vector<hone::Tensor> operands;
    operands.reserve(input_count);
    for (size_t i = 0; i < input_count; ++i) operands.push_back(needed(given[i], fmt::format("inputs[{}]", i))->handle);
    // There is a name for each output, even an empty one, so that the graph refuses a wrong count.
    std::vector<std::string> all_names(output_count);
    for (size_t i = 0; names != nullptr && i < output_count; ++i) all_names[i] = or_none(names[i]);
    const std::vector<hone::Tensor> added =
        needed(graph, "graph")->handle.add_node(needed(keyword, "keyword"), operands, or_none(attributes), all_names);
    for (size_t i = 0; i < output_count; ++i) outputs[i] = handle_of(*graph, added.at(i));
  });
}

hone_status hone_graph_add_output(hone_graph* graph, const hone_tensor* tensor, const char* attributes, int64_t* uid) {
  return status_of([&] {
    const int64_t added =
        needed(graph, "graph")->handle.add_output(needed(tensor, "tensor")->handle, or_none(attributes));
    if (uid != nullptr) *uid = added;
  });
}

hone_status hone_graph_find(hone_graph* graph, const char* name, const hone_tensor** out) {
  return status_of([&] {
    *needed(out, "out") = nullptr;
    const hone::Tensor found = needed(graph, "graph")->handle.tensor(needed(name, "name"));
    *out = handle_of(*graph, found);
  });
}

hone_status hone_graph_text(hone_graph* graph, const char** out) {
  return status_of([&] {
    *needed(out, "out") = nullptr;
    graph->text = needed(graph, "graph")->handle.text();
    *out = graph->text.c_str();
  });
}

void hone_graph_destroy(hone_graph* graph) { delete graph; }

int64_t hone_tensor_uid(const hone_tensor* tensor) { return tensor != nullptr ? tensor->handle.uid() : 0; }

const char* hone_tensor_describe(const hone_tensor* tensor) {
  return tensor != nullptr ? tensor->description.c_str() : "";
}

hone_status hone_graph_plan(hone_context* context, const hone_graph* graph, const char* options, hone_plan** out) {
  return status_of([&] {
    *needed(out, "out") = nullptr;
    *out = new hone_plan{{needed(context, "context")->handle, needed(graph, "graph")->handle, or_none(options)}};
  });
}

hone_status hone_plan_port(const hone_plan* plan, int64_t uid, hone_port* out) {
  return status_of([&] {
    static_assert(HONE_MOST_AXES == kMostAxes);
    *needed(out, "out") = {};
    const GraphPlan& own = Access::state(needed(plan, "plan")->handle).of_graph("hone_plan_port()");
    const Port* found = own.graph().find_port(uid);
    if (found == nullptr) invalid("the graph has no tensor with the uid {}", uid);
    const hone::Port port = port_at(own, *found);
    out->rank = port.shape.size();
    std::ranges::copy(port.shape, out->shape);
    std::ranges::copy(port.strides, out->strides);
    out->bytes = port.bytes;
  });
}
