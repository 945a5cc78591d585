//! Datatype handles: their life, names and attributes, and what they measure.

use halyard_runtime::attribute::Attributes;
use halyard_runtime::datatype::{Buffer, Predefined};
use halyard_runtime::{Name, ObjectKind};

use super::attributes::{self, Cache};
use crate::handle_table::is_predefined;
use crate::objects::handled_as;
use crate::prelude::*;

/// The memory that a call's `(buf, count, datatype)` describes.
///
/// It is safe to make because the program vouches for the memory; every access to it is `unsafe`.
#[inline(always)]
#[expect(clippy::not_unsafe_ptr_arg_deref)]
pub fn buffer(base: *mut u8, count: usize, datatype: &Type) -> Result<Buffer> {
    // SAFETY: MPI obliges the program to keep the memory valid until the operation is complete.
    unsafe { datatype.buffer(base, count) }
}

/// The handle of each named type, by its discriminant; zero where the interface lacks it.
const fn named_handles<A: Abi>() -> [u32; Predefined::ALL.len()] {
    let mut handles = [0; Predefined::ALL.len()];
    let mut pair = 0;
    while pair < handles.len() * A::DATATYPES.len() {
        let (index, (name, handle)) = (pair % handles.len(), A::DATATYPES[pair / handles.len()]);
        if Predefined::ALL[index].name().eq_ignore_ascii_case(name) {
            handles[index] = handle;
        }
        pair += 1;
    }
    handles
}

fn named_handle<A: Abi>(named: Predefined) -> Option<u32> {
    Some(const { &named_handles::<A>() }[named as usize]).filter(|&handle| handle != 0)
}

/// The type behind a predefined `handle`, such as `A::BYTE`.
pub(super) fn predefined_type<A: Abi>(handle: u32) -> Result<&'static Type> {
    assert!(is_predefined(handle));
    let handle = Handle::<A, _>::new(handle);
    // SAFETY: a predefined datatype cannot be freed.
    unsafe { handle.borrow_object() }.ok_or_else(|| handle.invalid())
}

impl Object for Type {
    handled_as!(kind::Datatype, Type);

    fn predefined<A: Abi>(handle: u32) -> Option<Arc<Self>> {
        let named = Predefined::ALL.iter().find(|&&named| named_handle::<A>(named) == Some(handle))?;
        Some(Self::of(&(*named).into()))
    }

    fn constant<A: Abi>(&self) -> Option<u32> {
        named_handle::<A>(self.datatype().as_predefined()?)
    }
}

impl Cache for Type {
    const KIND: ObjectKind = ObjectKind::Datatype;

    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    fn name(&self) -> &Name {
        &self.name
    }
}

pub type TypeOut<A> = HandleOut<A, kind::Datatype>;

/// `MPI_Type_commit`
pub fn type_commit<A: Abi>(datatype: TypeOut<A>) -> Result {
    datatype.get().get::<Type>().map(Type::commit)
}

/// `MPI_Type_dup`
pub fn type_dup<A: Abi>(old: &Type, new: TypeOut<A>) -> Result {
    attributes::issue_duplicate(old, old.duplicate()?, new)
}

/// `MPI_Type_free`
pub fn type_free<A: Abi>(datatype: TypeOut<A>) -> Result {
    ensure!(!datatype.get().get::<Type>()?.is_predefined(), Type, "a predefined datatype cannot be freed");
    attributes::free_with_attributes::<A, Type>(datatype)
}

/// `MPI_Type_size`, `MPI_Type_size_x`
pub fn type_size<A: Abi>(datatype: &Type, size: IntOut) -> Result {
    size.set_or_undefined::<A>(Some(datatype.datatype().size()))
}

/// `MPI_Type_get_extent`, `MPI_Type_get_extent_x`
pub fn type_get_extent<A: Abi>(datatype: &Type, lower_bound: IntOut, extent: IntOut) -> Result {
    type_lb::<A>(datatype, lower_bound)?;
    type_extent::<A>(datatype, extent)
}

/// `MPI_Type_get_true_extent`, `MPI_Type_get_true_extent_x`
pub fn type_get_true_extent<A: Abi>(datatype: &Type, lower_bound: IntOut, extent: IntOut) -> Result {
    lower_bound.set(datatype.datatype().true_lower_bound())?;
    extent.set(datatype.datatype().true_extent())
}

/// `MPI_Type_extent`
pub fn type_extent<A: Abi>(datatype: &Type, extent: IntOut) -> Result {
    extent.set(datatype.datatype().extent())
}

/// `MPI_Type_lb`
pub fn type_lb<A: Abi>(datatype: &Type, bound: IntOut) -> Result {
    bound.set(datatype.datatype().lower_bound())
}

