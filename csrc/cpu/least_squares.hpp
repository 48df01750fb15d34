// The incremental least-squares update: a QR factorisation that grows by blocks of nodes.
//
// Ridge regression is least squares on [H; √ridge·I] against [T; 0], so each vector here has one
// entry per training row and then one per node. In the residual, those last entries are the
// output weights times -√ridge, which is why R is never needed.
#pragma once

#include "common/view.hpp"

namespace judder::cpu {

// out = the listed columns of `hidden`, as rows.
void gather(Matrix<const float> hidden, Vector<const Index> columns, Matrix<double> out);

// The last rows of `basis`, one for each row of `overlap`, hold hidden outputs on entry, and
// are orthonormalised against all earlier rows. `overlap` holds their products with those rows.
//
// Their projection is subtracted from `residual`. `energy`, (2, outputs), becomes its squared norm
// with and without the penalty, and `errors` the squared training error after each new node.
void extend(Matrix<double> basis, Matrix<const double> overlap, double ridge,
            Matrix<double> residual, Matrix<double> energy, Vector<double> errors);

}  // namespace judder::cpu
