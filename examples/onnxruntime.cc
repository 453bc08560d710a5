// Runs an ONNX model in ONNX Runtime with hone's provider, on inputs of ones. Each symbolic size is 1.
// It links only ONNX Runtime:
//
//   c++ -std=c++17 onnxruntime.cc -lonnxruntime -o run_model
//   ./run_model model.onnx $(pkg-config --variable onnxruntime_provider hone)
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

// These are all the lines that a program needs for hone. The library is registered once for the process.
void add_hone(Ort::Env& env, Ort::SessionOptions& options, const char* library) {
  const std::string name = "HoneExecutionProvider";
  env.RegisterExecutionProviderLibrary(name.c_str(), library);
  std::vector<Ort::ConstEpDevice> devices;
  for (const Ort::ConstEpDevice& device : env.GetEpDevices()) {
    if (device.EpName() == name) devices.push_back(device);
  }
  const std::unordered_map<std::string, std::string> hone_options = {{"mode", "cached"}};
  options.AppendExecutionProvider_V2(env, devices, hone_options);
}

template <class T>
Ort::Value ones(std::vector<int64_t> shape) {
  std::replace(shape.begin(), shape.end(), int64_t{-1}, int64_t{1});
  Ort::Value tensor = Ort::Value::CreateTensor<T>(Ort::AllocatorWithDefaultOptions(), shape.data(), shape.size());
  std::fill_n(tensor.GetTensorMutableData<T>(), tensor.GetTensorTypeAndShapeInfo().GetElementCount(), T{1});
  return tensor;
}

Ort::Value input_like(const Ort::TypeInfo& type) {
  const auto tensor = type.GetTensorTypeAndShapeInfo();
  if (tensor.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT) return ones<float>(tensor.GetShape());
  if (tensor.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64) return ones<int64_t>(tensor.GetShape());
  throw std::runtime_error("this example makes only inputs of float and int64");
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("expected a model, and the path of libhone_onnxruntime.so");
  setenv("ORT_DISABLE_TELEMETRY", "1", 0);
  Ort::Env env;
  Ort::SessionOptions options;
  add_hone(env, options, argv[2]);
  Ort::Session session(env, argv[1], options);

  Ort::IoBinding binding(session);
  const std::vector<std::string> inputs = session.GetInputNames();
  for (size_t i = 0; i < inputs.size(); ++i)
    binding.BindInput(inputs[i].c_str(), input_like(session.GetInputTypeInfo(i)));
  const std::string output = session.GetOutputNames().at(0);
  binding.BindOutput(output.c_str(), Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault));
  session.Run(Ort::RunOptions(), binding);

  const std::vector<Ort::Value> results = binding.GetOutputValues();
  const auto result = results[0].GetTensorTypeAndShapeInfo();
  if (result.GetElementType() != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT || result.GetElementCount() == 0) return 0;
  std::cout.precision(4);
  std::cout << output << "[0] = " << *results[0].GetTensorData<float>() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
