package qtrunk.opendaylight;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import com.google.common.primitives.Bytes;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.List;

/** What qtrunk_lab/opendaylight/launch.py has read and checked. Keys and certificates are DER. */
record Settings(
        String host, int port, Identity identity, byte[] keystoreKey, List<Controller> controllers, Cluster cluster) {
    record Controller(String name, String host, int port, Identity identity, List<byte[]> authorities) {}

    /** This process is the member at `index`, and listens on `host` and `port`. */
    record Cluster(
            List<String> members, int index, String host, int port, Identity identity, List<byte[]> authorities) {
        KeyStore trustStore() throws GeneralSecurityException, IOException {
            var store = emptyStore();
            for (var authority : certificates(authorities)) {
                store.setCertificateEntry("authority " + store.size(), authority);
            }
            return store;
        }
    }

    record Identity(String algorithm, byte[] key, List<byte[]> chain) {
        /** Its password is empty. */
        KeyStore keyStore() throws GeneralSecurityException, IOException {
            var store = emptyStore();
            var privateKey = KeyFactory.getInstance(algorithm).generatePrivate(new PKCS8EncodedKeySpec(key));
            store.setKeyEntry("own", privateKey, new char[0], certificates(chain));
            return store;
        }
    }

    private static KeyStore emptyStore() throws GeneralSecurityException, IOException {
        var store = KeyStore.getInstance("PKCS12");
        store.load(null, null);
        return store;
    }

    private static Certificate[] certificates(List<byte[]> encoded) throws GeneralSecurityException {
        var joined = new ByteArrayInputStream(Bytes.concat(encoded.toArray(byte[][]::new)));
        return CertificateFactory.getInstance("X.509").generateCertificates(joined).toArray(Certificate[]::new);
    }

    static Settings read(InputStream json) throws IOException {
        return new ObjectMapper()
                .setPropertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE)
                .readValue(json, Settings.class);
    }
}
