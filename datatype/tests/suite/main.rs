//! Datatypes through their public interface.

mod examples;
mod model;
mod properties;
