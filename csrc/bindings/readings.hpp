// Python's `Reading` tuples. In Python, making them would take a fifth of a Monitor's time.
#pragma once

#include <cmath>

#include "bindings/arrays.hpp"
#include "cpu/stream.hpp"

namespace judder::bindings {

class ReadingFactory {
 public:
  ReadingFactory(py::type reading_type, py::tuple statuses, py::tuple classes, py::str model_id,
                 Index window_length)
      : type_(reading_type),
        statuses_(statuses),
        classes_(classes),
        model_id_(model_id),
        window_length_(window_length) {
    const auto fields = py::make_tuple(
        "stream", "offset", "length", "status", "label", "closest", "confidence", "novelty",
        "probabilities", "alarm", "warnings", "model_id", "sensor_alarm", "rms", "velocity_rms");
    require(PyType_IsSubtype(get_type(), &PyTuple_Type) && fields.equal(type_.attr("_fields")),
            "reading_type must be a named tuple with the fields of a Reading");
    require(statuses.size() > cpu::kNoSignal, "statuses must name every status");
  }

  // `probabilities` has one for each class. A `velocity` of NaN becomes None.
  py::object make_reading(const cpu::Reading& reading, Index stream, py::handle offset,
                          const double* probabilities, double velocity, py::handle warnings) const {
    const bool has_signal = reading.status != cpu::kNoSignal;
    const auto float_if = [](bool is_defined, double value) -> py::object {
      return is_defined ? py::object(py::float_(value)) : py::none();
    };
    const py::object none = py::none(), closest = classes_[reading.closest];
    py::dict by_class;
    for (std::size_t k = 0; has_signal && k < classes_.size(); ++k)
      by_class[classes_[k]] = probabilities[k];
    py::object values[] = {py::int_(stream),
                           py::reinterpret_borrow<py::object>(offset),
                           window_length_,
                           statuses_[reading.status],
                           reading.status == cpu::kKnown ? closest : none,
                           has_signal ? closest : none,
                           float_if(has_signal, reading.confidence),
                           float_if(has_signal, reading.novelty),
                           by_class,
                           py::bool_(reading.alarm),
                           py::reinterpret_borrow<py::object>(warnings),
                           model_id_,
                           py::bool_(reading.sensor_alarm),
                           float_if(!(reading.flags & cpu::kMissing), reading.rms),
                           float_if(has_signal && !std::isnan(velocity), velocity)};
    const py::tuple arguments(1), items(std::size(values));
    for (std::size_t k = 0; k < std::size(values); ++k) items[k] = std::move(values[k]);
    arguments[0] = items;
    PyObject* result = PyTuple_Type.tp_new(get_type(), arguments.ptr(), nullptr);
    if (!result) throw py::error_already_set();
    return py::reinterpret_steal<py::object>(result);
  }

 private:
  PyTypeObject* get_type() const { return reinterpret_cast<PyTypeObject*>(type_.ptr()); }

  py::type type_;
  py::tuple statuses_, classes_;
  py::str model_id_;
  py::int_ window_length_;
};

}  // namespace judder::bindings
