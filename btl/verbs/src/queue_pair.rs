//! One reliable queue pair: its states, and its work requests.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::{io, mem, ptr};

use halyard_btl::{Access, AtomicOp};
use rdma_sys::ibv_qp_attr_mask as Mask;
use rdma_sys::*;

use crate::device::{CompletionQueue, Device};
use crate::handle::{Handle, status};
use crate::wire::{Fabric, Immediate, Offer};

/// A packet is resent after 4.096 µs × 2^16 = 0.27 s, six times, so a silent peer is lost after 1.9 s.
/// Seven retries would mean "for ever" to Soft-RoCE.
const TIMEOUT: u8 = 16;
const RETRIES: u8 = 6;

/// Credits promise a buffer for every send. Waiting for one would only hide a fault in counting them.
const RECEIVER_NOT_READY_RETRIES: u8 = 0;

/// Reads and atomics in flight, unless a device allows fewer.
const READS: i32 = 16;

/// A place in the peer's registered memory.
pub type Target = rdma_t;

/// What a work request does.
#[derive(Clone, Copy)]
pub enum Operation {
    Send(Immediate),
    Write(Target),
    Read(Target),
    Atomic(Target, AtomicOp),
}

/// One entry for the send queue.
pub struct Request {
    pub id: u64,
    pub operation: Operation,
    pub local: ibv_sge,
    pub flags: ibv_send_flags,
}

pub struct QueuePair {
    pair: Handle<ibv_qp>,
    first_packet: u32,
    pub completions: Arc<CompletionQueue>,
    device: Arc<Device>,
}

impl QueuePair {
    /// A pair with `depth` entries in each queue. It takes receives at once, and sends once connected.
    pub fn new(
        device: &Arc<Device>,
        completions: &Arc<CompletionQueue>,
        depth: u32,
        max_inline: u32,
    ) -> io::Result<Self> {
        let mut wanted = ibv_qp_init_attr {
            qp_context: ptr::null_mut(),
            send_cq: completions.queue.as_ptr(),
            recv_cq: completions.queue.as_ptr(),
            srq: ptr::null_mut(),
            cap: ibv_qp_cap {
                max_send_wr: depth,
                max_recv_wr: depth,
                max_send_sge: 1,
                max_recv_sge: 1,
                max_inline_data: max_inline,
            },
            qp_type: ibv_qp_type::IBV_QPT_RC,
            sq_sig_all: 0,
        };
        // SAFETY: the pair holds its device and its completion queue.
        let pair =
            unsafe { Handle::new(ibv_create_qp(device.domain.as_ptr(), &mut wanted), ibv_destroy_qp) }?;
        // A random start keeps late packets for an earlier pair with this number out.
        let first_packet = RandomState::new().hash_one(()) as u32 >> 8;
        let this = Self { pair, first_packet, completions: completions.clone(), device: device.clone() };
        let mask = Mask::IBV_QP_PKEY_INDEX | Mask::IBV_QP_PORT | Mask::IBV_QP_ACCESS_FLAGS;
        this.enter(ibv_qp_state::IBV_QPS_INIT, mask, |attributes| {
            attributes.port_num = device.port.number;
            attributes.qp_access_flags = device.access_flags(Access::all());
        })?;
        Ok(this)
    }

    /// What the peer needs to connect to this pair.
    pub fn offer(&self, window: u32) -> Offer {
        let port = &self.device.port;
        Offer {
            gid: port.gid.address.octets(),
            // SAFETY: the pair is alive.
            queue_pair: unsafe { (*self.pair.as_ptr()).qp_num },
            first_packet: self.first_packet,
            window,
            lid: port.attributes.lid,
            mtu: port.attributes.active_mtu as u8,
            reads: port.device.max_qp_rd_atom.min(READS) as u8,
        }
    }

