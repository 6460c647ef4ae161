pub use qtrunk_tls::tcp::connect;
