package qtrunk.opendaylight;

import io.lighty.core.controller.api.LightyServices;
import io.lighty.modules.northbound.restconf.community.impl.CommunityRestConfBuilder;
import io.lighty.modules.northbound.restconf.community.impl.util.RestConfConfigUtils;
import io.lighty.server.LightyServerBuilder;
import java.io.IOException;
import java.security.GeneralSecurityException;
import org.eclipse.jetty.server.ConnectionLimit;
import org.eclipse.jetty.server.HttpConfiguration;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.SecureRequestCustomizer;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.ServerConnector;
import org.eclipse.jetty.server.handler.ErrorHandler;
import org.eclipse.jetty.server.handler.SizeLimitHandler;
import org.eclipse.jetty.util.ssl.SslContextFactory;

/** RESTCONF over TLS and behind tokens. lighty's own server has neither. */
final class Restconf {
    private static final int MAX_BODY_BYTES = 1 << 20;
    private static final int MAX_CONNECTIONS = 1024;
    private static final int IDLE_MS = 120_000;
    private static final int IDLE_WHEN_FULL_MS = 2_000;

    private final Server server = new Server();

    /** Takes the port at once, so that a busy one is reported before the long start. */
    Restconf(Settings settings) throws GeneralSecurityException, IOException {
        var http = new HttpConfiguration();
        http.setSendServerVersion(false);
        http.addCustomizer(new SecureRequestCustomizer(false));
        var connector = new ServerConnector(server, tls(settings.identity()), new HttpConnectionFactory(http));
        connector.setHost(settings.host());
        connector.setPort(settings.port());
        connector.setIdleTimeout(IDLE_MS);
        connector.open();
        server.addConnector(connector);

        var limit = new ConnectionLimit(MAX_CONNECTIONS, server);
        limit.setIdleTimeout(IDLE_WHEN_FULL_MS);
        server.addBean(limit);
        var errors = new ErrorHandler();
        errors.setShowStacks(false);
        server.setErrorHandler(errors);
    }

    void start(LightyServices services) throws Exception {
        var handlers = new LightyServerBuilder(server);
        var configuration = RestConfConfigUtils.getRestConfConfiguration(
                RestConfConfigUtils.getDefaultRestConfConfiguration(), services);
        Main.start(CommunityRestConfBuilder.from(configuration).withLightyServer(handlers).build());
        handlers.build();
        server.insertHandler(new SizeLimitHandler(MAX_BODY_BYTES, -1));
        server.insertHandler(new TokenCheck());
        server.start();
    }

    private static SslContextFactory tls(Settings.Identity identity) throws GeneralSecurityException, IOException {
        var factory = new SslContextFactory.Server();
        factory.setKeyStore(identity.keyStore());
        factory.setKeyManagerPassword("");
        factory.setRenegotiationAllowed(false);
        return factory;
    }
}
