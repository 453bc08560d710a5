// The text of a graph.
#include "ops/graph/text.h"
#include "small_graph.h"

void hone::impl::fuzz(std::string_view input) {
  const bool is_graph = is_graph_text(input);
  const auto graph = unless_refused([&] { return parse_graph(input); });
  if (!graph) return;
  require(is_graph, "a graph's text is recognised");
  const auto text = unless_refused([&] { return graph_text(*graph); });
  if (!text) return;
  const Graph again = parse_graph(*text);
  require_same(*text, graph_text(again), "a graph's text reads back");
  for (size_t i = 0; i < graph->tensors().size(); ++i)
    require(graph->tensor(i).shape == again.tensor(i).shape, "a graph's text keeps its shapes");
  for (const auto end : {&NamedSize::least, &NamedSize::most}) {
    SizeValues values;
    for (const NamedSize& size : graph->sizes()) values.push_back(size.*end);
    require(graph->parse_sizes(graph->sizes_text(values)) == values, "the text of sizes reads back");
    unless_refused([&] {
      graph->require_valid(values);
      for (const GraphTensor& tensor : graph->tensors()) {
        for (const Size& size : tensor.shape)
          require(size.at(values) >= 0 && size.at(values) <= size.most(), "a valid size lies within its bounds");
      }
      return true;
    });
  }
  try_out(*graph);
}
