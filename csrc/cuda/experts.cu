#include "cuda/threads.cuh"

namespace judder::cuda {
namespace {

// A warp a row, here and below.
__global__ void compute_row_margins(Matrix<const float> axes, Matrix<const float> products,
                                    Vector<const float> bias, Vector<float> margins) {
  const Index row = warp_in_grid();
  if (row >= axes.shape[0]) return;
  float squared_norm = 0, margin = -INFINITY;
  for (Index k = lane(); k < axes.shape[1]; k += kWarp) squared_norm += axes(row, k) * axes(row, k);
  for (Index p = lane(); p < products.shape[1]; p += kWarp)
    margin = fmaxf(margin, -(products(row, p) + bias(p)));
  margin = over_warp<Largest>(margin) - over_warp<Sum>(squared_norm);
  if (lane() == 0) margins(row) = margin;
}

__global__ void route_rows(Matrix<const float> logits, Vector<const Index> offsets,
                           Matrix<const float> margins, Matrix<const Index> routes,
                           Matrix<double> probabilities, Vector<Index> non_finite) {
  const Index row = warp_in_grid(), class_count = probabilities.shape[1];
  if (row >= logits.shape[0]) return;
  Index route = 0, step = 0;
  for (Index other = 1; other < routes.shape[0]; ++other)
    if (logits(row, other) > logits(row, route)) route = other;
  if (lane() == 0 && logits(row, 0) - logits(row, 0) != 0) non_finite(0) = 1;
  while (step + 1 < routes.shape[1] && !(margins(routes(route, step), row) >= 0)) ++step;

  const Index offset = offsets(routes(route, step));
  float largest = -INFINITY;
  for (Index k = lane(); k < class_count; k += kWarp)
    largest = fmaxf(largest, logits(row, offset + k));
  largest = over_warp<Largest>(largest);
  double total = 0;
  for (Index k = lane(); k < class_count; k += kWarp)
    total += expf(logits(row, offset + k) - largest);
  total = over_warp<Sum>(total);
  for (Index k = lane(); k < class_count; k += kWarp)
    probabilities(row, k) = expf(logits(row, offset + k) - largest) / total;
}

}  // namespace

void compute_margins(Stream stream, Matrix<const float> axes, Matrix<const float> products,
                     Vector<const float> bias, Vector<float> margins) {
  launch(stream, ceil_div(axes.shape[0], kWarps), compute_row_margins, axes, products, bias,
         margins);
}

void apply_routes(Stream stream, Matrix<const float> logits, Vector<const Index> offsets,
                  Matrix<const float> margins, Matrix<const Index> routes,
                  Matrix<double> probabilities, Vector<Index> non_finite) {
  launch(stream, ceil_div(logits.shape[0], kWarps), route_rows, logits, offsets, margins, routes,
         probabilities, non_finite);
}

}  // namespace judder::cuda
