//! The product of two matrices of floats, on one thread.

use gemm::Parallelism;

/// How a matrix lies in memory.
pub(crate) enum Order {
    ByRow,
    ByColumn,
}

/// `[rows, depth]` times `[depth, columns]`. Only `right` may lie by column.
pub(crate) fn product(left: &[f32], right: &[f32], depth: usize, order: Order) -> Vec<f32> {
    let rows = left.len() / depth;
    let columns = right.len() / depth;
    let [column_stride, row_stride] = match order {
        Order::ByRow => [1, columns as isize],
        Order::ByColumn => [depth as isize, 1],
    };
    let mut out = vec![0.0; rows * columns];
    #[expect(unsafe_code, reason = "the sizes come from the slices' lengths, so every index is within them")]
    #[rustfmt::skip]
    unsafe {
        gemm::gemm(
            rows, columns, depth,
            out.as_mut_ptr(), 1, columns as isize, false,
            left.as_ptr(), 1, depth as isize,
            right.as_ptr(), column_stride, row_stride,
            0.0, 1.0, false, false, false, Parallelism::None,
        );
    };
    out
}
