//! Kernel ridge regression, with what it would predict for each group of rows had it not seen that group.
//!
//! With `A = (K + λI)⁻¹` the coefficients are `A Y`, and leaving a group `g` out changes its predictions to
//! `Y_g − (A_gg)⁻¹ (A Y)_g` (An, Liu and Venkatesh, *Fast cross-validation algorithms for least squares support vector
//! machine and kernel ridge regression*). So every fold together costs as much as the fit.

use std::ops::Range;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Accum, Mat, MatMut, MatRef, Par};
use hivewright_core::{Invalid, invalid};

const LAMBDA: f32 = 0.08;
/// About how many columns of the factor's inverse are held at once.
const BLOCK: usize = 512;

/// Each has a row for every row of the targets.
pub(crate) struct Solution {
    pub(crate) coefficients: Mat<f32>,
    pub(crate) out_of_fold: Mat<f32>,
}

/// Leaves the Cholesky factor in the lower triangle.
fn factor(matrix: MatMut<'_, f32>) -> Result<(), Invalid> {
    let mut scratch =
        MemBuffer::new(cholesky_in_place_scratch::<f32>(matrix.nrows(), Par::Seq, Default::default()));
    cholesky_in_place(matrix, Default::default(), Par::Seq, MemStack::new(&mut scratch), Default::default())
        .map(drop)
        .map_err(|_| invalid!("no student can be fitted on the encoder's vectors; try another encoder"))
}

fn solve(factor: MatRef<'_, f32>, mut targets: MatMut<'_, f32>) {
    solve_lower_triangular_in_place(factor, targets.as_mut(), Par::Seq);
    solve_upper_triangular_in_place(factor.transpose(), targets, Par::Seq);
}

/// `groups` are runs of rows, in order, that cover them all.
pub(crate) fn fit(
    mut kernel: Mat<f32>,
    targets: &Mat<f32>,
    groups: &[Range<usize>],
) -> Result<Solution, Invalid> {
    let rows = kernel.nrows();
    (0..rows).for_each(|row| kernel[(row, row)] += LAMBDA);
    factor(kernel.as_mut())?;
    let mut coefficients = targets.clone();
    solve(kernel.as_ref(), coefficients.as_mut());

    let mut residuals = coefficients.clone();
    for block in groups.chunk_by(|one, next| one.start / BLOCK == next.start / BLOCK) {
        let start = block[0].start;
        // The inverse of a lower triangle is zero above these rows.
        let mut inverse = Mat::identity(rows - start, block[block.len() - 1].end - start);
        solve_lower_triangular_in_place(kernel.get(start.., start..), inverse.as_mut(), Par::Seq);
        for group in block {
            let columns = inverse.subcols(group.start - start, group.len());
            let mut own = Mat::zeros(group.len(), group.len());
            matmul(own.as_mut(), Accum::Replace, columns.transpose(), columns, 1.0, Par::Seq);
            factor(own.as_mut())?;
            solve(own.as_ref(), residuals.subrows_mut(group.start, group.len()));
        }
    }
    let out_of_fold = Mat::from_fn(rows, targets.ncols(), |i, j| targets[(i, j)] - residuals[(i, j)]);
    Ok(Solution { coefficients, out_of_fold })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_groups_predictions_are_those_of_a_fit_without_it() {
        let mut random = fastrand::Rng::with_seed(1);
        let points = Vec::from_iter((0..BLOCK + 30).map(|_| random.f32() * 30.0));
        let targets = Mat::from_fn(points.len(), 2, |row, _| points[row].sin() + random.f32());
        let kernel = |a: usize, b: usize| (-(points[a] - points[b]).abs()).exp();
        let all = Mat::from_fn(points.len(), points.len(), kernel);
        let groups = [0..1, 1..BLOCK - 2, BLOCK - 2..BLOCK + 5, BLOCK + 5..points.len()];
        let solution = fit(all, &targets, &groups).unwrap();
        for group in groups {
            let rest = Vec::from_iter((0..points.len()).filter(|row| !group.contains(row)));
            let without = Mat::from_fn(rest.len(), rest.len(), |a, b| kernel(rest[a], rest[b]));
            let theirs = Mat::from_fn(rest.len(), 2, |row, column| targets[(rest[row], column)]);
            let refitted =
                fit(without, &theirs, std::slice::from_ref(&(0..rest.len()))).unwrap().coefficients;
            for row in group {
                let predicted: f32 =
                    (0..rest.len()).map(|other| kernel(row, rest[other]) * refitted[(other, 1)]).sum();
                assert!((predicted - solution.out_of_fold[(row, 1)]).abs() < 0.01, "{row}");
            }
        }
    }
}
