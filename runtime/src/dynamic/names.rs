//! Published names. The launcher keeps them, for the job and all that it spawns.

use crate::{Result, ensure, error, lifecycle};

/// With a port's name, that fits in one message to any launcher.
const MAX_SERVICE: usize = 256;

fn check(service: &str) -> Result {
    let len = service.len();
    ensure!(
        (1..=MAX_SERVICE).contains(&len),
        Arg,
        "a service's name takes 1 to {MAX_SERVICE} bytes, not {len}"
    );
    Ok(())
}

/// `MPI_Publish_name`.
pub fn publish(service: &str, port: &str) -> Result {
    check(service)?;
    ensure!((1..256).contains(&port.len()), Port, "a port's name takes 1 to 255 bytes, not {}", port.len());
    lifecycle::process().pmi.publish(service, port).map_err(|cause| error!(Service, "{cause}"))
}

/// `MPI_Lookup_name`.
pub fn lookup(service: &str) -> Result<String> {
    check(service)?;
    lifecycle::process().pmi.lookup(service).map_err(|cause| error!(Name, "{cause}"))
}

/// `MPI_Unpublish_name`.
pub fn unpublish(service: &str, port: &str) -> Result {
    check(service)?;
    let pmi = &lifecycle::process().pmi;
    let is_another = pmi.lookup(service).is_ok_and(|published| published != port);
    ensure!(!is_another, Service, "the service {service:?} is published with another port");
    pmi.unpublish(service).map_err(|cause| error!(Service, "{cause}"))
}
