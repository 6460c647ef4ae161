//! Both ends of a link in virtual time, against a model of the engines, the line and the KMEs.

mod board;
mod derivation;
mod host;
mod hostile;
mod scenarios;
mod schedules;
mod world;
