//! Words for a failed TLS connection.

use std::io;

use rustls::{AlertDescription as Alert, CertificateError, Error};

/// One line that an operator can act on. Errors that are not about TLS keep their own text.
pub fn explain(error: &io::Error) -> String {
    let Some(tls) = error.get_ref().and_then(|inner| inner.downcast_ref()) else {
        return error.to_string();
    };
    match tls {
        Error::InvalidCertificate(CertificateError::Other(cause)) => cause.to_string(),
        Error::NoCertificatesPresented => "the other end sent no certificate".into(),
        Error::InvalidMessage(_) => "the other end does not speak TLS".into(),
        Error::AlertReceived(
            alert @ (Alert::BadCertificate
            | Alert::CertificateExpired
            | Alert::CertificateRequired
            | Alert::CertificateRevoked
            | Alert::CertificateUnknown
            | Alert::DecryptError
            | Alert::UnknownCA
            | Alert::UnsupportedCertificate),
        ) => format!("the other end refused our certificate ({alert:?}); its log says why"),
        Error::AlertReceived(alert @ (Alert::HandshakeFailure | Alert::ProtocolVersion)) => {
            format!("the other end accepts none of our TLS versions or algorithms ({alert:?})")
        }
        other => other.to_string(),
    }
}
