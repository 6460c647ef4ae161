//! The CAs and revocation lists that judge the other end.

use std::path::PathBuf;
use std::time::SystemTime;

use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, TrustAnchor, UnixTime};
use webpki::{
    CertRevocationList, EndEntityCert, ExpirationPolicy, KeyUsage, OwnedCertRevocationList,
    RevocationCheckDepth, RevocationOptionsBuilder, UnknownStatusPolicy,
};
use x509_cert::certificate::Raw;
use x509_cert::crl::CertificateList;
use x509_cert::der::Decode;

use crate::Result;
use crate::certificate::Certificate;
use crate::files::File;
use crate::verifier::{ALGORITHMS, system_time};

pub struct Trust {
    roots: Vec<(Certificate, TrustAnchor<'static>)>,
    /// These come from the CA file too, but as links of a chain they can be revoked.
    intermediates: Vec<CertificateDer<'static>>,
    lists: Vec<CertRevocationList<'static>>,
    ca_path: PathBuf,
    crl_path: PathBuf,
    pub expiry: SystemTime,
}

impl Trust {
    pub fn parse(ca: &File, crl: Option<&File>) -> Result<Self> {
        let mut trust = Self::parse_roots(ca)?;
        if trust.expiry < SystemTime::now() {
            return Err(ca.error("holds no CA that has not expired"));
        }
        if let Some(file) = crl {
            trust.crl_path = file.path.clone();
            for der in file.objects("revocation list")? {
                trust.add_list(&der).map_err(|cause| file.error(cause))?;
            }
        }
        Ok(trust)
    }

    /// Takes expired ones too.
    pub fn parse_roots(ca: &File) -> Result<Self> {
        let certificates = ca.certificates()?;
        let is_root: Vec<bool> = certificates
            .iter()
            .map(|one| {
                one.names_as_issuer(one)
                    || !certificates.iter().any(|other| one.names_as_issuer(other))
            })
            .collect();
        let mut trust = Self {
            roots: Vec::new(),
            intermediates: Vec::new(),
            lists: Vec::new(),
            ca_path: ca.path.clone(),
            crl_path: PathBuf::new(),
            expiry: SystemTime::UNIX_EPOCH,
        };
        for (certificate, is_root) in certificates.into_iter().zip(is_root) {
            if is_root {
                let anchor = webpki::anchor_from_trusted_cert(&certificate.der)
                    .map_err(|error| ca.error(format!("{certificate} is unusable: {error}")))?
                    .to_owned();
                // While one CA replaces another, the file holds both, and the newer counts.
                trust.expiry = trust.expiry.max(certificate.expiry());
                trust.roots.push((certificate, anchor));
            } else {
                trust.intermediates.push(certificate.der);
            }
        }
        Ok(trust)
    }

    fn add_list(&mut self, der: &CertificateRevocationListDer) -> std::result::Result<(), String> {
        let unusable = "is not a version 2 revocation list with a number and a next update";
        let list = OwnedCertRevocationList::from_der(der).map_err(|_| unusable)?;
        let next_update = CertificateList::<Raw>::from_der(der)
            .ok()
            .and_then(|parsed| parsed.tbs_cert_list.next_update)
            .ok_or(unusable)?;
        let expiry = SystemTime::UNIX_EPOCH + next_update.to_unix_duration();
        if expiry < SystemTime::now() {
            return Err(format!("the revocation list expired at {next_update}"));
        }
        // Only the first list of an issuer would be consulted, and it may be the older one.
        let list = CertRevocationList::from(list);
        if self.lists.iter().any(|other| {
            other.issuer() == list.issuer()
                && other.issuing_distribution_point() == list.issuing_distribution_point()
        }) {
            return Err("holds two revocation lists of one CA; keep the newer".into());
        }
        self.expiry = self.expiry.min(expiry);
        self.lists.push(list);
        Ok(())
    }

    pub fn verify(
        &self,
        certificate: &Certificate,
        presented: &[CertificateDer<'_>],
        usage: KeyUsage,
        now: UnixTime,
    ) -> std::result::Result<(), String> {
        let anchors: Vec<TrustAnchor> = (self.roots.iter())
            .filter(|(root, _)| root.check_dates(system_time(now)).is_ok())
            .map(|(_, anchor)| anchor.clone())
            .collect();
        let links = [presented, &self.intermediates].concat();
        let lists: Vec<&CertRevocationList> = self.lists.iter().collect();
        let verify = |depth, unknown| {
            let revocation = RevocationOptionsBuilder::new(&lists).ok().map(|options| {
                options
                    .with_depth(depth)
                    .with_status_policy(unknown)
                    .with_expiration_policy(ExpirationPolicy::Enforce)
                    .build()
            });
            EndEntityCert::try_from(&certificate.der)?
                .verify_for_usage(
                    ALGORITHMS.all,
                    &anchors,
                    &links,
                    now,
                    usage,
                    revocation,
                    None,
                )
                .map(drop)
        };

        // A list must cover the certificate itself, and may cover its intermediates.
        verify(RevocationCheckDepth::EndEntity, UnknownStatusPolicy::Deny)
            .and_then(|()| match lists.is_empty() {
                true => Ok(()),
                false => verify(RevocationCheckDepth::Chain, UnknownStatusPolicy::Allow),
            })
            .map_err(|error| self.describe(certificate, error))
    }

    fn describe(&self, certificate: &Certificate, error: webpki::Error) -> String {
        use webpki::Error::*;
        let (ca, crl) = (self.ca_path.display(), self.crl_path.display());
        let issuer = certificate.issuer();
        let cause = match error {
            UnknownIssuer | InvalidSignatureForPublicKey => {
                format!("from {issuer:?} does not lead to a valid CA in {ca}")
            }
            CertExpired { .. } | CertNotValidYet { .. } => {
                "has an intermediate that is outside its dates".into()
            }
            CertRevoked => format!("or its intermediate is revoked in {crl}"),
            UnknownRevocationStatus => format!("is from {issuer:?}, which has no list in {crl}"),
            CrlExpired { .. } => format!("cannot be checked, because {crl} has expired"),
            InvalidCrlSignatureForPublicKey => {
                format!("cannot be checked, because its CA did not sign {crl}")
            }
            RequiredEkuNotFoundContext(_) => {
                "lacks serverAuth or clientAuth in its extended key usage".into()
            }
            CaUsedAsEndEntity => "is marked as a CA; issue another, or pin it".into(),
            UnsupportedCertVersion => "is not X.509 version 3; issue another, or pin it".into(),
            other => format!("is not acceptable: {other}"),
        };
        format!("{certificate} {cause}")
    }
}
