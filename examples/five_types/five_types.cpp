// Uses each of the five core types, and saves a batch to the file that the argument names.

#include <tenspect/batch_stacker.hpp>
#include <tenspect/file.hpp>
#include <tenspect/format.hpp>
#include <tenspect/statistics.hpp>

#include <cstdint>
#include <cstdio>
#include <exception>
#include <string>
#include <vector>

namespace {

using namespace tenspect;

void plan_without_values() {
  const Tensor heads(DType::BFloat16, Layout::contiguous({8, 12, 128, 64}).transposed(1, 2));
  const StorageHandle& handle = heads.handle();
  const ReshapeAction action = plan_reshape(heads.layout(), {8, 128, -1});
  fmt::print("handle: {}\naction: {}\n", handle, action);
}

void stack_and_save(const std::string& path) {
  std::vector<BatchStacker::Item> items;
  for (const std::int64_t label : {0, 1, 2}) {
    const auto x = static_cast<float>(label);
    items.push_back({Tensor::from_values<float>(DType::Float32, {2}, {x, x + 1}),
                     Tensor::from_values<std::int64_t>(DType::Int64, {}, {label})});
  }
  const BatchStacker::Batch batch = BatchStacker::batch(items, TensorLocation::Device);

  TensorContainer<std::string> tensors;
  tensors.register_tensor("input", batch.input.tensor());
  tensors.register_tensor("target", batch.target.tensor());
  fmt::print("batch: {}\n", tensors);
  save(path, tensors);
}

void read_back(const std::string& path) {
  const TensorFile file = open(path);
  const Tensor* input = file.tensors.get<2>("input");
  fmt::print("mean: {}\n", statistics(*input).finite->mean);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string path = argc > 1 ? argv[1] : "batch.safetensors";
  plan_without_values();
  stack_and_save(path);
  read_back(path);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
