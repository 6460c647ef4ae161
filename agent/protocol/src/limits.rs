//! The protocol's sizes and times. Only a key's age can end its use; the rest pace retries.

use std::time::Duration;

/// An encoded message, which at its largest lists a full stock.
pub const MESSAGE_BYTES: usize = 128 * 1024;
/// The ID of a link, and the name of an agent, a line or a cipher.
pub const NAME_BYTES: usize = 128;
/// A reason for people.
pub const REASON_CHARS: usize = 400;
/// Calls that wait for their answer.
pub const WAITING_CALLS: usize = 1024;

/// Offers in flight: all association numbers but the one in use.
pub const WINDOW: usize = 3;
/// A traffic key is replaced after this many cells, half way to where the engine stops.
pub const CELLS_PER_KEY: u32 = 1 << 31;
/// Finds a worn key, and a board that has lost its keys. The shortest cells take 18 s for the other
/// half of the packet numbers at 100 Gb/s.
pub const KEY_CHECK: Duration = Duration::from_millis(500);
/// How often the bytes sent are read under a byte limit, at the most and at the least.
pub const BYTE_CHECK: [Duration; 2] = [Duration::from_millis(2), Duration::from_millis(100)];
/// How long a cell may be under way. A sender does not report a key as drained any sooner.
pub const FLIGHT_TIME: Duration = Duration::from_secs(3);
/// The same for a sender that has stopped, whose clients lose frames all the while that it waits.
pub const LAST_FLIGHT_TIME: Duration = Duration::from_secs(1);
/// A receive key outlasts its QKD key's age by this much, as the peer began to count later.
pub const RECEIVE_GRACE: Duration = Duration::from_secs(15);
/// How long a receiver without a free number waits before it asks for that report, and between two.
pub const RECALL: Duration = Duration::from_millis(200);
/// A rotation that is no later than this keeps its place in the schedule.
pub const CATCH_UP: Duration = Duration::from_millis(50);
/// Without a new QKD key, traffic keys are derived anew no more often than this by time.
pub const STARVED_INTERVAL: Duration = Duration::from_secs(1);

/// QKD keys in one request, at the most. The stock holds less than twice that.
pub const BATCH: usize = 128;
/// Batches grow while they last less than the first, and shrink while they outlast the second.
pub const BATCH_LIFE: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(2)];

/// The first and the longest pause after a failure.
pub const RETRY: [Duration; 2] = [Duration::from_millis(50), Duration::from_millis(500)];
/// The pause after a key that the ends derived differently.
pub const DISTRUST: Duration = Duration::from_secs(1);
/// How long a load waits for the keys of an earlier cipher to leave their slot.
pub const SLOT_WAIT: Duration = Duration::from_secs(20);
