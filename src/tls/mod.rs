//! TLS: the serving certificate, where it comes from, and whose client certificates count.

mod certificates;
mod client_ca;
mod directory;
mod serving;

pub use certificates::{PemPair, expiry, life_left};
pub use client_ca::ClientCa;
pub use directory::{CertificateDirectory, WithoutCa};
use serving::roots;
pub use serving::{CA_FILE, CERTIFICATE_FILE, Error, KEY_FILE, ServingCertificate};
