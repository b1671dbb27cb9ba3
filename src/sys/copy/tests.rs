use super::*;

fn agrees_with_slices(lengths: impl Iterator<Item = usize>, copy: impl Fn(*const u8, *mut u8, usize)) {
    let source: Vec<u8> = (0..50_000).map(|i| (i % 251) as u8 + 1).collect();
    for (len, skew) in lengths.flat_map(|len| [0, 1, 16, 31, 32, 48, 63].map(|skew| (len, skew))) {
        let (mut got, mut expected) = (vec![0; len + 2400], vec![0; len + 2400]);
        copy(source[3..].as_ptr(), got[skew..].as_mut_ptr(), len);
        expected[skew..][..len].copy_from_slice(&source[3..][..len]);
        assert_eq!(got, expected, "{len} bytes at {skew}");
    }
}

#[test]
fn short_copies_touch_their_bytes_and_no_others() {
    // SAFETY: both arrays are longer than any copy.
    agrees_with_slices(0..=SHORT, |from, to, len| unsafe { short(from, to, len) });
}

fn every_way_of_this_processor() -> impl Iterator<Item = (Kernel, Stores)> {
    let mut kernels = vec![Kernel::Portable];
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        kernels.extend([false, true].map(|fetches_ahead| Kernel::Avx2 { fetches_ahead }));
    }
    #[cfg(target_arch = "x86_64")]
    kernels.extend([Kernel::Avx512, Kernel::RepMovsb].into_iter().filter(|_| is_x86_feature_detected!("avx512f")));
    #[cfg(target_arch = "aarch64")]
    kernels.push(Kernel::Neon);
    kernels.into_iter().flat_map(|kernel| [(kernel, Stores::Cached), (kernel, Stores::NonTemporal)])
}

#[test]
fn a_copy_to_lines_stays_within_its_last_line() {
    #[repr(align(64))]
    struct Lines([u8; 5 * LINE]);
    let source: Vec<u8> = (1..=250).collect();
    for (kernel, stores) in every_way_of_this_processor() {
        for len in 0..source.len() {
            let mut got = Lines([u8::MAX; 5 * LINE]);
            // SAFETY: there is room for the lines, and the processor has the kernel.
            unsafe { kernel.copy_to_lines(source.as_ptr(), got.0.as_mut_ptr(), len, stores) };
            assert_eq!(got.0[..len], source[..len]);
            assert!(got.0[len.next_multiple_of(LINE)..].iter().all(|&byte| byte == u8::MAX), "{len} bytes");
        }
    }
}

#[test]
fn every_kernel_of_this_processor_agrees() {
    for (kernel, stores) in every_way_of_this_processor() {
        // SAFETY: both arrays are longer than any copy, and the processor has the kernel.
        agrees_with_slices((0..400).chain(2040..2120).chain((16_380..17_500).step_by(37)), |from, to, len| unsafe {
            kernel.copy(from, to, len, stores)
        });
    }
}
