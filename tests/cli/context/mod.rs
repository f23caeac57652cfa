//! `recall`, `status` and `tidy`.

mod recall;
mod status_properties;
mod status_syntax;
mod tidy;
mod tidy_order;
