mod fixture;
mod refusals;
mod signers;
mod storage;
