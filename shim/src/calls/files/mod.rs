//! Files: opening them, their views and their pointers.
//!
//! A collective call passes a bad argument on as an error, so that its rank still meets the others.

mod representations;
mod transfers;

use halyard_runtime::file::{self, DEFAULT_ERRHANDLER, Displacement, File, Mode, ViewArguments, Whence};
use halyard_runtime::{Errhandler, ErrhandlerSlot, ObjectKind};
pub use representations::*;
pub use transfers::*;

use super::errors;
use crate::objects::handled_as;
use crate::param::{c_bytes, from_c_bytes};
use crate::prelude::*;

type FileHandle<A> = Handle<A, kind::File>;
type TypeHandle<A> = Handle<A, kind::Datatype>;
type InfoHandle<A> = Handle<A, kind::Info>;

impl Object for File {
    handled_as!(kind::File, File);

    fn errhandler(&self) -> Option<&ErrhandlerSlot> {
        Some(File::errhandler(self))
    }
}

fn modes<A: Abi>() -> [(c_int, Mode); 9] {
    [
        (A::MODE_RDONLY, Mode::READ_ONLY),
        (A::MODE_RDWR, Mode::READ_WRITE),
        (A::MODE_WRONLY, Mode::WRITE_ONLY),
        (A::MODE_CREATE, Mode::CREATE),
        (A::MODE_EXCL, Mode::EXCLUSIVE),
        (A::MODE_DELETE_ON_CLOSE, Mode::DELETE_ON_CLOSE),
        (A::MODE_UNIQUE_OPEN, Mode::UNIQUE_OPEN),
        (A::MODE_SEQUENTIAL, Mode::SEQUENTIAL),
        (A::MODE_APPEND, Mode::APPEND),
    ]
}

fn amode_of<A: Abi>(mode: Mode) -> c_int {
    modes::<A>().into_iter().filter(|&(_, flag)| mode.contains(flag)).map(|(bit, _)| bit).sum()
}

fn mode_of<A: Abi>(amode: c_int) -> Result<Mode> {
    let mode = modes::<A>().into_iter().filter(|&(bit, _)| amode & bit != 0).map(|(_, flag)| flag).collect();
    ensure!(
        amode_of::<A>(mode) == amode,
        Amode,
        "amode is {amode:#x}, which has bits of no MPI_MODE_ constant for files"
    );
    Ok(mode)
}

fn whence_of<A: Abi>(whence: c_int) -> Result<Whence> {
    let meanings = [(A::SEEK_SET, Whence::Start), (A::SEEK_CUR, Whence::Current), (A::SEEK_END, Whence::End)];
    decode(whence, &meanings, ErrorClass::Arg, "whence")
}

/// `MPI_File_open`
pub fn file_open<A: Abi>(
    comm: &Comm,
    name: Result<String>,
    amode: c_int,
    info: InfoHandle<A>,
    out: HandleOut<A, kind::File>,
) -> Result {
    out.set(Handle::null())?;
    let arguments = name.and_then(|name| Ok((c_bytes(&name), mode_of::<A>(amode)?, info.hints()?)));
    let file = File::open(comm, arguments)?;
    out.issue(file.clone())?;
    file.set_errhandler(out.get().bits() as u32, file.errhandler().get())
}

/// `MPI_File_close`
pub fn file_close<A: Abi>(file: HandleOut<A, kind::File>) -> Result {
    file.freeable::<File>()?.close(|| file.free::<File>())
}

/// `MPI_File_delete`
pub fn file_delete<A: Abi>(name: String, _info: Info) -> Result {
    file::delete(&c_bytes(&name))
}

/// `MPI_File_set_size`
pub fn file_set_size<A: Abi>(file: &File, size: i64) -> Result {
    file.set_size(size)
}

/// `MPI_File_preallocate`
pub fn file_preallocate<A: Abi>(file: &File, size: i64) -> Result {
    file.preallocate(size)
}

/// `MPI_File_get_size`
pub fn file_get_size<A: Abi>(file: &File, size: IntOut) -> Result {
    size.set(file.size()?)
}

/// `MPI_File_get_group`
pub fn file_get_group<A: Abi>(file: &File, group: HandleOut<A, kind::Group>) -> Result {
    group.issue(Arc::new(file.group().clone()))
}

/// `MPI_File_get_amode`
pub fn file_get_amode<A: Abi>(file: &File, amode: IntOut) -> Result {
    amode.set(amode_of::<A>(file.mode))
}

/// `MPI_File_set_info`
pub fn file_set_info<A: Abi>(file: &File, info: InfoHandle<A>) -> Result {
    file.set_info(info.hints())
}

