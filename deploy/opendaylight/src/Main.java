package qtrunk.opendaylight;

import com.google.common.base.Throwables;
import io.lighty.core.controller.api.LightyModule;
import java.util.logging.LogManager;
import org.eclipse.jetty.util.log.Slf4jLog;

/**
 * Starts OpenDaylight's datastore, NETCONF southbound and RESTCONF, and prints "ready".
 * `qtrunk opendaylight serve` runs it in the state folder, with its settings on standard input.
 */
public final class Main {
    private Main() {}

    public static void main(String[] arguments) {
        // Each commit is in the journal before it is answered, so an orderly end would save nothing.
        Runtime.getRuntime().addShutdownHook(new Thread(() -> Runtime.getRuntime().halt(0)));
        // Jetty then logs like all else. Jersey, which has a log of its own, only adds noise.
        System.setProperty("org.eclipse.jetty.util.log.class", Slf4jLog.class.getName());
        LogManager.getLogManager().reset();
        var out = System.out;
        System.setOut(System.err);
        try {
            var settings = Settings.read(System.in);
            var restconf = new Restconf(settings);
            var services = Datastore.start(settings.cluster());
            var cipher = new KeystoreCipher(settings.keystoreKey());
            new FileMounts(services.getBindingDataBroker(), cipher).replace(settings.controllers());
            Southbound.start(services, cipher, settings.cluster() != null);
            restconf.start(services);
            out.println("ready");
        } catch (Throwable error) {
            fail("cannot start: " + Throwables.getRootCause(error));
        }
    }

    static void fail(String cause) {
        System.err.println("qtrunk: OpenDaylight: " + cause.replaceAll("\\s+", " "));
        Runtime.getRuntime().halt(1);
    }

    static void start(LightyModule module) throws Exception {
        if (!module.start().get()) {
            throw new IllegalStateException(module.getClass().getSimpleName() + " failed; see above");
        }
    }
}
