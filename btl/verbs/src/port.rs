//! Chooses the device, the port and the GID.

use std::cmp::Reverse;
use std::ffi::CStr;
use std::net::Ipv6Addr;
use std::path::PathBuf;
use std::{fmt, fs, io, mem};

use halyard_btl::Error;
use rdma_sys::*;

use crate::handle::{Handle, lift_field, status};
use crate::wire::Fabric;

/// `IBV_LINK_LAYER_ETHERNET`, which the bindings leave out.
const ETHERNET: u8 = 2;

/// An active port of an open device.
pub struct Port {
    pub context: Handle<ibv_context>,
    pub device_name: String,
    pub device: ibv_device_attr,
    pub number: u8,
    pub attributes: ibv_port_attr,
    pub gid: Gid,
}

/// One entry of a port's address table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gid {
    pub index: u8,
    pub address: Ipv6Addr,
    pub fabric: Fabric,
}

impl Port {
    /// The fastest active port among those that `wanted` (`DEVICE` or `DEVICE:PORT`) allows.
    pub fn choose(wanted: Option<&str>, gid_index: Option<u8>) -> Result<Self, Error> {
        let devices = DeviceList::get()?;
        let mut usable = Vec::new();
        let mut seen = Vec::new();
        for &device in devices.as_slice() {
            // SAFETY: the list keeps the device valid, and its name ends in a zero.
            let name = unsafe { CStr::from_ptr((*device).name.as_ptr()) }.to_string_lossy();
            if wanted.is_some_and(|wanted| wanted.split(':').next() != Some(&name)) {
                seen.push(name.into_owned());
                continue;
            }
            let count = open(device).map_or(1, |(_, attributes)| attributes.phys_port_cnt);
            for number in 1..=count {
                let label = format!("{name}:{number}");
                match Self::inspect(device, &name, number, gid_index) {
                    Ok(port) if wanted.is_none_or(|wanted| wanted == name || wanted == label) => {
                        usable.push(port)
                    }
                    Ok(_) => seen.push(label),
                    Err(why) => seen.push(format!("{label} ({why})")),
                }
            }
        }
        let best = usable.into_iter().min_by_key(|port| (Reverse(port.speed()), port.gid.fabric));
        best.ok_or_else(|| {
            let seen = seen.join(", ");
            Error::new(match wanted {
                Some(wanted) => {
                    format!("HALYARD_VERBS_DEVICE: `{wanted}` is no usable port; this host has {seen}")
                }
                None => format!("no RDMA port is usable: {seen}"),
            })
        })
    }

    fn inspect(device: *mut ibv_device, name: &str, number: u8, gid_index: Option<u8>) -> io::Result<Self> {
        // SAFETY: the caller's list keeps the device valid, and its path ends in a zero.
        let (transport, folder) =
            unsafe { ((*device).transport_type, CStr::from_ptr((*device).ibdev_path.as_ptr())) };
        if transport != ibv_transport_type::IBV_TRANSPORT_IB {
            return Err(io::Error::other("neither InfiniBand nor RoCE"));
        }
        let (context, device) = open(device)?;
        // SAFETY: zero suits every field.
        let mut attributes: ibv_port_attr = unsafe { mem::zeroed() };
        // SAFETY: the older structure that this verb fills is a prefix of the current one.
        status(unsafe { ibv_query_port(context.as_ptr(), number, (&raw mut attributes).cast()) })?;
        if attributes.state != ibv_port_state::IBV_PORT_ACTIVE {
            return Err(io::Error::other("not active"));
        }
        let types = PathBuf::from(&*folder.to_string_lossy()).join(format!("ports/{number}/gid_attrs/types"));
        let table = (0..=u8::MAX).take(attributes.gid_tbl_len as usize).filter_map(|index| {
            let fabric = match attributes.link_layer {
                // Only an entry that is in use has a type.
                ETHERNET => Some(fs::read_to_string(types.join(index.to_string())).ok()?),
                _ => None,
            };
            let address = query_gid(&context, number, index)?;
            Some(Gid { index, address, fabric: fabric_of(fabric.as_deref(), address) })
        });
        let gid = best_gid(table, gid_index).ok_or_else(|| match gid_index {
            Some(index) => io::Error::other(format!("no GID at HALYARD_VERBS_GID_INDEX={index}")),
            None => io::Error::other("no GID"),
        })?;
        Ok(Self { context, device_name: name.to_owned(), device, number, attributes, gid })
    }

