package qtrunk.opendaylight;

import akka.actor.ActorSystem;
import akka.remote.artery.tcp.SSLEngineProvider;
import java.security.GeneralSecurityException;
import javax.net.ssl.KeyManager;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLSession;
import javax.net.ssl.TrustManager;
import scala.Option;

/**
 * Akka always listens for other members, and whoever gets in can change the datastore. A single
 * member needs nobody, so that port gets TLS with no key and no trust: no handshake can succeed.
 */
public final class NoMembers implements SSLEngineProvider {
    private static final Option<Throwable> REFUSAL = Option.apply(new SecurityException("no other member"));

    private final SSLContext context = SSLContext.getInstance("TLSv1.3");

    public NoMembers(ActorSystem system) throws GeneralSecurityException {
        context.init(new KeyManager[0], new TrustManager[0], null);
    }

    @Override
    public SSLEngine createServerSSLEngine(String host, int port) {
        return engine(false);
    }

    @Override
    public SSLEngine createClientSSLEngine(String host, int port) {
        return engine(true);
    }

    @Override
    public Option<Throwable> verifyClientSession(String host, SSLSession session) {
        return REFUSAL;
    }

    @Override
    public Option<Throwable> verifyServerSession(String host, SSLSession session) {
        return REFUSAL;
    }

    private SSLEngine engine(boolean client) {
        var engine = context.createSSLEngine();
        engine.setUseClientMode(client);
        return engine;
    }
}
