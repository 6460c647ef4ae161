//! Simulated time, in a unit that divides both clock periods and a byte's time on either wire.

pub type Time = u64;

pub const NANOSECOND: Time = 825;
pub const MICROSECOND: Time = 1000 * NANOSECOND;
pub const MILLISECOND: Time = 1000 * MICROSECOND;
/// 322.265625 MHz.
pub const CORE_PERIOD: Time = 2560;
/// 156.25 MHz.
pub const CLIENT_PERIOD: Time = 5280;
pub const CLIENT_BYTE: Time = 660;
pub const LINE_BYTE: Time = 66;

pub fn nanoseconds(time: Time) -> u64 {
    (time + NANOSECOND / 2) / NANOSECOND
}
