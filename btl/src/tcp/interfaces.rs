//! Which addresses to listen on, how they go on a card, and which of a peer's to dial.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;

use crate::Error;

/// The most addresses that one process listens on.
pub const MAX_ADDRESSES: usize = 16;

/// This host's addresses that `filter` allows.
pub fn select(filter: &[String]) -> Result<Vec<IpAddr>, Error> {
    let interfaces = if_addrs::get_if_addrs()
        .map_err(|error| Error::new(format!("cannot list the network interfaces: {error}")))?;
    // A link-local IPv6 address means nothing without an interface number, which differs between hosts.
    let usable = interfaces.into_iter().filter(|interface| match interface.ip() {
        IpAddr::V6(ip) if ip.is_unicast_link_local() => false,
        _ => interface.is_oper_up() || !filter.is_empty(),
    });
    choose(&usable.map(|interface| (interface.ip(), interface.name)).collect::<Vec<_>>(), filter)
}

fn choose(available: &[(IpAddr, String)], filter: &[String]) -> Result<Vec<IpAddr>, Error> {
    if let Some(entry) = filter.iter().find(|entry| entry.contains('/') && entry.parse::<IpNet>().is_err()) {
        return Err(Error::new(format!(
            "HALYARD_TCP_INTERFACES: {entry:?} is not a subnet; write one like 10.1.0.0/16 or fd00::/64"
        )));
    }
    let mut chosen = Vec::new();
    for (ip, name) in available {
        let allows = |entry: &String| {
            entry == name
                || entry.parse() == Ok(*ip)
                || entry.parse().is_ok_and(|net: IpNet| net.contains(ip))
        };
        if (filter.is_empty() || filter.iter().any(allows)) && !chosen.contains(ip) {
            chosen.push(*ip);
        }
    }
    if chosen.is_empty() {
        let present: Vec<_> = available.iter().map(|(ip, name)| format!("{name} ({ip})")).collect();
        return Err(Error::new(if present.is_empty() {
            "no network interface is up; bring one up, for example with `ip link set lo up`".into()
        } else {
            format!(
                "HALYARD_TCP_INTERFACES={} matches no interface; this host has {}",
                filter.join(","),
                present.join(", ")
            )
        }));
    }
    chosen.truncate(MAX_ADDRESSES);
    Ok(chosen)
}

/// Each address as its length, its bytes and its port.
pub fn encode(addresses: impl Iterator<Item = SocketAddr>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for address in addresses {
        match address.ip() {
            IpAddr::V4(ip) => bytes.extend([4].into_iter().chain(ip.octets())),
            IpAddr::V6(ip) => bytes.extend([16].into_iter().chain(ip.octets())),
        }
        bytes.extend(address.port().to_be_bytes());
    }
    bytes
}

/// Reads what [`encode`] wrote: 1 to [`MAX_ADDRESSES`] addresses.
pub fn decode(mut bytes: &[u8]) -> Option<Vec<SocketAddr>> {
    let mut addresses = Vec::new();
    while addresses.len() < MAX_ADDRESSES {
        let (ip, rest) = match bytes.split_first()? {
            (4, rest) => rest.split_first_chunk::<4>().map(|(ip, rest)| (IpAddr::from(*ip), rest))?,
            (16, rest) => rest.split_first_chunk::<16>().map(|(ip, rest)| (IpAddr::from(*ip), rest))?,
            _ => return None,
        };
        let (port, rest) = rest.split_first_chunk()?;
        addresses.push(SocketAddr::new(ip, u16::from_be_bytes(*port)));
        bytes = rest;
        if bytes.is_empty() {
            return Some(addresses);
        }
    }
    None
}

/// Those of a peer's addresses that are worth racing. Loopback is a last resort for a peer that seems
/// to be elsewhere, because two containers may share a network and nothing else.
pub fn worth_dialing(addresses: Vec<SocketAddr>, same_host: bool) -> Vec<SocketAddr> {
    let (loopback, others): (Vec<_>, Vec<_>) = addresses.into_iter().partition(|at| at.ip().is_loopback());
    match loopback.first() {
        Some(first) if same_host || others.is_empty() => vec![*first],
        _ => others,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(filter: &str) -> Result<String, String> {
        let host =
            [("127.0.0.1", "lo"), ("10.1.2.3", "eth0"), ("172.17.0.1", "docker0"), ("fd00::2", "eth0")];
        let available = host.map(|(ip, name)| (ip.parse().unwrap(), name.to_owned()));
        let filter: Vec<_> = filter.split_terminator(',').map(String::from).collect();
        choose(&available, &filter).map(|ips| format!("{ips:?}")).map_err(|error| error.to_string())
    }

    #[test]
    fn names_subnets_and_addresses_select_interfaces() {
        assert_eq!(chosen("").unwrap(), "[127.0.0.1, 10.1.2.3, 172.17.0.1, fd00::2]");
        assert_eq!(chosen("eth0,ib0").unwrap(), "[10.1.2.3, fd00::2]");
        assert_eq!(chosen("10.0.0.0/8,lo").unwrap(), "[127.0.0.1, 10.1.2.3]");
        assert_eq!(chosen("fd00::/64,172.17.0.1").unwrap(), "[172.17.0.1, fd00::2]");
    }

    #[test]
    fn a_useless_filter_is_explained() {
        assert!(
            chosen("eth").unwrap_err().contains("=eth matches no interface; this host has lo (127.0.0.1)")
        );
        assert!(chosen("lo,10.0.0.0/33").unwrap_err().contains("\"10.0.0.0/33\" is not a subnet"));
    }

    #[test]
    fn addresses_survive_their_encoding_and_loopback_stays_at_home() {
        let all = ["127.0.0.1:1", "[::1]:2", "10.1.2.3:3", "[fd00::2]:4"].map(|at| at.parse().unwrap());
        let bytes = encode(all.into_iter());
        assert_eq!(decode(&bytes).unwrap(), all);
        assert_eq!(
            (decode(&bytes[..bytes.len() - 1]), decode(&[]), decode(&bytes.repeat(5))),
            (None, None, None)
        );
        assert_eq!(worth_dialing(all.into(), true), all[..1]);
        assert_eq!(worth_dialing(all.into(), false), all[2..]);
        assert_eq!(worth_dialing(all[..2].into(), false), all[..1]);
    }
}
