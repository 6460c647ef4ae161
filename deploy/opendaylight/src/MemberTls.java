package qtrunk.opendaylight;

import akka.actor.ActorSystem;
import akka.remote.artery.tcp.SSLEngineProvider;
import java.io.IOException;
import java.security.GeneralSecurityException;
import javax.net.ssl.KeyManager;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLSession;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;
import scala.Option;

/**
 * Akka always listens for other members, and whoever gets in can change the datastore. So members
 * use mutual TLS. A single one has no key and trusts nobody: no handshake can succeed.
 */
public final class MemberTls implements SSLEngineProvider {
    /** Akka makes this class by its name, so its settings come through here. Null when single. */
    static volatile Settings.Cluster cluster;

    private final SSLContext context = SSLContext.getInstance("TLSv1.3");

    public MemberTls(ActorSystem system) throws GeneralSecurityException, IOException {
        if (cluster == null) {
            context.init(new KeyManager[0], new TrustManager[0], null);
            return;
        }
        var keys = KeyManagerFactory.getInstance("PKIX");
        keys.init(cluster.identity().keyStore(), new char[0]);
        var trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(cluster.trustStore());
        context.init(keys.getKeyManagers(), trust.getTrustManagers(), null);
    }

    @Override
    public SSLEngine createServerSSLEngine(String host, int port) {
        var engine = context.createSSLEngine();
        engine.setUseClientMode(false);
        engine.setNeedClientAuth(true);
        return engine;
    }

    @Override
    public SSLEngine createClientSSLEngine(String host, int port) {
        var engine = context.createSSLEngine(host, port);
        engine.setUseClientMode(true);
        return MountTls.checkingName(engine);
    }

    // The handshake has checked all that there is to check.

    @Override
    public Option<Throwable> verifyClientSession(String host, SSLSession session) {
        return Option.empty();
    }

    @Override
    public Option<Throwable> verifyServerSession(String host, SSLSession session) {
        return Option.empty();
    }
}
