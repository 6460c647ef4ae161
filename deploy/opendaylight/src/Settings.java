package qtrunk.opendaylight;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.PrivateKey;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.List;

/** What qtrunk_lab/opendaylight/launch.py has read and checked. Keys and certificates are DER. */
record Settings(String host, int port, Identity identity, byte[] keystoreKey, List<Controller> controllers) {
    record Controller(String name, String host, int port, Identity identity, List<byte[]> authorities) {}

    record Identity(String algorithm, byte[] key, List<byte[]> chain) {
        PrivateKey privateKey() throws GeneralSecurityException {
            return KeyFactory.getInstance(algorithm).generatePrivate(new PKCS8EncodedKeySpec(key));
        }

        Certificate[] certificates() throws GeneralSecurityException {
            var factory = CertificateFactory.getInstance("X.509");
            var certificates = new Certificate[chain.size()];
            for (int index = 0; index < certificates.length; index++) {
                certificates[index] = factory.generateCertificate(new ByteArrayInputStream(chain.get(index)));
            }
            return certificates;
        }
    }

    static Settings read(InputStream json) throws IOException {
        return new ObjectMapper()
                .setPropertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE)
                .readValue(json, Settings.class);
    }
}
