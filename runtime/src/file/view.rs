//! Views.

use std::sync::Arc;

use halyard_io::Direction;

use super::File;
use super::representation::Representation;
use crate::comm::Lineage;
use crate::datatype::{Constructor, Datatype, Type};
use crate::{Info, Result, ensure, error, locked};

/// Where a view starts.
#[derive(Clone, Copy)]
pub enum Displacement {
    /// At this byte.
    At(i64),
    /// At the shared file pointer.
    Current,
}

/// The arguments of `MPI_File_set_view`, unchecked.
#[allow(missing_docs)]
pub struct ViewArguments<'a> {
    pub displacement: Displacement,
    pub etype: &'a Type,
    pub filetype: &'a Type,
    pub representation: String,
    pub info: Info,
}

/// What one rank sees of a file.
pub struct View {
    /// Where it starts.
    pub displacement: u64,
    /// The unit of offsets, as the program gave it.
    pub etype: Datatype,
    /// What is repeated over the file, likewise.
    pub filetype: Datatype,
    /// The name of its representation.
    pub name: String,
    pub(super) representation: Representation,
    /// The size of an etype in the file.
    pub(super) unit: u64,
    pub(super) layout: halyard_io::View,
    /// If copies of the filetype reach into each other, a layout that starts alike and ascends, and how many bytes
    /// the two have in common.
    first_copy: Option<(halyard_io::View, u64)>,
}

impl View {
    /// That of a file which has just been opened.
    pub(super) fn of_bytes() -> Self {
        Self {
            displacement: 0,
            etype: Datatype::BYTE,
            filetype: Datatype::BYTE,
            name: "native".into(),
            representation: Representation::Native,
            unit: 1,
            layout: halyard_io::View::whole(),
            first_copy: None,
        }
    }

    fn new(displacement: u64, arguments: &ViewArguments<'_>, is_written: bool) -> Result<Self> {
        let (etype, filetype) =
            (arguments.etype.committed()?.clone(), arguments.filetype.committed()?.clone());
        let representation = Representation::named(&arguments.representation)?;
        let (unit, in_file) = (representation.scale(&etype)?.size(), representation.scale(&filetype)?);
        ensure!(
            in_file.size().is_multiple_of(unit),
            Arg,
            "the filetype has {} bytes, so it is not made of etypes, which have {unit}",
            in_file.size()
        );
        ensure!(
            !is_written || in_file.is_ascending(),
            Type,
            "the filetype's displacements fall or overlap; sort them, and use the memory's datatype to reorder"
        );
        let layout = halyard_io::View::new(displacement, &in_file).ok_or_else(|| {
            error!(Type, "the filetype reaches below the start of the file, or past the largest offset")
        })?;
        let (name, unit) = (arguments.representation.clone(), unit.max(1) as u64);
        let first_copy = spread_out(&in_file)
            .and_then(|it| Some((halyard_io::View::new(displacement, &it)?, it.size() as u64)));
        Ok(Self { displacement, etype, filetype, name, representation, unit, layout, first_copy })
    }

    /// The best layout for `len` bytes at `position`. Only one that ascends is sieved or joined with other ranks'.
    pub(super) fn layout_for(&self, position: u64, len: usize) -> &halyard_io::View {
        match &self.first_copy {
            Some((layout, size)) if position + len as u64 <= *size => layout,
            _ => &self.layout,
        }
    }

    /// The position in `layout` of `len` bytes that start so many etypes in.
    pub(super) fn position(&self, etypes: u64, len: usize) -> Result<u64> {
        let position = etypes.checked_mul(self.unit).filter(|&position| self.layout.holds(position, len));
        position.ok_or_else(|| error!(Arg, "the view ends before {len} bytes at offset {etypes}"))
    }

    /// `MPI_File_get_byte_offset`.
    pub fn byte_offset(&self, offset: i64) -> Result<u64> {
        ensure!(offset >= 0, Arg, "offset is {offset}, and must not be negative");
        if self.filetype.size() == 0 {
            return Ok(self.displacement);
        }
        Ok(self.layout.offset(self.position(offset as u64, 1)?))
    }

    /// `MPI_File_get_type_extent`.
    pub fn extent_of(&self, datatype: &Type) -> Result<isize> {
        Ok(self.representation.scale(datatype.datatype())?.extent())
    }
}

/// `filetype` with an extent that covers its data, if its own does not. That happens to a struct that has a subarray
/// among its parts, since it takes the subarray's bounds.
fn spread_out(filetype: &Datatype) -> Option<Datatype> {
    let (lower_bound, extent) = (filetype.true_lower_bound(), filetype.true_extent());
    (filetype.extent() < extent).then_some(())?;
    Datatype::new(Constructor::Resized { lower_bound, extent, inner: filetype.clone() }).ok()
}

impl File {
    /// This rank's view.
    pub fn view(&self) -> Arc<View> {
        locked(&self.state).view.clone()
    }

    /// `MPI_File_set_view`.
    pub fn set_view(&self, arguments: Result<ViewArguments<'_>>) -> Result {
        let members = self.members();
        let is_sequential = self.require_random_access().is_err();
        if is_sequential {
            // Every rank has moved the shared pointer for the last time.
            members.agree(Ok(()))?;
        }
        let view = arguments.and_then(|arguments| {
            let displacement = match (arguments.displacement, is_sequential) {
                (Displacement::At(at @ 0..), false) => at as u64,
                (Displacement::Current, true) => self.view().byte_offset(self.shared_position()? as i64)?,
                (Displacement::At(at), false) => {
                    return Err(error!(Arg, "disp is {at}, and must not be negative"));
                }
                _ => {
                    return Err(error!(
                        Arg,
                        "disp must be MPI_DISPLACEMENT_CURRENT with MPI_MODE_SEQUENTIAL, and only then"
                    ));
                }
            };
            let view = View::new(displacement, &arguments, self.require(Direction::Write).is_ok())?;
            self.prepare_shared_pointer(&members, 0)?;
            Ok((view, arguments.info))
        });
        let name = view.as_ref().map_or(0, |(view, _)| Lineage::default().with_text(&view.name).0);
        let view = Arc::new(self.agree_on_hints(&members, ("datarep", name), view)?);
        let state = &mut *locked(&self.state);
        (state.view, state.pointer) = (view, 0);
        state.switch_shared_pointer();
        Ok(())
    }
}