/// `MPI_Type_ub`
pub fn type_ub<A: Abi>(datatype: &Type, bound: IntOut) -> Result {
    bound.set(datatype.datatype().lower_bound() + datatype.datatype().extent())
}

/// `MPI_Type_match_size`
pub fn type_match_size<A: Abi>(class: c_int, size: c_int, datatype: TypeOut<A>) -> Result {
    use Predefined::*;
    let classes: [(c_int, &[Predefined]); 3] = [
        (A::TYPECLASS_INTEGER, &[Integer1, Integer2, Integer4, Integer8, Integer16]),
        (A::TYPECLASS_REAL, &[Real2, Real4, Real8, Real16]),
        (A::TYPECLASS_COMPLEX, &[Complex4, Complex8, Complex16, Complex32]),
    ];
    let members = decode(class, &classes, ErrorClass::Arg, "type class")?;
    let found = members.iter().find(|member| member.size() as c_int == size);
    let found = found.ok_or_else(|| error!(Arg, "no datatype of this class has {size} bytes"))?;
    datatype.issue(Type::of(&(*found).into()))
}

/// `MPI_Type_get_value_index`
pub fn type_get_value_index<A: Abi>(value: &Type, index: &Type, pair: TypeOut<A>) -> Result {
    let halves = value.datatype().as_predefined().zip(index.datatype().as_predefined());
    let found = Predefined::ALL.iter().find(|named| halves.is_some() && named.pair() == halves);
    pair.issue_or_null(found.map(|&named| Type::of(&named.into())))
}

/// `MPI_Get_count`
pub fn get_count<A: Abi>(status: &RawStatus<A>, datatype: &Type, count: IntOut) -> Result {
    count.set_or_undefined::<A>(datatype.count_in(status.bytes() as usize))
}

/// `MPI_Get_elements`, `MPI_Get_elements_x`
pub fn get_elements<A: Abi>(status: &RawStatus<A>, datatype: &Type, count: IntOut) -> Result {
    count.set_or_undefined::<A>(datatype.datatype().elements_in(status.bytes() as usize))
}

/// `MPI_Status_set_elements`, `MPI_Status_set_elements_x`
pub fn status_set_elements<A: Abi>(status: &mut RawStatus<A>, datatype: &Type, count: usize) -> Result {
    let bytes = datatype.datatype().bytes_of(count).filter(|&bytes| i64::try_from(bytes).is_ok());
    let bytes = bytes.ok_or_else(|| error!(Count, "no message of this datatype has {count} elements"))?;
    status.set_private(bytes as u64, status.is_cancelled());
    Ok(())
}

/// `MPI_Get_address`, `MPI_Address`
pub fn get_address<A: Abi>(location: *mut u8, address: IntOut) -> Result {
    address.set(location.expose_provenance().cast_signed())
}

/// `MPI_Aint_add`
pub fn aint_add<A: Abi>(base: i64, displacement: i64) -> i64 {
    base.wrapping_add(displacement)
}

/// `MPI_Aint_diff`
pub fn aint_diff<A: Abi>(first: i64, second: i64) -> i64 {
    first.wrapping_sub(second)
}

/// `MPI_Type_get_name`
pub fn type_get_name<A: Abi>(datatype: Handle<A, kind::Datatype>, name: TextOut, len: IntOut) -> Result {
    if datatype.is_null() {
        return len.set(name.set(kind::Datatype::NULL_NAME, A::MAX_OBJECT_NAME)?);
    }
    attributes::get_name::<A>(datatype.get::<Type>()?, name, len)
}

/// `MPI_Type_set_name`
pub fn type_set_name<A: Abi>(datatype: &Type, name: String) -> Result {
    attributes::set_name(datatype, &name)
}

/// `MPI_Type_create_keyval`
pub fn type_create_keyval<A: Abi>(copy: Callback, delete: Callback, keyval: IntOut, extra: State) -> Result {
    super::create_keyval::<A, Type>(copy, delete, keyval, extra)
}

/// `MPI_Type_free_keyval`
pub fn type_free_keyval<A: Abi>(keyval: Out<c_int>) -> Result {
    super::free_keyval::<A, Type>(keyval)
}

/// `MPI_Type_set_attr`
pub fn type_set_attr<A: Abi>(datatype: &Type, keyval: c_int, value: Value) -> Result {
    attributes::set_attr::<A, _>(datatype, keyval, value)
}

/// `MPI_Type_get_attr`
pub fn type_get_attr<A: Abi>(datatype: &Type, keyval: c_int, value: ValueOut, flag: IntOut) -> Result {
    attributes::get_attr::<A, _>(datatype, keyval, value, flag)
}

/// `MPI_Type_delete_attr`
pub fn type_delete_attr<A: Abi>(datatype: &Type, keyval: c_int) -> Result {
    attributes::delete_attr::<A, _>(datatype, keyval)
}
