//! Handles as C passes them, and their conversion to and from objects.

use std::ptr::NonNull;
use std::sync::Arc;

use halyard_runtime::engine::is_threaded;
use halyard_runtime::{ErrhandlerSlot, Error, ErrorClass, Result};

use crate::abi::Word;
use crate::handle_table::{HandleTable, is_predefined};
use crate::param::Out;
use crate::{Abi, Param, hold};

/// One of C's handle types.
pub trait Kind: Copy + 'static {
    /// What C has for a handle.
    type Word<A: Abi>: Word;
    /// What messages call such an object.
    const NOUN: &'static str;
    /// The name of the null handle.
    const NULL_NAME: &'static str;
    /// The class of error for a bad handle.
    const CLASS: ErrorClass;
    /// The top six bits, which tell its handles from those of other kinds.
    const BITS: u32;
    /// The null handle.
    fn null<A: Abi>() -> u32;
    /// The objects behind its predefined handles, if those are addresses.
    fn objects<A: Abi>() -> &'static [*const u32];
}

macro_rules! kinds {
    ($($kind:ident $noun:literal $null:ident $objects:ident $class:ident $bits:literal $word:ty,)+) => {
        /// A marker for each of C's handle types.
        pub mod kind {
            $(
                #[doc = concat!("`MPI_", stringify!($kind), "`")]
                #[derive(Clone, Copy)]
                pub struct $kind;

                impl super::Kind for $kind {
                    type Word<A: super::Abi> = $word;
                    const NOUN: &'static str = $noun;
                    const NULL_NAME: &'static str = concat!("MPI_", stringify!($null));
                    const CLASS: super::ErrorClass = super::ErrorClass::$class;
                    const BITS: u32 = $bits;
                    #[inline]
                    fn null<A: super::Abi>() -> u32 {
                        A::$null
                    }
                    #[inline]
                    fn objects<A: super::Abi>() -> &'static [*const u32] {
                        A::$objects
                    }
                }
            )+
        }
    };
}

kinds! {
    Comm "communicator" COMM_NULL COMM_OBJECTS Comm 0x31 A::Word,
    Group "group" GROUP_NULL GROUP_OBJECTS Group 0x32 A::Word,
    Datatype "datatype" DATATYPE_NULL DATATYPE_OBJECTS Type 0x33 A::Word,
    // Positive in Fortran, as in other MPIs: CP2K takes a negative one for no file.
    File "file" FILE_NULL FILE_OBJECTS File 0x14 u64,
    Errhandler "error handler" ERRHANDLER_NULL ERRHANDLER_OBJECTS Errhandler 0x35 A::Word,
    Op "operation" OP_NULL OP_OBJECTS Op 0x36 A::Word,
    Info "info object" INFO_NULL INFO_OBJECTS Info 0x37 A::Word,
    Win "window" WIN_NULL WIN_OBJECTS Win 0x38 A::Word,
    Request "request" REQUEST_NULL REQUEST_OBJECTS Request 0x3b A::Word,
    Message "message" MESSAGE_NULL MESSAGE_OBJECTS Request 0x3c A::Word,
    Session "session" SESSION_NULL SESSION_OBJECTS Session 0x3e A::Word,
}

/// A type of the runtime that programs hold by handle. A call then takes it as `&T` or `Arc<T>`.
pub trait Object: Send + Sync + Sized + 'static {
    /// Its handle type.
    type Kind: Kind;

    /// Its table, a `static` of its own.
    fn table() -> &'static HandleTable<Self>;

    /// The object behind a predefined `handle`. It is asked for once, when the handle is first used.
    fn predefined<A: Abi>(_handle: u32) -> Option<Arc<Self>> {
        None
    }

    /// The predefined handle that stands for this object, if one does.
    fn constant<A: Abi>(&self) -> Option<u32> {
        None
    }

    /// Its error handler, if such objects have one.
    fn errhandler(&self) -> Option<&ErrhandlerSlot> {
        None
    }
}

