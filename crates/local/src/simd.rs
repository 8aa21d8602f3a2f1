//! Plain loops, compiled a second time for wider vectors.

/// Runs `work` with AVX-512 or AVX2 where the processor has it. Only code that is inlined into `work` gains, so the closure and
/// what it calls must be `#[inline(always)]`. Floats are never reordered or fused, so the result is the same.
#[inline(always)]
pub(crate) fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512bw") {
        #[target_feature(enable = "avx512bw")]
        fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        #[expect(unsafe_code, reason = "the processor is known to have the instructions")]
        return unsafe { with_avx512(work) };
    }
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        #[expect(unsafe_code, reason = "the processor is known to have the instructions")]
        return unsafe { with_avx2(work) };
    }
    work()
}
