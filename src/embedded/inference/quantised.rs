//! Products with quantised matrices, in the formats and shapes for which candle has fast kernels.

use anyhow::Result;
use candle_core::quantized::{GgmlDType, QMatMul, QTensor};
use candle_core::{Device, Module, Tensor};

/// Candle's fast kernels take only widths that are a multiple of this, so narrower rows are padded with zeros.
const WIDTH_STEP: usize = 256;

pub fn padded_width(width: usize) -> usize {
    width.next_multiple_of(WIDTH_STEP)
}

/// The most exact format that is fast on `device`.
pub fn precise_format(device: &Device) -> GgmlDType {
    if device.is_cpu() && has_avx2_without_vnni() { GgmlDType::Q6K } else { GgmlDType::Q8_0 }
}

/// On such a processor candle has a tiled kernel for Q6K, and none for Q8_0.
/// Candle does not say which kernels it has picked, so this repeats its test, and heeds the variable that it heeds.
#[cfg(target_arch = "x86_64")]
fn has_avx2_without_vnni() -> bool {
    let has_avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    let has_vnni = is_x86_feature_detected!("avx512vnni") || is_x86_feature_detected!("avxvnni");
    let is_avx2_forced = std::env::var("MISTRALRS_FORCE_AVX2").as_deref() == Ok("1");
    has_avx2 && (!has_vnni || is_avx2_forced)
}

#[cfg(not(target_arch = "x86_64"))]
fn has_avx2_without_vnni() -> bool {
    false
}

/// A linear layer without a bias. Its inputs and outputs are rows of floats, laid end to end.
#[derive(Clone)]
pub struct QuantisedLinear {
    matrix: QMatMul,
    /// Of an input row, before padding.
    width: usize,
    /// A smaller batch is padded with rows of zeros.
    min_batch: usize,
    device: Device,
}

impl QuantisedLinear {
    pub fn new(matrix: QTensor, width: usize) -> Result<Self> {
        // Candle gives a single row of Q6K to another kernel, which rounds differently. A token's result would then
        // depend on how it was batched, and so a reply on what was cached.
        let min_batch = if matrix.dtype() == GgmlDType::Q6K { 2 } else { 1 };
        Ok(Self { device: matrix.device(), matrix: QMatMul::from_qtensor(matrix)?, width, min_batch })
    }

    pub fn forward(&self, input: &[f32]) -> Result<Vec<f32>> {
        let batch = input.len() / self.width;
        let padded_batch = batch.max(self.min_batch);
        let padded_width = padded_width(self.width);
        let mut padded = vec![0.0; padded_batch * padded_width];
        for (padded_row, row) in padded.chunks_mut(padded_width).zip(input.chunks(self.width)) {
            padded_row[..self.width].copy_from_slice(row);
        }
        let output = self.matrix.forward(&Tensor::from_vec(padded, (padded_batch, padded_width), &self.device)?)?;
        Ok(output.narrow(0, 0, batch)?.flatten_all()?.to_vec1()?)
    }

    /// The matrix's own rows at these indices, as for a table of embeddings.
    pub fn rows(&self, indices: &[u32]) -> Result<Vec<f32>> {
        let padded = self.matrix.embedding(&Tensor::new(indices, &self.device)?)?;
        Ok(padded.narrow(1, 0, self.width)?.flatten_all()?.to_vec1()?)
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn batching_changes_no_bit() {
        const ROWS: usize = 16;
        const WIDTH: usize = 192;
        let mut rng = crate::types::seeded_rng(1, "quantised");
        let weights: Vec<f32> = (0..ROWS * WIDTH_STEP).map(|_| rng.random_range(-1.0..1.0)).collect();
        let input: Vec<f32> = (0..5 * WIDTH).map(|_| rng.random_range(-1.0..1.0)).collect();
        let weights = Tensor::from_vec(weights, (ROWS, WIDTH_STEP), &Device::Cpu).unwrap();
        for format in [GgmlDType::Q6K, GgmlDType::Q8_0] {
            let linear = QuantisedLinear::new(QTensor::quantize(&weights, format).unwrap(), WIDTH).unwrap();
            let one_by_one: Vec<f32> = input.chunks(WIDTH).flat_map(|row| linear.forward(row).unwrap()).collect();
            assert_eq!(linear.forward(&input).unwrap(), one_by_one, "{format:?}");
        }
    }
}
