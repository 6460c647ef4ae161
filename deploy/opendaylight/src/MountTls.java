package qtrunk.opendaylight;

import io.netty.buffer.ByteBufAllocator;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import java.security.cert.X509Certificate;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLSessionContext;
import org.opendaylight.netconf.keystore.legacy.NetconfKeystore;

/**
 * TLS for one mount. OpenDaylight's own takes any certificate of any CA in the keystore, whatever
 * its name, and goes on using the keystore as it was at the first attempt.
 */
final class MountTls extends SslContext {
    private final Supplier<NetconfKeystore> keystore;
    private final String keyId;
    private final String host;

    MountTls(Supplier<NetconfKeystore> keystore, String keyId, String host) {
        this.keystore = keystore;
        this.keyId = keyId;
        this.host = host;
    }

    @Override
    public SSLEngine newEngine(ByteBufAllocator allocator) {
        return checkingName(current().newEngine(allocator, host, -1));
    }

    /** Makes a client demand a certificate for the host that it was made for. */
    static SSLEngine checkingName(SSLEngine engine) {
        var parameters = engine.getSSLParameters();
        parameters.setEndpointIdentificationAlgorithm("HTTPS");
        engine.setSSLParameters(parameters);
        return engine;
    }

    private SslContext current() {
        var held = keystore.get();
        var key = held.privateKeys().get(keyId);
        var owner = FileMounts.ownerOf(keyId);
        var trusted = held.trustedCertificates().entrySet().stream()
                .filter(entry -> FileMounts.ownerOf(entry.getKey()).equals(owner))
                .map(Map.Entry::getValue)
                .toArray(X509Certificate[]::new);
        if (key == null || trusted.length == 0) {
            throw new IllegalStateException("the keystore lacks the key " + keyId + ", or a CA for it");
        }
        try {
            return SslContextBuilder.forClient()
                    .keyManager(key.key(), key.certificateChain())
                    .trustManager(trusted)
                    .build();
        } catch (SSLException error) {
            throw new IllegalStateException("the key " + keyId + " cannot be used", error);
        }
    }

    @Override
    public SSLEngine newEngine(ByteBufAllocator allocator, String peerHost, int peerPort) {
        return newEngine(allocator);
    }

    @Override
    public boolean isClient() {
        return true;
    }

    @Override
    public List<String> cipherSuites() {
        return current().cipherSuites();
    }

    @Override
    @SuppressWarnings("deprecation")
    public io.netty.handler.ssl.ApplicationProtocolNegotiator applicationProtocolNegotiator() {
        return current().applicationProtocolNegotiator();
    }

    @Override
    public SSLSessionContext sessionContext() {
        return current().sessionContext();
    }
}