    /// The signalling rate in units of 0.5 Gbit/s.
    fn speed(&self) -> u32 {
        let by_bit =
            |code: u8, values: &[u32]| values.get(code.trailing_zeros() as usize).copied().unwrap_or(1);
        by_bit(self.attributes.active_width, &[1, 4, 8, 12, 2])
            * by_bit(self.attributes.active_speed, &[5, 10, 20, 20, 28, 50, 100, 200])
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { device_name, number, gid: Gid { index, address, fabric }, .. } = self;
        let mtu = 128 << self.attributes.active_mtu;
        write!(f, "{device_name}:{number}, {fabric}, GID {index} ({}), MTU {mtu}", address.to_canonical())
    }
}

fn open(device: *mut ibv_device) -> io::Result<(Handle<ibv_context>, ibv_device_attr)> {
    // SAFETY: the caller's list keeps the device valid, and an open context outlives the list.
    // Zero suits every attribute.
    unsafe {
        let context = Handle::new(ibv_open_device(device), ibv_close_device)?;
        lift_field(&mut (*context.as_ptr()).cmd_fd)?;
        lift_field(&mut (*context.as_ptr()).async_fd)?;
        let mut attributes = mem::zeroed();
        status(ibv_query_device(context.as_ptr(), &mut attributes))?;
        Ok((context, attributes))
    }
}

fn query_gid(context: &Handle<ibv_context>, port: u8, index: u8) -> Option<Ipv6Addr> {
    let mut gid = ibv_gid { raw: [0; 16] };
    // SAFETY: the context is open.
    status(unsafe { ibv_query_gid(context.as_ptr(), port, index.into(), &mut gid) }).ok()?;
    // SAFETY: both arms of the union are plain bytes.
    Some(Ipv6Addr::from(unsafe { gid.raw })).filter(|address| !address.is_unspecified())
}

/// `roce_type` is the kernel's word for a GID of an Ethernet port.
fn fabric_of(roce_type: Option<&str>, address: Ipv6Addr) -> Fabric {
    match roce_type.map(str::trim) {
        None => Fabric::InfiniBand,
        Some("RoCE v2") if address.to_ipv4_mapped().is_some() => Fabric::RoceV2Ipv4,
        Some("RoCE v2") if address.is_unicast_link_local() => Fabric::RoceV2LinkLocal,
        Some("RoCE v2") => Fabric::RoceV2Ipv6,
        Some(_) => Fabric::RoceV1,
    }
}

/// Indices differ from host to host, so the type decides, and then the order in the table.
fn best_gid(table: impl Iterator<Item = Gid>, index: Option<u8>) -> Option<Gid> {
    table.filter(|gid| index.is_none_or(|index| index == gid.index)).min_by_key(|gid| gid.fabric)
}

struct DeviceList(*mut *mut ibv_device, usize);

impl DeviceList {
    fn get() -> Result<Self, Error> {
        let mut count = 0;
        // SAFETY: the library writes one integer.
        let devices = unsafe { ibv_get_device_list(&mut count) };
        // It answers null on a kernel without RDMA.
        let list = (!devices.is_null()).then(|| Self(devices, count as usize));
        list.filter(|_| count > 0).ok_or_else(|| Error::new("this host has no RDMA device"))
    }

    fn as_slice(&self) -> &[*mut ibv_device] {
        // SAFETY: the library gave this many entries, which last until the list is freed.
        unsafe { std::slice::from_raw_parts(self.0, self.1) }
    }
}

impl Drop for DeviceList {
    fn drop(&mut self) {
        // SAFETY: the list came from `ibv_get_device_list`.
        unsafe { ibv_free_device_list(self.0) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(entries: usize, index: Option<u8>) -> Option<u8> {
        let table = [
            ("IB/RoCE v1\n", "fe80::1"),
            ("RoCE v2\n", "fe80::1"),
            ("RoCE v2\n", "2001:db8::1"),
            ("IB/RoCE v1\n", "::ffff:192.0.2.1"),
            ("RoCE v2\n", "::ffff:192.0.2.1"),
        ];
        let gids = table.into_iter().take(entries).zip(0..).map(|((roce_type, address), index)| {
            let address = address.parse().unwrap();
            Gid { index, address, fabric: fabric_of(Some(roce_type), address) }
        });
        best_gid(gids, index).map(|gid| gid.index)
    }

    #[test]
    fn a_routable_roce_v2_gid_wins_wherever_it_stands() {
        assert_eq!([1, 2, 3, 4, 5].map(|entries| chosen(entries, None).unwrap()), [0, 1, 2, 2, 4]);
    }

    #[test]
    fn a_gid_index_from_the_user_is_taken_or_refused() {
        assert_eq!([chosen(5, Some(3)), chosen(5, Some(5))], [Some(3), None]);
    }
}
