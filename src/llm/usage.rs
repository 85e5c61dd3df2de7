//! What one call used, as its server reports it.

use serde_json::Value;

use super::price::Price;

/// An estimate for a server that does not count tokens, so that a budget still holds.
const BYTES_PER_TOKEN: usize = 4;

#[derive(Debug, Clone, Copy)]
pub struct CallUsage {
    pub tokens_in: u64,
    pub tokens_out: u64,
    /// None if the cost is not known.
    pub dollars: Option<f64>,
}

impl CallUsage {
    /// Reads a `usage` object. A count that it lacks is estimated from the bytes that were sent or received.
    pub fn read(usage: &Value, bytes_sent: usize, bytes_received: usize) -> Self {
        let tokens_in = count(usage, &["prompt_tokens", "input_tokens"]).unwrap_or(estimate_tokens(bytes_sent));
        // Some servers count reasoning only in the total.
        let rest_of_total = count(usage, &["total_tokens"]).map(|total| total.saturating_sub(tokens_in));
        let tokens_out = count(usage, &["completion_tokens", "output_tokens"]).max(rest_of_total);
        Self {
            tokens_in,
            tokens_out: tokens_out.unwrap_or(estimate_tokens(bytes_received)),
            dollars: usage["cost"].as_f64().filter(|cost| *cost >= 0.0),
        }
    }

    /// Works out the cost from `price`, unless the server reported it.
    pub fn priced_at(self, price: Option<Price>) -> Self {
        let dollars = self.dollars.or(price.map(|price| price.cost(self.tokens_in, self.tokens_out)));
        Self { dollars, ..self }
    }
}

/// The number under the first of `names` that holds one.
fn count(usage: &Value, names: &[&str]) -> Option<u64> {
    names.iter().find_map(|name| usage[name].as_f64()).map(|count| count as u64)
}

fn estimate_tokens(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}
