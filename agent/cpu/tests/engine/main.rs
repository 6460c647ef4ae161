//! One test program, as each costs a link. It needs the tools of `toolchain/env.sh` and iproute2.

mod carrier;
mod ciphers;
mod codec;
mod hosts;
mod line;
mod network;
mod support;
