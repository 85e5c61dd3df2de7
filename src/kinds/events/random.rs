//! Random choices among policies that depend on their ids and not on their places in the pack.
//!
//! Each policy gets a random number of its own, and the choice goes to the lowest. So adding or editing one policy
//! leaves the choices among the others as they were, and most of a seed's events stay the same.

use std::f64::consts::LN_2;

/// 2^64 divided by the golden ratio, the usual multiplier for mixing bits.
const MIX_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
const MIX_SHIFT: u32 = 29;
const MANTISSA_BITS: u32 = 52;
const EXPONENT_BIAS: i32 = 1023;
const SERIES_TERMS: i32 = 10;

/// A uniform number strictly between 0 and 1.
pub fn uniform_for(id: &str, salt: u64) -> f64 {
    let mut hash = salt;
    // Two more rounds mix the last byte in as well as the others.
    for byte in id.bytes().chain([0; 2]) {
        hash = (hash ^ u64::from(byte)).wrapping_mul(MIX_MULTIPLIER);
        hash ^= hash >> MIX_SHIFT;
    }
    let top_bits = hash >> (u64::BITS - MANTISSA_BITS);
    (top_bits as f64 + 0.5) / (1_u64 << MANTISSA_BITS) as f64
}

/// A key for a weighted choice: the chance that an id has the lowest key is in proportion to its weight.
pub fn weighted_key(id: &str, salt: u64, weight: f64) -> f64 {
    negative_ln(uniform_for(id, salt)) / weight
}

/// `-ln(x)`, in plain arithmetic, because the last bit of `f64::ln` differs between machines.
fn negative_ln(x: f64) -> f64 {
    // x = mantissa / 2^halvings, with the mantissa in [1, 2).
    let halvings = EXPONENT_BIAS - (x.to_bits() >> MANTISSA_BITS) as i32;
    let mantissa = x * f64::from_bits(((EXPONENT_BIAS + halvings) as u64) << MANTISSA_BITS);
    // ln(mantissa) = 2z (1 + z²/3 + z⁴/5 + …)
    let z = (mantissa - 1.0) / (mantissa + 1.0);
    let mut series = 0.0;
    for term in (0..SERIES_TERMS).rev() {
        series = series * z * z + 1.0 / f64::from(2 * term + 1);
    }
    f64::from(halvings) * LN_2 - 2.0 * z * series
}

#[cfg(test)]
#[test]
fn the_series_gives_the_negative_logarithm() {
    for x in [1e-15, 0.001, 0.3, 0.5, 0.999] {
        assert!((negative_ln(x) + f64::ln(x)).abs() < 1e-9);
    }
}
