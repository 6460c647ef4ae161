//! rustls's verifier interfaces, over whichever files are current.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, OtherError, SignatureScheme,
};
use webpki::{KeyUsage, RawPublicKeyEntity};

use crate::certificate::Certificate;
use crate::{Credentials, Expect, Fingerprint, has_name};

pub static ALGORITHMS: LazyLock<WebPkiSupportedAlgorithms> =
    LazyLock::new(|| aws_lc_rs::default_provider().signature_verification_algorithms);

pub fn system_time(time: UnixTime) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(time.as_secs())
}

/// rustls's own causes have no room for names and files, so ours travel as text.
fn refusal(cause: String) -> Error {
    let cause: Box<dyn std::error::Error + Send + Sync> = cause.into();
    CertificateError::Other(OtherError(Arc::from(cause))).into()
}

fn parse(der: &CertificateDer<'_>) -> Result<Certificate, Error> {
    Certificate::parse(der).map_err(|error| refusal(format!("a damaged certificate: {error}")))
}

fn parse_within_dates(der: &CertificateDer<'_>, now: UnixTime) -> Result<Certificate, Error> {
    let certificate = parse(der)?;
    certificate.check_dates(system_time(now)).map_err(refusal)?;
    Ok(certificate)
}

/// Signatures are checked against the bare key, since a pinned certificate may be of a form that
/// webpki does not parse.
macro_rules! signature_checks {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls12_signature(message, &parse(certificate)?, signed)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let key = parse(certificate)?.public_key;
            verify_tls13_signature_with_raw_key(message, &key, signed, &ALGORITHMS)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            ALGORITHMS.supported_schemes()
        }
    };
}

fn verify_tls12_signature(
    message: &[u8],
    certificate: &Certificate,
    signed: &DigitallySignedStruct,
) -> Result<HandshakeSignatureValid, Error> {
    let key = RawPublicKeyEntity::try_from(&certificate.public_key)
        .map_err(|_| CertificateError::BadEncoding)?;
    // In TLS 1.2 an ECDSA scheme names no curve, so it stands for several algorithms.
    (ALGORITHMS.mapping.iter())
        .filter(|(scheme, _)| *scheme == signed.scheme)
        .flat_map(|(_, algorithms)| *algorithms)
        .any(|algorithm| (key.verify_signature(*algorithm, message, signed.signature())).is_ok())
        .then(HandshakeSignatureValid::assertion)
        .ok_or(CertificateError::BadSignature.into())
}

#[derive(Debug)]
pub struct ServerCheck {
    pub credentials: Credentials,
    pub expect: Expect,
}

impl ServerCertVerifier for ServerCheck {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let certificate = parse_within_dates(der, now)?;
        match &self.expect {
            Expect::Pin(pin) => {
                let found = Fingerprint::of(der);
                if found != *pin {
                    let cause = format!("{certificate} is not the pinned one, but {found}");
                    return Err(refusal(cause));
                }
            }
            Expect::Name(name) => {
                (self.credentials.current().trust)
                    .verify(&certificate, intermediates, KeyUsage::server_auth(), now)
                    .map_err(refusal)?;
                if !has_name(der, name) {
                    let found = certificate.names();
                    let cause = format!("the certificate is for {found:?}, not for {name:?}");
                    return Err(refusal(cause));
                }
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    signature_checks!();
}

impl ClientCertVerifier for Credentials {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        let certificate = parse_within_dates(der, now)?;
        (self.current().trust)
            .verify(&certificate, intermediates, KeyUsage::client_auth(), now)
            .map_err(refusal)?;
        Ok(ClientCertVerified::assertion())
    }

    signature_checks!();
}
