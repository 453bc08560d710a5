// Batch files, commands and output of benchdnn, oneDNN's benchmark, for its conv, deconv, matmul and ip drivers.
//
// The defaults are benchdnn's: a batch of 2, and --dir=FWD_B, which has a bias. Options stay in force, across includes
// too, until --reset, and comma lists multiply out. A name that ends in *4, or for matmul in :4, gives count=4.
//
// A descriptor is a convolution's unless --deconv or --ip came before it. The forward pass of a deconv is dir=dgrad,
// and each pass of an ip is a gemm. Problems of other drivers, and sparse or grouped ones, are left out with a warning.
//
//   --dir, --bia-dt                      dir, bias
//   --dt, --cfg                          dtype, out
//   --attr-fpmath=tf32                   dtype=tf32
//   --attr-acc-mode=f16                  acc=f16
//   --stag, --wtag, --dtag, --strides    layout, where `any` is nhwc; for a gemm a, b, d and their strides
//   --mb                                 n
//   --attr-post-ops                      `sum` is beta, and up to four activations after it make act
//   --batch=FILE                         An include, sought as given and then beside the batch files so far.
//   --match=PATTERN                      A filter (benchdnn_match.h).
//
// Options that control the run, such as --mode and --alg, are ignored. So is --bia_mask, as a bias runs along n. Any
// other option, such as --attr-scales, is ignored with a warning.
#pragma once

#include <filesystem>
#include <optional>

#include "tools/formats/lists/benchdnn_options.h"
#include "tools/formats/lists/shell.h"

namespace hone::impl::lists {

// Whether the line starts with an option or a descriptor.
bool is_batch_line(std::string_view line);
// Whether it is such a line, and has a descriptor or an include.
bool has_benchdnn_problem(std::string_view line);
// If the words are a command of benchdnn, the index of its first argument.
std::optional<size_t> benchdnn_arguments(Words words);
// If benchdnn printed the line about one problem, the options and the descriptor that run it again.
std::optional<std::string_view> reproducer_in(std::string_view line);

// Holds the options in force. Errors name their place.
class BatchReader {
 public:
  // Includes are also sought beside the file `path`.
  BatchReader(Reading& reading, const std::string& path);

  void read(const Source& source);
  void read_line(std::string_view line, const std::string& place);
  // It starts from benchdnn's defaults.
  void read_command(Words arguments, const std::string& place);
  // Whether the last command failed because a batch file is not there.
  bool lacks_include() const { return lacks_include_; }

 private:
  void read_token(const std::string& token, const std::string& place);
  void read_option(const std::string& option, const std::string& value, const std::string& place);
  void read_problem(const std::string& token, const std::string& place);
  Source open_included(const std::string& name);

  Reading& reading_;
  Driver driver_ = Driver::conv;
  std::string foreign_driver_;  // The driver in force, if hone has no problems like its own.
  BenchdnnOptions options_;
  std::optional<MatchFilter> filter_;
  std::vector<std::filesystem::path> open_, folders_;
  size_t includes_ = 0, included_bytes_ = 0;
  bool lacks_include_ = false;
};

void read_benchdnn(const Source& source, Reading& reading);

}  // namespace hone::impl::lists
