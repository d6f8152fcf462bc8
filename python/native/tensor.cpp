#include "tenspect/tensor.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <tuple>

#include "bindings.hpp"
#include "layout/slice.hpp"
#include "tensor/passes/compare_pass.hpp"
#include "tensor/storage/storage.hpp"
#include "tenspect/statistics.hpp"

namespace tenspect {
namespace {

/// As with numbers in a text file, nobody chose the dtype.
Tensor tensor_of_numbers(std::string_view dtype, const Shape& shape, const nb::bytes& bytes) {
  const Tensor tensor = Tensor::from_bytes(parse_dtype(dtype), shape,
                                           std::as_bytes(std::span(bytes.c_str(), bytes.size())));
  return {tensor.dtype(), tensor.layout(), tensor.handle(), tensor.location(),
          std::make_shared<const Provenance>(Provenance{.dtype_basis = DTypeBasis::Inferred})};
}

/// Whether the values of two tensors of one shape are close, and if so how many are NaN in both.
std::tuple<bool, std::int64_t> closeness(const Tensor& expected, const Tensor& actual, double rtol,
                                         double atol) {
  const Tolerance tolerance{rtol, atol};
  require_valid(tolerance);
  std::optional<DifferenceSums> sums;
  std::int64_t nan_count = 0;
  run_interruptibly([&] {
    static_cast<void>(readable_storage(expected));
    static_cast<void>(readable_storage(actual));
    sums = sums_if_passing(expected, actual, tolerance, std::nullopt);
    if (sums && sums->non_finite_pairs > 0) {
      nan_count = statistics(expected).nan_count;
    }
  });
  return {sums.has_value(), nan_count};
}

}  // namespace

void bind_tensor(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor")
      .def_prop_ro("shape", [](const Tensor& tensor) { return tensor.shape(); })
      .def_prop_ro("strides", [](const Tensor& tensor) { return tensor.layout().strides(); })
      .def_prop_ro("dtype", [](const Tensor& tensor) { return python_text(tensor.dtype_name()); })
      .def_prop_ro("location", [](const Tensor& tensor) { return name_of(tensor.location()); })
      .def_prop_ro("device",
                   [](const Tensor& tensor) { return python_text(tensor.provenance().device); })
      .def("cast", [](const Tensor& tensor,
                      std::string_view dtype) { return tensor.cast(parse_dtype(dtype)); })
      .def("sliced", [](const Tensor& tensor, std::string_view index) {
        return tensor.with_layout(apply_slice(tensor.layout(), index));
      });
  module.def("tensor_of_numbers", tensor_of_numbers);
  module.def("tensor_without_data",
             [](std::string_view dtype, const Shape& shape, const Strides& strides) {
               return Tensor(parse_dtype(dtype), Layout::strided(shape, strides));
             });
  module.def("closeness", closeness);
}

}  // namespace tenspect
