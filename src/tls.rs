//! What every HTTP client needs before it is built.

/// Must be called before an HTTP client is built.
pub fn install_provider() {
    // An error only means that it is installed already.
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
