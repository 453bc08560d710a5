// hone run.
#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/log.h"
#include "ops/ranges.h"
#include "plan/planning.h"
#include "tools/cli/commands.h"
#include "tools/cli/layer_inputs.h"
#include "tools/cli/network/commands.h"
#include "tools/cli/size_inference.h"
#include "tools/cli/sizes.h"
#include "tools/formats/npy.h"

namespace hone::impl::cli {
namespace {

// The paths by uid. Every input is needed, unless a model holds it; of the outputs, at least one.
std::map<int64_t, std::string> paths_of(const Item& item, const std::vector<std::string>& words, bool outputs) {
  const Problem& problem = *item.problem;
  const std::string_view flag = outputs ? "--out" : "--in";
  std::map<std::string, int64_t> ids;
  std::vector<std::string_view> names;
  for (const int64_t id : used_uids(problem)) {
    if (is_output(id) == outputs) names.push_back(ids.emplace(lower_case(uid_name(id)), id).first->first);
  }
  std::map<int64_t, std::string> paths;
  for (const std::string& text : words) {
    const Word word = at_place(flag, [&] { return to_word(text); });
    if (!ids.contains(word.key))
      invalid("{} {}: the problem has no such tensor; {}", flag, printable(text), suggestion(word.key, names));
    if (!paths.emplace(ids[word.key], word.value).second) invalid("{} {} is given twice", flag, word.key);
  }
  for (const auto& [name, id] : ids) {
    if (item.terms && model_holds(*item.terms, id)) continue;
    if (!paths.contains(id) && (!outputs || paths.empty())) invalid("the problem needs {} {}=FILE.npy", flag, name);
  }
  return paths;
}

// Whether a model holds this matrix transposed, and its shape cannot tell which way round a file has it.
bool is_ambiguous(const Problem& problem, int64_t id) {
  if (!problem.is_gemm() || (id != uid::a && id != uid::b)) return false;
  const GemmShape& s = problem.gemm;
  return (id == uid::a ? s.a : s.b) == Order::col && (id == uid::a ? s.m : s.n) == s.k && s.k > 1;
}

// The contents by uid. Each file is read once, as it may be a pipe.
std::map<int64_t, std::string> read_files(const Problem& problem, const std::map<int64_t, std::string>& paths) {
  // A file that is larger than a range allows is read too, so that the error can name its size.
  const size_t least_limit = problem.least ? size_t{1} << 28 : 0;
  std::map<int64_t, std::string> files;
  for (const auto& [id, path] : paths) {
    const size_t limit = std::max(least_limit, most_npy_bytes(problem, id));
    files[id] = read_file(open_file(path), path, limit, "a .npy file of this tensor");
  }
  return files;
}

Problem at_size_of_files(const Problem& problem, const std::map<int64_t, std::string>& paths,
                         const std::map<int64_t, std::string>& files) {
  if (!problem.least) return problem;
  ArrayShapes shapes;
  for (const auto& file : files) {
    shapes[file.first] =
        at_place(printable(paths.at(file.first), 400), [&] { return read_npy_header(file.second).shape; });
  }
  return at_size_of_arrays(problem, shapes);
}

// `problem` is the item's, at the size of the files.
HostTensors tensors_in(const Item& item, const Problem& problem, const std::map<int64_t, std::string>& paths,
                       std::map<int64_t, std::string> files) {
  HostTensors host;
  for (const int64_t id : used_uids(problem)) {
    host[id].bytes.resize(tensor_of(problem, id).bytes());
    if (!paths.contains(id)) continue;
    const std::string& path = paths.at(id);
    const std::string contents = std::move(files.at(id));
    at_place(printable(path, 400), [&] { read_npy(contents, problem, id, host[id].bytes.data()); });
    host[id].is_given = true;
    const NpyHeader header = read_npy_header(contents);
    host[id].held_integers = header.code.find_first_of("iu") == 0;
    // NumPy saves the transpose of an array in Fortran's order.
    if (item.terms && is_ambiguous(problem, id) && !header.fortran) {
      warn(
          fmt::format("{} is square and is taken as {}, but the model holds it transposed: if this is the model's own "
                      "array, save its transpose",
                      printable(path, 400), id == uid::a ? "m x k" : "k x n"));
    }
  }
  if (item.terms) at_place(item.place, [&] { apply_terms(*item.terms, problem, host); });
  return host;
}

}  // namespace

int run(const Arguments& arguments) {
  Inputs read(arguments, Purpose::running);
  if (!read.networks.empty()) return run_network(arguments, read);
  const Item item = for_running(read.only_item());
  const Problem& given = *item.problem;
  if (item.terms) require_runnable(item, arguments.reading.set);
  const auto inputs = paths_of(item, arguments.tensors_in, false),
             outputs = paths_of(item, arguments.tensors_out, true);
  std::vector<OutputFile> files;
  for (const auto& [id, path] : outputs) {
    require_writable(path);
    files.emplace_back("--out " + lower_case(uid_name(id)), path);
  }
  require_distinct(files);
  const std::shared_ptr<Context>& context = read.context();
  const Device& device = *context->device;
  if (!given.least) checked_against_memory(given, device);
  std::map<int64_t, std::string> contents = read_files(given, inputs);
  const Problem problem = at_size_of_files(given, inputs, contents);
  HostTensors host = tensors_in(item, checked_against_memory(problem, device), inputs, std::move(contents));
  Plan whole = make_plan(context, given, context->options).plan;
  const Plan plan = whole.reshape(runtime_sizes(problem));
  UidMap<Buffer> buffers;
  std::vector<hone_binding> bindings;
  for (const int64_t id : used_uids(problem)) {
    const std::vector<std::byte>& bytes = host[id].bytes;
    if (id == uid::b && problem.const_b) {
      whole.set_constant(id, bytes.data());
      continue;
    }
    buffers[id] = Buffer(device, bytes.size());
    bindings.push_back({id, buffers[id].data(), 0});
    if (!bytes.empty()) device.upload({buffers[id].data()}, bytes.data(), bytes.size());
  }
  const Buffer workspace(device, plan.workspace_size());
  plan.execute(bindings, workspace.data());
  for (const auto& [id, data, offset] : bindings) {
    if (!outputs.contains(id)) continue;
    std::vector<std::byte>& bytes = host[id].bytes;
    if (!bytes.empty()) device.download(bytes.data(), {data, offset}, bytes.size());
    write_file(outputs.at(id), write_npy(problem, id, bytes.data()));
  }
  if (arguments.json) {
    Json result = SizedProblem{given, problem}.json();
    result.update({{"tag", plan.measurement().tag}, {"source", name(plan.source())}});
    print_json(result);
  }
  return kDone;
}

}  // namespace hone::impl::cli
