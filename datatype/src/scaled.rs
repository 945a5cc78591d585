//! A type's layout in a representation whose elements have other sizes.

use crate::predefined::Class;
use crate::{Constructor, Datatype, Error, Predefined};

impl Datatype {
    /// The same description over runs of `size_of` bytes in place of each basic type, with no padding.
    /// Displacements that count extents scale with those, and ones that count bytes stay.
    pub fn scaled<E: From<Error>>(
        &self,
        size_of: &mut impl FnMut(Predefined) -> Result<usize, E>,
    ) -> Result<Self, E> {
        if let Some(constructor) = self.constructor().filter(|it| it.parts().next().is_some()) {
            let mut constructor = constructor.clone();
            for part in constructor.parts_mut() {
                *part = part.scaled(size_of)?;
            }
            return Ok(Self::new(constructor)?);
        }
        let count = match self.basic().map(|basic| (basic, basic.class())) {
            None => return Ok(self.clone()),
            Some((_, Class::Pair(value, index))) => size_of(value)? + size_of(index)?,
            Some((basic, _)) => size_of(basic)?,
        };
        Ok(Self::new(Constructor::Contiguous { count, inner: Self::BYTE })?)
    }
}
