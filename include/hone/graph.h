/* Graphs of operations in C. graph.hpp explains the terms, and docs/operations.md lists the keywords and attributes.
   Without the checks of its statuses, a graph of one convolution is built like this:

     hone_graph_create(NULL, &graph);
     hone_graph_add(graph, "x", "input", NULL, 0, "shape=1,64,56,56 layout=nhwc", &operands[0]);
     hone_graph_add(graph, "w", "constant", NULL, 0, "shape=64,64,3,3", &operands[1]);
     hone_graph_add(graph, "y", "conv", operands, 2, "pad=1", &y);
     hone_graph_add_output(graph, y, NULL, &uid_of_y);
     hone_graph_plan(context, graph, NULL, &plan);
*/
#ifndef HONE_GRAPH_H
#define HONE_GRAPH_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */
#include "hone/hone.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* One thread at a time may use a graph. */
typedef struct hone_graph hone_graph;
/* It lives as long as its graph. */
typedef struct hone_tensor hone_tensor;

/* Null text gives an empty graph. */
hone_status hone_graph_create(const char* text, hone_graph** out);
/* The upper end of a range that has none. */
#define HONE_OPEN_END ((int64_t)1 << 48)
/* A size that is given at run time, from `least` to `most` inclusive. Attributes refer to it by its name. */
hone_status hone_graph_add_size(hone_graph* graph, const char* name, int64_t least, int64_t most);
/* Adds one line of a graph's text: an operation, or with the keyword "input" or "constant" such a tensor.
   `attributes` are its key=value words. They and the name may be null. */
hone_status hone_graph_add(hone_graph* graph, const char* name, const char* keyword, const hone_tensor* const* inputs,
                           size_t input_count, const char* attributes, const hone_tensor** out);
/* The same for an operation with `output_count` outputs, such as "split". `names` is null or has one for each. */
hone_status hone_graph_add_node(hone_graph* graph, const char* const* names, const char* keyword,
                                const hone_tensor* const* inputs, size_t input_count, const char* attributes,
                                const hone_tensor** outputs, size_t output_count);
/* `uid`, unless it is null, receives the number by which the output is bound. */
hone_status hone_graph_add_output(hone_graph* graph, const hone_tensor* tensor, const char* attributes, int64_t* uid);
hone_status hone_graph_find(hone_graph* graph, const char* name, const hone_tensor** out);
/* The text lives until the next call of this function on the graph, or until the graph is destroyed. */
hone_status hone_graph_text(hone_graph* graph, const char** out);
void hone_graph_destroy(hone_graph* graph);

/* The number by which it is bound or set: the first, if it has several. It is 0 while the tensor is virtual. */
int64_t hone_tensor_uid(const hone_tensor* tensor);
/* Its name, then its type and shape, as in "y dtype=f32 shape=batch,64,112,112". It lives as long as the tensor. */
const char* hone_tensor_describe(const hone_tensor* tensor);

/* The plan serves as any other, and may outlive the graph. hone_plan_create() does the same for a graph's text. */
hone_status hone_graph_plan(hone_context* context, const hone_graph* graph, const char* options, hone_plan** out);

enum { HONE_MOST_AXES = 8 };

typedef struct {
  size_t rank;
  int64_t shape[HONE_MOST_AXES];
  int64_t strides[HONE_MOST_AXES]; /* In elements. */
  size_t bytes;                    /* From its first element to its last. */
} hone_port;

/* An input, a constant or an output of a graph at the sizes of its plan, which with ranges are the upper ends. An
   open end has a typical size in its place. */
hone_status hone_plan_port(const hone_plan* plan, int64_t uid, hone_port* out);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */
#endif