/// A handle of the kind `K`, unchecked. It has the layout of the C type.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Handle<A: Abi, K: Kind>(K::Word<A>);

impl<A: Abi, K: Kind> Handle<A, K> {
    /// The top six bits of a handle that the program makes.
    const KIND_BITS: u32 = K::BITS & ((A::HIGHEST_BIT >> 25) - 1);

    /// The handle with the number `bits`, such as `A::COMM_WORLD`.
    #[inline]
    pub fn new(bits: u32) -> Self {
        Self(Word::new(A::word(bits, K::objects::<A>())))
    }

    /// The null handle.
    #[inline]
    pub fn null() -> Self {
        Self::new(K::null::<A>())
    }

    /// Its number, which is also its Fortran form. That of a valid handle fits in 32 bits.
    #[inline]
    pub fn bits(self) -> u64 {
        // SAFETY: `new` made it, or the program passed it. A handle that the standard says to ignore is never asked.
        unsafe { A::number(self.0.into(), K::objects::<A>()) }
    }

    /// Whether it is the predefined handle `constant`.
    #[inline]
    pub fn is(self, constant: u32) -> bool {
        self.bits() == constant.into()
    }

    /// Whether it is the null handle.
    #[inline]
    pub fn is_null(self) -> bool {
        self.is(K::null::<A>())
    }

    /// Gives the program a handle to `object`, which it must free. An object has one handle at a time.
    pub fn issue<T: Object<Kind = K>>(object: Arc<T>) -> Result<Self> {
        object
            .constant::<A>()
            .map_or_else(|| T::table().issue(object, Self::KIND_BITS, None), Ok)
            .map(Self::new)
    }

    /// Runs a function of the program that needs a handle to `object`, though the program may have freed its own.
    pub fn lend<T: Object<Kind = K>, R>(object: &Arc<T>, call: impl FnOnce(Self) -> R) -> R {
        let handle = Self::issue(object.clone()).unwrap_or_else(|_| Self::null());
        let result = call(handle);
        if !is_predefined(handle.bits() as u32) {
            T::table().release(handle.bits() as u32);
        }
        result
    }

    /// The handle that `object` has now, or the null handle.
    pub fn of<T: Object<Kind = K>>(object: &T) -> Self {
        object.constant::<A>().or_else(|| T::table().handle_of(object)).map_or_else(Self::null, Self::new)
    }

    /// The object, for as long as the call's argument is borrowed.
    #[inline(always)]
    pub fn get<T: Object<Kind = K>>(&self) -> Result<&T> {
        self.try_get().ok_or_else(|| self.invalid())
    }

    /// As [`get`](Self::get), without the error.
    #[inline(always)]
    pub fn try_get<T: Object<Kind = K>>(&self) -> Option<&T> {
        // SAFETY: a handle lives on the stack of one call, or in the program's memory behind a view for that call.
        unsafe { self.borrow_object() }
    }

    /// # Safety
    /// The reference is used only during this call, unless the handle is one that is never freed.
    #[inline(always)]
    pub(crate) unsafe fn borrow_object<'call, T: Object<Kind = K>>(self) -> Option<&'call T> {
        let object = match T::table().get(self.bits()) {
            Some(object) if !is_threaded() => object,
            _ => self.find_and_hold()?,
        };
        // SAFETY: the table keeps the object alive until its handle is freed. If another thread may do that during
        // the call, the object is held. This thread does not, by the promise made to `Param::read`.
        Some(unsafe { object.as_ref() })
    }

    #[cold]
    #[inline(never)]
    fn find_and_hold<T: Object<Kind = K>>(self) -> Option<NonNull<T>> {
        if !is_threaded() || is_predefined(self.bits() as u32) {
            return self.find();
        }
        let object = self.share::<T>().ok()?;
        let address = NonNull::from(&*object);
        hold::until_the_call_ends(object);
        Some(address)
    }

