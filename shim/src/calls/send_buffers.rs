//! The buffers for buffered sends.

use halyard_runtime::Session;
use halyard_runtime::p2p::buffered::{Attachment, Owner};

use crate::prelude::*;

fn attach<A: Abi>(owner: Owner, buffer: *mut u8, size: i64) -> Result {
    if buffer.addr() as isize == A::BUFFER_AUTOMATIC {
        return owner.attach(Attachment::Automatic);
    }
    let size = usize::try_from(size).map_err(|_| error!(Arg, "size is {size}, and must not be negative"))?;
    ensure!(
        size == 0 || !buffer.is_null(),
        Buffer,
        "the buffer is a null pointer, but is to hold {size} bytes"
    );
    owner.attach(Attachment::Memory { address: buffer.expose_provenance(), size })
}

fn detach<A: Abi>(owner: Owner, address_out: Out<*mut u8>, size_out: IntOut) -> Result {
    let (address, size) = match owner.detach()? {
        None => (0, 0),
        Some(Attachment::Automatic) => (A::BUFFER_AUTOMATIC as usize, 0),
        Some(Attachment::Memory { address, size }) => (address, size),
    };
    address_out.set(std::ptr::with_exposed_provenance_mut(address))?;
    size_out.set_or_undefined::<A>(Some(size))
}

/// The four calls for each kind of owner.
macro_rules! owners {
    ($($attach:ident $detach:ident $flush:ident $iflush:ident ($($name:ident: $type:ty)?) => $owner:expr;)+) => {$(
        pub fn $attach<A: Abi>($($name: $type,)? buffer: *mut u8, size: i64) -> Result {
            attach::<A>($owner, buffer, size)
        }

        pub fn $detach<A: Abi>($($name: $type,)? buffer_addr: Out<*mut u8>, size: IntOut) -> Result {
            detach::<A>($owner, buffer_addr, size)
        }

        pub fn $flush<A: Abi>($($name: $type)?) -> Result {
            $owner.start_flush().wait().map(drop)
        }

        pub fn $iflush<A: Abi>($($name: $type,)? request: RequestOut<A>) -> Result {
            request.give($owner.start_flush())
        }
    )+};
}

owners! {
    // `MPI_Buffer_attach`, `MPI_Buffer_detach`, `MPI_Buffer_flush`, `MPI_Buffer_iflush`
    buffer_attach buffer_detach buffer_flush buffer_iflush () => Owner::Process;
    // `MPI_Comm_attach_buffer`, `MPI_Comm_detach_buffer`, `MPI_Comm_flush_buffer`, `MPI_Comm_iflush_buffer`
    comm_attach_buffer comm_detach_buffer comm_flush_buffer comm_iflush_buffer (comm: &Comm) => Owner::from(comm);
    // `MPI_Session_attach_buffer`, `MPI_Session_detach_buffer`, `MPI_Session_flush_buffer`,
    // `MPI_Session_iflush_buffer`
    session_attach_buffer session_detach_buffer session_flush_buffer session_iflush_buffer
        (session: &Session) => Owner::from(session);
}