/// `MPI_File_get_info`
pub fn file_get_info<A: Abi>(file: &File, info: HandleOut<A, kind::Info>) -> Result {
    let mut hints = file.info();
    // Programs copy hints through buffers of the longest value, and a part of a name would be another file's.
    if file.name().len() < A::MAX_INFO_VAL as usize {
        hints.set("filename", from_c_bytes(file.name()));
    }
    info.issue_info(hints)
}

/// `MPI_File_set_view`
pub fn file_set_view<A: Abi>(
    file: &File,
    displacement: i64,
    etype: TypeHandle<A>,
    filetype: TypeHandle<A>,
    representation: Result<String>,
    info: InfoHandle<A>,
) -> Result {
    let is_current = displacement == A::DISPLACEMENT_CURRENT;
    let displacement = if is_current { Displacement::Current } else { Displacement::At(displacement) };
    file.set_view(representation.and_then(|representation| {
        let (etype, filetype, info) = (etype.get()?, filetype.get()?, info.hints()?);
        Ok(ViewArguments { displacement, etype, filetype, representation, info })
    }))
}

/// `MPI_File_get_view`
pub fn file_get_view<A: Abi>(
    file: &File,
    displacement: IntOut,
    etype: HandleOut<A, kind::Datatype>,
    filetype: HandleOut<A, kind::Datatype>,
    representation: TextOut,
) -> Result {
    let view = file.view();
    representation.set(&view.name, A::MAX_DATAREP_STRING)?;
    displacement.set(view.displacement)?;
    etype.issue(Type::of(&view.etype))?;
    filetype.issue(Type::of(&view.filetype))
}

/// `MPI_File_get_byte_offset`
pub fn file_get_byte_offset<A: Abi>(file: &File, offset: i64, displacement: IntOut) -> Result {
    displacement.set(file.view().byte_offset(offset)?)
}

/// `MPI_File_get_type_extent`
pub fn file_get_type_extent<A: Abi>(file: &File, datatype: &Type, extent: IntOut) -> Result {
    extent.set(file.view().extent_of(datatype)?)
}

/// `MPI_File_seek`
pub fn file_seek<A: Abi>(file: &File, offset: i64, whence: c_int) -> Result {
    file.seek(offset, whence_of::<A>(whence)?)
}

/// `MPI_File_get_position`
pub fn file_get_position<A: Abi>(file: &File, offset: IntOut) -> Result {
    offset.set(file.position()?)
}

/// `MPI_File_seek_shared`
pub fn file_seek_shared<A: Abi>(file: &File, offset: i64, whence: c_int) -> Result {
    file.seek_shared(offset, whence_of::<A>(whence))
}

/// `MPI_File_get_position_shared`
pub fn file_get_position_shared<A: Abi>(file: &File, offset: IntOut) -> Result {
    offset.set(file.shared_position()?)
}

/// `MPI_File_set_atomicity`
pub fn file_set_atomicity<A: Abi>(file: &File, flag: bool) -> Result {
    file.set_atomic(flag)
}

/// `MPI_File_get_atomicity`
pub fn file_get_atomicity<A: Abi>(file: &File, flag: IntOut) -> Result {
    flag.set(file.is_atomic())
}

/// `MPI_File_sync`
pub fn file_sync<A: Abi>(file: &File) -> Result {
    file.sync()
}

fn errhandler_of<A: Abi>(file: &FileHandle<A>) -> Result<&ErrhandlerSlot> {
    if file.is_null() { Ok(&DEFAULT_ERRHANDLER) } else { file.get().map(File::errhandler) }
}

/// `MPI_File_create_errhandler`
pub fn file_create_errhandler<A: Abi>(
    function: Procedure,
    errhandler: HandleOut<A, kind::Errhandler>,
) -> Result {
    errors::create_errhandler::<A, kind::File>(ObjectKind::File, function, errhandler)
}

/// `MPI_File_get_errhandler`
pub fn file_get_errhandler<A: Abi>(
    file: FileHandle<A>,
    errhandler: HandleOut<A, kind::Errhandler>,
) -> Result {
    errhandler.issue(errhandler_of(&file)?.get())
}

/// `MPI_File_set_errhandler`
pub fn file_set_errhandler<A: Abi>(file: FileHandle<A>, errhandler: Arc<Errhandler>) -> Result {
    if file.is_null() {
        return DEFAULT_ERRHANDLER.set(errhandler);
    }
    file.get::<File>()?.set_errhandler(file.bits() as u32, errhandler)
}

/// `MPI_File_call_errhandler`
pub fn file_call_errhandler<A: Abi>(file: FileHandle<A>, code: c_int) -> Result {
    errors::call_errhandler::<A>(errhandler_of(&file)?, file.bits(), code)
}