    /// The object, to keep past the call.
    pub fn share<T: Object<Kind = K>>(self) -> Result<Arc<T>> {
        let object = self.find().ok_or_else(|| self.invalid())?.as_ptr();
        // SAFETY: the table holds a reference that came from an `Arc`, and this adds another.
        unsafe {
            Arc::increment_strong_count(object);
            Ok(Arc::from_raw(object))
        }
    }

    #[inline]
    fn find<T: Object<Kind = K>>(self) -> Option<NonNull<T>> {
        T::table().get(self.bits()).or_else(|| self.install_predefined())
    }

    #[cold]
    #[inline(never)]
    fn install_predefined<T: Object<Kind = K>>(self) -> Option<NonNull<T>> {
        let handle = u32::try_from(self.bits()).ok()?;
        T::table().issue(T::predefined::<A>(handle)?, Self::KIND_BITS, Some(handle)).ok()?;
        T::table().get(self.bits())
    }

    /// The error for a handle that stands for nothing.
    #[cold]
    #[inline(never)]
    pub fn invalid(self) -> Error {
        let (noun, bits) = (K::NOUN, self.0.into());
        let datatype = A::DATATYPES.iter().find(|(_, it)| K::CLASS == ErrorClass::Type && self.is(*it));
        let message = if self.is_null() {
            format!("the {noun} is {}", K::NULL_NAME)
        } else if let Some((name, _)) = datatype {
            format!("Halyard does not have {name}; use a contiguous datatype of its parts")
        } else if K::CLASS == ErrorClass::Comm && (self.is(A::COMM_WORLD) || self.is(A::COMM_SELF)) {
            format!(
                "{bits:#x} is no {noun} now: MPI_COMM_WORLD and MPI_COMM_SELF are communicators after MPI_Init"
            )
        } else {
            format!("{bits:#x} is not a valid {noun}: it was freed or never made")
        };
        Error::new(K::CLASS, message)
    }
}

/// Where a call puts a handle, or finds the one it is to free.
pub type HandleOut<A, K> = Out<Handle<A, K>>;

impl<A: Abi, K: Kind> HandleOut<A, K> {
    /// Stores a handle to `object`.
    pub fn issue<T: Object<Kind = K>>(self, object: Arc<T>) -> Result {
        self.set(Handle::issue(object)?)
    }

    /// Stores a handle to `object`, or the null handle.
    pub fn issue_or_null<T: Object<Kind = K>>(self, object: Option<Arc<T>>) -> Result {
        self.set(object.map_or(Ok(Handle::null()), Handle::issue)?)
    }

    /// The object whose handle is to be freed, which must not be predefined.
    pub fn freeable<T: Object<Kind = K>>(self) -> Result<Arc<T>> {
        let object = self.get().share()?;
        if is_predefined(self.get().bits() as u32) {
            return Err(Error::new(K::CLASS, format_args!("a predefined {} cannot be freed", K::NOUN)));
        }
        Ok(object)
    }

    /// Frees the handle and stores the null handle. The object lives on while anything uses it.
    pub fn free<T: Object<Kind = K>>(self) -> Result {
        self.freeable::<T>()?;
        T::table().release(self.get().bits() as u32);
        self.set(Handle::null())
    }
}

impl<A: Abi, K: Kind> Param<A, Self> for Handle<A, K> {
    #[inline(always)]
    unsafe fn read(handle: Self, _: &'static str) -> Result<Self> {
        Ok(handle)
    }
}

impl<A: Abi, T: Object> Param<A, Handle<A, T::Kind>> for &T {
    #[inline(always)]
    unsafe fn read(handle: Handle<A, T::Kind>, _: &'static str) -> Result<Self> {
        // SAFETY: the caller uses the view only during the call.
        unsafe { handle.borrow_object() }.ok_or_else(|| handle.invalid())
    }
}

impl<A: Abi, T: Object> Param<A, Handle<A, T::Kind>> for Arc<T> {
    unsafe fn read(handle: Handle<A, T::Kind>, _: &'static str) -> Result<Self> {
        handle.share()
    }
}