    pub fn connect(&self, peer: &Offer) -> io::Result<()> {
        let port = &self.device.port;
        let receiving = Mask::IBV_QP_AV
            | Mask::IBV_QP_PATH_MTU
            | Mask::IBV_QP_DEST_QPN
            | Mask::IBV_QP_RQ_PSN
            | Mask::IBV_QP_MAX_DEST_RD_ATOMIC
            | Mask::IBV_QP_MIN_RNR_TIMER;
        self.enter(ibv_qp_state::IBV_QPS_RTR, receiving, |attributes| {
            attributes.path_mtu = port.attributes.active_mtu.min(peer.mtu.into());
            attributes.dest_qp_num = peer.queue_pair;
            attributes.rq_psn = peer.first_packet;
            attributes.max_dest_rd_atomic = port.device.max_qp_rd_atom.min(READS) as u8;
            let path = &mut attributes.ah_attr;
            path.port_num = port.number;
            path.dlid = peer.lid;
            path.is_global = u8::from(port.gid.fabric != Fabric::InfiniBand);
            path.grh.dgid = ibv_gid { raw: peer.gid };
            path.grh.sgid_index = port.gid.index;
            path.grh.hop_limit = 64;
        })?;
        let sending = Mask::IBV_QP_SQ_PSN
            | Mask::IBV_QP_TIMEOUT
            | Mask::IBV_QP_RETRY_CNT
            | Mask::IBV_QP_RNR_RETRY
            | Mask::IBV_QP_MAX_QP_RD_ATOMIC;
        self.enter(ibv_qp_state::IBV_QPS_RTS, sending, |attributes| {
            attributes.sq_psn = self.first_packet;
            attributes.timeout = TIMEOUT;
            attributes.retry_cnt = RETRIES;
            attributes.rnr_retry = RECEIVER_NOT_READY_RETRIES;
            attributes.max_rd_atomic = port.device.max_qp_init_rd_atom.min(peer.reads.into()) as u8;
        })
    }

    /// Stops all traffic. What was posted completes with an error.
    pub fn halt(&self) {
        // If the device refuses even this, destroying the pair stops it.
        _ = self.enter(ibv_qp_state::IBV_QPS_ERR, Mask(0), |_| {});
    }

    fn enter(
        &self,
        state: ibv_qp_state::Type,
        mask: Mask,
        set: impl FnOnce(&mut ibv_qp_attr),
    ) -> io::Result<()> {
        // SAFETY: zero suits every field.
        let mut attributes = ibv_qp_attr { qp_state: state, ..unsafe { mem::zeroed() } };
        set(&mut attributes);
        // SAFETY: the pair is alive.
        status(unsafe {
            ibv_modify_qp(self.pair.as_ptr(), &mut attributes, (mask | Mask::IBV_QP_STATE).0 as i32)
        })
    }

    /// # Safety
    /// The buffer is the device's until the request completes or the pair is dropped.
    #[inline]
    pub unsafe fn post_receive(&self, id: u64, mut buffer: ibv_sge) -> io::Result<()> {
        let mut request = ibv_recv_wr { wr_id: id, next: ptr::null_mut(), sg_list: &mut buffer, num_sge: 1 };
        // SAFETY: the library copies the request, and the caller vouches for the buffer.
        status(unsafe { ibv_post_recv(self.pair.as_ptr(), &mut request, &mut ptr::null_mut()) })
    }

    /// # Safety
    /// The queue must have room. The local memory is the device's until the request is retired or the
    /// pair is dropped; an inline request reads it only during the call.
    #[inline]
    pub unsafe fn post(&self, Request { id, operation, mut local, flags }: Request) -> io::Result<()> {
        // SAFETY: zero suits every field.
        let mut request: ibv_send_wr = unsafe { mem::zeroed() };
        request.wr_id = id;
        request.send_flags = flags.0;
        // Devices read an entry of length zero as 2 GiB.
        request.num_sge = i32::from(local.length > 0);
        request.sg_list = &mut local;
        request.opcode = match operation {
            Operation::Send(immediate) => {
                request.imm_data_invalidated_rkey_union.imm_data = immediate.encode();
                ibv_wr_opcode::IBV_WR_SEND_WITH_IMM
            }
            Operation::Write(target) => {
                request.wr.rdma = target;
                ibv_wr_opcode::IBV_WR_RDMA_WRITE
            }
            Operation::Read(target) => {
                request.wr.rdma = target;
                ibv_wr_opcode::IBV_WR_RDMA_READ
            }
            Operation::Atomic(Target { remote_addr, rkey }, op) => {
                let (opcode, compare_add, swap) = match op {
                    AtomicOp::Add(amount) => (ibv_wr_opcode::IBV_WR_ATOMIC_FETCH_AND_ADD, amount, 0),
                    AtomicOp::CompareSwap { expected, new } => {
                        (ibv_wr_opcode::IBV_WR_ATOMIC_CMP_AND_SWP, expected, new)
                    }
                };
                request.wr.atomic = atomic_t { remote_addr, compare_add, swap, rkey };
                opcode
            }
        };
        // SAFETY: the library copies the request, and the caller vouches for the memory.
        status(unsafe { ibv_post_send(self.pair.as_ptr(), &mut request, &mut ptr::null_mut()) })
    }
}
