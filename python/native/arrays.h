#pragma once

#include <nanobind/ndarray.h>

#include <initializer_list>
#include <memory>
#include <tuple>
#include <vector>

namespace shardpack::python {

// A NumPy array that takes over `values`.
template <typename T>
nanobind::object ToArray(std::vector<T> values, std::initializer_list<size_t> shape) {
  auto held = std::make_unique<std::vector<T>>(std::move(values));
  held->reserve(1);  // Even an empty array needs an address.
  T* const data = held->data();
  const nanobind::capsule owner(held.get(),
                                [](void* vector) noexcept { delete static_cast<std::vector<T>*>(vector); });
  std::ignore = held.release();
  return nanobind::cast(nanobind::ndarray<nanobind::numpy, T>(data, shape, owner));
}

template <typename T>
nanobind::object ToArray(std::vector<T> values) {
  const size_t count = values.size();
  return ToArray(std::move(values), {count});
}

}  // namespace shardpack::python
