//! Where a control plane listens, and which addresses its Services get. Those are always in the loopback range.

use std::{
    net::Ipv4Addr,
    sync::atomic::{AtomicU32, Ordering},
};

use super::loopback;

/// The near end of the link to the guest, in the network namespace that `scripts/test-node` makes.
pub const BESIDE_GUEST: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);

#[derive(Clone, Copy)]
pub enum Network {
    /// There are no nodes, and a test listens at a Service's address itself.
    Loopback,
    /// A node is at the other end of the link, and its kube-proxy has the Services' addresses.
    Guest,
}

impl Network {
    pub(super) fn address(self) -> Ipv4Addr {
        match self {
            Self::Loopback => loopback(),
            Self::Guest => BESIDE_GUEST,
        }
    }

    /// The address of the Service `kubernetes`, the first of a /24. No two control planes that run at once share
    /// a range, or both might draw the same address.
    pub fn first_service(self) -> Ipv4Addr {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        match self {
            Self::Loopback => {
                let serial = NEXT.fetch_add(1, Ordering::Relaxed);
                Ipv4Addr::new(127, 100 + ((std::process::id() + serial / 256) % 150) as u8, serial as u8, 1)
            }
            Self::Guest => Ipv4Addr::new(127, 96, 0, 1),
        }
    }

    pub(super) fn apiserver_flags(self) -> Vec<String> {
        let flags: &[&str] = match self {
            Self::Loopback => &[
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                "--disable-admission-plugins=ServiceAccount",
            ],
            Self::Guest => {
                &[&format!("--advertise-address={BESIDE_GUEST}"), "--kubelet-preferred-address-types=InternalIP"]
            }
        };
        flags.iter().map(ToString::to_string).collect()
    }
}
