// NumPy arrays as kernel views, and the call of a kernel on them.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <cstdint>
#include <string>

#include "common/view.hpp"

namespace judder::bindings {

namespace py = pybind11;
using namespace py::literals;

// An array of exactly this type with any strides. Bind it with "name"_a.noconvert().
template <class T>
using Array = py::array_t<T, 0>;
using Floats = Array<float>;
using Doubles = Array<double>;

inline void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

// The attribute `name` of `object`, which must be an array of exactly this type.
template <class T>
Array<T> get_array(py::handle object, const char* name) {
  const py::object value = object.attr(name);
  if (!py::isinstance<Array<T>>(value))
    throw py::value_error(std::string(name) + " must be an array of " +
                          std::string(py::str(py::dtype::of<T>())));
  return py::reinterpret_borrow<Array<T>>(value);
}

// T is const for an input. `shape` gives each axis's required size, or -1 for any.
template <class T, int Rank>
View<T, Rank> view(const Array<std::remove_const_t<T>>& array, const char* name,
                   const Index (&shape)[Rank]) {
  const auto fail = [&](const std::string& requirement) {
    throw py::value_error(std::string(name) + " of shape " +
                          std::string(py::str(array.attr("shape"))) + " must " + requirement);
  };
  if (array.ndim() != Rank) fail("have " + std::to_string(Rank) + " dimensions");
  if (!std::is_const_v<T> && !array.writeable()) fail("be writeable");
  if (!(array.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_)) fail("be aligned in memory");
  View<T, Rank> result{const_cast<T*>(array.data()), {}, {}};
  for (int axis = 0; axis < Rank; ++axis) {
    result.shape[axis] = array.shape(axis);
    result.stride[axis] = array.strides(axis) / static_cast<Index>(sizeof(T));
    if (shape[axis] >= 0 && shape[axis] != result.shape[axis])
      fail("have " + std::to_string(shape[axis]) + " entries on axis " + std::to_string(axis));
  }
  return result;
}

// As `view`, for kernels that load complete vectors along the last axis.
template <class T, int Rank>
View<T, Rank> dense_view(const Array<std::remove_const_t<T>>& array, const char* name,
                         const Index (&shape)[Rank]) {
  auto result = view<T, Rank>(array, name, shape);
  if (array.size() > 0 && result.shape[Rank - 1] > 1 && result.stride[Rank - 1] != 1)
    throw py::value_error(std::string(name) + " must be contiguous along its last axis");
  return result;
}

// As `view`, for numbers that index an axis of length `limit`.
template <int Rank>
View<const Index, Rank> indices(const Array<Index>& array, const char* name,
                                const Index (&shape)[Rank], Index limit) {
  const auto result = view<const Index>(array, name, shape);
  require(array.flags() & py::array::c_style, "indices must be contiguous");
  for (Index i = 0; i < array.size(); ++i)
    require(result.data[i] >= 0 && result.data[i] < limit, "an index is out of range");
  return result;
}

// An uninitialised array: a kernel writes `view`, and Python gets `array`.
template <class T, int Rank>
struct Output {
  Array<T> array;
  View<T, Rank> view;
};

template <class T, int Rank>
Output<T, Rank> allocate(const Index (&shape)[Rank]) {
  Array<T> array(shape);
  return {array, view<T>(array, "a result", shape)};
}

// A matrix whose rows start on cache lines. They lie an odd number of lines apart, so that a
// column spreads over every set of the cache.
template <class T>
Output<T, 2> allocate_lines(Index rows, Index columns) {
  constexpr Index kCacheLineElements = 64 / sizeof(T), kSize = sizeof(T);
  const Index pitch = (ceil_div(columns, kCacheLineElements) | 1) * kCacheLineElements;
  require(rows >= 0 && columns >= 0 && rows < (Index{1} << 56) / pitch, "impossible array size");
  Array<T> memory(rows * pitch + kCacheLineElements);
  T* start = memory.mutable_data();
  start += (64 - reinterpret_cast<std::uintptr_t>(start) % 64) % 64 / kSize;
  return {Array<T>({rows, columns}, {pitch * kSize, kSize}, start, memory),
          {start, {rows, columns}, {pitch, 1}}};
}

// The arguments are evaluated first, while the GIL is still held.
template <class Kernel, class... Arguments>
auto without_gil(const Kernel& kernel, const Arguments&... arguments) {
  const py::gil_scoped_release released;
  return kernel(arguments...);
}

}  // namespace judder::bindings
